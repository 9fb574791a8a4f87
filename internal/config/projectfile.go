package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync/atomic"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// ProjectFileName is the name of a project's own settings, at its top.
const ProjectFileName = ".vantage-mcp.toml"

// A ProjectFile is what a project's file says. It does not change once it is parsed, and counts only once the owner has trusted it.
type ProjectFile struct {
	Name ProjectName `toml:"name"`
	// Sources, unless it is nil, names the only ones of the owner's sources that exist in the project.
	Sources []string          `toml:"sources"`
	Servers map[string]Server `toml:"servers"`
	APIs    map[string]API    `toml:"apis"`
	Policy  Policy            `toml:"policy"`

	access atomic.Pointer[projectAccess]
}

type projectAccess struct {
	Access
	over *Config
}

// ParseProjectFile checks the text of the project file at a path. An error names the file, the line and the cause.
func ParseProjectFile(path string, text []byte) (*ProjectFile, error) {
	file := new(ProjectFile)
	if line, err := decode(file, text); err != nil {
		return nil, fmt.Errorf("%s, line %d: %w", path, line, err)
	}
	return file, nil
}

// Tables returns the file's servers, APIs and policy as if they were all that config.toml held.
func (f *ProjectFile) Tables() *Config {
	settings := Default()
	settings.Servers, settings.APIs, settings.Policy = f.Servers, f.APIs, f.Policy
	return settings
}

// SourceNames lists the project's own servers and APIs.
func (f *ProjectFile) SourceNames() []string {
	return slices.Concat(slices.Sorted(maps.Keys(f.Servers)), slices.Sorted(maps.Keys(f.APIs)))
}

func (f *ProjectFile) check() (path []string, err error) { return f.Tables().check() }

// AccessOver returns what the owner's agents may do in the project. It is the same pointer for the same settings.
func (f *ProjectFile) AccessOver(settings *Config) *Access {
	known := f.access.Load()
	if known == nil || known.over != settings {
		known = &projectAccess{Access{Policy: settings.Policy.With(f.Policy)}, settings}
		if f.Sources != nil {
			known.Sources = append(append([]string{}, f.Sources...), f.SourceNames()...)
		}
		// Otherwise a tool that the owner allows by name would still write in a project that is read-only.
		if f.Policy.Preset == ReadOnly {
			known.Ceiling = &f.Policy
		}
		f.access.Store(known)
	}
	return &known.Access
}

// EditProjectFile is Edit for the project file at a path, whose text read returns. The change gets the file's Tables.
func EditProjectFile(dir home.Dir, path string, read func() ([]byte, error), change func(current *Config, draft *Draft) error) error {
	lock, err := lockFile(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	text, readErr := read()
	if readErr != nil && !errors.Is(readErr, os.ErrNotExist) {
		return readErr
	}
	current, err := ParseProjectFile(path, text)
	if err != nil {
		return err
	}
	draft := &Draft{text: text, isProjects: true}
	if err := change(current.Tables(), draft); err != nil || draft.Err() != nil || bytes.Equal(draft.text, text) {
		return cmp.Or(err, draft.Err())
	}
	if err := home.WriteFile(path, draft.text); err != nil || readErr == nil {
		return err
	}
	return os.Chmod(path, 0o644) // like the project's other files, since it holds no secret
}
