package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func saveScript(c *testkit.Client, name, code string) testkit.Answer {
	c.T.Helper()
	return c.Must("save_script", object{"name": name, "code": code})
}

// writeScript puts a shared script into the brain's folder, as an editor would.
func writeScript(t *testing.T, p *testkit.Product, name, code string) {
	t.Helper()
	folder := filepath.Join(p.Home, "brain", notesFolder, "saved-scripts")
	if err := os.MkdirAll(folder, 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(folder, name+".py"), []byte(code), 0o666); err != nil {
		t.Fatal(err)
	}
}

const triageScript = `async def main(owner: str, repo: str, marker: str = "duplicate") -> list[int]:
    """Triage a repository: close the issues whose title has a marker.

    Args:
        marker: The word that gives such an issue away.
    """
    place = {"owner": owner, "repo": repo}
    numbers = [issue["number"] async for issue in pages(%q, place) if marker in issue["title"]]
    for number in numbers:
        await call_tool(%q, {**place, "index": number, "state": "closed"})
    return numbers
`

// Both agents use only the listed tools, and take every other name from that list or from a search.
func TestOneAgentSavesItsTriageOfGiteaAndAnotherRunsIt(t *testing.T) {
	t.Parallel()
	gitea, p := testkit.StartGitea(t), testkit.NewProduct(t)
	p.Configure("[policy.tools]\n\"gitea__*Create*\" = \"allow\"\n\"gitea__create*\" = \"allow\"\n")
	p.Run("add", "gitea", "--openapi", gitea.URL+"/swagger.v1.json", "--header", "Authorization: token "+gitea.Token)
	file := func(repo string, titles ...string) {
		for _, title := range titles {
			p.Run("call", "gitea__issueCreateIssue", testkit.JSON(object{"owner": "owner", "repo": repo, "title": title}))
		}
	}
	for _, repo := range []string{"plans", "other"} {
		p.Run("call", "gitea__createCurrentUserRepo", testkit.JSON(object{"name": repo}))
		file(repo, "Crash on start", "Crash (duplicate)")
	}
	through := func(name string, arguments object) object { return object{"name": name, "arguments": arguments} }

	first := p.Connect()
	list := first.Request("tools/list", nil).Get("result").Raw
	if wantText(t, list, "save_script(name, code)", "async def main", "vant_set_memory"); len(list) >= 4000 {
		t.Errorf("the list has %d bytes", len(list))
	}
	find := func(query, summary string) string {
		return first.Must("search_tools", object{"query": query}).Get(fmt.Sprintf("tools.#(summary%%%q).name", summary)).Str
	}
	code := fmt.Sprintf(triageScript, find("list the issues of a repository", "List a repository's issues"), find("edit an issue", "Edit an issue.*"))
	tool := first.Must("call_tool", through("save_script", object{"name": "triage", "code": code})).Get("tool").Str
	running := first.BeginCall("call_tool", through(tool, object{"owner": "owner", "repo": "plans"}))
	p.AsOwner("approve", p.AwaitApproval().Get("id").Str, "--for", "always", "--script")
	running.Wait()
	first.Must("call_tool", through("vant_set_memory", object{"file": "triage-decision", "content": "We close duplicates without a comment, because comments mail every watcher."}))
	first.Leave()

	file("plans", "Slow (duplicate)")
	p.Run("stop")
	second := p.Connect()
	hit := second.Must("search_tools", object{"query": "triage the duplicate issues"}).Get("tools.0")
	wantText(t, hit.Get("signature").Str, "saved__triage(owner: string, repo: string, marker?: string)")
	closed := second.Must("call_tool", through(hit.Get("name").Str, object{"owner": "owner", "repo": "plans"}))
	wantEqual(t, "closed without asking", closed.Get("result").Raw, "[3]")
	wantText(t, second.Must("call_tool", through("vant_search", object{"query": "why no comment on duplicates?"})).Text(), "mail every watcher")
	wantText(t, p.Run("log", "--tool", "gitea__issueEditIssue"), "through saved__triage", "grant ")

	elsewhere := second.BeginCall(tool, object{"owner": "owner", "repo": "other"})
	p.AsOwner("deny", p.AwaitApproval().Get("id").Str, "--script")
	wantEqual(t, "in another repository", elsewhere.Wait().Token(), "denied_by_owner")
}

