package importer

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/match"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/setup/clientfile"
	"github.com/vantage-mcp/vantage-mcp/internal/setup/install"
)

var strictness = []config.Decision{"", config.Allow, config.Confirm, config.Deny}

func stricter(a, b config.Decision) config.Decision {
	return strictness[max(slices.Index(strictness, a), slices.Index(strictness, b))]
}

// toolRules are what a client's settings say of one server's tools.
type toolRules struct {
	// byPattern is for the tools' own names. Of the patterns that match, the strictest holds.
	byPattern map[string]config.Decision
	// otherwise holds for a tool that none matches.
	otherwise config.Decision
	// only, unless it is nil, lists the tools that exist.
	only []string
}

func (r *toolRules) add(pattern string, decision config.Decision) {
	if r.byPattern == nil {
		r.byPattern = map[string]config.Decision{}
	}
	r.byPattern[pattern] = stricter(r.byPattern[pattern], decision)
}

// decide returns "" where the client has no rule.
func (r *toolRules) decide(tool string) (decision config.Decision) {
	if r.only != nil && !slices.Contains(r.only, tool) {
		return config.Deny
	}
	for pattern, ruled := range r.byPattern {
		if matches(tool, pattern) {
			decision = stricter(decision, ruled)
		}
	}
	return cmp.Or(decision, r.otherwise)
}

// readRules gathers the client's rules for a server whose tools are known, or says why they cannot move.
func (s *clientServer) readRules() error {
	s.readEntryRules()
	own := ruleFiles(s.client, s.client.Folder)
	if s.client.Name == "cursor" { // these move the settings of its CLI, but not its servers
		own = slices.Concat(own, ruleFiles(s.client, clientfile.PathFromEnv("CURSOR_CONFIG_DIR", s.client.Folder)),
			ruleFiles(s.client, filepath.Join(clientfile.PathFromEnv("XDG_CONFIG_HOME", filepath.Join(clientfile.UserHome(), ".config")), "cursor")))
	}
	for _, path := range own {
		if err := s.readRuleFile(path, &s.rules); err != nil {
			return err
		}
	}
	return s.checkRestrictions(own)
}

// addDenialsFrom adds what another client denies for its own copy of the server, since that client could reach this copy through the hub.
func (s *clientServer) addDenialsFrom(duplicate clientServer) error {
	duplicate.tools, duplicate.rules = s.tools, toolRules{}
	if err := duplicate.readRules(); err != nil {
		return fmt.Errorf("%s would reach it through the hub, past its own settings: %w", duplicate.client.Name, err)
	}
	for pattern, decision := range duplicate.rules.byPattern {
		if decision == config.Deny {
			s.rules.add(pattern, decision)
		}
	}
	for _, tool := range s.tools {
		if duplicate.rules.decide(tool.Name) == config.Deny {
			s.rules.add(tool.Name, config.Deny)
		}
	}
	return nil
}

func (s *clientServer) readEntryRules() {
	ownName := func(listed string) string { return strings.Split(listed, "(")[0] }
	if included := s.entry.Get("[includeTools,enabled_tools].0"); included.IsArray() {
		s.rules.only = []string{}
		for _, tool := range clientfile.Strings(included) {
			s.rules.only = append(s.rules.only, ownName(tool))
		}
	}
	for _, tool := range clientfile.Strings(s.entry.Get("[excludeTools,disabled_tools].0")) {
		s.rules.add(ownName(tool), config.Deny)
	}
	if s.client.Name == "gemini" && s.entry.Get("trust").Bool() {
		s.rules.otherwise = config.Allow
	}
	if s.client.Name != "codex" {
		return
	}
	modes := map[string]config.Decision{"approve": config.Allow, "prompt": config.Confirm}
	s.rules.otherwise = modes[s.entry.Get("default_tools_approval_mode").Str]
	for _, tool := range s.tools {
		if mode := s.entry.Get("tools").Map()[tool.Name].Get("approval_mode").Str; modes[mode] != "" {
			s.rules.add(tool.Name, modes[mode])
		} else if mode != "" && s.rules.otherwise == config.Allow && tool.Category != catalog.Reads {
			s.rules.add(tool.Name, config.Confirm)
		}
	}
}

// ruleFiles lists the files in a folder of the client's that may hold rules or hooks.
func ruleFiles(c *install.Client, folder string) (paths []string) {
	for _, pattern := range map[string][]string{
		"claude-code": {"settings.json"},
		"codex":       {"config.toml", "hooks.json"},
		"gemini":      {"settings.json", "policies/*.toml"},
		"cursor":      {"cli-config.json", "cli.json", "permissions.json", "hooks.json"},
	}[c.Name] {
		paths = append(paths, clientfile.Glob(folder, pattern)...)
	}
	return paths
}

// projectsOf returns the working folder, and the projects that the client remembers.
func projectsOf(c *install.Client) []string {
	path, key := c.Files[0], []string{"projects"}
	if c.Name == "gemini" {
		path, key = filepath.Join(c.Folder, "trustedFolders.json"), nil
	}
	here, _ := os.Getwd()
	file, err := clientfile.Open(path, c.Syntax)
	if err != nil {
		return []string{here}
	}
	return append(slices.Sorted(maps.Keys(file.Get(key...).Map())), here)
}

// prefix is what the client puts before a tool's own name.
func (s *clientServer) prefix() string {
	switch s.client.Name {
	case "gemini":
		return "mcp_" + safeName(s.name) + "_"
	case "cursor":
		return s.name + ":"
	}
	return "mcp__" + safeName(s.name) + "__"
}

