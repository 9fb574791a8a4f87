//go:build unix

package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// A replicated hub is a team of two with a fake server named app, whose writes need no approval.
type replicated struct {
	*testkit.Team
	t   *testing.T
	app testkit.Fake
}

// startReplicated starts the replicas. The settings follow the keys of [team].
func startReplicated(t *testing.T, team *testkit.Team, settings string) *replicated {
	t.Helper()
	r := &replicated{team, t, team.Replicas[0].Fake("app")}
	team.Start("%s\n[policy]\nwrites = 'allow'\n%sunconfined = true\n", settings, r.app.Table)
	return r
}

// A bot has a named token, and a session once it has connected.
type bot struct {
	*replicated
	token, session string
}

func (r *replicated) bot(name string) *bot {
	return &bot{replicated: r, token: r.Token(name, "member")}
}

func (b *bot) post(url, body string, headers ...string) testkit.Response {
	b.t.Helper()
	headers = append(headers, "Authorization: Bearer "+b.token, "Content-Type: application/json", "Accept: application/json, text/event-stream")
	if b.session != "" {
		headers = append(headers, "Mcp-Session-Id: "+b.session)
	}
	transport := http.DefaultTransport
	if b.Authority != nil {
		transport = b.Authority.Transport
	}
	return testkit.FetchBy(b.t, transport, "POST", url+"/mcp", body, headers...)
}

