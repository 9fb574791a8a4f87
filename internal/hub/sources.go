package hub

import (
	"log/slog"
	"maps"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/source"
	"github.com/vantage-mcp/vantage-mcp/internal/source/mcpserver"
	"github.com/vantage-mcp/vantage-mcp/internal/source/openapi"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene"
)

// A spec describes a source that the settings call for.
type spec struct {
	name string
	// settings is its table in the config. The source is made anew when that changes, or a secret that it names.
	settings any
	create   func() catalog.Source
}

// specs lists the sources in the order in which agents see them.
func (h *hub) specs(settings *config.Config) (specs []spec) {
	if h.Team == nil { // the scene stays with each person's own hub
		specs = append(specs, spec{scene.Name, settings.Scene, func() catalog.Source {
			return scene.New(scene.Options{Home: h.Home, Spool: h.store.Dir, ResultBytes: h.store.Limit, Settings: settings.Scene, Changed: h.catalog.Changed})
		}})
	}
	specs = append(specs, h.memorySpec(settings.Memory, settings.Network))
	return append(specs, h.outsideSpecs(settings, settings, nil)...)
}

// outsideSpecs lists the servers and APIs of tables, which are the owner's settings or, in a worktree, a project's file.
func (h *hub) outsideSpecs(settings, tables *config.Config, worktree *config.Worktree) (specs []spec) {
	shared := h.sourceOptions(settings, worktree)
	inputs := func(name string, table any) any {
		login := shared.Account(name, tables.LoginOf(name)).Revision()
		return map[string]any{"table": table, "login": login, "network": settings.Network}
	}
	servers := mcpserver.Options{Options: shared, Starting: h.starting}
	if h.Team != nil {
		servers.MaxProcesses = func() int { return h.teamLimits().Processes }
	}
	for _, name := range slices.Sorted(maps.Keys(tables.Servers)) {
		server := tables.Servers[name]
		specs = append(specs, spec{name, inputs(name, server.In(worktree)), func() catalog.Source { return mcpserver.New(name, server, servers) }})
	}
	for _, name := range slices.Sorted(maps.Keys(tables.APIs)) {
		api := tables.APIs[name]
		specs = append(specs, spec{name, inputs(name, api), func() catalog.Source { return openapi.New(name, api, shared).Source() }})
	}
	return specs
}

func (h *hub) sourceOptions(settings *config.Config, worktree *config.Worktree) source.Options {
	return source.Options{
		Life: h.life, Home: h.Home, Secrets: h.secrets, Spool: h.store.Dir, ResultBytes: h.store.Limit, Catalog: &h.catalog,
		Network: h.network.With(settings.Network), Work: &h.work, Logins: h.logins, Worktree: worktree,
	}
}

// A configured source is one that was made from a spec.
type configured struct {
	catalog.Source
	madeFrom string
}

// applySources brings the owner's sources and those of projects up to date. The caller holds the reloader's lock.
func (h *hub) applySources(settings *config.Config) {
	h.reloader.sources = h.replaceSources(h.reloader.sources, h.specs(settings), h.catalog.SetSources)
	for _, w := range h.reloader.worktrees {
		h.applyWorktree(w)
	}
}

// replaceSources publishes the sources that the specs call for, and leaves alone each whose settings are as before.
func (h *hub) replaceSources(previous map[string]*configured, specs []spec, publish func([]catalog.Source)) map[string]*configured {
	next := map[string]*configured{}
	var sources []catalog.Source
	for _, wanted := range specs {
		table, _ := toml.Marshal(wanted.settings)
		madeFrom := string(table) + h.secrets.Revisions(string(table))
		source := previous[wanted.name]
		if source != nil && source.madeFrom == madeFrom {
			delete(previous, wanted.name)
		} else {
			if source != nil && source.Listing().Builtin { // two of these would share files
				closeSource(wanted.name, source)
				delete(previous, wanted.name)
			}
			source = &configured{wanted.create(), madeFrom}
		}
		next[wanted.name], sources = source, append(sources, source.Source)
	}
	publish(sources)
	h.closeAll(previous)
	return next
}

func (h *hub) closeSources() {
	h.reloader.mu.Lock()
	defer h.reloader.mu.Unlock()
	h.closeAll(h.reloader.sources)
	for _, w := range h.reloader.worktrees {
		h.closeAll(w.sources)
	}
	clear(h.reloader.worktrees)
}

func (h *hub) closeAll(sources map[string]*configured) {
	for name, source := range sources {
		h.work.Go(func() { closeSource(name, source) })
	}
}

func closeSource(name string, source catalog.Source) {
	if err := source.Close(); err != nil {
		slog.Warn("a source did not close cleanly", "source", name, "error", err)
	}
}
