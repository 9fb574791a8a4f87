package brain

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/textmerge"
)

// A Difference is how the notes differ between two versions.
type Difference struct {
	Files []string `json:"files"`
	Scope string   `json:"scope,omitzero"` // if all the files are in one
	Diff  string   `json:"diff"`           // in the unified format
}

// Diff compares one note, or all if name is empty. By default from is the last commit of the
// caller's branch, and to is its notes as they are now. A branch as to includes its uncommitted writes.
func (b *Brain) Diff(ctx context.Context, caller Caller, name, from, to string) (difference Difference, err error) {
	err = b.asReader(ctx, caller, func(own *view, _ *agent) error {
		ends := [2]snapshot{{commit: own.tip}, {live: own}}
		for i, revision := range []string{from, to} {
			if revision == "" {
				continue
			}
			if ends[i], err = own.resolve(revision); err != nil {
				return err
			}
		}
		var files []string
		if name != "" {
			if ends[0].record == nil && ends[1].record == nil {
				err = own.narrowToHistoryOf(name)
			}
			if err == nil {
				files, err = own.scope.Candidates(name)
			}
			if err != nil {
				return err
			}
		}
		for _, end := range ends {
			if r := end.record; r != nil {
				if files != nil && !slices.Contains(files, r.File) {
					return failure.New(failure.InvalidArguments, "revision %s is a write to %s, and holds no other note", short(r.Revision), r.File)
				}
				files = []string{r.File}
			}
		}
		if branch := ends[1].branch; branch != "" {
			if ends[1].live, err = b.viewForReading(ctx, branch); err != nil {
				return err
			}
			ends[1].commit = ends[1].live.tip
		}
		if files == nil {
			if files, err = own.differingFiles(ends[0], ends[1]); err != nil {
				return err
			}
		}
		difference, err = own.unified(ends[0], ends[1], files)
		return err
	})
	return difference, err
}

// differingFiles returns the notes that may differ between a commit and a later snapshot, sorted.
func (v *view) differingFiles(from, to snapshot) (files []string, err error) {
	if to.live != nil {
		to.commit = to.live.tip
		if files, err = to.live.editedFiles(); err != nil {
			return nil, err
		}
	}
	if from.commit != to.commit {
		changes, err := v.repo.Diff(v.ctx, from.commit, to.commit)
		if err != nil {
			return nil, err
		}
		for _, change := range changes {
			if file, ok := noteAt(change.Path); ok {
				files = append(files, file)
			}
		}
	}
	slices.Sort(files)
	return slices.DeleteFunc(slices.Compact(files), func(file string) bool { return !v.scope.Reaches(file) }), nil
}

// editedFiles returns the notes that may differ from the last commit.
func (v *view) editedFiles() (files []string, err error) {
	if !v.checkedOut {
		return slices.Collect(maps.Keys(v.draft.Notes)), nil
	}
	states, err := v.repo.Status(v.ctx, notes.Prefix)
	for path := range states {
		if file, ok := noteAt(path); ok {
			files = append(files, file)
		}
	}
	return files, err
}

// LatestChange compares a note with the version that Restore would bring back.
func (b *Brain) LatestChange(ctx context.Context, caller Caller, name string) (difference Difference, err error) {
	err = b.asReader(ctx, caller, func(v *view, _ *agent) error {
		if err := v.narrowToHistoryOf(name); err != nil {
			return err
		}
		current, err := v.find(name, v.note)
		if err != nil {
			return err
		}
		previous, err := v.previousVersion(name)
		if previous.id != current.id {
			difference = Difference{[]string{v.scope.Name(current.file)}, v.scope.Of(current.file), unifiedNote(previous, current)}
		}
		return err
	})
	return difference, err
}

func unifiedNote(before, after note) string {
	label := func(side string, n note) string {
		if !n.exists() {
			return "/dev/null"
		}
		return side + notes.Prefix + n.file
	}
	return textmerge.Unified(label("a/", before), label("b/", after), before.text(), after.text())
}

func (v *view) unified(from, to snapshot, files []string) (difference Difference, err error) {
	var text strings.Builder
	var differing []string
	for some := range slices.Chunk(files, notesPerBatch) {
		if err := errors.Join(v.loadCommitted(from.commit, some), v.loadCommitted(to.commit, some)); err != nil {
			return difference, err
		}
		for _, file := range some {
			before, beforeErr := v.noteAsOf(from, file)
			after, afterErr := v.noteAsOf(to, file)
			err := cmp.Or(v.ctx.Err(), beforeErr, afterErr)
			if isNoteError(err) || err == nil && before.id == after.id {
				continue // a note that cannot be read is not a deleted one
			} else if err != nil {
				return difference, err
			}
			differing = append(differing, file)
			if text.WriteString(unifiedNote(before, after)); text.Len() > maxReadBytes {
				return difference, failure.New(failure.TooLarge, "the difference has over %d bytes", maxReadBytes).WithNext("Name one file.")
			}
		}
	}
	return Difference{v.namesOf(differing), v.scopeOf(differing), text.String()}, nil
}
