package mcpserver

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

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

const hungAfter = 10 * time.Second

func (s *Server) call(ctx context.Context, tool *catalog.Tool, call *catalog.Call, options requestOptions) (*catalog.Result, error) {
	if s.group != nil {
		var err error
		if s, err = s.group.instance(call.Caller); err != nil {
			return nil, err
		}
	}
	if s.settings.IsShared() && s.settings.URL == "" && call.Category != catalog.Reads {
		if _, err := s.connect(ctx); err != nil { // the start must not use up the turn
			return nil, err
		}
		done, err := s.awaitTurn(ctx)
		if err != nil {
			return nil, err
		}
		defer done()
	}
	params := slices.Concat([]byte(`{"name":`), wire.Quote(tool.Name), []byte(`,"arguments":`), call.Arguments, []byte("}"))
	options.stillAllowed = call.StillAllowed
	return s.send(ctx, tool, "tools/call", params, options)
}

// send makes a client's request; tool is nil unless it is a call. It is sent again only if the server
// certainly did not take it, or asked for that with input_required.
func (s *Server) send(ctx context.Context, tool *catalog.Tool, method string, params jsontext.Value, options requestOptions) (*catalog.Result, error) {
	what := method
	if tool != nil {
		what = tool.Name
	}
	s.calls.Add(1)
	defer s.calls.Add(-1)
	for retried, rounds, sent := false, 0, params; rounds < maxRounds; {
		live, err := s.connect(ctx)
		if err != nil {
			return nil, err
		}
		if tool != nil && rounds == 0 && !s.stillOffers(tool) {
			return nil, catalog.ErrStale
		}
		if options.stillAllowed != nil && rounds == 0 {
			if err := options.stillAllowed(); err != nil {
				return nil, err
			}
		}
		options.meta = s.introduce(ctx, live, options.caller)
		result, err := live.request(ctx, method, sent, options)
		if errors.Is(err, errNotTaken) && !live.usable() && !retried {
			retried = true
			continue
		}
		if err != nil {
			s.passRefusal(err, options.caller)
			return nil, s.explain(ctx, live, what, err)
		}
		live.answered.Store(true)
		if live.meta != nil && gjson.GetBytes(result.Wire, "resultType").Str == "input_required" {
			result.Release()
			if sent, err = s.supplyInput(ctx, what, params, result.Wire, options.caller); err != nil {
				return nil, err
			}
			rounds++
			continue
		}
		if err := cmp.Or(s.accept(live, what, result), s.redactFailure(result)); err != nil {
			result.Release()
			return nil, err
		}
		s.adviseSharing(result)
		return result, nil
	}
	return nil, failure.New(failure.ToolFailed, "the server %s still wants more input for %s after %d rounds", s.name, what, maxRounds)
}

// introduce tells the server what it must know of the client. It returns the request's _meta if that is not the usual one.
func (s *Server) introduce(ctx context.Context, live *session, caller *catalog.Caller) (meta jsontext.Value) {
	if caller.Peer == nil {
		return nil
	}
	level := caller.Peer.LogLevel()
	if live.meta == nil {
		if live.hasRoots {
			live.awaitRoots()
		}
		if level != "" {
			live.raiseLogLevel(ctx, level)
		}
		return nil
	}
	if meta = live.meta; s.client != nil {
		meta = rawjson.SetMember(meta, mcp.MetaKeyClientCapabilities, s.capabilities(caller))
	}
	if level != "" {
		meta = rawjson.SetMember(meta, mcp.MetaKeyLogLevel, wire.Quote(level))
	}
	return meta
}

// passRefusal gives a client the errors on which it is meant to act by itself.
func (s *Server) passRefusal(err error, caller *catalog.Caller) {
	refusal, ok := errors.AsType[*jsonrpc.Error](err)
	if !ok || s.client == nil || caller.Peer == nil || caller.Script != nil {
		return
	}
	if stateless := caller.Peer.Stateless(); refusal.Code == mcp.CodeMissingRequiredClientCapabilities && stateless || refusal.Code == mcp.CodeURLElicitationRequired && !stateless {
		caller.Peer.Refuse(s.redacted(refusal))
	}
}

