package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// filterActivity types a filter in place of the last, and waits for the count that it should give.
func filterActivity(tab *testkit.Tab, words, count string) {
	tab.T.Helper()
	tab.Click("input.search", "")
	tab.Eval(`document.querySelector("input.search").select()`)
	tab.Type(words)
	awaitCount(tab, count)
}

func awaitCount(tab *testkit.Tab, count string) {
	tab.T.Helper()
	tab.Await(fmt.Sprintf(`document.querySelector(".total").innerText === %q`, count))
}

func TestActivitySaysWhoDidWhat(t *testing.T) {
	p := testkit.NewProduct(t)
	var earlier []byte
	for range 120 {
		earlier = fmt.Appendf(earlier, `{"time":%q,"event":"ok","tool":"app__echo","category":"reads","client":"cursor"}`+"\n", time.Now().Format(time.RFC3339Nano))
	}
	if err := home.WriteFile(filepath.Join(p.Home, "audit", "audit.jsonl"), earlier); err != nil {
		t.Fatal(err)
	}
	p.Configure("[policy]\nwrites = 'allow'\ndestructive = 'deny'\n%s", p.Fake("app").Table)
	connect := func(project string) *testkit.Client {
		command := p.Command(p.Program, "--stdio")
		command.Dir = filepath.Join(p.User, project)
		if err := os.Mkdir(command.Dir, 0o700); err != nil {
			t.Fatal(err)
		}
		return testkit.Start(t, command).Greet("2025-11-25", "codex")
	}
	first, second := connect("kitchen"), connect("garden")
	for range 3 {
		first.Must("vant_set_memory", `{"file":"plan","content":"a"}`)
	}
	first.Must("app__echo", `{"text":"a"}`)
	second.Must("app__write", `{"path":"beds.txt"}`)
	second.Fails("invalid_arguments", "app__echo", `{"text":1}`)
	second.Fails("denied_by_policy", "app__erase", nil)
	second.Fails("unknown_tool", "app__missing", nil)

	tab := signedIn(p)
	tab.Click("nav a", "Activity")
	awaitCount(tab, "128 records")
	keepScreenshot(t, tab, "activity")
	wantEqual(t, "agents called codex", tab.Eval(`new Set([...document.querySelectorAll(".agent")].map((e) => e.innerText).filter((who) => who.startsWith("codex"))).size`).Raw, "2")
	filterActivity(tab, "Done", "125 records")
	filterActivity(tab, "failed", "2 records")
	filterActivity(tab, "denied by policy", "1 record")
	filterActivity(tab, "started", "0 records") // each of those calls has ended
	filterActivity(tab, "path: beds.txt", "1 record")
	filterActivity(tab, "kitchen", "4 records")
	filterActivity(tab, "codex data writes done", "1 record")
	second.Must("app__write", nil)
	awaitCount(tab, "2 records")

	tab.Click(".agent", "codex")
	awaitCount(tab, "5 records")
	filterActivity(tab, "codex done", "6 records")
	tab.Click(".choices button", "Changes only")
	awaitCount(tab, "5 records")
	wantNoText(t, tab.Text(), "app__echo")
	filterActivity(tab, "erase", "1 record")
}

func TestInstallsAreShownAndRecorded(t *testing.T) {
	p := testkit.NewProduct(t)
	p.Configure("[scene]\nprogram = %q\n", testkit.Blender(t))
	if err := os.Mkdir(filepath.Join(p.User, ".codex"), 0o700); err != nil {
		t.Fatal(err)
	}
	p.Run("install", "cursor")
	p.Run("install", "cursor") // which changes nothing
	p.Run("stop")
	p.Run("uninstall", "cursor", "gemini") // without a hub, and only one of them had it

	tab := signedIn(p)
	tab.Click("nav a", "Settings")
	tab.Click(inRow("Codex"), "Install")
	awaitRow(tab, "Codex", "It asks you before each call")
	tab.Click(inRow("Codex"), "Ask only here")
	tab.Click("dialog button", "Ask only here")
	awaitRow(tab, "Codex", "It leaves the asking to the hub")
	wantNoText(t, tab.Text(), "Ask only here")

	awaitRow(tab, "Blender", "does not have the add-on")
	tab.Click(inRow("Blender"), "Install")
	awaitRow(tab, "Blender", "The add-on is installed")
	wantNoText(t, tab.Text(), "Install it again")
	folder := tab.Eval(`document.querySelector("[data-key=Blender] code").innerText`).Str
	if err := home.WriteFile(filepath.Join(folder, "hints.py"), nil); err != nil {
		t.Fatal(err)
	}
	tab.Send("Page.reload", "{}")
	awaitRow(tab, "Blender", "from another version")
	keepScreenshot(t, tab, "installs")
	tab.Click(inRow("Blender"), "Remove")
	tab.Click("dialog button", "Remove")
	awaitRow(tab, "Blender", "does not have the add-on")

	tab.Click("nav a", "Activity")
	awaitCount(tab, "6 records")
	keepScreenshot(t, tab, "installs-activity")
	filterActivity(tab, "cursor command line", "2 records")
	filterActivity(tab, "blender uninstalled", "1 record")
	filterActivity(tab, "codex you", "2 records")
}
