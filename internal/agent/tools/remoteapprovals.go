package tools

import (
	"context"
	"slices"
	"sync"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/results"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

// remoteApprovals has those that a team's hub waits for, by the id of the call or script here.
type remoteApprovals struct {
	mu      sync.Mutex
	waiting map[string][]*catalog.RemoteApproval
}

// follow returns the context for the work with that id. As with an approval here, the work is withdrawn if its agent leaves meanwhile.
func (r *remoteApprovals) follow(ctx context.Context, id string, caller *catalog.Caller) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	begin := func(approval catalog.RemoteApproval) (end func()) {
		r.change(id, func(all []*catalog.RemoteApproval) []*catalog.RemoteApproval { return append(all, &approval) })
		if caller.Peer != nil { // nothing on this machine has told the user, so the agent must
			results.AnswerNow(ctx)
		}
		stop := results.WhenAbandoned(ctx, func() {
			cancel(failure.New(failure.Cancelled, "its agent was gone for %v while the team's hub waited for approval, so the call was withdrawn", results.Grace))
		})
		return func() {
			stop()
			r.change(id, func(all []*catalog.RemoteApproval) []*catalog.RemoteApproval {
				return slices.DeleteFunc(all, func(other *catalog.RemoteApproval) bool { return other == &approval })
			})
		}
	}
	return catalog.WithRemoteApprovals(ctx, begin), func() { cancel(nil) }
}

func (r *remoteApprovals) change(id string, edit func([]*catalog.RemoteApproval) []*catalog.RemoteApproval) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiting == nil {
		r.waiting = map[string][]*catalog.RemoteApproval{}
	}
	if r.waiting[id] = edit(r.waiting[id]); len(r.waiting[id]) == 0 {
		delete(r.waiting, id)
	}
}

// blocking returns the first approval that the work waits for, or nil.
func (r *remoteApprovals) blocking(id string) *catalog.RemoteApproval {
	r.mu.Lock()
	defer r.mu.Unlock()
	if all := r.waiting[id]; all != nil {
		return all[0]
	}
	return nil
}
