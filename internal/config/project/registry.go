package project

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

const (
	registryFile    = "projects.json"
	registryVersion = 1
)

// A Registry remembers the projects of one home. Only the hub has one.
type Registry struct {
	home home.Dir
	// damage is why the file could not be read. Such a file is never written over.
	damage error

	mu      sync.Mutex
	records []*record
}

type registryState struct {
	Version  int       `json:"version"`
	Projects []*record `json:"projects"`
}

// A record is what is remembered of one project.
type record struct {
	ID string `json:"id"`
	// Folder is empty once another repository has taken the project's place.
	Folder string `json:"folder"`
	Name   string `json:"name"`
	// Remote and Made are as last seen. They tell a repository that has moved or been replaced.
	Remote string `json:"remote,omitzero"`
	Made   int64  `json:"made,omitzero"`
}

// Open reads the home's projects.
func Open(dir home.Dir) *Registry {
	var state registryState
	err := home.ReadJSON(dir.Path(registryFile), registryVersion, &state)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		slog.Warn("the projects are not known", "error", err)
		return &Registry{home: dir, damage: err}
	}
	unusable := func(known *record) bool { return known == nil || CheckName(known.Name) != nil }
	return &Registry{home: dir, records: slices.DeleteFunc(state.Projects, unusable)}
}

// Find returns the project of a caller that works in a folder, or nil.
func (r *Registry) Find(folder string) *catalog.Project {
	place, found := Locate(folder)
	if !found {
		return nil
	}
	seen := record{Folder: place.Folder, Remote: place.remoteName(), Made: place.made()}
	r.mu.Lock()
	defer r.mu.Unlock()
	known := r.recordAt(place.Folder)
	// A repository keeps its identity through a new remote, and through a fresh clone, but not through both at once.
	if known != nil && known.Made != 0 && known.Made != seen.Made && known.Remote != seen.Remote {
		known.Folder, known = "", nil
	}
	isNew := known == nil
	if isNew {
		known = &record{ID: r.unusedID(place.Folder), Folder: place.Folder, Name: r.firstName(seen, place.folderName())}
		r.records = append(r.records, known)
	}
	if isNew || known.Remote != seen.Remote || known.Made != seen.Made {
		known.Remote, known.Made = seen.Remote, seen.Made
		if err := r.save(); err != nil {
			slog.Warn("a project's name is not remembered", "project", known.Name, "error", err)
		}
	}
	return &catalog.Project{ID: known.ID, Root: place.Root, Name: known.Name}
}

func (r *Registry) recordAt(folder string) *record {
	// The second test is for file systems on which one folder has several spellings.
	return r.first(func(known *record) bool {
		return known.Folder == folder || strings.EqualFold(known.Folder, folder) && isSameFile(known.Folder, folder)
	})
}

func (r *Registry) first(matches func(*record) bool) *record {
	if i := slices.IndexFunc(r.records, matches); i >= 0 {
		return r.records[i]
	}
	return nil
}

func (r *Registry) unusedID(folder string) string {
	id := folder
	for n := 2; r.first(func(known *record) bool { return known.ID == id }) != nil; n++ {
		id = fmt.Sprintf("%s (%d)", folder, n)
	}
	return id
}

// firstName names a project that is seen for the first time. It gets another project's name, and with it the notes,
// only if it is that project in a new place.
func (r *Registry) firstName(seen record, folderName string) string {
	for _, known := range r.records {
		isSame := known.Remote == seen.Remote && (seen.Remote != "" || seen.Made != 0 && known.Made == seen.Made)
		if isSame && r.first(func(other *record) bool { return other.Name == known.Name && other.exists() }) == nil {
			return known.Name
		}
	}
	name := cmp.Or(seen.Remote, folderName)
	if r.first(func(known *record) bool { return known.Name == name }) != nil {
		// A count could be that of another project on another of the owner's machines.
		name = safeName(strings.ReplaceAll(name, "+", "-")) + "+" + strings.ToLower(rand.Text()[:6])
	}
	return name
}

func (known *record) exists() bool {
	_, err := os.Stat(known.Folder)
	return !errors.Is(err, fs.ErrNotExist)
}

func (r *Registry) save() error {
	if r.damage != nil {
		return r.damage
	}
	return home.WriteJSON(r.home.Path(registryFile), registryState{Version: registryVersion, Projects: r.records})
}
