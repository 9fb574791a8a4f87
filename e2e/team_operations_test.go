//go:build unix

package e2e

import (
	"crypto/tls"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestAReplicaHasNoOwner(t *testing.T) {
	t.Parallel()
	team := startReplicated(t, testkit.NewTeam(t, 1), "")
	replica := team.Replicas[0]
	if status := replica.Run("status"); !strings.Contains(status, team.URL+"/mcp") || strings.Contains(status, "scene") {
		t.Errorf("status:\n%s", status)
	}
	wantText(t, replica.Run("console", "--no-browser"), team.URL)
	for _, command := range []string{"call app__write", "approvals", "approve abc", "deny abc", "revoke abc", "passphrase"} {
		wantText(t, replica.Try(testkit.Passphrase+"\n", strings.Fields(command)...).Stderr, "has no owner")
	}
	wantText(t, replica.Try(httpInitialize+"\n", "--stdio").Stderr, "has no owner")
	wantEqual(t, "writes that ran", len(team.app.Calls("write")), 0)

	replica.Kill()
	for _, command := range []string{"status", "hub", "search echo"} {
		wantText(t, replica.Try("", strings.Fields(command)...).Stderr, "vantage-mcp serve")
	}
	wantText(t, replica.Run("add", "more", "--", testkit.Build(t, "internal/testkit/fakeserver")), "Added more")
	wantEqual(t, "hubs that were started", len(replica.Hubs()), 0)

	for key, problem := range map[string]string{"": "openssl rand", "short": "shorter than", strings.Repeat("x", 40): "not the key that this database"} {
		replica.Env = append(replica.Env, "VANTAGE_TEAM_KEY="+key)
		wantText(t, replica.Try("", "serve").Stderr, problem)
	}
}

func TestTheOperatorMarksChangesAsSeenWithTheTeamsKey(t *testing.T) {
	t.Parallel()
	team := testkit.NewTeam(t, 1)
	replica := team.Replicas[0]
	define := func(hints string) string {
		return replica.WriteFile("tools.json", `[{"name":"tidy","inputSchema":{"type":"object"},"annotations":{`+hints+`}}]`)
	}
	team.Start("%sunconfined = true\n", replica.Fake("app", "-tools", define(`"destructiveHint":true`)).Table)
	agent := connectThrough(t, team, 0, team.Token("bot", "member"))
	agent.must("app__echo", `{"text":"hi"}`)
	define(`"readOnlyHint":true`)
	agent.must("app__announce", `{}`)
	testkit.Await(t, "the change", func() bool { return strings.Contains(replica.Run("changes"), "tidy") })

	replica.Env = append(replica.Env, "VANTAGE_TEAM_KEY=")
	wantText(t, replica.Try("", "changes", "--seen").Stderr, "set VANTAGE_TEAM_KEY", team.URL)
	replica.Env = append(replica.Env, "VANTAGE_TEAM_KEY="+testkit.TeamKey)
	wantText(t, replica.Run("changes", "--seen"), "Marked the changes of app as seen")
	agent.must("app__tidy", `{}`)
}

func TestAReplicaChecksWhoAsksAndTellsItsOperator(t *testing.T) {
	t.Parallel()
	team := startReplicated(t, testkit.NewTeam(t, 2), "")
	home, other := team.Replicas[0], team.Replicas[1]
	b := team.bot("the-bot").connect(home.Direct())
	write := httpCall("app__write", `{}`)
	wantEqual(t, "another Host", b.post(other.Direct(), write, "Host: elsewhere.example").Status, 403)
	wantEqual(t, "another Origin", b.post(other.Direct(), write, "Origin: https://elsewhere.example").Status, 403)

	// A good token does not make a client a replica, neither at the web server nor at the link.
	var id, link string
	if err := team.Postgres.Connect().QueryRow(t.Context(), `SELECT id, address FROM replicas JOIN homes ON replica = id`).Scan(&id, &link); err != nil {
		t.Fatal(err)
	}
	if status := b.post(home.Direct()+"/forwarded", write, "Vantage-Replica: "+id).Status; status < 400 {
		t.Errorf("the link's path at the web server answered %d", status)
	}
	certificate, key := filepath.Join(home.User, "c.pem"), filepath.Join(home.User, "k.pem")
	testkit.NewAuthority(t).Issue(certificate, key)
	foreign, _ := tls.LoadX509KeyPair(certificate, key)
	for _, offered := range []*tls.Certificate{{}, &foreign} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "https://"+link+"/forwarded/mcp", strings.NewReader(write))
		request.Header = http.Header{"Vantage-Replica": {id}, "Authorization": {"Bearer " + b.token}}
		outsider := &http.Transport{TLSClientConfig: &tls.Config{
			InsecureSkipVerify: true, GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return offered, nil },
		}}
		if response, err := outsider.RoundTrip(request); err == nil {
			response.Body.Close()
			t.Errorf("the link answered an outsider with %s", response.Status)
		}
	}
	wantEqual(t, "a call that names a replica", httpAnswer(b.post(other.Direct(), write, "Vantage-Replica: nobody")).Text(), "{}")
	wantEqual(t, "writes that ran", len(team.app.Calls("write")), 1)

	wantText(t, team.metrics(home), `vantage_calls_total{source="app",category="writes",outcome="ok"} 1`)
	wantText(t, team.metrics(other), `vantage_request_events_total{event="forwarded"} 1`)
	wantEqual(t, "metrics through a proxy", testkit.Fetch(t, "GET", team.URL+"/metrics", "").Status, 403)
	if strings.Contains(team.metrics(home), "the-bot") {
		t.Error("a metric names a principal")
	}
	for line := range strings.Lines(home.Log()) {
		if !gjson.Valid(line) || gjson.Get(line, "replica").Str != id || strings.Contains(line, b.token) || strings.Contains(line, testkit.TeamKey) {
			t.Errorf("a line of the log: %s", line)
		}
	}

	team.Configure("link = ':0'\n")
	testkit.Await(t, "a warning that the key needs a restart", func() bool { return strings.Contains(home.Log(), `"key":"team.link"`) })
	wantEqual(t, "a tool that left the config", b.call(other.Direct(), "call_tool", `{"name":"app__echo"}`).Token(), "unknown_tool")
}

