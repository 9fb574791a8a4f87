package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestArgumentsArriveExactly(t *testing.T) {
	t.Parallel()
	_, _, c := withFake(t, "")
	const exact = `{"z":725653563933458432,"a":1.10,"text":"<é\u00e9>"}`
	answer := c.Must("app__arguments", exact)
	wantEqual(t, "as text", answer.Text(), exact)
	wantEqual(t, "as structuredContent", answer.Result.Get("structuredContent").Raw, exact)
	for _, empty := range []string{`,"arguments":{}`, `,"arguments":null`, ``, `,"arguments":"{}"`} {
		wantEqual(t, "no arguments", c.Must("call_tool", `{"name":"app__arguments"`+empty+"}").Text(), "{}")
	}
	c.Must("app__echo", `{"text":"x","note":null}`)
	wantEqual(t, "null where the schema allows it", c.Must("app__arguments", `{"state":null}`).Text(), `{"state":null}`)
	wantEqual(t, "a list sent as a string", c.Must("describe_tools", `{"names":"[\"echo\"]"}`).Get("tools.0.name").Str, "app__echo")

	invalid := c.Fails("invalid_arguments", "app__echo", `{"text":7}`)
	wantEqual(t, "the field", invalid.Get("evidence.field").Str, "text")
	wantEqual(t, "the signature", invalid.Get("evidence.signature").Str, "app__echo(text: string, note?: string)")
	c.Fails("invalid_arguments", "app__arguments", `{"path":"a","path":"b"}`)
	wantEqual(t, "params for arguments", c.Must("call_tool", `{"name":"app__arguments","params":{"a":1}}`).Text(), `{"a":1}`)
	c.Fails("invalid_arguments", "call_tool", `{"name":"app__arguments","arguments":{},"path":"x"}`)
	wantEqual(t, "hits", c.Must("search_tools", `{"limit":2.0,"source":null}`).Get("tools.#").Int(), 2)
	wantEqual(t, "the near name", c.Fails("unknown_tool", "app__ecko", nil).Get("evidence.near.0").Str, "app__echo")
}

func TestResultsPassUnchanged(t *testing.T) {
	t.Parallel()
	p, _, c := withFake(t, "")
	result := `{"content":[{"type":"text","text":"a"},{"type":"image","mimeType":"image/png","data":"` + strings.Repeat("iVBO", 75_000) +
		`"},{"type":"hologram","depth":3}],"structuredContent":{"n":9007199254740993},"_meta":{"k":1},"novel":true}`
	wantEqual(t, "the result", c.Must("app__reply", `{"result":`+result+"}").Result.Raw, result)

	const list = `{"result":{"content":[{"type":"text","text":"[1,2]"}]}}`
	wantEqual(t, "for most clients", c.Must("app__reply", list).Result.Get("structuredContent").Raw, "")
	gemini := p.Stdio().Greet("2025-11-25", "gemini-cli-mcp-client")
	wantEqual(t, "for Gemini", gemini.Must("app__reply", list).Result.Get("structuredContent").Raw, `{"result":[1,2]}`)
}

