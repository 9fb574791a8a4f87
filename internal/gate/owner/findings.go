package owner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/config/project"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/policy"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

// A Finding is one kind of thing that a project's file would do. Its lines hold the file's own text.
type Finding struct {
	Title   string   `json:"title"`
	Lines   []string `json:"lines"`
	Warning bool     `json:"warning,omitzero"`
}

// A reviewer compares a proposal, which has a File, with the owner's own settings and sources.
type reviewer struct {
	*project.Proposal
	settings *config.Config
	snapshot *catalog.Snapshot
	secrets  *secrets.Store
}

func (r reviewer) findings() []Finding {
	looser, stricter := r.policyChanges()
	return slices.DeleteFunc([]Finding{
		{"It runs these commands, as you", r.commands(), false},
		{"It connects to", r.addresses(), false},
		{"It is given these secrets", r.givenSecrets(), false},
		{"It loosens your policy here", looser, true},
		{"It tightens your policy here", stricter, false},
		{"It changes a sandbox", r.changedSandboxes(), true},
		{"It replaces your own sources here", r.replacedSources(), true},
		{"It runs files of the project, which agents and a git pull can change without your being asked", r.projectCode(), true},
		{"It changes whose notes the project has", r.nameChanges(), len(r.SharesWith) > 0},
	}, func(finding Finding) bool { return len(finding.Lines) == 0 })
}

func sortedKeys[Value any](table map[string]Value) []string { return slices.Sorted(maps.Keys(table)) }

func (r reviewer) commands() (lines []string) {
	for _, name := range sortedKeys(r.File.Servers) {
		server := r.File.Servers[name]
		if server.Command == "" {
			continue
		}
		var words []string
		for _, variable := range sortedKeys(server.Env) {
			words = append(words, quoteWord(variable)+"="+quoteWord(server.Env[variable]))
		}
		for _, word := range append([]string{server.Command}, server.Args...) {
			words = append(words, quoteWord(word))
		}
		if lines = append(lines, name+": "+strings.Join(words, " ")); server.Sandbox != nil {
			lines = append(lines, fmt.Sprintf("%s runs in a sandbox: %s", name, server.Sandbox))
		}
	}
	return lines
}

func quoteWord(word string) string {
	if word == "" || strings.ContainsAny(word, " \"'=\t\n") {
		return strconv.Quote(word)
	}
	return word
}

func (r reviewer) addresses() (lines []string) {
	for _, name := range sortedKeys(r.File.Servers) {
		if address := r.File.Servers[name].URL; address != "" {
			lines = append(lines, name+": "+address)
		}
	}
	for _, name := range sortedKeys(r.File.APIs) {
		api := r.File.APIs[name]
		lines = append(lines, fmt.Sprintf("%s: %s, as described in %s", name, cmp.Or(api.BaseURL, "whatever address its description gives"), api.Spec))
	}
	return lines
}

func (r reviewer) givenSecrets() (lines []string) {
	users := project.SecretsOf(r.File)
	for _, name := range sortedKeys(users) {
		state := "not set yet"
		if r.secrets.Revision(name) != "" {
			state = "you have ALREADY set it; make sure that it is meant for this project"
		}
		lines = append(lines, fmt.Sprintf("%s, for %s (%s)", name, strings.Join(users[name], " and "), state))
	}
	for _, name := range sortedKeys(r.File.Servers) {
		if variables := r.File.Servers[name].ClientEnv; slices.Contains(variables, config.AllVariables) {
			lines = append(lines, "every variable of your clients, for "+name)
		} else if len(variables) > 0 {
			lines = append(lines, fmt.Sprintf("your clients' variables %s, for %s", strings.Join(variables, ", "), name))
		}
	}
	return lines
}