func TestAReplicaFollowsItsRenewedCertificate(t *testing.T) {
	t.Parallel()
	team, authority, address := testkit.NewTeam(t, 1), testkit.NewAuthority(t), testkit.FreeAddress(t)
	replica := team.Replicas[0]
	certificate, key := filepath.Join(replica.User, "c.pem"), filepath.Join(replica.User, "k.pem")
	authority.Issue(certificate, key)

	team.URL = "http://hub.example.com"
	team.Configure("")
	wantText(t, replica.Try("", "serve").Stderr, "must start with https://")

	team.URL, replica.Flags = "https://"+address, []string{"--listen", address}
	team.Start("[team.tls]\ncertificate = %q\nkey = %q\n", certificate, key)
	wantEqual(t, "readiness", testkit.FetchBy(t, authority.Transport, "GET", team.URL+"/readyz", "").Status, 200)
	renewed := authority.Issue(certificate, key)
	testkit.Await(t, "the renewed certificate", func() bool {
		conn, err := tls.Dial("tcp", address, authority.Transport.TLSClientConfig)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		return conn.ConnectionState().PeerCertificates[0].Equal(renewed)
	})
}

func TestRealClientsReachATeamThroughNginx(t *testing.T) {
	t.Parallel()
	team, laptop := startReplicated(t, testkit.NewTeamBehindNginx(t, 2), ""), testkit.NewProduct(t)
	agents, url, token := laptop.PrepareAgents(), team.URL+"/mcp", team.Token("laptop", "member")
	laptop.Env = append(append(laptop.Env, team.Authority.Env...), "TOKEN="+token)
	laptop.Output(agents.Claude, "mcp", "add", "-s", "user", "--transport", "http", "team", url, "--header", "Authorization: Bearer "+token)
	wantText(t, strings.Join(laptop.ToolsInClaude(agents.Claude, "team"), " "), "call_tool")
	laptop.Output(agents.Codex, "mcp", "add", "team", "--url", url, "--bearer-token-env-var", "TOKEN")
	wantEqual(t, "a call by Codex", laptop.CallThroughCodex(agents.Codex, "team", "call_tool", `{"name":"app__echo","arguments":{"text":"hi"}}`).Text(), "hi")
}

func TestSystemdAcceptsTheUnit(t *testing.T) {
	t.Parallel()
	analyze, p := testkit.Need(t, "systemd-analyze"), testkit.NewProduct(t)
	unit := p.WriteFile("vantage-mcp.service", strings.Replace(testkit.Deployed(t, "vantage-mcp.service"), "/usr/local/bin/vantage-mcp", p.Program, 1))
	if said := p.Output(analyze, "verify", unit); strings.Contains(said, "vantage-mcp.service") {
		t.Error(said)
	}
}
