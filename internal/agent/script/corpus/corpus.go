// Package corpus holds model-written scripts with CPython's answers, and the MCP server that they call.
// Tests and benchmarks use it; the product does not.
package corpus

import (
	"bytes"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

//go:embed tools.py fixture.json recorded.jsonl scripts.txt
var files embed.FS

// A Script comes with the result that CPython gives.
type Script struct {
	ID       string         `json:"id"`
	Code     string         `json:"code"`
	Expected jsontext.Value `json:"expected"`
}

// Matches compares a result with the expected one, as JSON values.
func (s Script) Matches(result string) bool {
	got, want := jsontext.Value(result), s.Expected.Clone()
	keepDigits := jsontext.CanonicalizeRawInts(false)
	return got.Canonicalize(keepDigits) == nil && want.Canonicalize(keepDigits) == nil && bytes.Equal(got, want)
}

// Install writes the server into an empty folder, and returns its program. Run it as `python3 PROGRAM serve`.
func Install(folder string) (program string, err error) {
	return filepath.Join(folder, "tools.py"), os.CopyFS(folder, files)
}

// Load returns all scripts. For those without a recorded answer, it runs the installed program in python.
func Load(python, program string) ([]Script, error) {
	var scripts []Script
	var codes []string
	written, _ := files.ReadFile("scripts.txt")
	for _, entry := range strings.Split(string(written), "\n-- ")[1:] {
		id, code, _ := strings.Cut(entry, " --\n")
		scripts, codes = append(scripts, Script{ID: id, Code: code}), append(codes, code)
	}
	input, _ := json.Marshal(codes)
	reference := exec.Command(python, program, "answer")
	reference.Stdin, reference.Stderr = bytes.NewReader(input), os.Stderr
	output, err := reference.Output()
	var answers []jsontext.Value
	if err == nil {
		err = json.Unmarshal(output, &answers)
	}
	if err != nil {
		return nil, fmt.Errorf("asking %s for the answers: %w", python, err)
	}
	for index, answer := range answers {
		scripts[index].Expected = answer
	}

	recorded, _ := files.ReadFile("recorded.jsonl")
	for line := range bytes.Lines(recorded) {
		var script Script
		if err := json.Unmarshal(line, &script); err != nil {
			return nil, err
		}
		scripts = append(scripts, script)
	}
	return scripts, nil
}
