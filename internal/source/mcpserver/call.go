package mcpserver

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/source/oauth"
)

// call runs a tool: in this instance if the server is shared, and otherwise in the caller's own.
func (inst *instance) call(ctx context.Context, tool *catalog.Tool, call *catalog.Call, options requestOptions) (*catalog.Result, error) {
	inst, err := inst.instanceOf(call.Caller)
	if err != nil {
		return nil, err
	}
	inst.calls.Add(1)
	defer inst.calls.Add(-1)
	if inst.settings.IsShared() && inst.settings.URL == "" && call.Category != catalog.Reads {
		if _, err := inst.connect(ctx); err != nil { // so that the start does not use up the time for which the lock may be held
			return nil, err
		}
		done, err := inst.lockForWrite(ctx)
		if err != nil {
			return nil, err
		}
		defer done()
	}
	arguments := call.Arguments
	if tool.TeamDecision != "" && tool.Name == saveScript {
		arguments = inst.withTeamNames(arguments)
	}
	params := slices.Concat([]byte(`{"name":`), wire.Quote(tool.Name), []byte(`,"arguments":`), arguments, []byte("}"))
	options.stillAllowed = call.StillAllowed
	return inst.send(ctx, tool, "tools/call", params, options)
}

// instanceOf goes by the caller alone, because the instance that listed a tool may be another client's or another person's.
func (inst *instance) instanceOf(caller *catalog.Caller) (_ *instance, err error) {
	group := inst.group
	if inst.people != nil {
		if group, err = inst.people.of(caller); err != nil {
			return nil, err
		}
	}
	if group == nil {
		return inst, nil
	}
	return group.instanceFor(caller)
}

// send makes a client's request; tool is nil unless it is a call. It is sent again only if the server
// certainly did not take it, or asked for that with input_required.
func (inst *instance) send(ctx context.Context, tool *catalog.Tool, method string, params jsontext.Value, options requestOptions) (*catalog.Result, error) {
	what := method
	if tool != nil {
		what = tool.Name
	}
	for retried, rounds, sent := false, 0, params; rounds < maxRounds; {
		live, err := inst.connect(ctx)
		if err != nil {
			return nil, err
		}
		if tool != nil && rounds == 0 && !inst.stillLists(tool) {
			return nil, catalog.ErrStale
		}
		if options.stillAllowed != nil && rounds == 0 {
			if err := options.stillAllowed(); err != nil {
				return nil, err
			}
		}
		options.meta = inst.prepareRequest(ctx, live, options.caller)
		result, err := live.request(ctx, method, sent, options)
		if !retried && (errors.Is(err, errNotTaken) && !live.usable() || live.confirmLost(ctx, err)) {
			retried = true
			continue
		}
		if err != nil {
			inst.forwardRPCError(err, options.caller)
			return nil, inst.explain(ctx, live, what, err)
		}
		live.answered.Store(true)
		if live.isStateless() && gjson.GetBytes(result.Wire, "resultType").Str == "input_required" {
			result.Release()
			if sent, err = inst.supplyInput(ctx, what, params, result.Wire, options.caller); err != nil {
				return nil, err
			}
			rounds++
			continue
		}
		if err := cmp.Or(inst.accept(live, what, result), inst.redactFailure(result)); err != nil {
			result.Release()
			return nil, err
		}
		if tool != nil && live.isTeamHub() {
			return (&teamCall{live: live, name: tool.Name, tool: inst.name + catalog.Separator + tool.Name, options: options}).finish(ctx, result)
		}
		inst.advise(result)
		return result, nil
	}
	return nil, failure.New(failure.ToolFailed, "the server %s still wants more input for %s after %d rounds", inst.name, what, maxRounds)
}

// prepareRequest tells the server about the client's roots, capabilities and log level. It returns the _meta for the
// request, or nil if the session's own will do.
func (inst *instance) prepareRequest(ctx context.Context, live *session, caller *catalog.Caller) (meta jsontext.Value) {
	if caller.Peer == nil {
		return nil
	}
	level := caller.Peer.LogLevel()
	if !live.isStateless() {
		if live.hasRoots {
			live.awaitRoots()
		}
		if level != "" {
			live.raiseLogLevel(ctx, level)
		}
		return nil
	}
	if meta = live.meta; inst.client != nil {
		meta = rawjson.SetMember(meta, mcp.MetaKeyClientCapabilities, inst.capabilities(caller))
	}
	if level != "" {
		meta = rawjson.SetMember(meta, mcp.MetaKeyLogLevel, wire.Quote(level))
	}
	return meta
}

// forwardRPCError passes on the errors that are meant for the client program itself, and not for its model.
func (inst *instance) forwardRPCError(err error, caller *catalog.Caller) {
	refusal, ok := errors.AsType[*jsonrpc.Error](err)
	if !ok || inst.client == nil || caller.Peer == nil || caller.Script != nil {
		return
	}
	if stateless := caller.Peer.Stateless(); refusal.Code == mcp.CodeMissingRequiredClientCapabilities && stateless || refusal.Code == mcp.CodeURLElicitationRequired && !stateless {
		caller.Peer.Refuse(inst.redacted(refusal))
	}
}

