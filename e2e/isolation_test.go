package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// shared is the key that makes all agents use one process of a server.
const shared = "scope = 'shared'\n"

func npmServer(t *testing.T, script string, arguments ...string) []string {
	return append([]string{testkit.Node(t), testkit.Need(t, script)}, arguments...)
}

func TestEachAgentHasItsOwnProcessFromFirstUseUntilItLeaves(t *testing.T) {
	t.Parallel()
	p := racing(t)
	fake := p.Fake("app")
	p.Configure("%s", fake.Table)
	p.Run("search", "echo")
	first, second := p.Connect("--surface", "direct"), p.Connect()
	wantEqual(t, "the tools are listed", slices.Contains(first.ToolNames(), "app__echo"), true)
	second.Must("search_tools", `{"query":"echo"}`)
	wantEqual(t, "starts before any call, to list the tools", len(fake.Starts()), 1)

	first.Must("app__echo", `{"text":"x"}`)
	second.Must("app__echo", `{"text":"x"}`)
	first.Must("app__echo", `{"text":"x"}`)
	pids := fake.Starts()
	wantEqual(t, "starts", len(pids), 3)
	first.Close()
	testkit.Await(t, "the first agent's process to end", func() bool { return !testkit.Alive(pids[1]) })
	wantEqual(t, "the second agent's process lives", testkit.Alive(pids[2]), true)
}

func TestOneAgentsFaultsPauseNoOther(t *testing.T) {
	t.Parallel()
	p, _, careless := withFake(t, "")
	for range 5 {
		careless.Fails("outcome_unknown", "app__reply", map[string]string{"line": `{"jsonrpc":"2.0","id":ID,"result":{"content":[}`})
	}
	wantText(t, careless.Fails("source_unavailable", "app__echo", `{"text":"x"}`).Raw, "Circuit open")
	p.Connect().Must("app__echo", `{"text":"x"}`)
}

func TestAnAgentCannotResetAnothersRepository(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	p.Configure("[policy]\npreset = 'trusted'\ndestructive = 'allow'\n")
	p.Add("git", npmServer(t, "stateful/node_modules/@cyanheads/git-mcp-server/dist/index.js")...)
	agents := map[string]*testkit.Client{"one": p.Connect(), "two": p.Connect()}
	for _, name := range []string{"one", "two"} {
		folder := filepath.Dir(p.WriteFile(name+"/work.txt", "committed"))
		p.Output("sh", "-ec", `cd "$0"; git init -q; git add .; git -c user.name=test -c user.email=test@example.com commit -qm first`, folder)
		p.WriteFile(name+"/work.txt", "uncommitted")
		agents[name].Must("git__git_set_working_dir", map[string]any{"path": folder})
	}
	agents["one"].Must("git__git_reset", `{"mode":"hard","confirmed":true}`)
	for name, want := range map[string]string{"one": "committed", "two": "uncommitted"} {
		content, _ := os.ReadFile(filepath.Join(p.User, name, "work.txt"))
		wantEqual(t, "the work of agent "+name, string(content), want)
	}
}

func TestAnAgentDoesNotSeeAnothersPage(t *testing.T) {
	t.Parallel()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "<title>page of %s</title>", filepath.Base(r.URL.Path))
	}))
	t.Cleanup(site.Close)
	p := testkit.NewProduct(t)
	p.Configure("[policy]\npreset = 'trusted'\ndestructive = 'allow'\n")
	browser := npmServer(t, "stateful/node_modules/@playwright/mcp/cli.js", "--headless", "--no-sandbox", "--executable-path", testkit.Need(t, "chromium"),
		"--config", p.WriteFile("browser.json", `{"browser":{"launchOptions":{"args":["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]}}}`))
	p.Add("fresh", append(browser, "--isolated")...)
	p.Add("profile", browser...)
	one, two := p.Connect(), p.Connect()
	one.Must("fresh__browser_navigate", map[string]string{"url": site.URL + "/one"})
	two.Must("fresh__browser_navigate", map[string]string{"url": site.URL + "/two"})
	seen := one.Must("fresh__browser_snapshot", nil).Text()
	wantText(t, seen, "page of one")
	wantNoText(t, seen, "page of two")

	one.Must("profile__browser_navigate", map[string]string{"url": site.URL + "/one"})
	wantText(t, two.Call("profile__browser_navigate", map[string]string{"url": site.URL + "/two"}).Result.Raw, "already in use", "--shared")
}

