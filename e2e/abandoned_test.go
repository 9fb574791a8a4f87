package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/pyodide"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// The test takes the real 30 s, once for all doors. Each agent leaves a script and a call that await approval.
func TestWorkEndsWithItsAgent(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "python/"+pyodide.Archive)
	h := newWebHub(t, "")
	h.RunWith("1", "run", "-")
	h.set("[limits]\nwait = '200ms'")
	type work struct{ tool, arguments string }
	workOf := func(who string) []work {
		script := fmt.Sprintf("await call_tool('app__echo', {'text': 'x'})\nawait call_tool('app__write', {'who': %q})", who)
		return []work{{"execute", testkit.JSON(map[string]string{"code": script})}, {"app__write", fmt.Sprintf(`{"who":%q}`, who)}}
	}
	waiting := func() string { return gjson.Get(h.Run("approvals", "--json"), "pending.#.arguments.who").Raw }
	awaitWaiting := func(who string) {
		testkit.Await(t, "the calls of "+who, func() bool { return strings.Count(waiting(), who) == 2 })
	}

	// These come first and stay connected in silence, so their work would be the first to end.
	quiet := h.Connect()
	for _, w := range workOf("stays-stdio") {
		quiet.Call(w.tool, w.arguments)
	}
	listening, _ := h.sdkClient("2025-11-25")
	for _, w := range workOf("stays-http") {
		if _, err := listening.CallTool(t.Context(), &mcp.CallToolParams{Name: w.tool, Arguments: gjson.Parse(w.arguments).Value()}); err != nil {
			t.Fatal(err)
		}
	}

	leaver, deleted, silent := h.Connect(), h.session(), h.session()
	overHTTP := func(header string) func(work) testkit.Answer {
		return func(w work) testkit.Answer { return httpAnswer(h.post(httpCall(w.tool, w.arguments), header)) }
	}
	doors := map[string]func(work) testkit.Answer{
		"gone-stdio":   func(w work) testkit.Answer { return leaver.Call(w.tool, w.arguments) },
		"gone-deleted": overHTTP(deleted), "gone-silent": overHTTP(silent), "gone-named": overHTTP("X-Agent-Id: ada"), "gone-unnamed": overHTTP("X-Other: 1"),
		"gone-command": func(w work) testkit.Answer {
			return testkit.Answer{Result: gjson.Parse(h.Try("", "call", "--json", w.tool, w.arguments).Stdout)}
		},
	}
	ids := map[string][]string{}
	for who, call := range doors {
		for _, w := range workOf(who) {
			ids[who] = append(ids[who], call(w).Get("error.id").Str)
		}
		awaitWaiting(who)
	}
	slowFile := filepath.Join(h.User, "finish")
	slow := doors["gone-named"](work{"app__slow", testkit.JSON(map[string]string{"file": slowFile})}).Get("error.id").Str
	leaver.Leave()
	testkit.Fetch(t, "DELETE", h.url+"/mcp", "", "Authorization: Bearer "+h.token, deleted)

	testkit.Await(t, "the end of the abandoned work", func() bool { return !strings.Contains(waiting(), "gone") })
	if left := waiting(); strings.Count(left, "stays") != 4 {
		t.Errorf("of the work of agents that stayed, this is left: %s", left)
	}

	collect := func(who, id string) (answer testkit.Answer) {
		testkit.Await(t, "the answer", func() bool {
			answer = doors[who](work{"read_result", fmt.Sprintf(`{"id":%q}`, id)})
			return answer.Token() != "still_running"
		})
		return answer
	}
	for _, who := range []string{"gone-silent", "gone-named", "gone-unnamed", "gone-command"} {
		script, call := collect(who, ids[who][0]), collect(who, ids[who][1])
		if script.Token() != "script_limit" || script.Get("error.evidence.calls.0.done").Int() != 1 || script.Get("error.evidence.withdrawn").Int() != 1 ||
			call.Token() != "approval_expired" || strings.Count(script.Text()+call.Text(), "agent was gone for 30s") != 2 {
			t.Errorf("%s is told %s and %s", who, script.Text(), call.Text())
		}
	}
	if err := os.WriteFile(slowFile, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if answer := collect("gone-named", slow); answer.IsError() {
		t.Errorf("the call that was running gave %s", answer.Text())
	}
}

func TestScriptsThatAwaitApprovalBlockNobody(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "python/"+pyodide.Archive)
	h := newWebHub(t, "")
	agent := h.Connect()
	for n := range 20 {
		agent.BeginCall("execute", map[string]string{"code": fmt.Sprintf("await call_tool('app__write', {'n': %d})", n)})
	}
	testkit.Await(t, "all questions", func() bool { return gjson.Get(h.Run("approvals", "--json"), "pending.#").Int() == 20 })
	if got := h.Connect().Must("execute", map[string]string{"code": "1 + 1"}).Get("result").Int(); got != 2 {
		t.Errorf("another agent's script gave %d", got)
	}
}
