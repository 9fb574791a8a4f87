package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

// A server asks its client for sampling, elicitation and roots: by a request of its own or, in the
// stateless revision, by an input_required result. Either becomes Peer.Ask.

const (
	listRoots = "roots/list"
	maxRounds = 32
)

// capabilityFor names what a client must have declared to be asked.
func capabilityFor(method string) string {
	return map[string]string{"sampling/createMessage": "sampling", "elicitation/create": "elicitation", listRoots: "roots"}[method]
}

// capabilities is what the server is told that its client can do.
func (inst *instance) capabilities(caller *catalog.Caller) jsontext.Value {
	declared := jsontext.Value("{}")
	if inst.isProbe() { // some servers list a tool only if the client can answer it
		declared = jsontext.Value(`{"sampling":{},"elicitation":{"form":{},"url":{}},"roots":{"listChanged":true}}`)
	} else if inst.client != nil && caller.Peer != nil {
		declared = caller.Peer.Capabilities()
	}
	if !inst.settings.Roots {
		declared = rawjson.SetMember(declared, "roots", nil)
	}
	return declared
}

func (inst *instance) ask(ctx context.Context, peer catalog.Peer, questions map[string]catalog.Question) (map[string]jsontext.Value, error) {
	if inst.client == nil {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "no one client stands behind this session"}
	}
	if peer == nil {
		return nil, errors.New("there is no one client that can be asked")
	}
	declared := inst.capabilities(&catalog.Caller{Peer: peer})
	for _, question := range questions {
		if needed := capabilityFor(question.Method); needed == "" || !gjson.GetBytes(declared, needed).Exists() {
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "the client does not offer " + display.Shorten(question.Method, 100) + " to this server"}
		}
	}
	return peer.Ask(ctx, inst.name, questions)
}

// answer responds to one request of the server's: to a ping by itself, and otherwise by asking the client. It never blocks.
func (s *session) answer(request wire.Message) {
	ctx, withdraw := context.WithCancel(s.life)
	s.questions.Store(string(request.ID), withdraw)
	peer := s.currentPeer()
	if request.Method == listRoots {
		signal(s.rootsAsked)
	}
	go s.guard(func() {
		defer s.openQuestions.Add(-1)
		defer s.questions.Delete(string(request.ID))
		defer withdraw()
		key := catalog.NewID()
		answers, err := map[string]jsontext.Value{key: jsontext.Value("{}")}, error(nil)
		if request.Method != "ping" {
			answers, err = s.instance.ask(ctx, peer, map[string]catalog.Question{key: {Method: request.Method, Params: request.Params}})
		}
		response := wire.Message{ID: request.ID, Result: answers[key]}
		if err != nil {
			refusal, _ := errors.AsType[*jsonrpc.Error](err)
			response.Error, _ = json.Marshal(cmp.Or(refusal, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: err.Error()}))
		}
		if <-s.connected; ctx.Err() == nil {
			s.transport.send(ctx, response, nil) //nolint:errcheck // the call that waits for it meets the same trouble
		}
		if request.Method == listRoots {
			s.rootsMissed.Store(err != nil && peer != nil && peer.Stateless())
			signal(s.rootsGiven)
		}
	})()
}

// awaitRoots delays a session's first call until the server has its roots. A server asks for them as it starts and
// expects to have applied them long before it is called, but here the call is what started it.
func (s *session) awaitRoots() {
	s.rootsAwaited.Do(s.awaitRootsExchange)
	if s.rootsMissed.Swap(false) { // a stateless client can be asked only now, during a call
		for _, stale := range []chan struct{}{s.rootsAsked, s.rootsGiven} {
			select {
			case <-stale:
			default:
			}
		}
		s.announceRoots()
		s.awaitRootsExchange()
	}
}

func (s *session) announceRoots() {
	s.notify(s.life, "notifications/roots/list_changed", nil)
}

func (s *session) awaitRootsExchange() {
	if waitFor(s.rootsAsked, 50*time.Millisecond) && waitFor(s.rootsGiven, 10*time.Second) {
		time.Sleep(100 * time.Millisecond)
	}
}

func (inst *instance) rootsChanged() {
	if live := inst.currentSession(); live != nil && live.hasRoots {
		go live.guard(live.announceRoots)()
	}
}

// supplyInput returns the params with which to repeat a request whose result was input_required.
func (inst *instance) supplyInput(ctx context.Context, what string, params, result jsontext.Value, caller *catalog.Caller) (jsontext.Value, error) {
	questions := map[string]catalog.Question{}
	for key, request := range gjson.GetBytes(result, "inputRequests").Map() {
		questions[key] = catalog.Question{Method: request.Get("method").Str, Params: rawOrNil(request.Get("params"))}
	}
	params = rawjson.SetMember(params, "requestState", rawOrNil(gjson.GetBytes(result, "requestState")))
	if len(questions) == 0 { // it wants to be asked again
		waitFor(ctx.Done(), 100*time.Millisecond)
		return params, context.Cause(ctx)
	}
	answers, err := inst.ask(ctx, caller.Peer, questions)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, failure.New(failure.ToolFailed, "the server %s wants more input for %s, but %v", inst.name, what, err)
	}
	responses := jsontext.Value("{}")
	for key, answer := range answers {
		responses = rawjson.SetMember(responses, key, answer)
	}
	return rawjson.SetMember(params, "inputResponses", responses), nil
}

func rawOrNil(value gjson.Result) jsontext.Value {
	if value.Type == gjson.Null {
		return nil
	}
	return jsontext.Value(value.Raw)
}
