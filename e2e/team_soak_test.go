//go:build linux

package e2e

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

const (
	soakPeople, soakBots = 12, 8
	// soakApprover decides on the calls of bots. People decide on their own.
	soakApprover = "lea"
)

// A teamSoak is people and bots at work on two replicas behind nginx. Each call carries a mark of its own that names its
// principal, by which the server's record, the log and the notes are checked afterwards.
type teamSoak struct {
	*testkit.Team
	t       *testing.T
	app     testkit.Fake
	tracker *guardedServer
	brain   string // the bare repository
	members []*soakMember
	cookies map[string]string // of the console, by account

	approvedBy sync.Map // by mark, from before the approval is sent
	told       sync.Map // by mark, how a write or a note ended for its agent

	mu       sync.Mutex
	outcomes map[string]int
}

const teamSoakSettings = `drain = '6s'
%s[team.groups]
design = 'member'
leads = 'lead'
[roles.lead]
approvers = ['self']
[roles.ci]
approvers = ['lead']
[policy.tools]
app__write = 'allow'
tracker__write = 'allow'
[limits]
wait = '1s'
[memory]
remote = %q
[servers.tracker]
url = %q
login = 'each'
%sunconfined = true
scope = 'shared'
`

func startTeamSoak(t *testing.T) *teamSoak {
	s := &teamSoak{t: t, cookies: map[string]string{}, outcomes: map[string]int{}}
	s.tracker, _ = startTracker(t, 24*3600)
	s.Team = testkit.NewTeamBehindNginx(t, 2)
	provider := testkit.StartProvider(t, s.URL)
	provider.Transport, s.app = s.Authority.Transport, s.Replicas[0].Fake("app")
	s.Start(teamSoakSettings, provider.Config(), s.serveBrain(), s.tracker.address, s.app.Table)

	provider.SetGroups(soakApprover, "leads")
	s.cookies[soakApprover] = provider.Cookie(soakApprover)
	for i := range soakPeople + soakBots {
		m := &soakMember{teamSoak: s, account: fmt.Sprint("person", i), revision: []string{"2025-11-25", "2026-07-28"}[i%2]}
		if m.isBot = i >= soakPeople; m.isBot {
			m.account = fmt.Sprint("bot", i)
			m.token = s.Token(m.account, "ci")
		} else {
			provider.SetGroups(m.account, "design")
			m.token, s.cookies[m.account] = provider.Bearer(m.account), provider.Cookie(m.account)
			wantText(t, provider.Visit(provider.Browser(m.account), s.URL+"/logins/tracker", nil).Body, "Logged in to tracker")
		}
		s.members = append(s.members, m)
		t.Cleanup(m.leave)
	}
	return s
}

// serveBrain starts the git remote of the team's memory. It runs apart from the replicas, so killing one leaves it whole.
func (s *teamSoak) serveBrain() (address string) {
	folder, p := s.t.TempDir(), s.Replicas[0]
	s.brain = filepath.Join(folder, "brain.git")
	p.Output("git", "init", "--quiet", "--bare", "--initial-branch=main", s.brain)
	git, _ := exec.LookPath("git")
	remote := httptest.NewServer(&cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{
		"GIT_PROJECT_ROOT=" + folder, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=hub", "GIT_CONFIG_NOSYSTEM=1",
	}})
	s.t.Cleanup(remote.Close)
	return remote.URL + "/brain.git"
}

func TestTeamSoak(t *testing.T) {
	s := startTeamSoak(t)
	s.workDuring(s.breakThings)

	// Everybody can do everything again, with the tokens and logins that they had, and without anyone's help.
	for _, replica := range s.Replicas {
		testkit.Await(t, "the replica to be ready", func() bool { return testkit.Fetch(t, "GET", replica.Direct()+"/readyz", "").Status == 200 })
	}
	var all sync.WaitGroup
	for i, m := range s.members {
		all.Go(func() { m.doEverything(rand.New(rand.NewPCG(*soakSeed, uint64(i)))) })
	}
	all.Wait()
	for _, replica := range s.Replicas {
		testkit.Await(t, "the replica to have no work left", func() bool {
			metrics := testkit.Fetch(t, "GET", replica.Direct()+"/metrics", "").Body
			return strings.Contains(metrics, "vantage_open_requests 0\n") && strings.Contains(metrics, "vantage_log_backlog_records 0\n")
		})
		s.checkReplicaLog(replica)
	}
	s.checkRecords()
	for _, outcome := range slices.Sorted(maps.Keys(s.outcomes)) {
		t.Logf("%5d %s", s.outcomes[outcome], outcome)
	}
}

// workDuring keeps every member at work until disturb returns.
func (s *teamSoak) workDuring(disturb func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var all sync.WaitGroup
	defer all.Wait()
	defer cancel()
	for i, m := range s.members {
		all.Go(func() {
			for random := rand.New(rand.NewPCG(*soakSeed, uint64(i))); ctx.Err() == nil; sleepUpTo(random, 400*time.Millisecond) {
				m.do(soakJobs[random.IntN(len(soakJobs))], random)
			}
		})
	}
	disturb()
}

func sleepUpTo(random *rand.Rand, longest time.Duration) {
	time.Sleep(time.Duration(random.Int64N(int64(longest))))
}

