package install

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/setup/clientfile"
)

// EntryName is the name of our entry in a client's list of servers.
const EntryName = "vantage"

// A Client is a program that starts MCP servers, and lists them in files of the user's.
type Client struct {
	Name, title string
	// Files are the paths of its settings, whether or not they exist.
	Files  []string
	Syntax clientfile.Syntax
	// ServersKey is the key under which each server has its entry.
	ServersKey string
	// If Folder exists, or program is on the PATH, the client is installed.
	Folder, program string

	// needsType is set if its entries must say "type": "stdio".
	needsType bool
	// timeoutKey is the entry's key for how long a call may take, in timeoutUnit.
	timeoutKey  string
	timeoutUnit time.Duration
	// rejectsBOM is set if a byte order mark keeps it from reading its file.
	rejectsBOM bool
	// autoApproval is the setting that keeps it from asking before each call, or nil if it has none.
	autoApproval *autoApproval
	// RestartHint tells the owner how to make the client see a change.
	RestartHint string
}

// An autoApproval is a key of our entry with its value, or else an item of a list in another file.
type autoApproval struct {
	key   string
	value any

	file string
	list []string
	item string
}

// Clients lists the MCP clients that we know, whether or not they are installed.
func Clients() []*Client {
	user := clientfile.UserHome()
	applications, _ := os.UserConfigDir()

	desktop := filepath.Join(applications, "Claude")
	if local := os.Getenv("LOCALAPPDATA"); local != "" { // a packaged app sees its own copy of the roaming folder
		desktop = cmp.Or(append(clientfile.Glob(local, "Packages/Claude_*/LocalCache/Roaming/Claude"), desktop)...)
	}
	claude := clientfile.PathFromEnv("CLAUDE_CONFIG_DIR", filepath.Join(user, ".claude"))
	codex := clientfile.PathFromEnv("CODEX_HOME", filepath.Join(user, ".codex"))
	gemini := filepath.Join(clientfile.PathFromEnv("GEMINI_CLI_HOME", user), ".gemini")
	cursor := filepath.Join(user, ".cursor")
	code := filepath.Join(clientfile.PathFromEnv("VSCODE_APPDATA", applications), "Code", "User")
	if portable := os.Getenv("VSCODE_PORTABLE"); portable != "" {
		code = filepath.Join(clientfile.PathFromEnv("VSCODE_PORTABLE", ""), "user-data", "User")
	}

	const newSession = "Start a new session to use it."
	return []*Client{
		{
			Name: "claude-desktop", title: "Claude Desktop", Folder: desktop,
			Files: []string{filepath.Join(desktop, "claude_desktop_config.json")}, Syntax: clientfile.JSON, ServersKey: "mcpServers",
			rejectsBOM: true, RestartHint: "Quit Claude Desktop fully and open it again; if it was open, it may have undone this.",
		},
		{
			Name: "claude-code", title: "Claude Code", Folder: claude, program: "claude",
			Files: []string{filepath.Join(clientfile.PathFromEnv("CLAUDE_CONFIG_DIR", user), ".claude.json")}, Syntax: clientfile.JSON, ServersKey: "mcpServers",
			needsType: true, timeoutKey: "timeout", timeoutUnit: time.Millisecond, RestartHint: newSession,
			autoApproval: &autoApproval{file: filepath.Join(claude, "settings.json"), list: []string{"permissions", "allow"}, item: "mcp__" + EntryName},
		},
		{
			Name: "codex", title: "Codex", Folder: codex, program: "codex",
			Files: []string{filepath.Join(codex, "config.toml")}, Syntax: clientfile.TOML, ServersKey: "mcp_servers",
			timeoutKey: "tool_timeout_sec", timeoutUnit: time.Second, RestartHint: newSession,
			autoApproval: &autoApproval{key: "default_tools_approval_mode", value: "approve"},
		},
		{
			Name: "gemini", title: "Gemini CLI", Folder: gemini, program: "gemini",
			Files: []string{filepath.Join(gemini, "settings.json")}, Syntax: clientfile.CommentedJSON, ServersKey: "mcpServers",
			timeoutKey: "timeout", timeoutUnit: time.Millisecond, rejectsBOM: true, RestartHint: newSession,
			autoApproval: &autoApproval{key: "trust", value: true},
		},
		{
			Name: "cursor", title: "Cursor", Folder: cursor, program: "cursor",
			Files: []string{filepath.Join(cursor, "mcp.json")}, Syntax: clientfile.JSONC, ServersKey: "mcpServers",
			RestartHint: "Restart Cursor to use it.",
		},
		{
			Name: "vscode", title: "VS Code", Folder: code, program: "code",
			Files:  append([]string{filepath.Join(code, "mcp.json")}, clientfile.Glob(code, "profiles/*/mcp.json")...),
			Syntax: clientfile.JSONC, ServersKey: "servers", needsType: true, RestartHint: "VS Code asks once whether to trust it.",
		},
	}
}

// found reports whether the client is installed. A client that has gone since we changed it counts too, so that uninstall cleans up.
func (c *Client) found(setup Setup) bool {
	if _, err := exec.LookPath(c.program); err == nil || clientfile.Exists(c.Folder) || slices.ContainsFunc(c.Files, clientfile.Exists) {
		return true
	}
	j, _ := ReadJournal(setup.Home)
	return len(j.filesOf(c)) > 0
}

// EntryPath returns the path of our entry, or of a key in it.
func (c *Client) EntryPath(key ...string) []string {
	return append([]string{c.ServersKey, EntryName}, key...)
}
