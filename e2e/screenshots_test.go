package e2e

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

var screenshots = flag.String("screenshots", "", "save a picture of each page of the console in this folder")

const sampleScript = `cameras = await call_tool("vantage_scene_inventory", {"kind": "cameras"})
names = [camera["name"] for camera in cameras["samples"]["cameras"]]
# one heading for each camera
await call_tool("files__write_file", {
    "path": "shots.md",
    "content": "# Shot list\n" + "".join(f"\n## {name}\n" for name in names),
})`

// TestEveryPageFitsItsWindow visits each page with a real scene, server and memory behind it, wide and narrow.
func TestEveryPageFitsItsWindow(t *testing.T) {
	p := testkit.NewBlenderProduct(t)
	project := filepath.Join(p.User, "kitchen")
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	check(home.WriteFile(filepath.Join(project, "notes.txt"), bytes.Repeat([]byte("a line of a long file\n"), 20_000)))
	check(home.WriteFile(filepath.Join(p.Home, "audit", "audit.jsonl"), sampleDay()))
	p.Configure("hot_set = true\n[policy]\nmoney = 'deny'\n[policy.tools]\n'scene__vantage_start' = 'allow'\n'files__move_*' = 'deny'\n[scene]\nprogram = %q\n"+
		"[servers.files]\ncommand = %q\nargs = [%q, %q]\n[servers.tracker]\ncommand = 'tracker-mcp'\n", testkit.Blender(t), testkit.Node(t), testkit.ReferenceServer(t, "filesystem")[1], project)
	tab := signedIn(p)
	connect := func(name string) *testkit.Client {
		command := p.Command(p.Program, "--stdio")
		command.Dir = project
		return testkit.Start(t, command).Greet("2025-11-25", name)
	}
	client := connect("claude-code")
	client.Must("vantage_start", nil)
	client.Must("vantage_snapshot", `{"size":400}`)
	client.Must("files__read_text_file", `{"path":"notes.txt"}`)
	for _, note := range [][2]string{{"lighting", "# Lighting\n\nKey light at 45°, 3200 K."}, {"projects/kitchen", "Due in March."}, {"lighting", "# Lighting\n\nKey light at 30°, 3200 K.\nNo rim light on glass."}} {
		client.Must("vant_set_memory", map[string]any{"file": note[0], "content": note[1], "commit": true})
	}
	client.ToolNames()
	client.BeginCall("execute", map[string]string{"code": sampleScript})
	p.AwaitApproval()
	connect("codex").BeginCall("files__create_directory", `{"path":"renders/final"}`)

	for i, page := range []struct{ name, click, ready string }{
		{"approvals", "", "renders/final"}, {"permissions", "", "files__move_*"}, {"sources", "", "Taken"}, {"tools", "", "vantage_eval"},
		{"activity", "", "highest bar"}, {"memory", "lighting", "No rim light"}, {"settings", "", "files__read_text_file"},
	} {
		tab.Type(fmt.Sprint(i + 1))
		if page.click != "" {
			tab.Click("main button", page.click)
		}
		tab.AwaitText(page.ready)
		wantContrast(t, tab, page.name)
		for _, view := range []struct {
			scheme        string
			width, height int
		}{{"dark", 380, 800}, {"dark", 1200, 860}, {"light", 1200, 910}} {
			tab.Resize(view.width, view.height)
			tab.Send("Emulation.setEmulatedMedia", `{"features":[{"name":"prefers-color-scheme","value":"`+view.scheme+`"}]}`)
			if width := tab.Eval("document.documentElement.scrollWidth").Int(); width > int64(view.width) {
				t.Errorf("%s is %d pixels wide in a window of %d", page.name, width, view.width)
			}
			if *screenshots != "" {
				check(home.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%s-%d.png", page.name, view.scheme, view.width)), tab.Screenshot()))
			}
		}
	}
}

// sampleDay is an audit log of the hours before now.
func sampleDay() (log []byte) {
	random := rand.New(rand.NewPCG(1, 1))
	for at := time.Now().Add(-20 * time.Hour); at.Before(time.Now()); at = at.Add(time.Duration(random.ExpFloat64() * float64(4*time.Minute))) {
		event := map[int]string{0: "denied_by_owner", 1: "tool_error"}[random.IntN(25)]
		log = fmt.Appendf(log, `{"time":%q,"event":%q,"tool":"files__read_text_file","category":"reads","client":"codex"}`+"\n", at.UTC().Format(time.RFC3339), cmp.Or(event, "ok"))
	}
	return log
}
