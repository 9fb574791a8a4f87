package mcphttp

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
)

const (
	agentHeader    = "X-Agent-Id"
	sessionHeader  = "Mcp-Session-Id"
	revisionHeader = "Mcp-Protocol-Version"

	maxAgentID = 100
	listen     = "subscriptions/listen"
)

// An mcpHandler applies the limits of stdio, finds out who is calling, and leaves the protocol to
// the SDK, which has one handler for the revisions with sessions and another for the stateless one.
type mcpHandler struct {
	*Door
	withSessions, stateless http.Handler
}

type serverKey struct{}

func (d *Door) newMCPHandler() *mcpHandler {
	handler := func(stateless bool) http.Handler {
		return mcp.NewStreamableHTTPHandler(
			func(r *http.Request) *mcp.Server { return r.Context().Value(serverKey{}).(*mcp.Server) },
			&mcp.StreamableHTTPOptions{
				Stateless: stateless, PropagateRequestCancellation: stateless,
				MaxRequestBodyBytes: wire.MaxMessage, DisableLocalhostProtection: true, // the door's own check is stricter
			})
	}
	return &mcpHandler{d, handler(false), handler(true)}
}

func (h *mcpHandler) serve(w http.ResponseWriter, plain *http.Request, from bearer) {
	r, isRead := h.readWithinLimit(w, plain, from)
	if !isRead {
		return
	}
	h.atHome(w, r, from, func(from bearer) {
		if r.isBridge() {
			h.serveBridge(w, from)
		} else {
			h.serveMessage(w, r, from)
		}
	})
}

func (h *mcpHandler) serveMessage(w http.ResponseWriter, r request, from bearer) {
	agent := r.Header.Get(agentHeader)
	if len(agent) > maxAgentID {
		http.Error(w, fmt.Sprintf("%s is longer than %d bytes", agentHeader, maxAgentID), http.StatusBadRequest)
		return
	} else if agent != "" {
		agent = chosenPrefix + agent
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(from.valid, cancel)()
	switch {
	case r.Method != http.MethodPost || r.message.Method == listen:
		defer context.AfterFunc(h.Life, cancel)()
	case h.Lifetime.BeginCall():
		defer h.Lifetime.EndCall()
	default:
		w.Header().Set("Retry-After", "1")
		refuseForNow(w, "the hub is exiting, and did nothing")
		return
	}
	if r.message.Method == "initialize" || r.message.Method == "server/discover" {
		h.Connected(new(from.caller(cmp.Or(agent, sharedAgent))))
	}
	r.Request = r.WithContext(ctx)
	h.dispatch(w, r, from, agent)
}

// refuseForNow answers a request of which nothing was done. The header tells that from a proxy's 503, after which a call may have run.
func refuseForNow(w http.ResponseWriter, reason string) {
	w.Header().Set(catalog.NotTakenHeader, reason)
	http.Error(w, reason, http.StatusServiceUnavailable)
}

// dispatch finds or makes the client that a request belongs to, and passes the request to the SDK.
func (h *mcpHandler) dispatch(w http.ResponseWriter, r request, from bearer, agent string) {
	method := r.message.Method
	pass := func(to http.Handler, c *client) {
		defer h.Sessions.Calls.Attend(c.agent)()
		to.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), serverKey{}, c.session.Server)))
	}
	hasSessions := r.Header.Get(revisionHeader) < wire.StatelessRevision
	switch session := r.Header.Get(sessionHeader); {
	case method == "initialize" && hasSessions:
		r.Header.Del(sessionHeader) // some clients start over with the id that they lost
		c := h.newSession(from, sessionSetup{Agent: cmp.Or(agent, sessionPrefix+catalog.NewID())})
		h.noteSetup(c, r)
		c.session.AddReceivingMiddleware(h.keepSession(c, from))
		if pass(h.withSessions, c); len(slices.Collect(c.session.Sessions())) == 0 {
			c.end()
		}
	case session != "" && hasSessions:
		c := h.useSession(r, from, session)
		if c == nil && from.valid.Err() != nil { // the session may just have moved to another replica
			refuseForNow(w, "the hub did nothing; try again")
			return
		} else if c == nil {
			http.Error(w, "session not found; initialize again", http.StatusNotFound)
			return
		}
		defer h.clients.done(c)
		if r.Method == http.MethodDelete {
			c.end()
			w.WriteHeader(http.StatusNoContent)
			return
		}
		h.noteSetup(c, r)
		r.Header.Set(sessionHeader, c.sdkSession)
		pass(h.withSessions, c)
	case method == listen || method == "server/discover":
		// These say how things stand from now on, whatever else the agent has seen.
		c := h.newClient(r.Context(), from, cmp.Or(agent, sharedAgent), false)
		c.session.WatchLists()
		pass(h.stateless, c)
	default:
		agent = cmp.Or(agent, sharedAgent)
		c := h.clients.use(clientKey{principal: from.principal.Name, agent: from.caller(agent).Agent}, func() *client { return h.newClient(from.valid, from, agent, false) })
		defer h.clients.done(c)
		pass(h.stateless, c)
	}
}

// keepSession files the client under its session's id before the client learns that id.
func (h *mcpHandler) keepSession(c *client, from bearer) mcp.Middleware {
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if method == "initialize" {
				c.open.Do(func() {
					c.sdkSession = request.GetSession().ID()
					h.clients.done(h.clients.use(clientKey{principal: from.principal.Name, session: c.sdkSession}, func() *client { return c }))
				})
			}
			return next(ctx, method, request)
		}
	}
}

// serveBridge turns the connection into one like the socket's, so that a forwarder has the same abilities by either.
func (h *mcpHandler) serveBridge(w http.ResponseWriter, from bearer) {
	hijacked, _, err := http.NewResponseController(w).Hijack() // a forwarder sends nothing more until it has the answer
	if err != nil {
		return
	}
	defer context.AfterFunc(from.valid, func() { hijacked.Close() })()
	fmt.Fprintf(hijacked, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n", socket.BridgeProtocol)
	conn, makeWay := hijacked, context.Background()
	if h.Replica != nil {
		p := h.Replica.find(from.principal.Name)
		p.mu.Lock()
		conn, makeWay = pacedConn{conn, from.valid, p.rate}, p.stay.makeWay
		p.mu.Unlock()
	}
	h.Bridge(makeWay, conn, from.caller(""))
}
