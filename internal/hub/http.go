package hub

import (
	"context"
	"errors"
	"net"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/door/console"
	"github.com/vantage-mcp/vantage-mcp/internal/door/mcphttp"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/approval"
)

func (h *hub) wireHTTP() {
	page := console.New(console.Options{Life: h.life, Home: h.Home, Owner: h.owner, Surface: h.surface, Visit: h.lifetime.visit})
	h.work.Go(page.Announce)
	h.gate.Approvals.OnWait = h.askInClient
	h.catalog.Observe(h.owner.Definitions.Record)
	h.door = mcphttp.New(mcphttp.Options{
		Life: h.life, Surface: h.surface, Owner: h.owner, Secrets: h.secrets, Console: page,
		Visit: h.lifetime.visit, BeginCall: h.lifetime.beginCall, EndCall: h.lifetime.endCall,
		Connected: func(caller *catalog.Caller) { h.memory().Connected(caller) },
		Bridge: func(tokenValid context.Context, conn net.Conn) {
			h.work.Add(1)
			defer h.work.Done()
			h.serve(conn, catalog.Connection{TokenValid: tokenValid})
		},
	})
	h.work.Go(func() {
		<-h.life.Done()
		h.door.Close()
	})
}

func (h *hub) askInClient(ctx context.Context, asked approval.Approval, source string, caller *catalog.Caller) {
	if h.settings.Load().Approvals.Elicitation {
		h.owner.AskInClient(ctx, asked, source, caller)
	}
}

func (h *hub) consoleURL() string { return h.door.URL() }

// confine leaves a visitor that has only the token what any HTTP client has: MCP, and no say in
// which of this machine's folders the hub uses.
func (v *visit) confine() error {
	switch {
	case v.Door != socket.DoorMCP:
		return errors.New("the token opens only MCP")
	case v.Caller.Brain != "":
		return errors.New("--brain names a folder on the hub's machine, so it does not go with " + socket.URLVariable)
	}
	v.Caller = catalog.Caller{Agent: mcphttp.BridgedAgent(v.Caller.Agent), Only: v.Caller.Only}
	return nil
}