func safeName(name string) string { return regexp.MustCompile(`[^\w-]`).ReplaceAllString(name, "_") }

// namesOf returns the names by which the client may know a tool.
func (s *clientServer) namesOf(tool *catalog.Tool) []string {
	names := []string{s.prefix() + tool.Name, s.prefix() + safeName(tool.Name)}
	switch s.client.Name {
	case "gemini": // as its earlier releases wrote them
		names = append(names, s.name+"__"+tool.Name, tool.Name)
	case "codex":
		names = append(names, strings.ReplaceAll(names[1], "-", "_"))
	case "cursor": // for hooks
		names = append(names, "MCP:"+tool.Name)
	}
	return names
}

// addNamed adds a rule that names tools as the client does. Where a name is ambiguous, a rule that restricts applies and one that allows does not.
func (s *clientServer) addNamed(rules *toolRules, pattern string, decision config.Decision) {
	if pattern == strings.TrimRight(s.prefix(), "_") {
		pattern = s.prefix() + "*"
	}
	// Patterns also hold for tools that it does not have yet.
	if own, ok := strings.CutPrefix(pattern, s.prefix()); ok {
		rules.add(own, decision)
	} else if decision != config.Allow {
		for _, own := range afterPrefix(pattern, s.prefix()) {
			rules.add(own, decision)
		}
	}
	for _, tool := range s.tools {
		isNamed := func(name string) bool {
			if decision == config.Allow { // a bare name is that of one of the client's own tools
				return name != tool.Name && match.Match(name, pattern)
			}
			return matches(name, pattern)
		}
		if rules.decide(tool.Name) != decision && slices.ContainsFunc(s.namesOf(tool), isNamed) {
			rules.add(tool.Name, decision)
		}
	}
}

func (s *clientServer) readRuleFile(path string, rules *toolRules) error {
	syntax := clientfile.JSONC
	if filepath.Ext(path) == ".toml" {
		syntax = clientfile.TOML
	}
	file, err := clientfile.Open(path, syntax)
	if err != nil {
		return fmt.Errorf("its rules cannot be read: %w", err)
	}
	if s.isHooked(file.Get("hooks")) {
		return fmt.Errorf("a hook in %s watches its tools", path)
	}
	if !clientfile.SameFile(path, s.file) && (s.client.Name == "codex" && file.Get(s.client.ServersKey, s.name).Exists() ||
		s.client.DisabledBy(file, s.name) != "" || s.client.DisabledBy(file, install.EntryName) != "") {
		return fmt.Errorf("%s has settings of its own for it, or for us", path)
	}
	var conditional toolRules
	for list, decision := range map[string]config.Decision{
		"permissions.allow": config.Allow, "permissions.ask": config.Confirm, "permissions.deny": config.Deny,
		"tools.allowed": config.Allow, "tools.exclude": config.Deny, "mcpAllowlist": config.Allow,
	} {
		for _, pattern := range clientfile.Strings(file.Get(strings.Split(list, ".")...)) {
			switch name, inner, narrowed := strings.Cut(strings.TrimSuffix(pattern, ")"), "("); {
			case name == "Mcp":
				s.addNamed(rules, inner, decision)
			case !narrowed:
				s.addNamed(rules, name, decision)
			case decision != config.Allow:
				s.addNamed(&conditional, name, decision)
			}
		}
	}
	for _, rule := range file.Get("rule").Array() {
		s.addPolicyRule(rule, rules, &conditional)
	}
	if len(conditional.byPattern) > 0 {
		return fmt.Errorf("a rule in %s depends on more than the tool's name", path)
	}
	return nil
}

// addPolicyRule reads a rule of Gemini CLI's policy engine.
func (s *clientServer) addPolicyRule(rule gjson.Result, rules, conditional *toolRules) {
	decision := map[string]config.Decision{"allow": config.Allow, "ask_user": config.Confirm, "deny": config.Deny}[rule.Get("decision").Str]
	for key := range rule.Map() {
		if !slices.Contains([]string{"decision", "priority", "toolName", "mcpName", "denyMessage", "deny_message"}, key) {
			rules = conditional
		}
	}
	prefix, server := "", rule.Get("mcpName").Str
	if server != "" {
		prefix = s.prefix()
	}
	if server != "" && server != "*" && server != s.name || rules == conditional && decision == config.Allow {
		return
	}
	tools := clientfile.Strings(rule.Get("toolName"))
	if tools == nil {
		tools = []string{"*"}
	}
	for _, tool := range tools {
		s.addNamed(rules, prefix+tool, decision)
	}
}

// isHooked reports whether the client runs a hook on calls of the server's tools. Behind the hub it would not see them.
func (s *clientServer) isHooked(hooks gjson.Result) bool {
	for event, groups := range hooks.Map() {
		if !strings.Contains(event, "Tool") && !strings.Contains(event, "MCP") && !strings.HasPrefix(event, "Permission") {
			continue
		}
		for _, group := range groups.Array() {
			matcher, err := regexp.Compile(group.Get("matcher").Str) // a lone * is no expression, and means all
			// A project's server has not been started, so any matcher that could mean one of its tools counts.
			mayWatch := s.project != nil && err == nil && (matcher.MatchString(s.prefix()+"tool") || strings.Contains(strings.ToLower(matcher.String()), "mcp"))
			if err != nil || mayWatch || slices.ContainsFunc(s.tools, func(tool *catalog.Tool) bool {
				return slices.ContainsFunc(s.namesOf(tool), matcher.MatchString)
			}) {
				return true
			}
		}
	}
	return false
}
