package main

import (
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

const peerPython = "fastmcp-4/bin/python"

// A contender is a gateway in front of the test server. Its requests do the same jobs as the others', each in its own
// words. It has no request for a job that it cannot do.
type contender struct {
	name     string
	start    func() *exec.Cmd
	requests map[job]string
	variant  string // of our settings, for the row's title

	*pipe
}

// A job is something that gateways are timed at, with a part of the right answer.
type job struct{ name, answer string }

var (
	plainCall      = job{"A plain call", "lazy dog"}
	toolSearch     = job{"A search", "archive_invoice"}
	emptyScript    = job{"A script with no call", "4242"}
	oneCallScript  = job{"A script with one call", "lazy dog"}
	manyCallScript = job{"A script with 100 calls", "lazy dog"}
	largeInScript  = job{"A script that measures a result of 1 MiB", "1048576"}
	computeScript  = job{"A script that sorts and counts 100,000 words", "1000"}
)

const oneMiB = `{"bytes":1048576}` // Executor fails at 5 MiB

func runScript(code string) string { return toolCall("execute", script(code)) }

// pythonScripts are the scripts of the two gateways that run Python. Both give a script the value of its last line.
func pythonScripts(prefix string) map[job]string {
	echo := `await call_tool("` + prefix + `echo", ` + echoed + ")"
	return map[job]string{
		emptyScript:    runScript("42 * 101"),
		oneCallScript:  runScript(echo),
		manyCallScript: runScript("for _ in range(100):\n    text = " + echo + "\ntext"),
		largeInScript:  runScript(`len(await call_tool("` + prefix + `big", ` + oneMiB + "))"),
		computeScript: runScript("counts = {}\nfor word in sorted(['w' + str(i * 7919 % 1000) for i in range(100000)]):\n" +
			"    counts[word] = counts.get(word, 0) + 1\nlen(counts)"),
	}
}

func (g *rig) peer(program string, arguments ...string) func() *exec.Cmd {
	return func() *exec.Cmd {
		command := g.product.Command(program, arguments...)
		command.Env = append(command.Env, "DO_NOT_TRACK=1", "FASTMCP_CHECK_FOR_UPDATES=off")
		command.Stderr = io.Discard
		return command
	}
}

func (g *rig) fastMCP(surface string, requests map[job]string) *contender {
	arguments := append([]string{filepath.Join(testkit.Root(), "bench", "fastmcp_gateway.py"), surface}, g.relay[1:]...)
	return &contender{name: "FastMCP", start: g.peer(testkit.Need(g, peerPython), arguments...), requests: requests}
}

// executor has no plain call, and it searches only from a script.
func (g *rig) executor() *contender {
	platform := runtime.GOOS + "-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	start := g.peer(testkit.Need(g, "executor/node_modules/executor-"+platform+"/bin/executor"), "mcp")
	setUp := g.open(start(), withSessions)
	defer setUp.close()
	paused := setUp.request("tools/call", runScript(fmt.Sprintf(`return await tools.executor.mcp.addServer({transport: "stdio", name: "app", slug: "app", command: %q, args: %s})`,
		g.relay[1], testkit.JSON(g.relay[2:]))))
	setUp.call("resume", `{"action":"accept","executionId":`+gjson.GetBytes(paused, "result.structuredContent.executionId").Raw+"}")
	setUp.request("tools/call", runScript(`return await tools.executor.coreTools.connections.create({owner: "org", name: "main", integration: "app", template: "none", from: {provider: "file", id: "none"}})`))

	const echo = "await tools.app.org.main.echo(" + echoed + ")"
	return &contender{name: "Executor", start: start, requests: map[job]string{
		toolSearch:     runScript(`return await tools.search({query: "archive invoice NUMBER", limit: 8})`),
		emptyScript:    runScript("return 42 * 101"),
		oneCallScript:  runScript("return " + echo),
		manyCallScript: runScript("let text; for (let i = 0; i < 100; i++) text = " + echo + "; return text"),
		largeInScript:  runScript("return (await tools.app.org.main.big(" + oneMiB + ")).data.content[0].text.length"),
		computeScript: runScript("const counts = new Map(); for (const word of Array.from({length: 100000}, (_, i) => 'w' + i * 7919 % 1000).sort())" +
			" counts.set(word, (counts.get(word) ?? 0) + 1); return counts.size"),
	}}
}

// peers puts the gateways that install from packages in front of one server, and compares only like with like.
func peers(r *run) {
	g := r.newRig(500)
	g.product.Run("stop")
	g.product.UseModel()
	search := toolCall("search_tools", `{"query":"archive invoice NUMBER"}`)
	ours := &contender{name: "vantage-mcp", start: g.peer(g.product.Program, "--stdio"), requests: pythonScripts("app__")}
	ours.requests[plainCall], ours.requests[toolSearch] = toolCall("app__echo", echoed), search
	// FastMCP has either a search or scripts. Its fastest call is by the tool's own name, which works beside the search.
	searching := g.fastMCP("search", map[job]string{plainCall: toolCall("echo", echoed), toolSearch: search})
	scripting, executor := g.fastMCP("code", pythonScripts("")), g.executor()
	all := []*contender{ours, searching, scripting, executor}

	g.raceStarts(ours, searching, executor)
	scripting.pipe = r.open(scripting.start(), withSessions)
	r.race(all, plainCall, 100)
	bursts := medians(5, 1, func() { ours.burst(ours.requests[plainCall], 1000, 50) }, func() { searching.burst(searching.requests[plainCall], 1000, 50) })
	rank("1,000 plain calls, 50 in flight", all[:2], bursts, short)
	ours.request("tools/call", search)
	g.product.AwaitVectors()
	r.race(all, toolSearch, 20)
	g.raceMemory("Memory after the calls and searches", ours, searching, executor)
	// The peers search by words alone, as a hub without the model does.
	byWords := &contender{name: ours.name, variant: ", by words alone", pipe: r.newRig(500).ours(withSessions), requests: ours.requests}
	r.race([]*contender{byWords, searching, executor}, toolSearch, 20)
	byWords.close()
	time.Sleep(35 * time.Second)
	g.raceMemory("Memory once the hub has freed its model", ours, searching, executor)
	r.race(all, emptyScript, 20)
	r.race(all, oneCallScript, 20)
	r.race(all, manyCallScript, 1)
	g.raceMemory("Memory after those scripts", ours, scripting, executor)
	r.race(all, largeInScript, 1)
	r.race(all, computeScript, 1)
	for _, gateway := range all {
		gateway.close()
	}
}

// race times whole runs of requests, back to back, so that the work between two of them counts.
func (r *run) race(all []*contender, work job, inARow int) {
	able := slices.DeleteFunc(slices.Clone(all), func(c *contender) bool { return c.requests[work] == "" })
	var runs []func()
	for _, c := range able {
		once := func() {
			// Each search has a number of its own, so that nobody answers it from a cache.
			request := strings.Replace(c.requests[work], "NUMBER", strconv.Itoa(c.lastID), 1)
			if answer := c.request("tools/call", request); !bytes.Contains(answer, []byte(work.answer)) {
				r.Fatalf("%s: %s answered %.1000s", work.name, c.name, answer)
			}
		}
		once()
		runs = append(runs, repeated(inARow, once))
	}
	times := medians(7, 1, runs...)
	rank(work.name, able, times, func(d time.Duration) string { return short(d / time.Duration(inARow)) })
}

// raceStarts leaves the contenders running.
func (g *rig) raceStarts(all ...*contender) {
	started := make([][]time.Duration, len(all))
	for range 5 {
		g.product.Run("stop")
		for i, c := range all {
			if c.pipe != nil {
				c.close()
			}
			start := time.Now()
			c.pipe = g.open(c.start(), withSessions)
			c.request("tools/list", "")
			started[i] = append(started[i], time.Since(start))
		}
	}
	var times []time.Duration
	for _, each := range started {
		times = append(times, median(each))
	}
	rank("Start to tool list, no hub running", all, times, short)
}

func (g *rig) raceMemory(measure string, all ...*contender) {
	time.Sleep(2 * time.Second)
	sizes := []float64{treeMemory(all[0].command.Process.Pid, g.product.Hub().Pid)}
	for _, c := range all[1:] {
		sizes = append(sizes, treeMemory(c.command.Process.Pid))
	}
	rank(measure, all, sizes, func(size float64) string { return fmt.Sprintf("%.0f MiB", size) })
}

// rank prints our cost, which is the first, beside the peers', and how many times as much the best of them costs.
func rank[Cost time.Duration | float64](measure string, all []*contender, costs []Cost, format func(Cost) string) {
	var others []string
	for i, c := range all[1:] {
		others = append(others, c.name+": "+format(costs[i+1]))
	}
	row(measure+all[0].variant, format(costs[0]), strings.Join(others, ", "), fmt.Sprintf("%.1fx", float64(slices.Min(costs[1:]))/float64(costs[0])), "2x")
}
