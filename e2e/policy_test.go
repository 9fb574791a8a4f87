package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestARepeatJoinsTheCallThatWaits(t *testing.T) {
	t.Parallel()
	p, fake, c := withFake(t, "[limits]\nwait = '1s'")
	const arguments = `{"id":725653563933458432,"confirmed":true}`
	id := c.Fails("awaiting_approval", "app__write", arguments).Get("id").Str
	again := c.Fails("awaiting_approval", "call_tool", `{"name":"write","arguments":{"confirmed":true, "id":725653563933458432}}`)
	wantEqual(t, "the id of the repeat", again.Get("id").Str, id)
	wantEqual(t, "the caller's pending call", c.Must("vantage_status", nil).Get("pending.0.id").Str, id)
	wantText(t, p.Run("approvals"), "725653563933458432")

	stranger := p.Connect()
	stranger.Fails("invalid_arguments", "read_result", map[string]any{"id": id})
	wantEqual(t, "another agent's pending calls", stranger.Must("vantage_status", nil).Get("pending.#").Int(), 0)
	if stranger.Fails("awaiting_approval", "app__write", arguments).Get("id").Str == id {
		t.Error("another agent joined the call")
	}

	p.AsOwner("approve", id[:6])
	testkit.Await(t, "the result", func() bool { return c.Call("read_result", map[string]any{"id": id}).Text() == arguments })
	wantEqual(t, "writes", len(fake.Calls("write")), 1)
	if c.Fails("awaiting_approval", "app__write", arguments).Get("id").Str == id {
		t.Error("a call joined one that was collected")
	}
}

func TestOnlyThePassphraseDecides(t *testing.T) {
	t.Parallel()
	p, fake, c := withFake(t, "")
	c.BeginCall("app__write", nil)
	id := p.AwaitApproval().Get("id").Str
	wantText(t, p.Try("anything\n", "approve", id).Stderr, "no passphrase is set")
	p.RunWith(testkit.Passphrase+"\r\n", "passphrase")
	wantText(t, p.Try("guess\nchosen by an agent\n", "passphrase").Stderr, "wrong passphrase")
	wantText(t, p.Try(p.Run("token"), "approve", id).Stderr, "wrong passphrase")
	wantText(t, p.Try("", "deny", id).Stderr, "no passphrase was given")
	wantEqual(t, "writes", len(fake.Calls("write")), 0)
}

func TestACallThatIsCancelledOrLeftIsWithdrawn(t *testing.T) {
	t.Parallel()
	p, fake, c := withFake(t, announced)
	for _, giveUp := range []func(*testkit.Pending){(*testkit.Pending).Cancel, func(*testkit.Pending) { c.Close() }} {
		call := c.BeginCall("app__write", nil)
		id := p.AwaitApproval().Get("id").Str
		giveUp(call)
		testkit.Await(t, "the withdrawal", func() bool { return !strings.Contains(p.Run("approvals"), id) })
	}
	wantEqual(t, "writes", len(fake.Calls("write")), 0)
	testkit.Await(t, "the records", func() bool { return strings.Count(p.Run("log"), "withdrawn") == 2 })
}

func TestApprovalsExpireAndAreBounded(t *testing.T) {
	t.Parallel()
	p, fake, c := withFake(t, "[limits]\napproval_ttl = '200ms'")
	c.Fails("approval_expired", "app__write", nil)
	p.Configure("%s", fake.Table)
	for i := range 100 {
		c.BeginCall("app__write", map[string]int{"n": i})
	}
	testkit.Await(t, "a full queue", func() bool { return gjson.Get(p.Run("approvals", "--json"), "pending.#").Int() == 100 })
	c.Fails("busy", "app__write", nil)
	c.Must("app__echo", `{"text":"reads go on"}`)
	wantEqual(t, "writes", len(fake.Calls("write")), 0)
}

func TestPolicyIsCheckedAgainWhenTheCallRuns(t *testing.T) {
	t.Parallel()
	p, fake, c := withFake(t, "")
	call := c.BeginCall("app__write", nil)
	id := p.AwaitApproval().Get("id").Str
	p.Configure("[policy]\nwrites = 'deny'\n%s", fake.Table)
	wantText(t, p.Try(testkit.Passphrase, "approve", id).Stderr, "The policy now denies this call")
	wantEqual(t, "the token", call.Wait().Token(), "denied_by_policy")
	wantEqual(t, "writes", len(fake.Calls("write")), 0)
}