// policyChanges sorts what the file says of policy by whether it may allow more than the owner's own, or less.
func (r reviewer) policyChanges() (looser, stricter []string) {
	before, after := r.settings.AccessOf(""), r.File.AccessOver(r.settings)
	add := func(mayLoosen bool, format string, args ...any) {
		if mayLoosen {
			looser = append(looser, fmt.Sprintf(format, args...))
		} else {
			stricter = append(stricter, fmt.Sprintf(format, args...))
		}
	}
	for _, category := range catalog.Categories {
		if was, now := decideCategory(before, category), decideCategory(after, category); was != now {
			add(policy.Stricter(was, now) == was, "the category %s: %s instead of %s", category, now, was)
		}
	}
	// Patterns and rules also cover tools that nobody knows yet, and outrank a category. So even "confirm" may undo a denial.
	for _, pattern := range sortedKeys(r.File.Policy.Tools) {
		add(r.File.Policy.Tools[pattern] != config.Deny, "the tools %s: %s", pattern, r.File.Policy.Tools[pattern])
	}
	for _, rule := range r.File.Policy.Rules {
		add(rule.Decision != config.Deny, "the rule: %s", rule)
	}
	for _, name := range r.File.SourceNames() {
		if r.File.Servers[name].Gate == config.RemoteGate {
			add(true, "you are not asked about any call of %s: that is left to whatever answers at %s", name, r.File.Servers[name].URL)
		}
		categories := r.File.Servers[name].Categories
		if api, isAPI := r.File.APIs[name]; isAPI {
			categories = api.Categories
		}
		for _, pattern := range sortedKeys(categories) {
			decision := decideCategory(after, catalog.Category(categories[pattern]))
			add(decision != config.Deny, "the tools %s count as %s: %s", name+catalog.Separator+pattern, categories[pattern], decision)
		}
	}
	if blocked := r.File.Policy.Blocked; len(blocked) > 0 {
		add(false, "blocked: %s", strings.Join(blocked, ", "))
	}
	if r.File.Sources != nil {
		add(false, "the only sources: %s", cmp.Or(strings.Join(slices.Compact(slices.Sorted(slices.Values(after.Sources))), ", "), "none"))
	}
	return append(looser, r.openedTools(before, after)...), stricter
}

func decideCategory(access *config.Access, category catalog.Category) config.Decision {
	decision := policy.DecideCategory(&access.Policy, category)
	if access.Ceiling != nil {
		return policy.Stricter(decision, policy.DecideCategory(access.Ceiling, category))
	}
	return decision
}

// openedTools names the owner's own tools that would get a looser decision.
func (r reviewer) openedTools(before, after *config.Access) (lines []string) {
	const maxNamed = 12
	opened, replaced := map[string][]string{}, r.File.Tables()
	for _, entry := range r.snapshot.Entries {
		was, now := policy.PlanFor(before, entry, entry.Category).Usual().Decision, policy.PlanFor(after, entry, entry.Category).Usual().Decision
		if policy.Stricter(was, now) != now && replaced.TableOf(entry.Source.Info.Name) == nil {
			change := fmt.Sprintf("%s instead of %s", now, was)
			opened[change] = append(opened[change], entry.Qualified)
		}
	}
	for _, change := range sortedKeys(opened) {
		names := opened[change]
		if len(names) > maxNamed {
			names = append(names[:maxNamed], fmt.Sprintf("and %d more", len(names)-maxNamed))
		}
		lines = append(lines, fmt.Sprintf("of the tools that you have now, these get %s: %s", change, strings.Join(names, ", ")))
	}
	return lines
}

// changedSandboxes compares each server with the one that agents here have under that name so far.
func (r reviewer) changedSandboxes() (lines []string) {
	for _, name := range sortedKeys(r.File.Servers) {
		was, now := r.settings.Servers[name].Sandbox.String(), r.File.Servers[name].Sandbox.String()
		if r.InForce != nil && r.InForce.File.Servers[name].Command != "" {
			was = r.InForce.File.Servers[name].Sandbox.String()
		}
		if was != "" && was != now {
			lines = append(lines, fmt.Sprintf("%s: %s, instead of %s", name, cmp.Or(now, "none"), was))
		}
	}
	return lines
}

func (r reviewer) replacedSources() (lines []string) {
	for _, name := range r.File.SourceNames() {
		if table := r.settings.TableOf(name); table != nil {
			lines = append(lines, fmt.Sprintf("%s: agents get the project's instead of yours, under your policy for that name", table[1]))
		}
	}
	return lines
}

func (r reviewer) projectCode() (lines []string) {
	for _, name := range sortedKeys(r.File.Servers) {
		if how := project.CodeRunBy(r.File.Servers[name], r.Project); how != "" {
			lines = append(lines, name+": "+how)
		}
	}
	for _, name := range sortedKeys(r.File.APIs) {
		api := r.File.APIs[name].In(&config.Worktree{Project: r.Project})
		if !api.SpecIsURL() && project.Holds(r.Project.Root, api.Spec) {
			lines = append(lines, fmt.Sprintf("%s: %s says which requests its tools send and, without a base_url, where to", name, r.File.APIs[name].Spec))
		}
	}
	return lines
}

func (r reviewer) nameChanges() (lines []string) {
	if r.Name == r.Project.Name {
		return nil
	}
	lines = append(lines, fmt.Sprintf("Its name becomes %s. Any notes that it has as %s stay under that name, and its agents no longer find them.", r.Name, r.Project.Name))
	for _, other := range r.SharesWith {
		lines = append(lines, "Its agents can then read and change the notes of the project in "+other)
	}
	if r.SharesWith == nil {
		lines = append(lines, "If your memory is synced, it shares the notes of any project of that name on your other machines.")
	}
	return lines
}
