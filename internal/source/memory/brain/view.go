package brain

import (
	"context"
	"io/fs"
	"net/url"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

const draftRefs = "refs/vantage/drafts/"

func draftRef(branch string) string { return draftRefs + url.PathEscape(branch) }

// A view is one branch's notes at one moment, uncommitted writes included.
type view struct {
	*Brain
	tx         *gitrepo.Tx // nil when only looking
	branch     string
	checkedOut bool
	tip        gitrepo.Commit
	draft      gitrepo.Commit  // its parent is the commit that it was made on
	touched    []string        // files of the working tree that the transaction changes
	notOnDisk  map[string]bool // paths that the transaction commits and does not write
	clashes    []disagreement  // the first that the transaction met
}

// A note is the content of a path. One that does not exist has the zero ID.
type note struct {
	file    string
	id      gitrepo.ID
	content []byte
	info    fs.FileInfo // in the working tree
}

func (n note) exists() bool { return !n.id.IsZero() }
func (n note) text() string { return notes.Text(n.content) }

func newNote(file string, content []byte) note {
	return note{file: file, id: gitrepo.BlobID(content), content: content}
}

// as runs work on the caller's behalf, with the brain to itself.
func (b *Brain) as(ctx context.Context, caller *catalog.Caller, work func(*agent) error) error {
	return b.turn.do(ctx, func() error {
		a := b.agent(caller)
		defer func() {
			if err := a.save(); err != nil {
				b.options.Log.Warn("cannot save what an agent has read", "error", err)
			}
		}()
		if a.branch != "" {
			if exists, err := b.hasBranch(a.branch); err != nil {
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

// asReader is like as, for work that looks at the caller's branch.
func (b *Brain) asReader(ctx context.Context, caller *catalog.Caller, work func(*view, *agent) error) error {
	b.awaitFreshNotes(ctx)
	return b.as(ctx, caller, func(a *agent) error {
		v, err := b.look(ctx, a.branch)
		if err != nil {
			return err
		}
		return work(v, a)
	})
}

type refReader interface {
	Head() (string, error)
	Ref(name string) (gitrepo.ID, error)
}

// load returns the view of a branch, or of the checked-out one if branch is empty.
func (b *Brain) load(refs refReader, branch string) (*view, error) {
	head, err := refs.Head()
	if branch == "" {
		branch = head
	}
	v := &view{Brain: b, branch: branch, checkedOut: branch == head}
	commitAt := func(ref string) (commit gitrepo.Commit) {
		var id gitrepo.ID
		if err == nil {
			id, err = refs.Ref(ref)
		}
		if err == nil {
			commit, err = b.repo.Commit(id)
		}
		return commit
	}
	// A commit moves the branch before it drops the draft, so this order never misses both.
	v.draft = commitAt(draftRef(branch))
	v.tip = commitAt(gitrepo.BranchRef(branch))
	return v, err
}

// outdated reports whether the branch moved, or was checked out, under its draft.
func (v *view) outdated() bool {
	return !v.draft.ID.IsZero() && (v.checkedOut || v.draft.Parent() != v.tip.ID)
}

// look returns a branch's view for reading.
func (b *Brain) look(ctx context.Context, branch string) (*view, error) {
	for {
		v, err := b.load(b.repo, branch)
		if err != nil || !v.outdated() {
			return v, err
		}
		if err := b.change(ctx, branch, func(*view) error { return nil }); err != nil {
			return nil, err
		}
	}
}

// change runs work in a transaction on a branch. It may run more than once.
func (b *Brain) change(ctx context.Context, branch string, work func(*view) error) error {
	for {
		var v *view
		var outdated bool
		err := b.update(ctx, func(tx *gitrepo.Tx) (err error) {
			if v, err = b.load(tx, branch); err != nil {
				return err
			}
			v.tx = tx
			if outdated = v.outdated(); outdated {
				return v.carryDraftOver()
			}
			return work(v)
		})
		if v != nil {
			for _, file := range v.touched {
				b.notes.Touch(file)
			}
		}
		if err != nil || !outdated {
			return err
		}
	}
}

// carryDraftOver merges the draft's writes into the branch as it is now.
func (v *view) carryDraftOver() error {
	base, err := v.repo.Commit(v.draft.Parent())
	if err != nil {
		return err
	}
	const label = "uncommitted writes"
	if !v.checkedOut {
		tree, _, err := v.mergeTrees(base.Tree, v.draft.Tree, label)
		if err != nil {
			return err
		}
		return v.setDraft(tree)
	}
	changes, err := v.repo.Diff(base.Tree, v.draft.Tree)
	if err == nil {
		_, err = v.applyToFiles(changes, label)
	}
	if err != nil {
		return err
	}
	return v.setDraft(v.tip.Tree)
}

func (v *view) setDraft(tree gitrepo.ID) error {
	var id gitrepo.ID
	if tree != v.tip.Tree {
		id = v.tx.AddCommit(tree, "", "Uncommitted writes on "+v.branch, v.tip.ID)
	}
	return v.tx.SetRef(draftRef(v.branch), id)
}

// tree returns the content of a branch that is not checked out.
func (v *view) tree() gitrepo.ID {
	if v.draft.ID.IsZero() {
		return v.tip.Tree
	}
	return v.draft.Tree
}

// entryIn returns the entry of a note in a commit's tree. A link or a submodule is no note.
func (b *Brain) entryIn(tree gitrepo.ID, file string) (gitrepo.Entry, error) {
	entry, err := b.repo.Lookup(tree, notes.Prefix+file)
	if !entry.IsFile() {
		return gitrepo.Entry{}, err
	}
	return entry, err
}

func (b *Brain) noteIn(tree gitrepo.ID, file string) (note, error) {
	entry, err := b.entryIn(tree, file)
	if err != nil {
		return note{}, err
	}
	content, err := b.repo.Blob(entry.ID)
	return note{file: file, id: entry.ID, content: content}, err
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
		return v.noteIn(v.tree(), file)
	}
	n, err := v.noteOnDisk(file)
	if err == nil && !n.exists() && v.repo.LeftOut(notes.Prefix+file) {
		err = failure.New(failure.Conflict, "the brain's sparse checkout leaves out %s", file).WithNext("The owner can run git sparse-checkout disable there.")
	}
	return n, err
}

// unedited reports whether a note on disk is the committed version, as git would have written it.
func (v *view) unedited(n note, committed gitrepo.ID) bool {
	return n.id == committed || v.repo.Converted(notes.Prefix+n.file, n.content, n.info, committed)
}

// candidates returns the paths that a name may mean, the preferred one first.
func candidates(name string) ([]string, error) {
	name = strings.TrimPrefix(name, notes.Prefix)
	if err := notes.CheckName(name); err != nil {
		return nil, err
	}
	var files []string
	for _, name := range notes.Spellings(name) {
		for _, extension := range notes.Extensions {
			files = append(files, name+extension)
		}
		if notes.IsNote(name) {
			files = append(files, name)
		}
	}
	return files, nil
}

// find returns the note that a name means. If there is none, its file is where a new one would go.
func find(name string, at func(file string) (note, error)) (note, error) {
	files, err := candidates(name)
	if err != nil {
		return note{}, err
	}
	for _, file := range files {
		if n, err := at(file); err != nil || n.exists() {
			return n, err
		}
	}
	fresh := files[0]
	if given := notes.Name(fresh); strings.HasSuffix(given, ".md") && notes.IsNote(given) {
		fresh = given
	}
	return note{file: fresh}, notes.CheckPortable(notes.Name(fresh))
}

// files returns the paths of all notes, sorted.
func (v *view) files() ([]string, error) {
	if v.checkedOut {
		v.notes.Refresh(true)
		return v.notes.Sorted(), nil
	}
	changes, err := v.noteChanges(gitrepo.ID{}, v.tree())
	files := make([]string, len(changes))
	for i, change := range changes {
		files[i] = change.Path
	}
	return files, err
}

// noteChanges returns how the notes differ between two commits' trees, by the notes' paths.
func (b *Brain) noteChanges(from, to gitrepo.ID) ([]gitrepo.Change, error) {
	before, err := b.repo.Lookup(from, notes.Prefix)
	if err != nil {
		return nil, err
	}
	after, err := b.repo.Lookup(to, notes.Prefix)
	if err != nil {
		return nil, err
	}
	changes, err := b.repo.Diff(before.ID, after.ID)
	for i := range changes {
		for _, entry := range []*gitrepo.Entry{&changes[i].Old, &changes[i].New} {
			if !entry.IsFile() {
				*entry = gitrepo.Entry{}
			}
		}
	}
	return slices.DeleteFunc(changes, func(c gitrepo.Change) bool { return c.Old.ID == c.New.ID || !notes.IsNote(c.Path) }), err
}
