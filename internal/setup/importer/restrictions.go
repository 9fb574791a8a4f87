package importer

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
	"github.com/vantage-mcp/vantage-mcp/internal/setup/install"
)

// checkRestrictions says why a server must stay if something other than the user's own rules restricts
// it: a project, an administrator, a plugin or a subagent. The hub could not follow those as they change.
func (s *clientServer) checkRestrictions(own []string) error {
	c := s.client
	files, folders := slices.Concat(managedFiles(c), pluginFiles(c)), []string{c.Folder}
	for _, project := range projectsOf(c) {
		folder := filepath.Join(project, "."+strings.TrimSuffix(c.Name, "-code"))
		files, folders = slices.Concat(files, ruleFiles(c, folder), clientfile.Glob(folder, "settings.local.json")), append(folders, folder)
	}
	for _, path := range files {
		if slices.ContainsFunc(own, func(other string) bool { return clientfile.SameFile(other, path) }) {
			continue
		}
		var rules toolRules
		if err := s.readRuleFile(path, &rules); err != nil {
			return err
		}
		if slices.ContainsFunc(slices.Collect(maps.Values(rules.byPattern)), func(d config.Decision) bool { return d != config.Allow }) {
			return fmt.Errorf("%s restricts it, and the hub has only your own rules, which hold for every project", path)
		}
	}
	for _, folder := range folders {
		for _, path := range slices.Concat(clientfile.Glob(folder, "agents/*.md"), clientfile.Glob(folder, "agents/*/*.md")) {
			if s.isNamedBySubagent(path) {
				return fmt.Errorf("the subagent %s names its tools, which have other names behind the hub", path)
			}
		}
	}
	return nil
}

// managedFiles lists the settings that an administrator has put on this machine.
func managedFiles(c *install.Client) []string {
	systemFolder := func(linux, macOS, windows string) string {
		switch runtime.GOOS {
		case "darwin":
			return filepath.Join("/Library/Application Support", macOS)
		case "windows":
			return windows
		}
		return filepath.Join("/etc", linux)
	}
	switch c.Name {
	case "claude-code":
		folder := clientfile.PathFromEnv("CLAUDE_CODE_MANAGED_SETTINGS_PATH", systemFolder("claude-code", "ClaudeCode", `C:\Program Files\ClaudeCode`))
		return slices.Concat(clientfile.Glob(folder, "managed-settings.json"), clientfile.Glob(folder, "managed-settings.d/*.json"))
	case "gemini":
		settings := clientfile.PathFromEnv("GEMINI_CLI_SYSTEM_SETTINGS_PATH", filepath.Join(systemFolder("gemini-cli", "GeminiCli", `C:\ProgramData\gemini-cli`), "settings.json"))
		defaults := clientfile.PathFromEnv("GEMINI_CLI_SYSTEM_DEFAULTS_PATH", filepath.Join(filepath.Dir(settings), "system-defaults.json"))
		return append(clientfile.Glob(filepath.Dir(settings), "policies/*.toml"), settings, defaults)
	}
	return nil
}

// pluginFiles lists the files in which the client's plugins keep hooks and rules.
func pluginFiles(c *install.Client) (paths []string) {
	if c.Name == "gemini" {
		return slices.Concat(clientfile.Glob(c.Folder, "extensions/*/hooks/hooks.json"), clientfile.Glob(c.Folder, "extensions/*/policies/*.toml"))
	}
	if c.Name != "claude-code" {
		return nil
	}
	list := filepath.Join(c.Folder, "plugins", "installed_plugins.json")
	installed, err := clientfile.Open(list, clientfile.JSONC)
	if err != nil {
		return []string{list} // reading it for rules reports the error
	}
	settings, err := clientfile.Open(filepath.Join(c.Folder, "settings.json"), clientfile.JSONC)
	for name, copies := range installed.Get("plugins").Map() {
		if err == nil && settings.Get("enabledPlugins", name).Raw == "false" {
			continue
		}
		for _, plugin := range copies.Array() {
			folder := plugin.Get("installPath").Str
			paths = slices.Concat(paths, clientfile.Glob(folder, "hooks/*.json"), clientfile.Glob(folder, ".claude-plugin/plugin.json"))
		}
	}
	slices.Sort(paths)
	return paths
}

// isNamedBySubagent reports whether the settings at the top of a subagent's file allow, deny or watch the server's tools.
func (s *clientServer) isNamedBySubagent(path string) bool {
	text, _ := os.ReadFile(path) // the client cannot use a file that cannot be read either
	settings, _, _ := strings.Cut(string(text), "\n---")
	server := regexp.QuoteMeta(strings.TrimRight(s.prefix(), "_"))
	return regexp.MustCompile(`\b` + server + `(?:_|[^\w-]|$)`).MatchString(settings)
}
