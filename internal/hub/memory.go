package hub

import (
	"log/slog"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory"
)

func (h *hub) memoryPlan(table config.Memory) plan {
	return plan{memory.Name, table, func() catalog.Source {
		settings := memory.Settings(table)
		// Without its secret the address stays as written, so that each sync fails and says so.
		if remote, err := h.secrets.Expand(table.Remote); err == nil {
			settings.Remote = remote
		} else {
			slog.Warn("cannot read the address of memory's remote", "error", err)
		}
		return memory.New(memory.Options{Home: h.Home, Settings: settings, Log: slog.Default()})
	}}
}

func (h *hub) memory() *memory.Source {
	return h.catalog.Snapshot().Shelf(memory.Name).Source.(*memory.Source)
}
