package brain

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

// A Caller is who calls, with the notes that the call can reach. Nothing in an answer names or quotes any other note.
type Caller struct {
	*catalog.Caller
	Scope notes.Scope
	// CannotSearch keeps the answer to a write from naming other notes.
	CannotSearch bool
}

// Projects returns the folders of the projects that have notes on the caller's branch.
func (b *Brain) Projects(ctx context.Context, caller Caller) (folders []string, err error) {
	err = b.asReader(ctx, caller, func(v *view, _ *agent) error {
		files, err := v.files()
		for _, file := range files {
			if folder, _ := notes.Split(file); strings.Count(folder, "/") == 2 {
				folders = append(folders, folder)
			}
		}
		return err
	})
	return slices.Compact(folders), err
}

// narrowToHistoryOf decides whose history a name means: that of the project's note if there ever was one, and
// else that of the shared note. So a project's note that was deleted can be restored beside a shared one.
func (v *view) narrowToHistoryOf(name string) error {
	if name == "" || v.scope.Project == "" || v.scope.Chosen {
		return nil
	}
	v.scope.NoShared = true
	n, err := v.find(name, v.note)
	found := n.exists()
	if err == nil && !found {
		err = v.walkHistory(name, func(Revision) bool { found = true; return false })
	}
	if folder, _ := notes.Split(strings.TrimPrefix(name, notes.Prefix)); !found && folder == "" {
		v.scope.NoProject, v.scope.NoShared = true, false
	}
	return err
}

// setOthersAside prepares the merge of a branch that other projects have committed to as well. It adds two commits:
// one that undoes the changes to their notes, which it returns for the merge, and one that makes them again.
// So the branch keeps those changes, and git still counts them as not merged.
func (v *view) setOthersAside(scope notes.Scope) (commit string, err error) {
	trunkTip, err := v.repo.Tip(v.ctx, v.trunk(v.ctx))
	if err != nil || scope.AllProjects || v.tip == trunkTip {
		return v.tip, err
	}
	base, err := (&merge{view: v}).commonBase(v.tip, trunkTip)
	if err != nil || base == "" {
		return v.tip, err
	}
	undo, err := v.repo.Diff(v.ctx, v.tip, base)
	if undo = slices.DeleteFunc(undo, func(change gitrepo.Change) bool { return scope.ReachesPath(change.Path) }); err != nil || len(undo) == 0 {
		return v.tip, err
	}
	tree, err := v.repo.EditTree(v.ctx, v.tip, undo)
	if err = cmp.Or(err, v.checkCanMove()); err != nil {
		return "", err
	}
	if commit, err = v.repo.CommitTree(v.ctx, tree, subjectPrefix+"Leave other projects' notes out of a merge", v.tip); err != nil {
		return "", err
	}
	again, err := v.repo.CommitTree(v.ctx, v.tip+"^{tree}", subjectPrefix+"Bring those notes back after the merge", commit)
	if err != nil {
		return "", err
	}
	return commit, v.repo.MoveBranch(v.ctx, v.branch, v.tip, again)
}

// pathsIn leaves out of a list the paths that a scope does not reach, and shortens it for an answer.
func pathsIn(scope notes.Scope, paths []string) []string {
	paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !scope.ReachesPath(path) })
	if len(paths) == 0 {
		return nil
	}
	return sortedAndCapped(paths)
}

func (o Outcome) in(scope notes.Scope) Outcome {
	return Outcome{o.Changed, pathsIn(scope, o.Conflicts), pathsIn(scope, o.Skipped)}
}

func heldBackIn(scope notes.Scope, all []HeldBack) (held []HeldBack) {
	for _, h := range all {
		if h.Reason = scope.Redact(h.Reason); scope.ReachesPath(h.File) && len(held) < maxListed {
			held = append(held, h)
		}
	}
	return held
}

// scopeOf returns where some notes belong, if that is the same for all of them.
func (v *view) scopeOf(files []string) string {
	if len(files) == 0 || slices.ContainsFunc(files, func(file string) bool { return v.scope.Of(file) != v.scope.Of(files[0]) }) {
		return ""
	}
	return v.scope.Of(files[0])
}