func TestASharedServerLosesNoWrites(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	p.Configure("[policy]\npreset = 'trusted'\n")
	p.Run(append([]string{"add", "graph", "--shared", "--env", "MEMORY_FILE_PATH=" + filepath.Join(p.User, "graph.jsonl"), "--"},
		npmServer(t, "memory-peer/node_modules/@modelcontextprotocol/server-memory/dist/index.js")...)...)
	var agents sync.WaitGroup
	for agent := range 2 {
		c := p.Connect()
		agents.Go(func() {
			var calls []*testkit.Pending
			for i := range 40 {
				calls = append(calls, c.BeginCall("graph__create_entities", fmt.Sprintf(`{"entities":[{"name":"%d-%d","entityType":"fact","observations":[]}]}`, agent, i)))
			}
			for _, call := range calls {
				wantEqual(t, "a write fails", call.Wait().IsError(), false)
			}
		})
	}
	agents.Wait()
	wantEqual(t, "entities", p.Connect().Must("graph__read_graph", nil).Get("entities.#").Int(), 80)
}

func TestAServerThatHoldsALockStartsForOneAgentAndNamesSharingForTwo(t *testing.T) {
	t.Parallel()
	p := racing(t)
	// It holds its lock for a moment after its input has ended.
	script := `exec 9>lock; flock -n 9 || { echo "Error: database is locked" >&2; exit 1; }; "$0"; sleep 0.5`
	p.Configure("[servers.app]\ncommand = 'sh'\nargs = ['-c', %q, %q]\n", script, testkit.Build(t, "internal/testkit/fakeserver"))
	p.Connect().Must("app__echo", `{"text":"x"}`)
	wantText(t, p.Connect().Fails("source_unavailable", "app__echo", `{"text":"x"}`).Raw, "database is locked", "--shared")
}

func TestAMendedServerIsTriedAgainByItself(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"own": nil, "shared": {"--shared"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProduct(t)
			folder := filepath.Dir(p.WriteFile("data/a.txt", "a"))
			p.Run(slices.Concat([]string{"add", "files"}, flags, []string{"--"}, testkit.ReferenceServer(t, "filesystem", folder))...)
			p.Run("stop")
			p.Output("mv", folder, folder+"-gone")
			state := func() string { return gjson.Get(p.Run("status", "--json"), `sources.#(name=="files").state`).Str }
			c := p.Connect()
			c.Fails("source_unavailable", "files__list_allowed_directories", nil)
			wantEqual(t, "the state that the owner sees", state(), "failed")
			p.Output("mv", folder+"-gone", folder)
			testkit.Await(t, "the server to recover", func() bool { return state() != "failed" })
			c.Must("files__list_allowed_directories", nil)
		})
	}
}

func TestAFailureNamesItsCauseAndTheNextStep(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	p.Configure("[servers.script]\ncommand = %q\nargs = ['missing.js']\n[servers.snake]\ncommand = %q\nargs = ['-c', 'import no_such_package']\n[servers.web]\nurl = 'http://%s/mcp'\n",
		testkit.Node(t), testkit.Need(t, "python3"), vacantAddress(t))
	c := p.Connect()
	script := c.Fails("source_unavailable", "script__anything", nil)
	wantText(t, script.Get("message").Str, "Cannot find module")
	wantNoText(t, script.Get("message").Str, "node:internal")
	wantText(t, script.Get("evidence").Raw, "missing.js", "script.log")
	wantText(t, script.Get("next").Str, "[servers.script]")
	wantText(t, c.Fails("source_unavailable", "snake__anything", nil).Get("message").Str, "No module named 'no_such_package'")
	wantText(t, c.Fails("source_unavailable", "web__anything", nil).Raw, "connection refused", "Start the server")
}

func TestAnUpdatedServerIsListedAgainForEveryone(t *testing.T) {
	t.Parallel()
	p := racing(t)
	tools := p.WriteFile("tools.json", "[]")
	p.Configure("%s", p.Fake("app", "-tools", tools).Table)
	bystander := p.Connect("--require", "app")
	p.WriteFile("tools.json", `[{"name":"novelty"}]`)
	p.Connect().Must("app__echo", `{"text":"x"}`)
	testkit.Await(t, "the new tool", func() bool {
		return bystander.Must("describe_tools", `{"names":["app__novelty"]}`).Get("tools.#").Int() == 1
	})
}

func TestAnAgentsProcessLastsUntilItsLastCallHasEnded(t *testing.T) {
	t.Parallel()
	p, fake, c := withFake(t, "[limits]\nwait = '1s'")
	own := fake.Latest()
	c.Fails("still_running", "app__slow", map[string]any{"file": filepath.Join(p.User, "release")})
	id := park(t, func() testkit.Answer { return c.Call("app__write", nil) })
	c.Close()
	p.AsOwner("approve", id)
	testkit.Await(t, "the approved call to reach the server", func() bool { return len(fake.Calls("write")) == 1 })
	p.WriteFile("release", "")
	testkit.Await(t, "the process to end", func() bool { return !testkit.Alive(own) })
	wantEqual(t, "the process that served both", fake.Latest(), own)
	testkit.Await(t, "the slow call's record", func() bool { return strings.Contains(p.Run("log", "--json"), "app__slow") })
	wantNoText(t, p.Run("log", "--json"), "outcome_unknown", "cancelled", "source_unavailable")
}
