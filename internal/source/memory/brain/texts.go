package brain

import (
	"errors"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/history"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

const (
	maxListings    = 4
	maxCachedBytes = 64 << 20
	maxStoredIDs   = 100_000
	// Git is asked for this many notes in one run.
	notesPerBatch = 500
)

// A cache holds what git and the private history have said, so that few reads have to ask them.
type cache struct {
	listings    map[string]map[string]gitrepo.Entry // the folder of notes, by commit
	lastListing map[string]gitrepo.Entry
	committed   map[version]note
	bytes       int                 // in committed
	stored      map[history.ID]bool // texts that the private history has
}

// listing returns what a commit holds in the folder of notes. The caller must not change it.
func (v *view) listing(commit string) (map[string]gitrepo.Entry, error) {
	if entries, ok := v.cache.listings[commit]; ok {
		return entries, nil
	}
	entries, err := v.repo.Files(v.ctx, commit, notes.Prefix)
	if err != nil {
		return nil, err
	}
	if v.cache.listings == nil || len(v.cache.listings) >= maxListings {
		v.cache.listings = map[string]map[string]gitrepo.Entry{}
	}
	v.cache.listings[commit] = entries
	return entries, nil
}

// wasCommitted reports whether git is known to have a note's text, under the text's own ID.
func (v *view) wasCommitted(n note) bool {
	if v.cache.lastListing[n.file].ID != string(n.id) {
		v.cache.lastListing, _ = v.listing(v.tip) // without git the text is stored privately
	}
	return v.cache.lastListing[n.file].ID == string(n.id)
}

// loadCommitted asks git for several notes of a commit at once, ahead of noteIn.
func (v *view) loadCommitted(commit string, files []string) error {
	entries, err := v.listing(commit)
	if err != nil {
		return err
	}
	if v.cache.committed == nil || v.cache.bytes > maxCachedBytes {
		v.cache.committed, v.cache.bytes = map[version]note{}, 0
	}
	missing := slices.DeleteFunc(slices.Clone(files), func(file string) bool {
		return !entries[file].IsFile() || v.cache.committed[version{file, entries[file].ID}].exists()
	})
	refused, err := gitrepo.RefusedItems(missing, func(files []string) error {
		wanted := map[string]gitrepo.Entry{}
		for _, file := range files {
			wanted[notes.Prefix+file] = entries[file]
		}
		contents, err := v.repo.Contents(v.ctx, wanted)
		for path, content := range contents {
			file := strings.TrimPrefix(path, notes.Prefix)
			v.cache.committed[version{file, entries[file].ID}] = newNote(file, content)
			v.cache.bytes += len(content)
		}
		return err
	})
	if len(files) == 1 && refused[files[0]] != nil {
		return failure.New(failure.ToolFailed, "cannot read %s: %v", files[0], refused[files[0]])
	}
	return err
}

// preload is loadCommitted for the notes that names may mean on a branch that is not checked out.
func (v *view) preload(names []string) {
	if v.checkedOut {
		return
	}
	var files []string
	for _, name := range names {
		meant, _ := v.scope.Candidates(name) // the read itself refuses a bad name
		files = append(files, meant...)
	}
	_ = v.loadCommitted(v.tip, files) // a note that needs git meets the same failure
}

// noteIn returns a note as a commit has it, after git's filters. A link or a submodule is no note.
func (v *view) noteIn(commit, file string) (note, error) {
	entries, err := v.listing(commit)
	if err != nil || !entries[file].IsFile() {
		return note{file: file}, err
	}
	key := version{file, entries[file].ID}
	if !v.cache.committed[key].exists() {
		err = v.loadCommitted(commit, []string{file})
	}
	n := v.cache.committed[key]
	if len(n.content) > notes.MaxBytes {
		return note{file: file}, notes.TooLarge(file, len(n.content))
	}
	return n, err
}

var errTextGone = errors.New("that version is no longer stored")

// textOf returns a text from the private history, or else from git.
func (v *view) textOf(id history.ID) (content []byte, err error) {
	found := id == ""
	if !found {
		err = v.readHistory(v.ctx, func(tx *history.Tx) error {
			content, found = tx.Text(id)
			return nil
		})
	}
	if found || err != nil {
		return content, err
	}
	if content, _ = v.repo.Blob(v.ctx, string(id)); history.IDOf(content) != id {
		return nil, errTextGone
	}
	return content, nil
}

func (v *view) storedNote(file string, id history.ID) (note, error) {
	content, err := v.textOf(id)
	return note{file: file, id: id, content: content}, err
}

// storeTexts keeps texts in the private history without making them revisions.
func (v *view) storeTexts(texts ...note) error {
	err := v.updateHistory(v.ctx, func(tx *history.Tx) error {
		for _, n := range texts {
			tx.AddText(n.file, n.id, n.content)
		}
		return nil
	})
	if err == nil {
		v.cache.markStored(texts...)
	}
	return err
}

func (k *cache) markStored(texts ...note) {
	if k.stored == nil || len(k.stored) > maxStoredIDs {
		k.stored = map[history.ID]bool{}
	}
	for _, n := range texts {
		k.stored[n.id] = true
	}
}
