package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestDiagnoseFindsNothingInASoundInstallation(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	p.Configure("%s%s\nscope = 'connection'\ncwd = 'client'", p.Fake("app").Table+shared+"\n", p.Fake("each").Table)
	p.AsOwner("install", "codex", "cursor")
	for _, by := range []string{"hub", "trial"} {
		diagnosis := gjson.Parse(p.Run("--diagnose"))
		wantEqual(t, "the problems", diagnosis.Get("problems").Raw, "[]")
		wantEqual(t, "the diagnosis", diagnosis.Get("[clients.#(installed==true)#.client,sources.0.by,sources.0.tools]|@ugly").Raw, `[["codex","cursor"],"`+by+`",11]`)
		p.Run("stop")
	}
	wantEqual(t, "hubs", len(p.Hubs()), 1)
}

func TestDiagnoseFailsOnlyForWhatIsSetUp(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	p.WriteFile(".cursor/mcp.json", "{")
	wantText(t, p.Run("--diagnose"), `"clients"`, "vantage-mcp passphrase", "line 1")
	p.Run("install", "codex", "--require", "scene")
	wantText(t, p.Run("--diagnose"), "no 3D host")
	p.WriteFile(".codex/config.toml", "[")
	wantEqual(t, "the status", p.Try("", "--diagnose").Status, 1)
}

func TestDiagnoseNamesEachBrokenLinkWithItsFix(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	p.Run("install", "claude-code", "codex", "gemini")
	p.Run("stop")
	p.RunWith("hunter2-hunter2\n", "secret", "key")
	p.WriteFile(".claude.json", "{}")
	p.WriteFile(".codex/config.toml", "[mcp_servers.vantage]\ncommand = '/gone/vantage-mcp'\nargs = ['--stdio', '--only=old', '--require', 'scene']\ntool_timeout_sec = 20\n")
	p.WriteFile(".gemini/settings.json", strings.Replace(readUserFile(p, ".gemini/settings.json"), "{", `{"mcp":{"allowed":["other"]},`, 1))
	p.WriteFile(".cursor/mcp.json", "{")
	p.WriteFile(".vantage-mcp/config.toml", `[memory]
remote = '`+filepath.Join(p.User, "nowhere")+`'
[servers.missing]
command = 'no-such-program'
[servers.keyless]
command = 'cat'
env = { TOKEN = '${secret:unset}' }
[servers.crashing]
command = 'sh'
args = ['-c', 'echo bad key $0 >&2', '${secret:key}']
[apis.lost]
spec = 'lost.json'`)
	home := &testkit.Product{User: p.Home}
	before, homeBefore := userFiles(p), userFiles(home)
	outcome := p.Try("", "--diagnose")
	wantEqual(t, "the status", outcome.Status, 1)
	for link, words := range map[string][]string{
		"claude-code": {"has gone", "install claude-code"},
		"codex":       {"/gone/vantage-mcp", "source old", "gives up after 20s", "install codex"},
		"gemini":      {"mcp.allowed"},
		"cursor":      {"line 1"},
		"passphrase":  {"vantage-mcp passphrase"},
		"memory":      {"nowhere", "memory connect"},
		"scene":       {"no 3D host"},
		"missing":     {"no-such-program", "[servers.missing]"},
		"keyless":     {"vantage-mcp secret unset"},
		"crashing":    {"bad key"},
		"lost":        {filepath.Join(p.Home, "lost.json")},
	} {
		wantText(t, gjson.Get(outcome.Stdout, `problems.#(link=="`+link+`")#`).Raw, words...)
		wantText(t, outcome.Stderr, "\n"+link+": ")
	}
	wantNoText(t, outcome.Stdout+outcome.Stderr, "hunter2")
	wantFiles(t, p, "after a diagnosis", before)
	wantFiles(t, home, "after a diagnosis", homeBefore)

	os.Remove(filepath.Join(p.Home, "config.toml"))
	p.Run("status")
	p.WriteFile(".vantage-mcp/config.toml", "surfase = 'code'")
	wantText(t, p.Try("", "--diagnose").Stderr, "config: ", "line 1")
}
