package e2e

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// firstRelease is the commit that scripts/setup/released.sh builds.
const firstRelease = "ef1de1b"

// TestAHomeOfTheFirstReleaseOpensWhole uses the first release as a user would, and then goes on with this build.
func TestAHomeOfTheFirstReleaseOpensWhole(t *testing.T) {
	if exec.Command("git", "cat-file", "-e", firstRelease).Run() != nil {
		t.Skip("this copy of the repository has no history to build the first release from")
	}
	hosted := newGuardedServer(t, 600, false)
	p, current := hosted.Product, hosted.Program
	p.Program = testkit.Need(t, "released/vantage-mcp")
	p.Env = append(p.Env, "TMPDIR="+p.User)
	app, scene := p.Fake("app"), filepath.Join(p.User, "room.blend")
	p.Configure("# My settings\n[policy.tools]\n'scene__*' = 'allow'\n[scene]\nprogram = %q\n%senv = { KEY = '${secret:key}' }\n", testkit.Blender(t), app.Table)
	p.RunWith("a-stored-secret\n", "secret", "key")
	withServerText(p, ".claude.json", `{"mcpServers": {"imported": {"command": "SERVER", "env": {"API_KEY": "hunter2-hunter2"}}}}`)
	clientFile := readUserFile(p, ".claude.json")
	p.Run("import")
	token := p.Token()

	agent := hosted.addAndLogin()
	granted := agent.BeginCall("app__write", `{"text":"before"}`)
	p.AsOwner("approve", p.AwaitApproval().Get("id").Str, "--for", "always")
	granted.Wait()
	agent.Must("vant_set_memory", `{"file":"plan","content":"The first plan.\n","commit":true}`)
	replaced := agent.Must("vant_set_memory", `{"file":"plan","content":"The second plan.\n"}`).Get("replaced").Str
	agent.Must("vantage_start", `{"headless":true}`)
	agent.Must("vantage_save_scene_as", map[string]string{"path": scene})
	agent.Must("vantage_eval", `{"code":"bpy.data.objects['Cube'].name = 'Kept'"}`)
	agent.Must("vantage_checkpoint", `{"action":"save","name":"named"}`)
	agent.Must("vantage_quit", `{"discard":true}`)
	agent.Close()
	p.Run("stop")
	configFile := readUserFile(p, ".vantage-mcp/config.toml")

	p.Program = current
	// What the first release kept for every agent must also reach one that works in a project.
	agent = newProject(p, "shop", "").Connect()
	wantEqual(t, "the config", readUserFile(p, ".vantage-mcp/config.toml"), configFile)
	wantEqual(t, "the token, and with it the passphrase", p.Token(), token)
	wantText(t, agent.Must("app__environment", nil).Text(), "KEY=a-stored-secret")
	wantText(t, agent.Must("imported__environment", nil).Text(), "API_KEY=hunter2-hunter2")
	wantEqual(t, "a call with the login", agent.Must("hosted__look", nil).Text(), "done")
	hosted.rejectTokens()
	wantEqual(t, "a call that renews the login", agent.Must("hosted__look", nil).Text(), "done")
	wantText(t, agent.Must("app__write", `{"text":"after"}`).Text(), "after")
	wantText(t, p.Run("log", "--tool", "app__write"), "granted")
	wantEqual(t, "tools that seem to have changed", len(gjson.Parse(p.Run("changes", "--json")).Array()), 0)

	wantText(t, agent.Must("vant_search", `{"query":"second plan"}`).Text(), "The second plan.")
	agent.Must("vant_restore", map[string]string{"file": "plan", "revision": replaced})
	wantText(t, agent.Must("vant_get_memory", `{"files":["plan"]}`).Text(), "The first plan.")

	agent.Must("vantage_start", `{"headless":true}`)
	defer agent.Call("vantage_quit", `{"discard":true}`)
	agent.Must("vantage_open_scene", map[string]string{"path": scene})
	agent.Must("vantage_checkpoint", `{"action":"restore","name":"named"}`)
	wantText(t, agent.Must("vantage_eval", `{"code":"bpy.data.objects.keys()"}`).Text(), "Kept")

	p.Run("uninstall", "claude-code")
	wantEqual(t, "the client's file after the import is undone", readUserFile(p, ".claude.json"), clientFile)
}
