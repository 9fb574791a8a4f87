package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// A transcript is a console block of the manual. Its commands follow "$ ", and a here-document ends at EOF.
// The other lines are what the commands print. In those, "..." stands for any text in a line, or alone for any lines, and ID for an id.
// A command that waits for approval goes on while the next ones run, and a block that has no command shows the rest of its output.

// trialAddress is the only address that a transcript may name. The test puts a free one of its own in its place.
const trialAddress = "127.0.0.1:8800"

var transcriptStep = regexp.MustCompile(`(?m)^\$ (.*<<'?EOF'?\n(?s:.*?)^EOF|.*)\n((?:(?:[^$\n].*)?\n)*)`)

// A typedCommand is a command of a transcript that has been started.
type typedCommand struct {
	text, shown string
	process     *exec.Cmd
	outputFile  string
}

func (c *typedCommand) printed() string {
	output, _ := os.ReadFile(c.outputFile)
	return string(output)
}

// replay runs a transcript, and stops the page at the first difference, since each step builds on those before it.
func (r *reader) replay(transcript string) {
	r.t.Helper()
	steps := transcriptStep.FindAllStringSubmatch(transcript, -1)
	if steps == nil {
		if r.waiting == nil {
			r.t.Fatalf("no command is left to print this:\n%s", transcript)
		}
		r.waiting.shown += transcript
		r.finish(r.waiting)
		r.waiting = nil
	}
	for _, step := range steps {
		command := r.start(step[1], step[2])
		if !strings.Contains(command.shown, "waits for approval") {
			r.finish(command)
			continue
		}
		testkit.Await(r.t, "a word from "+command.text, func() bool { return strings.HasSuffix(command.printed(), "\n") })
		r.compare(command)
		r.waiting = command
	}
}

// start gives each command a shell of its own, which takes over the folder and the variables that the last one left.
func (r *reader) start(text, shown string) *typedCommand {
	r.t.Helper()
	for _, address := range found(`((?:\w+://|git@)[^\s'"]+)`, text) {
		if !strings.HasPrefix(address, "http://"+trialAddress) && !strings.HasPrefix(address, "postgres:///") {
			r.t.Fatalf("a transcript names %s, which is not this test's own", address)
		}
	}
	line := r.ownValues.Replace(text)
	if strings.HasPrefix(line, "vantage-mcp approve ID") {
		line = strings.Replace(line, "ID", r.AwaitApproval().Get("id").Str, 1)
	}
	if strings.HasPrefix(line, "export VANTAGE_HOME=") {
		r.t.Cleanup(func() { testkit.Finish(r.Command("bash", "-c", line+"; vantage-mcp stop"), "") })
	}
	// The output goes to a file, as a pipe would stay open for as long as a command runs in the background.
	output, err := os.Create(filepath.Join(r.t.TempDir(), "output"))
	if err != nil {
		r.t.Fatal(err)
	}
	defer output.Close()
	process := r.Command("bash", "-c", "[ ! -e ~/.shell ] || . ~/.shell\n"+line+"\n"+
		`status=$?; { export -p; printf 'cd %q\n' "$PWD"; } >~/.shell.$$; mv ~/.shell.$$ ~/.shell; exit $status`)
	process.Stdin, process.Stdout, process.Stderr = strings.NewReader(testkit.Passphrase+"\n"), output, output
	if err := process.Start(); err != nil {
		r.t.Fatal(err)
	}
	return &typedCommand{text: text, shown: shown, process: process, outputFile: output.Name()}
}

func (r *reader) finish(command *typedCommand) {
	r.t.Helper()
	defer time.AfterFunc(testkit.Patience, func() { _ = command.process.Process.Kill() }).Stop()
	err := command.process.Wait()
	r.compare(command)
	// A failure that the page shows begins with its token, as in "script_error: ".
	if err != nil && found(`^([a-z]+_[a-z_]+): `, command.shown) == nil {
		r.t.Fatalf("$ %s\n%s%v", command.text, command.printed(), err)
	}
}

func (r *reader) compare(command *typedCommand) {
	r.t.Helper()
	if printed := command.printed(); !shows(r.ownValues.Replace(command.shown), printed) {
		r.t.Fatalf("$ %s\nprinted:\n%s\nbut the page shows:\n%s", command.text, printed, command.shown)
	}
}

// shows reports whether a transcript's lines stand for an output. The width of a table's columns does not count.
func shows(shown, printed string) bool {
	var pattern strings.Builder
	for line := range strings.Lines(shown) {
		if line == "...\n" {
			pattern.WriteString(`(?:.*\n)*`)
			continue
		}
		line = strings.NewReplacer(`\.\.\.`, `.*`, "\n", ` *\n`).Replace(regexp.QuoteMeta(line))
		line = regexp.MustCompile(`\bID\b`).ReplaceAllString(line, `[a-z2-7]+`)
		pattern.WriteString(regexp.MustCompile(` {2,}`).ReplaceAllString(line, `  +`))
	}
	return regexp.MustCompile(`\A` + pattern.String() + `\z`).MatchString(printed)
}

func TestATranscriptStandsOnlyForWhatItShows(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		shown, printed string
		want           bool
	}{
		{"ID  left: ...\n...\nend\n", "k3qz    left: 4m\none\ntwo\nend\n", true},
		{"...\nend\n", "end\n", true},
		{"", "a warning\n", false},
		{"a ...\n", "a b\nc\n", false},
		{"a.c\n", "abc\n", false},
		{"14 tools\n", "114 tools\n", false},
	} {
		if got := shows(test.shown, test.printed); got != test.want {
			t.Errorf("shows(%q, %q) = %v", test.shown, test.printed, got)
		}
	}
}
