package main

import (
	"crypto/sha256"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

const (
	withSessions = "2025-11-25"
	stateless    = "2026-07-28"
	echoed       = `{"text":"The quick brown fox jumps over the lazy dog"}`
)

// A rig is the product and the relay, each in front of its own copy of one server.
type rig struct {
	*run
	product *testkit.Product
	relay   []string
}

func (r *run) newRig(tools int, flags ...string) *rig {
	server := append([]string{testkit.Build(r, "internal/testkit/fakeserver"), "-filler", strconv.Itoa(tools)}, flags...)
	g := &rig{run: r, product: testkit.NewProduct(r), relay: append([]string{testkit.Build(r, "bench/relay")}, server...)}
	g.product.Run(append([]string{"add", "app", "--"}, server...)...)
	return g
}

func (g *rig) ours(revision string) *pipe {
	return g.open(g.product.Command(g.product.Program, "--stdio"), revision)
}

func (g *rig) floor(revision string) *pipe {
	return g.open(g.product.Command(g.relay[0], g.relay[1:]...), revision)
}

func gateway(r *run) {
	for _, tools := range []int{10, 10_000} {
		client := r.newRig(tools).product.Connect()
		size := len(client.Request("tools/list", nil).Get("result").Raw) + len(client.Greeting.Get("instructions").Raw)
		row(fmt.Sprintf("Tool list and instructions, %d tools", tools), fmt.Sprintf("%d bytes", size), "", "", "4,000 bytes")
		r.cleanUp()
	}
	g := r.newRig(500)
	g.idleMemory()
	g.startUp()
	r.cleanUp()
	for _, kind := range []string{"prose", "escapes"} {
		r.newRig(500).largeResult(kind)
		r.cleanUp()
	}
}

// calls puts the round trip beside the relay's. The server writes each answer by itself, as those on the MCP SDKs do.
func calls(r *run) {
	g := r.newRig(500, "-singly")
	for _, revision := range []string{withSessions, stateless} {
		g.calls(revision)
		g.throughput(revision)
	}
}

func (g *rig) idleMemory() {
	ours, floor := g.ours(withSessions), g.floor(withSessions)
	defer ours.close()
	defer floor.close()
	ours.request("tools/list", "")
	ours.call("search_tools", `{"query":"echo"}`)
	ours.call("app__echo", echoed)
	time.Sleep(time.Second)
	mib := func(pid int) string { return fmt.Sprintf("%.1f MiB", memory(pid, "VmRSS")) }
	row("Idle forwarder", mib(ours.command.Process.Pid), "relay: "+mib(floor.command.Process.Pid), "", "20 MiB")
	row("Idle hub, 500 tools", mib(g.product.Hub().Pid), "", "", "32 MiB")
}

func (g *rig) startUp() {
	var times [2][]time.Duration
	for range 100 {
		for i, open := range []func(string) *pipe{g.ours, g.floor} {
			start := time.Now()
			client := open(withSessions)
			client.request("tools/list", "")
			times[i] = append(times[i], time.Since(start))
			client.close()
		}
	}
	compare("Start to tool list, hub running", median(times[0]), "relay", median(times[1]), "")
}

func (g *rig) calls(revision string) {
	ours, floor := g.ours(revision), g.floor(revision)
	defer ours.close()
	defer floor.close()
	through := toolCall("call_tool", `{"name":"app__echo","arguments":`+echoed+"}")
	direct := toolCall("echo", echoed)
	times := medians(20, 1000, func() { ours.request("tools/call", through) }, func() { floor.request("tools/call", direct) })
	compare("Call, revision "+revision, times[0], "relay", times[1], "4x")

	if revision == withSessions {
		through, direct = toolCall("call_tool", `{"name":"app__echo","arguments":`+longEchoed+"}"), toolCall("echo", longEchoed)
		times = medians(10, 200, func() { ours.request("tools/call", through) }, func() { floor.request("tools/call", direct) })
		compare("Call with 20 kB each way", times[0], "relay", times[1], "")
		search := toolCall("search_tools", `{"query":"archive a shipment"}`)
		row("Search by words, 500 tools", short(medians(10, 200, func() { ours.request("tools/call", search) })[0]), "", "", "0.5 ms")
	}
}

func (g *rig) throughput(revision string) {
	ours, floor := g.ours(revision), g.floor(revision)
	defer ours.close()
	defer floor.close()
	const calls = 10_000
	through, direct := toolCall("call_tool", `{"name":"app__echo","arguments":`+echoed+"}"), toolCall("echo", echoed)
	times := medians(9, 1, func() { ours.burst(through, calls, 50) }, func() { floor.burst(direct, calls, 50) })
	rate := func(d time.Duration) string { return fmt.Sprintf("%.0f/s", calls/d.Seconds()) }
	row("50 in flight, "+revision, rate(times[0]), "relay: "+rate(times[1]), fmt.Sprintf("1/%.1f", float64(times[0])/float64(times[1])), "")
}

// largeResult counts, for the relay's client, reading the line and decoding the text in it.
func (g *rig) largeResult(kind string) {
	ours, floor, bystander := g.ours(withSessions), g.floor(withSessions), g.ours(withSessions)
	defer ours.close()
	defer floor.close()
	defer bystander.close()
	g.product.Run("add", "other", "--", g.relay[1])
	arguments := fmt.Sprintf(`{"bytes":%d,"kind":%q}`, 100<<20, kind)
	var notice, text string
	times := medians(5, 1, func() { notice = ours.call("app__big", arguments) }, func() { text = floor.call("big", arguments) })
	if got, want := gjson.Get(notice, "stored.sha256").Str, fmt.Sprintf("%x", sha256.Sum256([]byte(text))); got != want {
		g.Fatalf("the stored result has the hash %s, not %s", got, want)
	}
	compare("100 MiB result stored and hashed, "+kind, times[0], "received through the relay", times[1], "1.5x")
	row("The hub's peak memory then", fmt.Sprintf("%.1f MiB", memory(g.product.Hub().Pid, "VmHWM")), "", "", "64 MiB")

	runtime.GC()
	stored := make(chan string)
	go func() { stored <- ours.call("app__big", arguments) }()
	var others []time.Duration
	for len(others) == 0 || notice != "" {
		start := time.Now()
		bystander.call("other__echo", echoed)
		others = append(others, time.Since(start))
		select {
		case <-stored:
			notice = ""
		default:
		}
	}
	row("Calls to another server meanwhile", fmt.Sprintf("%s, slowest %s", short(median(others)), short(slices.Max(others))), "", "", "they answer")
}
