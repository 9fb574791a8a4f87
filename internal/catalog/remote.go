package catalog

import "context"

// When a person's own hub has a team's hub as a source, the two speak MCP, with these additions.
const (
	// TeamCapability is the experimental capability by which a team's hub makes itself known.
	TeamCapability = "vantage/team"
	// CategoryKey, in the _meta of a listed tool, has its category.
	CategoryKey = "vantage/category"
	// DecisionKey, in the _meta of a listed tool, has what the team's policy usually decides on it.
	DecisionKey = "vantage/decision"
	// NotTakenHeader, in an answer over HTTP, says why the hub did nothing with the request.
	NotTakenHeader = "Vantage-Not-Taken"
	// JSONKey, in the _meta of a result, says that a script gets its text parsed as JSON.
	JSONKey = "vantage/json"
)

// A RemoteState is the evidence with which a team's hub tells a person's hub that a call goes on.
type RemoteState struct {
	// HowToApprove is set while the call waits for approval there. It is meant for the agent.
	HowToApprove string  `json:"how_to_approve,omitzero"`
	Done         float64 `json:"done,omitzero"`
	Total        float64 `json:"total,omitzero"`
	Message      string  `json:"message,omitzero"`
}

// A RemoteApproval is one that a team's hub waits for.
type RemoteApproval struct{ Tool, HowToApprove string }

type remoteApprovalsKey struct{}

// WithRemoteApprovals returns a context under which [AwaitRemoteApproval] calls begin.
func WithRemoteApprovals(ctx context.Context, begin func(RemoteApproval) (end func())) context.Context {
	return context.WithValue(ctx, remoteApprovalsKey{}, begin)
}

// AwaitRemoteApproval lets the call's agent learn what the call waits for, until end is called.
func AwaitRemoteApproval(ctx context.Context, approval RemoteApproval) (end func()) {
	if begin, ok := ctx.Value(remoteApprovalsKey{}).(func(RemoteApproval) func()); ok {
		return begin(approval)
	}
	return func() {}
}
