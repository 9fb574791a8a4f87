package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/setup/clientfile"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

// An Import is a plan to move clients' servers behind the hub.
type Import struct {
	Moves []*Move
	Stays []Stay
	// Problems are the clients' files that cannot take part.
	Problems []error
}

// A Move is one source to be. The same server in several clients becomes one.
type Move struct {
	Source string
	// Tools are the names of its tools, by what the hub will decide for them.
	Tools map[config.Decision][]string
	// Bytes is the size of the definitions that a client no longer puts in the agent's context.
	Bytes int

	origins []*foreign
	// known is set if an earlier import has added the source.
	known bool
	rules ruleSet
}

// A Stay is a server that is left where it is.
type Stay struct{ Client, Name, Reason string }

// Clients names the clients that the server leaves.
func (m *Move) Clients() (names []string) {
	for _, origin := range m.origins {
		names = append(names, origin.client.name)
	}
	return slices.Compact(names)
}

// PlanImport starts each server of the targets once, to see that it works behind the hub. It changes no file.
func PlanImport(ctx context.Context, setup Setup, targets []Target) (*Import, error) {
	j, err := readJournal(setup.Home)
	if err != nil {
		return nil, err
	}
	plan := new(Import)
	var servers, remaining []*foreign
	for _, c := range clients() {
		for _, path := range c.files {
			found, err := c.foreignServers(path, setup)
			switch {
			case !slices.ContainsFunc(targets, func(target Target) bool { return target.Name == c.name }):
				remaining = append(remaining, found...)
			case err != nil:
				plan.Problems = append(plan.Problems, fmt.Errorf("%s: %w", c.name, err))
				remaining = append(remaining, found...)
			default:
				servers = append(servers, found...)
			}
		}
	}
	var trials errgroup.Group
	trials.SetLimit(TrialsAtOnce)
	for _, f := range servers {
		if f.stays == nil {
			trials.Go(func() error { f.stays = f.try(ctx); return nil })
		}
	}
	trials.Wait() //nolint:errcheck // each keeps its own
	remaining = append(remaining, slices.DeleteFunc(slices.Clone(servers), func(f *foreign) bool { return f.stays == nil })...)
	for _, f := range servers {
		for _, twin := range remaining {
			if f.stays == nil && twin.definition() == f.definition() {
				f.stays = f.heed(*twin)
			}
		}
		if f.stays != nil {
			plan.Stays = append(plan.Stays, Stay{f.client.name, f.name, f.stays.Error()})
		} else {
			plan.add(f, setup.Settings, j)
		}
	}
	for _, move := range plan.Moves {
		move.makeRules(setup.Settings.Policy)
	}
	return plan, ctx.Err()
}

// foreignServers returns those that it has found also if none of them can move.
func (c *client) foreignServers(path string, setup Setup) (servers []*foreign, err error) {
	file, err := clientfile.Open(path, c.syntax)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(file.Get(c.servers).Map())) {
		f := &foreign{client: c, file: path, name: name, entry: file.Get(c.servers, name)}
		if !isOurs(f.entry, setup.Program) && f.entry.IsObject() {
			f.stays = cmp.Or(f.checkSwitches(file), f.translate())
			servers = append(servers, f)
		}
	}
	// A client that could not reach the hub would lose its servers.
	if obstacles := c.obstacles(file); len(servers) > 0 && len(obstacles) > 0 {
		return servers, fmt.Errorf("%s. %s", obstacles[0].Problem, obstacles[0].Fix)
	}
	if err := c.writeEntry(file, setup); len(servers) > 0 && err != nil {
		return servers, err
	}
	return servers, nil
}

func (f *foreign) checkSwitches(file *clientfile.File) error {
	if setting := f.client.switchedOff(file, f.name); setting != "" {
		return fmt.Errorf("it is switched off by %s", setting)
	}
	for project, settings := range file.Get("projects").Map() {
		if slices.ContainsFunc(settings.Get("disabledMcpServers").Array(), func(name gjson.Result) bool { return name.Str == f.name || name.Str == EntryName }) {
			return fmt.Errorf("it, or the hub, is switched off in the project %s", project)
		}
	}
	return nil
}

func (f *foreign) try(ctx context.Context) (err error) {
	if f.server.URL != "" && !slices.ContainsFunc(slices.Collect(maps.Keys(f.server.Headers)), secrets.LooksSecret) && offersLogin(ctx, f.server.URL) {
		return errors.New("its login cannot move; to log in anew, use `vantage-mcp add` and `vantage-mcp login`")
	}
	if f.tools, err = TryServer(ctx, nil, sourceName(f.name), f.forTrial()); err != nil {
		return err
	}
	return f.readRules()
}

// sourceName makes a client's name for a server fit to name a source, with room for a suffix.
func sourceName(name string) string {
	name = regexp.MustCompile(`[^\w-]+|__+`).ReplaceAllString(name, "-")
	if name = cmp.Or(strings.Trim(name[:min(len(name), 29)], "_-"), "server"); catalog.CheckSourceName(name) != nil {
		name += "-server"
	}
	return name
}

// add joins a server to the same one from another client, or else finds it a free name.
func (plan *Import) add(f *foreign, settings *config.Config, j *journal) {
	base := sourceName(f.name)
	for name, n := base, 2; ; name, n = fmt.Sprintf("%s-%d", base, n), n+1 {
		at := slices.IndexFunc(plan.Moves, func(move *Move) bool { return strings.EqualFold(move.Source, name) })
		isTaken := settings.TableOf(name) != nil
		switch {
		case at >= 0 && plan.Moves[at].origins[0].definition() == f.definition():
			plan.Moves[at].origins = append(plan.Moves[at].origins, f)
			return
		case at < 0 && (!isTaken || j.Sources[name] != nil && j.Sources[name].Definition == f.definition()):
			plan.Moves = append(plan.Moves, &Move{Source: name, origins: []*foreign{f}, known: isTaken})
			return
		}
	}
}