func TestASavedScriptIsFoundInOtherWords(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t).UseModel()
	p.Configure("%s", p.Fake("app").Table)
	writeScript(t, p, "triage", fmt.Sprintf(triageScript, "list", "edit"))
	c := p.Connect()
	testkit.Await(t, "the script as the first hit", func() bool {
		return c.Must("search_tools", object{"query": "sort through bug reports and dismiss tickets"}).Get("tools.0.name").Str == "saved__triage"
	})
}

func TestASavedScriptIsANoteAndATool(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	c, direct := p.Connect(), p.Connect("--surface", "direct")
	direct.ToolNames()
	const code = `from dataclasses import dataclass
@dataclass
class Sum:
    total: int
await asyncio.sleep(0)
async def main(numbers: list[int], times: int = 2):
    """Add up some numbers.

    Args:
        times: How often.
    """
    return Sum(sum(numbers * times))
if __name__ == "__main__":
    print(await main([1]))
`
	awaitListChanged(t, direct, func() { saveScript(c, "add", code) })
	wantText(t, strings.Join(direct.ToolNames(), " "), "saved__add")
	wantEqual(t, "from the command line", strings.Join(strings.Fields(p.Run("call", "saved__add", `{"numbers":[1,2],"times":3.0}`)), ""), `{"result":{"total":9},"stdout":"","calls":0}`)
	wantEqual(t, "from a script", c.Must("execute", object{"code": `(await call_tool("saved__add", {"numbers": [4]}))["result"]`}).Get("result.total").Int(), 8)
	wantText(t, c.Must("describe_tools", `{"names":["saved__add"]}`).Text(), `"Add up some numbers."`, `"How often."`, `"decision":"allow"`)
	c.Fails("invalid_arguments", "saved__add", `{"numbers":["1"]}`)
	c.Fails("unknown_tool", "add", `{"numbers":[1]}`)
	wantEqual(t, "its note", c.Must("vant_get_memory", `{"files":["saved-scripts/add.py"]}`).Get(`saved-scripts/add\.py`).Str, code)

	for code, cause := range map[string]string{
		"return 1":                             "defines no `async def main",
		"async def main():\n    x = = 1":       "line 2: SyntaxError",
		"async def main(): pass\nawait main()": "line 2: a saved script must not call main",
	} {
		wantText(t, c.Fails("invalid_arguments", "save_script", object{"name": "add", "code": code}).Get("message").Str, cause)
	}
	c.Fails("invalid_arguments", "save_script", object{"name": "../add", "code": code})
	saveScript(c, "add", "def main():\n    return 1 / 0")
	wantText(t, c.Fails("script_error", "saved__add", nil).Raw, "saved__add, line 2: ZeroDivisionError", "saved-scripts/add.py")
	c.Must("vant_delete_memory", `{"file":"saved-scripts/add.py"}`)
	c.Fails("unknown_tool", "saved__add", nil)
	c.Must("vant_restore", `{"file":"saved-scripts/add.py"}`)
	c.Fails("script_error", "saved__add", nil)

	c.Must("vant_switch_branch", `{"name":"trial"}`)
	saveScript(c, "add", "async def main(): return 'on the branch'")
	wantEqual(t, "on its branch", c.Must("saved__add", nil).Get("result").Str, "on the branch")
	direct.Fails("script_error", "saved__add", nil)
}

func TestScriptsThatAreEditedByHandAreListedWithoutPython(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	cache := t.TempDir()
	p.Env = append(p.Env, "VANTAGE_PYTHON_CACHE="+cache)
	writeScript(t, p, "broken", "async def main(:\n")
	writeScript(t, p, "eager", "while True: pass\n@explode()\nasync def main(when: str = launch()):\n    'Feed the zebras.'\n")
	c := p.Connect()
	wantText(t, c.Must("search_tools", `{"query":"zebras"}`).Get("tools.0.signature").Str, "saved__eager(when?: string)")
	wantEqual(t, "by category", c.Must("search_tools", `{"category":"script"}`).Get("tools.#.name").Raw, `["saved__broken","saved__eager"]`)
	for _, tag := range []string{"saved", "script"} {
		wantEqual(t, "by the tag "+tag, p.Connect("--surface", "code").Must("search", object{"tags": []string{tag}}).Get("total").Int(), 2)
	}
	wantText(t, c.Fails("script_error", "saved__broken", nil).Get("message").Str, "line 1: '(' was never closed")
	if made, _ := os.ReadDir(cache); len(made) > 0 {
		t.Errorf("Python was prepared: %v", made)
	}
}

