package clientfile

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/tomledit"
)

type tomlDocument struct {
	text []byte
	root map[string]any
}

func parseTOML(text []byte) (*tomlDocument, error) {
	d := &tomlDocument{text: text, root: map[string]any{}}
	err := toml.Unmarshal(bytes.TrimPrefix(text, []byte(byteOrderMark)), &d.root)
	if invalid, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := invalid.Position()
		err = fmt.Errorf("line %d: %s", line, strings.TrimPrefix(err.Error(), "toml: "))
	}
	return d, err
}

func (d *tomlDocument) value(path []string) (value any) {
	value = d.root
	for _, key := range path {
		table, _ := value.(map[string]any)
		value = table[key]
	}
	return value
}

func (d *tomlDocument) get(path []string) gjson.Result {
	value := d.value(path)
	if value == nil {
		return gjson.Result{}
	}
	encoded, _ := encodeJSON(value) // only inf and nan have no JSON
	return gjson.Parse(encoded)
}

func (d *tomlDocument) set(path []string, value any) ([]byte, error) {
	if table, changed := d.inlineParent(path); table != nil {
		changed[path[len(path)-1]] = value
		return tomledit.Set(d.text, table, changed)
	}
	return tomledit.Set(d.text, path, value)
}

func (d *tomlDocument) remove(path []string) ([]byte, error) {
	if table, changed := d.inlineParent(path); table != nil {
		delete(changed, path[len(path)-1])
		return tomledit.Set(d.text, table, changed)
	}
	return tomledit.Remove(d.text, path)
}

// inlineParent returns the path and a copy of the table that holds a key, if that is written inline.
// Such a table is rewritten whole, so one at the top, which would hold others' entries, does not count.
func (d *tomlDocument) inlineParent(path []string) ([]string, map[string]any) {
	parent := path[:len(path)-1]
	table, isTable := d.value(parent).(map[string]any)
	statements, _ := tomledit.Statements(d.text)
	if len(parent) < 2 || !isTable || !slices.ContainsFunc(statements, func(s tomledit.Statement) bool { return !s.IsTable && slices.Equal(s.Path, parent) }) {
		return nil, nil
	}
	return parent, maps.Clone(table)
}

func (d *tomlDocument) addItem(path []string, item string) ([]byte, error) {
	list, _ := d.value(path).([]any)
	return d.set(path, append(slices.Clone(list), item))
}

func (d *tomlDocument) removeItem(path []string, item string) ([]byte, error) {
	list, _ := d.value(path).([]any)
	return d.set(path, slices.DeleteFunc(slices.Clone(list), func(other any) bool { return fmt.Sprint(other) == item }))
}

// cut returns a table under its own header, so that it can be pasted at the end of the file.
func (d *tomlDocument) cut(path []string) ([]byte, string, error) {
	if lines := tomledit.Table(d.text, path); lines != nil {
		text, err := tomledit.Cut(d.text, path)
		return text, string(lines), err
	}
	var excerpt []byte
	text, err := d.remove(path)
	table, _ := d.value(path).(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(table)) {
		if err == nil {
			excerpt, err = tomledit.Set(excerpt, append(slices.Clone(path), key), table[key])
		}
	}
	return text, strings.ReplaceAll(string(excerpt), "\n", newlineOf(d.text)), err
}

func (d *tomlDocument) paste(_ []string, excerpt string) ([]byte, error) {
	gap := ""
	if len(d.text) > 0 {
		if gap = newlineOf(d.text); !bytes.HasSuffix(d.text, []byte("\n")) {
			gap += gap
		}
	}
	return slices.Concat(d.text, []byte(gap+excerpt)), nil
}
