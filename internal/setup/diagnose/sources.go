package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"slices"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/tools"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/tomledit"
	"github.com/vantage-mcp/vantage-mcp/internal/setup/install"
	"github.com/vantage-mcp/vantage-mcp/internal/setup/trial"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
	"github.com/vantage-mcp/vantage-mcp/internal/source/oauth"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene"
	"github.com/vantage-mcp/vantage-mcp/internal/system/network"
)

// A SourceState is the result of checking one server or API.
type SourceState struct {
	Name string `json:"name"`
	// By says how it is known: by the "hub", by a "trial", or not at all.
	By    string `json:"by,omitzero"`
	Tools int    `json:"tools"`
	Error string `json:"error,omitzero"`
}

func (c *checker) sources(ctx context.Context) []SourceState {
	names := slices.Concat(slices.Sorted(maps.Keys(c.Settings.Servers)), slices.Sorted(maps.Keys(c.Settings.APIs)))
	states := make([]SourceState, len(names))
	var trials errgroup.Group
	trials.SetLimit(trial.MaxConcurrent)
	for i, name := range names {
		trials.Go(func() error { states[i] = c.source(ctx, name); return nil })
	}
	trials.Wait() //nolint:errcheck // each trial stores its own error
	for _, state := range states {
		if state.Error != "" {
			table := tomledit.Dotted(c.Settings.TableOf(state.Name))
			fix := fmt.Sprintf("Mend what that names, or [%s] in %s; or run `vantage-mcp remove %s`.", table, c.Home.Path(config.FileName), state.Name)
			if needsClient(c.Settings.Servers[state.Name]) {
				fix += " It was tried with this shell's folder and variables, and a client's may differ."
			}
			c.fail(state.Name, fix, "%s", state.Error)
		}
	}
	return states
}

// needsClient reports whether a server starts with a client's folder or variables.
func needsClient(server config.Server) bool {
	return server.Cwd == config.ClientFolder || len(server.ClientEnv) > 0
}

// source uses the state that the hub reports, if any, and otherwise starts the source for a trial.
// A source with an OAuth login is never tried, because that would use up its refresh token.
func (c *checker) source(ctx context.Context, name string) SourceState {
	if at := slices.IndexFunc(c.status.Sources, func(source tools.SourceStatus) bool { return source.Name == name }); at >= 0 {
		if known := c.status.Sources[at]; known.State != catalog.Idle && known.State != catalog.Loading {
			return SourceState{name, "hub", known.Tools, known.Error}
		}
	}
	if (oauth.Account{Home: c.Home, Secrets: c.secrets, Name: name}).Revision() != "" {
		return SourceState{Name: name}
	}
	var tools []*catalog.Tool
	var err error
	if server, isServer := c.Settings.Servers[name]; isServer {
		server.Network = server.Network.Or(c.Settings.Network)
		tools, err = trial.Server(ctx, c.secrets, name, server)
	} else {
		api := c.Settings.APIs[name]
		api.Network = api.Network.Or(c.Settings.Network)
		tools, err = trial.API(ctx, c.Home, c.secrets, name, api)
	}
	if err != nil {
		return SourceState{name, "trial", 0, err.Error()}
	}
	return SourceState{name, "trial", len(tools), ""}
}

func (c *checker) memory(ctx context.Context) details {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	route := network.New(c.Home, c.secrets).With(c.Settings.Network)
	source := memory.New(memory.Options{Home: c.Home, Settings: memory.Settings(c.Settings.Memory), Network: route, Log: slog.New(slog.DiscardHandler)})
	defer source.Close()
	folder := source.Folder(new(catalog.Caller))
	found := fileDetails(folder)
	found["git"], _ = exec.LookPath("git")
	if report, _ := c.status.Reports[memory.Name].(map[string]any); report["error"] != nil {
		c.fail(memory.Name, "Mend the repository in "+folder+", or set another path under [memory].", "%v", report["error"])
	} else if _, err := os.ReadDir(folder); err != nil && !os.IsNotExist(err) {
		c.fail(memory.Name, "Set another path under [memory].", "%v", err)
	}
	if c.Settings.Memory.Remote == "" {
		return found
	}
	remote, err := c.secrets.Expand(c.Settings.Memory.Remote)
	if err == nil {
		err = source.CheckRemote(ctx, remote)
	}
	if found["remote_answers"] = err == nil; errors.Is(err, gitrepo.ErrNoGit) {
		c.fail(memory.Name, "Install git.", "%v", err)
	} else if err != nil {
		c.fail(memory.Name, "See that `git ls-remote` works on that address without asking, or run `vantage-mcp memory connect` with another.", "its remote does not answer: %v", err)
	}
	return found
}

// scene mentions a closed 3D host only if a client requires one, and even then nothing is broken.
func (c *checker) scene(ctx context.Context, clients []install.EntryState) any {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	source := scene.New(scene.Options{Home: c.Home, Settings: c.Settings.Scene})
	defer source.Close()
	state := source.Diagnose(ctx)
	encoded, _ := rawjson.Marshal(state)
	if missing := gjson.GetBytes(encoded, "program.error"); missing.Exists() && c.Settings.Scene.Program != "" {
		c.fail(scene.Name, missing.Get("next").Str, "%s", missing.Get("message").Str)
	}
	isOpen := gjson.GetBytes(encoded, "hosts.#(process==true)").Exists()
	if isOpen || slices.ContainsFunc(clients, func(client install.EntryState) bool {
		_, required := client.Sources()
		return slices.Contains(required, scene.Name)
	}) {
		if err := source.Ready(ctx); err != nil {
			c.add(isOpen, scene.Name, cmp.Or(failure.From(err).Next, "Open the 3D application again."), "%s", failure.From(err).Message)
		}
	}
	return state
}
