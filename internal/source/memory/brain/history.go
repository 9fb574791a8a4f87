package brain

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/history"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

// A Revision is one step in the history of a branch.
type Revision struct {
	Revision  string    `json:"revision"`
	Time      time.Time `json:"time"`
	Author    string    `json:"author"`
	Message   string    `json:"message"`
	Committed bool      `json:"committed"`
	Files     []string  `json:"files"`
	Scope     string    `json:"scope,omitzero"`   // if all the files are in one
	Deleted   bool      `json:"deleted,omitzero"` // the one note that changed is gone

	files    []string // all of them, with their extensions
	snapshot snapshot
	repeated bool // it is a record of what a commit holds too, and so is not listed
}

// History returns the latest revisions of a note, or of all notes if name is empty, newest first.
func (b *Brain) History(ctx context.Context, caller Caller, name string, limit int) (branch string, revisions []Revision, err error) {
	err = b.asReader(ctx, caller, func(v *view, _ *agent) error {
		branch = v.branch
		if err := v.narrowToHistoryOf(name); err != nil {
			return err
		}
		return v.walkHistory(name, func(revision Revision) bool {
			if !revision.repeated {
				revisions = append(revisions, revision)
			}
			return len(revisions) < limit
		})
	})
	return branch, revisions, err
}

// Deleted returns the names of the notes that are gone and that Restore brings back, the latest first.
func (b *Brain) Deleted(ctx context.Context, caller Caller) (names []string, err error) {
	err = b.asReader(ctx, caller, func(v *view, _ *agent) error {
		files, err := v.files()
		if err != nil {
			return err
		}
		seen := map[string]bool{}
		for _, file := range files {
			seen[notes.Name(file)] = true
		}
		return v.walkHistory("", func(revision Revision) bool {
			for _, file := range revision.files {
				if name := notes.Name(file); !seen[name] {
					seen[name], names = true, append(names, v.scope.Name(file))
				}
			}
			return true
		})
	})
	return names, err
}

// walkHistory interleaves the branch's commits with the records of the private history, newest first.
func (v *view) walkHistory(name string, visit func(Revision) bool) (err error) {
	var only []string
	if name != "" {
		if only, err = v.scope.Candidates(name); err != nil {
			return err
		}
	}
	nextCommit, stop := iter.Pull2(v.log(only))
	defer stop()
	return v.readHistory(v.ctx, func(tx *history.Tx) error {
		commit, err, _ := nextCommit()
		var newer gitrepo.Commit // the one that was visited last
		// visitCommits goes on until it meets a commit that was made before a record.
		visitCommits := func(before func() bool) bool {
			for ; err == nil && commit.ID != "" && !before(); commit, err, _ = nextCommit() {
				if newer = commit; !visit(v.describeCommit(commit)) {
					return false
				}
			}
			return err == nil
		}
		order := commitOrder{v, map[[2]string]bool{}}
		for r := range tx.Records() {
			// Writes made during a rebase, or on no branch, must be found once git has replaced the files.
			ours := r.Branch == v.branch || r.Branch == gitrepo.Detached && v.checkedOut
			if !ours || !v.scope.Reaches(r.File) || only != nil && !slices.Contains(only, r.File) {
				continue
			}
			if !visitCommits(func() bool { return order.precedes(commit, r) }) {
				return err
			}
			revision := v.describeRecord(r)
			_, changed := newer.Files[r.File]
			revision.repeated = r.InGit || r.ToCommit && changed && newer.Parent == r.Base
			delete(newer.Files, r.File)
			if !visit(revision) || v.ctx.Err() != nil {
				return v.ctx.Err()
			}
		}
		visitCommits(func() bool { return false })
		return err
	})
}