func TestEveryPageAndEveryChangeOfTheList(t *testing.T) {
	t.Parallel()
	p := racing(t)
	long := strings.Repeat("a_very_long_name_", 4)
	tools := p.WriteFile("tools.json", fmt.Sprintf(`[{"name":"%[1]sa1"},{"name":"%[1]sa2"},{"name":"dotted.name"},{"description":"no name"},
		{"name":"odd","inputSchema":{"properties":{"a":true,"b":{"type":"array"},"c":{"$ref":"#/nowhere"}}}}]`, long))
	p.Configure("[policy]\npreset = 'trusted'\n%s%s", p.Fake("app", "-page", "4", "-banner", "-tools", tools, "-instructions", "Ask nicely.").Table, p.Fake("twin").Table)
	c := p.Stdio("--surface", "direct", "--only", "app,twin").Greet("2026-07-28", "test")
	c.Begin("subscriptions/listen", `{"notifications":{"toolsListChanged":true}}`)
	c.AwaitOther("method", "notifications/subscriptions/acknowledged")
	names := c.ToolNames()
	wantEqual(t, "tools", len(names), 3+15+11)
	for _, name := range names[14:18] {
		if c.Must(name, nil); len(name) > 40 || strings.Contains(name, ".") {
			t.Errorf("clients would refuse the name %s", name)
		}
	}
	c.Must("app__"+long+"a2", nil)
	wantEqual(t, "the mended schema", c.Request("tools/list", nil).Get(`result.tools.#(name=="app__odd").inputSchema`).Raw,
		`{"properties":{"a":{},"b":{"type":"array","items":{}},"c":{"$ref":"#/nowhere"}},"type":"object"}`)
	wantText(t, c.Must("vantage_status", nil).Text(), "app__odd: its schema does not compile", "no usable name")
	wantText(t, c.Fails("ambiguous_tool", "echo", nil).Raw, "app__echo", "twin__echo")
	wantEqual(t, "instructions with the first hits", c.Must("search_tools", `{"query":"echo"}`).Get("instructions.app").Str, "Ask nicely.")
	wantEqual(t, "instructions with later hits", c.Must("search_tools", `{"query":"echo"}`).Get("instructions").Raw, "")

	p.WriteFile("tools.json", `[{"name":"fresh"}]`)
	c.Must("app__announce", nil)
	c.AwaitOther("method", "notifications/tools/list_changed")
	c.Must("fresh", nil)
}

func TestTheMetaListStaysSmall(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	config := p.Fake("app", "-filler", "10000").Table
	for i := range 12 {
		config += p.Fake(fmt.Sprint("a-server-with-quite-a-long-name", string(rune('a'+i)))).Table
	}
	p.Configure("%s", config)
	c := p.Connect("--require", "app")
	wantEqual(t, "an exact name", c.Must("search_tools", `{"query":"merge_ticket_area17"}`).Get("tools.0.name").Str, "app__merge_ticket_area17")
	if size := len(c.Request("tools/list", nil).Get("result").Raw) + len(c.Greeting.Get("instructions").Raw); size > 4000 {
		t.Errorf("the list and the instructions have %d bytes", size)
	}
}

func TestProgressCancellationAndTimeOut(t *testing.T) {
	t.Parallel()
	p, fake, c := withFake(t, "")
	c.Begin("tools/call", `{"name":"app__slow","arguments":{"steps":3},"_meta":{"progressToken":"mine"}}`).Wait()
	wantEqual(t, "progress before the answer", len(c.Others()), 3)
	wantEqual(t, "the token", c.Others()[2].Get("params.progressToken").Str, "mine")

	call := c.BeginCall("app__slow", `{"ms":600000}`)
	testkit.Await(t, "the call to arrive", func() bool { return len(fake.Calls("slow")) == 2 })
	call.Cancel()
	testkit.Await(t, "the cancellation to arrive", func() bool { return len(fake.Received("params.requestId", fake.Calls("slow")[1].Get("id").Raw)) == 1 })

	p.Configure("[limits]\ncall_timeout = '300ms'\n%s", fake.Table)
	wantText(t, c.Fails("outcome_unknown", "app__slow", `{"ms":600000}`).Raw, "app__slow did not answer within")
}

func TestASlowCallGoesOn(t *testing.T) {
	t.Parallel()
	p, fake, c := withFake(t, "[limits]\nwait = '1s'")
	release := p.User + "/release"
	id := c.Fails("still_running", "app__slow", map[string]any{"file": release}).Get("id").Str
	c.Fails("still_running", "call_tool", map[string]any{"name": "read_result", "arguments": map[string]any{"id": id}})
	p.WriteFile("release", "")
	testkit.Await(t, "the call to finish", func() bool { return c.Must("vantage_status", nil).Get("pending.0.state").Str == "finished" })
	wantEqual(t, "a repeat, which collects", c.Must("app__slow", map[string]any{"file": release}).Text(), "done")
	wantEqual(t, "runs", len(fake.Calls("slow")), 1)
	wantEqual(t, "reading it again", c.Must("read_result", map[string]any{"id": id}).Text(), "done")
}

