package install

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/setup/clientfile"
	"github.com/vantage-mcp/vantage-mcp/internal/source/mcpserver"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

// Apply adds the servers to the hub, and only then takes them out of the clients.
func (plan *Import) Apply(setup Setup) (string, error) {
	var r report
	return r.withJournal(setup, func(j *journal) {
		err := config.Edit(setup.Home, func(current *config.Config, draft *config.Draft) error {
			for _, move := range plan.Moves {
				if err := move.configure(current, draft, j); err != nil {
					return err
				}
			}
			return j.write() // first, so that an import which is cut off can be repeated or undone
		})
		if err != nil {
			r.errs = append(r.errs, err, j.releaseSources(&r))
			return
		}
		for _, c := range clients() {
			for _, path := range c.files {
				if err := plan.leave(c, path, setup, j, &r); err != nil {
					r.errs = append(r.errs, fmt.Errorf("%s: %w", c.name, err))
				}
			}
		}
		r.errs = append(r.errs, j.releaseSources(&r)) // those that no client gave up after all
	})
}

// configure writes the source and its rules into the hub's config.
func (m *Move) configure(current *config.Config, draft *config.Draft, j *journal) error {
	if (current.TableOf(m.Source) != nil) != m.known || m.known && j.Sources[m.Source] == nil {
		return fmt.Errorf("the source %s was changed meanwhile; try again", m.Source)
	}
	store := secrets.New(j.home)
	// No secret of the owner's is replaced, since uninstall deletes those that import has made.
	concealed := &secrets.Concealer{Source: m.Source, InUse: func(name string) bool { return store.Revision(name) != "" }}
	isUntouched := !m.known || j.Sources[m.Source].isUntouched(m.Source, draft, store)
	if !m.known {
		m.writeServer(draft, concealed)
		j.Sources[m.Source] = &sourceRecord{Definition: m.origins[0].definition(), Secrets: concealed.Names()}
		mcpserver.Forget(j.home, m.Source)
	}
	record := j.Sources[m.Source]
	if variables := m.clientVariables(current.Servers[m.Source].ClientEnv); len(variables) > 0 {
		draft.Set([]string{"servers", m.Source, "client_env"}, variables)
	}
	for _, pattern := range slices.Sorted(maps.Keys(m.rules)) {
		draft.Set([]string{"policy", "tools", pattern}, m.rules[pattern])
		if _, isOwners := current.Policy.Tools[pattern]; !isOwners {
			record.Rules = append(record.Rules, pattern)
		}
	}
	if err := draft.Err(); err != nil {
		return err
	}
	_, err := store.SetAll(concealed)
	if isUntouched {
		record.Written = record.fingerprint(m.Source, draft, store)
	}
	return err
}

// writeServer adds the server's table, without what is private in it.
func (m *Move) writeServer(draft *config.Draft, concealed *secrets.Concealer) {
	server := m.origins[0].pinned()
	server.Headers = maps.Clone(server.Headers) // the origin's definition is that with the keys
	for _, values := range []map[string]string{server.Env, server.Headers} {
		for name, value := range values {
			values[name] = concealed.Setting(name, value)
		}
	}
	set := func(key string, value any, isSet bool) {
		if isSet {
			draft.Set([]string{"servers", m.Source, key}, value)
		}
	}
	set("command", server.Command, server.Command != "")
	set("args", concealed.Arguments(server.Args), len(server.Args) > 0)
	set("env", server.Env, len(server.Env) > 0)
	set("url", concealed.Setting("url", server.URL), server.URL != "")
	set("headers", server.Headers, len(server.Headers) > 0)
	set("cwd", server.Cwd, server.Cwd != "")
	set("roots", server.Roots, true)
	set("start_timeout", server.StartTimeout, server.StartTimeout.Duration > 0)
}

// clientVariables returns the server's client_env, with what it has from an earlier import.
func (m *Move) clientVariables(earlier []string) []string {
	variables := slices.Clone(earlier)
	for _, origin := range m.origins {
		variables = append(variables, origin.server.ClientEnv...)
		for name := range origin.deferred {
			variables = append(variables, name+"="+carrier(m.Source, name))
		}
	}
	if slices.Contains(variables, config.AllVariables) {
		variables = slices.DeleteFunc(variables, func(name string) bool { return name != config.AllVariables && !strings.Contains(name, "=") })
	}
	slices.Sort(variables)
	return slices.Compact(variables)
}

// leave takes the moved servers out of one file.
func (plan *Import) leave(c *client, path string, setup Setup, j *journal, r *report) (err error) {
	var file *clientfile.File
	var moved []movedServer
	var names []string
	for _, move := range plan.Moves {
		for _, origin := range move.origins {
			if origin.file != path {
				continue
			}
			if file == nil {
				if file, err = clientfile.Open(path, c.syntax); err == nil {
					err = c.writeEntry(file, setup)
				}
				if err != nil {
					return err
				}
			}
			at := []string{c.servers, origin.name}
			if file.Get(at...).Get("@ugly").Raw != origin.entry.Get("@ugly").Raw {
				return fmt.Errorf("%s was changed in %s meanwhile; try again", origin.name, path)
			}
			moved, names = append(moved, movedServer{origin.name, move.Source, file.Cut(at)}), append(names, origin.name)
			origin.equipEntry(file, move.Source)
		}
	}
	if file == nil {
		return nil
	}
	if err := j.save(c, file, moved); err != nil {
		return err
	}
	r.add("%s: moved %s out of %s. %s", c.name, strings.Join(names, ", "), path, c.restart)
	if setup.Allow {
		return c.allowByList(setup, j, r)
	}
	return nil
}

// equipEntry gives our entry what the server, now a source, needs from the client.
func (f *foreign) equipEntry(file *clientfile.File, source string) {
	c, carried := f.client, map[string]string{}
	for name, text := range f.deferred {
		carried[carrier(source, name)] = text
	}
	c.setVariables(file, carried)
	for _, variable := range clientfile.Strings(f.entry.Get("env_vars")) {
		file.AddItem(c.entry("env_vars"), variable)
	}
	arguments := clientfile.Strings(file.Get(c.entry("args")...))
	if only, _ := takeFlag(arguments, "only"); len(only) > 0 && !slices.Contains(only, source) {
		widened := Setup{Flags: map[string]string{"only": strings.Join(append(only, source), ",")}}
		file.Set(c.entry("args"), widened.arguments(arguments))
	}
}
