//go:build linux

package e2e

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"image/png"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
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
	soakTime = flag.Duration("soak", 20*time.Second, "how long TestSoak and TestTeamSoak kill processes for")
	soakSeed = flag.Uint64("seed", 1, "the seed of TestSoak and TestTeamSoak")
)

const (
	soakClients = 50
	// renderProcess is in the command line of a Blender that renders, and of no other.
	renderProcess = "main.py"
)

// A soak is many clients at work on one hub. Each call carries a mark of its own, by which the
// server's record and the notes are checked afterwards.
type soak struct {
	*testkit.Product
	t    *testing.T
	fake testkit.Fake
	hub  socket.Client
	// places are where the clients work: outside any project, and in two.
	places []*soakPlace
	token  string

	marks            atomic.Int64
	allowed, written sync.Map // by mark

	mu       sync.Mutex
	outcomes map[string]int
}

// A soakPlace is a folder that clients work in. A project has a server and notes of its own.
type soakPlace struct {
	*testkit.Product
	project string
	server  testkit.Fake
	noted   sync.Map // the note that holds each mark
}

const soakSettings = `[policy.tools]
'app__write' = 'allow'
'scene__*' = 'allow'
[[policy.rules]]
tool = 'app__erase'
where = { path = '${project}/scratch/**' }
decision = 'allow'
[[policy.rules]]
tool = 'app__erase'
where = { path = '${project}/keep/**' }
decision = 'deny'
[roles.bot]
preset = 'read-only'
sources = ['app']
tools = { app__write = 'allow' }
[limits]
wait = '3s'
approval_ttl = '2s'
[scene]
program = %q
%s`

func TestSoak(t *testing.T) {
	p := testkit.NewBlenderProduct(t)
	s := &soak{Product: p, t: t, fake: p.Fake("app"), hub: socket.Client{Home: home.Dir(p.Home)}, outcomes: map[string]int{}}
	p.Configure(soakSettings, testkit.Blender(t), s.fake.Table)
	s.token = strings.TrimSpace(p.AsOwner("token", "add", "bot", "--role", "bot"))
	s.places = []*soakPlace{{Product: p}}
	for _, name := range []string{"shop", "site"} {
		server := p.Fake(name)
		there := newProject(p, name, server.Table)
		there.AsOwner("trust")
		s.places = append(s.places, &soakPlace{Product: there, project: name, server: server})
	}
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
	kinds := []string{"read", "write", "note", "script", "project's read", "write by a rule", "bot's write"}
	if *soakTime >= 5*time.Minute { // in less time, Blender may be killed before each render
		kinds = append(kinds, "render")
	}
	for _, kind := range kinds {
		if s.outcomes[kind] == 0 {
			t.Errorf("no %s ever succeeded", kind)
		}
	}

	servers := slices.Concat(s.fake.Starts(), s.places[1].server.Starts(), s.places[2].server.Starts())
	p.Run("stop")
	// A long soak starts more servers than there are process ids, so Blender, which outlives the hub, may have one of theirs.
	testkit.Await(t, "every server to end", func() bool { return !slices.ContainsFunc(s.own(servers), isFakeServer) })
}

func isFakeServer(pid int) bool {
	commandLine, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return strings.Contains(string(commandLine), "fakeserver")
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
		c := &soakClient{soak: s, place: s.places[i%len(s.places)]}
		repeat(uint64(i), 250*time.Millisecond, c.step, c.leave)
	}
	repeat(soakClients, 150*time.Millisecond, s.decide, func() {})
	repeat(soakClients+1, 1500*time.Millisecond, kill, func() {})
	repeat(soakClients+2, 100*time.Millisecond, s.callAsBot, func() {})
	artist := &soakClient{soak: s, place: s.places[1]}
	repeat(soakClients+3, 5*time.Second, artist.render, artist.leave)
	all.Wait()
}

func (s *soak) decide(random *rand.Rand) {
	var waiting owner.Waiting
	if s.hub.Ask(s.t.Context(), socket.MethodApprovals, nil, &waiting) != nil || len(waiting.Pending) == 0 {
		return
	}
	call := waiting.Pending[random.IntN(len(waiting.Pending))]
	if call.Principal != "" || strings.Contains(gjson.GetBytes(call.Arguments, "path").Str, "/keep/") {
		s.t.Errorf("the owner was asked about a call that policy denies: %+v", call)
	}
	decision := owner.Decision{Passphrase: testkit.Passphrase, ID: call.ID, Approve: random.IntN(3) > 0}
	if decision.Approve {
		s.allowed.Store(gjson.GetBytes(call.Arguments, "text").Str, true)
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
	if kind := random.IntN(10); kind < 9 {
		killAll(s.children([]string{"fakeserver", "--script-worker", renderProcess}[kind/4]))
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
		if _, allowed := s.allowed.Load(mark); call.Get("params.name").Str == "erase" && !allowed {
			s.t.Errorf("ran without an approval or a rule: %s", call.Raw)
		}
	}
	for mark := range s.written.Range {
		if runs[mark.(string)] == 0 {
			s.t.Errorf("%s was acknowledged but never ran", mark)
		}
	}
	for _, place := range s.places {
		s.checkPlace(place)
	}
	frames, _ := filepath.Glob(filepath.Join(s.places[1].User, "frames", "*", "*.png"))
	for _, frame := range frames {
		if content, _ := os.ReadFile(frame); !isWholePNG(content) {
			s.t.Errorf("%s is torn", frame)
		}
	}
}

func isWholePNG(content []byte) bool {
	_, err := png.Decode(bytes.NewReader(content))
	return err == nil
}

// checkPlace wants each acknowledged mark in its note once, and no mark from elsewhere in a project's notes or at its server.
func (s *soak) checkPlace(place *soakPlace) {
	c := place.Connect()
	defer c.Close()
	notes := map[any]string{}
	for mark, file := range place.noted.Range {
		if notes[file] == "" {
			notes[file] = c.Must("vant_get_memory", map[string]any{"files": []any{file}}).Text()
		}
		if count := strings.Count(notes[file], mark.(string)); count != 1 {
			s.t.Errorf("%s was acknowledged, and is in %s %d times", mark, file, count)
		}
	}
	texts := slices.Collect(maps.Values(notes))
	for _, call := range place.server.Calls("echo") {
		texts = append(texts, call.Raw)
	}
	for _, text := range texts {
		if strings.Count(text, "mark-") != strings.Count(text, "mark-"+place.project+"-") {
			s.t.Errorf("another project's mark has reached %q: %s", place.project, text)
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