func (s *Server) redacted(refusal *jsonrpc.Error) *jsonrpc.Error {
	clean := &jsonrpc.Error{Code: refusal.Code, Message: display.Shorten(s.Secrets.Redact(refusal.Message), 4000)}
	if refusal.Data != nil {
		clean.Data = []byte(s.Secrets.RedactJSON(jsontext.Value(refusal.Data)))
	}
	return clean
}

// A refusedError is a failure for an agent, and the server's own error for a client.
type refusedError struct {
	failure *failure.Error
	refusal *jsonrpc.Error
}

func (e refusedError) Error() string   { return e.failure.Message }
func (e refusedError) Unwrap() []error { return []error{e.failure, e.refusal} }

func (s *Server) stillOffers(tool *catalog.Tool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.offer.byName[tool.Name] == tool
}

// accept checks a result, and takes out what belongs to this hop of the protocol.
func (s *Server) accept(live *session, what string, result *catalog.Result) error {
	if result.Wire.Kind() != jsontext.KindBeginObject {
		return failure.New(failure.OutcomeUnknown, "the server %s answered %s with something that is not a result", s.name, what).AsSourceFault()
	}
	if bytes.Contains(result.Wire, []byte(`"isError"`)) {
		result.IsError = gjson.GetBytes(result.Wire, "isError").Bool()
	}
	if live.meta == nil {
		return nil
	}
	if kind := gjson.GetBytes(result.Wire, "resultType").Str; kind != "" && kind != "complete" {
		return failure.New(failure.ToolFailed, "the server %s answered %s with a result of the kind %.100q, which is not supported", s.name, what, kind)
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

// retireIfHung tells a server that hangs from one slow tool, so that the next call gets another process.
func (s *Server) retireIfHung(live *session) {
	ctx, cancel := context.WithTimeout(s.open, hungAfter)
	defer cancel()
	// Any answer will do, also that there is no such method.
	result, err := live.request(ctx, "ping", jsontext.Value("{}"), requestOptions{})
	if result.Release(); errors.Is(err, context.DeadlineExceeded) {
		live.retire(errors.New("it stopped answering"))
	}
}

// explain turns the error of a request into a failure that names the server.
func (s *Server) explain(ctx context.Context, live *session, what string, err error) error {
	if ctx.Err() != nil {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			go live.guard(func() { s.retireIfHung(live) })()
		}
		return context.Cause(ctx)
	}
	cause := display.Shorten(s.Secrets.Redact(err.Error()), 4000)
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok {
		token := failure.ToolFailed
		if refusal.Code == jsonrpc.CodeInvalidParams {
			token = failure.InvalidArguments
		}
		refusal = s.redacted(refusal)
		evidence := map[string]any{"code": refusal.Code}
		if refusal.Data != nil {
			evidence["data"] = jsontext.Value(refusal.Data)
		}
		problem := failure.New(token, "the server %s refused %s: %s", s.name, what, cause).WithEvidence(evidence)
		if advice := s.sharingAdvice(cause); advice != "" {
			problem.Next = "Tell the user: " + advice
		}
		return refusedError{problem, refusal}
	}
	if limit, ok := errors.AsType[*failure.Error](err); ok {
		return failure.New(limit.Token, "%s of the server %s ran, but %s", what, s.name, cause).WithNext("%s", limit.Next)
	}
	problem := failure.New(failure.OutcomeUnknown, "the server %s gave no answer to %s: %s", s.name, what, cause).
		WithNext("The call may or may not have taken effect. Check before you repeat it.")
	if errors.Is(err, errNotTaken) {
		problem = s.unavailable(s.describe(err), 0)
	}
	// One crash is one fault, however many calls it takes with it.
	problem.SourceFault = !errors.Is(err, errRefused) && !errors.Is(err, oauth.ErrLoginNeeded) && (live.usable() || live.blamed.CompareAndSwap(false, true))
	return problem
}
