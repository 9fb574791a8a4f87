package mcphttp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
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

func (h *mcpHandler) serve(w http.ResponseWriter, r *http.Request, from bearer) {
	if r.Method == http.MethodGet && strings.EqualFold(r.Header.Get("Upgrade"), socket.BridgeProtocol) {
		h.serveBridge(w, from)
		return
	}
	agent := r.Header.Get(agentHeader)
	if len(agent) > maxAgentID {
		http.Error(w, fmt.Sprintf("%s is longer than %d bytes", agentHeader, maxAgentID), http.StatusBadRequest)
		return
	} else if agent != "" {
		agent = chosenPrefix + agent
	}
	var message wire.Message
	if r.Method == http.MethodPost {
		var err error
		if message, err = readMessage(w, r); err != nil {
			refuse(w, message, err)
			return
		}
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(from.valid, cancel)()
	switch {
	case r.Method != http.MethodPost || message.Method == listen:
		defer context.AfterFunc(h.Life, cancel)()
	case h.Lifetime.BeginCall():
		defer h.Lifetime.EndCall()
	default:
		w.Header().Set("Retry-After", "1")
		http.Error(w, "the hub is exiting, and did nothing", http.StatusServiceUnavailable)
		return
	}
	if message.Method == "initialize" || message.Method == "server/discover" {
		h.Connected(new(from.caller(cmp.Or(agent, sharedAgent))))
	}
	h.dispatch(w, r.WithContext(ctx), from, agent, message.Method)
}

// dispatch finds or makes the client that a request belongs to, and passes the request to the SDK.
func (h *mcpHandler) dispatch(w http.ResponseWriter, r *http.Request, from bearer, agent, method string) {
	pass := func(to http.Handler, c *client) {
		defer h.Sessions.Calls.Attend(c.agent)()
		to.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), serverKey{}, c.session.Server)))
	}
	hasSessions := r.Header.Get(revisionHeader) < wire.StatelessRevision
	switch session := r.Header.Get(sessionHeader); {
	case method == "initialize" && hasSessions:
		r.Header.Del(sessionHeader) // some clients start over with the id that they lost
		c := h.newClient(from.valid, from, cmp.Or(agent, sessionPrefix+catalog.NewID()), true)
		c.session.AddReceivingMiddleware(h.keepSession(c, from))
		if pass(h.withSessions, c); len(slices.Collect(c.session.Sessions())) == 0 {
			c.end()
		}
	case session != "" && hasSessions:
		c := h.clients.use(clientKey{principal: from.principal.Name, session: session}, nil)
		if c == nil {
			http.Error(w, "session not found; initialize again", http.StatusNotFound)
			return
		}
		defer h.clients.done(c)
		if r.Method == http.MethodDelete {
			c.end()
			w.WriteHeader(http.StatusNoContent)
			return
		}
		pass(h.withSessions, c)
	case method == listen || method == "server/discover":
		// These say how things stand from now on, whatever else the agent has seen.
		c := h.newClient(r.Context(), from, cmp.Or(agent, sharedAgent), false)
		c.session.WatchLists()
		pass(h.stateless, c)
	default:
		agent = cmp.Or(agent, sharedAgent)
		c := h.clients.use(clientKey{principal: from.principal.Name, agent: agent}, func() *client { return h.newClient(from.valid, from, agent, false) })
		defer h.clients.done(c)
		pass(h.stateless, c)
	}
}

// keepSession files the client under its session's id before the client learns that id.
func (h *mcpHandler) keepSession(c *client, from bearer) mcp.Middleware {
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if method == "initialize" {
				h.clients.done(h.clients.use(clientKey{principal: from.principal.Name, session: request.GetSession().ID()}, func() *client { return c }))
			}
			return next(ctx, method, request)
		}
	}
}

// readMessage checks a request's body, and leaves it to be read again. A batch gives an empty message.
func readMessage(w http.ResponseWriter, r *http.Request) (wire.Message, error) {
	tooLarge := &http.MaxBytesError{Limit: wire.MaxMessage}
	if r.ContentLength > wire.MaxMessage {
		return wire.Message{}, tooLarge
	}
	buffer := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	if _, err := buffer.ReadFrom(http.MaxBytesReader(w, r.Body, wire.MaxMessage)); err != nil {
		return wire.Message{}, err
	}
	body := bytes.TrimSpace(bytes.TrimPrefix(buffer.Bytes(), []byte("\uFEFF")))
	r.Body = io.NopCloser(bytes.NewReader(body))
	if bytes.HasPrefix(body, []byte("[")) {
		return wire.Message{}, checkBatch(body)
	}
	return wire.ParseRequest(body, nil)
}

// checkBatch refuses the whole batch for one message that would be refused alone, since the SDK takes all or none.
func checkBatch(body []byte) error {
	scanner := wire.Scan(body, wire.MaxDepth)
	return scanner.Array(func() error {
		element, err := scanner.Raw(wire.MaxMessage)
		if err == nil {
			_, err = wire.ParseRequest(element, nil)
		}
		return err
	})
}

func refuse(w http.ResponseWriter, message wire.Message, err error) {
	status := http.StatusBadRequest
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		status, err = http.StatusRequestEntityTooLarge, failure.New(failure.TooLarge, "the message is larger than %d MiB", wire.MaxMessage>>20)
	}
	answer := message.Fail(err)
	if answer.Result != nil {
		status = http.StatusOK
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	w.Write(answer.Append(nil)) //nolint:errcheck // the client has left
}

// serveBridge turns the connection into one like the socket's, so that a forwarder has the same abilities by either.
func (h *mcpHandler) serveBridge(w http.ResponseWriter, from bearer) {
	conn, _, err := http.NewResponseController(w).Hijack() // a forwarder sends nothing more until it has the answer
	if err != nil {
		return
	}
	defer context.AfterFunc(from.valid, func() { conn.Close() })()
	fmt.Fprintf(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n", socket.BridgeProtocol)
	h.Bridge(conn, from.caller(""))
}
