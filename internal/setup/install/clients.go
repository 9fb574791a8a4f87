package install

import (
	"cmp"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/setup/clientfile"
)

// EntryName is what clients call us.
const EntryName = "vantage"

// A client is a program that starts MCP servers, and lists them in files of the user's.
type client struct {
	name, title string
	// files are where it looks, whether or not they exist.
	files  []string
	syntax clientfile.Syntax
	// servers is the key under which each server has its entry.
	servers string
	// folder and program show that it is installed.
	folder, program string

	// typed entries say "type": "stdio".
	typed bool
	// timeout is the entry's key for how long a call may take, in timeoutUnit.
	timeout     string
	timeoutUnit time.Duration
	// chokesOnMark is set if a byte order mark keeps it from reading its file.
	chokesOnMark bool
	// allow is what keeps it from asking before each call, if a file can say that.
	allow *allowance
	// restart is how it comes to see a change.
	restart string
}

// An allowance is a key of our entry with its value, or else an item of a list in another file.
type allowance struct {
	key   string
	value any

	file string
	list []string
	item string
}

func userHome() string {
	folder, _ := os.UserHomeDir()
	return folder
}

// overridden returns the folder that a variable names, or else the usual one.
func overridden(variable, usual string) string {
	folder, _ := filepath.Abs(cmp.Or(os.Getenv(variable), usual))
	return folder
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// within returns what matches a pattern below a folder, whose own name is no pattern.
func within(folder, pattern string) (paths []string) {
	matches, _ := fs.Glob(os.DirFS(folder), pattern)
	for _, match := range matches {
		paths = append(paths, filepath.Join(folder, match))
	}
	return paths
}

func clients() []*client {
	user := userHome()
	applications, _ := os.UserConfigDir()

	desktop := filepath.Join(applications, "Claude")
	if local := os.Getenv("LOCALAPPDATA"); local != "" { // a packaged app sees its own copy of the roaming folder
		desktop = cmp.Or(append(within(local, "Packages/Claude_*/LocalCache/Roaming/Claude"), desktop)...)
	}
	claude := overridden("CLAUDE_CONFIG_DIR", filepath.Join(user, ".claude"))
	codex := overridden("CODEX_HOME", filepath.Join(user, ".codex"))
	gemini := filepath.Join(overridden("GEMINI_CLI_HOME", user), ".gemini")
	cursor := filepath.Join(user, ".cursor")
	code := filepath.Join(overridden("VSCODE_APPDATA", applications), "Code", "User")
	if portable := os.Getenv("VSCODE_PORTABLE"); portable != "" {
		code = filepath.Join(overridden("VSCODE_PORTABLE", ""), "user-data", "User")
	}

	const newSession = "Start a new session to use it."
	return []*client{
		{
			name: "claude-desktop", title: "Claude Desktop", folder: desktop,
			files: []string{filepath.Join(desktop, "claude_desktop_config.json")}, syntax: clientfile.JSON, servers: "mcpServers",
			chokesOnMark: true, restart: "Quit Claude Desktop fully and open it again; if it was open, it may have undone this.",
		},
		{
			name: "claude-code", title: "Claude Code", folder: claude, program: "claude",
			files: []string{filepath.Join(overridden("CLAUDE_CONFIG_DIR", user), ".claude.json")}, syntax: clientfile.JSON, servers: "mcpServers",
			typed: true, timeout: "timeout", timeoutUnit: time.Millisecond, restart: newSession,
			allow: &allowance{file: filepath.Join(claude, "settings.json"), list: []string{"permissions", "allow"}, item: "mcp__" + EntryName},
		},
		{
			name: "codex", title: "Codex", folder: codex, program: "codex",
			files: []string{filepath.Join(codex, "config.toml")}, syntax: clientfile.TOML, servers: "mcp_servers",
			timeout: "tool_timeout_sec", timeoutUnit: time.Second, restart: newSession,
			allow: &allowance{key: "default_tools_approval_mode", value: "approve"},
		},
		{
			name: "gemini", title: "Gemini CLI", folder: gemini, program: "gemini",
			files: []string{filepath.Join(gemini, "settings.json")}, syntax: clientfile.CommentedJSON, servers: "mcpServers",
			timeout: "timeout", timeoutUnit: time.Millisecond, chokesOnMark: true, restart: newSession,
			allow: &allowance{key: "trust", value: true},
		},
		{
			name: "cursor", title: "Cursor", folder: cursor, program: "cursor",
			files: []string{filepath.Join(cursor, "mcp.json")}, syntax: clientfile.JSONC, servers: "mcpServers",
			restart: "Restart Cursor to use it.",
		},
		{
			name: "vscode", title: "VS Code", folder: code, program: "code",
			files:  append([]string{filepath.Join(code, "mcp.json")}, within(code, "profiles/*/mcp.json")...),
			syntax: clientfile.JSONC, servers: "servers", typed: true, restart: "VS Code asks once whether to trust it.",
		},
	}
}

// found also holds for a client that we have changed and that has gone since, so that it is cleaned up.
func (c *client) found(setup Setup) bool {
	if _, err := exec.LookPath(c.program); err == nil || exists(c.folder) || slices.ContainsFunc(c.files, exists) {
		return true
	}
	j, _ := readJournal(setup.Home)
	return len(j.filesOf(c)) > 0
}

// entry returns the path of our entry, or of a key in it.
func (c *client) entry(key ...string) []string {
	return append([]string{c.servers, EntryName}, key...)
}
