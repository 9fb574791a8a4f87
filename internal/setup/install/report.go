package install

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/setup/clientfile"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

// A Report collects what was done to a client's files, or would be.
type Report struct {
	lines   []string
	Errors  []error
	changed bool
}

// Add appends a line for the owner.
func (r *Report) Add(format string, args ...any) {
	r.lines = append(r.lines, fmt.Sprintf(format, args...))
}

// save writes a file, or in a dry run shows the difference.
func (r *Report) save(setup Setup, file *clientfile.File, done string, write func() error) error {
	if setup.DryRun {
		if file.Changed() {
			r.Add("would change %s:\n%s", file.Path, redactDiff(strings.TrimSpace(file.Diff())))
		}
		return file.Check()
	}
	err := write()
	if err == nil && file.Changed() {
		r.Add("%s %s.", done, file.Path)
		r.changed = true
		setup.changed(done + " " + file.Path)
	}
	return err
}

// redactDiff hides what is private in a difference, whose lines may hold other servers' settings too.
func redactDiff(diff string) string {
	// A quoted text is a setting's value if a name comes before it, and otherwise the word of a command.
	quotedText := regexp.MustCompile(`(["']?[\w.-]+["']?\s*[:=]\s*)?("(?:[^"\\\n]|\\.)*"|'[^'\n]*')(\s*:)?`)
	previous := ""
	return quotedText.ReplaceAllStringFunc(diff, func(match string) string {
		parts := quotedText.FindStringSubmatch(match)
		label, text, isName := parts[1], parts[2][1:len(parts[2])-1], parts[3] != ""
		if unquoted, err := jsontext.AppendUnquote(nil, parts[2]); err == nil {
			text = string(unquoted)
		}
		private := secrets.PrivateArguments([]string{previous, text})[1]
		if previous = text; label != "" {
			private = secrets.PrivateParts(strings.Trim(label, "\"':= \t"), text)
		}
		if isName || private == nil {
			return match
		}
		return label + `"(hidden)"`
	})
}

func (r *Report) result() (string, error) {
	return strings.Join(r.lines, "\n"), errors.Join(r.Errors...)
}
