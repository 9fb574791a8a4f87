package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestTwentyForwardersShareOneHubAndOutliveIt(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	fake := p.Fake("app")
	p.WriteFile(".vantage-mcp/config.toml", "[policy]\npreset = 'trusted'\n"+fake.Table+shared)
	clients := make([]*testkit.Client, 20)
	for i := range clients {
		clients[i] = p.Stdio()
	}
	everyone := func(do func(int, *testkit.Client)) {
		var all sync.WaitGroup
		for i, c := range clients {
			all.Go(func() { do(i, c) })
		}
		all.Wait()
	}
	echo := func(i int, c *testkit.Client) {
		wantEqual(t, "the echo", c.Must("app__echo", fmt.Sprintf(`{"text":"client %d"}`, i)).Text(), fmt.Sprint("client ", i))
	}
	everyone(func(i int, c *testkit.Client) { echo(i, c.Greet([]string{"2025-06-18", "2026-07-28"}[i%2], "test")) })
	wantEqual(t, "hubs", len(p.Hubs()), 1)
	wantEqual(t, "servers", len(fake.Starts()), 1)

	inFlight := clients[0].BeginCall("app__slow", `{"ms":600000}`)
	testkit.Await(t, "the call to arrive", func() bool { return len(fake.Calls("slow")) == 1 })
	if err := p.Hub().Kill(); err != nil {
		t.Fatal(err)
	}
	wantEqual(t, "the call in flight", inFlight.Wait().Token(), "outcome_unknown")
	testkit.Await(t, "the next hub", func() bool { return len(p.Hubs()) == 2 })
	everyone(echo)
	wantEqual(t, "hubs", len(p.Hubs()), 2)
	wantEqual(t, "runs of the call in flight", len(fake.Calls("slow")), 1)
}

func TestNothingPendingRunsAfterARestart(t *testing.T) {
	t.Parallel()
	p, fake, c := withFake(t, "[limits]\nwait = '1s'")
	stored := c.Must("app__big", `{"bytes":100000}`).Get("stored.id").Str
	id := c.Fails("awaiting_approval", "app__write", nil).Get("id").Str
	p.Run("stop")
	wantEqual(t, "hubs while no request needs one", len(p.Hubs()), 1)
	c.Fails("approval_expired", "read_result", map[string]any{"id": id})
	wantText(t, p.Run("approvals"), "No call is waiting")
	wantEqual(t, "writes", len(fake.Calls("write")), 0)
	wantText(t, c.Must("read_result", map[string]any{"id": stored}).Get("text").Str, "It was a bright cold day")
}

func TestIdleHubExits(t *testing.T) {
	t.Parallel()
	p, _, c := withFake(t, "[limits]\nidle = '300ms'")
	hub := p.Hub().Pid
	c.Must("app__slow", `{"ms":900}`)
	wantEqual(t, "hubs while a client is connected", len(p.Hubs()), 1)
	c.Close()
	testkit.Await(t, "the hub to exit", func() bool { return !testkit.Alive(hub) })
}

func TestNewerBinaryReplacesTheHubWhenNoCallRuns(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	fake := p.Fake("app")
	p.Configure("%s", fake.Table)
	old := p.Connect()
	release := filepath.Join(p.User, "release")
	running := old.BeginCall("app__slow", map[string]any{"file": release})
	testkit.Await(t, "the call to arrive", func() bool { return len(fake.Calls("slow")) == 1 })

	upgraded := *p
	upgraded.Program = testkit.Build(t, "cmd/vantage-mcp", "-ldflags=-X github.com/vantage-mcp/vantage-mcp/internal/system/buildinfo.version=99.0.0")
	newer := upgraded.Connect()
	wantNoText(t, newer.Must("vantage_status", nil).Get("version").Str, "99")
	p.WriteFile("release", "")
	wantEqual(t, "the call that was running", running.Wait().Text(), "done")

	// Calls that cross the change of hubs run exactly once.
	calls := 0
	testkit.Await(t, "the newer hub", func() bool {
		calls++
		old.Must("app__echo", `{"text":"x"}`)
		return old.Must("vantage_status", nil).Get("version").Str == "99.0.0"
	})
	wantEqual(t, "calls that the server saw", len(fake.Calls("echo")), calls)
}

func TestNoProcessOutlivesTheHub(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*testkit.Product) error{
		"stop":    func(p *testkit.Product) error { p.Run("stop"); return nil },
		"SIGTERM": func(p *testkit.Product) error { return p.Hub().Signal(syscall.SIGTERM) },
		"SIGKILL": func(p *testkit.Product) error { return p.Hub().Kill() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProduct(t)
			fake := p.Fake("app")
			script := fmt.Sprintf(`trap '' TERM; %q -stubborn -record app.record; true`, testkit.Build(t, "internal/testkit/fakeserver"))
			p.Add("app", "sh", "-c", script)
			p.Add("regrouped", "timeout", "600", "sh", "-c", script)
			if err := end(p); err != nil {
				t.Fatal(err)
			}
			testkit.Await(t, "the wrapped servers to end", func() bool { return !testkit.Alive(fake.Starts()[0]) && !testkit.Alive(fake.Starts()[1]) })
		})
	}
}

