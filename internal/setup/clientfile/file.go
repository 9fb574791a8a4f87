// Package clientfile edits another program's settings file, in JSON or TOML, and leaves every byte
// that it was not asked to change: comments, order, line ends, a byte order mark, the mode, a symlink.
package clientfile

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

const (
	maxSize       = 128 << 20
	byteOrderMark = "\uFEFF"
)

// A Syntax is what a file's own program can read.
type Syntax string

const (
	JSON          Syntax = "json"
	CommentedJSON Syntax = "commented-json"
	JSONC         Syntax = "jsonc" // with comments and trailing commas
	TOML          Syntax = "toml"
)

// A document is a parsed text. Its changes return the new text.
type document interface {
	get(path []string) gjson.Result
	set(path []string, value any) ([]byte, error)
	remove(path []string) ([]byte, error)
	addItem(path []string, item string) ([]byte, error)
	removeItem(path []string, item string) ([]byte, error)
	cut(path []string) (text []byte, excerpt string, err error)
	paste(path []string, excerpt string) ([]byte, error)
}

// A File is a settings file with changes that are not saved yet. After a change has failed, later
// ones do nothing, and Err and Save report it.
type File struct {
	Path   string
	Syntax Syntax
	// Before is the content on disk, and Mode its permissions. Before is nil if there is no file.
	Before []byte
	Mode   fs.FileMode
	// Created lists the objects and lists that changes had to add on the way to a key.
	Created [][]string

	text     []byte // nil once the file is to be deleted
	document document
	err      error
}

// Open reads a file. A missing one is empty.
func Open(path string, syntax Syntax) (*File, error) {
	f := &File{Path: path, Syntax: syntax, Mode: 0o600}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > maxSize:
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxSize>>20)
	default:
		if f.Before, err = os.ReadFile(path); err != nil {
			return nil, err
		}
		f.Mode = info.Mode().Perm()
	}
	f.Replace(f.Before)
	return f, f.err
}

// New returns an empty file that is on no disk.
func New(syntax Syntax) *File {
	f := &File{Syntax: syntax}
	f.Replace(nil)
	return f
}

// Replace gives the file another content. With nil, Save deletes it.
func (f *File) Replace(text []byte) { f.change(func() ([]byte, error) { return text, nil }) }

func (f *File) change(edit func() ([]byte, error)) {
	if f.err != nil {
		return
	}
	text, err := edit()
	var parsed document
	switch {
	case err != nil:
	case bytes.IndexByte(text, 0) >= 0:
		err = errors.New("it is not UTF-8, which is all that the client reads; save it as UTF-8")
	case f.Syntax == TOML:
		parsed, err = parseTOML(text)
	default:
		parsed, err = parseJSON(text, f.Syntax)
	}
	if err != nil {
		f.err = fmt.Errorf("%s: %w", f.Path, err)
		return
	}
	f.text, f.document = text, parsed
}

// Err returns why a change failed.
func (f *File) Err() error { return f.err }

// Text returns the content with the changes.
func (f *File) Text() []byte { return f.text }

// HasBOM reports whether the file starts with a byte order mark.
func (f *File) HasBOM() bool { return bytes.HasPrefix(f.text, []byte(byteOrderMark)) }

// Get returns the value at a path, as JSON whatever the syntax.
func (f *File) Get(path ...string) gjson.Result { return f.document.get(path) }

// Set gives a key a value, unless it has that already.
func (f *File) Set(path []string, value any) {
	encoded, err := encodeJSON(value)
	if old, _ := encodeJSON(f.Get(path...).Value()); err == nil && old == encoded {
		return
	}
	f.noteCreated(path[:len(path)-1])
	f.change(func() ([]byte, error) { return f.document.set(path, value) })
}

// Remove drops a key with all that is below it.
func (f *File) Remove(path []string) {
	if f.Get(path...).Exists() {
		f.change(func() ([]byte, error) { return f.document.remove(path) })
	}
}

// RemoveIfEmpty drops an object or a list that holds nothing.
func (f *File) RemoveIfEmpty(path []string) {
	if value := f.Get(path...); value.IsArray() && len(value.Array()) == 0 || value.IsObject() && len(value.Map()) == 0 {
		f.Remove(path)
	}
}

// AddItem puts a text in a list, unless it is there.
func (f *File) AddItem(path []string, item string) {
	if !slices.Contains(Strings(f.Get(path...)), item) {
		f.noteCreated(path)
		f.change(func() ([]byte, error) { return f.document.addItem(path, item) })
	}
}

// RemoveItem takes a text out of a list.
func (f *File) RemoveItem(path []string, item string) {
	for f.err == nil && slices.Contains(Strings(f.Get(path...)), item) {
		f.change(func() ([]byte, error) { return f.document.removeItem(path, item) })
	}
}

// Cut removes a key, and returns its text, with its comments, for Paste.
func (f *File) Cut(path []string) (excerpt string) {
	f.change(func() (text []byte, err error) {
		text, excerpt, err = f.document.cut(path)
		return text, err
	})
	return excerpt
}

// Paste is the reverse of Cut.
func (f *File) Paste(path []string, excerpt string) {
	f.change(func() ([]byte, error) { return f.document.paste(path, excerpt) })
}

func (f *File) noteCreated(path []string) {
	for n := 1; n <= len(path); n++ {
		if !f.Get(path[:n]...).Exists() {
			f.Created = append(f.Created, slices.Clone(path[:n]))
		}
	}
}

// Changed reports whether Save has anything to do.
func (f *File) Changed() bool {
	return !bytes.Equal(f.Before, f.text) || (f.Before == nil) != (f.text == nil)
}

// Diff shows the changes. It has no lines of context, since a neighbour may hold a key.
func (f *File) Diff() string {
	before, after := strings.ReplaceAll(string(f.Before), "\r\n", "\n"), strings.ReplaceAll(string(f.text), "\r\n", "\n")
	diff, _ := udiff.ToUnified(f.Path, f.Path, before, udiff.Lines(before, after), 0)
	return diff
}

// Check reports why Save would fail, as far as that can be known.
func (f *File) Check() error {
	if f.err == nil && f.Changed() && f.Mode&0o200 == 0 {
		return fmt.Errorf("%s is read-only", f.Path)
	}
	return f.err
}

// Save writes the changes, through any symlink, unless the file has changed since it was read.
func (f *File) Save() error {
	if err := f.Check(); err != nil || !f.Changed() {
		return err
	}
	if now, _ := os.ReadFile(f.Path); !bytes.Equal(now, f.Before) {
		return fmt.Errorf("%s changed meanwhile; quit the program that uses it, and try again", f.Path)
	}
	target := linkTarget(f.Path)
	if f.text == nil {
		return os.Remove(target)
	}
	return home.WriteFile(target, f.text)
}

// linkTarget also follows a link to a file that does not exist yet.
func linkTarget(path string) string {
	for range 40 {
		next, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(next) {
			folder, _ := filepath.EvalSymlinks(filepath.Dir(path))
			next = filepath.Join(folder, next)
		}
		path = next
	}
	return path
}

// Strings returns the items of a list. A lone text counts as a list of one.
func Strings(list gjson.Result) (items []string) {
	for _, item := range list.Array() {
		items = append(items, item.String())
	}
	return items
}

func newlineOf(text []byte) string {
	if bytes.Contains(text, []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}
