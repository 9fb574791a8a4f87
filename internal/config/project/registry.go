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
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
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
	// current has each project's standing by its ID, for calls to read without a lock.
	current sync.Map

	mu      sync.Mutex
	records []*record
}

type standing struct {
	name  string
	trust *Trust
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
	// Name is the project's own, which holds while nothing is trusted.
	Name string `json:"name"`
	// CloneOf is the name of an earlier project with the same remote, which the owner may give this one too.
	CloneOf string `json:"clone_of,omitzero"`
	// Remote and Made are as last seen. They tell a repository that has moved or been replaced.
	Remote string `json:"remote,omitzero"`
	Made   int64  `json:"made,omitzero"`

	Trust *Trust `json:"trust,omitzero"`
	// TrustedNames stay taken after their trust has ended, since their notes do.
	TrustedNames []string `json:"trusted_names,omitzero"`

	otherRoots []string
}

func (known *record) name() string {
	if known.Trust != nil {
		return known.Trust.Name
	}
	return known.Name
}

// isReplacedBy reports whether another repository is now in the project's folder. A new remote does not make
// it another, and neither does a fresh clone from the same remote.
func (known *record) isReplacedBy(seen record) bool {
	// An archive, such as a backup, may keep only whole seconds.
	isSameCopy := seen.Made == known.Made || seen.Made == known.Made-known.Made%int64(time.Second)
	return known.Made != 0 && !isSameCopy && (seen.Remote == "" || seen.Remote != known.Remote)
}

func (known *record) hasHad(name string) bool {
	return known.Name == name || slices.Contains(known.TrustedNames, name)
}

// Open reads the home's projects.
func Open(dir home.Dir) *Registry {
	var state registryState
	err := home.ReadJSON(dir.Path(registryFile), registryVersion, &state)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		slog.Warn("the projects are not known", "error", err)
		return &Registry{home: dir, damage: fmt.Errorf("no project that has a file gets any source until %s is mended or deleted, and the hub is stopped: %w", registryFile, err)}
	}
	r := &Registry{home: dir, records: slices.DeleteFunc(state.Projects, func(known *record) bool {
		return known == nil || !config.IsProjectName(known.Name) || !config.IsProjectName(known.name())
	})}
	for _, known := range r.records {
		if trust := known.Trust; trust != nil {
			if trust.File, err = config.ParseProjectFile(Path(known.Folder), []byte(trust.Text)); err != nil {
				// The file may have held the project to less than the owner's policy allows.
				slog.Warn("a project has no sources until its file is trusted again", "error", err)
				trust.File = &config.ProjectFile{Sources: []string{}}
			}
		}
		r.publish(known)
	}
	return r
}

func (r *Registry) publish(known *record) {
	r.current.Store(known.ID, standing{known.name(), known.Trust})
}

// Find returns the project of a caller that works in a folder, or nil.
func (r *Registry) Find(folder string) *catalog.Project {
	place, found := Locate(folder)
	if place.gitDir == "" {
		// Neither deleting a trusted file nor putting another below it takes a folder out of its project.
		for _, around := range foldersAround(folder) {
			if r.isTrustedFolder(around) {
				place, found = Place{Root: around, Folder: around}, true
				break
			}
		}
	}
	if !found {
		return nil
	}
	seen := record{Folder: place.Folder, Remote: place.remoteName(), Made: place.made()}
	r.mu.Lock()
	defer r.mu.Unlock()
	known := r.recordAt(place.Folder)
	if known != nil && known.isReplacedBy(seen) {
		known.Folder, known = "", nil
	}
	isNew := known == nil
	if isNew {
		known = &record{ID: r.unusedID(place.Folder), Folder: place.Folder}
		known.Name, known.CloneOf = r.firstName(seen, place.folderName())
		if r.damage != nil && exists(Path(place.Root)) {
			// The file may have been trusted, and have held the project to less than the owner's policy allows.
			known.Trust = &Trust{Name: known.Name, File: &config.ProjectFile{Sources: []string{}}}
		}
		r.records = append(r.records, known)
		r.publish(known)
	}
	if place.Root != place.Folder && !slices.Contains(known.otherRoots, place.Root) {
		known.otherRoots = append(known.otherRoots, place.Root)
	}
	if isNew || known.Remote != seen.Remote || known.Made != seen.Made {
		known.Remote, known.Made = seen.Remote, seen.Made
		if err := r.save(); err != nil {
			slog.Warn("a project's name is not remembered", "project", known.Name, "error", err)
		}
	}
	return &catalog.Project{ID: known.ID, Root: place.Root, Name: known.name()}
}

// isTrustedFolder reports whether a folder is a trusted project that was never a repository.
func (r *Registry) isTrustedFolder(folder string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	known := r.recordAt(folder)
	return known != nil && known.Trust != nil && known.Made == 0 && known.Remote == ""
}

func (r *Registry) withID(id string) *record {
	return r.first(func(known *record) bool { return known.ID == id })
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
	for n := 2; r.withID(id) != nil; n++ {
		id = fmt.Sprintf("%s (%d)", folder, n)
	}
	return id
}

// firstName names a project that is seen for the first time. It gets another project's name, and with it the notes,
// only if it is that project in a new place.
func (r *Registry) firstName(seen record, folderName string) (name, cloneOf string) {
	for _, known := range r.records {
		if known.Remote != seen.Remote || seen.Remote == "" && (seen.Made == 0 || known.Made != seen.Made) {
			continue
		}
		if r.first(func(other *record) bool { return other.hasHad(known.Name) && exists(other.Folder) }) == nil {
			return known.Name, ""
		}
		if seen.Remote != "" {
			cloneOf = cmp.Or(cloneOf, known.name())
		}
	}
	name = cmp.Or(seen.Remote, folderName)
	if r.first(func(known *record) bool { return known.hasHad(name) }) != nil {
		// A count could be that of another project on another of the owner's machines.
		name = config.SafeNamePart(name[strings.LastIndex(name, "+")+1:]) + "+" + strings.ToLower(rand.Text()[:6])
	}
	return name, cloneOf
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func (r *Registry) save() error {
	if r.damage != nil {
		return r.damage
	}
	return home.WriteJSON(r.home.Path(registryFile), registryState{Version: registryVersion, Projects: r.records})
}
