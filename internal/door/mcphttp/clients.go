package mcphttp

import (
	"context"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/session"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
)

// maxClients bounds what is kept for one principal's clients that leave without a word, as most do. No session
// expires by time, since several clients never recover from that.
const maxClients = 1000

// A client is one session or, in the stateless revision, one agent.
type client struct {
	agent   string
	session *session.Session
	// ctx ends the client's calls and sessions.
	ctx context.Context
	end context.CancelFunc

	// Guarded by the mutex of clients.
	requests int
	lastUsed time.Time
}

func (d *Door) newClient(parent context.Context, from bearer, agent string, hasSession bool) *client {
	caller := from.caller(agent)
	c := &client{agent: caller.Agent}
	c.ctx, c.end = context.WithCancel(parent)
	if hasSession {
		caller.Connection.ID, caller.Connection.Life = catalog.NewID(), c.ctx
	} else {
		caller.Connection.ID, caller.Connection.Anonymous = caller.Agent, agent == sharedAgent
	}
	c.session = d.Sessions.Open(c.ctx, caller, "")
	// Before the stateless revision a call outlives a dropped request, so it is counted and ended here.
	c.session.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if method == "tools/call" && d.Lifetime.BeginCall() {
				defer d.Lifetime.EndCall()
			}
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(c.ctx, cancel)()
			return next(ctx, method, request)
		}
	})
	context.AfterFunc(c.ctx, func() {
		for connected := range c.session.Sessions() {
			connected.Close()
		}
	})
	return c
}

// A client can read the ids of its principal's other agents at /approvals. So each kind of id has a prefix
// of its own, and only one that a client chose can be claimed by another.
const (
	chosenPrefix  = "http:"
	sessionPrefix = "session:"
	// sharedAgent is every stateless client that gives no id.
	sharedAgent = chosenPrefix + "shared"
)

// A clientKey has a session or an agent. It has the principal too, so that one principal's session id is of no use to another.
type clientKey struct{ principal, session, agent string }

type clients struct {
	mu    sync.Mutex
	byKey map[clientKey]*client
}

// use returns the client, which is not evicted before done is called. If there is none, create makes
// one; without create the result is nil.
func (all *clients) use(key clientKey, create func() *client) *client {
	all.mu.Lock()
	defer all.mu.Unlock()
	c := all.byKey[key]
	if c == nil || c.ctx.Err() != nil {
		if create == nil {
			return nil
		}
		c = create()
		all.add(key, c)
	}
	c.requests++
	return c
}

func (all *clients) done(c *client) {
	all.mu.Lock()
	defer all.mu.Unlock()
	c.requests--
	c.lastUsed = time.Now()
}

func (all *clients) add(key clientKey, added *client) {
	if all.byKey == nil {
		all.byKey = map[clientKey]*client{}
	}
	all.makeRoom(key.principal)
	all.byKey[key] = added
	context.AfterFunc(added.ctx, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		if all.byKey[key] == added {
			delete(all.byKey, key)
		}
	})
}

// makeRoom ends the principal's client that has been silent for longest, if it has too many.
func (all *clients) makeRoom(principal string) {
	var oldest *client
	var itsKey clientKey
	count := 0
	for key, c := range all.byKey {
		if key.principal != principal {
			continue
		}
		if count++; c.requests == 0 && (oldest == nil || c.lastUsed.Before(oldest.lastUsed)) {
			oldest, itsKey = c, key
		}
	}
	if count >= maxClients && oldest != nil {
		delete(all.byKey, itsKey)
		oldest.end()
	}
}
