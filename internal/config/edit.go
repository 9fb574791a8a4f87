package config

import (
	"bytes"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/data/tomledit"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// A Draft is the text of the config file while it is edited. It finds keys in whatever letter case the
// owner wrote them. After a change has failed, later ones do nothing, and Err reports it.
type Draft struct {
	text []byte
	err  error
	// isProjects is set for a project's file, whose Settings are its Tables.
	isProjects bool
}

// NewDraft returns the settings in the config file, and a draft of it. Only Edit saves a draft.
func NewDraft(dir home.Dir) (*Config, *Draft, error) {
	text, current, err := loadText(dir)
	return current, &Draft{text: text}, err
}

// Edit changes the config file under a lock. Nothing is written unless the file is valid both before and after,
// and its settings are different for the change.
func Edit(dir home.Dir, change func(current *Config, draft *Draft) error) error {
	lock, err := lockFile(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	current, draft, err := NewDraft(dir)
	if err != nil {
		return err
	}
	text := draft.text
	if err := readLastGood(dir).checkWhole(dir, text, current); err != nil {
		return err
	}
	if err := change(current, draft); err != nil {
		return err
	}
	if err := draft.Err(); err != nil {
		return err
	}
	if draft.Prefer(text); bytes.Equal(draft.text, text) {
		return nil
	}
	if err := write(dir, draft.text); err != nil {
		return err
	}
	saveLastGood(dir, draft.text) //nolint:errcheck // the hub then judges the edit as one made by hand
	return nil
}

// write replaces the home's config file. If that is a link, as into the owner's dotfiles, it stays one.
func write(dir home.Dir, text []byte) error {
	path := dir.Path(FileName)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return home.WriteFile(path, text)
}

// Err reports a change that failed, or else what is wrong with the settings as they now stand.
func (d *Draft) Err() error {
	_, err := d.Settings()
	return err
}

// Settings returns the settings as they now stand, or what Err reports.
func (d *Draft) Settings() (*Config, error) {
	if d.err != nil {
		return nil, d.err
	}
	if d.isProjects {
		file := new(ProjectFile)
		_, err := decode(file, d.text)
		return file.Tables(), err
	}
	settings := Default()
	_, err := decode(settings, d.text)
	return settings, err
}

// Text is the file as it now stands.
func (d *Draft) Text() []byte { return d.text }

// Prefer takes another text in place of the draft's own, if both have the same settings.
func (d *Draft) Prefer(text []byte) {
	own, ownErr := d.Settings()
	if other, err := (&Draft{text: text, isProjects: d.isProjects}).Settings(); err == nil && ownErr == nil && reflect.DeepEqual(own, other) {
		d.text = text
	}
}

// Set gives a key a value.
func (d *Draft) Set(path []string, value any) {
	if d.err == nil {
		d.text, d.err = tomledit.Set(d.text, d.spellings(path)[0], value)
	}
}

// Remove drops a key or a table, with all that is below it.
func (d *Draft) Remove(path []string) {
	for _, written := range d.spellings(path) {
		if d.err == nil {
			d.text, d.err = tomledit.Remove(d.text, written)
		}
	}
}

// Table returns the lines of a table.
func (d *Draft) Table(path []string) (lines []byte) {
	for _, written := range d.spellings(path) {
		lines = append(lines, tomledit.Table(d.text, written)...)
	}
	return lines
}

// Mentions reports whether the text holds a phrase, such as a reference to a secret.
func (d *Draft) Mentions(phrase string) bool { return strings.Contains(string(d.text), phrase) }

// spellings returns the path in each letter case that the file has for the longest part of it. There is at least one.
func (d *Draft) spellings(path []string) [][]string {
	statements, _ := tomledit.Statements(d.text) // a change reports a text that does not parse
	found, longest := [][]string{path}, 0
	for _, s := range statements {
		shared := sharedKeys(path, s.Path)
		written := slices.Concat(s.Path[:shared], path[shared:])
		if shared > longest {
			found, longest = [][]string{written}, shared
		} else if shared == longest && !slices.ContainsFunc(found, func(other []string) bool { return slices.Equal(other, written) }) {
			found = append(found, written)
		}
	}
	return found
}

// sharedKeys counts the keys with which two paths start alike.
func sharedKeys(a, b []string) (shared int) {
	for shared < min(len(a), len(b)) && (a[shared] == b[shared] || !isCaseSensitive(a, shared) && strings.EqualFold(a[shared], b[shared])) {
		shared++
	}
	return shared
}
