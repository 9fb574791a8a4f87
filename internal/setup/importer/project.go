package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/config/project"
	"github.com/vantage-mcp/vantage-mcp/internal/setup/clientfile"
	"github.com/vantage-mcp/vantage-mcp/internal/setup/install"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

// projectFiles has, by client, the file in which a project lists its servers.
var projectFiles = map[string]string{
	"claude-code": ".mcp.json", "codex": ".codex/config.toml", "gemini": ".gemini/settings.json", "cursor": ".cursor/mcp.json", "vscode": ".vscode/mcp.json",
}

// NewProjectPlan reads the servers in a project's own files for the named clients, or for all.
// It starts none of them: those files may have come with a clone, and the owner has yet to trust what they name.
func NewProjectPlan(setup install.Setup, of *catalog.Project, clients []string) (*Plan, error) {
	text, _ := project.Read(of.Root) // writing the file reports what is wrong with it
	file, err := config.ParseProjectFile(project.Path(of.Root), text)
	if err != nil {
		return nil, err
	}
	plan, store := new(Plan), secrets.New(setup.Home)
	for _, c := range install.Clients() {
		path := filepath.Join(of.Root, projectFiles[c.Name])
		if projectFiles[c.Name] == "" || !clientfile.Exists(path) || len(clients) > 0 && !slices.Contains(clients, c.Name) {
			continue
		}
		listed, err := clientfile.Open(path, c.Syntax)
		if resolved, _ := filepath.EvalSymlinks(path); err == nil && resolved != path {
			err = fmt.Errorf("%s is reached through a link, so it may not be the project's own", path)
		}
		if err != nil {
			plan.Problems = append(plan.Problems, fmt.Errorf("%s: %w", c.Name, err))
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(listed.Get(c.ServersKey).Map())) {
			s := &clientServer{client: c, file: path, name: name, entry: listed.Get(c.ServersKey, name), project: of}
			if install.IsOurEntry(s.entry, setup.Program) || !s.entry.IsObject() {
				continue
			}
			err := cmp.Or(s.checkEnabled(listed), s.translateForProject(), s.readProjectRules())
			if err == nil {
				err = plan.addToProject(s, file, store)
			}
			if err != nil {
				plan.Skips = append(plan.Skips, Skip{c.Name, name, err.Error()})
			}
		}
	}
	return plan, nil
}

// translateForProject is translate for a file that teammates share. The workspace becomes ${project}, and
// any other variable a secret, which each of them sets.
func (s *clientServer) translateForProject() error {
	var unresolved error
	raw := variablePattern(s.client).ReplaceAllStringFunc(s.entry.Raw, func(reference string) string {
		name, _ := referenced(strings.Replace(reference, "${input:", "${", 1))
		secret := project.ShortName(s.project) + "." + name
		switch {
		case slices.Contains([]string{"workspaceFolder", "workspaceRoot", "CLAUDE_PROJECT_DIR", "PWD"}, name):
			return config.ProjectVariable
		case slices.Contains([]string{"HOME", "USERPROFILE", "PATH"}, name) || strings.Contains(reference, ":-") || secrets.CheckName(secret) != nil:
			unresolved = fmt.Errorf("only the client can fill in %s", reference)
		}
		return "${secret:" + secret + "}"
	})
	if unresolved != nil {
		return unresolved
	}
	folder := gjson.Get(raw, "cwd").Str
	raw, _ = sjson.Delete(raw, "cwd") // it may be relative here
	rewritten := *s
	rewritten.entry = gjson.Parse(raw)
	if err := rewritten.translate(); err != nil {
		return err
	}
	rewritten.config.Cwd = folder
	s.config = config.ReplaceTexts(rewritten.config, func(text string) string { return project.Portable(text, s.project.Root) })
	if s.config.Cwd == config.ProjectVariable || s.config.Cwd == "." {
		s.config.Cwd = ""
	}
	return nil
}

// readProjectRules gathers what the project's and the user's settings deny or ask about. The server's tools are not
// known, so it stays wherever a rule could be followed only by knowing them.
func (s *clientServer) readProjectRules() error {
	c := s.client
	for _, key := range []string{"includeTools", "enabled_tools", "tools"} {
		if s.entry.Get(key).Exists() {
			return fmt.Errorf("its setting %q cannot move to a project", key)
		}
	}
	s.readEntryRules()
	folder := filepath.Join(s.project.Root, "."+strings.TrimSuffix(c.Name, "-code"))
	own := slices.Concat(ruleFiles(c, c.Folder), ruleFiles(c, folder), clientfile.Glob(folder, "settings.local.json"))
	var switchedOff []string
	if user, err := clientfile.Open(c.Files[0], c.Syntax); err == nil {
		switchedOff = clientfile.Strings(user.Get("projects", s.project.Root, "disabledMcpjsonServers"))
	}
	for _, path := range own {
		if err := s.readRuleFile(path, &s.rules); err != nil {
			return err
		}
		if settings, err := clientfile.Open(path, clientfile.JSONC); err == nil {
			switchedOff = append(switchedOff, clientfile.Strings(settings.Get("disabledMcpjsonServers"))...)
			if len(settings.Get("tools", "exclude").Array()) > 0 {
				return fmt.Errorf("tools.exclude in %s may name its tools", path)
			}
		}
	}
	if slices.Contains(switchedOff, s.name) {
		return errors.New("it is switched off by disabledMcpjsonServers")
	}
	return s.checkRestrictions(own)
}

