package brain

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
)

// A syncRound is one fetch from a remote, and the merges and the push that follow from it.
type syncRound struct {
	*Brain
	ctx    context.Context
	remote remote
	synced *Synced

	fetched map[string]string // the remote's branches
	seen    remoteHistory
	updates []gitrepo.Update // what to push
}

func (r *syncRound) fetch() error {
	before, err := r.repo.Refs(r.ctx, r.remote.trackingRefs())
	if err == nil {
		err = r.Brain.fetch(r.ctx, r.remote, true)
	}
	if err == nil {
		r.fetched, err = r.repo.Refs(r.ctx, r.remote.trackingRefs())
	}
	if err != nil {
		return err
	}
	return r.loadRemoteHistory(before)
}

// mergeBranches merges the checked-out branch, or else each branch that a sync covers: that one,
// main, those of agents, and any other that both sides have. A person's other branches stay where they are.
func (r *syncRound) mergeBranches(onlyHead bool) (first error) {
	local, head, err := r.localBranches(r.ctx)
	if err != nil {
		return err
	}
	if onlyHead {
		skipped, err := r.writeUnwritten(r.ctx)
		if r.synced.add(Outcome{Skipped: skipped}); err != nil {
			return err
		}
	}
	all := maps.Clone(local)
	maps.Copy(all, r.fetched)
	for _, branch := range slices.Sorted(maps.Keys(all)) {
		ours, theirs := local[branch], r.fetched[branch]
		shared := branch == mainBranch || strings.HasPrefix(branch, agentBranches) || ours != "" && theirs != ""
		settled := ours == theirs && r.seen.merged[branch] == theirs
		if covered := branch == head || shared && !onlyHead; covered && !settled && branch != gitrepo.Detached {
			first = cmp.Or(first, r.changeBranch(r.ctx, branch, func(v *view) error { return r.mergeBranch(v, !onlyHead) }))
		}
	}
	if first != nil || onlyHead {
		return first
	}
	return r.forgetDropped()
}

func (r *syncRound) mergeBranch(v *view, thenPush bool) error {
	if !v.checkedOut {
		if cause, err := r.repo.InUse(r.ctx, v.branch); cause != "" || err != nil {
			return err
		}
	}
	before, theirs := v.tip, r.fetched[v.branch]
	m := &merge{view: v, label: r.remote.name + "/" + v.branch}
	err := cmp.Or(v.tipErr, r.followRewrites(m))
	if err == nil {
		err = m.join(theirs, true)
	}
	if v.tip != before {
		r.synced.Pulled = sortedAndCapped(append(r.synced.Pulled, v.branch))
	}
	if r.synced.add(m.outcome); err != nil {
		return err
	}
	// A branch that the remote deleted comes back only with new work.
	deleted := theirs == "" && len(r.fetched) > 0 && v.tip == r.seen.merged[v.branch]
	if thenPush && v.tip != theirs && !deleted {
		r.updates = append(r.updates, gitrepo.Update{Ref: gitrepo.Heads + v.branch, Old: theirs, New: v.tip})
	}
	if theirs == "" || theirs == r.seen.merged[v.branch] {
		return nil
	}
	r.seen.merged[v.branch] = theirs
	return r.repo.SetRefs(r.ctx, map[string]string{r.seen.mergedRef(v.branch): theirs})
}

var errPushRejected = errors.New("another machine may have pushed first")

func (r *syncRound) push() (first error) {
	if lease, _, err := r.lease(); err != nil {
		return err
	} else if lease != nil && lease.home != r.options.HomeID {
		return lease.refusal()
	}
	for updates := range slices.Chunk(r.updates, 100) { // Windows allows only a short command line
		rejected, err := r.repo.Push(r.ctx, r.remote.address, updates...)
		if err != nil && len(rejected) == 0 {
			return syncFailure(err)
		} else if err != nil {
			first = errors.Join(syncFailure(err), errPushRejected)
		}
		refs := map[string]string{}
		for _, update := range updates {
			if branch := strings.TrimPrefix(update.Ref, gitrepo.Heads); !slices.Contains(rejected, update.Ref) {
				refs[r.remote.trackingRefs()+branch], refs[r.seen.mergedRef(branch)] = update.New, update.New
				r.synced.Pushed = sortedAndCapped(append(r.synced.Pushed, branch))
			}
		}
		if err := r.repo.SetRefs(r.ctx, refs); err != nil {
			return err
		}
	}
	return first
}
