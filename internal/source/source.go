// Package source holds what the sources outside the hub, MCP servers and OpenAPI apps, have in common:
// their options, the cache of their tools, the pause after a failure, and the reading of large results.
package source

import (
	"context"
	"sync"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/network"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

// Options is what all such sources of a hub share.
type Options struct {
	// Life ends every source when it ends.
	Life    context.Context
	Home    home.Dir
	Secrets *secrets.Store
	Catalog *catalog.Catalog
	// Network has the hub's settings, to which a source adds its own.
	Network network.Network
	// Work counts the processes, connections and token renewals that the hub must wait for before it exits.
	Work *sync.WaitGroup
	// Spool takes the parts of a result that are longer than ResultBytes.
	Spool       *spool.Dir
	ResultBytes func() int
}
