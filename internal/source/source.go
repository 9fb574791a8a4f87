// Package source holds what the sources outside the hub, MCP servers and OpenAPI apps, have in common:
// their options, the cache of their tools, and the pause after a failure.
package source

import (
	"context"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/results"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

// Options is what all such sources of a hub share.
type Options struct {
	// Life ends every source when it ends.
	Life    context.Context
	Home    home.Dir
	Secrets *secrets.Store
	Store   *results.Store
	Catalog *catalog.Catalog
}