// breakThings causes faults in a random order. The first three always happen, however slow the machine is.
func (s *teamSoak) breakThings() {
	random := rand.New(rand.NewPCG(*soakSeed, uint64(len(s.members))))
	kill := func(replica *testkit.Replica) {
		replica.Kill()
		s.checkReplicaLog(replica)
	}
	faults := []func(*testkit.Replica){
		func(replica *testkit.Replica) {
			kill(replica)
			sleepUpTo(random, 2*time.Second)
			replica.Start()
		},
		func(replica *testkit.Replica) {
			replica.BeginStop()()
			s.checkReplicaLog(replica)
			replica.Start()
		},
		func(*testkit.Replica) {
			s.Postgres.Kill()
			sleepUpTo(random, 4*time.Second)
			s.Postgres.Start()
		},
		func(replica *testkit.Replica) { // some pauses outlast the lease
			replica.Send(syscall.SIGSTOP)
			sleepUpTo(random, 20*time.Second)
			replica.Send(syscall.SIGCONT)
		},
		func(replica *testkit.Replica) { // and so do some outages
			s.Postgres.Kill()
			sleepUpTo(random, 15*time.Second)
			kill(replica)
			s.Postgres.Start()
			replica.Start()
		},
	}
	end := time.Now().Add(*soakTime)
	for order := random.Perm(3); len(order) > 0 || time.Now().Before(end) && !s.t.Failed(); order = order[1:] {
		if len(order) == 0 {
			order = []int{random.IntN(len(faults))}
		}
		if random.IntN(4) > 0 { // otherwise the fault meets a hub that has not got over the last one
			s.awaitEverybody()
		}
		sleepUpTo(random, 5*time.Second)
		s.count(fmt.Sprint("fault ", order[0]))
		faults[order[0]](s.Replicas[random.IntN(len(s.Replicas))])
	}
}

// awaitEverybody returns once each member has done a job well.
func (s *teamSoak) awaitEverybody() {
	for _, m := range s.members {
		m.isServed.Store(false)
	}
	for _, m := range s.members {
		testkit.Await(s.t, m.account+" to be served again", m.isServed.Load)
	}
}

func (s *teamSoak) count(outcome string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outcomes[strings.TrimSpace(outcome)]++
}

func (s *teamSoak) checkReplicaLog(replica *testkit.Replica) {
	for line := range strings.Lines(replica.Log()) {
		if strings.Contains(line, "panic") || s.holdsToken(line) {
			s.t.Errorf("a replica logged: %s", line)
		} else if gjson.Get(line, "level").Str != "INFO" {
			s.count("logged '" + gjson.Get(line, "msg").Str + "'")
		}
	}
}

// holdsToken reports whether a text has anyone's token for the hub or for the tracker.
func (s *teamSoak) holdsToken(text string) (holds bool) {
	tokens := s.tracker.tokens()
	for _, m := range s.members {
		tokens = append(tokens, m.token)
	}
	for _, token := range tokens {
		holds = holds || strings.Contains(text, token)
	}
	return holds
}

// startRecords returns the log's records of the calls that were about to run, by their marks. The log keeps no note's
// text, so the writes of notes are counted by account.
func (s *teamSoak) startRecords() (byMark map[string]gjson.Result, notes map[string]int) {
	byMark, notes = map[string]gjson.Result{}, map[string]int{}
	rows, _ := s.Postgres.Connect().Query(s.t.Context(), `SELECT record FROM audit WHERE record::json->>'event' = 'started'`)
	lines, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		s.t.Fatal(err)
	}
	for _, line := range lines {
		record := gjson.Parse(line)
		account := strings.TrimSuffix(record.Get("principal").Str, "@example.com")
		if mark := soakMark.FindString(line); mark != "" && accountOf(mark) == account {
			byMark[mark] = record
		} else if strings.HasSuffix(record.Get("tool").Str, "vant_set_memory") {
			notes[account]++
		}
	}
	return byMark, notes
}

func (s *teamSoak) checkRecords() {
	runs := map[string]int{}
	started, notesStarted := s.startRecords()
	for _, call := range s.app.Received("params.arguments.text", "") {
		mark, tool := soakMark.FindString(call.Raw), call.Get("params.name").Str
		if runs[mark]++; (tool == "write" || tool == "erase") && !started[mark].Exists() {
			s.t.Errorf("ran unrecorded: %s", call.Raw)
		}
		if by, _ := s.approvedBy.Load(mark); tool == "erase" && by != started[mark].Get("by").Str {
			s.t.Errorf("%s was approved by %v, and ran as %s", mark, by, started[mark].Raw)
		}
	}
	for _, mark := range soakMark.FindAllString(s.Replicas[0].Output("git", "-C", s.brain, "grep", "mark-", "main"), -1) {
		runs[mark]++
		if notesStarted[accountOf(mark)]--; notesStarted[accountOf(mark)] < 0 {
			s.t.Errorf("%s wrote more notes than the log says", accountOf(mark))
		}
	}
	for mark, count := range runs {
		if count > 1 {
			s.t.Errorf("%s ran %d times", mark, count)
		}
	}
	for mark, token := range s.told.Range {
		if hasRun := runs[mark.(string)] > 0; token != "outcome_unknown" && hasRun != (token == "") {
			s.t.Errorf("%s ran %d times, and its agent got the failure %q", mark, runs[mark.(string)], token)
		}
	}
}
