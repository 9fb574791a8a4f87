package install

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/setup/clientfile"
)

// checkRestrictions says why a server must stay if something other than the user's own rules restricts
// it: a project, an administrator, a plugin or a subagent. The hub could not follow those as they change.
func (f *foreign) checkRestrictions(own []string) error {
	c := f.client
	files, folders := slices.Concat(c.managedFiles(), c.pluginFiles()), []string{c.folder}
	for _, project := range c.projects() {
		folder := filepath.Join(project, "."+strings.TrimSuffix(c.name, "-code"))
		files, folders = slices.Concat(files, c.ruleFiles(folder), within(folder, "settings.local.json")), append(folders, folder)
	}
	for _, path := range files {
		if slices.ContainsFunc(own, func(other string) bool { return sameFile(other, path) }) {
			continue
		}
		var rules toolRules
		if err := f.readRuleFile(path, &rules); err != nil {
			return err
		}
		if slices.ContainsFunc(slices.Collect(maps.Values(rules.byPattern)), func(d config.Decision) bool { return d != config.Allow }) {
			return fmt.Errorf("%s restricts it, and the hub has only your own rules, which hold for every project", path)
		}
	}
	for _, folder := range folders {
		for _, path := range slices.Concat(within(folder, "agents/*.md"), within(folder, "agents/*/*.md")) {
			if f.isNamedBySubagent(path) {
				return fmt.Errorf("the subagent %s names its tools, which have other names behind the hub", path)
			}
		}
	}
	return nil
}

// managedFiles lists the settings that an administrator has put on this machine.
func (c *client) managedFiles() []string {
	systemFolder := func(linux, macOS, windows string) string {
		switch runtime.GOOS {
		case "darwin":
			return filepath.Join("/Library/Application Support", macOS)
		case "windows":
			return windows
		}
		return filepath.Join("/etc", linux)
	}
	switch c.name {
	case "claude-code":
		folder := overridden("CLAUDE_CODE_MANAGED_SETTINGS_PATH", systemFolder("claude-code", "ClaudeCode", `C:\Program Files\ClaudeCode`))
		return slices.Concat(within(folder, "managed-settings.json"), within(folder, "managed-settings.d/*.json"))
	case "gemini":
		settings := overridden("GEMINI_CLI_SYSTEM_SETTINGS_PATH", filepath.Join(systemFolder("gemini-cli", "GeminiCli", `C:\ProgramData\gemini-cli`), "settings.json"))
		defaults := overridden("GEMINI_CLI_SYSTEM_DEFAULTS_PATH", filepath.Join(filepath.Dir(settings), "system-defaults.json"))
		return append(within(filepath.Dir(settings), "policies/*.toml"), settings, defaults)
	}
	return nil
}

// pluginFiles lists the files in which the client's plugins keep hooks and rules.
func (c *client) pluginFiles() (paths []string) {
	if c.name == "gemini" {
		return slices.Concat(within(c.folder, "extensions/*/hooks/hooks.json"), within(c.folder, "extensions/*/policies/*.toml"))
	}
	if c.name != "claude-code" {
		return nil
	}
	list := filepath.Join(c.folder, "plugins", "installed_plugins.json")
	installed, err := clientfile.Open(list, clientfile.JSONC)
	if err != nil {
		return []string{list} // reading it for rules reports the error
	}
	settings, err := clientfile.Open(filepath.Join(c.folder, "settings.json"), clientfile.JSONC)
	for name, copies := range installed.Get("plugins").Map() {
		if err == nil && settings.Get("enabledPlugins", name).Raw == "false" {
			continue
		}
		for _, plugin := range copies.Array() {
			folder := plugin.Get("installPath").Str
			paths = slices.Concat(paths, within(folder, "hooks/*.json"), within(folder, ".claude-plugin/plugin.json"))
		}
	}
	slices.Sort(paths)
	return paths
}

// isNamedBySubagent reports whether the settings at the top of a subagent's file allow, deny or watch the server's tools.
func (f *foreign) isNamedBySubagent(path string) bool {
	text, _ := os.ReadFile(path) // the client cannot use a file that cannot be read either
	settings, _, _ := strings.Cut(string(text), "\n---")
	server := regexp.QuoteMeta(strings.TrimRight(f.prefix(), "_"))
	return regexp.MustCompile(`\b` + server + `(?:_|[^\w-]|$)`).MatchString(settings)
}
