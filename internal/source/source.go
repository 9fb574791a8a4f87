// Package source holds what the sources outside the hub, MCP servers and OpenAPI apps, have in common:
// their options, the cache of their tools, the pause after a failure, and the reading of large results.
package source

import (
	"context"
	"sync"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/source/oauth"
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
	// Logins is nil unless the hub is a team's.
	Logins *oauth.TeamLogins
	// Worktree is nil unless the source is a project's.
	Worktree *config.Worktree
}

// Project returns the project whose source this is, or nil.
func (o *Options) Project() *catalog.Project {
	if o.Worktree == nil {
		return nil
	}
	return o.Worktree.Project
}

// Key returns the name under which the files of the source with that name are kept.
func (o *Options) Key(name string) string { return catalog.SourceKey(name, o.Project()) }

// Account returns where the login of the source with that name and login key is stored.
func (o *Options) Account(name string, login config.Login) oauth.Account {
	return oauth.Account{Home: o.Home, Secrets: o.Secrets, Name: name, Project: o.Project(), Team: o.Logins, Login: login}
}

// SettingsFile names the file that holds the source's table, for advice to the owner.
func (o *Options) SettingsFile() string {
	if o.Logins != nil {
		return "the " + config.FileName + " of the hub's operator"
	} else if o.Worktree == nil {
		return config.FileName
	}
	return config.ProjectFileName
}
