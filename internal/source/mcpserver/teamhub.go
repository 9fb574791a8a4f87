package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

const (
	// A team's hub that is asked for a call's result may fail to answer this often in a row, a second apart.
	maxFailedCollections = 10
	withdrawTimeout      = 5 * time.Second
)

// isTeamHub reports whether the server is a team's hub of this program. That lists its sources' tools for us instead
// of its meta tools, and passes large results whole.
func (g serverDetails) isTeamHub() bool {
	return g.hasCapability("experimental." + catalog.TeamCapability)
}

// A teamCall is a tool call that a team's hub has taken. It is never sent again: if the hub says that the
// call goes on, we collect the result by its id, in the same session.
type teamCall struct {
	live    *session
	name    string // of the tool, as the team's hub knows it
	tool    string // as this hub's agents know it
	options requestOptions

	id          string
	endApproval func() // nil unless the call is known to wait for approval
}

// finish turns the team's first answer into the call's result, or into the failure that it holds.
func (c *teamCall) finish(ctx context.Context, result *catalog.Result) (*catalog.Result, error) {
	defer c.noteApproval(ctx, "")
	for {
		problem := failureIn(result)
		switch {
		case problem == nil:
			c.live.instance.adoptAnswer(ctx, c.live, c.name, result)
			return withJSONValue(result), nil
		case problem.ID == "" || problem.Token != failure.AwaitingApproval && problem.Token != failure.StillRunning:
			result.Release()
			problem.Message, problem.ID = "the team's hub says: "+problem.Message, ""
			problem.Next = c.live.instance.withOurNames(problem.Next)
			return nil, problem
		}
		var state catalog.RemoteState
		json.Unmarshal([]byte(gjson.Get(result.Text(), "error.evidence").Raw), &state) //nolint:errcheck // without it the call merely runs
		result.Release()
		c.id = problem.ID
		c.noteApproval(ctx, state.HowToApprove)
		if c.options.progress != nil && (state.Done > 0 || state.Message != "") {
			c.options.progress(state.Done, state.Total, state.Message)
		}
		var err error
		if result, err = c.collect(ctx); err != nil {
			return nil, c.giveUp(ctx, err)
		}
	}
}

// noteApproval tells the call's agent how the call can be approved, or with "" that it does not wait for that.
func (c *teamCall) noteApproval(ctx context.Context, how string) {
	if how != "" && c.endApproval == nil {
		c.endApproval = catalog.AwaitRemoteApproval(ctx, catalog.RemoteApproval{Tool: c.tool, HowToApprove: how})
	} else if how == "" && c.endApproval != nil {
		c.endApproval()
		c.endApproval = nil
	}
}

// collect may ask several times, since that has no effect on the call.
func (c *teamCall) collect(ctx context.Context) (*catalog.Result, error) {
	for failed := 1; ; failed++ {
		result, err := c.ask(ctx, "read_result")
		if err == nil || ctx.Err() != nil || !c.live.usable() || failed == maxFailedCollections {
			return result, err
		}
		waitFor(ctx.Done(), time.Second)
	}
}

// giveUp withdraws the call, so that nobody approves one whose result no agent waits for.
func (c *teamCall) giveUp(ctx context.Context, cause error) error {
	brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTimeout)
	defer cancel()
	result, _ := c.ask(brief, "cancel_call") // if this fails too, the team's hub withdraws the call once we have been silent for a while
	defer result.Release()
	if result != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) && gjson.Get(result.Text(), "never_ran").Bool() {
		return failure.New(failure.ApprovalExpired, "nobody on the team's hub decided on %s within this hub's limits.call_timeout, so it did not run", c.tool).
			WithNext("Ask the user to have an approver ready, then call it again.")
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if errors.Is(cause, errSessionLost) {
		cause = errors.New("the replica that had it is gone")
	}
	return failure.New(failure.OutcomeUnknown, "the team's hub took %s, and then gave no answer: %s", c.tool, c.live.instance.Secrets.Redact(cause.Error())).
		WithNext("The call may or may not have taken effect. Check before you repeat it.")
}

func (c *teamCall) ask(ctx context.Context, tool string) (*catalog.Result, error) {
	params := fmt.Appendf(nil, `{"name":%q,"arguments":{"id":%s}}`, tool, wire.Quote(c.id))
	result, err := c.live.request(ctx, "tools/call", params, requestOptions{caller: c.options.caller})
	if err == nil {
		if err = c.live.instance.accept(c.live, c.tool, result); err != nil {
			result.Release()
		}
	}
	return result, err
}

// failureIn returns the failure that a result of a team's hub holds. It is nil for a success, and for a tool's own error.
func failureIn(result *catalog.Result) *failure.Error {
	if !result.IsError {
		return nil
	}
	found := gjson.Get(result.Text(), "error")
	if found.Get("token").Str == "" || found.Get("message").Str == "" {
		return nil
	}
	problem := &failure.Error{Token: failure.Token(found.Get("token").Str), Message: found.Get("message").Str, Next: found.Get("next").Str, ID: found.Get("id").Str}
	if evidence := found.Get("evidence"); evidence.Exists() {
		problem.Evidence = jsontext.Value(evidence.Raw)
	}
	return problem
}

// withJSONValue lets a script here get the same value as a script on the team's hub.
func withJSONValue(result *catalog.Result) *catalog.Result {
	if !gjson.GetBytes(result.Wire, "_meta."+catalog.JSONKey).Bool() {
		return result
	}
	result.Wire = rawjson.SetMember(result.Wire, "_meta", nil)
	if file := result.Files[catalog.TextPart]; file != nil {
		file.Kind = spool.JSON
	} else if text := jsontext.Value(result.Text()); text.IsValid() {
		result.Parsed = text
	}
	return result
}