func (inst *instance) redacted(refusal *jsonrpc.Error) *jsonrpc.Error {
	clean := &jsonrpc.Error{Code: refusal.Code, Message: display.Shorten(inst.Secrets.Redact(refusal.Message), 4000)}
	if refusal.Data != nil {
		clean.Data = []byte(inst.Secrets.RedactJSON(jsontext.Value(refusal.Data)))
	}
	return clean
}

// A refusedError is a server's JSON-RPC error. It unwraps to a failure for an agent, and to the error itself for a client.
type refusedError struct {
	failure *failure.Error
	refusal *jsonrpc.Error
}

func (e refusedError) Error() string   { return e.failure.Message }
func (e refusedError) Unwrap() []error { return []error{e.failure, e.refusal} }

// stillLists reports whether the tool is defined as it was when the gate checked the call.
func (inst *instance) stillLists(tool *catalog.Tool) bool {
	listed := inst.currentTools().byName[tool.Name]
	return listed != nil && isSameTool(listed, tool)
}

// accept checks a result, and removes the members that only concern the connection between the hub and the server.
func (inst *instance) accept(live *session, what string, result *catalog.Result) error {
	if result.Wire.Kind() != jsontext.KindBeginObject {
		return failure.New(failure.OutcomeUnknown, "the server %s answered %s with something that is not a result", inst.name, what).AsSourceFault()
	}
	if bytes.Contains(result.Wire, []byte(`"isError"`)) {
		result.IsError = gjson.GetBytes(result.Wire, "isError").Bool()
	}
	if !live.isStateless() {
		return nil
	}
	if kind := gjson.GetBytes(result.Wire, "resultType").Str; kind != "" && kind != "complete" {
		return failure.New(failure.ToolFailed, "the server %s answered %s with a result of the kind %.100q, which is not supported", inst.name, what, kind)
	}
	var meta jsontext.Value
	if theirs := gjson.GetBytes(result.Wire, "_meta"); theirs.IsObject() {
		if meta = rawjson.SetMember(jsontext.Value(theirs.Raw), mcp.MetaKeyServerInfo, nil); string(meta) == "{}" {
			meta = nil
		}
	}
	result.Wire = rawjson.SetMember(rawjson.SetMember(result.Wire, "resultType", nil), "_meta", meta)
	return nil
}

// drainIfHung pings a server after a call has timed out. If that times out too, the whole server hangs and not just
// one tool, so the next call gets another process.
func (inst *instance) drainIfHung(live *session) {
	ctx, cancel := context.WithTimeout(inst.open, pingTimeout)
	defer cancel()
	// Any answer shows that it is alive, even an error.
	result, err := live.request(ctx, "ping", jsontext.Value("{}"), requestOptions{})
	if result.Release(); errors.Is(err, context.DeadlineExceeded) {
		live.drain(errors.New("it stopped answering"))
	}
}

// explain turns the error of a request into a failure that names the server.
func (inst *instance) explain(ctx context.Context, live *session, what string, err error) error {
	if ctx.Err() != nil {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			go live.guard(func() { inst.drainIfHung(live) })()
		}
		return context.Cause(ctx)
	}
	cause := display.Shorten(inst.Secrets.Redact(err.Error()), 4000)
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok {
		token := failure.ToolFailed
		if refusal.Code == jsonrpc.CodeInvalidParams {
			token = failure.InvalidArguments
		}
		refusal = inst.redacted(refusal)
		evidence := map[string]any{"code": refusal.Code}
		if refusal.Data != nil {
			evidence["data"] = jsontext.Value(refusal.Data)
		}
		problem := failure.New(token, "the server %s refused %s: %s", inst.name, what, cause).WithEvidence(evidence)
		if advice := inst.sharingAdvice(cause); advice != "" {
			problem.Next = "Tell the user: " + advice
		}
		return refusedError{problem, refusal}
	}
	if limit, ok := errors.AsType[*failure.Error](err); ok {
		return failure.New(limit.Token, "%s of the server %s ran, but %s", what, inst.name, cause).WithNext("%s", limit.Next)
	}
	problem := failure.New(failure.OutcomeUnknown, "the server %s gave no answer to %s: %s", inst.name, what, cause).
		WithNext("The call may or may not have taken effect. Check before you repeat it.")
	if errors.Is(err, errNotTaken) {
		problem = inst.unavailable(inst.describe(err), 0)
	}
	// One crash is one fault, however many calls it takes with it.
	problem.SourceFault = !errors.Is(err, errRefused) && !errors.Is(err, oauth.ErrLoginNeeded) && (live.usable() || live.faultCounted.CompareAndSwap(false, true))
	return problem
}
