package hub

import (
	"context"
	"log/slog"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/tools"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/brain"
	"github.com/vantage-mcp/vantage-mcp/internal/source/saved"
	"github.com/vantage-mcp/vantage-mcp/internal/system/network"
)

func (h *hub) memorySpec(table config.Memory, route network.Settings) spec {
	return spec{memory.Name, map[string]any{"memory": table, "network": route}, func() catalog.Source {
		settings := memory.Settings(table)
		// Without its secret the address stays as written, so that each sync fails and says so.
		if remote, err := h.secrets.Expand(table.Remote); err == nil {
			settings.Remote = remote
		} else {
			slog.Warn("cannot read the address of memory's remote", "error", err)
		}
		return memory.New(memory.Options{
			Home: h.Home, Settings: settings, FindKey: h.secrets.FindKey, Model: h.model, Network: h.network.With(route),
			Runner: h.tools, MaySearch: h.maySearchNotes, Log: slog.Default(), Team: h.teamMemory(),
			TeamHint: func(caller *catalog.Caller) string { return tools.TeamMemoryHint(h.gate.View(caller)) },
		})
	}}
}

func (h *hub) memory() *memory.Source {
	return h.catalog.Snapshot().Source(memory.Name).Source.(*memory.Source)
}

func (h *hub) maySearchNotes(caller *catalog.Caller) bool {
	view := h.gate.View(caller)
	search, err := view.Resolve(memory.Name + catalog.Separator + "vant_search")
	return err == nil && view.Allows(search)
}

func (h *hub) savedScripts() *saved.Library {
	return &saved.Library{
		Read: func(ctx context.Context, caller *catalog.Caller, patience time.Duration) (string, []brain.Script, error) {
			return h.memory().Scripts(ctx, caller, patience)
		},
		Run: h.tools.RunSaved, Seen: h.gate.Approvals.LapseScripts, Changed: h.catalog.Changed,
	}
}

// forgetNote takes the passphrase, because an agent could otherwise erase what it did to a note.
func (h *hub) forgetNote(ctx context.Context, caller *catalog.Caller, note socket.NoteToForget) (any, error) {
	if _, err := h.owner.Unlock(note.Passphrase); err != nil {
		return nil, err
	}
	forgotten, err := h.memory().Forget(ctx, caller, note.Name, note.Scope)
	if err == nil {
		h.audit.WriteLater(audit.Record{Event: audit.Configured, Tool: "memory forget " + note.Name, By: "owner"})
	}
	return forgotten, err
}
