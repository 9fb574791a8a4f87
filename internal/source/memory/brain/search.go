package brain

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/history"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/passages"
	"github.com/vantage-mcp/vantage-mcp/internal/system/meaning"
)

// A searchIndex serves all branches. It holds the notes on disk, and beside them the versions in
// which other branches differ.
type searchIndex struct {
	index         *passages.Index
	onDisk        map[string]*passages.Note
	ids           map[string]history.ID // of the notes on disk
	otherVersions map[version]*passages.Note
	commitTimes   map[version]time.Time
	// swept is false while there may be vectors of texts that are gone.
	swept bool
}

type version struct {
	file string
	id   string
}

// How many versions of other branches stay indexed beyond those of the branch that is searched.
const spareVersions = 1000

// A Match is the best passage of a note.
type Match struct {
	File    string `json:"file"`
	Scope   string `json:"scope,omitzero"`
	Date    string `json:"date"`
	Snippet string `json:"snippet"`
	// ByMeaningAlone means that no word of the query led to the note.
	ByMeaningAlone bool `json:"-"`
}

// Search returns the notes of the caller's branch that best match a query.
func (b *Brain) Search(ctx context.Context, caller Caller, query string, limit int) (matches []Match, err error) {
	var meant *meaning.Query
	// The model works while the brain is free for other calls. It must first know of all notes.
	if b.options.Model.IsEnabled() {
		err := b.asReader(ctx, caller, func(v *view, _ *agent) error {
			_, err := v.index()
			return err
		})
		if err != nil {
			return nil, err
		}
		meant = b.vectors.Query(ctx, query)
	}
	err = b.asReader(ctx, caller, func(v *view, _ *agent) error {
		keep, err := v.index()
		if err != nil {
			return err
		}
		for _, hit := range b.searchIndex.index.Search(query, meant, limit, keep) {
			n, err := v.note(hit.File)
			if err != nil && !isNoteError(err) {
				return err
			}
			if n.exists() {
				matches = append(matches, Match{v.nameOf(hit.File), v.scope.Of(hit.File), v.dateOf(hit, n), hit.In(n.text()), hit.ByMeaningAlone})
			}
		}
		return nil
	})
	return matches, err
}

// index brings the index up to date, and returns what tells the view's notes from the others in it.
func (v *view) index() (keep func(*passages.Note) bool, err error) {
	if err := v.indexFiles(v.ctx); err != nil {
		return nil, err
	}
	var differing map[string]*passages.Note
	if !v.checkedOut {
		if differing, err = v.indexDifferences(); err != nil {
			return nil, err
		}
	}
	f := v.searchIndex
	if !f.swept {
		v.vectors.Sweep(0)
		f.swept = true
	}
	return func(n *passages.Note) bool {
		if !v.scope.Reaches(n.File) {
			return false
		}
		if own, differs := differing[n.File]; differs {
			return own == n
		}
		return len(f.otherVersions) == 0 || f.onDisk[n.File] == n
	}, nil
}

// afterWrite names the note that a new one nearly repeats, and lets the vectors of a deleted one go.
// The write is done, so nothing here makes it fail.
func (v *view) afterWrite(writer Caller, done edit) (repeats string) {
	if done.old.exists() == done.new.exists() {
		return ""
	}
	keep, err := v.index()
	if err != nil || !done.new.exists() || writer.CannotSearch {
		return ""
	}
	isOther := func(n *passages.Note) bool { return n.File != done.new.file && keep(n) }
	repeated := v.searchIndex.index.Repeated(done.new.text(), v.options.Model, isOther, func(other *passages.Note) string {
		n, _ := v.note(other.File)
		return n.text()
	})
	if repeated == nil {
		return ""
	}
	return v.nameOf(repeated.File)
}

// forgetVectors erases the vectors of all texts that are not on disk. Those of other branches are made again when they are searched.
func (b *Brain) forgetVectors(ctx context.Context) error {
	if err := b.indexFiles(ctx); err != nil {
		return err
	}
	for _, n := range b.searchIndex.otherVersions {
		b.searchIndex.index.Remove(n)
	}
	clear(b.searchIndex.otherVersions)
	b.vectors.Sweep(0)
	return b.vectors.Save()
}

// nameOf returns the name that reads a note: with its extension only if another note hides it.
func (v *view) nameOf(file string) string {
	if !strings.HasSuffix(file, ".md") {
		if first, _ := v.find(notes.Name(file), v.note); first.file != file {
			return strings.TrimPrefix(file, v.scope.Project)
		}
	}
	return v.scope.Name(file)
}

// add indexes a note. The folder of its project is left out of the words that find it.
func (f *searchIndex) add(n note) *passages.Note {
	_, rest := notes.Split(n.file)
	return f.index.Add(n.file, notes.Name(rest), n.text())
}

func (b *Brain) indexFiles(ctx context.Context) error {
	b.notes.Refresh(false)
	if b.searchIndex == nil {
		b.searchIndex = &searchIndex{
			index: passages.NewIndex(b.vectors), onDisk: map[string]*passages.Note{}, ids: map[string]history.ID{}, otherVersions: map[version]*passages.Note{},
		}
	}
	f := b.searchIndex
	for _, file := range slices.Sorted(maps.Keys(b.notes.Changed)) {
		n, err := b.noteOnDisk(file)
		if err != nil && !isNoteError(err) || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		}
		f.swept = f.swept && (f.onDisk[file] == nil || f.ids[file] == n.id)
		f.index.Remove(f.onDisk[file])
		delete(f.onDisk, file)
		delete(f.ids, file)
		if n.exists() {
			f.onDisk[file], f.ids[file] = f.add(n), n.id
		}
		delete(b.notes.Changed, file)
	}
	b.notes.Changed = map[string]bool{} // walking a map that was once large stays slow
	return nil
}

// indexDifferences returns the branch's version of each note that may differ from the one on disk,
// which is nil if it has none.
func (v *view) indexDifferences() (map[string]*passages.Note, error) {
	entries, err := v.entries()
	if err != nil {
		return nil, err
	}
	f, differing := v.searchIndex, map[string]*passages.Note{}
	for file := range f.ids {
		if !entries[file].IsFile() {
			differing[file] = nil
		}
	}
	var unindexed []string
	for file, entry := range entries {
		if entry.ID != string(f.ids[file]) && entry.IsFile() && notes.IsNote(file) {
			if differing[file] = f.otherVersions[version{file, entry.ID}]; differing[file] == nil {
				unindexed = append(unindexed, file)
			}
		}
	}
	for files := range slices.Chunk(unindexed, notesPerBatch) {
		if err := v.loadCommitted(v.tip, files); err != nil {
			return nil, err
		}
		for _, file := range files {
			n, err := v.note(file)
			if err != nil && !isNoteError(err) {
				return nil, err
			}
			n.file = file
			differing[file] = f.add(n)
			f.otherVersions[version{file, entries[file].ID}] = differing[file]
		}
	}
	if len(f.otherVersions) > len(differing)+spareVersions {
		for key, n := range f.otherVersions {
			if differing[key.file] != n {
				f.index.Remove(n)
				f.swept = false
				delete(f.otherVersions, key)
			}
		}
	}
	return differing, nil
}