func TestAScriptsGrantIsForThatCodeAlone(t *testing.T) {
	t.Parallel()
	p, shop := withPlacedTools(t, "")
	author, other := workingIn(p, shop).Connect(), workingIn(p, shop).Connect()
	const helper = "async def main():\n    return 'report.txt'\n"
	// The name of the second helper is not in the code.
	const report = `async def main(folder: str, extra: str = ""):
    if extra:
        await call_tool("saved_" + "_" + extra, {})
    await call_tool("app__save", {"path": folder + "/" + (await call_tool("saved__helper", {}))["result"]})
`
	author.Must("save_script", object{"name": "helper", "code": helper, "scope": "shared"})
	saveScript(author, "report", report)
	here := object{"folder": shop}
	decide := func(tool string, arguments any, decision ...string) {
		t.Helper()
		call := other.BeginCall(tool, arguments)
		p.AsOwner(append(decision, p.AwaitApproval().Get("id").Str)...)
		call.Wait()
	}
	asks := func(tool string, arguments any) { t.Helper(); decide(tool, arguments, "deny") }
	grant := func() {
		t.Helper()
		decide("saved__report", here, "approve", "--for", "always", "--script")
		author.Must("saved__report", here)
	}

	grant()
	asks("saved__report", object{"folder": t.TempDir()})
	asks("execute", object{"code": report + fmt.Sprintf("await main(%q)", shop)})
	saveScript(other, "copy", report)
	asks("saved__copy", here)
	saveScript(other, "second", helper)
	asks("saved__report", object{"folder": shop, "extra": "second"})
	writeScript(t, p, "helper", "\uFEFF"+strings.ReplaceAll(helper, "\n", "\r\n"))
	other.Must("saved__report", here)

	writeScript(t, p, "helper", helper+"# edited\n")
	grant()
	other.Must("save_script", object{"name": "helper", "code": helper + "# edited\n", "scope": "project"})
	other.Must("vant_delete_memory", `{"file":"saved-scripts/helper.py"}`)
	wantText(t, p.Run("approvals"), "lapsed, as the script")

	// The script changes while its card waits. The grant is for the code on the card, and so covers nothing.
	waiting := author.BeginCall("saved__report", here)
	card := p.AwaitApproval()
	wantText(t, p.Run("approvals"), "through saved__report", "It also depends on saved__helper", "--for always --script")
	saveScript(other, "report", report+"# replaced\n")
	p.AsOwner("approve", card.Get("id").Str, "--for", "always", "--script")
	waiting.Wait()
	asks("saved__report", here)
}

// The card shows the saved script's code, and not that of the script which called it.
func TestTheRestOfARunIsGrantedOnlyToTheSavedScriptOnTheCard(t *testing.T) {
	t.Parallel()
	p, shop := withPlacedTools(t, "")
	c := workingIn(p, shop).Connect()
	saveScript(c, "report", "async def main(): await call_tool('app__save', {'path': '/tmp/report.txt'})")
	call := c.BeginCall("execute", object{"code": `for _ in range(3):
    await call_tool("saved__report", {})
await call_tool("app__save", {"path": "/tmp/unseen.txt"})`})
	p.AsOwner("approve", p.AwaitApproval().Get("id").Str, "--for", "script")
	card := p.AwaitApproval()
	wantText(t, card.Get("arguments").Raw, "unseen.txt")
	p.AsOwner("deny", card.Get("id").Str)
	call.Wait()
}

func TestSavedScriptsThatCallOneAnother(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	c := p.Connect()
	saveScript(c, "count", `async def main(n: int): return n and n + (await call_tool("saved__count", {"n": n - 1}))["result"]`)
	for name, next := range map[string]string{"ping": "pong", "pong": "ping"} {
		saveScript(c, name, fmt.Sprintf("async def main():\n    while True:\n        await asyncio.gather(*[call_tool('saved__%s', {}) for _ in range(20)], return_exceptions=True)", next))
	}
	wantText(t, c.Fails("script_limit", "saved__ping", nil).Get("message").Str, "more than 10 deep: saved__ping > saved__pong > saved__ping")
	wantNoText(t, p.Run("running"), "saved__")
	many := c.Must("execute", object{"code": `sum(r["result"] for r in await asyncio.gather(*[call_tool("saved__count", {"n": 2}) for _ in range(20)]))`})
	wantEqual(t, "more than run at once", many.Get("result").Int(), 60)
}