func TestLongHomePath(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	p.Home = filepath.Join(p.User, strings.Repeat("a long folder name ", 8), strings.Repeat("ü", 60))
	p.Connect().Must("vantage_status", nil)
	for path, mode := range map[string]os.FileMode{p.Home: 0o700, filepath.Join(p.Home, "hub.sock"): 0o600} {
		info, err := os.Stat(path)
		if err != nil {
			t.Fatal(err)
		}
		wantEqual(t, "the mode of "+path, info.Mode().Perm(), mode)
	}
}

func TestConfigIsReloadedAndABrokenOneRefused(t *testing.T) {
	t.Parallel()
	p, fake, c := withFake(t, "surface = 'direct'")
	starts := len(fake.Starts())
	wantText(t, strings.Join(c.ToolNames(), " "), "app__write")
	p.WriteFile(".vantage-mcp/config.toml", "surface = 'direct'\n[policy]\npreset = 'read-only'\n"+fake.Table)
	c.AwaitOther("method", "notifications/tools/list_changed")
	wantNoText(t, strings.Join(c.ToolNames(), " "), "app__write")
	wantEqual(t, "starts of the unchanged server", len(fake.Starts()), starts)

	p.Configure("[policy]\npreset = 'trusted'\nwrties = 'deny'\n")
	wantText(t, c.Must("vantage_status", nil).Get("config_error").Str, "line 3", "wrties")
	c.Fails("denied_by_policy", "app__write", nil)

	p.Run("stop")
	wantText(t, c.Fails("source_unavailable", "app__echo", nil).Get("message").Str, "line 3")
	refused := p.Try("", "--stdio")
	wantEqual(t, "the status of a forwarder", refused.Status, 1)
	wantText(t, refused.Stderr, "config.toml, line 3")
	p.Configure("%s", fake.Table)
	c.Must("app__echo", `{"text":"back"}`)
}

func TestOnlyAndRequire(t *testing.T) {
	t.Parallel()
	p := racing(t)
	p.Configure("%s%s[servers.broken]\ncommand = 'false'\n", p.Fake("one").Table, p.Fake("two").Table)
	c := p.Connect("--only", "one", "--require", "one", "--surface", "direct")
	for _, shown := range []string{strings.Join(c.ToolNames(), " "), c.Must("vantage_status", nil).Text(), c.Must("search_tools", `{"query":"echo"}`).Text()} {
		wantText(t, shown, "one")
		wantNoText(t, shown, "two", "broken")
	}
	c.Fails("denied_by_policy", "two__echo", `{"text":"x"}`)
	wantText(t, p.Try("", "--stdio", "--require", "broken").Stderr, "--require broken", "exit status 1")
	wantText(t, p.Try("", "--stdio", "--only", "three").Stderr, `no source named "three"`)
}

func TestBadFramesCostOnlyThemselves(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	p.Configure("%s", p.Fake("app").Table)
	c := p.Connect()
	for _, line := range []string{"junk", `{"jsonrpc":"2.0"`, `[]`, `{}`, `42`, `{"id":1.5,"method":"ping"}`, "\x00\xff"} {
		c.Send(line)
	}
	c.Send("")
	c.Send(`{"jsonrpc":"2.0","id":"cut","method":"ping","params":{`)
	wantEqual(t, "the code", c.AwaitOther("id", "cut").Get("error.code").Int(), -32700)
	wantEqual(t, "answers to bad frames", len(c.Others()), 8)
	wantEqual(t, "an unknown method", c.Request("no/such", nil).Get("error.code").Int(), -32601)
	wantEqual(t, "a name that is no string", c.Request("tools/call", `{"name":7}`).Get("error.code").Int(), -32602)

	c.Fails("too_large", "app__arguments", `{"a":"`+strings.Repeat("x", 64<<20)+`"}`)
	nested := func(levels int) string {
		return `{"a":` + strings.Repeat("[", levels) + strings.Repeat("]", levels) + "}"
	}
	c.Must("app__arguments", nested(253)) // 256 with the message, its params and the arguments
	c.Fails("too_large", "app__arguments", nested(254))
	c.Fails("too_large", "app__arguments", nested(5_000_000))
	c.Fails("too_large", "call_tool", testkit.JSON(map[string]string{"name": "app__arguments", "arguments": nested(300)}))
	inScript := fmt.Sprintf("await call_tool('app__arguments', json.loads(%q))", nested(300))
	wantText(t, c.Call("execute", map[string]string{"code": inScript}).Text(), "nested deeper")
	wantText(t, c.Request("ping", nested(300)).Get("error.message").Str, "too_large")

	c.Send("\uFEFF" + `[{"jsonrpc":"2.0","id":"a","method":"ping"},{"jsonrpc":"2.0","method":"notifications/x"},` +
		`{"jsonrpc":"2.0","id":"b","method":"tools/call","params":{"name":"app__echo","arguments":{"text":"batched"}}}]` + "\r")
	wantEqual(t, "answers in the batch", c.AwaitOther(`#(id=="b").result.content.0.text`, "batched").Get("#").Int(), 2)
}

func TestPipedRequestsAreAnswered(t *testing.T) {
	t.Parallel()
	wantText(t, testkit.NewProduct(t).RunWith(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18",`+
		`"capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`+"\n"+`{"jsonrpc":"2.0","id":2,"method":"tools/list"}`, "--stdio"), "search_tools")
}
