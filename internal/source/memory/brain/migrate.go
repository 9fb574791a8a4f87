package brain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/history"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

// Earlier versions kept the private history, the drafts and the lease as refs in the brain's own repository,
// which was always a SHA-1 one. They are read with go-git, because those versions needed no git program.
const (
	oldHistoryRef = "refs/vantage/history"
	oldDraftRefs  = "refs/vantage/drafts/"
	// oldMarker is a file that those versions made in every brain.
	oldMarker = "lock-text"
)

// migrate copies what an earlier version stored. It removes the mark last, and can be repeated after a crash.
func (b *Brain) migrate(ctx context.Context) error {
	if _, err := os.Stat(b.repo.StatePath(oldMarker)); err != nil {
		return nil
	}
	m := migration{b, b.repo.Objects()}
	defer m.objects.Close()
	err := b.withProcessLock(ctx, func() error {
		if err := b.updateHistory(ctx, m.copyAll); err != nil {
			return err
		}
		return b.removeState(oldMarker)
	})
	if err != nil {
		return fmt.Errorf("cannot take over the history that an earlier version stored (%w); mend the repository, or delete %s to go on without that history", err, b.repo.StatePath(oldMarker))
	}
	if err := errors.Join(b.removeOldRefs(ctx), b.showHiddenFiles(ctx)); err != nil && !errors.Is(err, gitrepo.ErrNoGit) {
		b.options.Log.Warn("cannot clear away what an earlier version left in the brain", "error", err)
	}
	return nil
}

type migration struct {
	*Brain
	objects gitrepo.Objects
}

func (m migration) copyAll(tx *history.Tx) error {
	// The next writes of agents are merged from the texts that they have read.
	entries, _ := os.ReadDir(m.options.StateFolder)
	for _, entry := range entries {
		for key, id := range loadAgent(filepath.Join(m.options.StateFolder, entry.Name())).read {
			_ = m.copyText(tx, key.file, string(id)) // git may have pruned it
		}
	}
	refs, err := m.objects.IterReferences()
	if err != nil {
		return err
	}
	return refs.ForEach(func(ref *plumbing.Reference) error {
		name := ref.Name().String()
		branch, isDraft := strings.CutPrefix(name, oldDraftRefs)
		if name == oldHistoryRef {
			return m.copyHistory(tx, ref.Hash())
		} else if !isDraft && name != localLeases+leaseName {
			return nil
		}
		commit, err := object.GetCommit(m.objects, ref.Hash())
		if err != nil {
			return err
		} else if isDraft {
			return m.copyDraft(tx, branch, commit)
		}
		return m.saveLease(commit.Hash.String(), commit.Message, commit.Committer.When)
	})
}

func (m migration) copyText(tx *history.Tx, file, id string) error {
	if id == "" {
		return nil
	}
	content, err := m.objects.Blob(id)
	if err == nil {
		tx.AddText(file, history.ID(id), content)
	}
	return err
}

// copyHistory copies the chain of commits that each held one note.
func (m migration) copyHistory(tx *history.Tx, last plumbing.Hash) error {
	copied := map[string]bool{}
	for r := range tx.Records() {
		copied[r.Revision] = true
	}
	commits, err := m.objects.FirstParents(last)
	for _, commit := range slices.Backward(commits) {
		trailer := func(key string) string {
			_, rest, _ := strings.Cut(commit.Message, "\nVantage-"+key+": ")
			value, _, _ := strings.Cut(rest, "\n")
			return value
		}
		r := history.Record{Revision: commit.Hash.String(), Time: commit.Committer.When, Author: commit.Author.Name, Migrated: true}
		r.Subject, _, _ = strings.Cut(commit.Message, "\n")
		if r.Branch, r.File, r.Base = trailer("Branch"), trailer("Note"), trailer("Base"); r.Base == string(noNote) {
			r.Base = ""
		}
		file, err := commit.File(notes.Prefix + r.File)
		if err == nil {
			r.Text = history.ID(file.Hash.String())
			err = m.copyText(tx, r.File, string(r.Text))
		}
		if err != nil && !errors.Is(err, object.ErrFileNotFound) { // a missing file is how a deletion was recorded
			return err
		}
		if !copied[r.Revision] {
			tx.Add(r, nil)
		}
	}
	return err
}

// copyDraft copies the commit that held the uncommitted state of a branch.
func (m migration) copyDraft(tx *history.Tx, escapedBranch string, commit *object.Commit) error {
	d := draft{Notes: map[string]draftedNote{}}
	if d.Branch, _ = url.PathUnescape(escapedBranch); len(commit.ParentHashes) > 0 {
		d.Tip = commit.ParentHashes[0].String()
	}
	changes, err := m.objects.Changes(commit)
	for _, change := range changes {
		if file, ok := noteAt(change.Path); ok {
			err = cmp.Or(err, m.copyText(tx, file, change.Old.ID), m.copyText(tx, file, change.New.ID))
			d.Notes[file] = draftedNote{history.ID(change.Old.ID), history.ID(change.New.ID)}
		}
	}
	if err != nil {
		return err
	}
	return m.saveDraft(d)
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
