package where

import (
	"slices"
	"strings"
)

// protected are the files and folders whose content git, a client or this program runs, or takes as permission.
var protected = []string{
	".git", ".gitconfig", ".githooks", ".husky", ".vantage-mcp.toml",
	".mcp.json", "mcp.json", "mcp_config.json", "mcp-config.json", "mcp_settings.json", "cline_mcp_settings.json", "claude_desktop_config.json",
	".claude", ".claude.json", ".codex", ".gemini", ".cursor", ".vscode", ".devcontainer", ".idea", ".zed", ".windsurf", ".codeium",
	".continue", ".cline", ".roo", ".kiro", ".copilot", ".amazonq", ".opencode", "opencode.json", "opencode.jsonc",
}

// passesProtected reports whether a path has a protected name in it that the folded pattern does not spell out.
func passesProtected(path, pattern string) bool {
	return slices.ContainsFunc(namesIn(path), func(name string) bool {
		name = fold(plainName(name))
		return (slices.Contains(protected, name) || strings.HasSuffix(name, ".code-workspace")) && !slices.Contains(namesIn(pattern), name)
	})
}

func namesIn(path string) []string {
	return strings.FieldsFunc(path, func(letter rune) bool { return letter == '/' || letter == '\\' })
}

// plainName drops what Windows, or a server that trims its arguments, ignores at the end of a name.
func plainName(name string) string {
	name, _, _ = strings.Cut(name, ":")
	return strings.TrimRight(name, ". \t\r\n\"'")
}
