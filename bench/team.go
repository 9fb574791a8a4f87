package main

import (
	"bufio"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

const (
	inFlight = 50
	// A contender under load gets loadRounds turns of loadTurn each.
	loadRounds = 3
	loadTurn   = 2 * time.Second
)

// A teamCall is a tool of the upstream server.
type teamCall struct{ name, tool string }

var teamCalls = []teamCall{{"Reads", "echo"}, {"Writes", "store"}}

func team(r *run) {
	teamBesidePeer(r)
	if r.cleanUp(); *teamRecords > 0 {
		teamAtScale(r)
	}
}

func teamBesidePeer(r *run) {
	upstream := r.startUpstream()
	ours := r.newOffice(upstream, 10, 0)
	peer := r.startContextForge(ours.Postgres, upstream)
	bare := r.connections(inFlight, func(int) *poster { return r.newPoster(upstream, "", withSessions) })
	direct, forwarded, theirs := ours.connect(0, inFlight), ours.connect(1, inFlight), r.connections(inFlight, peer.connect)
	for _, call := range teamCalls {
		steps := [][]func(){callers(bare, call.tool), callers(theirs, "app-"+call.tool), callers(direct, "app__"+call.tool), callers(forwarded, "app__"+call.tool)}
		loads := underLoad(steps...)
		alone := medians(5, 20, steps[0][0], steps[1][0], steps[2][0], steps[3][0])
		for i, way := range []string{"", ", through a forwarding replica"} {
			floor, other, us := loads[0], loads[1], loads[2+i]
			row(call.name+" a second, 50 in flight"+way, fmt.Sprintf("%.0f", us.perSecond),
				fmt.Sprintf("ContextForge: %.0f, bare upstream: %.0f", other.perSecond, floor.perSecond), fmt.Sprintf("%.1fx", us.perSecond/other.perSecond), "10x")
			compareAdded("Their added latency", us.latency-floor.latency, other.latency-floor.latency, "0.1x")
			compareAdded("The same with one in flight", alone[2+i]-alone[0], alone[1]-alone[0], "")
		}
	}
	ours.checkLog()
	peer.checkLog()
}

func compareAdded(measure string, ours, theirs time.Duration, target string) {
	row(measure, short(ours), "ContextForge: "+short(theirs), fmt.Sprintf("%.3fx", float64(ours)/float64(theirs)), target)
}

// startUpstream returns the address of a server without sessions that answers in plain JSON, which is what ContextForge advises.
func (r *run) startUpstream() string { return r.startBare(testkit.NewProduct(r)) + "/json" }

func (r *run) startBare(p *testkit.Product) (address string) {
	command := p.Command(testkit.Build(r, "bench/bare"))
	out, err := command.StdoutPipe()
	r.check(err)
	r.check(command.Start())
	r.Cleanup(func() { command.Process.Kill() }) //nolint:errcheck // it may have ended
	address, err = bufio.NewReader(out).ReadString('\n')
	r.check(err)
	return strings.TrimSpace(address)
}

func (*run) connections(count int, connect func(int) *poster) (all []*poster) {
	for i := range count {
		all = append(all, connect(i))
	}
	return all
}

// callers returns a step for each call that is to be in flight. If there are more connections, each step takes turns between several.
func callers(connections []*poster, tool string) (steps []func()) {
	for own := range slices.Chunk(connections, len(connections)/inFlight) {
		var calls []func()
		for _, connection := range own {
			calls = append(calls, connection.caller(tool, echoed, "lazy dog"))
		}
		turn := 0
		steps = append(steps, func() {
			turn++
			calls[turn%len(calls)]()
		})
	}
	return steps
}

// A load is how a contender did with all its steps running at once.
type load struct {
	perSecond float64
	latency   time.Duration
}

// underLoad takes turns between the contenders, after one turn that is not counted. The figures are medians.
func underLoad(contenders ...[]func()) []load {
	rates, latencies := make([][]float64, len(contenders)), make([][]time.Duration, len(contenders))
	for round := range 1 + loadRounds {
		for i, steps := range contenders {
			start := time.Now()
			if times := repeatTogether(steps, loadTurn); round > 0 {
				rates[i], latencies[i] = append(rates[i], float64(len(times))/time.Since(start).Seconds()), append(latencies[i], times...)
			}
			time.Sleep(300 * time.Millisecond) // so that what it logs afterwards is not at the next one's cost
		}
	}
	loads := make([]load, len(contenders))
	for i := range loads {
		slices.Sort(rates[i])
		loads[i] = load{perSecond: rates[i][loadRounds/2], latency: median(latencies[i])}
	}
	return loads
}

// repeatTogether repeats each step in a goroutine of its own, and returns how long each run took.
func repeatTogether(steps []func(), length time.Duration) []time.Duration {
	end, times := time.Now().Add(length), make([][]time.Duration, len(steps))
	var running sync.WaitGroup
	for i, step := range steps {
		running.Go(func() {
			for start := time.Now(); start.Before(end); start = time.Now() {
				step()
				times[i] = append(times[i], time.Since(start))
			}
		})
	}
	running.Wait()
	return slices.Concat(times...)
}
