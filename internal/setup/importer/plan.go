// Package importer moves the MCP servers that clients have behind the hub.
//
// plan.go tries each server and decides which can move, and apply.go moves them. server.go translates a client's
// entry into the hub's config. rules.go and restrictions.go read what the client allows, and policy.go turns that
// into the hub's policy. project.go does all this for the servers in a project's own files. Package install undoes an import.
package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/setup/clientfile"
	"github.com/vantage-mcp/vantage-mcp/internal/setup/install"
	"github.com/vantage-mcp/vantage-mcp/internal/setup/trial"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

// A Plan says how to move clients' servers behind the hub.
type Plan struct {
	Moves []*Move
	Skips []Skip
	// Problems are the clients' files that cannot take part.
	Problems []error
}

// A Move is one source that the import will add. The same server in several clients becomes one.
type Move struct {
	Source string
	// Tools are the names of its tools, by what the hub will decide for them.
	Tools map[config.Decision][]string
	// Bytes is the size of the definitions that a client no longer puts in the agent's context.
	Bytes int

	origins []*clientServer
	// alreadyAdded is set if an earlier import has added the source.
	alreadyAdded bool
	rules        ruleSet
}

// A Skip is a server that is left where it is.
type Skip struct{ Client, Name, Reason string }

// Clients names the clients that the server leaves.
func (m *Move) Clients() (names []string) {
	for _, origin := range m.origins {
		names = append(names, origin.client.Name)
	}
	return slices.Compact(names)
}

// NewPlan starts each server of the targets once, to see that it works behind the hub. It changes no file.
func NewPlan(ctx context.Context, setup install.Setup, targets []install.Target) (*Plan, error) {
	j, err := install.ReadJournal(setup.Home)
	if err != nil {
		return nil, err
	}
	plan := new(Plan)
	var servers, remaining []*clientServer
	for _, c := range install.Clients() {
		for _, path := range c.Files {
			found, err := serversIn(c, path, setup)
			switch {
			case !slices.ContainsFunc(targets, func(target install.Target) bool { return target.Name == c.Name }):
				remaining = append(remaining, found...)
			case err != nil:
				plan.Problems = append(plan.Problems, fmt.Errorf("%s: %w", c.Name, err))
				remaining = append(remaining, found...)
			default:
				servers = append(servers, found...)
			}
		}
	}
	var trials errgroup.Group
	trials.SetLimit(trial.MaxConcurrent)
	for _, s := range servers {
		if s.cannotMove == nil {
			trials.Go(func() error { s.cannotMove = s.try(ctx); return nil })
		}
	}
	trials.Wait() //nolint:errcheck // each trial stores its own error
	remaining = append(remaining, slices.DeleteFunc(slices.Clone(servers), func(s *clientServer) bool { return s.cannotMove == nil })...)
	for _, s := range servers {
		for _, duplicate := range remaining {
			if s.cannotMove == nil && duplicate.digest() == s.digest() {
				s.cannotMove = s.addDenialsFrom(*duplicate)
			}
		}
		if s.cannotMove != nil {
			plan.Skips = append(plan.Skips, Skip{s.client.Name, s.name, s.cannotMove.Error()})
		} else {
			plan.add(s, setup.Settings, j)
		}
	}
	for _, move := range plan.Moves {
		move.makeRules(setup.Settings.Policy)
	}
	return plan, ctx.Err()
}

// serversIn returns the servers in one of a client's files, other than ours. It returns them even with an error, which means that none can move.
func serversIn(c *install.Client, path string, setup install.Setup) (servers []*clientServer, err error) {
	file, err := clientfile.Open(path, c.Syntax)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(file.Get(c.ServersKey).Map())) {
		s := &clientServer{client: c, file: path, name: name, entry: file.Get(c.ServersKey, name)}
		if !install.IsOurEntry(s.entry, setup.Program) && s.entry.IsObject() {
			s.cannotMove = cmp.Or(s.checkEnabled(file), s.translate())
			servers = append(servers, s)
		}
	}
	// A client that could not reach the hub would lose its servers.
	if obstacles := c.Obstacles(file); len(servers) > 0 && len(obstacles) > 0 {
		return servers, fmt.Errorf("%s. %s", obstacles[0].Problem, obstacles[0].Fix)
	}
	if err := c.WriteEntry(file, setup); len(servers) > 0 && err != nil {
		return servers, err
	}
	return servers, nil
}

func (s *clientServer) checkEnabled(file *clientfile.File) error {
	if setting := s.client.DisabledBy(file, s.name); setting != "" {
		return fmt.Errorf("it is switched off by %s", setting)
	}
	for project, settings := range file.Get("projects").Map() {
		if slices.ContainsFunc(settings.Get("disabledMcpServers").Array(), func(name gjson.Result) bool { return name.Str == s.name || name.Str == install.EntryName }) {
			return fmt.Errorf("it, or the hub, is switched off in the project %s", project)
		}
	}
	return nil
}

func (s *clientServer) try(ctx context.Context) (err error) {
	if s.config.URL != "" && !slices.ContainsFunc(slices.Collect(maps.Keys(s.config.Headers)), secrets.LooksSecret) && offersLogin(ctx, s.config.URL) {
		return errors.New("its login cannot move; to log in anew, use `vantage-mcp add` and `vantage-mcp login`")
	}
	if s.tools, err = trial.Server(ctx, nil, sourceName(s.name), s.forTrial()); err != nil {
		return err
	}
	return s.readRules()
}

// sourceName makes a client's name for a server fit to name a source, with room for a suffix.
func sourceName(name string) string {
	name = regexp.MustCompile(`[^\w-]+|__+`).ReplaceAllString(name, "-")
	if name = cmp.Or(strings.Trim(name[:min(len(name), 29)], "_-"), "server"); catalog.CheckSourceName(name) != nil {
		name += "-server"
	}
	return name
}

// add merges a server with the same server from another client, or else adds it under a free name.
func (plan *Plan) add(s *clientServer, settings *config.Config, j *install.Journal) {
	base := sourceName(s.name)
	for name, n := base, 2; ; name, n = fmt.Sprintf("%s-%d", base, n), n+1 {
		at := slices.IndexFunc(plan.Moves, func(move *Move) bool { return strings.EqualFold(move.Source, name) })
		isTaken := settings.TableOf(name) != nil
		switch {
		case at >= 0 && plan.Moves[at].origins[0].digest() == s.digest():
			plan.Moves[at].origins = append(plan.Moves[at].origins, s)
			return
		case at < 0 && (!isTaken || j.Sources[name] != nil && j.Sources[name].Definition == s.digest()):
			plan.Moves = append(plan.Moves, &Move{Source: name, origins: []*clientServer{s}, alreadyAdded: isTaken})
			return
		}
	}
}

// offersLogin reports whether a server takes OAuth. It may answer without, and yet do more for a client that has logged in.
func offersLogin(ctx context.Context, address string) bool {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	server, err := url.Parse(address)
	if err != nil {
		return false
	}
	for _, suffix := range []string{strings.TrimSuffix(server.Path, "/"), ""} {
		metadata := url.URL{Scheme: server.Scheme, Host: server.Host, Path: "/.well-known/oauth-protected-resource" + suffix}
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, metadata.String(), nil)
		if response, err := http.DefaultClient.Do(request); err == nil {
			response.Body.Close()
			if response.StatusCode == http.StatusOK && strings.Contains(response.Header.Get("Content-Type"), "json") {
				return true
			}
		}
	}
	return false
}
