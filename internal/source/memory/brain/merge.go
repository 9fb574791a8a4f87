package brain

import (
	"cmp"
	"context"
	"slices"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

// maxListed is how many paths an answer lists at most.
const maxListed = 50

// A refused merge shows this many clashes, and this much of each side.
const (
	maxClashes    = 10
	maxClashBytes = 600
)

// conflictingLines shows what two branches made of the same lines.
type conflictingLines struct {
	File   string `json:"file"`
	Into   string `json:"into"`
	Branch string `json:"branch"`
}

// An Outcome says what a merge did to a branch.
type Outcome struct {
	Changed int `json:"changed"` // how many files
	// Conflicts names the files that now hold both sides, marked; or, if they are no text, ours.
	Conflicts []string `json:"conflicts,omitzero"`
	// Skipped names what is in the commit but was not written to disk, because something is in its way.
	Skipped []string `json:"skipped,omitzero"`
}

func (o *Outcome) add(other Outcome) {
	o.Changed += other.Changed
	o.Conflicts, o.Skipped = append(o.Conflicts, other.Conflicts...), append(o.Skipped, other.Skipped...)
}

func sortedAndCapped(paths []string) []string {
	slices.Sort(paths)
	paths = slices.Compact(paths)
	return paths[:min(len(paths), maxListed)]
}

// Merged says what Merge did.
type Merged struct {
	Branch   string `json:"branch"`
	Into     string `json:"into"`
	Revision string `json:"revision,omitzero"`
	Outcome
	HeldBack []HeldBack `json:"heldBack,omitempty"`
}

// Merge commits what is uncommitted on two branches, and merges one into the other. By default that
// is the caller's own, or main if the caller is on the branch to merge. A clash is refused, unless keepBoth is set.
func (b *Brain) Merge(ctx context.Context, caller Caller, name, intoName string, keepBoth bool) (merged Merged, err error) {
	err = b.asWriter(ctx, caller, func(a *agent) error {
		from, err := b.existingBranch(ctx, name)
		if err != nil {
			return err
		}
		head, err := b.repo.Head(ctx)
		into := cmp.Or(a.branch, head)
		if intoName != "" {
			into, err = b.existingBranch(ctx, intoName)
		} else if into == from {
			into = b.trunk(ctx)
		}
		if err != nil {
			return err
		}
		if into == from {
			return failure.New(failure.InvalidArguments, "%s cannot be merged into itself", from).WithNext("Name the other branch in branch or into.")
		}
		merged = Merged{Branch: from, Into: into}
		var theirs string
		commit := func(v *view) error {
			committed, err := v.commit(caller.Scope.Reaches, a.author, "")
			merged.HeldBack = append(merged.HeldBack, heldBackIn(caller.Scope, committed.HeldBack)...)
			return err
		}
		err = b.changeBranch(ctx, from, func(v *view) (err error) {
			if err = commit(v); err == nil {
				theirs, err = v.setOthersAside(caller.Scope)
			}
			return err
		})
		if err != nil {
			return err
		}
		return b.changeBranch(ctx, into, func(v *view) error {
			if err := commit(v); err != nil {
				return err
			}
			v.scope = caller.Scope
			m := &merge{view: v, label: from, author: a.author, refuseClashes: !keepBoth}
			if from != b.trunk(ctx) { // Anyone may bring a branch up to date.
				m.askedBy = &caller
			}
			err := m.join(theirs, false)
			merged.Revision, merged.Outcome = short(v.tip), m.outcome.in(caller.Scope)
			return err
		})
	})
	return merged, err
}

// A merge brings other changes into a view's branch. It discards nothing: a changed file wins over a
// deletion, and clashing lines are both kept, marked.
type merge struct {
	*view
	label         string // names the other side in conflict marks and messages
	author        string
	askedBy       *Caller // if set, only scripts that this caller may change can be merged
	refuseClashes bool
	rewritten     bool // the other side is the branch's own history, rewritten

	outcome Outcome
	clashes []conflictingLines // the first that were met
}

// join merges a commit into the branch. Like git, it joins unrelated histories only if told to.
func (m *merge) join(theirs string, unrelated bool) error {
	if contained, err := m.repo.Contains(m.ctx, m.tip, theirs); contained || err != nil {
		return err
	}
	if err := m.checkCanMove(); err != nil {
		return err
	}
	base, err := m.commonBase(m.tip, theirs)
	switch {
	case err != nil:
		return err
	case base == m.tip:
		return m.moveTo(theirs)
	case base == "" && m.repo.Shallow():
		return failure.New(failure.Conflict, "%s and %s have no common commit in this shallow clone, and nothing was merged", m.label, m.branch).
			WithNext("The owner can run git fetch --unshallow in the brain.")
	case base == "" && !unrelated:
		return failure.New(failure.Conflict, "%s and %s have unrelated histories, and nothing was merged", m.label, m.branch).
			WithNext("Copy the notes that you need with vant_restore, giving the branch as revision.")
	}
	tree, err := m.mergeTrees(base, m.tip, theirs)
	if err = cmp.Or(err, m.checkClashes()); err != nil {
		return err
	}
	commit, err := m.repo.CommitTree(m.ctx, tree, commitMessage("Merge "+m.label, nil, []string{m.author}), m.tip, theirs)
	if err != nil {
		return err
	}
	return m.moveTo(commit)
}

// commonBase returns git's merge base of two commits. Of several it makes one tree, as git does.
func (m *merge) commonBase(ours, theirs string) (string, error) {
	bases, err := m.repo.MergeBases(m.ctx, ours, theirs)
	if err != nil || len(bases) == 0 {
		return "", err
	}
	base := bases[0]
	for _, other := range bases[1:] {
		older, err := m.commonBase(bases[0], other)
		if err == nil {
			base, err = (&merge{view: m.view}).mergeTrees(older, base, other)
		}
		if err != nil {
			return "", err
		}
	}
	return base, nil
}

func (m *merge) checkClashes() error {
	if slices.ContainsFunc(m.outcome.Conflicts, func(path string) bool { return !m.scope.ReachesPath(path) }) {
		return failure.New(failure.Conflict, "Conflict: %s and %s changed the same lines in a note of another project, and nothing was merged", m.label, m.branch).
			WithNext("An agent of that project must merge first, or the owner outside any project. Copy single notes with vant_restore, giving the branch as revision.")
	}
	if !m.refuseClashes || len(m.outcome.Conflicts) == 0 {
		return nil
	}
	return failure.New(failure.Conflict, "Conflict: %s and %s changed the same lines, and nothing was merged", m.label, m.branch).
		WithEvidence(map[string]any{"files": sortedAndCapped(m.outcome.Conflicts), "clashes": m.clashes}).
		WithNext("Each clash shows the lines on %s (into) and on %s (branch). Write the same lines on both and repeat, or repeat with keep_both and then edit the marked lines.", m.branch, m.label)
}

// moveTo points the branch at a commit. The files change before the branch does. In the other order, a crash
// between the two would leave old files that look like edits, and the next commit would undo the merge.
func (m *merge) moveTo(commit string) error {
	changes, err := m.repo.Diff(m.ctx, m.tip, commit)
	if err == nil {
		err = m.checkScripts(changes)
	}
	if err == nil && m.rewritten {
		err = m.backUpDropped(changes)
	}
	if err == nil && m.checkedOut {
		err = m.checkOut(changes)
	}
	if err == nil {
		err = m.repo.MoveBranch(m.ctx, m.branch, m.tip, commit)
	}
	if err != nil {
		return err
	}
	m.tip = commit
	m.outcome.Changed += len(changes)
	return m.rebaseDraft(m)
}
