package tools

import (
	"bytes"
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
)

// A Server speaks MCP for one caller. The SDK does the protocol; tools and resources come from the surface.
type Server struct {
	*mcp.Server
	surface *Surface
	caller  catalog.Caller
	kind    config.Surface // empty to follow the config
	life    context.Context
	sender  mcp.MethodHandler // the SDK's way to the client

	outbox                   outbox // for what belongs to no request
	logLevel                 atomic.Pointer[string]
	subscriptions            subscriptions
	promptList, resourceList knownList

	mu       sync.Mutex
	lastList jsontext.Value // nil until the client has listed
}

// NewServer returns a server that tells its client of changed tools until ctx ends.
func (s *Surface) NewServer(ctx context.Context, caller catalog.Caller, kind config.Surface) *Server {
	s.ReviewHotSet()
	server := &Server{surface: s, caller: caller, kind: kind, life: ctx}
	if caller.Connection.DetectsDisconnect {
		context.AfterFunc(ctx, s.Calls.Attend(caller.Agent))
	}
	server.Server = mcp.NewServer(self(), &mcp.ServerOptions{
		Instructions: instructions(s.Gate.View(&caller)),
		Capabilities: &mcp.ServerCapabilities{ // all of them, since a server may be added at any time
			Tools: &mcp.ToolCapabilities{ListChanged: true}, Prompts: &mcp.PromptCapabilities{ListChanged: true},
			Resources: &mcp.ResourceCapabilities{ListChanged: true, Subscribe: true},
			Logging:   &mcp.LoggingCapabilities{}, Completions: &mcp.CompletionCapabilities{},
		},
		SubscribeHandler: server.subscribe, UnsubscribeHandler: server.unsubscribe,
		SetCacheable: func(_ context.Context, _ mcp.Request, cacheable *mcp.Cacheable) { *cacheable = uncached },
	})
	server.AddReceivingMiddleware(server.intercept)
	server.AddSendingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		server.sender = next
		return next
	})
	go server.announceChanges(ctx, s.Catalog.NextChange())
	return server
}

func (s *Server) currentKind() config.Surface { return cmp.Or(s.kind, s.surface.Settings().Surface) }

func (s *Server) intercept(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		switch request := request.(type) {
		case *mcp.CallToolRequest:
			return awaitDelivery(&s.surface.crew, func(deliver func(reply)) { s.serveCall(ctx, request, deliver) }).toSDK()
		case *mcp.ListToolsRequest:
			return s.listTools(ctx, briefPeer(ctx, s, request))
		case *mcp.ListResourcesRequest:
			return briefPeer(ctx, s, request).listResources(ctx, resources())
		case *mcp.ListResourceTemplatesRequest:
			return briefPeer(ctx, s, request).listResources(ctx, templates())
		case *mcp.ReadResourceRequest:
			return newPeer(ctx, s, request).readResource(request.Params)
		case *mcp.ListPromptsRequest:
			return briefPeer(ctx, s, request).listPrompts(ctx)
		case *mcp.GetPromptRequest:
			return newPeer(ctx, s, request).getPrompt(request.Params)
		case *mcp.CompleteRequest:
			return briefPeer(ctx, s, request).complete(ctx, request.Params)
		case *mcp.ServerRequest[*mcp.SetLoggingLevelParams]:
			level := string(request.Params.Level)
			if catalog.Severity(level) < 0 {
				return nil, invalidParams("%.100q is not a log level such as debug, info or error", level)
			}
			s.logLevel.Store(&level)
		case *mcp.SubscriptionsListenRequest:
			s.watchExtras()
		case *mcp.RootsListChangedRequest:
			for _, src := range s.surface.Gate.View(&s.caller).Sources() {
				if perClient, ok := src.Source.(catalog.PerClient); ok {
					perClient.RootsChanged(&s.caller)
				}
			}
		}
		return next(ctx, method, request)
	}
}

// serveCall delivers one reply, and may return much later, when the call has ended.
func (s *Server) serveCall(ctx context.Context, request *mcp.CallToolRequest, deliver func(reply)) {
	p, params := newPeer(ctx, s, request), request.Params
	call := gate.Request{Caller: &p.caller, Name: params.Name, Arguments: []byte(params.Arguments), Progress: p.progress()}
	if p.mayConverse(params.RequestState) {
		deliver(p.converseOnCall(call, params))
		return
	}
	p.call(ctx, call, func(r reply) {
		p.first.close()
		deliver(r)
	})
}

func (p *peer) call(ctx context.Context, call gate.Request, deliver func(reply)) {
	p.server.surface.serve(ctx, call, func(answer jsontext.Value) {
		if refusal := p.refusal.Load(); refusal != nil {
			deliver(reply{err: refusal})
		} else {
			deliver(reply{rawResult: rawResult{json: adapt(answer, p.caller.Client, p.revision)}})
		}
	})
}

func (s *Server) listTools(ctx context.Context, p *peer) (mcp.Result, error) {
	s.surface.awaitList(ctx, &p.caller, s.currentKind())
	s.mu.Lock()
	defer s.mu.Unlock()
	list, err := s.surface.toolList(&s.caller, s.currentKind())
	if err != nil {
		return nil, err
	}
	if s.lastList == nil {
		s.surface.spareList(&s.caller, list)
	}
	s.lastList = list
	return &rawResult{json: list, stateless: uncachedMembers}, nil
}

func (s *Server) announceChanges(ctx context.Context, changed <-chan struct{}) {
	for {
		select {
		case <-changed:
		case <-ctx.Done():
			s.subscriptions.each((*subscription).end)
			s.outbox.close()
			return
		}
		time.Sleep(20 * time.Millisecond) // changes come in bursts
		changed = s.surface.Catalog.NextChange()
		s.followExtras()
		s.mu.Lock()
		if s.lastList != nil {
			if list, err := s.surface.toolList(&s.caller, s.currentKind()); err == nil && !bytes.Equal(list, s.lastList) {
				s.lastList = list
				s.announce()
			}
		}
		s.mu.Unlock()
	}
}

// announce sends list_changed as the client's revision has it. The SDK does that only when a tool
// is added, and this one is never listed or called.
func (s *Server) announce() {
	s.AddTool(&mcp.Tool{Name: "changed", InputSchema: map[string]any{"type": "object"}}, nil)
}
