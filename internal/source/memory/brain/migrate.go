package brain

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/history"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

// Earlier versions kept the private history, the drafts and the lease as refs in the brain's own repository,
// which was always a SHA-1 one. They are read with go-git, because those versions needed no git program.
const (
	oldHistoryRef = "refs/vantage/history"
	oldDraftRefs  = "refs/vantage/drafts/"
	// oldMark is a file that those versions made in every brain. Their locks in git's folder had the same text.
	oldMark = "lock-text"
)

// migrate copies what an earlier version stored. It removes the mark last, and can be repeated after a crash.
func (b *Brain) migrate(ctx context.Context) error {
	lockText, err := os.ReadFile(b.repo.Private(oldMark))
	if err != nil {
		return nil
	}
	err = b.exclusively(ctx, func() error {
		storage := filesystem.NewStorageWithOptions(osfs.New(b.repo.GitFolder()), cache.NewObjectLRUDefault(), filesystem.Options{KeepDescriptors: true})
		defer storage.Close()
		m := &migration{Brain: b, storage: storage}
		if err := b.updateHistory(ctx, func(tx *history.Tx) error { return m.read(ctx, tx) }); err != nil {
			return err
		}
		if err := m.saveDraftsAndLease(); err != nil {
			return err
		}
		b.removeOldLocks(lockText)
		return b.removeState(oldMark)
	})
	if err != nil {
		return fmt.Errorf("cannot take over the history that an earlier version stored (%w); mend the repository, or delete %s to go on without that history", err, b.repo.Private(oldMark))
	}
	if err := errors.Join(b.removeOldRefs(ctx), b.showHiddenFiles(ctx)); err != nil && gitrepo.Installed() {
		b.options.Log.Warn("cannot clear away what an earlier version left in the brain", "error", err)
	}
	return nil
}

type migration struct {
	*Brain
	storage *filesystem.Storage
	refs    map[string]plumbing.Hash
	drafts  []draft
}

func (m *migration) read(ctx context.Context, tx *history.Tx) error {
	refs, err := m.storage.IterReferences()
	if err != nil {
		return err
	}
	m.refs = map[string]plumbing.Hash{}
	if err := refs.ForEach(func(ref *plumbing.Reference) error { m.refs[ref.Name().String()] = ref.Hash(); return nil }); err != nil {
		return err
	}
	m.copyReads(tx)
	return errors.Join(m.copyHistory(ctx, tx), m.readDrafts(tx))
}

// chain returns a commit and its first parents, oldest first.
func (m *migration) chain(id plumbing.Hash) (commits []*object.Commit, err error) {
	for !id.IsZero() {
		commit, err := object.GetCommit(m.storage, id)
		if errors.Is(err, plumbing.ErrObjectNotFound) && len(commits) > 0 && m.repo.Shallow() {
			break
		} else if err != nil {
			return nil, err
		}
		if commits, id = append(commits, commit), plumbing.ZeroHash; len(commit.ParentHashes) > 0 {
			id = commit.ParentHashes[0]
		}
	}
	slices.Reverse(commits)
	return commits, nil
}

func recordOf(commit *object.Commit) history.Record {
	subject, _, _ := strings.Cut(commit.Message, "\n")
	return history.Record{Revision: commit.Hash.String(), Time: commit.Committer.When, Author: commit.Author.Name, Subject: subject, Migrated: true}
}

// copyHistory copies the chain of commits that each held one note. Without git it also copies the
// versions that were committed to the checked-out branch, which could not be read otherwise.
func (m *migration) copyHistory(ctx context.Context, tx *history.Tx) error {
	copied := map[string]bool{}
	for r := range tx.Records() {
		copied[r.Revision] = true
	}
	private, err := m.chain(m.refs[oldHistoryRef])
	head, headErr := m.repo.Head(ctx)
	var public []*object.Commit
	if err = cmp.Or(err, headErr); err == nil && !gitrepo.Installed() {
		public, err = m.chain(m.refs[gitrepo.Heads+head])
	}
	copyPublic := func(count int) {
		for _, commit := range public[:count] {
			if r := recordOf(commit); !copied[r.Revision] && err == nil {
				r.Branch, r.InGit = head, true
				err = m.eachChange(commit, func(file string, _, next note) { r.File, r.Text = file, next.id; tx.Add(r, next.content) })
			}
		}
		public = public[count:]
	}
	for _, commit := range private {
		r := recordOf(commit)
		trailer := func(key string) string {
			_, rest, _ := strings.Cut(commit.Message, "\nVantage-"+key+": ")
			value, _, _ := strings.Cut(rest, "\n")
			return value
		}
		if r.Branch, r.File, r.Base = trailer("Branch"), trailer("Note"), trailer("Base"); r.Base == string(noNote) {
			r.Base = ""
		}
		copyPublic(1 + slices.IndexFunc(public, func(c *object.Commit) bool { return c.Hash.String() == r.Base }))
		if err != nil || copied[r.Revision] {
			continue
		}
		var n note
		if file, fileErr := commit.File(notes.Prefix + r.File); fileErr == nil {
			n, err = m.blob(r.File, file.Hash)
		} else if !errors.Is(fileErr, object.ErrFileNotFound) { // which is how a deletion was recorded
			err = fileErr
		}
		r.Text = n.id
		tx.Add(r, n.content)
	}
	copyPublic(len(public))
	return err
}

