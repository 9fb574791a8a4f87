package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestAPersonsHubUsesTheTeamsAsASource(t *testing.T) {
	tracker, _ := startTracker(t, 3600)
	team, provider, settings := startStaffedTeam(t)
	own := testkit.NewProduct(t)
	app, brain := team.Replicas[0].Fake("app"), filepath.Join(t.TempDir(), "brain.git")
	own.Output("git", "init", "--quiet", "--bare", brain)
	team.Start("%s%sunconfined = true\n[servers.tracker]\nurl = %q\nlogin = \"each\"\n[memory]\nremote = %q\n", settings, app.Table, tracker.address, brain)
	browser, cookie := provider.Browser("ann"), provider.Cookie("ann")

	own.Configure("[policy]\ndestructive = \"deny\"\n")
	own.RunWith(testkit.Passphrase+"\n", "passphrase")
	add := []string{"add", "team", "--url", team.URL + "/mcp", "--gate", "remote"}
	wantText(t, own.Try("a guess\n", add...).Stderr, "passphrase")
	wantText(t, own.AsOwner(add...), "needs a login")
	login := own.Command(own.Program, "login", "team", "--no-browser")
	printed, _ := login.StdoutPipe()
	if err := login.Start(); err != nil {
		t.Fatal(err)
	}
	var page string
	for !strings.HasPrefix(page, team.URL) {
		if _, err := fmt.Fscan(printed, &page); err != nil {
			t.Fatal(err)
		}
	}
	provider.Visit(browser, provider.Consent(browser, page).String(), nil)
	if err := login.Wait(); err != nil {
		t.Fatal(err)
	}

	agent := own.Connect()
	hit := agent.Must("search_tools", `{"query":"store something","source":"team"}`).Get("tools.0")
	wantEqual(t, "the hit", hit.Get("name").Str+" "+hit.Get("category").Str, "team__app__write writes")
	wantNoText(t, agent.Must("search_tools", `{"source":"team","limit":100}`).Text(), "team__call_tool", "team__execute", "team__read_result")
	agent.Fails("denied_by_policy", "team__app__erase", `{}`)
	wantText(t, own.Run("explain", "team__app__write"), "allow", `gate = "remote"`)

	// A call is approved once, at the team's console.
	var card string
	awaitCard := func() {
		earlier := card
		testkit.Await(t, "the team's hub to ask", func() bool {
			card = testkit.Fetch(t, "GET", team.URL+"/api/state", "", cookie).JSON().Get("pending.0").Str
			return card != "" && card != earlier
		})
	}
	decide := func(approve bool) bool {
		return testkit.Fetch(t, "POST", team.URL+"/api/decide", fmt.Sprintf(`{"id":%q,"approve":%t}`, card, approve), cookie).Status == http.StatusOK
	}
	begin := func(arguments string) map[string]string {
		waiting := agent.Fails("awaiting_approval", "team__app__write", arguments)
		awaitCard()
		wantText(t, waiting.Get("next").Str, team.URL, card)
		return map[string]string{"id": waiting.Get("id").Str}
	}
	call := begin(`{"n":1}`)
	wantNoText(t, own.Run("approvals"), "app__write")
	wantEqual(t, "its state", agent.Must("vantage_status", nil).Get("pending.0.state").Str, "awaiting_approval")
	wantEqual(t, "the decisions", agent.Must("describe_tools", `{"names":["team__app__write","team__app__echo"]}`).Get("tools.#.decision").Raw, `["confirm","allow"]`)
	own.Connect().Fails("invalid_arguments", "read_result", call)
	repeated := agent.BeginCall("team__app__write", `{"n":1}`)
	wantEqual(t, "approved", decide(true), true)
	wantEqual(t, "the result", repeated.Wait().Text(), `{"n":1}`)
	call = begin(`{"n":2}`)
	wantEqual(t, "denied", decide(false), true)
	agent.Fails("denied_by_owner", "read_result", call)
	agent.Must("cancel_call", begin(`{"n":3}`))
	wantEqual(t, "a withdrawn call can be approved", decide(true), false)
	command := own.Command(own.Program, "call", "team__app__write", `{"n":4}`)
	notes, _ := command.StderrPipe()
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	noted, _ := bufio.NewReader(notes).ReadString('\n')
	awaitCard()
	wantText(t, noted, "waits for approval on the team's hub. It can be approved", card)
	wantEqual(t, "the command's call is denied", decide(false) && command.Wait() != nil, true)
	wantEqual(t, "writes that ran", len(app.Calls("write")), 1)

	wantEqual(t, "a slow call", agent.Must("team__app__slow", `{"ms":2500}`).Text(), "done")
	wantEqual(t, "its runs", len(app.Calls("slow")), 1)
	stored := agent.Must("team__app__big", `{"bytes":3000000,"structured":true}`).Get("stored")
	wantEqual(t, "a large result", stored.Get("bytes").Int(), 3000000)
	wantText(t, agent.Must("read_result", map[string]any{"id": stored.Get("id").Str, "length": 20}).Text(), "It was a bright")
	wantEqual(t, "a script's values", agent.Must("execute", map[string]string{"code": `
written = await call_tool("team__vant_set_memory", {"file": "long", "content": "x" * 50_000})
notes = await call_tool("team__vant_get_memory", {"files": ["long"]})
return [written["written"], len(notes["long"]), len(await call_tool("team__app__big", {"bytes": 2_000_000}))]`}).Get("result").Raw, "[true,50000,2000000]")

	// The two memories are told apart, and names are translated between the hubs.
	wantText(t, agent.Must("vant_search", `{"query":"what was decided"}`).Get("next").Str, "team__vant_search")
	wantText(t, agent.Must("search_tools", `{"query":"vant_search"}`).Get(`tools.#(name=="team__vant_search")`).Raw, "the team's shared memory")
	wantText(t, agent.Request("tools/list", nil).Raw, "search the team's with team__vant_search")
	saved := agent.Must("team__save_script", object{"name": "two", "code": `async def main(text: str): return await call_tool("team__app__echo", {"text": 1 / len(text) and text})`})
	wantEqual(t, "its name", saved.Get("tool").Str, "team__saved__two")
	wantText(t, agent.Must("team__saved__two", `{"text":"hello"}`).Text(), "hello")
	wantText(t, agent.Fails("script_error", "team__saved__two", `{"text":""}`).Get("next").Str, "team__vant_get_memory", "team__save_script")
	agent.Fails("invalid_arguments", "team__save_script", object{"name": "three", "code": `async def main(): await call_tool("own__tool", {})`})
	refused := own.Try("", "add", "pathless", "--url", team.URL)
	wantText(t, refused.Stdout+refused.Stderr, "want /mcp at its end")
	wantNoText(t, refused.Stdout+refused.Stderr, "Method Not Allowed Method Not Allowed")

	// Clients without sessions are still two agents there, with a process each.
	for range 2 {
		before := len(app.Starts())
		own.Stdio().Greet("2026-07-28", "stateless").Must("team__app__echo", `{"text":"a"}`)
		wantEqual(t, "new processes", len(app.Starts())-before, 1)
	}

	wantText(t, agent.Must("search_tools", `{"query":"file a bug in the tracker"}`).Text(), "team__tracker__log_in")
	provider.Visit(browser, agent.Must("team__tracker__log_in", `{}`).Get("link").Str, nil)
	testkit.Await(t, "the tracker's tools", func() bool {
		return strings.Contains(agent.Must("search_tools", `{"query":"whoami"}`).Text(), "team__tracker__whoami")
	})
	wantEqual(t, "the caller", agent.Must("team__tracker__whoami", `{}`).Text(), "ann in a session of ann")

	// A call that outwaits this hub's own limit is known not to have run.
	settingsFile := filepath.Join(own.Home, "config.toml")
	before, _ := os.ReadFile(settingsFile)
	own.Configure("%s\n[limits]\ncall_timeout = \"20s\"\n", before)
	agent.Fails("approval_expired", "read_result", begin(`{"n":5}`))
	own.Configure("%s", before)

	// A replica that dies takes its call with it, and nobody sends that again.
	running := agent.BeginCall("team__app__slow", map[string]string{"file": filepath.Join(own.User, "never")})
	testkit.Await(t, "the call to run", func() bool { return len(app.Calls("slow")) == 2 })
	for _, replica := range team.Replicas {
		replica.Signal(os.Kill)
	}
	team.Replicas[0].Start()
	wantEqual(t, "the lost call", running.Wait().Token(), "outcome_unknown")
	wantEqual(t, "its runs", len(app.Calls("slow")), 2)

	// A call that the team's hub has turned away is known not to have run.
	testkit.Await(t, "the team's hub to answer again", func() bool { return !agent.Call("team__app__echo", `{"text":"a"}`).IsError() })
	team.Postgres.Kill()
	var turnedAway testkit.Answer
	testkit.Await(t, "a read to be turned away", func() bool {
		turnedAway = agent.Call("team__app__echo", `{"text":"a"}`)
		return turnedAway.IsError()
	})
	wantEqual(t, turnedAway.Text(), turnedAway.Token(), "source_unavailable")
}

func TestAProjectsFileCannotLeaveTheAskingToOthersUnseen(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	p.RunWith(testkit.Passphrase+"\n", "passphrase")
	trust := p.Command(p.Program, "trust")
	trust.Dir = filepath.Dir(p.WriteFile("shop/.vantage-mcp.toml", "[servers.team]\nurl = \"http://127.0.0.1:1/mcp\"\ngate = \"remote\"\n"))
	shown := testkit.Finish(trust, "")
	wantText(t, shown.Stdout+shown.Stderr, "loosens", "not asked about any call of team")
}
