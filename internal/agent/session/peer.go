package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/tools"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

// questionPatience is how long a client, and the person behind it, may take to answer a server.
const questionPatience = 10 * time.Minute

// A peer is the client behind one request, as the servers that work on the request may address it. It implements catalog.Peer.
type peer struct {
	session      *Session
	caller       catalog.Caller
	revision     string
	conversation *conversation // set if the request can be answered with input_required

	first   openRequest
	latest  atomic.Pointer[openRequest] // the same as first, until a conversation goes on in a later request
	refusal atomic.Pointer[jsonrpc.Error]
}

// An openRequest is a request that has not been answered yet. Notifications can be sent with it until then.
type openRequest struct {
	ctx     context.Context
	session *mcp.ServerSession
	meta    mcp.Meta
	outbox
	progressed *float64 // the last progress that was sent; only the outbox's goroutine uses it
}

func newPeer[P mcp.Params](ctx context.Context, s *Session, request *mcp.ServerRequest[P]) *peer {
	p := &peer{session: s, caller: s.caller, revision: request.ProtocolVersion()}
	if client := request.ClientInfo(); client != nil {
		p.caller.Client = display.Shorten(client.Name, 100)
	}
	if p.first.ctx, p.first.session = ctx, request.Session; mcp.HasParams(request) {
		p.first.meta = request.Params.GetMeta()
	}
	p.caller.Peer = p
	p.caller.ListsReadResult = tools.ListsReadResult(s.currentSurface())
	p.latest.Store(&p.first)
	return p
}

// quietPeer is newPeer for a request with which no notification is sent.
func quietPeer[P mcp.Params](ctx context.Context, s *Session, request *mcp.ServerRequest[P]) *peer {
	p := newPeer(ctx, s, request)
	p.first.close()
	return p
}

func (p *peer) Stateless() bool               { return p.revision >= wire.StatelessRevision }
func (p *peer) Refuse(refusal *jsonrpc.Error) { p.refusal.Store(refusal) }

func (p *peer) LogLevel() (level string) {
	if p.Stateless() {
		level, _ = p.latest.Load().meta[mcp.MetaKeyLogLevel].(string)
	} else if set := p.session.logLevel.Load(); set != nil {
		level = *set
	}
	if level != "" && catalog.Severity(level) < 0 {
		return ""
	}
	return level
}

func (p *peer) Capabilities() jsontext.Value {
	open := p.latest.Load()
	declared := open.meta[mcp.MetaKeyClientCapabilities]
	if greeting := open.session.InitializeParams(); !p.Stateless() && greeting != nil && greeting.Capabilities != nil {
		declared = struct {
			Sampling    *mcp.SamplingCapabilities    `json:"sampling,omitempty"`
			Elicitation *mcp.ElicitationCapabilities `json:"elicitation,omitempty"`
			Roots       *mcp.RootCapabilities        `json:"roots,omitempty"`
		}{greeting.Capabilities.Sampling, greeting.Capabilities.Elicitation, greeting.Capabilities.RootsV2}
	}
	encoded, _ := json.Marshal(declared)
	return rawjson.DropMembers(encoded, func(name string) bool { return !slices.Contains([]string{"sampling", "elicitation", "roots"}, name) })
}

// progress is nil unless the client asked for it. What it sends always increases, and never follows the answer.
func (p *peer) progress() func(done, total float64, message string) {
	if p.first.meta["progressToken"] == nil {
		return nil
	}
	return func(done, total float64, message string) {
		open := p.latest.Load()
		open.post(func() {
			if token := open.meta["progressToken"]; token != nil && (open.progressed == nil || done > *open.progressed) {
				open.progressed = &done
				report := &mcp.ProgressNotificationParams{ProgressToken: token, Progress: done, Total: total, Message: display.Shorten(message, 1000)}
				open.session.NotifyProgress(open.ctx, report) //nolint:errcheck // the answer meets the same error
			}
		})
	}
}

// mayHear reports whether policy still lets the source reach the client.
func (p *peer) mayHear(source string) bool {
	return slices.ContainsFunc(p.session.service.Gate.View(&p.caller).Sources(), func(src *catalog.SourceTools) bool { return src.Info.Name == source })
}

func (p *peer) Tell(source, method string, params jsontext.Value) {
	if method == "notifications/message" {
		if level := p.LogLevel(); level == "" || catalog.Severity(gjson.GetBytes(params, "level").Str) < catalog.Severity(level) {
			return
		}
	}
	open := p.latest.Load()
	send := func(ctx context.Context) func() {
		return func() {
			if p.mayHear(source) {
				p.session.send(ctx, open.session, method, params) //nolint:errcheck // it is only a notification
			}
		}
	}
	if !open.post(send(open.ctx)) && !p.Stateless() {
		p.session.outbox.post(send(p.session.life))
	}
}

func (p *peer) Ask(ctx context.Context, source string, questions map[string]catalog.Question) (map[string]jsontext.Value, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, questionPatience, fmt.Errorf("the client did not answer within %v", questionPatience))
	defer cancel()
	defer context.AfterFunc(p.session.life, cancel)() // a slow call outlasts its client, and must not wait for it
	switch {
	case !p.mayHear(source):
		return nil, errors.New("the hub's policy does not allow this server")
	case p.conversation != nil:
		defer p.session.service.Calls.Hold()()
		return p.conversation.ask(ctx, questions)
	case p.Stateless():
		return nil, errors.New("the client can be asked only during a call")
	}
	asking := ctx
	if p.first.isOpen() { // over HTTP the request's context names the stream that the client is reading
		var stop context.CancelFunc
		asking, stop = context.WithCancel(context.WithoutCancel(p.first.ctx))
		defer stop()
		defer context.AfterFunc(ctx, stop)()
	}
	group, asking := errgroup.WithContext(asking)
	var mu sync.Mutex
	answers := map[string]jsontext.Value{}
	for key, question := range questions {
		group.Go(func() error {
			result, err := p.session.send(asking, p.first.session, question.Method, question.Params)
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				answers[key], err = json.Marshal(result)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return answers, nil
}

// send makes a request or notification of the client, with the params as they are.
func (s *Session) send(ctx context.Context, session *mcp.ServerSession, method string, params jsontext.Value) (mcp.Result, error) {
	return s.sender(ctx, method, &mcp.ServerRequest[*rawParams]{Session: session, Params: &rawParams{json: params}})
}

type rawParams struct {
	mcp.ParamsBase
	json jsontext.Value
}

func (p *rawParams) MarshalJSON() ([]byte, error) {
	if p.json == nil {
		return []byte("{}"), nil
	}
	return p.json, nil
}
