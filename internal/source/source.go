// Package source holds what the sources outside the hub, MCP servers and OpenAPI apps, have in common:
// their options, the cache of their tools, the pause after a failure, and the reading of large results.
package source

import (
	"context"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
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
	// Spool takes the parts of a result that are longer than ResultBytes.
	Spool       *spool.Dir
	ResultBytes func() int
}