// connect opens a session. The first replica that a bot reaches becomes its home.
func (b *bot) connect(url string) *bot {
	b.t.Helper()
	response := b.post(url, httpInitialize)
	if b.session = response.Header.Get("Mcp-Session-Id"); b.session == "" {
		b.t.Fatalf("no session: %+v", response)
	}
	b.post(url, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return b
}

var lastRequestID atomic.Int64

func (b *bot) call(url, tool, arguments string) testkit.Answer {
	b.t.Helper()
	response := b.post(url, strings.Replace(httpCall(tool, arguments), `"id":1`, fmt.Sprint(`"id":`, lastRequestID.Add(1)), 1))
	if !response.JSON().Get("result").Exists() {
		b.t.Errorf("%s got no result: %+v", tool, response)
	}
	return httpAnswer(response)
}

// beginSlow makes a call that runs at its server until finish is called.
func (b *bot) beginSlow(url string) (finish func(), answer <-chan testkit.Answer) {
	b.t.Helper()
	file, answers := filepath.Join(b.t.TempDir(), "go-on"), make(chan testkit.Answer, 1)
	go func() {
		defer close(answers)
		answers <- b.call(url, "app__slow", fmt.Sprintf(`{"file":%q,"steps":1}`, file))
	}()
	testkit.Await(b.t, "the slow call to arrive", func() bool { return len(b.app.Received("params.arguments.file", file)) > 0 })
	return func() { _ = os.WriteFile(file, nil, 0o600) }, answers
}

func (r *replicated) awaitStatus(url string, status int) {
	r.t.Helper()
	testkit.Await(r.t, fmt.Sprint(url, " to answer ", status), func() bool { return testkit.Fetch(r.t, "GET", url, "").Status == status })
}

func (r *replicated) metrics(replica *testkit.Replica) string {
	return testkit.Fetch(r.t, "GET", replica.Direct()+"/metrics", "").Body
}

func TestAReplicaThatDiesLosesOnlyItsOwnCalls(t *testing.T) {
	t.Parallel()
	team := startReplicated(t, testkit.NewTeam(t, 2), "")
	doomed, other := team.Replicas[0], team.Replicas[1]
	lost, spared := team.bot("lost").connect(doomed.Direct()), team.bot("spared").connect(other.Direct())
	wantEqual(t, "a forwarded call", lost.call(other.Direct(), "app__echo", `{"text":"hi"}`).Text(), "hi")
	wantEqual(t, "a call forwarded the other way", spared.call(doomed.Direct(), "app__echo", `{"text":"ho"}`).Text(), "ho")
	thief := &bot{team, spared.token, lost.session}
	wantEqual(t, "another's session", thief.post(doomed.Direct(), httpCall("app__echo", `{"text":"x"}`)).Status, 404)

	stored := `{"id":` + lost.call(other.Direct(), "app__big", `{"bytes":500000}`).Get("stored.id").Raw + "}"
	_, lostAnswer := lost.beginSlow(other.Direct())
	finish, sparedAnswer := spared.beginSlow(other.Direct())
	doomed.Kill()
	wantEqual(t, "the dead replica's call", (<-lostAnswer).Token(), "outcome_unknown")
	finish()
	wantEqual(t, "the other call's failure", (<-sparedAnswer).Token(), "")

	// The next request waits for the lease to lapse.
	wantEqual(t, "the lost session", lost.post(other.Direct(), httpCall("app__write", `{}`)).Status, 404)
	wantEqual(t, "a write in a new session", lost.connect(other.Direct()).call(other.Direct(), "app__write", `{}`).Token(), "")
	wantEqual(t, "a lost result", lost.call(other.Direct(), "read_result", stored).Token(), "outcome_unknown")
	wantEqual(t, "what is no id", lost.call(other.Direct(), "read_result", `{"id":"latest"}`).Token(), "invalid_arguments")
	wantEqual(t, "slow calls and writes that ran", fmt.Sprint(len(team.app.Calls("slow")), len(team.app.Calls("write"))), "2 1")
}

func TestAPausedReplicaRunsNoWriteWhenItWakes(t *testing.T) {
	t.Parallel()
	team := startReplicated(t, testkit.NewTeam(t, 2), "")
	paused, other := team.Replicas[0], team.Replicas[1]
	b := team.bot("bot") // it has no session, so nothing but the lease stands in the way of its write
	b.call(paused.Direct(), "app__echo", `{"text":"hi"}`)
	b.call(other.Direct(), "app__write", `{"n":1}`) // so that the next one has a connection to wait in

	paused.Send(syscall.SIGSTOP)
	wantEqual(t, "the write that the paused replica has", b.call(other.Direct(), "app__write", `{"n":2}`).Token(), "outcome_unknown")
	paused.Send(syscall.SIGCONT)
	testkit.Await(t, "the replica to join again", func() bool { return strings.Contains(team.metrics(other), "vantage_replicas 2") })
	wantEqual(t, "a write through the woken replica", b.call(paused.Direct(), "app__write", `{"n":3}`).Token(), "")
	var ran []int64
	for _, call := range team.app.Calls("write") {
		ran = append(ran, call.Get("params.arguments.n").Int())
	}
	wantEqual(t, "the writes that ran", fmt.Sprint(ran), "[1 3]")
}

func TestReplicasOutliveTheirDatabase(t *testing.T) {
	t.Parallel()
	team := startReplicated(t, testkit.NewTeam(t, 2), "")
	home, other := team.Replicas[0].Direct(), team.Replicas[1].Direct()
	b, newcomer := team.bot("bot").connect(home), team.bot("newcomer")
	b.call(other, "app__echo", `{"text":"hi"}`)

	team.Postgres.Kill()
	team.awaitStatus(home+"/readyz", 503)
	team.awaitStatus(home+"/healthz", 200)
	wantEqual(t, "a write", b.call(other, "app__write", `{}`).Token(), "source_unavailable")
	wantEqual(t, "a newcomer", newcomer.post(other, httpInitialize).Status, 503)
	wantEqual(t, "writes that ran", len(team.app.Calls("write")), 0)

	team.Postgres.Start()
	team.awaitStatus(home+"/readyz", 200)
	team.awaitStatus(other+"/readyz", 200)
	testkit.Await(t, "a write in the old session", func() bool { return b.call(other, "app__write", `{}`).Token() == "" })
	wantEqual(t, "writes that ran", len(team.app.Calls("write")), 1)
}

func TestARollingRestartBehindNginxFailsNoCall(t *testing.T) {
	t.Parallel()
	team := startReplicated(t, testkit.NewTeamBehindNginx(t, 2), "")
	first, second := team.bot("first").connect(team.Replicas[0].Direct()), team.bot("second").connect(team.Replicas[1].Direct())
	laptop := testkit.NewProduct(t)
	laptop.Env = append(append(laptop.Env, team.Authority.Env...), "VANTAGE_BRIDGE_URL="+team.URL, "VANTAGE_BRIDGE_TOKEN="+team.Token("laptop", "member"))
	forwarder := laptop.Connect()

	var done atomic.Bool
	var written atomic.Int64
	var writers sync.WaitGroup
	keepWriting := func(write func(arguments string) testkit.Answer) {
		writers.Go(func() {
			for !done.Load() && !t.Failed() {
				if answer := write(fmt.Sprintf(`{"n":%d}`, written.Add(1))); answer.IsError() {
					t.Errorf("a write failed: %s", answer.Text())
				}
			}
		})
	}
	stopWriting := func() { done.Store(true); writers.Wait() }
	defer stopWriting()
	for _, b := range []*bot{first, first, second} {
		keepWriting(func(arguments string) testkit.Answer { return b.call(team.URL, "app__write", arguments) })
	}
	keepWriting(func(arguments string) testkit.Answer { return forwarder.Call("app__write", arguments) })

	for _, replica := range team.Replicas {
		finish, slow := first.beginSlow(team.URL)
		ended := replica.BeginStop()
		team.awaitStatus(replica.Direct()+"/readyz", 503)
		finish()
		wantEqual(t, "the failure of the call that the drain waited for", (<-slow).Token(), "")
		ended()
		replica.Start()
	}
	stopWriting()
	wantEqual(t, "writes that ran", int64(len(team.app.Calls("write"))), written.Load())
	wantEqual(t, "metrics through nginx", testkit.FetchBy(t, team.Authority.Transport, "GET", team.URL+"/metrics", "").Status, 404)

	// When no replica is left to say so, nginx does.
	for _, replica := range team.Replicas {
		replica.Kill()
	}
	wantEqual(t, "nginx's own answer", first.post(team.URL, httpInitialize).JSON().Get("error.token").Str, "outcome_unknown")
}

func TestADrainHandsOverAnswersAndEndsAtItsBound(t *testing.T) {
	t.Parallel()
	team := startReplicated(t, testkit.NewTeam(t, 2), "drain = '6s'\n[limits]\nwait = '200ms'")
	leaving, other := team.Replicas[0], team.Replicas[1].Direct()
	patient, stuck := team.bot("patient").connect(leaving.Direct()), team.bot("stuck").connect(leaving.Direct())
	finish, notYet := patient.beginSlow(other)
	_, neverEnds := stuck.beginSlow(other)
	finishing, endless := (<-notYet).Get("error.id").Str, (<-neverEnds).Get("error.id").Str
	finish()

	wantText(t, leaving.Run("stop"), "has stopped")
	collect := func(b *bot, id string) testkit.Answer {
		return b.call(other, "read_result", fmt.Sprintf(`{"id":%q}`, id))
	}
	wantEqual(t, "the failure of the call that ended in time", collect(patient, finishing).Token(), "")
	wantEqual(t, "the call that did not", collect(stuck, endless).Token(), "outcome_unknown")
	wantEqual(t, "slow calls that ran", len(team.app.Calls("slow")), 2)
}

func TestEachPrincipalHasLimitsOfItsOwn(t *testing.T) {
	t.Parallel()
	team := startReplicated(t, testkit.NewTeam(t, 2), "[team.limits]\nrequests_per_minute = 30\nopen_requests = 1\nsessions = 2\nprocesses = 1")
	home, other := team.Replicas[0].Direct(), team.Replicas[1].Direct()
	greedy, modest := team.bot("greedy").connect(home), team.bot("modest").connect(home)
	ping := `{"jsonrpc":"2.0","id":"ping","method":"ping"}`

	finish, slow := greedy.beginSlow(home)
	wantText(t, greedy.post(other, ping).Body, "team.limits.open_requests")
	finish()
	<-slow

	oldest, firstProcess := *greedy, team.app.Latest()
	greedy.connect(other).call(other, "app__echo", `{"text":"hi"}`)
	testkit.Await(t, "the first process to make way", func() bool { return !testkit.Alive(firstProcess) })
	greedy.connect(other)
	wantEqual(t, "the oldest session", oldest.post(home, ping).Status, 404)

	openStream := func() int {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, other+"/mcp", nil)
		request.Header = http.Header{"Mcp-Session-Id": {greedy.connect(other).session}, "Accept": {"text/event-stream"}}
		response, err := testkit.Bearer(greedy.token).RoundTrip(request) //nolint:bodyclose // it stays open until the test ends
		if err != nil {
			t.Fatal(err)
		}
		go func() { _, _ = io.Copy(io.Discard, response.Body); response.Body.Close() }()
		return response.StatusCode
	}
	wantEqual(t, "three streams", fmt.Sprint(openStream(), openStream(), openStream()), "200 200 429")

	var refused testkit.Response
	testkit.Await(t, "the rate limit", func() bool { refused = greedy.post(team.URL, ping); return refused.Status == 429 })
	wantText(t, refused.Body, "team.limits.requests_per_minute")
	if wait := refused.Header.Get("Retry-After"); wait != "1" && wait != "2" {
		t.Errorf("Retry-After is %q", wait)
	}
	wantEqual(t, "another's call", modest.call(other, "app__echo", `{"text":"hi"}`).Text(), "hi")
}

