package brain

import (
	"cmp"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

// checkCanMove refuses to add a commit to the branch while the owner's own work with git depends on where it is.
func (v *view) checkCanMove() error {
	if v.checkedOut {
		_, err := v.repo.Staged(v.ctx)
		return cmp.Or(v.checkNoGitCommand(), err, v.checkOnBranch())
	}
	cause, err := v.repo.InUse(v.ctx, v.branch)
	if cause != "" {
		return failure.New(failure.Conflict, "%s %s, so nothing can be committed to it from here", v.branch, cause)
	}
	return err
}

func (v *view) checkNoGitCommand() error {
	if command := v.repo.UnfinishedCommand(); command != "" {
		return failure.New(failure.Conflict, "a git %s is under way in the brain; finish or abort it first", command)
	}
	return v.tipErr
}

func (v *view) checkOnBranch() error {
	if v.branch == gitrepo.Detached {
		return failure.New(failure.Conflict, "no branch is checked out in the brain; run git switch there, or call vant_switch_branch")
	}
	return nil
}

func (v *view) isIgnored(file string) bool {
	ignored, _ := v.repo.Ignored(v.ctx, notes.Prefix+file)
	return ignored[notes.Prefix+file]
}
