package hub

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/results"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/session"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/door/console"
	"github.com/vantage-mcp/vantage-mcp/internal/door/mcphttp"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/door/vant"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/approval"
)

// wireDoors connects the socket, the HTTP door and the console to the rest of the hub.
func (h *hub) wireDoors() {
	sessions := &session.Service{Service: h.tools}
	h.socket = &socket.Server{
		Life: h.life, Lifetime: h.lifetime, Replaceable: h.Auto, Handlers: h.commandHandlers(),
		Before: func(r *socket.Request) {
			h.reload() //nolint:errcheck // so that a command sees an edit made just before it; status shows a problem
			if h.Team == nil {
				h.enterProject(r)
			}
		},
	}
	h.socket.Handlers[socket.MethodMCP] = func(r *socket.Request) {
		h.memory().Connected(&r.Caller)
		r.ServeMCP(sessions, h.admit)
		h.memory().Left(&r.Caller)
	}
	h.socket.Handlers[socket.MethodVant] = func(r *socket.Request) {
		h.memory().Connected(&r.Caller)
		vant.ServeInHub(r, h.gate, h.memory())
	}
	h.learnNetwork()

	page := console.New(console.Options{Life: h.life, Lifetime: h.lifetime, Home: h.Home, Owner: h.owner, Tools: h.tools, Team: h.consoleTeam()})
	h.work.Go(page.Announce)
	if h.Team != nil {
		h.work.Go(page.FollowReplicas)
	}
	h.gate.Approvals.OnWait = func(ctx context.Context, asked approval.Approval, source string, caller *catalog.Caller) {
		h.askInClient(ctx, asked, source, caller)
		// A command has no Peer. It prints how to approve, and so it goes on waiting.
		if caller.Peer != nil && !page.CanAnnounce(ctx, caller.Principal) && h.gate.Approvals.BlockingApproval(asked.ID).ID != "" {
			results.AnswerNow(ctx)
		}
	}
	h.http = mcphttp.New(mcphttp.Options{
		Life: h.life, Lifetime: h.lifetime, Sessions: sessions, Owner: h.owner, Secrets: h.secrets, Console: page, SignIn: h.signIn,
		Replica:   h.doorReplica(),
		Connected: func(caller *catalog.Caller) { h.memory().Connected(caller) },
		Bridge:    h.serveForwarder,
	})
	h.work.Go(func() {
		<-h.life.Done()
		h.http.Close()
	})
}

func (h *hub) accept(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // out of file descriptors, say
			time.Sleep(tick)
			continue
		}
		h.work.Go(func() { h.socket.Serve(conn, catalog.Caller{Connection: catalog.Connection{Local: true}}) })
	}
}

// admit checks the flags --only and --require of a stdio client.
func (h *hub) admit(caller *catalog.Caller, wanted socket.Session) error {
	if err := h.checkSourceNames(caller, caller.Only); err != nil {
		return fmt.Errorf("--only: %w", err)
	}
	for _, name := range wanted.Require {
		if _, err := h.checkReady(h.life, caller, name); err != nil {
			return fmt.Errorf("--require %s: %w", name, err)
		}
	}
	return nil
}

// askInClient returns when the user has answered there, or at once if they cannot be asked.
func (h *hub) askInClient(ctx context.Context, asked approval.Approval, source string, caller *catalog.Caller) {
	if h.settings.Load().Approvals.Elicitation {
		h.owner.AskInClient(ctx, asked, source, caller)
	}
}
