package e2e

import (
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

var allClients = []string{"claude-desktop", "claude-code", "codex", "gemini", "cursor", "vscode"}

func applications() string {
	if runtime.GOOS == "darwin" {
		return "Library/Application Support"
	}
	return ".config"
}

func readUserFile(p *testkit.Product, name string) string {
	text, _ := os.ReadFile(filepath.Join(p.User, name))
	return string(text)
}

// userFiles maps everything in the scratch user's folder, except our home, to its mode and content.
func userFiles(p *testkit.Product) map[string]string {
	files := map[string]string{}
	filepath.WalkDir(p.User, func(path string, entry fs.DirEntry, err error) error { //nolint:errcheck // what is missed shows as a difference
		if err != nil || path == p.Home {
			return fs.SkipDir
		}
		info, _ := entry.Info()
		text, _ := os.ReadFile(path)
		if !strings.HasSuffix(path, ".record") {
			files[strings.TrimPrefix(path, p.User)] = info.Mode().String() + " " + string(text)
		}
		return nil
	})
	return files
}

func wantFiles(t *testing.T, p *testkit.Product, when string, want map[string]string) {
	t.Helper()
	got := userFiles(p)
	for _, name := range slices.Concat(slices.Collect(maps.Keys(got)), slices.Collect(maps.Keys(want))) {
		if got[name] != want[name] {
			t.Fatalf("%s, %s is\n%q, not\n%q", when, name, got[name], want[name])
		}
	}
}

func TestInstallAndUninstallGiveEveryFileBack(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	code := applications() + "/Code/User/mcp.json"
	p.WriteFile(code, "{\r\n\t// note\r\n\t\"servers\": {\r\n\t\t\"a\": {\"command\": \"a\", \"env\": {\"KEY\": \"hunter2\"}},\r\n\t},\r\n}")
	p.WriteFile(applications()+"/Code/User/profiles/-1a/mcp.json", "")
	p.WriteFile(".claude.json", "\uFEFF"+`{"id":725653563933458432,"primaryApiKey":"hunter2","mcpServers":{ }}`)
	p.WriteFile(".codex/config.toml", "# mine\nmodel = 'x'")
	shared := p.WriteFile("dotfiles/gemini.json", "{\n  // mine\n  \"ui\": {}\n}\n")
	if os.Mkdir(filepath.Join(p.User, ".gemini"), 0o755) != nil || os.Symlink(shared, filepath.Join(p.User, ".gemini/settings.json")) != nil || os.Chmod(shared, 0o644) != nil {
		t.Fatal("cannot make the link")
	}
	before := userFiles(p)
	install := append([]string{"install", "--allow", "--surface", "code", "--only", "memory,scene", "--require", "scene"}, allClients...)

	preview := p.Run(append(install, "--dry-run")...)
	wantText(t, preview, "+[mcp_servers.vantage]", `"mcp__vantage"`)
	wantNoText(t, preview, "hunter2")
	wantFiles(t, p, "after a dry run", before)
	wantAbsent(t, p.Home)

	wantText(t, p.Run(install...), "Connected", "Python engine is ready", "vantage-mcp passphrase")
	installed := userFiles(p)
	entry := gjson.Get(strings.TrimPrefix(readUserFile(p, ".claude.json"), "\uFEFF"), "mcpServers.vantage")
	wantEqual(t, "the arguments", strings.Join(strings.Fields(entry.Get("args").Raw), ""), `["--stdio","--only","memory,scene","--require","scene","--surface","code"]`)
	wantText(t, readUserFile(p, ".claude.json"), "725653563933458432")
	wantText(t, readUserFile(p, code), "// note\r\n", "\r\n\t\t\"vantage\": {\r\n\t\t\t\"type\": \"stdio\",\r\n")
	wantText(t, readUserFile(p, applications()+"/Code/User/profiles/-1a/mcp.json"), "--stdio")
	wantText(t, readUserFile(p, ".codex/config.toml"), "tool_timeout_sec = 600", "default_tools_approval_mode = 'approve'")
	wantText(t, installed["/dotfiles/gemini.json"], "-rw-r--r--", "// mine", `"trust": true`)
	wantNoText(t, strings.Join(slices.Collect(maps.Values(installed)), ""), strings.TrimSpace(p.Run("token")))
	backups, _ := filepath.Glob(filepath.Join(p.Home, "backups/claude-code/*.claude.json"))
	if info, err := os.Stat(strings.Join(backups, "")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the backups are %q (%v)", backups, err)
	}

	p.Run(install...)
	wantText(t, p.Run(append([]string{"install"}, allClients...)...), "already in")
	wantFiles(t, p, "after installing again", installed)
	p.Run("install", "claude-code", "--only", "", "--require", "")
	wantEqual(t, "the arguments", gjson.Get(strings.TrimPrefix(readUserFile(p, ".claude.json"), "\uFEFF"), "mcpServers.vantage.args").Raw, `["--stdio", "--surface", "code"]`)

	p.Run(append([]string{"uninstall"}, allClients...)...)
	wantFiles(t, p, "after uninstalling", before)
	wantText(t, p.Run("uninstall", "codex"), "was not installed")
}

func TestInstalledClientsConnect(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	p.Home = filepath.Join(p.User, "a home of its own")
	wantInstallConnects(t, p)

	// What a client writes after us stays.
	agents, before := p.PrepareAgents(), readUserFile(p, ".codex/config.toml")
	p.Run("install", "codex")
	p.Output(agents.Codex, "mcp", "add", "other", "--", "x")
	p.Run("install", "codex")
	p.Run("uninstall", "codex", "claude-code")
	wantEqual(t, "Codex's file", readUserFile(p, ".codex/config.toml"), before+"\n[mcp_servers.other]\ncommand = \"x\"\n")
}

// wantInstallConnects installs into the real clients, and sees each connect to one hub.
func wantInstallConnects(t *testing.T, p *testkit.Product) {
	t.Helper()
	agents := p.PrepareAgents()
	p.Run("install", "--allow", "claude-code", "codex", "gemini")
	wantText(t, p.Output(agents.Claude, "mcp", "list"), "vantage: ", "Connected")
	listed := p.Output(agents.Gemini, "mcp", "list")
	wantText(t, listed, "vantage: ", "- Connected")
	wantNoText(t, listed, "Unrecognized", "Invalid")
	wantEqual(t, "a script through Codex", p.CallThroughCodex(agents.Codex, "vantage", "execute", `{"code":"6 * 7"}`).Get("result").Int(), 42)
	wantEqual(t, "hubs", len(p.Hubs()), 1)
}

func TestInstallLeavesAloneWhatItCannotRead(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	p.WriteFile(".cursor/mcp.json", `{"mcpServers":{"a":`)
	p.WriteFile(".codex/config.toml", "[a]\n[a]\n")
	p.WriteFile(".claude.json", `{"mcpServers":{"vantage":{"command":"vantage-mcp-server"}}}`)
	if err := os.Chmod(p.WriteFile(".gemini/settings.json", "{}"), 0o400); err != nil {
		t.Fatal(err)
	}
	before := userFiles(p)
	outcome := p.Try("", "install", "cursor", "codex", "claude-code", "gemini")
	wantEqual(t, "the status", outcome.Status, 1)
	wantText(t, outcome.Stderr, "mcp.json: line 1", "config.toml: line 2", "another server named", "read-only", `"vantage": {`, "[mcp_servers.vantage]")
	for flags, cause := range map[string]string{"--only=nothing": "no source named", "--require=nothing": "no source named", "--surface=big": "meta", "emacs": "vscode"} {
		outcome := p.Try("", "install", "vscode", flags)
		wantEqual(t, flags, outcome.Status, 1)
		wantText(t, outcome.Stderr, cause)
	}
	p.Run("uninstall", "cursor", "claude-code")
	wantFiles(t, p, "after refusals", before)
}

func TestInstallWritesWhereTheClientReads(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	before, plain := userFiles(p), slices.Clone(p.Env)
	for variable, folder := range map[string]string{"CLAUDE_CONFIG_DIR": "a", "CODEX_HOME": "b", "GEMINI_CLI_HOME": "c", "VSCODE_PORTABLE": "d"} {
		p.Env = append(p.Env, variable+"="+filepath.Join(p.User, folder))
	}
	p.Run("install", "--allow", "claude-code", "codex", "gemini", "vscode")
	for _, name := range []string{"a/.claude.json", "a/settings.json", "b/config.toml", "c/.gemini/settings.json", "d/user-data/User/mcp.json"} {
		wantText(t, readUserFile(p, name), "vantage")
	}
	wantAbsent(t, filepath.Join(p.User, ".claude.json"))
	p.Env = plain
	p.Run("uninstall", "claude-code", "codex", "gemini", "vscode")
	wantFiles(t, p, "after uninstalling without the variables", before)
}

func TestInstallNeverNamesATemporaryProgram(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	lasting, temporary := p.Program, filepath.Join(t.TempDir(), "vantage-mcp")
	p.Output("cp", lasting, temporary)
	p.Program = temporary
	p.Run("install", "cursor")
	p.Program = lasting
	os.Remove(temporary)
	command := gjson.Get(readUserFile(p, ".cursor/mcp.json"), "mcpServers.vantage.command").Str
	wantEqual(t, "the command", command, filepath.Join(p.Home, "bin", "vantage-mcp"))
	wantText(t, p.Output(command, "--version"), "vantage-mcp")
}

func TestInstallAsksAtATerminal(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	command := p.Command(p.Program, "install", "gemini")
	terminal, err := pty.Start(command)
	if err != nil {
		t.Skip(err)
	}
	defer terminal.Close()
	screen := new(screen)
	go io.Copy(screen, terminal) //nolint:errcheck // it ends with the terminal
	for _, turn := range [][2]string{
		{"without asking you too?", "y"}, {"Set one now?", ""}, {"New passphrase:", testkit.Passphrase}, {"Once more:", testkit.Passphrase}, {"engine is ready", ""},
	} {
		testkit.Await(t, turn[0], func() bool { return screen.shows(turn[0]) })
		terminal.WriteString(turn[1] + "\n") //nolint:errcheck // the next turn tells
	}
	wantEqual(t, "the outcome", command.Wait(), nil)
	wantText(t, readUserFile(p, ".gemini/settings.json"), `"trust": true`)
	wantEqual(t, "the passphrase is set", screen.shows("The passphrase is set"), true)
}

type screen struct {
	mu   sync.Mutex
	text string
}

func (s *screen) Write(text []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.text += string(text)
	return len(text), nil
}

func (s *screen) shows(text string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Contains(s.text, text)
}

func TestInstallFromTheConsole(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	const settings = "# mine\n"
	p.WriteFile(".codex/config.toml", settings)
	p.WriteFile(".cursor/mcp.json", "<b>")
	wantEqual(t, "with only the token", testkit.Fetch(t, "POST", p.URL()+"/api/targets", `{"target":"codex"}`, "Authorization: Bearer "+p.Token()).Status, 401)
	tab := signedIn(p)
	tab.Click("nav a", "Settings")
	tab.Click(`[aria-label="Install: Cursor"]`, "Install")
	tab.AwaitText("The file was left alone")
	tab.Click(`[aria-label="Install: Codex"]`, "Install")
	tab.Click(`[aria-label$="here: Codex"]`, "Ask only here")
	tab.Click("dialog button", "Ask only here")
	tab.AwaitText("updated in")
	wantText(t, readUserFile(p, ".codex/config.toml"), "--stdio", "approve")
	tab.Click(`[aria-label="Remove: Codex"]`, "Remove")
	tab.Click("dialog button", "Remove")
	tab.AwaitText("removed from")
	wantEqual(t, "Codex's file", readUserFile(p, ".codex/config.toml"), settings)
}
