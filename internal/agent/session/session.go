// Package session speaks MCP with one client: it answers the client's requests, tells it of changed lists,
// and passes on what servers want to ask or tell it.
//
// Start at [Session.dispatch]. A tool call goes from there to call.go, and on to package tools.
package session

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/tools"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

// A Service opens the sessions of a hub.
type Service struct {
	*tools.Service
	pauses, slowConversations sync.Map // a *pause or a *conversation, by conversationKey
}

// A Session speaks MCP for one caller. The SDK does the protocol, and the answers come from package tools.
type Session struct {
	*mcp.Server
	service *Service
	caller  catalog.Caller
	surface config.Surface // empty to follow the config
	life    context.Context
	linger  *linger
	sender  mcp.MethodHandler // the SDK's way to send to the client

	outbox                   outbox      // for the notifications that belong to no request
	isRelay                  atomic.Bool // the client is a person's own hub, as its first list of tools has shown
	logLevel                 atomic.Pointer[string]
	subscriptions            subscriptions
	promptList, resourceList knownList

	mu       sync.Mutex
	lastList jsontext.Value // the tools that the client has; nil until it has listed them
}

// Open returns a session that lasts until ctx ends. The door connects it to a transport.
func (s *Service) Open(ctx context.Context, caller catalog.Caller, surface config.Surface) *Session {
	s.ReviewHotSet()
	session := &Session{service: s, caller: caller, surface: surface, life: ctx, linger: newLinger(ctx)}
	if caller.Connection.Life != nil {
		session.caller.Connection.Life = session.linger.ctx
	}
	if caller.Connection.DetectsDisconnect {
		context.AfterFunc(ctx, s.Calls.Attend(caller.Agent))
	}
	session.Server = mcp.NewServer(self(), &mcp.ServerOptions{
		Instructions: tools.Instructions(s.Gate.View(&caller)),
		Capabilities: &mcp.ServerCapabilities{ // all of them, since a server may be added at any time
			Tools: &mcp.ToolCapabilities{ListChanged: true}, Prompts: &mcp.PromptCapabilities{ListChanged: true},
			Resources: &mcp.ResourceCapabilities{ListChanged: true, Subscribe: true},
			Logging:   &mcp.LoggingCapabilities{}, Completions: &mcp.CompletionCapabilities{},
			Experimental: s.experimental(),
		},
		SubscribeHandler: session.subscribe, UnsubscribeHandler: session.unsubscribe,
		SetCacheable: func(_ context.Context, _ mcp.Request, cacheable *mcp.Cacheable) { *cacheable = uncached },
	})
	session.AddReceivingMiddleware(session.intercept)
	session.AddSendingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		session.sender = next
		return next
	})
	changed := s.Catalog.NextChange()
	panics.Go(func() { session.announceChanges(ctx, changed) }, nil)
	return session
}

// experimental lets a person's own hub recognise a team's.
func (s *Service) experimental() map[string]any {
	if s.Settings().Team == nil {
		return nil
	}
	return map[string]any{catalog.TeamCapability: struct{}{}}
}

func (s *Session) currentSurface() config.Surface {
	if s.isRelay.Load() {
		return tools.RelaySurface
	}
	return cmp.Or(s.surface, s.service.Settings().Surface)
}

// intercept is the SDK's way into dispatch. A panic there fails one request.
func (s *Session) intercept(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (result mcp.Result, err error) {
		if panicked := panics.Catch(func() { result, err = s.dispatch(ctx, method, request, next) }); panicked != nil {
			return nil, asRPCError(panicked)
		}
		return result, err
	}
}

// dispatch serves each request of a client, whatever door it came by. It leaves the rest of the protocol to next, the SDK.
func (s *Session) dispatch(ctx context.Context, method string, request mcp.Request, next mcp.MethodHandler) (mcp.Result, error) {
	switch request := request.(type) {
	case *mcp.CallToolRequest:
		return newPeer(ctx, s, request).callTool(request.Params)
	case *mcp.ListToolsRequest:
		return s.listTools(ctx, quietPeer(ctx, s, request))
	case *mcp.ListResourcesRequest:
		return quietPeer(ctx, s, request).listResources(ctx, resources())
	case *mcp.ListResourceTemplatesRequest:
		return quietPeer(ctx, s, request).listResources(ctx, templates())
	case *mcp.ReadResourceRequest:
		return newPeer(ctx, s, request).readResource(request.Params)
	case *mcp.ListPromptsRequest:
		return quietPeer(ctx, s, request).listPrompts(ctx)
	case *mcp.GetPromptRequest:
		return newPeer(ctx, s, request).getPrompt(request.Params)
	case *mcp.CompleteRequest:
		return quietPeer(ctx, s, request).complete(ctx, request.Params)
	case *mcp.ServerRequest[*mcp.SetLoggingLevelParams]:
		level := string(request.Params.Level)
		if catalog.Severity(level) < 0 {
			return nil, invalidParams("%.100q is not a log level such as debug, info or error", level)
		}
		s.logLevel.Store(&level)
	case *mcp.SubscriptionsListenRequest:
		s.watchPromptsAndResources()
	case *mcp.RootsListChangedRequest:
		for _, src := range s.service.Gate.View(&s.caller).Sources() {
			if perClient, ok := src.Source.(catalog.PerClient); ok {
				perClient.RootsChanged(&s.caller)
			}
		}
	}
	return next(ctx, method, request)
}

func (s *Session) listTools(ctx context.Context, p *peer) (mcp.Result, error) {
	s.isRelay.Store(s.service.IsRelay(&p.caller))
	s.service.AwaitList(ctx, &p.caller, s.currentSurface())
	s.mu.Lock()
	defer s.mu.Unlock()
	list, err := s.service.List(&s.caller, s.currentSurface())
	if err != nil {
		return nil, err
	}
	if s.lastList == nil {
		s.service.CountListSavings(&s.caller, list)
	}
	s.lastList = list
	return &rawResult{json: list, stateless: uncachedMembers}, nil
}