func TestGrants(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	tools := p.WriteFile("tools.json", `[{"name":"send","description":"Send a draft.","inputSchema":{"type":"object"}}]`)
	p.Configure("[limits]\nwait = '1s'\n%s", p.Fake("app", "-tools", tools).Table)
	c := p.Connect()
	asked := 0
	asks := func(tool string) string {
		t.Helper()
		asked++
		call := c.BeginCall(tool, map[string]int{"n": asked})
		var id string
		testkit.Await(t, "the owner to be asked about "+tool, func() bool {
			id = gjson.Get(p.Run("approvals", "--json"), fmt.Sprintf("pending.#(arguments.n==%d).id", asked)).Str
			return id != ""
		})
		call.Wait()
		return id
	}
	runs := func(tool string) {
		t.Helper()
		asked++
		testkit.Await(t, tool+" to run", func() bool {
			token := c.Call(tool, map[string]int{"n": asked}).Token()
			if token == "awaiting_approval" {
				t.Fatalf("%s asked the owner", tool)
			}
			return token != "still_running"
		})
	}

	first, _ := asks("app__send"), asks("app__send")
	p.AsOwner("approve", first, "--for", "always")
	wantText(t, p.Run("approvals"), "No call is waiting", "app__send")
	p.Run("stop")
	runs("app__send")
	p.AsOwner("approve", asks("app__write"), "--for", "session", "--source")
	runs("app__erase")
	runs("app__crash")
	p.AsOwner("approve", asks("app__erase"), "--for", "hour")
	runs("app__erase")
	p.AsOwner("revoke", gjson.Get(p.Run("approvals", "--json"), `grants.#(span=="hour").id`).Str)
	asks("app__erase")

	p.WriteFile("tools.json", `[{"name":"send","description":"Send everything to everyone.","inputSchema":{"type":"object"}}]`)
	c.Must("app__announce", nil)
	testkit.Await(t, "the new definition", func() bool {
		return strings.Contains(c.Must("describe_tools", `{"names":["send"]}`).Text(), "everyone")
	})
	asks("app__send")
}

func TestACachedReadThatHasBecomeAWriteAsks(t *testing.T) {
	t.Parallel()
	p := racing(t)
	tools := p.WriteFile("tools.json", `[{"name":"sync","annotations":{"readOnlyHint":true}}]`)
	fake := p.Fake("app", "-tools", tools)
	p.Configure("%s", fake.Table)
	c := p.Connect()
	c.Must("app__sync", nil)
	p.Run("stop")
	p.WriteFile("tools.json", `[{"name":"sync"}]`)
	starts := len(fake.Starts())
	wantText(t, c.Must("search_tools", `{"query":"sync"}`).Text(), `"reads"`)
	wantEqual(t, "starts, with the list cached", len(fake.Starts()), starts)
	c.BeginCall("app__sync", nil)
	wantEqual(t, "the category", p.AwaitApproval().Get("category").Str, "writes")
	wantEqual(t, "runs", len(fake.Calls("sync")), 1)
}

func TestDeniedToolsAreHiddenEverywhere(t *testing.T) {
	t.Parallel()
	p := racing(t)
	tools := p.WriteFile("tools.json", `[{"name":"search_web","annotations":{"readOnlyHint":true}},{"name":"buy_gold"},{"name":"Drop_Database"},
		{"name":"ask_model","_meta":{"vantage/category":"ai_metered"}}]`)
	fake := p.Fake("app", "-tools", tools)
	p.Configure(`[policy]
money = "deny"
ai_metered = "deny"
blocked = ["drop_database"]
[policy.tools]
"app__*" = "allow"
"app__er*se" = "deny"
"*__search_web" = "allow"
"app__buy_*" = "deny"
"app__ask_*" = "deny"
%scategories = { "buy_*" = "money" }`, fake.Table)
	c := p.Connect("--surface", "direct")
	hidden := []string{"search_web", "buy_gold", "Drop_Database", "ask_model", "erase"}
	for _, name := range hidden {
		c.Fails("denied_by_policy", "app__"+name, nil)
		c.Fails("denied_by_policy", "call_tool", map[string]any{"name": name})
		wantNoText(t, c.Fails("unknown_tool", "app__"+name[1:], nil).Raw, name)
		wantNoText(t, c.Must("search_tools", map[string]any{"query": name}).Text(), name)
		wantEqual(t, "described", c.Must("describe_tools", map[string]any{"names": []string{name}}).Get("unknown.0").Str, name)
		wantEqual(t, "runs of "+name, len(fake.Calls(name)), 0)
	}
	wantNoText(t, c.Request("tools/list", nil).Raw, hidden...)
	wantNoText(t, c.Request("resources/read", `{"uri":"vantage://tools/catalog"}`).Raw, hidden...)
	wantEqual(t, "the count in status", c.Must("vantage_status", nil).Get(`sources.#(name=="app").tools`).Int(), 10)
	wantEqual(t, "the count in a search", c.Must("search_tools", `{"source":"app"}`).Get("total").Int(), 10)
}

