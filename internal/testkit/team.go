package testkit

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// TeamKey is the VANTAGE_TEAM_KEY of every team in a test.
const TeamKey = "dGhlIGtleSBvZiBhIHRlYW0gaW4gb25lIHRlc3QgISE="

// A Team is a database and replicas, behind a balancer that gives each request to the next replica that runs.
type Team struct {
	T        T
	URL      string
	Postgres *Postgres
	Replicas []*Replica
	// Authority has signed the balancer's certificate. It is nil if the balancer speaks plain HTTP.
	Authority *Authority

	turn atomic.Uint32
}

// A Replica is one process of `serve`, with a home of its own.
type Replica struct {
	*Product
	// Flags are given to `serve` when it next starts.
	Flags []string

	process *exec.Cmd
	address atomic.Pointer[string]
}

// NewTeam starts the database and the balancer. The replicas wait for [Team.Start], so their config can name the URL.
// The settings are as for [StartPostgres].
func NewTeam(t T, replicas int, settings ...string) *Team {
	t.Helper()
	team := newTeam(t, replicas, settings...)
	balancer := httptest.NewServer(&httputil.ReverseProxy{Rewrite: team.balance, ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
		http.Error(w, err.Error(), http.StatusBadGateway)
	}})
	t.Cleanup(func() {
		balancer.Listener.Close()
		balancer.CloseClientConnections()
	})
	team.URL = balancer.URL
	return team
}

func newTeam(t T, replicas int, settings ...string) *Team {
	t.Helper()
	team := &Team{T: t, Postgres: StartPostgres(t, settings...)}
	for range replicas {
		replica := &Replica{Product: NewProduct(t)}
		replica.Env = append(replica.Env, "VANTAGE_TEAM_KEY="+TeamKey)
		t.Cleanup(replica.Kill)
		team.Replicas = append(team.Replicas, replica)
	}
	return team
}

func (team *Team) balance(request *httputil.ProxyRequest) {
	first := int(team.turn.Add(1))
	for i := range team.Replicas {
		if address := team.Replicas[(first+i)%len(team.Replicas)].address.Load(); address != nil {
			request.SetURL(&url.URL{Scheme: "http", Host: *address})
			break
		}
	}
	request.SetXForwarded()
	request.Out.Host = request.In.Host
}

// Configure gives every replica the same config.toml. The text follows the keys of [team], so it may add to them.
func (team *Team) Configure(format string, args ...any) {
	team.T.Helper()
	text := fmt.Sprintf("[team]\ndatabase = %q\nurl = %q\nlisten = \"127.0.0.1:0\"\n", team.Postgres.URL, team.URL) + fmt.Sprintf(format, args...)
	for _, replica := range team.Replicas {
		if err := home.WriteFile(filepath.Join(replica.Home, "config.toml"), []byte(text)); err != nil {
			team.T.Fatalf("%v", err)
		}
	}
}

// Start is Configure, and then starts the replicas together.
func (team *Team) Start(format string, args ...any) *Team {
	team.T.Helper()
	team.Configure(format, args...)
	for _, replica := range team.Replicas {
		replica.launch()
	}
	for _, replica := range team.Replicas {
		replica.awaitListening()
	}
	return team
}

// HomeOf returns which of two replicas runs a principal's calls, and the other one.
func (team *Team) HomeOf(principal string) (home, other int) {
	team.T.Helper()
	var id string
	if err := team.Postgres.Connect().QueryRow(context.Background(), `SELECT replica FROM homes WHERE principal = $1`, principal).Scan(&id); err != nil {
		team.T.Fatalf("%v", err)
	}
	if gjson.Get(team.Replicas[0].Log(), "replica").Str == id {
		return 0, 1
	}
	return 1, 0
}

// Start starts the replica again after Kill.
func (r *Replica) Start() {
	r.T.Helper()
	r.launch()
	r.awaitListening()
}

func (r *Replica) launch() {
	log, err := os.Create(filepath.Join(r.User, "serve.log"))
	if err != nil {
		r.T.Fatalf("%v", err)
	}
	defer log.Close()
	r.process = r.Command(r.Program, append(strings.Fields(unitSetting(r.T, "ExecStart"))[1:], r.Flags...)...)
	r.process.Stderr = log
	if err := r.process.Start(); err != nil {
		r.T.Fatalf("%v", err)
	}
}

var listening = regexp.MustCompile(`(?s)door is open.*?(127\.0\.0\.1:\d+).*the hub is listening`)

func (r *Replica) awaitListening() {
	Await(r.T, "a replica to listen", func() bool {
		log := r.Log()
		if regexp.MustCompile(`(?m)^vantage-mcp: `).MatchString(log) {
			r.T.Fatalf("the replica did not start:\n%s", log)
		}
		match := listening.FindStringSubmatch(log)
		if match != nil {
			r.address.Store(&match[1])
		}
		return match != nil
	})
}

// Log returns what the replica has written to stderr since it last started.
func (r *Replica) Log() string {
	log, _ := os.ReadFile(filepath.Join(r.User, "serve.log"))
	return string(log)
}

// Direct returns the URL that reaches this replica without the balancer.
func (r *Replica) Direct() string { return "http://" + *r.address.Load() }

// Send sends the replica a signal, and does not wait.
func (r *Replica) Send(signal os.Signal) {
	r.T.Helper()
	if err := r.process.Process.Signal(signal); err != nil {
		r.T.Fatalf("%v", err)
	}
}

// Pid is that of the replica's process.
func (r *Replica) Pid() int { return r.process.Process.Pid }

// Kill ends the replica at once.
func (r *Replica) Kill() { r.Signal(os.Kill) }

// Signal sends the replica a signal that ends it, and waits until it has ended.
func (r *Replica) Signal(signal os.Signal) {
	if r.process != nil {
		r.address.Store(nil)
		_ = r.process.Process.Signal(signal)
		_ = r.process.Wait()
		r.process = nil
	}
}
