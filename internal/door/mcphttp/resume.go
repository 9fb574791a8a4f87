package mcphttp

import (
	"bytes"
	"context"
	"net/http"
	"slices"
)

// maxSetup bounds what is kept of one session for its next home. A session with more is not handed over.
const maxSetup = 64 << 10

// setupMethods are the messages that give a session its state.
var setupMethods = []string{"initialize", "notifications/initialized", "logging/setLevel", "resources/subscribe", "resources/unsubscribe"}

// A sessionSetup lets another replica continue a session, by going through the same messages again.
type sessionSetup struct {
	// Agent is the id that the session has among its principal's agents.
	Agent    string   `json:"agent"`
	Messages [][]byte `json:"messages"`
	Bytes    int      `json:"bytes"`
}

// noteSetup keeps a message of a session, if its next home will need it.
func (d *Door) noteSetup(c *client, r request) {
	if d.Replica == nil || !slices.Contains(setupMethods, r.message.Method) {
		return
	}
	d.clients.mu.Lock()
	defer d.clients.mu.Unlock()
	if c.setup.Bytes += len(r.body); c.setup.Bytes <= maxSetup {
		c.setup.Messages = append(c.setup.Messages, bytes.Clone(r.body))
	}
}

// setupsOf returns the principal's sessions, by id.
func (all *clients) setupsOf(principal string) map[string]sessionSetup {
	all.mu.Lock()
	defer all.mu.Unlock()
	setups := map[string]sessionSetup{}
	for key, c := range all.byPrincipal[principal] {
		if key.session != "" && c.ctx.Err() == nil && c.setup.Bytes <= maxSetup {
			setups[key.session] = c.setup
		}
	}
	return setups
}

// useSession returns the client with a session's id, which may have begun on another replica. It is nil for an unknown id.
func (h *mcpHandler) useSession(r request, from bearer, id string) *client {
	key := clientKey{principal: from.principal.Name, session: id}
	c := h.clients.use(key, nil)
	if c == nil && h.Replica != nil {
		p := h.Replica.find(key.principal)
		p.mu.Lock()
		var create func() *client
		if setup, adopted := p.adopted[id]; adopted {
			delete(p.adopted, id)
			create = func() *client { return h.newSession(from, setup) }
		}
		c = h.clients.use(key, create)
		p.mu.Unlock()
	}
	if c != nil {
		c.open.Do(func() { h.replaySetup(r, c) })
	}
	return c
}

func (d *Door) newSession(from bearer, setup sessionSetup) *client {
	c := d.newClient(from.valid, from, setup.Agent, true)
	c.setup = setup
	return c
}

// replaySetup opens an adopted session in the SDK, which gives it an id of its own.
func (h *mcpHandler) replaySetup(r request, c *client) {
	h.clients.mu.Lock()
	messages := c.setup.Messages
	h.clients.mu.Unlock()
	ctx := context.WithValue(context.WithoutCancel(r.Context()), serverKey{}, c.session.Server)
	for _, message := range messages {
		again, _ := http.NewRequestWithContext(ctx, http.MethodPost, "/", bytes.NewReader(message))
		again.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		if c.sdkSession != "" {
			again.Header.Set(sessionHeader, c.sdkSession)
		}
		answer := unheard{http.Header{}}
		if h.withSessions.ServeHTTP(answer, again); c.sdkSession == "" {
			c.sdkSession = answer.header.Get(sessionHeader)
		}
	}
	c.session.WatchLists()
}

// unheard takes an answer that the client has already had from another replica.
type unheard struct{ header http.Header }

func (u unheard) Header() http.Header          { return u.header }
func (unheard) Write(body []byte) (int, error) { return len(body), nil }
func (unheard) WriteHeader(int)                {}
