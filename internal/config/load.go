package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
	"github.com/rogpeppe/go-internal/robustio"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/vantage-mcp/vantage-mcp/internal/data/tomledit"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

const (
	maxFile = 4 << 20
	// teamApprovalTTL leaves time for a link to reach a second person, and for them to come.
	teamApprovalTTL = time.Hour
)

// Read returns the text of the home's config file as UTF-8. A missing file is an empty one.
func Read(dir home.Dir) ([]byte, error) {
	path := dir.Path(FileName)
	if info, err := os.Stat(path); err == nil && info.Size() > maxFile {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxFile>>20)
	}
	text, err := robustio.ReadFile(path)
	if _, linkErr := os.Lstat(path); errors.Is(linkErr, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	return text, err
}

// Load reads and checks the home's config file.
func Load(dir home.Dir) (*Config, error) {
	_, settings, err := loadText(dir)
	return settings, err
}

func loadText(dir home.Dir) (text []byte, settings *Config, err error) {
	if text, err = Read(dir); err == nil {
		settings, err = Parse(dir, text)
	}
	return text, settings, err
}

// Parse checks the text of the home's config file. An error names the file, the line and the cause.
func Parse(dir home.Dir, text []byte) (*Config, error) {
	config := Default()
	config.Limits.ApprovalTTL = Duration{} // its default depends on whether the file has a team
	line, err := decode(config, text)
	if err != nil {
		return nil, fmt.Errorf("%s, line %d: %w", dir.Path(FileName), line, err)
	}
	approvalTTL := Default().Limits.ApprovalTTL
	if config.Team != nil {
		config.Team.noteGroupLines(text)
		approvalTTL = Duration{teamApprovalTTL}
	}
	config.Limits.ApprovalTTL = cmp.Or(config.Limits.ApprovalTTL, approvalTTL)
	config.fillInTeamDefaults()
	return config, nil
}

// A document is a Config or a ProjectFile. Its check returns the path of the key at fault.
type document interface {
	check() (path []string, err error)
}

func decode(c document, text []byte) (line int, err error) {
	err = toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(c)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ = unknown.Errors[0].Position()
		return line, fmt.Errorf("unknown key %s; docs/config.md lists the keys", tomledit.Dotted(unknown.Errors[0].Key()))
	}
	if invalid, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ = invalid.Position()
	} else if err != nil {
		line = lineOfRefusedValue(reflect.TypeOf(c).Elem(), text, err)
	}
	if err != nil {
		return line, explainDecodeError(err)
	}
	statements, err := tomledit.Statements(text)
	if err != nil {
		return 1, err
	}
	if line, err := checkLetterCase(statements); err != nil {
		return line, err
	}
	path, err := checkKeywords(reflect.ValueOf(c).Elem(), nil)
	if err == nil {
		path, err = c.check()
	}
	if err != nil {
		return lineOf(statements, path), fmt.Errorf("%s: %w", tomledit.Dotted(path), err)
	}
	return 0, nil
}

// explainDecodeError puts how a value is written in place of the Go type that the decoder names.
func explainDecodeError(err error) error {
	message := strings.TrimPrefix(err.Error(), "toml: ")
	if strings.Contains(message, "escape") {
		return fmt.Errorf(`%s; put a text with backslashes in single quotes, as in 'C:\Users'`, message)
	}
	if strings.Contains(message, "U+00C2") { // the decoder names only the first byte of a character
		return errors.New("a character that TOML does not allow here, most likely a no-break space from a web page; type the line anew")
	}
	_, goType, isMismatch := strings.Cut(message, " of type ")
	if !isMismatch {
		return errors.New(message)
	}
	wanted := "it as docs/config.md shows"
	switch {
	case goType == "bool" || goType == "*bool":
		wanted = "true or false, without quotes"
	case strings.Contains(goType, "int"):
		wanted = "a whole number, without quotes"
	case strings.HasPrefix(goType, "[]"):
		wanted = `a list, as in ["a", "b"]`
	case goType == "string":
		wanted = "a text in quotes"
	}
	return fmt.Errorf("a value of the wrong kind; write %s", wanted)
}

// lineOfRefusedValue finds the shortest start of the text with that error, as the decoder gives no line for one of UnmarshalText.
func lineOfRefusedValue(documentType reflect.Type, text []byte, refusal error) int {
	lines := bytes.SplitAfter(text, []byte("\n"))
	statements, _ := tomledit.Statements(text)
	at := sort.Search(len(statements)-1, func(i int) bool {
		err := toml.Unmarshal(bytes.Join(lines[:statements[i+1].Line-1], nil), reflect.New(documentType).Interface())
		return err != nil && err.Error() == refusal.Error()
	})
	if len(statements) == 0 {
		return 1
	}
	return statements[at].Line
}

// checkLetterCase refuses a setting that is given twice in different letter case: the decoder would take the last.
func checkLetterCase(statements []tomledit.Statement) (line int, err error) {
	seen := map[string]int{}
	for _, s := range statements {
		key := canonicalKey(s.Path)
		if first, ok := seen[key]; ok {
			return s.Line, fmt.Errorf("%s is already set on line %d; remove one", tomledit.Dotted(s.Path), first)
		}
		seen[key] = s.Line
	}
	return 0, nil
}

// canonicalKey returns one text for all spellings of a path. Letter case is ignored, except where it matters.
func canonicalKey(path []string) string {
	folded := slices.Clone(path)
	for i := range folded {
		if !isCaseSensitive(path, i) {
			folded[i] = strings.ToLower(path[i])
		}
	}
	return strings.Join(folded, "\x00")
}

// isCaseSensitive reports whether path[i] is a tool pattern, variable, header or group, in which letter case matters.
func isCaseSensitive(path []string, i int) bool {
	return i > 2 || i == 2 && (strings.EqualFold(path[0], "policy") || isGroup(path))
}

// lineOf finds the statement that shares the most of path.
func lineOf(statements []tomledit.Statement, path []string) int {
	line, best := 1, 0
	for _, s := range statements {
		if shared := sharedKeys(path, s.Path); shared > best {
			line, best = s.Line, shared
		}
	}
	return line
}
