package hub

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
	"github.com/vantage-mcp/vantage-mcp/internal/system/teamkey"
)

// errTeamHome keeps a client or a command from starting one person's hub, with its all-powerful owner, on a replica's home.
var errTeamHome = errors.New("config.toml has a [team] table, so this home is for a replica of a team's hub, and none is running; " +
	"start it with `vantage-mcp serve`, or set VANTAGE_HOME to another folder for a hub of your own")

// operatorMethods are what a replica's socket answers. None of them calls a source's tool or decides on a call,
// since a team's hub does that only for someone who has signed in.
var operatorMethods = []socket.Method{
	socket.MethodSync, socket.MethodRecord, socket.MethodAddress, socket.MethodVitals, socket.MethodStop, socket.MethodReady,
	socket.MethodExplain, socket.MethodChanges, socket.MethodRunning, socket.MethodCancel,
}

// operatorTools are the meta tools behind `status`, `search` and `describe`.
var operatorTools = []string{"vantage_status", "search_tools", "describe_tools"}

// confineSocket leaves on a replica's socket only what its operator needs, and MCP for forwarders that have shown a token.
func (h *hub) confineSocket() {
	refusal := fmt.Errorf("a team's hub has no owner, so calls and decisions cannot be made from its machine; "+
		"decide in the console at %s, and connect clients to %[1]s/mcp", h.Team.Settings.Origin())
	for method, handle := range h.socket.Handlers {
		if !slices.Contains(operatorMethods, method) {
			h.socket.Handlers[method] = func(r *socket.Request) {
				if r.Caller.Principal.IsOwner() {
					r.Reply(nil, refusal) //nolint:errcheck // the connection ends anyway
				} else {
					handle(r)
				}
			}
		}
	}
	h.socket.Handlers[socket.MethodTool] = socket.Handle(func(ctx context.Context, caller *catalog.Caller, call socket.ToolCall) (any, error) {
		if !slices.Contains(operatorTools, call.Name) {
			return nil, refusal
		}
		return h.callTool(ctx, caller, call)
	})
	// An unconfined server can reach the socket too, and must not accept its own changes. It never has the team's key.
	h.socket.Handlers[socket.MethodSeen] = withBody(func(acceptance owner.Acceptance) (any, error) {
		if !h.Team.Key.Is(acceptance.Passphrase) {
			return nil, fmt.Errorf("set %s to the team's key, or have an admin mark the changes as seen in the console at %s", teamkey.Variable, h.Team.Settings.Origin())
		}
		return nil, h.owner.As(owner.Viewer{Name: "operator"}).AcceptChanges(acceptance.Source, acceptance.Digest)
	})
}

// checkKind refuses settings that are for the other kind of hub. One person's hub also exits, to make way for `serve`.
func (h *hub) checkKind(settings *config.Config) error {
	switch {
	case h.Team == nil && settings.Team != nil:
		h.lifetime.Stop("its home has become a replica's")
		return errTeamHome
	case h.Team != nil && settings.Team == nil:
		return errors.New("config.toml has lost its [team] table, without which a replica cannot run")
	}
	return nil
}

// warnOfRestart names the keys that have changed but that a replica reads only when it starts.
func (h *hub) warnOfRestart(before, now *config.Config) {
	if h.Team == nil || before == nil {
		return
	}
	for key, value := range map[string]func(*config.Team) any{
		"team.database": func(t *config.Team) any { return t.Database }, "team.url": func(t *config.Team) any { return t.URL },
		"team.listen": func(t *config.Team) any { return t.Listen }, "team.link": func(t *config.Team) any { return t.Link },
		"team.tls": func(t *config.Team) any { return t.TLS },
	} {
		if !reflect.DeepEqual(value(before.Team), value(now.Team)) {
			slog.Warn("a changed key takes effect only when the replica is restarted", "key", key)
		}
	}
}