// addToProject merges a server with the same one from another client, or from an earlier run that has not finished.
func (plan *Plan) addToProject(s *clientServer, file *config.ProjectFile, store *secrets.Store) error {
	name := sourceName(s.name)
	at := slices.IndexFunc(plan.Moves, func(move *Move) bool { return strings.EqualFold(move.Source, name) })
	table := file.Tables().TableOf(name)
	switch {
	case at >= 0 && isSameServer(plan.Moves[at].origins[0].config, s.config, store):
		plan.Moves[at].origins = append(plan.Moves[at].origins, s)
	case at >= 0 || table != nil && !isSameServer(file.Servers[name], s.config, store):
		return fmt.Errorf("the project has another source named %s; rename one", name)
	default:
		plan.Moves = append(plan.Moves, &Move{Source: name, origins: []*clientServer{s}, alreadyAdded: table != nil})
	}
	return nil
}

func isSameServer(a, b config.Server, store *secrets.Store) bool {
	withSecrets := func(text string) string {
		if expanded, err := store.Expand(text); err == nil {
			return expanded
		}
		return text
	}
	first, second := clientServer{config: config.ReplaceTexts(a, withSecrets)}, clientServer{config: config.ReplaceTexts(b, withSecrets)}
	return first.digest() == second.digest()
}

// WriteProjectFile adds the servers to the project's file, with what their clients deny or ask about. No client's file changes.
func (plan *Plan) WriteProjectFile(setup install.Setup, of *catalog.Project) error {
	store := secrets.New(setup.Home)
	return project.Edit(setup.Home, of.Root, func(current *config.Config, draft *config.Draft) error {
		for _, move := range plan.Moves {
			if (current.TableOf(move.Source) != nil) != move.alreadyAdded {
				return fmt.Errorf("the source %s was changed meanwhile; try again", move.Source)
			}
			concealed := &secrets.Concealer{Source: project.ShortName(of) + "." + move.Source, InUse: func(name string) bool {
				return store.Revision(name) != "" || draft.Mentions("${secret:"+name+"}")
			}}
			if !move.alreadyAdded {
				move.writeServer(move.origins[0].config, draft, concealed)
				if variables := move.clientVariables(nil); len(variables) > 0 {
					draft.Set([]string{"servers", move.Source, "client_env"}, variables)
				}
			}
			// What one person allows is not for the whole team to inherit.
			rules := move.clientPatterns()
			maps.DeleteFunc(rules, func(_ string, decision config.Decision) bool { return decision == config.Allow })
			letStrictestWin(rules, current.Policy.Tools)
			for _, pattern := range slices.Sorted(maps.Keys(rules)) {
				draft.Set([]string{"policy", "tools", pattern}, stricter(rules[pattern], current.Policy.Tools[pattern]))
			}
			if err := draft.Err(); err != nil {
				return err
			}
			if _, err := store.SetAll(concealed); err != nil {
				return err
			}
		}
		return nil
	})
}

// LeaveProjectClients takes a server that works behind the hub out of the project's files for its clients.
func (m *Move) LeaveProjectClients(setup install.Setup) (string, error) {
	var r install.Report
	return r.WithJournal(setup, func(j *install.Journal) {
		for _, origin := range m.origins {
			if err := origin.leaveProjectFile(j); err != nil {
				r.Errors = append(r.Errors, fmt.Errorf("%s is still in %s too: %w", origin.name, origin.file, err))
			} else {
				r.Add("%s: moved %s out of %s. %s", origin.client.Name, origin.name, origin.file, origin.client.RestartHint)
			}
		}
	})
}

func (s *clientServer) leaveProjectFile(j *install.Journal) error {
	c := s.client
	user, err := clientfile.Open(c.Files[0], c.Syntax)
	if err != nil {
		return err
	}
	if ours := user.Get(c.EntryPath()...); !ours.Exists() || len(c.Obstacles(user)) > 0 || strings.Contains(ours.Get("args").Raw, "--only") {
		return fmt.Errorf("the client would not reach it through the hub; run `vantage-mcp install %s --only \"\"`, and then this again", c.Name)
	}
	file, err := clientfile.Open(s.file, c.Syntax)
	if err != nil {
		return err
	}
	if file.Get(c.ServersKey, s.name).Get("@ugly").Raw != s.entry.Get("@ugly").Raw {
		return errors.New("it was changed meanwhile; try again")
	}
	file.Remove([]string{c.ServersKey, s.name})
	if _, err := j.BackUp(c, file); err != nil {
		return err
	}
	return file.Save()
}
