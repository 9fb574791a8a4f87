package install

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
func (f *foreign) readRules() error {
	f.readEntryRules()
	own := f.client.ruleFiles(f.client.folder)
	if f.client.name == "cursor" { // these move the settings of its CLI, but not its servers
		own = slices.Concat(own, f.client.ruleFiles(overridden("CURSOR_CONFIG_DIR", f.client.folder)),
			f.client.ruleFiles(filepath.Join(overridden("XDG_CONFIG_HOME", filepath.Join(userHome(), ".config")), "cursor")))
	}
	for _, path := range own {
		if err := f.readRuleFile(path, &f.rules); err != nil {
			return err
		}
	}
	return f.checkRestrictions(own)
}

// heed takes over what another client forbids for its own copy of the server, since it could reach this one through the hub.
func (f *foreign) heed(twin foreign) error {
	twin.tools, twin.rules = f.tools, toolRules{}
	if err := twin.readRules(); err != nil {
		return fmt.Errorf("%s would reach it through the hub, past its own settings: %w", twin.client.name, err)
	}
	for pattern, decision := range twin.rules.byPattern {
		if decision == config.Deny {
			f.rules.add(pattern, decision)
		}
	}
	for _, tool := range f.tools {
		if twin.rules.decide(tool.Name) == config.Deny {
			f.rules.add(tool.Name, config.Deny)
		}
	}
	return nil
}

func (f *foreign) readEntryRules() {
	ownName := func(listed string) string { return strings.Split(listed, "(")[0] }
	if included := f.entry.Get("[includeTools,enabled_tools].0"); included.IsArray() {
		f.rules.only = []string{}
		for _, tool := range clientfile.Strings(included) {
			f.rules.only = append(f.rules.only, ownName(tool))
		}
	}
	for _, tool := range clientfile.Strings(f.entry.Get("[excludeTools,disabled_tools].0")) {
		f.rules.add(ownName(tool), config.Deny)
	}
	if f.client.name == "gemini" && f.entry.Get("trust").Bool() {
		f.rules.otherwise = config.Allow
	}
	if f.client.name != "codex" {
		return
	}
	modes := map[string]config.Decision{"approve": config.Allow, "prompt": config.Confirm}
	f.rules.otherwise = modes[f.entry.Get("default_tools_approval_mode").Str]
	for _, tool := range f.tools {
		if mode := f.entry.Get("tools").Map()[tool.Name].Get("approval_mode").Str; modes[mode] != "" {
			f.rules.add(tool.Name, modes[mode])
		} else if mode != "" && f.rules.otherwise == config.Allow && tool.Category != catalog.Reads {
			f.rules.add(tool.Name, config.Confirm)
		}
	}
}

// ruleFiles lists the files in a folder of the client's that may hold rules or hooks.
func (c *client) ruleFiles(folder string) (paths []string) {
	for _, pattern := range map[string][]string{
		"claude-code": {"settings.json"},
		"codex":       {"config.toml", "hooks.json"},
		"gemini":      {"settings.json", "policies/*.toml"},
		"cursor":      {"cli-config.json", "cli.json", "permissions.json", "hooks.json"},
	}[c.name] {
		paths = append(paths, within(folder, pattern)...)
	}
	return paths
}

// projects returns the working folder, and the projects that the client remembers.
func (c *client) projects() []string {
	path, key := c.files[0], []string{"projects"}
	if c.name == "gemini" {
		path, key = filepath.Join(c.folder, "trustedFolders.json"), nil
	}
	here, _ := os.Getwd()
	file, err := clientfile.Open(path, c.syntax)
	if err != nil {
		return []string{here}
	}
	return append(slices.Sorted(maps.Keys(file.Get(key...).Map())), here)
}

// prefix is what the client puts before a tool's own name.
func (f *foreign) prefix() string {
	switch f.client.name {
	case "gemini":
		return "mcp_" + safeName(f.name) + "_"
	case "cursor":
		return f.name + ":"
	}
	return "mcp__" + safeName(f.name) + "__"
}

func safeName(name string) string { return regexp.MustCompile(`[^\w-]`).ReplaceAllString(name, "_") }