// log yields the branch's commits that changed one of some notes, or any note if only is nil. Their Files hold only notes.
func (v *view) log(only []string) iter.Seq2[gitrepo.Commit, error] {
	paths := []string{notes.Prefix}
	if only != nil {
		paths = pathsOf(only)
	}
	return func(yield func(gitrepo.Commit, error) bool) {
		for commit, err := range v.repo.Log(v.ctx, v.tip, paths) {
			if errors.Is(err, gitrepo.ErrNoGit) { // the private history is listed all the same
				return
			}
			changed, quotable := commit.Files, true
			commit.Files = map[string]bool{}
			for path, gone := range changed {
				file, isNote := noteAt(path)
				if v.scope.Hides(file) {
					quotable = false
				} else if isNote && v.scope.Reaches(file) && (only == nil || slices.Contains(only, file)) {
					commit.Files[file] = gone
				}
			}
			if !quotable { // The message may be about another project's notes.
				commit.Subject, _, _ = strings.Cut(commitMessage("", v.namesOf(slices.Sorted(maps.Keys(commit.Files))), nil), "\n")
			}
			if (err != nil || len(commit.Files) > 0) && !yield(commit, err) {
				return
			}
		}
	}
}

// A commitOrder tells whether a commit came before a record, and remembers what it had to ask git.
type commitOrder struct {
	*view
	contains map[[2]string]bool
}

func (o commitOrder) precedes(commit gitrepo.Commit, r history.Record) bool {
	if commit.ID == r.Base || commit.Time.Unix() != r.Time.Unix() {
		return commit.ID == r.Base || commit.Time.Before(r.Time)
	}
	// Commits have whole seconds, so within one the record's base decides.
	pair := [2]string{r.Base, commit.ID}
	if _, asked := o.contains[pair]; !asked {
		o.contains[pair], _ = o.repo.Contains(o.ctx, r.Base, commit.ID) // a base that was pruned contains nothing
	}
	return o.contains[pair] || r.Branch != o.branch
}

func (v *view) describeCommit(commit gitrepo.Commit) Revision {
	files := slices.Sorted(maps.Keys(commit.Files))
	return Revision{
		Revision: short(commit.ID), Time: commit.Time.UTC(), Author: commit.Author, Message: v.scope.Shorten(commit.Subject), Committed: true,
		Files: v.namesOf(files[:min(len(files), maxListed)]), Scope: v.scopeOf(files), Deleted: len(files) == 1 && commit.Files[files[0]],
		files: files, snapshot: snapshot{commit: commit.ID},
	}
}

func (v *view) describeRecord(r history.Record) Revision {
	return Revision{
		Revision: short(r.Revision), Time: r.Time.UTC().Truncate(time.Second), Author: cmp.Or(r.Author, "vantage-mcp"), Message: v.scope.Shorten(r.Subject),
		Files: []string{v.scope.Name(r.File)}, Scope: v.scope.Of(r.File), Deleted: r.Text == "",
		files: []string{r.File}, snapshot: snapshot{record: &r},
	}
}

// Restore makes a note what it was in a revision, or by default before its last change.
// What it replaces stays in history.
func (b *Brain) Restore(ctx context.Context, caller Caller, target Target, revision string) (Written, error) {
	return b.write(ctx, caller, target, "Restore", func(v *view, a *agent) (edit, error) {
		var earlier snapshot
		var wanted note
		var err error
		if revision != "" {
			earlier, err = v.resolve(revision)
		}
		if err == nil && earlier.record == nil { // A record holds one note, and so tells the scope.
			err = v.narrowToHistoryOf(target.Name)
		}
		if err == nil && revision == "" {
			wanted, err = v.previousVersion(target.Name)
		} else if err == nil {
			wanted, err = v.find(target.Name, func(file string) (note, error) { return v.noteAsOf(earlier, file) })
		}
		if err != nil {
			return edit{}, err
		}
		if !wanted.exists() {
			return edit{}, failure.New(failure.InvalidArguments, "no such earlier version of %q was found", target.Name).WithNext("Pick a revision from vant_history.")
		}
		current, err := v.note(wanted.file)
		plan := edit{old: current, new: wanted, restores: true}
		if _, looked := a.base(v.branch, wanted.file); looked {
			plan.nextBase = &wanted
		}
		return plan, err
	})
}

func (v *view) previousVersion(name string) (previous note, err error) {
	current, err := v.find(name, v.note)
	if err != nil {
		return note{}, err
	}
	walkErr := v.walkHistory(name, func(revision Revision) bool {
		previous, err = v.find(name, func(file string) (note, error) { return v.noteAsOf(revision.snapshot, file) })
		if previous.id == current.id {
			previous = note{}
		}
		return err == nil && !previous.exists()
	})
	return previous, errors.Join(err, walkErr)
}