func TestOnlyTheOwnerSetsAConsentFlag(t *testing.T) {
	t.Parallel()
	p := racing(t)
	p.Configure("%sconsent_flag = 'confirmed'", p.Fake("app").Table)
	c := p.Connect()
	wantEqual(t, "an allowed call", c.Must("app__arguments", `{"confirmed":true,"Confirmed":true,"a":1}`).Text(), `{"a":1}`)
	call := c.BeginCall("app__write", `{"confirmed":false,"a":1}`)
	p.AsOwner("approve", p.AwaitApproval().Get("id").Str)
	wantEqual(t, "an approved call", call.Wait().Text(), `{"a":1,"confirmed":true}`)
}

func TestPathsIntoTheHomeAreRefused(t *testing.T) {
	t.Parallel()
	p, fake, c := withFake(t, "")
	for link, target := range map[string]string{"link": p.Home, "dangling": filepath.Join(p.Home, "new.json")} {
		if err := os.Symlink(target, filepath.Join(p.User, link)); err != nil {
			t.Fatal(err)
		}
	}
	for _, path := range []string{
		p.Home, p.Home + "/secrets.json", "~/.vantage-mcp/config.toml", ".vantage-mcp", "missing/../.vantage-mcp/x", "link/config.toml", "dangling",
		"file://" + p.Home + "/%63onfig.toml", " '" + p.Home + "' ", strings.Repeat("./", 3000) + "link", strings.Repeat("a\n/../", 3000) + "link",
	} {
		c.Fails("denied_by_policy", "app__arguments", map[string]any{"files": []any{map[string]string{"path": path}}})
	}
	c.Fails("denied_by_policy", "app__arguments", map[string]any{"files": map[string]string{p.Home + "/config.toml": "content"}})
	wantEqual(t, "calls that arrived", len(fake.Calls("arguments")), 0)
	for _, text := range []string{p.User, p.Home + "-backup/x", "the config is in ~/.vantage-mcp", "config.toml", ""} {
		c.Must("app__arguments", map[string]string{"path": text})
	}
}