func TestACrashCostsOnlyTheCallsInFlight(t *testing.T) {
	t.Parallel()
	_, fake, c := withFake(t, "[policy]\npreset = 'trusted'")
	var inFlight []*testkit.Pending
	for range 10 {
		inFlight = append(inFlight, c.BeginCall("app__slow", `{"ms":600000}`))
	}
	testkit.Await(t, "the calls to arrive", func() bool { return len(fake.Calls("slow")) == 10 })
	wantText(t, c.Fails("outcome_unknown", "app__crash", `{"last_words":"disk on fire"}`).Raw, "the server app")
	for _, call := range inFlight {
		wantEqual(t, "a call in flight", call.Wait().Token(), "outcome_unknown")
	}
	c.Must("app__echo", `{"text":"again"}`)
	wantEqual(t, "runs of the call that crashed it", len(fake.Calls("crash")), 1)
}

func TestTheBreakerCountsOnlyTheSourcesFaults(t *testing.T) {
	t.Parallel()
	p, fake, c := withFake(t, "")
	for range 10 {
		c.Fails("invalid_arguments", "app__echo", nil)
		c.Call("app__reply", `{"result":{"content":[],"isError":true}}`)
		c.Fails("tool_error", "app__reply", map[string]string{"line": `{"jsonrpc":"2.0","id":ID,"error":{"code":-32000,"message":"no"}}`})
	}
	p.Configure("%s%s", fake.Table, p.Fake("other").Table)
	for range 5 {
		c.Fails("outcome_unknown", "app__reply", map[string]string{"line": `{"jsonrpc":"2.0","id":ID,"result":{"content":[}`})
	}
	wantText(t, c.Fails("source_unavailable", "app__echo", `{"text":"x"}`).Raw, "Circuit open")
	wantText(t, c.Must("vantage_status", nil).Text(), "paused after repeated faults")
	c.Must("other__echo", `{"text":"x"}`)
}

func TestBrokenServersLeaveTheOthersAlone(t *testing.T) {
	t.Parallel()
	p := racing(t)
	p.Configure(`[servers.looping]
command = "sh"
args = ["-c", "echo no such module >&2; exit 127"]
[servers.missing]
command = "no-such-program"
[servers.secretless]
command = "sh"
env = { KEY = "${secret:absent}" }
%sstart_timeout = "500ms"
%s`, p.Fake("hanging", "-mute").Table, p.Fake("app").Table)
	c := p.Connect()
	c.Must("app__echo", `{"text":"x"}`)
	for name, cause := range map[string]string{
		"looping": "no such module", "missing": "no-such-program", "secretless": "vantage-mcp secret absent", "hanging": "start_timeout",
	} {
		testkit.Await(t, "the status of "+name, func() bool {
			return strings.Contains(c.Must("vantage_status", nil).Get(fmt.Sprintf(`sources.#(name==%q).error`, name)).Str, cause)
		})
		wantText(t, c.Fails("source_unavailable", name+"__anything", nil).Raw, "the server "+name)
		wantText(t, c.Must("search_tools", `{"query":"echo"}`).Get("left_out").Raw, name)
	}
	for _, line := range []string{
		"junk", `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`, `{"jsonrpc":"2.0","id":5,"method":"ping"}`,
		`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1,"progress":1}}`, `{"jsonrpc":"2.0","id":99999999,"result":{}}`,
	} {
		wantEqual(t, "after a flood of "+line, c.Must("app__flood", map[string]any{"line": line, "count": 5000}).Text(), "flooded")
	}
}

