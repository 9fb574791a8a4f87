//go:build linux

package e2e

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

var (
	soakTime = flag.Duration("soak", 20*time.Second, "how long TestSoak kills processes for")
	soakSeed = flag.Uint64("seed", 1, "the seed of TestSoak")
)

const soakClients = 50

// A soak is many clients at work on one hub. Each call carries a mark of its own, by which the
// server's record and the notes are checked afterwards.
type soak struct {
	*testkit.Product
	t    *testing.T
	fake testkit.Fake
	hub  socket.Client

	marks                    atomic.Int64
	approved, written, noted sync.Map // by mark

	mu       sync.Mutex
	outcomes map[string]int
}

func TestSoak(t *testing.T) {
	p := testkit.NewBlenderProduct(t)
	s := &soak{Product: p, t: t, fake: p.Fake("app"), hub: socket.Client{Home: home.Dir(p.Home)}, outcomes: map[string]int{}}
	p.Configure("[policy.tools]\n'app__write' = 'allow'\n'scene__*' = 'allow'\n[limits]\nwait = '3s'\napproval_ttl = '2s'\n[scene]\nprogram = %q\n%s", testkit.Blender(t), s.fake.Table)
	p.RunWith(testkit.Passphrase, "passphrase")
	p.RunWith("1", "run", "-") // the first start of the engine is no hang

	s.work(*soakTime, s.kill)
	s.checkRecords()

	// The last hub now lives on. A second round of work must leave it as the first did.
	s.work(min(*soakTime/8, 20*time.Second), s.killSources)
	before := s.settled(vitals{})
	s.work(min(*soakTime/4, 2*time.Minute), s.killSources)
	after := s.settled(before)
	s.checkRecords()
	t.Logf("%d hubs, %d servers, outcomes %v, from %+v to %+v", len(p.Hubs()), len(s.fake.Starts()), s.outcomes, before, after)
	for _, kind := range []string{"read", "write", "note", "script"} {
		if s.outcomes[kind] == 0 {
			t.Errorf("no %s ever succeeded", kind)
		}
	}

	servers := s.fake.Starts()
	p.Run("stop")
	testkit.Await(t, "every server to end", func() bool { return len(s.own(servers)) == 0 })
}

func (s *soak) work(length time.Duration, kill func(*rand.Rand)) {
	ctx, cancel := context.WithTimeout(s.t.Context(), length)
	defer cancel()
	var all sync.WaitGroup
	repeat := func(stream uint64, pause time.Duration, step func(*rand.Rand), finish func()) {
		all.Go(func() {
			defer finish()
			for random := rand.New(rand.NewPCG(*soakSeed, stream)); ctx.Err() == nil; {
				step(random)
				select {
				case <-time.After(time.Duration(random.Int64N(int64(2 * pause)))):
				case <-ctx.Done():
				}
			}
		})
	}
	for i := range soakClients {
		c := &soakClient{soak: s}
		repeat(uint64(i), 250*time.Millisecond, c.step, c.leave)
	}
	repeat(soakClients, 150*time.Millisecond, s.decide, func() {})
	repeat(soakClients+1, 1500*time.Millisecond, kill, func() {})
	all.Wait()
}

type soakClient struct {
	*soak
	client *testkit.Client
}

func (c *soakClient) leave() {
	if c.client != nil {
		c.client.Close()
		c.client = nil
	}
}

func (c *soakClient) step(random *rand.Rand) {
	if c.client == nil {
		c.client = c.Stdio().Greet([]string{"2025-11-25", "2026-07-28"}[random.IntN(2)], "soak")
	}
	mark := fmt.Sprintf("mark-%d.", c.marks.Add(1))
	marked := map[string]string{"text": mark}
	switch roll := random.IntN(100); {
	case roll < 50:
		c.call("read", mark, "app__echo", marked, nil)
	case roll < 68:
		c.call("write", mark, "app__write", marked, &c.written)
	case roll < 72:
		c.call("approved write", mark, "app__erase", marked, &c.written)
	case roll < 84:
		note := map[string]any{"file": fmt.Sprint("soak/", random.IntN(100)), "content": mark + "\n", "append": true}
		c.call("note", "", "vant_set_memory", note, nil, func() { c.noted.Store(mark, note["file"]) })
	case roll < 92:
		c.call("script", mark, "execute", map[string]string{"code": fmt.Sprintf("await call_tool('app__write', {'text': %q})", mark)}, &c.written)
	case roll < 98:
		if c.call("eval", mark, "vantage_eval", map[string]string{"code": strconv.Quote(mark)}, nil) == "BridgeUnavailable" && random.IntN(4) == 0 {
			c.call("start", "", "vantage_start", map[string]bool{"headless": true}, nil)
		}
	default: // the forwarder is killed with a call in flight
		c.client.BeginCall([]string{"app__write", "app__erase"}[random.IntN(2)], marked)
		c.leave()
	}
}

