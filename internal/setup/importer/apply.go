package importer

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/setup/clientfile"
	"github.com/vantage-mcp/vantage-mcp/internal/setup/install"
	"github.com/vantage-mcp/vantage-mcp/internal/source/mcpserver"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

// Apply adds the servers to the hub, and only then takes them out of the clients.
func (plan *Plan) Apply(setup install.Setup) (string, error) {
	var r install.Report
	return r.WithJournal(setup, func(j *install.Journal) {
		err := config.Edit(setup.Home, func(current *config.Config, draft *config.Draft) error {
			for _, move := range plan.Moves {
				if err := move.configure(current, draft, j); err != nil {
					return err
				}
			}
			return j.Write() // first, so that an import which is cut off can be repeated or undone
		})
		if err != nil {
			r.Errors = append(r.Errors, err, j.RemoveUnusedSources(&r))
			return
		}
		for _, c := range install.Clients() {
			for _, path := range c.Files {
				if err := plan.removeFromClient(c, path, setup, j, &r); err != nil {
					r.Errors = append(r.Errors, fmt.Errorf("%s: %w", c.Name, err))
				}
			}
		}
		r.Errors = append(r.Errors, j.RemoveUnusedSources(&r)) // those that no client gave up after all
	})
}

// configure writes the source and its rules into the hub's config.
func (m *Move) configure(current *config.Config, draft *config.Draft, j *install.Journal) error {
	if (current.TableOf(m.Source) != nil) != m.alreadyAdded || m.alreadyAdded && j.Sources[m.Source] == nil {
		return fmt.Errorf("the source %s was changed meanwhile; try again", m.Source)
	}
	store := secrets.New(j.Home)
	// No secret of the owner's is replaced, since uninstall deletes those that import has made.
	concealed := &secrets.Concealer{Source: m.Source, InUse: func(name string) bool { return store.Revision(name) != "" }}
	isUntouched := !m.alreadyAdded || j.Sources[m.Source].IsUnchanged(m.Source, draft, store)
	if !m.alreadyAdded {
		m.writeServer(m.origins[0].withFullPaths(), draft, concealed)
		j.Sources[m.Source] = &install.SourceRecord{Definition: m.origins[0].digest(), Secrets: concealed.Names()}
		mcpserver.Forget(j.Home, m.Source)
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
		record.Written = record.Fingerprint(m.Source, draft, store)
	}
	return err
}

// writeServer adds the server's table, without what is private in it.
func (m *Move) writeServer(server config.Server, draft *config.Draft, concealed *secrets.Concealer) {
	server.Env, server.Headers = maps.Clone(server.Env), maps.Clone(server.Headers) // the origin's definition is that with the keys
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
	set("unset_env", server.UnsetEnv, len(server.UnsetEnv) > 0)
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
		variables = append(variables, origin.config.ClientEnv...)
		for name := range origin.expandedByClient {
			variables = append(variables, name+"="+forwardingVariable(m.Source, name))
		}
	}
	if slices.Contains(variables, config.AllVariables) {
		variables = slices.DeleteFunc(variables, func(name string) bool { return name != config.AllVariables && !strings.Contains(name, "=") })
	}
	slices.Sort(variables)
	return slices.Compact(variables)
}

// removeFromClient takes the moved servers out of one file.
func (plan *Plan) removeFromClient(c *install.Client, path string, setup install.Setup, j *install.Journal, r *install.Report) (err error) {
	var file *clientfile.File
	var moved []install.MovedServer
	var names []string
	for _, move := range plan.Moves {
		for _, origin := range move.origins {
			if origin.file != path {
				continue
			}
			if file == nil {
				if file, err = clientfile.Open(path, c.Syntax); err == nil {
					err = c.WriteEntry(file, setup)
				}
				if err != nil {
					return err
				}
			}
			at := []string{c.ServersKey, origin.name}
			if file.Get(at...).Get("@ugly").Raw != origin.entry.Get("@ugly").Raw {
				return fmt.Errorf("%s was changed in %s meanwhile; try again", origin.name, path)
			}
			moved, names = append(moved, install.MovedServer{Name: origin.name, Source: move.Source, Text: file.Cut(at)}), append(names, origin.name)
			origin.extendOurEntry(file, move.Source)
		}
	}
	if file == nil {
		return nil
	}
	if err := j.SaveFile(c, file, moved); err != nil {
		return err
	}
	r.Add("%s: moved %s out of %s. %s", c.Name, strings.Join(names, ", "), path, c.RestartHint)
	if setup.Allow {
		return c.AddToAllowList(setup, j, r)
	}
	return nil
}

// extendOurEntry gives our entry what the server, now a source, needs from the client.
func (s *clientServer) extendOurEntry(file *clientfile.File, source string) {
	c, forwarded := s.client, map[string]string{}
	for name, text := range s.expandedByClient {
		forwarded[forwardingVariable(source, name)] = text
	}
	c.SetVariables(file, forwarded)
	for _, variable := range clientfile.Strings(s.entry.Get("env_vars")) {
		file.AddItem(c.EntryPath("env_vars"), variable)
	}
	c.AddToOnlyFlag(file, source)
}