func TestARequestCountsWhileItsBodyArrives(t *testing.T) {
	t.Parallel()
	team := startReplicated(t, testkit.NewTeam(t, 1), "[team.limits]\nopen_requests = 1")
	replica, b := team.Replicas[0], team.bot("bot")
	beginUpload := func() net.Conn {
		conn, err := net.Dial("tcp", strings.TrimPrefix(replica.Direct(), "http://"))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		fmt.Fprintf(conn, "POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: 9000000\r\n\r\n{", b.token)
		return conn
	}
	awaitOpen := func(count string) {
		testkit.Await(t, count+" open requests", func() bool { return strings.Contains(team.metrics(replica), "vantage_open_requests "+count) })
	}
	first, second := beginUpload(), beginUpload()
	awaitOpen("2")
	status, _ := bufio.NewReader(beginUpload()).ReadString('\n')
	wantText(t, status, "429")
	first.Close()
	second.Close()
	awaitOpen("0")
	wantEqual(t, "a call afterwards", b.call(replica.Direct(), "app__echo", `{"text":"hi"}`).Text(), "hi")
}

func TestAnIdlePrincipalIsLetGo(t *testing.T) {
	t.Parallel()
	team := startReplicated(t, testkit.NewTeam(t, 2), "[team.limits]\nidle = '3s'")
	b := team.bot("bot").connect(team.URL)
	b.call(team.URL, "app__echo", `{"text":"hi"}`)
	for _, replica := range team.Replicas {
		testkit.Await(t, "the replica to forget", func() bool { return strings.Contains(team.metrics(replica), "vantage_principals 0\n") })
		wantText(t, team.metrics(replica), "vantage_sessions 0\n")
	}
	testkit.Await(t, "the bot's process to end", func() bool { return !testkit.Alive(team.app.Latest()) })
	wantEqual(t, "a call afterwards", b.connect(team.URL).call(team.URL, "app__echo", `{"text":"back"}`).Text(), "back")
}

