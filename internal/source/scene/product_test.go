package scene_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

type args = map[string]any

func TestProductWithoutAHost(t *testing.T) {
	p := testkit.NewProduct(t)
	for _, arguments := range [][]string{{"--ping"}, {"--wait-bridge-ready", "--timeout", "100ms"}} {
		if outcome := p.Try("", arguments...); outcome.Status != 1 || !strings.Contains(outcome.Stderr, "BridgeUnavailable") {
			t.Errorf("%v: %+v", arguments, outcome)
		}
	}
	if got := gjson.Get(p.Run("--diagnose"), "[home.exists,hub.running,scene.hosts.#]").Raw; got != "[false,false,0]" {
		t.Errorf("the diagnosis has %s", got)
	}
	if _, err := os.Stat(p.Home); err == nil {
		t.Error("looking created the home")
	}
	if outcome := p.Try("", "--stdio", "--require", "scene"); outcome.Status == 0 || !strings.Contains(outcome.Stderr, "no 3D host") {
		t.Errorf("--require: %+v", outcome)
	}
	if outcome := p.Try("", "install", "maya"); outcome.Status == 0 || !strings.Contains(outcome.Stderr, "blender") {
		t.Errorf("an unknown target: %+v", outcome)
	}

	client := p.Connect()
	if hits := client.Must("search_tools", args{"query": "blender eval"}); hits.Get("instructions.scene").Exists() {
		t.Errorf("a search repeats the instructions: %s", hits.Text())
	}
	if instructions := client.Greeting.Get("instructions").Str; !strings.Contains(instructions, "mcpSceneObj") || len(instructions) > 2000 {
		t.Errorf("the instructions are %q", instructions)
	}
	for query, want := range map[string]string{
		"take a picture of the scene": "vantage_snapshot", "render the animation to files": "vantage_render", "move a cube in blender": "vantage_eval",
		"which lights are in the scene": "vantage_scene_inventory", "export to glb": "vantage_save_scene_as",
	} {
		if hits := client.Must("search_tools", args{"query": query, "limit": 3}).Get("tools.#.name").Raw; !strings.Contains(hits, `"`+want+`"`) {
			t.Errorf("%q finds %s", query, hits)
		}
	}
	for range 10 { // enough to open a circuit breaker
		client.Fails("BridgeUnavailable", "vantage_ping", nil)
	}

	os.WriteFile(filepath.Join(p.Home, "config.toml"), []byte("[scene]\nhost = 'maya'"), 0o600) //nolint:errcheck // the diagnosis tells
	if problem := gjson.Get(p.Try("", "--diagnose").Stdout, "config.error").Str; !strings.Contains(problem, "line 2") {
		t.Errorf("the diagnosis says %q of a broken config", problem)
	}
}

func TestPathsIntoTheHome(t *testing.T) {
	p := testkit.NewBlenderProduct(t)
	client := p.Connect()
	paths := []string{filepath.Join(p.Home, "a.png"), ".vantage-mcp/a.png", "~/.vantage-mcp/a.png", "none/../.vantage-mcp/a.png"}
	if os.Symlink(p.Home, filepath.Join(p.User, "link")) == nil {
		paths = append(paths, "link/deep/a.png")
	}
	for _, path := range paths {
		for _, tool := range []string{"vantage_open_scene", "vantage_save_scene_as", "vantage_open_script", "vantage_snapshot", "vantage_render"} {
			client.Fails("denied_by_policy", tool, args{"path": path})
		}
		client.Fails("denied_by_policy", "vantage_start", args{"scene": path})
	}
	// From a folder in the home, a new file would be there too, but not every word is a path.
	for _, c := range [][3]string{{"vantage_save_scene_as", `{"path":"a.blend"}`, "denied_by_policy"}, {"vantage_eval", `{"code":"1"}`, "BridgeUnavailable"}} {
		command := p.Command(p.Program, "call", c[0], c[1])
		command.Dir = p.Home
		if outcome := testkit.Finish(command, ""); !strings.Contains(outcome.Stdout+outcome.Stderr, c[2]) {
			t.Errorf("%s: %+v", c[0], outcome)
		}
	}
}

