package script_test

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/script"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/corpus"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/pyodide"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// These tests use Code Mode as agents and owners do: through the built program, with real servers.

func newProduct(t *testing.T) *testkit.Product {
	testkit.Need(t, "python/"+pyodide.Archive)
	return testkit.NewProduct(t)
}

// withFiles returns a product that has the filesystem server as the source "files", and that server's folder.
func withFiles(t *testing.T, settings string) (*testkit.Product, string) {
	p, folder := newProduct(t), t.TempDir()
	p.Configure("%s\n[servers.files]\ncommand = %q\nargs = [%q, %q]\n", settings, testkit.Need(t, "node/bin/node"),
		testkit.Need(t, "servers/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"), folder)
	return p, folder
}

func code(text string) map[string]string { return map[string]string{"code": text} }

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func equal[Value comparable](t *testing.T, what string, got, want Value) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %.2000v, want %.2000v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func count(folder string) int {
	entries, _ := os.ReadDir(folder)
	return len(entries)
}

func TestCorpusGivesCPythonsAnswers(t *testing.T) {
	python := testkit.Need(t, "python3")
	program, err := corpus.Install(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	scripts, err := corpus.Load(python, program)
	if err != nil || len(scripts) < 80 {
		t.Fatalf("%d scripts, %v", len(scripts), err)
	}
	p := newProduct(t)
	p.Configure("[servers.corpus]\ncommand = %q\nargs = [%q, \"serve\"]\n", python, program)
	agent := p.Connect()
	for _, script := range scripts {
		if answer := agent.Call("execute", code(script.Code)); !script.Matches(answer.Get("result").Raw) {
			t.Errorf("%s:\n got %.1000s\nwant %.1000s", script.ID, answer.Text(), script.Expected)
		}
	}
}

func TestExampleReadsATreeAndMakesAnApprovedWrite(t *testing.T) {
	p, folder := withFiles(t, "")
	todos, err := corpus.WriteTree(folder)
	if err != nil {
		t.Fatal(err)
	}
	example := filepath.Join(testkit.Root(), "examples", "todo_report.py")
	done := make(chan testkit.Outcome)
	go func() { done <- p.Try("", "run", example) }()

	approval := p.AwaitApproval()
	source, _ := os.ReadFile(example)
	equal(t, "the tool", approval.Get("tool").Str, "files__write_file")
	equal(t, "the script beside it", approval.Get("script").Str, string(source))
	if _, err := os.Stat(filepath.Join(folder, "TODO.md")); err == nil {
		t.Error("the report was written before it was approved")
	}
	p.AsOwner("approve", approval.Get("id").Str)

	paths := slices.Sorted(maps.Keys(todos))
	slices.SortStableFunc(paths, func(a, b string) int { return todos[b] - todos[a] })
	want, total := "", 0
	for rank, path := range paths {
		if total += todos[path]; rank < 10 {
			want += fmt.Sprintf("%d %s\n", todos[path], path)
		}
	}
	equal(t, "the output", (<-done).Stdout, want)
	report, _ := os.ReadFile(filepath.Join(folder, "TODO.md"))
	equal(t, "the report's lines", strings.Count(string(report), "\n"), total)
}

func TestGrantLastsForOneScript(t *testing.T) {
	p, folder := withFiles(t, "")
	agent := p.Connect()
	const loop = `for n in range(200): await call_tool("files__write_file", {"path": f"{n}.txt", "content": "x"})`
	running := agent.BeginCall("execute", code(loop))
	p.AsOwner("approve", p.AwaitApproval().Get("id").Str, "--for", "script")
	equal(t, "calls", running.Wait().Get("calls").Int(), 200)
	equal(t, "files", count(folder), 200)

	again := agent.BeginCall("execute", code(loop))
	p.AsOwner("deny", p.AwaitApproval().Get("id").Str)
	equal(t, "the cause", again.Wait().Get("error.evidence.cause.token").Str, "denied_by_owner")
	equal(t, "grants", gjson.Get(p.Run("approvals", "--json"), "grants.#").Int(), 0)
}

func TestGatheredWritesWaitTheirTurn(t *testing.T) {
	p, folder := withFiles(t, "")
	agent := p.Connect()
	const gather = `await asyncio.gather(*[call_tool("files__write_file", {"path": f"%s{n}", "content": "x"}) for n in range(64)], return_exceptions=True)`
	first, second := agent.BeginCall("execute", code(fmt.Sprintf(gather, "a"))), agent.BeginCall("execute", code(fmt.Sprintf(gather, "b")))
	var pending gjson.Result
	awaitBehind := func(counts string) {
		testkit.Await(t, "the calls behind to be "+counts, func() bool {
			pending = gjson.Get(p.Run("approvals", "--json"), "pending")
			return pending.Get("#.behind").Raw == counts
		})
	}
	awaitBehind("[63,63]")
	equal(t, "the owner is told", strings.Count(p.Run("approvals"), "63 more"), 2)
	p.AsOwner("approve", pending.Get("0.id").Str)
	p.AsOwner("deny", pending.Get("1.id").Str)
	awaitBehind("[62,62]")
	testkit.Await(t, "the approved write", func() bool { return count(folder) == 1 })
	for _, id := range pending.Get("#.id").Array() {
		p.AsOwner("approve", id.Str, "--for", "script")
	}
	equal(t, "failures", strings.Count(first.Wait().Text()+second.Wait().Text(), "ToolError"), 1)
	equal(t, "files", count(folder), 127)
}

func TestNextStepsNameOnlyListedTools(t *testing.T) {
	p, _ := withFiles(t, "[limits]\nwait = \"100ms\"")
	for _, surface := range []string{"meta", "code", "direct"} {
		agent := p.Connect("--surface", surface)
		var waiting testkit.Answer
		testkit.Await(t, "the question", func() bool {
			waiting = agent.Call("files__write_file", `{"path": "a.txt", "content": "a"}`)
			return waiting.Token() == "awaiting_approval"
		})
		again := agent.Fails("awaiting_approval", "read_result", map[string]string{"id": waiting.Get("error.id").Str})
		for _, next := range []string{waiting.Get("error.next").Str, again.Get("next").Str} {
			_, collect, _ := strings.Cut(next, "To wait for the result: ")
			name, arguments, _ := strings.Cut(collect, " ")
			equal(t, surface+" lists "+name, slices.Contains(agent.ToolNames(), name), true)
			agent.Fails("awaiting_approval", name, arguments)
		}
		equal(t, surface+" is sent to search_tools", strings.Contains(agent.Fails("unknown_tool", "nothing", nil).Raw, "search_tools"), false)
	}
}

func TestApprovalPausesOnlyItsTask(t *testing.T) {
	p, folder := withFiles(t, "[limits]\nwait = \"200ms\"")
	write(t, filepath.Join(folder, "a.txt"), "read meanwhile")
	agent := p.Connect()
	answer := agent.Call("execute", code(`
writing = asyncio.create_task(call_tool("files__write_file", {"path": "b.txt", "content": "b"}))
await asyncio.sleep(0)
text = (await call_tool("files__read_text_file", {"path": "a.txt"}))["content"]
waited = not writing.done()
await writing
text, waited`))
	collect := map[string]string{"id": answer.Get("error.id").Str}
	testkit.Await(t, "the read", func() bool { return strings.Contains(p.Run("log"), "read_text_file") })
	agent.Fails("awaiting_approval", "read_result", collect)
	p.AsOwner("approve", p.AwaitApproval().Get("id").Str)
	testkit.Await(t, "the answer", func() bool {
		answer = agent.Call("read_result", collect)
		return answer.Token() != "still_running"
	})
	equal(t, "the result", answer.Get("result").Raw, `["read meanwhile",true]`)
}

func TestEndedScriptWithdrawsItsWrites(t *testing.T) {
	// With a notify command the request stays open while the write waits, so it can be cancelled.
	p, folder := withFiles(t, "[approvals]\nnotify_command = ['true']\n[limits]\nscript_cpu = \"200ms\"")
	agent := p.Connect()
	const start = `writing = asyncio.create_task(call_tool("files__write_file", {"path": "a.txt", "content": "a"}))` + "\n"
	cancelled := agent.BeginCall("execute", code(start+"await writing"))
	p.AwaitApproval()
	cancelled.Cancel()
	none := func() bool { return gjson.Get(p.Run("approvals", "--json"), "pending.#").Int() == 0 }
	testkit.Await(t, "the withdrawal", none)

	problem := agent.Fails("script_limit", "execute", code(start+"await asyncio.sleep(0)\nwhile True: pass"))
	equal(t, "the calls that may have taken effect", problem.Get("evidence.calls").Raw, "")
	equal(t, "nothing is pending", none(), true)
	equal(t, "files", count(folder), 0)
}

func TestScriptsReachOnlyWhatTheirAgentDoes(t *testing.T) {
	const attempts = `
async def token(name, params):
    try:
        await call_tool(name, params)
    except ToolError as error:
        return error.token
write = {"path": "a.txt", "content": "a"}
[await token("files__write_file", write), await token("call_tool", {"name": "write_file", "arguments": write}),
 await token("execute", {"code": "1"}), await token("call_tool", {"name": "execute", "arguments": {"code": "1"}}),
 await token("files__list_directory", {"path": "."})]`
	p, folder := withFiles(t, "[policy]\npreset = \"read-only\"\n[servers.other]\ncommand = \"false\"")
	equal(t, "tokens", p.Connect().Must("execute", code(attempts)).Get("result").Raw,
		`["denied_by_policy","denied_by_policy","invalid_arguments","invalid_arguments",null]`)
	equal(t, "with --only", p.Connect("--only", "other").Must("execute", code(attempts)).Get("result.4").Str != "", true)
	equal(t, "files", count(folder), 0)
}

func TestStoredValuesGoInAndComeOutWhole(t *testing.T) {
	p, folder := withFiles(t, "")
	text := strings.Repeat("a \"line\" é\n", 200_000)
	write(t, filepath.Join(folder, "big.txt"), text)
	agent := p.Connect()
	id := agent.Must("files__read_text_file", `{"path": "big.txt"}`).Get("stored.id").Str
	answer := agent.Must("execute", code(fmt.Sprintf(`
import hashlib
stored = await call_tool("read_result", {"id": %q})
direct = await call_tool("files__read_text_file", {"path": "big.txt"})
stored == direct["content"] == await call_tool("read_result", {"id": %[1]q}), hashlib.sha256(stored.encode()).hexdigest()`, id)))
	equal(t, "the result", answer.Get("result").Raw, fmt.Sprintf(`[true,"%x"]`, sha256.Sum256([]byte(text))))

	id = agent.Must("execute", code("list(range(100_000))")).Get("stored.id").Str
	equal(t, "the sum", agent.Must("execute", code(fmt.Sprintf(`sum(await call_tool("read_result", {"id": %q}))`, id))).Get("result").Int(), 4999950000)
}

func TestCodeSurface(t *testing.T) {
	p, _ := withFiles(t, "[policy.tools]\n\"files__move_file\" = \"deny\"")
	agent := p.Connect("--surface", "code")
	equal(t, "the first tools", strings.Join(agent.ToolNames()[:6], " "), "execute tags search get_schema read_result cancel_call")

	hits := agent.Must("search", `{"tags": ["FILES"], "limit": 100}`)
	tags := agent.Must("tags", nil)
	equal(t, "the source's count", tags.Get(`tags.#(name=="files").tools`).Int(), hits.Get("total").Int())
	for _, tag := range tags.Get("tags").Array() {
		found := agent.Must("search", map[string][]string{"tags": {tag.Get("name").Str}})
		equal(t, tag.Raw, found.Get("total").Int(), tag.Get("tools").Int())
	}
	equal(t, "a denied tool is found", strings.Contains(hits.Text(), "move_file"), false)
	equal(t, "the hit", agent.Must("search", `{"query": "write a file", "tags": ["files", "writes", "destructive"]}`).Get("tools.0.name").Str, "files__write_file")
	equal(t, "others among reads", agent.Must("search", `{"tags": ["reads"], "limit": 100}`).Get(`tools.#(category!="reads")#`).Raw, "[]")
	agent.Fails("invalid_arguments", "search", `{"tags": ["nothing"]}`)

	schemas := agent.Must("get_schema", `{"tools": ["files__write_file", "files__move_file"]}`)
	equal(t, "the schema", schemas.Get("tools.0.inputSchema.properties.path.type").Str, "string")
	equal(t, "unknown", schemas.Get("unknown").Raw, `["files__move_file"]`)
}

func TestExecuteIsListedBriefly(t *testing.T) {
	definition := newProduct(t).Connect().Request("tools/list", nil).Get(`result.tools.#(name=="execute")`).Raw
	if definition == "" || len(definition) > 800 {
		t.Errorf("%d bytes: %s", len(definition), definition)
	}
}

func TestRunCommand(t *testing.T) {
	p := newProduct(t)
	p.Configure("[limits]\nwait = \"100ms\"")
	for script, want := range map[string]string{
		"print('a')\n{'b': 1}":                  "a\n{\"b\":1}\n",
		"await asyncio.sleep(0.5)\n'slow'":      "slow\n",
		"\xff\xfe'\x00\xe9\x00'\x00":            "é\n",
		"'x' * 40_000":                          strings.Repeat("x", 40_000) + "\n",
		"print('p' * 300_000)\n['x' * 300_000]": strings.Repeat("p", 300_000) + "\n[\"" + strings.Repeat("x", 300_000) + "\"]\n",
		"print('p' * 40_000)\n'1' * 300_000":    strings.Repeat("p", 40_000) + "\n" + strings.Repeat("1", 300_000) + "\n",
	} {
		write(t, filepath.Join(p.User, "script.py"), script)
		equal(t, script, p.Run("run", "script.py"), want)
	}
	equal(t, "--json", p.RunWith("1", "run", "-", "--json"), `{"result":1,"stdout":"","calls":0}`+"\n")
	for script, want := range map[string]string{"\n1 / 0": "script_error: line 2: ZeroDivisionError", "'\xe9'": "not UTF-8"} {
		if outcome := p.Try(script, "run", "-"); outcome.Status != 1 || !strings.Contains(outcome.Stderr, want) {
			t.Errorf("%q: %+v", script, outcome)
		}
	}
}

func TestWithoutPyodideTheRestWorks(t *testing.T) {
	p, cache := newProduct(t), t.TempDir()
	p.Env = append(p.Env, "PATH="+t.TempDir(), script.CacheVariable+"="+cache)
	agent := p.Connect()
	next := agent.Fails("source_unavailable", "execute", code("1")).Get("next").Str
	equal(t, "the advice names the place", strings.Contains(next, filepath.Join(cache, pyodide.Archive)), true)
	agent.Must("vantage_status", nil)

	archive, _ := os.ReadFile(testkit.Need(t, "python/"+pyodide.Archive))
	write(t, filepath.Join(cache, pyodide.Archive), string(archive))
	first := p.Try("1", "run", "-")
	equal(t, "after following it", first.Stdout, "1\n")
	equal(t, "the wait is explained", strings.Contains(first.Stderr, "Preparing Python"), true)
	equal(t, "what a later, slow script is told", p.Try("await asyncio.sleep(1.5)", "run", "-").Stderr, "")

	p.Run("stop")
	built, _ := filepath.Glob(filepath.Join(cache, "compiled-*", "*", "*"))
	equal(t, "compiled files", len(built), 1)
	write(t, built[0], "damaged")
	equal(t, "with a damaged cache", p.RunWith("2", "run", "-"), "2\n")
}

func TestWorkerHoldsNoSecretAndEndsWithTheHub(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("reads /proc")
	}
	p := newProduct(t)
	p.Env = append(p.Env, "SOME_TOKEN=secret")
	p.RunWith("1", "run", "-")
	var children []string
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", p.Hub().Pid))
	for _, list := range lists {
		pids, _ := os.ReadFile(list)
		children = append(children, strings.Fields(string(pids))...)
	}
	if len(children) != 1 {
		t.Fatalf("the hub's children are %v", children)
	}
	environment, err := os.ReadFile("/proc/" + children[0] + "/environ")
	if err != nil || len(environment) > 0 {
		t.Errorf("the worker's environment is %q, %v", environment, err)
	}
	if err := p.Hub().Kill(); err != nil {
		t.Fatal(err)
	}
	testkit.Await(t, "the worker's end", func() bool {
		arguments, _ := os.ReadFile("/proc/" + children[0] + "/cmdline")
		return len(arguments) == 0
	})
}

func TestHubPreparesPythonAfterAnUpgrade(t *testing.T) {
	t.Parallel()
	archive, cache := testkit.Need(t, "python/"+pyodide.Archive), t.TempDir()
	compiled, _ := filepath.Glob(filepath.Join(filepath.Dir(archive), "compiled-*"))
	for _, kept := range append(compiled, archive) { // so that the test need not compile the module
		if out, err := exec.Command("cp", "-R", kept, cache).CombinedOutput(); err != nil {
			t.Fatal(string(out))
		}
	}
	if err := os.WriteFile(filepath.Join(cache, "bundle-earlier"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	p := testkit.NewProduct(t)
	p.Env = append(p.Env, script.CacheVariable+"="+cache)
	p.Connect()
	testkit.Await(t, "a new engine", func() bool {
		built, _ := filepath.Glob(filepath.Join(cache, "bundle-????????????????"))
		return len(built) == 1
	})
}
