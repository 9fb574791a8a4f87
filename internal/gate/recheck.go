package gate

import (
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/policy"
)

// recheck returns the tool of a call that has waited, as it is now, and the verdict on the call. It fails with approval_expired if the
// tool is no longer the one that the owner was asked about, and with denied_by_policy if policy now denies the call.
func (g *Gate) recheck(entry *catalog.Entry, call *catalog.Call) (*catalog.Entry, policy.Verdict, error) {
	view, current := g.View(call.Caller), entry
	if entry.Index >= 0 {
		current = view.snapshot.Named(entry.Qualified)
	}
	if current == nil || current.Definition() != entry.Definition() || current.Source.Info.Identity != entry.Source.Info.Identity {
		return nil, policy.Verdict{}, failure.New(failure.ApprovalExpired, "%s was changed or removed while the call waited, so it did not run", entry.Public).
			WithNext("Describe the tool, and call it again.")
	}
	verdict := view.decide(current, call)
	if verdict.Decision == config.Deny {
		return nil, verdict, view.deniedCall(current, call, verdict)
	}
	return current, verdict, nil
}