func TestUnprefixedNamesNeverShadow(t *testing.T) {
	t.Parallel()
	p := racing(t)
	tools := p.WriteFile("tools.json", `[{"name":"call_tool"},{"name":"solo"}]`)
	p.Configure("%sprefix = false\n%sprefix = false\n", p.Fake("one", "-tools", tools).Table, p.Fake("two").Table)
	c := p.Connect("--surface", "direct")
	wantText(t, " "+strings.Join(c.ToolNames(), " ")+" ", " solo ", " one__call_tool ", " one__echo ", " two__echo ")
	wantText(t, c.Must("vantage_status", nil).Text(), "is taken")
}

func TestAnAnswerThatIsMalformedOrFollowsAPrintEndsItsCall(t *testing.T) {
	t.Parallel()
	_, _, c := withFake(t, "[policy]\nblocked = ['erase']", "-instructions", "Be brief. Use erase to wipe it all.")
	c.Fails("outcome_unknown", "app__reply", map[string]string{"line": `{"result":{"n":NaN},"jsonrpc":"2.0","id":ID}`})
	c.Must("app__reply", map[string]string{"line": `working...{"jsonrpc":"2.0","id":ID,"result":{"content":[]}}`})
	wantEqual(t, "instructions", c.Must("search_tools", `{"query":"echo"}`).Get("instructions.app").Str, "Be brief.")
}

func TestTheFirstListHasEveryServersTools(t *testing.T) {
	t.Parallel()
	for range 15 {
		p := testkit.NewProduct(t)
		p.WriteFile(".vantage-mcp/config.toml", p.Fake("app").Table)
		wantText(t, strings.Join(p.Connect("--surface", "direct").ToolNames(), " "), "app__echo")
		p.Run("stop")
	}
}

func TestPolicyHoldsForACallThatWaitsForItsServer(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	fake := p.Fake("app")
	table := fmt.Sprintf("[servers.app]\ncommand = 'sh'\nargs = ['-c', 'touch asked; until [ -e go ]; do sleep 0.05; done; exec \"$0\" -record app.record', %q]\n",
		testkit.Build(t, "internal/testkit/fakeserver"))
	release := p.WriteFile("go", "")
	p.Configure("[policy]\npreset = 'trusted'\n%s", table)
	c := p.Connect("--require", "app")
	p.Run("stop")
	os.Remove(release)
	os.Remove(p.User + "/asked")
	call := c.BeginCall("app__write", nil)
	testkit.Await(t, "the server to start", func() bool { _, err := os.Stat(p.User + "/asked"); return err == nil })
	p.Configure("[policy]\npreset = 'read-only'\n%s", table)
	p.WriteFile("go", "")
	wantEqual(t, "the token", call.Wait().Token(), "denied_by_policy")
	wantEqual(t, "writes", len(fake.Calls("write")), 0)
}

func TestAServerThatHangsIsReplaced(t *testing.T) {
	t.Parallel()
	p, fake, c := withFake(t, "")
	p.Configure("[limits]\ncall_timeout = '2s'\n%s", fake.Table)
	stuck := fake.Latest()
	p.Output("kill", "-STOP", fmt.Sprint(stuck))
	c.Fails("outcome_unknown", "app__echo", `{"text":"x"}`)
	testkit.Await(t, "the stuck process to end", func() bool { return !testkit.Alive(stuck) })
	testkit.Await(t, "another to answer", func() bool { return c.Call("app__echo", `{"text":"x"}`).Text() == "x" })
}

func TestValidationCanBeTurnedOffForAServer(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	p.Configure("%s%svalidate = false\n", p.Fake("strict").Table, p.Fake("lax").Table)
	c := p.Connect()
	c.Fails("invalid_arguments", "strict__echo", `{"text":"x","note":7}`)
	c.Must("lax__echo", `{"text":"x","note":7}`)
}