func (m *migration) blob(file string, id plumbing.Hash) (note, error) {
	if id.IsZero() {
		return note{file: file}, nil
	}
	blob, err := object.GetBlob(m.storage, id)
	if err != nil {
		return note{}, err
	}
	content, err := object.NewFile(file, 0, blob).Contents()
	return newNote(file, []byte(content)), err
}

// eachChange visits the notes in which a commit differs from its first parent.
func (m *migration) eachChange(commit *object.Commit, visit func(file string, old, next note)) error {
	var before *object.Tree
	after, err := commit.Tree()
	if parent, parentErr := commit.Parent(0); parentErr == nil && err == nil {
		before, err = parent.Tree()
	}
	if err != nil {
		return err
	}
	changes, err := object.DiffTree(before, after)
	for _, change := range changes {
		if file, ok := noteAt(cmp.Or(change.To.Name, change.From.Name)); ok {
			old, oldErr := m.blob(file, change.From.TreeEntry.Hash)
			next, nextErr := m.blob(file, change.To.TreeEntry.Hash)
			if err := cmp.Or(oldErr, nextErr); err != nil {
				return err
			}
			visit(file, old, next)
		}
	}
	return err
}

// readDrafts reads the commits that each held the uncommitted state of a branch.
func (m *migration) readDrafts(tx *history.Tx) error {
	for ref, id := range m.refs {
		escaped, ok := strings.CutPrefix(ref, oldDraftRefs)
		if !ok {
			continue
		}
		commit, err := object.GetCommit(m.storage, id)
		if err != nil {
			return err
		}
		d := draft{Notes: map[string]draftedNote{}}
		if d.Branch, _ = url.PathUnescape(escaped); len(commit.ParentHashes) > 0 {
			d.Tip = commit.ParentHashes[0].String()
		}
		err = m.eachChange(commit, func(file string, old, next note) {
			tx.AddText(file, old.id, old.content)
			tx.AddText(file, next.id, next.content)
			d.Notes[file] = draftedNote{old.id, next.id}
		})
		if err != nil {
			return err
		}
		m.drafts = append(m.drafts, d)
	}
	return nil
}

// copyReads copies the texts that agents have read, from which their next writes are merged.
func (m *migration) copyReads(tx *history.Tx) {
	entries, _ := os.ReadDir(m.options.StateFolder)
	for _, entry := range entries {
		for key, id := range loadAgent(filepath.Join(m.options.StateFolder, entry.Name())).read {
			if n, err := m.blob(key.file, plumbing.NewHash(string(id))); err == nil { // git may have pruned it
				tx.AddText(key.file, n.id, n.content)
			}
		}
	}
}

func (m *migration) saveDraftsAndLease() (err error) {
	for _, d := range m.drafts {
		err = errors.Join(err, m.saveDraft(d))
	}
	id, held := m.refs[localLeases+leaseName]
	if err != nil || !held {
		return err
	}
	commit, err := object.GetCommit(m.storage, id)
	if err != nil {
		return err
	}
	return m.saveLease(id.String(), commit.Message, commit.Committer.When)
}

// removeOldLocks removes the lock files that an earlier version left in git's folder when it was killed.
func (b *Brain) removeOldLocks(lockText []byte) {
	_ = filepath.WalkDir(b.repo.GitFolder(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == "objects" {
			return fs.SkipDir
		}
		if strings.HasSuffix(path, ".lock") {
			if content, _ := os.ReadFile(path); len(content) > 0 && bytes.Equal(content, lockText) {
				os.Remove(path)
			}
		}
		return nil
	})
}

// removeOldRefs lets git drop the old copy of the private history, which a mirror would push.
func (b *Brain) removeOldRefs(ctx context.Context) error {
	drafts, err := b.repo.Refs(ctx, oldDraftRefs)
	if err != nil {
		return err
	}
	refs := map[string]string{oldHistoryRef: ""}
	for name := range drafts {
		refs[oldDraftRefs+name] = ""
	}
	return b.repo.SetRefs(ctx, refs)
}

// showHiddenFiles undoes the skip-worktree marks with which earlier versions kept the remote's other files
// off the disk. A file is brought up to date unless it holds an edit, which git status then shows.
func (b *Brain) showHiddenFiles(ctx context.Context) error {
	if b.repo.Sparse() {
		return nil
	}
	marked, err := b.repo.Git(ctx, "ls-files", "-z", "-t")
	for line := range strings.SplitSeq(marked, "\x00") {
		path, skipped := strings.CutPrefix(line, "S ")
		if _, isNote := noteAt(path); !skipped || isNote {
			continue
		}
		if _, err := b.repo.Git(ctx, "update-index", "--no-skip-worktree", "--", path); err != nil {
			return err
		}
		if _, info := b.firstNonFolder(path); info == nil {
			err = errors.Join(err, b.repo.WriteMissing(ctx, path))
		} else if id, hashErr := b.repo.Git(ctx, "hash-object", "--", path); hashErr == nil {
			if commit, _ := b.repo.Git(ctx, "--literal-pathspecs", "log", "-1", "--format=%H", "--find-object="+strings.TrimSpace(id), "--", path); commit != "" {
				_, writeErr := b.repo.Git(ctx, "checkout-index", "--force", "--index", "--", path)
				err = errors.Join(err, writeErr)
			}
		}
	}
	return err
}
