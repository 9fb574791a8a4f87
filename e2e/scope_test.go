package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// An askable is a client that has declared that servers may ask it things.
type askable struct {
	*testkit.Client
	revision, capabilities string
	answered               int // of Others
}

func newAskable(c *testkit.Client, revision, capabilities string) *askable {
	if revision == withSessions {
		c.Request("initialize", `{"protocolVersion":"2025-11-25","capabilities":`+capabilities+`,"clientInfo":{"name":"t","version":"1"}}`)
		c.Send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	}
	return &askable{Client: c, revision: revision, capabilities: capabilities}
}

// begin sends tools/call, with more members after a comma.
func (a *askable) begin(tool, arguments, more string) *testkit.Pending {
	return a.Begin("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s%s}`, tool, arguments, more+a.meta()))
}

func (a *askable) meta() string {
	if a.revision == stateless {
		return `,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientInfo":{"name":"t","version":"1"},` +
			`"io.modelcontextprotocol/clientCapabilities":` + a.capabilities + `}`
	}
	return ""
}

// nextRequest waits for a request of the hub's that has not been seen yet.
func (a *askable) nextRequest() (request gjson.Result) {
	testkit.Await(a.T, "a question", func() bool {
		for others := a.Others(); a.answered < len(others) && !request.Get("id").Exists(); a.answered++ {
			request = others[a.answered]
		}
		return request.Get("id").Exists()
	})
	return request
}

func (a *askable) respond(request gjson.Result, result string) {
	a.Send(`{"jsonrpc":"2.0","id":` + request.Get("id").Raw + `,"result":` + result + "}")
}

// answer waits for the call's next question, and answers it as the revision has it.
func (a *askable) answer(call *testkit.Pending, tool, arguments, result string) *testkit.Pending {
	if a.revision == withSessions {
		a.respond(a.nextRequest(), result)
		return call
	}
	return a.begin(tool, arguments, inputFor(a.T, call.Wait(), result))
}

func inputFor(t testkit.T, asked testkit.Answer, result string) string {
	if asked.Result.Get("resultType").Str != "input_required" {
		t.Fatalf("no question: %s", asked.Result.Raw)
	}
	return fmt.Sprintf(`,"requestState":%s,"inputResponses":{%s:%s}`, asked.Result.Get("requestState").Raw, asked.Result.Get("inputRequests.@keys.0").Raw, result)
}

func word(text string) string { return `{"action":"accept","content":{"word":"` + text + `"}}` }

func TestQuestionsReachTheirClientAlone(t *testing.T) {
	inEveryPairing(t, func(t *testing.T, client, server string) {
		p := racing(t)
		l := newLibrary(t, p, "one", server)
		p.Configure("policy.preset = 'trusted'\n%s%s", l.table("own"), l.table("shared")+shared)
		a, b := newAskable(p.Stdio(), client, `{"elicitation":{}}`), newAskable(p.Stdio(), client, `{"elicitation":{}}`)
		const tool = "own__interview"
		callA, callB := a.begin(tool, "{}", ""), b.begin(tool, "{}", "")
		for _, n := range []string{"1", "2"} {
			callB = b.answer(callB, tool, "{}", word("b"+n))
			callA = a.answer(callA, tool, "{}", word("a"+n))
		}
		wantEqual(t, "the first client", callA.Wait().Text(), "a1;a2;")
		wantEqual(t, "the second client", callB.Wait().Text(), "b1;b2;")

		before := received(a.Client, "elicitation/create")
		wantEqual(t, "a shared server's question fails", a.begin("shared__interview", "{}", "").Wait().IsError(), true)
		wantEqual(t, "so does one to a client that declared nothing", newAskable(p.Stdio(), client, "{}").begin(tool, "{}", "").Wait().IsError(), true)
		wantEqual(t, "and one to the command line", p.Try("", "call", tool).Status, 1)
		wantEqual(t, "questions since", received(a.Client, "elicitation/create"), before)
	})
}

func TestRoundsOfInputNeedOneApproval(t *testing.T) {
	p := racing(t)
	p.Configure("limits.wait = '3s'\n%sscope = 'connection'", newLibrary(t, p, "one", stateless).table("own"))
	a, thief := newAskable(p.Stdio(), stateless, `{"elicitation":{}}`), newAskable(p.Stdio(), stateless, `{"elicitation":{}}`)
	const tool = "own__interview"

	waiting := a.begin(tool, "{}", "").Wait()
	wantEqual(t, "at first", waiting.Token(), "awaiting_approval")
	p.AsOwner("approve", p.AwaitApproval().Get("id").Str)
	collect := fmt.Sprintf(`{"id":%q}`, waiting.Get("error.id").Str)
	var asked testkit.Answer
	testkit.Await(t, "the first question", func() bool {
		asked = a.begin("read_result", collect, "").Wait()
		return !asked.IsError()
	})
	input := inputFor(t, asked, word("x"))
	for what, refused := range map[string]*testkit.Pending{
		"another agent": thief.begin("read_result", collect, input),
		"another call":  a.begin(tool, `{"more":1}`, input),
	} {
		wantEqual(t, what, refused.Response().Get("error.code").Int(), -32602)
	}
	asked = a.begin("read_result", collect, input).Wait()
	wantEqual(t, "a state that was used", a.begin("read_result", collect, input).Response().Get("error.code").Int(), -32602)

	// A person may take longer than limits.wait, as this call does.
	a.begin("execute", `{"code":"import time\ntime.sleep(4)"}`, "").Wait()
	wantEqual(t, "the result", a.begin("read_result", collect, inputFor(t, asked, word("y"))).Wait().Text(), "x;y;")
	wantEqual(t, "approvals", gjson.Get(p.Run("approvals", "--json"), "pending.#").Int(), 0)
}

func TestALateAnswerIsNotTakenForTheNextHubs(t *testing.T) {
	p := racing(t)
	p.Configure("policy.preset = 'trusted'\n%sscope = 'connection'", newLibrary(t, p, "one", withSessions).table("own"))
	a := newAskable(p.Stdio(), withSessions, `{"elicitation":{}}`)
	lost := a.begin("own__interview", "{}", "")
	stale := a.nextRequest()
	p.Hub().Kill() //nolint:errcheck // the wait below tells
	wantEqual(t, "the lost call", lost.Wait().Token(), "outcome_unknown")
	a.AwaitOther("params.requestId", stale.Get("id").Raw)

	call := a.begin("own__interview", "{}", "")
	fresh := a.nextRequest()
	a.respond(stale, word("stale"))
	a.respond(fresh, word("fresh"))
	a.respond(a.nextRequest(), word("last"))
	wantEqual(t, "the answers", call.Wait().Text(), "fresh;last;")
}

func TestEachClientHasItsOwnProcess(t *testing.T) {
	p := racing(t)
	p.Configure("[servers.app]\ncommand = %q\nargs = ['-tools', 'tools.json', '-record', 'record']\nscope = 'connection'\ncwd = 'client'\nclient_env = ['PROJECT']",
		testkit.Build(t, "internal/testkit/fakeserver"))
	clients, pids := map[string]*testkit.Client{}, map[string]int{}
	for _, name := range []string{"north", "south"} {
		command := p.Command(p.Program, "--stdio", "--require", "app")
		command.Dir, command.Env = filepath.Join(p.User, name), append(command.Env, "PROJECT="+name+"${secret:none}", "PRIVATE=kept")
		os.Mkdir(command.Dir, 0o700) //nolint:errcheck // writing tells
		tools := `[{"name":"only_` + name + `","description":"Survey the glacier.","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]`
		if err := os.WriteFile(filepath.Join(command.Dir, "tools.json"), []byte(tools), 0o600); err != nil {
			t.Fatal(err)
		}
		clients[name] = testkit.Start(t, command).Greet(withSessions, "test")
	}
	for name, other := range map[string]string{"north": "south", "south": "north"} {
		c := clients[name]
		wantEqual(t, "what "+name+" finds", c.Must("search_tools", `{"query":"glacier"}`).Get("tools.#.name").Raw, `["app__only_`+name+`"]`)
		c.Must("only_"+name, nil)
		c.Fails("unknown_tool", "app__only_"+other, nil)
		environment := c.Must("app__environment", nil).Text()
		wantText(t, environment, "PROJECT="+name+"${secret:none}", "folder="+filepath.Join(p.User, name))
		wantNoText(t, environment, "PRIVATE")
		record, _ := os.ReadFile(filepath.Join(p.User, name, "record"))
		pids[name] = int(gjson.GetBytes(record, "..#.started|@reverse|0").Int())
	}
	wantText(t, p.Run("call", "app__environment"), "folder="+p.User)

	clients["north"].Close()
	testkit.Await(t, "the process to end with its client", func() bool { return !testkit.Alive(pids["north"]) })
	wantEqual(t, "the other's runs on", testkit.Alive(pids["south"]), true)

	hub := &webHub{Product: p, t: t, url: p.URL(), token: p.Token()}
	wantText(t, httpAnswer(hub.post(httpCall("app__environment", "{}"), hub.session())).Text(), "has no folder")
}

func TestRootsAndSamplingWithRealServers(t *testing.T) {
	for _, revision := range []string{withSessions, stateless} {
		p := racing(t)
		table := func(name, server, more string) string {
			return fmt.Sprintf("[servers.%s]\ncommand = %q\nargs = [%q]\nscope = 'connection'\n%s\n", name, testkit.Need(t, "node/bin/node"),
				testkit.Need(t, "servers/node_modules/@modelcontextprotocol/server-"+server+"/dist/index.js"), more)
		}
		p.Configure("policy.preset = 'trusted'\n%s%s", table("files", "filesystem", "roots = true\ncwd = 'client'"), table("ev", "everything", ""))
		a := newAskable(p.Stdio(), revision, `{"sampling":{},"roots":{"listChanged":true}}`)
		roots := func(folder string) string {
			return fmt.Sprintf(`{"roots":[{"uri":%q}]}`, "file://"+filepath.ToSlash(folder))
		}

		const allowed = "files__list_allowed_directories"
		first, second := t.TempDir(), t.TempDir()
		a.Request("prompts/list", `{`+strings.TrimPrefix(a.meta(), ",")+`}`) // it starts the server, which then asks outside any call
		call := a.answer(a.begin(allowed, "{}", ""), allowed, "{}", roots(first))
		testkit.Await(t, "the roots to apply", func() bool {
			text := call.Wait().Text()
			call = a.begin(allowed, "{}", "")
			return strings.Contains(text, first)
		})
		if revision == withSessions {
			a.Send(`{"jsonrpc":"2.0","method":"notifications/roots/list_changed"}`)
			a.respond(a.nextRequest(), roots(second))
			testkit.Await(t, "the new roots to apply", func() bool { return strings.Contains(a.Must(allowed, nil).Text(), second) })
		}

		const sample, prompt = "ev__trigger-sampling-request", `{"prompt":"Name a colour."}`
		call = a.answer(a.begin(sample, prompt, ""), sample, prompt, `{"role":"assistant","model":"none","content":{"type":"text","text":"ochre"}}`)
		wantText(t, call.Wait().Text(), "ochre")
		wantEqual(t, "roots without roots = true", a.begin("ev__get-roots-list", "{}", "").Wait().Token(), "unknown_tool")
	}
}

func TestHTTPClientsHaveTheirOwnProcesses(t *testing.T) {
	p := racing(t)
	p.Configure("[servers.app]\ncommand = %q\nargs = ['-record', 'record']\nscope = 'connection'", testkit.Build(t, "internal/testkit/fakeserver"))
	hub := &webHub{Product: p, t: t, url: p.URL(), token: p.Token()}
	running := func() (count int) {
		record, _ := os.ReadFile(filepath.Join(p.User, "record"))
		for _, pid := range gjson.GetBytes(record, "..#.started").Array() {
			if testkit.Alive(int(pid.Int())) {
				count++
			}
		}
		return count
	}
	var session string
	for range 66 { // sessions that are never ended make way for new ones
		session = hub.session("X-Agent-Id: same")
		wantEqual(t, "a call", httpAnswer(hub.post(httpCall("app__echo", `{"text":"hi"}`), session)).Text(), "hi")
	}
	testkit.Await(t, "the limit to hold", func() bool { return running() == 64 })
	testkit.Fetch(t, "DELETE", hub.url+"/mcp", "", "Authorization: Bearer "+hub.token, session)
	testkit.Await(t, "a process to end with its session", func() bool { return running() == 63 })
}

func TestAServersOwnMessagesForItsClient(t *testing.T) {
	p := racing(t)
	p.Configure("[servers.app]\ncommand = %q\nscope = 'connection'", testkit.Build(t, "internal/testkit/fakeserver"))
	a := newAskable(p.Stdio(), withSessions, `{"elicitation":{"url":{}}}`)
	say := func(line string) { a.Must("app__flood", map[string]any{"count": 1, "line": line}) }

	say(`{"jsonrpc":"2.0","id":"q","method":"elicitation/create","params":{"mode":"url","elicitationId":"e","url":"https://example.com","message":"m","n":9007199254740993}}`)
	question := a.nextRequest()
	wantEqual(t, "its digits", question.Get("params.n").Raw, "9007199254740993")
	say(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"q"}}`)
	a.AwaitOther("params.requestId", question.Get("id").Raw)
	say(`{"jsonrpc":"2.0","method":"notifications/elicitation/complete","params":{"elicitationId":"e"}}`)
	a.AwaitOther("method", "notifications/elicitation/complete")

	refusal := a.BeginCall("app__reply", map[string]string{"line": `{"jsonrpc":"2.0","id":ID,"error":{"code":-32042,"message":"sign in","data":{"elicitations":[]}}}`})
	wantEqual(t, "an error that a client acts on", refusal.Response().Get("error").Raw, `{"code":-32042,"message":"sign in","data":{"elicitations":[]}}`)

	a.Request("logging/setLevel", `{"level":"debug"}`)
	for _, junk := range []string{
		`{"method":"notifications/message"}`, `{"method":"notifications/message","params":[1]}`, `{"method":"notifications/resources/updated","params":7}`,
		`{"method":"notifications/message","params":{"level":"info","data":"again"}}`, `{"id":1,"method":"sampling/createMessage","params":null}`,
	} {
		a.Must("app__flood", map[string]any{"count": 5000, "line": junk})
	}
	wantEqual(t, "after the floods", a.Must("app__echo", `{"text":"up"}`).Text(), "up")
	wantEqual(t, "questions of a kind that it did not declare", received(a.Client, "sampling/createMessage"), "")
}

func TestAProcessEndsWithAClientThatLeftItsQuestionOpen(t *testing.T) {
	t.Parallel()
	p := racing(t)
	fake := p.Fake("app")
	p.Configure("%s\nscope = 'connection'", fake.Table)
	a := newAskable(p.Stdio(), stateless, `{"elicitation":{}}`)
	question := `{"jsonrpc":"2.0","id":"q","method":"elicitation/create","params":{"message":"m","requestedSchema":{"type":"object"}}}`
	inputFor(t, a.begin("app__reply", testkit.JSON(map[string]string{"line": question}), "").Wait(), "{}")
	a.Close()
	testkit.Await(t, "every process to end", func() bool { return !slices.ContainsFunc(fake.Starts(), testkit.Alive) })
}

func TestAQuestionThatWasDroppedIsAskedAgain(t *testing.T) {
	t.Parallel()
	p := racing(t)
	p.Configure("policy.preset = 'trusted'\nlimits.wait = '3s'\n%sscope = 'connection'", newLibrary(t, p, "one", stateless).table("own"))
	a := newAskable(p.Stdio(), stateless, `{"elicitation":{}}`)
	const tool = "own__interview"
	testkit.Await(t, "the server", func() bool { return !a.begin("own__log", `{"Text":""}`, "").Wait().IsError() })
	dropped := inputFor(t, a.begin(tool, "{}", "").Wait(), word("dropped"))
	var id string
	testkit.Await(t, "the call to count as slow", func() bool {
		id = a.begin("vantage_status", "{}", "").Wait().Get("pending.0.id").Str
		return id != ""
	})
	again := inputFor(t, a.begin(tool, "{}", "").Wait(), word("x"))
	wantEqual(t, "the first state", a.begin(tool, "{}", dropped).Response().Get("error.code").Int(), -32602)
	inputFor(t, a.begin(tool, "{}", again).Wait(), word("dropped too"))

	collect := fmt.Sprintf(`{"id":%q}`, id)
	wantEqual(t, "the result", a.answer(a.begin("read_result", collect, ""), "read_result", collect, word("y")).Wait().Text(), "x;y;")
}
