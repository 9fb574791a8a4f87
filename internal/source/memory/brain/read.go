package brain

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

const maxReadBytes = 256 << 20

// A Note is what a read returns for a name.
type Note struct{ Name, Extension, Text, Scope string }

// Read returns the named notes that exist, or all notes outside folders if names is nil. The caller's
// later writes to them are merged with what others write meanwhile.
func (b *Brain) Read(ctx context.Context, caller Caller, names []string) (found []Note, err error) {
	err = b.asReader(ctx, caller, func(v *view, a *agent) error {
		all := names == nil
		if all {
			if names, err = v.topLevelNames(); err != nil {
				return err
			}
		}
		v.preload(names)
		var seen []note
		total, done := 0, make(map[string]bool, len(names))
		for _, name := range names {
			if done[name] {
				continue
			}
			done[name] = true
			n, err := v.find(name, v.note)
			if all && isNoteError(err) {
				continue // one odd file must not hide the rest
			}
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			if total += len(n.content); total > maxReadBytes {
				return failure.New(failure.TooLarge, "these notes hold over %d bytes", maxReadBytes).WithNext("Name fewer files, or use vant_search.")
			}
			if seen = append(append(seen, n), v.seenMissing(name, n)...); n.exists() {
				found = append(found, Note{name, path.Ext(n.file), n.text(), v.scope.Of(n.file)})
			}
		}
		if all {
			v.markTopLevelRead(a, seen)
		}
		v.markRead(a, seen...)
		return nil
	})
	return found, err
}

// seenMissing returns the note that a read of a name has found missing in the other scope, if it had to look there.
// If another agent makes that note, the name may come to mean it, and a write must then be merged with it.
func (v *view) seenMissing(name string, found note) []note {
	folder, _ := notes.Split(found.file)
	other := *v
	switch {
	case len(v.scope.Folders()) == 1 || folder != "" && found.exists():
		return nil
	case folder == "":
		other.scope.NoShared = true
	default:
		other.scope.NoProject = true
	}
	missing, err := other.find(name, func(string) (note, error) { return note{}, nil })
	if err != nil {
		return nil
	}
	return []note{missing}
}

// Names returns the names of all notes of the caller's branch, sorted.
func (b *Brain) Names(ctx context.Context, caller Caller) (names []string, err error) {
	err = b.asReader(ctx, caller, func(v *view, _ *agent) error {
		files, err := v.files()
		names = v.namesOf(files)
		return err
	})
	slices.Sort(names)
	return slices.Compact(names), err
}

// Has reports whether a name means a note. Unlike Read, it does not count as having read it.
func (b *Brain) Has(ctx context.Context, caller Caller, name string) (exists bool, err error) {
	err = b.asReader(ctx, caller, func(v *view, _ *agent) error {
		n, err := v.find(name, v.note)
		exists = n.exists()
		return err
	})
	return exists, err
}

// isNoteError reports whether an error is about one note, such as its size, and not about the disk or git.
func isNoteError(err error) bool {
	_, ok := errors.AsType[*failure.Error](err)
	return ok
}

func (v *view) topLevelNames() ([]string, error) {
	files, err := v.files()
	names := []string{}
	for _, name := range v.namesOf(files) {
		if !strings.Contains(name, "/") {
			names = append(names, name)
		}
	}
	return names, err
}

// markTopLevelRead records that the agent has seen that there are no other notes than these.
func (v *view) markTopLevelRead(a *agent, present []note) {
	files := make(map[string]bool, len(present))
	for _, n := range present {
		files[n.file] = true
	}
	for _, folder := range v.scope.Folders() {
		for key := range a.read {
			// A shared note that a project's note hides was not looked at.
			in, rest := notes.Split(key.file)
			if key.branch == v.branch && in == folder && !strings.Contains(rest, "/") && !files[key.file] && !files[v.scope.Project+rest] {
				a.setRead(v.branch, key.file, "")
			}
		}
		a.setRead(v.branch, folder+everyNote, "")
		a.anonymous.add(readKey{v.branch, folder + everyNote}, "")
	}
}

// markRead makes notes the base of the agent's next writes. A later merge needs their text, so
// that of a hand edit is stored now.
func (v *view) markRead(a *agent, seen ...note) {
	var unstored []note
	for _, n := range seen {
		if n.exists() && !a.hasRead(v.branch, n.file, n.id) && !v.cache.stored[n.id] && !v.wasCommitted(n) {
			unstored = append(unstored, n)
		}
		a.setRead(v.branch, n.file, n.id)
		a.anonymous.add(readKey{v.branch, n.file}, n.id)
	}
	if len(unstored) == 0 {
		return
	}
	err := v.storeTexts(unstored...)
	if err != nil {
		v.options.Log.Warn("cannot store a hand edit; a write that needs it for a merge will be refused", "error", err)
	}
}

// An Overview is a brain as one caller sees it.
type Overview struct {
	Branch string `json:"branch"`
	Notes  int    `json:"notes"`
	// Titles names the notes, or in a large brain those written last.
	Titles []string `json:"titles"`
	// InProject names those of the titles that are the project's. The others are shared.
	InProject []string  `json:"inProject,omitempty"`
	Sync      SyncState `json:"sync"`
	Lock      *Lease    `json:"lock,omitzero"`
	// HeldBack lists the notes that stay out of commits, and CommitError says why commits wait.
	HeldBack    []HeldBack `json:"heldBack,omitempty"`
	CommitError string     `json:"commitError,omitzero"`
}

// Overview describes the brain with at most limit titles.
func (b *Brain) Overview(ctx context.Context, caller Caller, limit int) (overview Overview, err error) {
	err = b.asReader(ctx, caller, func(v *view, _ *agent) error {
		files, err := v.files()
		if err != nil {
			return err
		}
		overview = Overview{Branch: v.branch, Notes: len(files), Sync: b.syncer.state(), CommitError: v.scope.Redact(b.commitError)}
		sync := &overview.Sync
		sync.Error, sync.Conflicts, sync.Skipped = v.scope.Redact(sync.Error), pathsIn(v.scope, sync.Conflicts), pathsIn(v.scope, sync.Skipped)
		slices.SortStableFunc(files, func(first, second string) int { return cmp.Compare(b.notes.Modified(second), b.notes.Modified(first)) })
		files = files[:min(len(files), limit)]
		overview.Titles = v.namesOf(files)
		if v.scope.Project != "" {
			overview.InProject = v.namesOf(slices.DeleteFunc(files, func(file string) bool { return !strings.HasPrefix(file, v.scope.Project) }))
		}
		if overview.HeldBack, err = b.heldBack(ctx, v.scope); err != nil {
			return err
		}
		overview.Lock, _, err = b.lease()
		return err
	})
	return overview, err
}
