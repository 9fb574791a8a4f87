package brain

import (
	"context"
	"maps"
	"slices"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

// An unwrittenList names the committed files that a merge could not write to disk. To git they
// look deleted by hand, so they are left out of commits until they have been written.
type unwrittenList struct {
	Version int      `json:"version"`
	Paths   []string `json:"paths"`
}

func (b *Brain) unwritten() (map[string]bool, error) {
	var list unwrittenList
	err := b.readState(unwrittenFile, &list)
	return setOf(list.Paths), err
}

func (b *Brain) addUnwritten(paths []string) error {
	unwritten, err := b.unwritten()
	if err != nil || len(paths) == 0 {
		return err
	}
	return b.writeState(unwrittenFile, unwrittenList{1, slices.AppendSeq(paths, maps.Keys(unwritten))})
}

// writeUnwritten writes those of the files whose way is free now, and returns the others.
func (b *Brain) writeUnwritten(ctx context.Context) (left []string, err error) {
	unwritten, err := b.unwritten()
	if err != nil || len(unwritten) == 0 {
		return nil, err
	}
	for _, path := range slices.Sorted(maps.Keys(unwritten)) {
		if met, info := b.firstNonFolder(path); info != nil && met == path && !info.IsDir() {
			continue
		}
		// A file that a later commit has deleted need not be written any more.
		if tracked, err := b.repo.Tracks(ctx, path); err != nil || tracked && b.repo.WriteMissing(ctx, path) != nil {
			left = append(left, path)
		} else if file, ok := noteAt(path); ok {
			b.notes.Touch(file)
		}
	}
	if len(left) == 0 {
		return nil, b.removeState(unwrittenFile)
	}
	return left, b.writeState(unwrittenFile, unwrittenList{1, left})
}

// checkWritten refuses a new note in the place of a committed one that is not on disk.
func (b *Brain) checkWritten(path string) error {
	unwritten, err := b.unwritten()
	if unwritten[path] {
		return failure.New(failure.Conflict, "%s exists, but git could not write it to disk on this machine", path).
			WithNext("Use another name, or ask the owner to run git restore on it.")
	}
	return err
}