func TestProductThroughMCP(t *testing.T) {
	p := testkit.NewBlenderProduct(t)
	client := p.Connect()
	host := client.Must("call_tool", args{"name": "vantage_start"}).Get("host").Int()
	p.Run("--ping")
	p.Run("--wait-bridge-ready")
	if got := gjson.Get(p.Run("--diagnose"), "[hub.running,scene.hosts.0.process,scene.hosts.0.status.scripting]").Raw; got != "[true,true,true]" {
		t.Errorf("the diagnosis has %s", got)
	}
	strict := p.Connect("--require", "scene", "--surface", "code")
	if names := fmt.Sprint(strict.ToolNames()); !strings.Contains(names, "vantage_eval") {
		t.Errorf("the code surface lists %s", names)
	}

	image := client.Must("vantage_snapshot", args{"size": 32, "mode": "viewport"}).Result.Get("content.1")
	if data, _ := base64.StdEncoding.DecodeString(image.Get("data").Str); image.Get("type").Str != "image" || !strings.HasPrefix(string(data), "\x89PNG") {
		t.Errorf("the picture is %.200s", image.Raw)
	}
	if page := client.Request("resources/read", args{"uri": "vantage://reference/types/Camera/lens"}); !strings.Contains(page.Raw, "focal length") && !strings.Contains(page.Raw, "millimeters") {
		t.Errorf("the reference is %s", page.Raw)
	}
	stored := client.Must("vantage_eval", args{"code": "'x' * 5_000_000 + 'end'"}).Get("stored")
	if tail := client.Must("read_result", args{"id": stored.Get("id").Str, "offset": 5_000_000}).Get("text").Str; tail != "end" {
		t.Errorf("%s ends in %q", stored.Raw, tail)
	}

	// The scene outlives the hub.
	client.Must("vantage_eval", args{"code": "mcpSceneObj.name = 'kept'"})
	p.Run("stop")
	if got := client.Must("vantage_status", nil).Get("scene.hosts.0.[host,scene,unsaved]").Raw; got != fmt.Sprintf(`[%d,"kept",true]`, host) {
		t.Errorf("after a restart the status has %s", got)
	}

	// By default, code waits for the owner, and a grant for the source ends with its host.
	p.Configure("[scene]\nprogram = %q\n", testkit.Blender(t))
	os.WriteFile(filepath.Join(p.User, "logic.py"), []byte("print('seen by the owner')"), 0o600) //nolint:errcheck // the call tells
	pending := client.BeginCall("vantage_open_script", args{"path": "logic.py"})
	approval := p.AwaitApproval()
	if !strings.Contains(approval.Raw, "seen by the owner") {
		t.Errorf("the owner sees %s", approval.Raw)
	}
	p.AsOwner("approve", approval.Get("id").Str, "--source", "--for", "session")
	if got := pending.Wait().Get("stdout").Str; got != "seen by the owner\n" {
		t.Errorf("the script printed %q", got)
	}
	quitting := client.BeginCall("vantage_quit", args{"discard": true})
	p.AsOwner("approve", p.AwaitApproval().Get("id").Str)
	quitting.Wait()
	client.BeginCall("vantage_eval", args{"code": "1"})
	p.AwaitApproval()
}

func TestExample(t *testing.T) {
	p := testkit.NewBlenderProduct(t)
	answer := gjson.Parse(p.Run("run", "--json", filepath.Join(testkit.Root(), "examples", "still_life.py")))
	for _, member := range []string{"picture", "scene"} {
		if info, err := os.Stat(answer.Get("result." + member).Str); err != nil || info.Size() < 10_000 {
			t.Errorf("the %s is %v (%v) in %s", member, info, err, answer.Raw)
		}
	}
	if p.Try("", "--ping").Status == 0 {
		t.Error("Blender is still open")
	}
}

func TestInstalledAddOn(t *testing.T) {
	p := testkit.NewBlenderProduct(t)
	blender, display := testkit.Blender(t), testkit.Display(t)
	preferences := func(code string) string {
		return testkit.Finish(p.Command(blender, "-b", "--python-expr", "import bpy; p = bpy.context.preferences; "+code), "").Stdout
	}
	const show = "print('state', p.edit.undo_steps, 'vantage_bridge' in p.addons)"
	preferences("p.edit.undo_steps = 77; bpy.ops.wm.save_userpref()")
	p.Run("install", "blender")
	p.Run("install", "blender")
	if state := preferences(show); !strings.Contains(state, "state 77 True") {
		t.Errorf("after install: %s", state)
	}

	// As from the desktop: it has no VANTAGE_HOME.
	opened := p.Command(blender)
	opened.Env = append(p.Env, "DISPLAY="+display)
	if err := opened.Start(); err != nil {
		t.Fatal(err)
	}
	p.Run("--wait-bridge-ready", "--timeout", "2m")
	client := p.Connect()
	client.Must("vantage_eval", args{"code": "bpy.ops.wm.read_factory_settings()", "timeout": 100})
	client.Must("vantage_save_scene_as", args{"path": "a.blend"})
	client.Must("vantage_quit", nil)
	if err := opened.Wait(); err != nil {
		t.Error(err)
	}

	p.Run("install", "blender")
	p.Run("uninstall", "blender")
	if state := preferences(show); !strings.Contains(state, "False") {
		t.Errorf("after uninstall: %s", state)
	}
	if said := p.Run("uninstall", "blender"); !strings.Contains(said, "did not have") {
		t.Error(said)
	}
}

// TestInstallingIntoLaterVersions checks that they still load an add-on of the classic form.
func TestInstallingIntoLaterVersions(t *testing.T) {
	for _, name := range testkit.Blenders[1:] {
		p, blender := testkit.NewProduct(t), testkit.HeadlessBlender(t, name)
		p.Configure("[scene]\nprogram = %q\n", blender)
		for _, c := range [][2]string{{"install", "(True, True)"}, {"uninstall", "(False, False)"}} {
			p.Run(c[0], "blender")
			check := p.Command(blender, "-b", "--python-expr", "import addon_utils; print(addon_utils.check('vantage_bridge'))")
			if outcome := testkit.Finish(check, ""); !strings.Contains(outcome.Stdout, c[1]) {
				t.Errorf("%s after %s: %+v", name, c[0], outcome)
			}
		}
	}
}