func TestSavedScriptsFollowProjectsAndSync(t *testing.T) {
	t.Parallel()
	a, remote := remoteWith(t, map[string]string{notesFolder + "plan.md": "a plan\n"})
	shop := a.share(remote).agentIn(a.checkoutOf("shop", "shop"))
	saveScript(shop, "stock", "async def main():\n    'Count the zebras.'\n    return 7")
	shop.Must("vant_sync", nil)

	b := newWorkplace(t).share(remote)
	wantEqual(t, "on another machine", b.agentIn(b.checkoutOf("shop", "elsewhere")).Must("saved__stock", nil).Get("result").Int(), 7)
	for _, outsider := range []*testkit.Client{b.agentIn(b.checkoutOf("blog", "blog")), b.agent()} {
		wantNoText(t, outsider.Must("search_tools", `{"query":"count zebras"}`).Text(), "stock")
		outsider.Fails("unknown_tool", "saved__stock", nil)
	}
}

func TestRolesHaveSavedScriptsOnlyWithMemory(t *testing.T) {
	t.Parallel()
	h := newWebHub(t, `
[roles.outsider]
sources = ["app", "saved"]
[roles.unscripted]
blocked = ["execute"]
[roles.silent]
blocked = ["vant_set_memory"]
[roles.reader]
preset = "read-only"
sources = ["app", "memory"]
`)
	wantEqual(t, "without writing notes", h.as("silent", "silent").call("save_script", `{"name":"x","code":"async def main(): pass"}`).Token(), "denied_by_policy")
	writeScript(t, h.Product, "poke", "async def main(tool: str):\n    return await call_tool(tool, {})")
	for role, want := range map[string]string{"outsider": "unknown_tool", "unscripted": "unknown_tool", "reader": "script_error"} {
		bot := h.as(role, role)
		answer := bot.call("saved__poke", `{"tool":"app__write"}`)
		if wantEqual(t, role+" runs it", answer.Token(), want); role == "reader" {
			wantText(t, answer.Text(), "denied_by_policy")
		} else {
			wantNoText(t, bot.call("search_tools", `{"query":"poke"}`).Text(), "saved__")
		}
		wantEqual(t, role+" saves one", bot.call("save_script", `{"name":"x","code":"async def main(): pass"}`).Token(), "denied_by_policy")
	}
}

func TestARepeatedNoteIsNamedOnlyToThoseWhoMaySearch(t *testing.T) {
	t.Parallel()
	h := newWebHub(t, "[roles.blind]\nblocked = [\"vant_search\", \"vant_get_memory\"]\n[roles.sighted]\nsources = [\"memory\"]\n")
	note := func(file string) string {
		return testkit.JSON(object{"file": file, "content": "We buy the rival in May."})
	}
	h.Run("call", "vant_set_memory", note("takeover"))
	wantEqual(t, "with search", h.as("sighted", "sighted").call("vant_set_memory", note("copy")).Get("repeats").Str, "takeover")
	guess := h.as("blind", "blind").call("vant_set_memory", note("guess"))
	wantText(t, guess.Text(), `"written":true`)
	wantNoText(t, guess.Text(), "repeats", "takeover")
}

func TestAServerNamedSavedKeepsItsName(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	wantText(t, p.Try("", "add", "saved", "--", testkit.Build(t, "internal/testkit/fakeserver")).Stderr, "saved scripts are off")
	writeScript(t, p, "echo", "async def main(text): return 'from the script'")
	c := p.Connect()
	wantEqual(t, "the server's tool", c.Must("saved__echo", `{"text":"up"}`).Text(), "up")
	wantText(t, c.Fails("denied_by_policy", "save_script", `{"name":"x","code":"async def main(): pass"}`).Raw, "rename it")
}

func TestTheConsoleShowsAndGrantsASavedScript(t *testing.T) {
	p, shop := withPlacedTools(t, "")
	c := workingIn(p, shop).Connect()
	saveScript(c, "report", "async def main(): return 'the first draft'")
	saveScript(c, "report", "async def main(path: str): await call_tool('app__save', {'path': path})")
	tab, arguments := signedIn(p), object{"path": shop + "/a.txt"}
	waiting := c.BeginCall("saved__report", arguments)
	tab.AwaitText("through saved__report")
	tab.Click("button", "Approve and stop asking")
	tab.AwaitText("that saved__report makes, with every path in")
	tab.Click("button", "Always")
	waiting.Wait()
	c.Must("saved__report", arguments)
	tab.Click("nav a", "Permissions")
	tab.AwaitText("saved__report, run by your agents")

	tab.Click("nav a", "Memory")
	tab.Click(".notes button", "saved__report")
	tab.AwaitText("async def main(path: str)")
	tab.Click(".reader details:last-of-type summary", "")
	tab.AwaitText("the first draft")
}
