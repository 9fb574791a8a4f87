// Package mcphttp is the hub's web server on the loopback address: MCP at /mcp, a read-only list of
// approvals, and the owner's console.
//
// Every request meets the Host and Origin checks in [Door.ServeHTTP]. A bearer token (token.go) opens /mcp (mcp.go)
// and /approvals, and nothing else: the console has its own sign-in.
//
// On a team's hub, package teamweb listens instead, and a request is served by its principal's home replica (replica.go).
package mcphttp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/session"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/door/signin"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
	"github.com/vantage-mcp/vantage-mcp/internal/system/lifetime"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

const (
	// portsTried is how far past a taken port the door looks, before it takes any that is free.
	portsTried      = 100
	partingPatience = 2 * time.Second
)

// Options is what the door needs.
type Options struct {
	Life     context.Context
	Lifetime *lifetime.Lifetime
	Sessions *session.Service
	Owner    *owner.Service
	Secrets  *secrets.Store
	// Console serves every other path.
	Console http.Handler
	// SignIn is nil for one person's hub.
	SignIn *signin.Server

	// Replica is set on a team's hub, where the door does not listen itself.
	Replica *Replica

	// Bridge serves a forwarder that came by HTTP, until it leaves. When makeWay ends, the forwarder is to reconnect.
	Bridge func(makeWay context.Context, conn net.Conn, proved catalog.Caller)
	// Connected is told of each client that arrives, except forwarders.
	Connected func(*catalog.Caller)
}

// A Door is closed until [Door.Listen].
type Door struct {
	Options
	server  *http.Server
	routes  *http.ServeMux
	token   ownToken
	clients clients

	mu       sync.Mutex
	listener net.Listener
	wanted   int
}

// New returns the door of a hub.
func New(options Options) *Door {
	d := &Door{Options: options, routes: http.NewServeMux(), token: ownToken{secrets: options.Secrets}}
	d.server = &http.Server{Handler: d, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 10 * time.Minute, MaxHeaderBytes: 64 << 10}
	d.clients = clients{limit: func() int { return maxClients }, byPrincipal: map[string]map[clientKey]*client{}}
	if d.Replica != nil {
		d.joinReplicas()
	}
	serveMCP := d.withToken(d.newMCPHandler().serve)
	d.routes.Handle(socket.MCPPath, serveMCP)
	d.routes.Handle(socket.MCPPath+"/{$}", serveMCP)
	d.routes.Handle("/approvals", d.withToken(d.serveApprovals))
	d.routes.Handle("/approvals/", d.withToken(d.serveApprovals))
	d.routes.Handle("/", options.Console)
	return d
}

// Listen opens the port or the next free one; 0 is any. It may be called again, to move to another port.
func (d *Door) Listen(port int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.listener != nil {
		if port == d.wanted {
			return
		}
		d.listener.Close()
	}
	var err error
	d.wanted = port
	if d.listener, err = listenFrom(port); err != nil {
		slog.Warn("there is no console and no HTTP door", "error", err)
		return
	}
	slog.Info("the HTTP door is open", "address", d.listener.Addr())
	go d.server.Serve(d.listener) //nolint:errcheck // it ends when the listener is closed
}

func listenFrom(first int) (net.Listener, error) {
	for port := first; port > 0 && port < first+portsTried && port <= math.MaxUint16; port++ {
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			return listener, nil
		}
	}
	return net.Listen("tcp", "127.0.0.1:0")
}

// URL is the door's address without a path, or "" while it is closed.
func (d *Door) URL() string {
	if d.Replica != nil {
		return d.Replica.URL
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.listener == nil {
		return ""
	}
	return "http://" + d.listener.Addr().String()
}

// Close gives the calls that the hub's exit has ended a moment to say so. Life must have ended.
func (d *Door) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), partingPatience)
	defer cancel()
	if errors.Is(d.server.Shutdown(ctx), context.DeadlineExceeded) {
		d.server.Close()
	}
}

// ServeHTTP refuses what a web page sent, unless the page is the console. A name that only resolves
// to this machine is how a page makes itself the same origin, so the Host must be the machine's own.
func (d *Door) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	switch {
	case !config.IsLoopback(r.Host):
		http.Error(w, "the Host must be 127.0.0.1 or localhost", http.StatusForbidden)
	case len(r.Header["Origin"]) > 0 && !strings.EqualFold(r.Header.Get("Origin"), "http://"+r.Host):
		http.Error(w, "requests from other origins are refused", http.StatusForbidden)
	default:
		d.routes.ServeHTTP(w, r)
	}
}

// Routes returns the door without its checks of Host and Origin, for a replica's web server, which has its own.
func (d *Door) Routes() http.Handler { return d.routes }

func (d *Door) serveApprovals(w http.ResponseWriter, r *http.Request, from bearer) {
	switch {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "approvals are read-only here; the owner decides in the console", http.StatusMethodNotAllowed)
	case r.URL.Path != "/approvals":
		http.NotFound(w, r)
	default:
		d.atHome(w, request{Request: r}, from, func(bearer) {
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Cache-Control", "no-store")
			json.MarshalWrite(w, d.Owner.WaitingFor(from.principal), socket.Lenient()) //nolint:errcheck // the client has left
		})
	}
}