// namesOf returns the names by which the client may know a tool.
func (f *foreign) namesOf(tool *catalog.Tool) []string {
	names := []string{f.prefix() + tool.Name, f.prefix() + safeName(tool.Name)}
	switch f.client.name {
	case "gemini": // as its earlier releases wrote them
		names = append(names, f.name+"__"+tool.Name, tool.Name)
	case "codex":
		names = append(names, strings.ReplaceAll(names[1], "-", "_"))
	case "cursor": // for hooks
		names = append(names, "MCP:"+tool.Name)
	}
	return names
}

// addNamed adds a rule that names tools as the client does. In doubt, it is one that restricts which holds.
func (f *foreign) addNamed(rules *toolRules, pattern string, decision config.Decision) {
	if pattern == strings.TrimRight(f.prefix(), "_") {
		pattern = f.prefix() + "*"
	}
	// Patterns also hold for tools that it does not have yet.
	if own, ok := strings.CutPrefix(pattern, f.prefix()); ok {
		rules.add(own, decision)
	} else if decision != config.Allow {
		for _, own := range afterPrefix(pattern, f.prefix()) {
			rules.add(own, decision)
		}
	}
	for _, tool := range f.tools {
		isNamed := func(name string) bool {
			if decision == config.Allow { // a bare name is that of one of the client's own tools
				return name != tool.Name && match.Match(name, pattern)
			}
			return matches(name, pattern)
		}
		if rules.decide(tool.Name) != decision && slices.ContainsFunc(f.namesOf(tool), isNamed) {
			rules.add(tool.Name, decision)
		}
	}
}

func (f *foreign) readRuleFile(path string, rules *toolRules) error {
	syntax := clientfile.JSONC
	if filepath.Ext(path) == ".toml" {
		syntax = clientfile.TOML
	}
	file, err := clientfile.Open(path, syntax)
	if err != nil {
		return fmt.Errorf("its rules cannot be read: %w", err)
	}
	if f.isHooked(file.Get("hooks")) {
		return fmt.Errorf("a hook in %s watches its tools", path)
	}
	if !sameFile(path, f.file) && (f.client.name == "codex" && file.Get(f.client.servers, f.name).Exists() ||
		f.client.switchedOff(file, f.name) != "" || f.client.switchedOff(file, EntryName) != "") {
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
				f.addNamed(rules, inner, decision)
			case !narrowed:
				f.addNamed(rules, name, decision)
			case decision != config.Allow:
				f.addNamed(&conditional, name, decision)
			}
		}
	}
	for _, rule := range file.Get("rule").Array() {
		f.addPolicyRule(rule, rules, &conditional)
	}
	if len(conditional.byPattern) > 0 {
		return fmt.Errorf("a rule in %s depends on more than the tool's name", path)
	}
	return nil
}

// addPolicyRule reads a rule of Gemini CLI's policy engine.
func (f *foreign) addPolicyRule(rule gjson.Result, rules, conditional *toolRules) {
	decision := map[string]config.Decision{"allow": config.Allow, "ask_user": config.Confirm, "deny": config.Deny}[rule.Get("decision").Str]
	for key := range rule.Map() {
		if !slices.Contains([]string{"decision", "priority", "toolName", "mcpName", "denyMessage", "deny_message"}, key) {
			rules = conditional
		}
	}
	prefix, server := "", rule.Get("mcpName").Str
	if server != "" {
		prefix = f.prefix()
	}
	if server != "" && server != "*" && server != f.name || rules == conditional && decision == config.Allow {
		return
	}
	tools := clientfile.Strings(rule.Get("toolName"))
	if tools == nil {
		tools = []string{"*"}
	}
	for _, tool := range tools {
		f.addNamed(rules, prefix+tool, decision)
	}
}

// isHooked reports whether the client runs a hook on calls of the server's tools. Behind the hub it would not see them.
func (f *foreign) isHooked(hooks gjson.Result) bool {
	for event, groups := range hooks.Map() {
		if !strings.Contains(event, "Tool") && !strings.Contains(event, "MCP") && !strings.HasPrefix(event, "Permission") {
			continue
		}
		for _, group := range groups.Array() {
			matcher, err := regexp.Compile(group.Get("matcher").Str) // a lone * is no expression, and means all
			if err != nil || slices.ContainsFunc(f.tools, func(tool *catalog.Tool) bool {
				return slices.ContainsFunc(f.namesOf(tool), matcher.MatchString)
			}) {
				return true
			}
		}
	}
	return false
}
