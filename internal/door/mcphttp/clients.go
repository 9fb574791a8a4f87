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
// expires by time, since several clients never recover from that. A team's hub has limits of its own.
const maxClients = 1000

// A client is one session or, in the stateless revision, one agent.
type client struct {
	agent   string
	session *session.Session
	// ctx ends the client's calls and sessions.
	ctx context.Context
	end context.CancelFunc

	// open sets sdkSession, which differs from the id that the client knows if the session began on another replica.
	open       sync.Once
	sdkSession string

	// Guarded by the mutex of clients.
	setup    sessionSetup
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
	limit func() int // for one principal

	mu          sync.Mutex
	byPrincipal map[string]map[clientKey]*client
}

// use returns the client, which is not evicted before done is called. If there is none, create makes
// one; without create the result is nil.
func (all *clients) use(key clientKey, create func() *client) *client {
	all.mu.Lock()
	defer all.mu.Unlock()
	c := all.byPrincipal[key.principal][key]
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

func (all *clients) count() (count int) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, own := range all.byPrincipal {
		count += len(own)
	}
	return count
}

func (all *clients) add(key clientKey, added *client) {
	if all.byPrincipal[key.principal] == nil {
		all.byPrincipal[key.principal] = map[clientKey]*client{}
	}
	own := all.byPrincipal[key.principal]
	if len(own) >= all.limit() {
		endLongestSilent(own)
	}
	own[key] = added
	context.AfterFunc(added.ctx, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		if own := all.byPrincipal[key.principal]; own[key] == added {
			if delete(own, key); len(own) == 0 {
				delete(all.byPrincipal, key.principal)
			}
		}
	})
}

// endLongestSilent makes room among one principal's clients. It spares those that have a request or a stream open.
func endLongestSilent(own map[clientKey]*client) {
	var oldest *client
	var itsKey clientKey
	for key, c := range own {
		if c.requests == 0 && (oldest == nil || c.lastUsed.Before(oldest.lastUsed)) {
			oldest, itsKey = c, key
		}
	}
	if oldest != nil {
		delete(own, itsKey)
		oldest.end()
	}
}
