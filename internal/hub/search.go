package hub

import (
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/meaning"
)

func (h *hub) applySearch(settings *config.Config) {
	folder := settings.Search.ModelFolder
	if folder != "" {
		folder = home.Absolute(folder, h.Home.Path())
	}
	h.model.Configure(meaning.Settings{Enabled: settings.Search.Meaning, Folder: folder, Network: h.network.With(settings.Network)})
}
