package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// withADaysWork returns a hub whose log has yesterday's records in the form of the first release, and today's from two projects.
func withADaysWork(t *testing.T) *testkit.Product {
	p := testkit.NewProduct(t)
	now := time.Now()
	noon := time.Date(now.Year(), now.Month(), now.Day()-1, 12, 0, 0, 0, time.Local).UTC().Format(time.RFC3339Nano)
	old := fmt.Sprintf(`{"time":%q,"event":"EVENT","id":"old","tool":"db__query","category":"writes","agent":"abcdefgh","client":"cursor","folder":%q,`+
		`"by":"owner","arguments":{"sql":"<110 bytes>"}}`+"\n", noon, filepath.Join(p.User, "shop", "src"))
	p.WriteFile(".vantage-mcp/audit/audit.jsonl", strings.Replace(old, "EVENT", "started", 1)+strings.Replace(old, "EVENT", "ok", 1))
	p.Configure("%s", p.Fake("app").Table)
	connect := func(project, client string) *testkit.Client {
		command := p.Command(p.Program, "--stdio")
		command.Dir = filepath.Join(p.User, project)
		if output, err := exec.Command("git", "init", command.Dir).CombinedOutput(); err != nil {
			t.Skipf("git: %v: %s", err, output)
		}
		return testkit.Start(t, command).Greet("2025-11-25", client)
	}
	shop, garden := connect("shop", "codex"), connect("garden", "claude")
	script := shop.BeginCall("execute", map[string]string{"code": "for id in (7, 8):\n    await call_tool('app__write', {'sql': f'DELETE FROM orders WHERE id = {id}'})"})
	p.AsOwner("approve", p.AwaitApproval().Get("id").Str, "--for", "script")
	wantEqual(t, "the script failed", script.Wait().IsError(), false)
	shop.Must("execute", map[string]string{"code": "await call_tool('app__echo', {'text': 'only a read'})"})
	garden.Must("vant_set_memory", `{"file":"beds","content":"dear diary"}`)
	garden.Must("execute", map[string]string{"code": "await call_tool('vant_' + 'set_memory', {'file': 'beds', 'content': 'dear diary'})"})
	return p
}

func TestTheLogSaysWhatAnAgentChanged(t *testing.T) {
	p := withADaysWork(t)
	events := func(flags ...string) string {
		return gjson.Get(p.Run(append([]string{"log", "--json"}, flags...)...), "..#.event").Raw
	}
	wantText(t, p.Run("log", "--changes", "--agent", "Codex"), "codex (", "shop", "owner", "grant ", "WHERE id = 7", "WHERE id = 8", "| for id in (7, 8):")
	wantEqual(t, "the script", events("--changes", "--project", "shop", "--tool", "app"), `["granted","ok","ok","script"]`)
	wantEqual(t, "yesterday", events("--changes", "--since", "yesterday", "--until", "today"), `["ok"]`)
	wantEqual(t, "by folder", events("--project", filepath.Join(p.User, "shop"), "--tool", "query"), `["started","ok"]`)
	wantEqual(t, "a folder that starts alike", events("--project", filepath.Join(p.User, "sho")), `[]`)
	wantEqual(t, "by id", events("--agent", "abcde", "-n", "1"), `["ok"]`)
	wantEqual(t, "a read", events("--since", "1h", "--tool", "app__e*"), `["ok"]`)
	wantText(t, p.Run("log", "--project", "garden"), `"file":"beds"`, "<note text>")
	stored, _ := os.ReadFile(filepath.Join(p.Home, "audit", "audit.jsonl"))
	wantText(t, string(stored), "call_tool('vant_' + ")
	wantNoText(t, string(stored), "diary", "only a read")
	wantText(t, p.Try("", "log", "--since", "soon").Stderr, "not a moment", "yesterday")
}

func TestActivityShowsChangesAndCancelsWork(t *testing.T) {
	p := withADaysWork(t)
	tab := p.NewBrowser().Open(p.URL()).SignIn()
	tab.Click("nav a", "Activity")
	tab.AwaitText("Nothing is running")
	slow := p.Connect().BeginCall("app__slow", neverEnding(t))
	tab.Await(`document.querySelector(".work")?.innerText.includes("app__slow")`)
	keepScreenshot(t, tab, "running")

	tab.Click(".choices button", "Yesterday")
	awaitCount(tab, "1 record")
	wantText(t, tab.Text(), "db__query", "approved by you", "<110 bytes>")
	tab.Click(".choices button", "Today")
	tab.Click(".choices button", "Changes only")
	filterActivity(tab, "shop orders", "2 records")
	tab.Click("summary", "Arguments and script")
	tab.AwaitText("for id in (7, 8):")
	keepScreenshot(t, tab, "activity-script")

	tab.Click(".work button", "Cancel")
	tab.Click("dialog button", "End it")
	wantText(t, slow.Wait().Text(), `"cancelled"`, "in the console")
	tab.AwaitText("Nothing is running")
}
