package brain

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

const (
	mainBranch     = "main"
	agentBranches  = "agents/"
	maxBranchBytes = 50
)

// Branches lists the branches as git does: the caller's starts with "* ", remote ones with "remotes/".
func (b *Brain) Branches(ctx context.Context, caller Caller) (lines []string, err error) {
	b.awaitFreshNotes(ctx)
	err = b.withAgent(ctx, caller, func(a *agent) error {
		local, head, err := b.localBranches(ctx)
		if err != nil {
			return err
		}
		for _, branch := range slices.Sorted(maps.Keys(local)) {
			if branch == cmp.Or(a.branch, head) {
				branch = "* " + branch
			}
			lines = append(lines, branch)
		}
		remote, err := b.repo.Refs(ctx, trackingRefs)
		for _, branch := range slices.Sorted(maps.Keys(remote)) {
			lines = append(lines, "remotes/"+branch)
		}
		return err
	})
	return lines, err
}

// localBranches returns each branch's last commit. It includes the checked-out branch even before its first commit.
func (b *Brain) localBranches(ctx context.Context) (tips map[string]string, head string, err error) {
	if head, err = b.repo.Head(ctx); err != nil {
		return nil, "", err
	}
	tips, err = b.repo.Refs(ctx, gitrepo.Heads)
	if _, listed := tips[head]; err == nil && !listed {
		tips[head] = ""
	}
	return tips, head, err
}

func (b *Brain) hasBranch(ctx context.Context, branch string) (bool, error) {
	if head, err := b.repo.Head(ctx); err != nil || head == branch {
		return err == nil, err
	}
	tip, err := b.repo.Tip(ctx, branch)
	return tip != "", err
}

// trunk returns the branch that "main" means.
func (b *Brain) trunk(ctx context.Context) string {
	for _, branch := range []string{mainBranch, "master"} {
		if exists, _ := b.hasBranch(ctx, branch); exists {
			return branch
		}
	}
	head, _ := b.repo.Head(ctx)
	return head
}

// resolveBranch returns the branch that a name means, or else the one that it would make.
func (b *Brain) resolveBranch(ctx context.Context, name string) (branch string, exists bool, err error) {
	if name == mainBranch {
		return b.trunk(ctx), true, nil
	}
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	bare := strings.TrimPrefix(name, agentBranches)
	plain := bare != "" && len(bare) <= maxBranchBytes && strings.Trim(bare, allowed) == ""
	local, _, err := b.localBranches(ctx)
	if err != nil {
		return "", false, err
	}
	for _, branch := range []string{name, agentBranches + bare} {
		if _, exists := local[branch]; exists {
			return branch, true, nil
		}
	}
	if !plain {
		return "", false, failure.New(failure.InvalidArguments, "%sbranch format invalid: %.100q", notes.SecurityCheck, name).
			WithNext("Use 1 to %d ASCII letters, digits, _ and -.", maxBranchBytes)
	}
	for other := range local {
		if strings.EqualFold(other, name) || strings.EqualFold(other, agentBranches+bare) {
			return "", false, notes.CaseClash(name, other)
		}
		if other+"/" == agentBranches || strings.HasPrefix(other, agentBranches+bare+"/") {
			return "", false, failure.New(failure.Conflict, "git cannot hold %s%s beside the branch %s", agentBranches, bare, other)
		}
	}
	return agentBranches + bare, false, notes.CheckPortable(bare)
}

func (b *Brain) existingBranch(ctx context.Context, name string) (string, error) {
	branch, exists, err := b.resolveBranch(ctx, name)
	if err == nil && !exists {
		err = cmp.Or[error](b.repo.CheckInstalled(), failure.New(failure.InvalidArguments, "there is no branch %q", name).WithNext("Call vant_list_branches."))
	}
	return branch, err
}

// ensureBranch makes the named branch if it is missing, with the notes that from has now.
func (b *Brain) ensureBranch(ctx context.Context, a *agent, name, from string) (branch string, created bool, err error) {
	branch, exists, err := b.resolveBranch(ctx, name)
	if exists || err != nil {
		return branch, false, err
	}
	err = b.changeBranch(ctx, from, func(v *view) error {
		from = v.branch
		// Only committed notes give a later merge its common base.
		if _, err := v.commit(notes.Everything.Reaches, a.author, ""); err != nil {
			return err
		}
		if v.tip == "" {
			if err := v.commitChanges(nil, subjectPrefix+"Start the brain"); err != nil {
				return err
			}
		}
		if err := b.removeState(draftFile(branch)); err != nil { // A deleted branch of this name may have left a draft.
			return err
		}
		return b.repo.MoveBranch(ctx, branch, "", v.tip)
	})
	if err == nil {
		a.copyReads(from, branch)
	}
	return branch, true, err
}

// CreateBranch makes a branch from the caller's own, unless it exists. The caller stays on current.
func (b *Brain) CreateBranch(ctx context.Context, caller Caller, name string) (branch, current string, created bool, err error) {
	err = b.asWriter(ctx, caller, func(a *agent) error {
		head, err := b.repo.Head(ctx)
		if err != nil {
			return err
		}
		current = cmp.Or(a.branch, head)
		branch, created, err = b.ensureBranch(ctx, a, name, a.branch)
		return err
	})
	return branch, current, created, err
}

// HasBranch reports whether a name means a branch that exists.
func (b *Brain) HasBranch(ctx context.Context, name string) (exists bool, err error) {
	err = b.mutex.do(ctx, func() error {
		_, exists, err = b.resolveBranch(ctx, name)
		return err
	})
	return exists, err
}

// Switch moves the caller, and no one else, to a branch. With create, a missing one is made from main.
func (b *Brain) Switch(ctx context.Context, caller Caller, name string, create bool) (created bool, err error) {
	b.awaitFreshNotes(ctx)
	if create {
		err = b.asWriter(ctx, caller, func(a *agent) error {
			_, created, err = b.ensureBranch(ctx, a, name, b.trunk(ctx))
			return err
		})
		if err != nil {
			return false, err
		}
	}
	return created, b.mutex.do(ctx, func() error {
		branch, err := b.existingBranch(ctx, name)
		if err != nil {
			return err
		}
		a := b.agent(caller)
		a.setBranch(branch)
		return a.save()
	})
}
