// Package tomledit changes single keys and tables of a TOML file, and leaves every other byte as it was.
// No comment is lost, not even one on a line that is removed.
package tomledit

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// A Statement is a table header or a key with its value.
type Statement struct {
	Path    []string // from the root; in an array of tables, the number of the table follows the array's name
	IsTable bool
	Line    int

	table      int // how much of Path is the enclosing table
	start, end int // whole lines, with a comment that ends the last
	value      [2]int
}

// Statements lists what the text defines, in order.
func Statements(text []byte) ([]Statement, error) {
	body := bytes.TrimPrefix(text, []byte("\uFEFF"))
	mark := len(text) - len(body)
	var parser unstable.Parser
	parser.Reset(body)
	var statements []Statement
	var table []string
	lengths := map[string]int{} // of the arrays of tables
	line, counted := 1, 0
	for parser.NextExpression() {
		node := parser.Expression()
		s := Statement{IsTable: node.Kind != unstable.KeyValue}
		if !s.IsTable {
			s.Path, s.table = slices.Clone(table), len(table)
		}
		first, last := -1, 0
		for keys := node.Key(); keys.Next(); {
			key := keys.Node()
			s.Path = append(s.Path, string(key.Data))
			if last = mark + int(key.Raw.Offset+key.Raw.Length); first < 0 {
				first = mark + int(key.Raw.Offset)
			}
		}
		if s.IsTable {
			s.Path = numbered(s.Path, node.Kind == unstable.ArrayTable, lengths)
			table = s.Path
		} else {
			afterEquals := last + bytes.IndexByte(text[last:], '=') + 1
			last = mark + int(node.Raw.Offset+node.Raw.Length)
			s.value = [2]int{len(text) - len(bytes.TrimLeft(text[afterEquals:], " \t")), last}
		}
		s.start, s.end = max(mark, bytes.LastIndexByte(text[:first], '\n')+1), len(text)
		if at := bytes.IndexByte(text[last:], '\n'); at >= 0 {
			s.end = last + at + 1
		}
		line, counted = line+bytes.Count(text[counted:first], []byte("\n")), first
		s.Line = line
		statements = append(statements, s)
	}
	return statements, parser.Error()
}

// numbered returns the path of a header, with the number of the latest table after each array on the way.
func numbered(keys []string, addsTable bool, lengths map[string]int) (path []string) {
	for i, key := range keys {
		path = append(path, key)
		array := strings.Join(path, "\x00")
		if addsTable && i == len(keys)-1 {
			lengths[array]++
		}
		if length := lengths[array]; length > 0 {
			path = append(path, strconv.Itoa(length-1))
		}
	}
	return path
}

// Append adds a table to the array of tables at path. The table is a struct, and a map in it is written inline.
func Append(text []byte, path []string, table any) ([]byte, error) {
	var lines bytes.Buffer
	if err := toml.NewEncoder(&lines).SetTablesInline(true).Encode(table); err != nil {
		return nil, err
	}
	added := "[[" + Dotted(path) + "]]\n" + lines.String()
	if len(text) > 0 {
		added = "\n" + added
		if text[len(text)-1] != '\n' {
			added = "\n" + added
		}
	}
	return validated(slices.Concat(text, []byte(strings.ReplaceAll(added, "\n", newlineOf(text)))), path)
}

// Set gives the key at path a value. A map is written as an inline table.
func Set(text []byte, path []string, value any) ([]byte, error) {
	statements, err := Statements(text)
	if err != nil {
		return nil, err
	}
	literal, err := encode(value)
	if err != nil {
		return nil, err
	}
	parent := path[:len(path)-1]
	var sibling *Statement // the last statement that the new key can follow
	for _, s := range statements {
		switch {
		case !s.IsTable && slices.Equal(s.Path, path):
			if text, err = s.replaceValue(text, value, literal); err != nil {
				return nil, err
			}
			return validated(text, path)
		case s.IsTable && slices.Equal(s.Path, parent):
			s.table, sibling = len(parent), &s
		case !s.IsTable && s.table <= len(parent) && hasPrefix(s.Path, parent):
			sibling = &s
		}
	}
	newline := newlineOf(text)
	top := len(text) - len(bytes.TrimPrefix(text, []byte("\uFEFF")))
	at, header, key := top, "", path
	if sibling != nil {
		at, key = sibling.end, path[sibling.table:]
	} else if len(parent) > 0 {
		at, header, key = len(text), "["+Dotted(parent)+"]"+newline, path[len(parent):]
		if at > top {
			header = newline + header
		}
	}
	if at > top && text[at-1] != '\n' {
		header = newline + header
	}
	added := fmt.Appendf(nil, "%s%s = %s%s", header, Dotted(key), literal, newline)
	return validated(slices.Concat(text[:at], added, text[at:]), path)
}

