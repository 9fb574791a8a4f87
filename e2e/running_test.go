package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// announced makes the hub believe that the owner hears of waiting calls, so that a request stays open until they decide.
const announced = "[approvals]\nnotify_command = ['true']\n"

// awaitRunning waits until so much work is listed.
func awaitRunning(p *testkit.Product, count int) (list []gjson.Result) {
	p.T.Helper()
	testkit.Await(p.T, fmt.Sprint(count, " running"), func() bool {
		list = gjson.Parse(p.Run("running", "--json")).Array()
		return len(list) == count
	})
	return list
}

func neverEnding(t *testing.T) string {
	return fmt.Sprintf(`{"file":%q}`, filepath.Join(t.TempDir(), "never"))
}

func TestTheOwnerListsAndCancelsRunningWork(t *testing.T) {
	p := testkit.NewProduct(t)
	fake := p.Fake("app")
	p.Configure("%s", fake.Table)
	wantText(t, p.Run("running"), "Nothing is running")
	c := p.Connect()
	slow := c.BeginCall("app__slow", neverEnding(t))
	testkit.Await(t, "the call", func() bool { return len(fake.Calls("slow")) == 1 })
	id := awaitRunning(p, 1)[0].Get("id").Str
	wantText(t, p.Run("running"), id, "app__slow", "test (", "never")
	wantText(t, p.Try("", "cancel", "nothing").Stderr, "vantage-mcp running")
	wantText(t, p.Run("cancel", id[:4]), "Cancelled app__slow")
	wantText(t, p.Run("running"), "Nothing is running")
	answer := slow.Wait()
	wantEqual(t, "token", answer.Token(), "cancelled")
	wantText(t, answer.Text(), "from the command line")
	testkit.Await(t, "the server's notice", func() bool { return len(fake.Received("method", "notifications/cancelled")) == 1 })
	wantText(t, p.Run("log", "--json"), `"event":"cancelled"`, "cancelled from the command line")

	script := c.BeginCall("execute", map[string]string{"code": "await call_tool('app__echo', {'text': 'a'})\ntry:\n  await call_tool('app__slow', " + neverEnding(t) +
		")\nexcept ToolError as e:\n  print(e.token)\nwhile True: pass"})
	testkit.Await(t, "the script's call", func() bool { return len(fake.Calls("slow")) == 2 })
	list := awaitRunning(p, 2)
	wantText(t, list[0].Get("code").Str, "while True")
	wantEqual(t, "parent", list[1].Get("parent").Str, list[0].Get("id").Str)
	p.Run("cancel", list[1].Get("id").Str)
	p.Run("cancel", awaitRunning(p, 1)[0].Get("id").Str)
	answer = script.Wait()
	wantEqual(t, "token", answer.Token(), "cancelled")
	wantText(t, answer.Get("error.evidence").Raw, "app__echo")
}

func TestAnAgentCancelsOnlyItsOwnCalls(t *testing.T) {
	p := testkit.NewProduct(t)
	fake := p.Fake("app")
	p.Configure("[limits]\nwait = '1s'\n%s", fake.Table)
	c, other, arguments := p.Connect(), p.Connect(), neverEnding(t)
	c.Must("app__echo", `{"text":"up"}`)
	waiting := c.Fails("still_running", "app__slow", arguments)
	byID := map[string]string{"id": waiting.Get("id").Str}
	wantText(t, waiting.Get("next").Str, `call_tool {"name":"cancel_call"`)
	other.Fails("invalid_arguments", "cancel_call", byID)
	wantEqual(t, "pending", c.Must("vantage_status", nil).Get("pending.0.tool").Str, "app__slow")
	wantEqual(t, "cancelled", c.Must("call_tool", map[string]any{"name": "cancel_call", "arguments": byID}).Get("cancelled").Bool(), true)
	c.Fails("cancelled", "read_result", byID)
	wantEqual(t, "cancelled twice", c.Must("cancel_call", byID).Get("cancelled").Bool(), false)

	// A repeat is now a new call, and one that has ended keeps its result.
	byID["id"] = c.Fails("still_running", "app__slow", arguments).Get("id").Str
	if err := os.WriteFile(gjson.Get(arguments, "file").Str, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	awaitRunning(p, 0)
	wantText(t, c.Must("cancel_call", byID).Text(), `"cancelled":false`, "already ended")
	c.Must("read_result", byID)

	byID["id"] = c.Fails("awaiting_approval", "app__write", nil).Get("id").Str
	wantEqual(t, "state", awaitRunning(p, 1)[0].Get("state").Str, "awaiting_approval")
	wantText(t, c.Must("cancel_call", byID).Text(), `"cancelled":true`, "did not run")
	wantText(t, p.Run("approvals"), "No call is waiting")
	wantEqual(t, "writes", len(fake.Calls("write")), 0)
}

func TestAnAgentHearsAtOnceThatNobodyWasTold(t *testing.T) {
	p := testkit.NewProduct(t)
	table := p.Fake("app").Table
	p.Configure("[limits]\nwait = '1h'\n%s", table)
	c := p.Connect()
	for _, call := range [][2]string{{"app__write", `{"n":1}`}, {"execute", `{"code":"return await call_tool('app__write', {'n': 1})"}`}} {
		answer := testkit.Answer{Result: c.BeginCall(call[0], call[1]).Response().Get("result")}
		wantEqual(t, "token", answer.Token(), "awaiting_approval")
		wantText(t, answer.Get("error.next").Str, "Nobody has been notified", "vantage-mcp approve")
		collected := c.BeginCall("read_result", map[string]string{"id": answer.Get("error.id").Str})
		p.AsOwner("approve", p.AwaitApproval().Get("id").Str)
		wantText(t, collected.Wait().Text(), `"n":1`)
	}

	command := make(chan testkit.Outcome)
	go func() { command <- p.Try("", "call", "app__write", `{"n":2}`) }()
	p.AsOwner("approve", p.AwaitApproval().Get("id").Str)
	wantText(t, (<-command).Stdout, `"n":2`)

	p.Configure("%s[limits]\nwait = '1h'\n%s", announced, table)
	p.Run("status")
	pending := c.BeginCall("app__write", `{"n":3}`)
	p.AsOwner("approve", p.AwaitApproval().Get("id").Str)
	wantEqual(t, "the first answer", pending.Response().Get("result.structuredContent.n").Int(), 3)
}
