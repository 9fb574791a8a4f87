package brain

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/history"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

// A view is one branch's notes at one moment, uncommitted writes included. It lasts for one call.
type view struct {
	*Brain
	ctx        context.Context
	branch     string
	checkedOut bool
	tip        string // the last commit
	tipErr     error  // why git cannot name the tip, which does not stop work on the files
	draft      draft
	scope      notes.Scope // the notes that names and lists cover
}

// A note is the content of a path. One that does not exist has the zero ID.
type note struct {
	file    string
	id      history.ID
	content []byte
	info    fs.FileInfo // in the working tree
}

func (n note) exists() bool { return n.id != "" }
func (n note) text() string { return notes.Text(n.content) }

func newNote(file string, content []byte) note {
	return note{file: file, id: history.IDOf(content), content: content}
}

// withAgent runs work with the caller's state while it holds the mutex, and saves that state afterwards.
func (b *Brain) withAgent(ctx context.Context, caller Caller, work func(*agent) error) error {
	return b.mutex.do(ctx, func() error {
		a := b.agent(caller)
		defer func() {
			if err := a.save(); err != nil {
				b.options.Log.Warn("cannot save what an agent has read", "error", err)
			}
		}()
		if a.branch != "" {
			if exists, err := b.hasBranch(ctx, a.branch); err != nil {
				return err
			} else if !exists {
				defer a.setBranch("")
				return failure.New(failure.Conflict, "your branch %s was deleted or renamed, so you are back on the checked-out branch", a.branch).
					WithNext("Repeat the call, or call vant_switch_branch first.")
			}
		}
		return work(a)
	})
}

// asReader is like withAgent, for work that looks at the caller's branch.
func (b *Brain) asReader(ctx context.Context, caller Caller, work func(*view, *agent) error) error {
	b.awaitFreshNotes(ctx)
	return b.withAgent(ctx, caller, func(a *agent) error {
		v, err := b.viewForReading(ctx, a.branch)
		if err != nil {
			return err
		}
		v.scope = caller.Scope
		return work(v, a)
	})
}

// loadView returns the view of a branch, or of the checked-out one if branch is empty.
func (b *Brain) loadView(ctx context.Context, branch string) (*view, error) {
	head, err := b.repo.Head(ctx)
	if err != nil {
		return nil, err
	}
	branch = cmp.Or(branch, head)
	v := &view{Brain: b, ctx: ctx, branch: branch, checkedOut: branch == head, scope: notes.Everything}
	// A commit moves the branch before it drops the draft, so this order never misses both.
	if err := b.readState(draftFile(branch), &v.draft); err != nil {
		return nil, err
	}
	if v.tip, v.tipErr = b.repo.Tip(ctx, branch); !v.checkedOut {
		return v, v.tipErr
	}
	return v, nil
}

// viewForReading is loadView, and first brings an outdated draft up to date.
func (b *Brain) viewForReading(ctx context.Context, branch string) (*view, error) {
	v, err := b.loadView(ctx, branch)
	if err == nil && v.draftIsOutdated() {
		err = b.changeBranch(ctx, branch, func(current *view) error {
			v = current
			return nil
		})
	}
	return v, err
}

// changeBranch runs work that changes a branch. It runs the work again if a person saves one of its files meanwhile.
func (b *Brain) changeBranch(ctx context.Context, branch string, work func(*view) error) error {
	return b.withProcessLock(ctx, func() error {
		for deadline := time.Now().Add(gitrepo.BusyTimeout); ; {
			v, err := b.loadView(ctx, branch)
			if err == nil {
				err = v.rebaseDraft(&merge{view: v})
			}
			if err == nil {
				err = work(v)
			}
			if !errors.Is(err, errFileChanged) || time.Now().After(deadline) {
				return err
			}
		}
	})
}

func (b *Brain) noteOnDisk(file string) (note, error) {
	content, info, err := b.notes.Read(file)
	if info == nil || err != nil {
		return note{file: file}, err
	}
	n := newNote(file, content)
	n.info = info
	return n, nil
}

func (v *view) note(file string) (note, error) {
	if !v.checkedOut {
		if drafted, ok := v.draft.Notes[file]; ok {
			return v.storedNote(file, drafted.Text)
		}
		return v.noteIn(v.tip, file)
	}
	n, err := v.noteOnDisk(file)
	if err == nil && !n.exists() && v.repo.SparseExcludes(v.ctx, notes.Prefix+file) {
		err = failure.New(failure.Conflict, "the brain's sparse checkout leaves out %s", file).WithNext("The owner can run git sparse-checkout disable there.")
	}
	return n, err
}

// files returns the paths of all notes in the scope, sorted.
func (v *view) files() (files []string, err error) {
	if v.checkedOut {
		v.notes.Refresh(true)
		files = v.notes.Sorted()
	} else {
		var entries map[string]gitrepo.Entry
		entries, err = v.entries()
		files = slices.DeleteFunc(slices.Sorted(maps.Keys(entries)), func(file string) bool { return !entries[file].IsFile() || !notes.IsNote(file) })
	}
	return slices.DeleteFunc(files, func(file string) bool { return !v.scope.Reaches(file) }), err
}

// entries returns what a branch that is not checked out holds in the folder of notes.
func (v *view) entries() (map[string]gitrepo.Entry, error) {
	entries, err := v.listing(v.tip)
	if err != nil || len(v.draft.Notes) == 0 {
		return entries, err
	}
	entries = maps.Clone(entries)
	for file, drafted := range v.draft.Notes {
		if entries[file] = (gitrepo.Entry{Mode: gitrepo.FileMode, ID: string(drafted.Text)}); drafted.Text == "" {
			delete(entries, file)
		}
	}
	return entries, nil
}