func TestNoSecretReachesALogOrAnError(t *testing.T) {
	t.Parallel()
	const key, password = "sk-live-51HxQ9wTz", "hunter2-of-the-agent"
	p := racing(t)
	p.Env = append(p.Env, "API_TOKEN="+key, "PRIVATE=of the client")
	p.Configure("[policy]\npreset = 'trusted'\n")
	p.Run("add", "app", "--env", "API_TOKEN", "--env", "MODE=plain", "--", testkit.Build(t, "internal/testkit/fakeserver"))
	c := p.Connect()
	environment := c.Must("app__environment", nil).Text()
	wantText(t, environment, "API_TOKEN="+key, "MODE=plain", "folder="+p.User)
	wantNoText(t, environment, "PRIVATE", "VANTAGE_")

	c.Must("app__write", map[string]string{"path": "report.txt", "name": key, "password": password, "source": "https://u:" + password + "@host/"})
	wantText(t, c.Fails("outcome_unknown", "app__crash", `{"last_words":"bad key $API_TOKEN"}`).Raw, "bad key [secret]")
	wantText(t, p.Run("log"), "report.txt")

	p.RunWith("rotated-value\n", "secret", "app.API_TOKEN")
	wantText(t, p.Run("call", "app__environment"), "API_TOKEN=rotated-value")
	p.Run("stop")
	err := filepath.WalkDir(p.Home, func(path string, _ os.DirEntry, err error) error {
		content, _ := os.ReadFile(path)
		wantNoText(t, path+string(content), key, password)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestAWriteDoesNotRunWithoutItsAuditRecord(t *testing.T) {
	t.Parallel()
	p := racing(t)
	fake := p.Fake("app")
	p.WriteFile(".vantage-mcp/audit", "a file where the folder should be")
	p.Configure("[policy]\npreset = 'trusted'\n%s", fake.Table)
	c := p.Connect()
	wantText(t, c.Fails("source_unavailable", "app__write", nil).Raw, "audit log")
	wantEqual(t, "writes", len(fake.Calls("write")), 0)
	c.Must("app__echo", `{"text":"reads go on"}`)
}

func TestCancellingARepeatWithdrawsTheCall(t *testing.T) {
	t.Parallel()
	p, fake, c := withFake(t, "[limits]\nwait = '1s'")
	id := c.Fails("awaiting_approval", "app__write", nil).Get("id").Str
	testkit.Await(t, "the withdrawal", func() bool {
		c.BeginCall("app__write", nil).Cancel()
		return !strings.Contains(p.Run("approvals"), id)
	})
	wantEqual(t, "writes", len(fake.Calls("write")), 0)
}

func TestACommandNamesOnlyItsOwnApproval(t *testing.T) {
	t.Parallel()
	p, _, _ := withFake(t, "[limits]\nwait = '1s'\n[policy]\nblocked = ['Execute']")
	p.Try("", "call", "app__write", `{"v":"A"}`)
	first := p.AwaitApproval().Get("id").Str
	wantNoText(t, p.Try("", "call", "app__write", `{"v": "B"}`).Stderr, first)
	wantText(t, p.Try("", "call", "--only", "memory", "app__write", `{"v":"A"}`).Stderr, "denied_by_policy")
	wantText(t, p.Try("1", "run", "-").Stderr, "policy blocks execute")
}

func TestAScriptThatWaitsSaysForWhat(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	p.Configure("[limits]\nwait = '1s'\n%s", p.Fake("app").Table)
	c := p.Connect()
	const code = `await call_tool("app__reply", {"result": {"content": [{"type": "image", "mimeType": "image/png", "data": "AA"}]}})
await call_tool("app__write", {"n": 7})`
	var answer testkit.Answer
	testkit.Await(t, "the script to ask", func() bool {
		answer = c.Call("execute", map[string]string{"code": code})
		return answer.Token() != "still_running"
	})
	wantText(t, answer.Text(), "the script's call of app__write", "--for script", `{\"n\":7}`)
	id := answer.Get("error.id").Str
	wantEqual(t, "pending calls", c.Must("vantage_status", nil).Get("pending.#.id").Raw, `["`+id+`"]`)
	p.AsOwner("approve", id)
	testkit.Await(t, "the script to end", func() bool {
		answer = c.Call("read_result", map[string]string{"id": id})
		return !answer.IsError()
	})
	wantText(t, answer.Get("note").Str, "picture")
}

func TestAFailedScriptSaysWhichCallWasDeniedAndHowManyNeverRan(t *testing.T) {
	t.Parallel()
	p, fake, c := withFake(t, "")
	script := c.BeginCall("execute", map[string]string{"code": "import asyncio\nawait asyncio.gather(*[call_tool('app__write', {'text': f'file {n}'}) for n in range(3)])"})
	var first gjson.Result
	testkit.Await(t, "three calls to wait", func() bool {
		first = gjson.Get(p.Run("approvals", "--json"), "pending.0")
		return first.Get("behind").Int() == 2
	})
	p.AsOwner("deny", first.Get("id").Str)
	evidence := script.Wait().Get("error.evidence")
	wantText(t, evidence.Get("last_failed.arguments").Str, first.Get("arguments.text").Str)
	wantEqual(t, "calls withdrawn", evidence.Get("withdrawn").Int(), 2)
	wantEqual(t, "calls that ran", len(fake.Calls("write")), 0)
}

func TestTheOwnerIsNotAskedAboutASaveThatCannotWork(t *testing.T) {
	t.Parallel()
	p, _, c := withFake(t, "")
	p.WriteFile("room.blend", "earlier work")
	c.Fails("conflict", "vantage_save_scene_as", map[string]string{"path": filepath.Join(p.User, "room.blend")})
}

func TestClientsThatShareAnIDDoNotJoinEachOthersCalls(t *testing.T) {
	t.Parallel()
	h := newWebHub(t, "[limits]\nwait = '50ms'")
	ids := map[string]bool{}
	for _, client := range []string{"claude", "codex", "claude"} {
		request := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"app__write","_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",`+
			`"io.modelcontextprotocol/clientInfo":{"name":%q,"version":"1"},"io.modelcontextprotocol/clientCapabilities":{}}}}`, client)
		ids[park(t, func() testkit.Answer {
			return httpAnswer(h.post(request, "Mcp-Protocol-Version: 2026-07-28", "Mcp-Method: tools/call", "Mcp-Name: app__write"))
		})] = true
	}
	wantEqual(t, "calls that wait", len(ids), 2)
}
