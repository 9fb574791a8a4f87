package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/tidwall/gjson"

	scripts "github.com/vantage-mcp/vantage-mcp/internal/agent/script"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/corpus"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/pyodide"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// systemPython is the distribution's own, without a version manager's shim in front.
const systemPython = "/usr/bin/python3"

func codeMode(r *run) {
	g := r.newRig(10)
	g.scriptCorpus()
	g.trivialScript()
	g.firstScript()
	g.callsInScript()
	for _, size := range []struct {
		mebibytes int
		kind      string
	}{{100, "prose"}, {1024, "prose"}, {25, "emoji"}, {256, "emoji"}} {
		g.largeValueInScript(size.mebibytes, size.kind)
	}
}

func script(code string) string { return testkit.JSON(map[string]string{"code": code}) }

// execute runs a script, which must give the result.
func (p *pipe) execute(code, want string) {
	if answer := p.call("execute", script(code)); gjson.Get(answer, "result").Raw != want {
		p.Fatalf("%s\ngave %.1000s, not %s", code, answer, want)
	}
}

func (g *rig) scriptCorpus() {
	program, err := corpus.Install(g.TempDir())
	g.check(err)
	scripts, err := corpus.Load(systemPython, program)
	g.check(err)
	product := testkit.NewProduct(g)
	product.Run("add", "corpus", "--", systemPython, program, "serve")
	client, right := product.Connect(), 0
	for _, s := range scripts {
		if s.Matches(client.Call("execute", script(s.Code)).Get("result").Raw) {
			right++
		}
	}
	row("Model-written scripts with CPython's answer", fmt.Sprintf("%d of %d", right, len(scripts)), "", "", "all")
}

func (g *rig) trivialScript() {
	client := g.ours(withSessions)
	defer client.close()
	ours := func() { client.execute("1 + 1", "2") }
	theirs := func() { g.check(exec.Command(systemPython, "-c", "pass").Run()) }
	ours()

	// Whole runs are timed, so that the work between two scripts counts.
	const steps = 50
	hurried := medians(7, 1, repeated(steps, ours), repeated(steps, theirs))
	compare("A trivial script, back to back", hurried[0]/steps, "`python3 -c pass`", hurried[1]/steps, "1x")
}

func repeated(times int, step func()) func() {
	return func() {
		for range times {
			step()
		}
	}
}

func (g *rig) firstScript() {
	first := func(product *testkit.Product) time.Duration {
		product.Try("", "stop")
		client := g.open(product.Command(product.Program, "--stdio"), withSessions)
		defer client.close()
		return medians(1, 1, func() { client.execute("1 + 1", "2") })[0]
	}
	var times []time.Duration
	for range 7 {
		times = append(times, first(g.product))
	}
	row("The first script after a hub start", short(median(times)), "", "", "about 0.4 s")

	fresh, cache := testkit.NewProduct(g), g.TempDir()
	archive, err := os.ReadFile(testkit.Need(g, "python/"+pyodide.Archive))
	g.check(err)
	g.check(os.WriteFile(filepath.Join(cache, pyodide.Archive), archive, 0o600))
	fresh.Env = append(fresh.Env, scripts.CacheVariable+"="+cache)
	row("The first script ever, which fills the cache", short(first(fresh)), "", "", "")
}

func (g *rig) callsInScript() {
	client := g.ours(withSessions)
	defer client.close()
	request := toolCall("call_tool", `{"name":"app__echo","arguments":`+echoed+"}")
	times := medians(9, 1,
		func() { client.execute(`for _ in range(1000): await call_tool("app__echo", `+echoed+")", "null") },
		func() { client.burst(request, 1000, 1) })
	compare("1,000 calls in a script", times[0], "as `call_tool` requests", times[1], "1.5x")

	const slow = `{"ms": 200}`
	times = medians(7, 1,
		func() {
			client.execute(`len(await asyncio.gather(*[call_tool("app__slow", `+slow+`) for _ in range(50)]))`, "50")
		},
		func() { client.call("app__slow", slow) })
	compare("50 gathered calls of 200 ms", times[0], "one such call", times[1], "1.25x")
}

func (g *rig) largeValueInScript(mebibytes int, kind string) {
	client := g.ours(withSessions)
	defer client.close()
	arguments := fmt.Sprintf(`{"bytes":%d,"kind":%q}`, mebibytes<<20, kind)
	code := `
import hashlib
text = await call_tool("app__big", ` + arguments + `)
assert len(text) > 1 and len(text[len(text) // 2 :][:9]) == 9
hashlib.sha256(text.encode()).hexdigest()`
	hash := gjson.Get(client.call("app__big", arguments), "stored.sha256").Raw
	took := medians(3, 1, func() { client.execute(code, hash) })[0]
	row(fmt.Sprintf("%d MiB of %s from a server, measured, sliced and hashed", mebibytes, kind),
		fmt.Sprintf("%s, %.0f MiB/s", short(took), float64(mebibytes)/took.Seconds()), "", "", "linear")
}
