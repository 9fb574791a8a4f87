package hub

import (
	"log/slog"

	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
)

// learnNetwork makes each handler of the socket first remember the network variables of whoever has connected.
func (h *hub) learnNetwork() {
	for method, handle := range h.socket.Handlers {
		learn := h.network.LearnSSHAgent
		if method == socket.MethodMCP {
			learn = h.network.Learn
		}
		h.socket.Handlers[method] = func(r *socket.Request) {
			if r.Caller.Principal.IsOwner() {
				if err := learn(r.Caller.Environment); err != nil {
					slog.Warn("cannot remember a client's network variables", "error", err)
				}
			}
			handle(r)
		}
	}
}