func TestEveryRevisionWorksThroughAnotherReplica(t *testing.T) {
	t.Parallel()
	team := startReplicated(t, testkit.NewTeam(t, 2), "")
	b := team.bot("bot").connect(team.Replicas[0].Direct())
	for _, revision := range []string{"2025-06-18", "2026-07-28"} {
		var progress atomic.Int32
		client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
			ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { progress.Add(1) },
		})
		transport := &mcp.StreamableClientTransport{Endpoint: team.Replicas[1].Direct() + "/mcp", HTTPClient: &http.Client{Transport: testkit.Bearer(b.token)}}
		session, err := client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
		if err != nil {
			t.Fatal(err)
		}
		slow := &mcp.CallToolParams{Name: "app__slow", Arguments: map[string]any{"ms": 100, "steps": 2, "padding": strings.Repeat("x", 3<<20)}}
		slow.SetProgressToken("p")
		if result, err := session.CallTool(t.Context(), slow); err != nil || result.IsError {
			t.Fatalf("%s: %+v, %v", revision, result, err)
		}
		testkit.Await(t, "progress", func() bool { return progress.Load() > 0 })

		ctx, cancel := context.WithCancel(t.Context())
		never, cancelled := filepath.Join(t.TempDir(), "never"), len(team.app.Received("method", "notifications/cancelled"))
		go session.CallTool(ctx, &mcp.CallToolParams{Name: "app__slow", Arguments: map[string]any{"file": never}}) //nolint:errcheck // it is cancelled
		testkit.Await(t, "the call", func() bool { return len(team.app.Received("params.arguments.file", never)) > 0 })
		cancel()
		testkit.Await(t, "its cancellation", func() bool { return len(team.app.Received("method", "notifications/cancelled")) > cancelled })
		session.Close()
	}
}