// call follows a call to its end. Its answer must hold the mark, which is then acknowledged.
func (c *soakClient) call(kind, mark, tool string, arguments any, acknowledged *sync.Map, then ...func()) (token string) {
	answer := c.client.Call(tool, arguments)
	for start := time.Now(); answer.Token() == "still_running" || answer.Token() == "awaiting_approval"; {
		if time.Since(start) > testkit.Patience {
			c.t.Errorf("a %s hangs: %s", kind, answer.Text())
			break
		}
		answer = c.client.Call("read_result", map[string]string{"id": answer.Get("error.id").Str})
	}
	c.mu.Lock()
	c.outcomes[strings.TrimSpace(kind+" "+answer.Token())]++
	c.mu.Unlock()
	if answer.IsError() {
		return answer.Token()
	}
	if !strings.Contains(answer.Text(), mark) {
		c.t.Errorf("the %s with %s got another's answer: %s", kind, mark, answer.Text())
	}
	if acknowledged != nil {
		acknowledged.Store(mark, true)
	}
	for _, do := range then {
		do()
	}
	return ""
}

func (s *soak) decide(random *rand.Rand) {
	var waiting owner.Waiting
	if s.hub.Ask(s.t.Context(), socket.MethodApprovals, nil, &waiting) != nil || len(waiting.Pending) == 0 {
		return
	}
	call := waiting.Pending[random.IntN(len(waiting.Pending))]
	decision := owner.Decision{Passphrase: testkit.Passphrase, ID: call.ID, Approve: random.IntN(3) > 0}
	if decision.Approve {
		s.approved.Store(gjson.GetBytes(call.Arguments, "text").Str, true)
	}
	s.hub.Ask(s.t.Context(), socket.MethodDecide, decision, nil) //nolint:errcheck // the call, or the hub, may be gone
}

// own keeps the processes that are still this test's, by the scratch folder in their environment.
func (s *soak) own(pids []int) (own []int) {
	for _, pid := range pids {
		environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		if strings.Contains(string(environment), s.User) {
			own = append(own, pid)
		}
	}
	return own
}

// children returns the hub's child processes whose command line holds the text.
func (s *soak) children(text string) (pids []int) {
	for _, hub := range s.own([]int{s.Hub().Pid}) {
		listing, _ := exec.Command("ps", "-ww", "-o", "pid=,args=", "--ppid", strconv.Itoa(hub)).Output()
		for line := range strings.Lines(string(listing)) {
			if pid, _ := strconv.Atoi(strings.Fields(line)[0]); strings.Contains(line, text) {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

func killAll(pids []int) {
	for _, pid := range pids {
		syscall.Kill(pid, syscall.SIGKILL) //nolint:errcheck // it may have ended
	}
}

func (s *soak) kill(random *rand.Rand) {
	if random.IntN(4) == 0 {
		killAll(s.own([]int{s.Hub().Pid}))
	} else {
		s.killSources(random)
	}
}

func (s *soak) killSources(random *rand.Rand) {
	if kind := random.IntN(5); kind < 4 {
		killAll(s.children([]string{"fakeserver", "--script-worker"}[kind%2]))
		return
	}
	// Blender outlives the hub that started it, so it is found by its announcement.
	announcements, _ := filepath.Glob(filepath.Join(s.Home, "hosts", "*.json"))
	for _, path := range announcements {
		announcement, _ := os.ReadFile(path)
		killAll(s.own([]int{int(gjson.GetBytes(announcement, "pid").Int())}))
	}
}

func (s *soak) checkRecords() {
	runs := map[string]int{}
	for _, call := range s.fake.Received("params.arguments.text", "") {
		mark := call.Get("params.arguments.text").Str
		if runs[mark]++; runs[mark] > 1 {
			s.t.Errorf("ran twice: %s", call.Raw)
		}
		if _, approved := s.approved.Load(mark); call.Get("params.name").Str == "erase" && !approved {
			s.t.Errorf("ran without approval: %s", call.Raw)
		}
	}
	for mark := range s.written.Range {
		if runs[mark.(string)] == 0 {
			s.t.Errorf("%s was acknowledged but never ran", mark)
		}
	}
	c := s.Connect()
	defer c.Close()
	notes := map[any]string{}
	for mark, file := range s.noted.Range {
		if notes[file] == "" {
			notes[file] = c.Must("vant_get_memory", map[string]any{"files": []any{file}}).Text()
		}
		if count := strings.Count(notes[file], mark.(string)); count != 1 {
			s.t.Errorf("%s was acknowledged, and is in %s %d times", mark, file, count)
		}
	}
}

type vitals struct {
	socket.Vitals
	Files, Processes int
}

// settled waits until the hub's use of the machine is no more than it was, with room for a source that runs now and did not then.
func (s *soak) settled(was vitals) (now vitals) {
	for deadline := time.Now().Add(testkit.Patience); ; {
		time.Sleep(2 * time.Second) // first, or idle goroutines that are about to end would raise the baseline
		if err := s.hub.Ask(s.t.Context(), socket.MethodVitals, nil, &now.Vitals); err != nil {
			s.t.Fatal(err)
		}
		files, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", now.PID))
		now.Files, now.Processes = len(files), len(s.children(""))
		if now.Calls == 0 && (was.PID == 0 || now.PID == was.PID && now.Goroutines <= was.Goroutines+25 && now.Files <= was.Files+15 &&
			now.Processes <= 4 && now.LiveBytes <= was.LiveBytes+16<<20) {
			return now
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("the hub went from %+v to %+v", was, now)
		}
	}
}