func encode(value any) ([]byte, error) {
	var encoded bytes.Buffer
	err := toml.NewEncoder(&encoded).SetTablesInline(true).Encode(map[string]any{"v": value})
	return bytes.TrimSpace(bytes.TrimPrefix(encoded.Bytes(), []byte("v ="))), err
}

// Remove drops the key or table at path and all below it. Their comments stay, each on a line of its own.
func Remove(text []byte, path []string) ([]byte, error) {
	statements, err := Statements(text)
	if err != nil {
		return nil, err
	}
	return remove(text, path, statements, Statement.comments)
}

// Cut is Remove for a table that is moved elsewhere, so it removes the comments too. [Table] returns the text that Cut removes.
func Cut(text []byte, path []string) ([]byte, error) {
	statements, err := statementsWithGaps(text, path)
	if err != nil {
		return nil, err
	}
	return remove(text, path, statements, func(Statement, []byte) []byte { return nil })
}

// statementsWithGaps widens the statements below a path by the lines between them. A comment above a header may be another's, and is left out.
func statementsWithGaps(text []byte, path []string) ([]Statement, error) {
	statements, err := Statements(text)
	for i := 1; i < len(statements); i++ {
		previous, s := statements[i-1], &statements[i]
		if hasPrefix(previous.Path, path) && hasPrefix(s.Path, path) && (!s.IsTable || len(bytes.TrimSpace(text[previous.end:s.start])) == 0) {
			s.start = previous.end
		}
	}
	return statements, err
}

// remove replaces each statement below a path with what replacement returns for it.
func remove(text []byte, path []string, statements []Statement, replacement func(Statement, []byte) []byte) ([]byte, error) {
	var kept []byte
	from := 0
	for _, s := range statements {
		if !s.IsTable && len(s.Path) < len(path) && hasPrefix(path, s.Path) {
			return nil, fmt.Errorf("line %d: %s is inside an inline table; edit it by hand", s.Line, Dotted(path))
		}
		if !hasPrefix(s.Path, path) {
			continue
		}
		follows, left := s.start == from, replacement(s, text)
		kept, from = append(kept, text[from:s.start]...), s.end
		// The blank line that Set puts before a table goes with it.
		for _, blank := range []string{"\n", "\r\n"} {
			if s.IsTable && !follows && left == nil && bytes.HasSuffix(kept, []byte("\n"+blank)) {
				kept = kept[:len(kept)-len(blank)]
				break
			}
		}
		kept = append(kept, left...)
	}
	return validated(append(kept, text[from:]...), path)
}

// Table returns the lines that Cut would drop, if they can stand alone: each key is under a header that goes too.
func Table(text []byte, path []string) (lines []byte) {
	statements, _ := statementsWithGaps(text, path)
	for _, s := range statements {
		if hasPrefix(s.Path, path) {
			if !s.IsTable && s.table < len(path) {
				return nil
			}
			lines = append(lines, text[s.start:s.end]...)
		}
	}
	return lines
}

func validated(text []byte, path []string) ([]byte, error) {
	var document map[string]any
	if err := toml.Unmarshal(bytes.TrimPrefix(text, []byte("\uFEFF")), &document); err != nil {
		return nil, fmt.Errorf("cannot change %s the way that the file is written (%w); edit it by hand", Dotted(path), err)
	}
	return text, nil
}

func hasPrefix(path, prefix []string) bool {
	return len(path) >= len(prefix) && slices.Equal(path[:len(prefix)], prefix)
}

// Dotted writes a path as a TOML key.
func Dotted(path []string) string {
	parts := make([]string, len(path))
	for i, key := range path {
		line, _ := toml.Marshal(map[string]int{key: 0})
		parts[i] = strings.TrimSuffix(string(line), " = 0\n")
	}
	return strings.Join(parts, ".")
}
