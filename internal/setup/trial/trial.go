// Package trial starts a source once, outside the hub, to see whether it works and which tools it has.
package trial

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source"
	"github.com/vantage-mcp/vantage-mcp/internal/source/mcpserver"
	"github.com/vantage-mcp/vantage-mcp/internal/source/openapi"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/network"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

// MaxConcurrent bounds how many servers are started side by side.
const MaxConcurrent = 4

// Server starts a server as the hub would, with this process standing in for a client, and returns
// its tools. It needs no hub and leaves nothing in the home. Without a store, no secret is set.
func Server(ctx context.Context, store *secrets.Store, name string, server config.Server) ([]*catalog.Tool, error) {
	variables := map[string]string{}
	maps.Copy(variables, server.Env)
	maps.Copy(variables, server.VariablesFrom(os.Environ()))
	if server.Cwd == config.ClientFolder {
		server.Cwd, _ = os.Getwd()
	}
	server.Scope, server.Env, server.ClientEnv, server.Roots = config.Shared, variables, nil, false
	return try(ctx, store, func(options mcpserver.Options) catalog.Source { return mcpserver.New(name, server, options) })
}

// API is Server for an API. It reads the description, and calls nothing.
func API(ctx context.Context, dir home.Dir, store *secrets.Store, name string, api config.API) ([]*catalog.Tool, error) {
	if !api.SpecIsURL() && !filepath.IsAbs(api.Spec) && !strings.HasPrefix(api.Spec, "~") {
		api.Spec = dir.Path(api.Spec)
	}
	return try(ctx, store, func(options mcpserver.Options) catalog.Source { return openapi.New(name, api, options.Options) })
}

func try(ctx context.Context, store *secrets.Store, create func(mcpserver.Options) catalog.Source) ([]*catalog.Tool, error) {
	scratch, err := os.MkdirTemp("", "vantage-mcp-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	large, err := spool.Open(home.Dir(scratch).Path("results"))
	if err != nil {
		return nil, err
	}
	life, end := context.WithCancel(ctx)
	options := mcpserver.Options{Starting: make(chan struct{}, 1), Options: source.Options{
		Life: life, Home: home.Dir(scratch), Secrets: cmp.Or(store, secrets.New(home.Dir(scratch))), Catalog: new(catalog.Catalog),
		Work: new(sync.WaitGroup), Spool: large, ResultBytes: func() int { return config.Default().Limits.ResultBytes },
	}}
	options.Network = network.New(options.Home, options.Secrets)
	tried := create(options)
	defer options.Work.Wait()
	defer tried.Close()
	defer end()
	if err := tried.Ready(life); err != nil {
		return nil, errors.New(options.Secrets.Redact(failure.From(err).Message))
	}
	return tried.Listing().Tools, nil
}
