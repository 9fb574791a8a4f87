package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// A signInTeam is two replicas with a provider, and the test server as the source "app".
type signInTeam struct {
	*testkit.Team
	*testkit.Provider
	t    *testing.T
	fake testkit.Fake
}

const signInGroups = `
[team.groups]
"/Org/Platform Team" = "admin"
"DESIGN.EU" = "guest"
"design.eu" = "member"
[roles.guest]
preset = "read-only"
`

// newSignInTeam takes more keys for [team.oidc].
func newSignInTeam(t *testing.T, keys string) *signInTeam {
	t.Parallel()
	return startWithProvider(t, testkit.NewTeam(t, 2), keys)
}

func startWithProvider(t *testing.T, team *testkit.Team, keys string) *signInTeam {
	s := &signInTeam{team, testkit.StartProvider(t, team.URL), t, team.Replicas[0].Fake("app")}
	if team.Authority != nil {
		s.Transport = team.Authority.Transport
	}
	team.Start("%s", s.settings(keys+signInGroups))
	s.SetGroups("ann", "design.eu")
	return s
}

func (s *signInTeam) settings(keysAndGroups string) string {
	return s.Config() + keysAndGroups + "\n" + s.fake.Table + "unconfined = true\n"
}

func (s *signInTeam) as(token string) *webHub { return &webHub{t: s.t, url: s.URL, token: token} }

// statuses returns how each replica answers a bearer token, as in "200 200".
func (s *signInTeam) statuses(token string) string {
	var statuses []any
	for _, replica := range s.Replicas {
		statuses = append(statuses, testkit.Fetch(s.t, "GET", replica.Direct()+"/approvals", "", "Authorization: Bearer "+token, "Host: "+strings.TrimPrefix(s.URL, "http://")).Status)
	}
	return fmt.Sprint(statuses...)
}

func (s *signInTeam) awaitStatuses(token, want string) {
	s.t.Helper()
	testkit.Await(s.t, "the replicas to answer "+want, func() bool { return s.statuses(token) == want })
}

// openStream opens a session's stream, and returns a function that waits until the hub has ended it.
func (s *signInTeam) openStream(token string) (awaitEnd func()) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), testkit.Patience)
	s.t.Cleanup(cancel)
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, s.URL+"/mcp", nil)
	request.Header = http.Header{"Accept": {"text/event-stream"}, "Mcp-Session-Id": {strings.TrimPrefix(s.as(token).session(), "Mcp-Session-Id: ")}}
	response, err := testkit.Bearer(token).RoundTrip(request) //nolint:bodyclose // awaitEnd closes it
	if err != nil || response.StatusCode != http.StatusOK {
		s.t.Fatalf("the stream did not open: %v %v", response, err)
	}
	return func() {
		s.t.Helper()
		defer response.Body.Close()
		if _, _ = io.Copy(io.Discard, response.Body); ctx.Err() != nil {
			s.t.Errorf("the stream stayed open")
		}
	}
}

func (s *signInTeam) sql(statement string) (result string) {
	s.t.Helper()
	rows, _ := s.Postgres.Connect().Query(s.t.Context(), statement)
	for rows.Next() {
		values, _ := rows.Values()
		result += fmt.Sprintln(values...)
	}
	if rows.Err() != nil {
		s.t.Fatal(rows.Err())
	}
	return strings.TrimSpace(result)
}

// wantNotStored looks for secrets in the tables of sign-in.
func (s *signInTeam) wantNotStored(secrets ...string) {
	s.t.Helper()
	wantNoText(s.t, s.sql(`SELECT t::text FROM named_tokens t UNION SELECT t::text FROM sign_ins t UNION SELECT t::text FROM access_tokens t`), secrets...)
}

func TestATeamsNamedTokensAreInItsDatabase(t *testing.T) {
	t.Parallel()
	s := &signInTeam{Team: testkit.NewTeam(t, 2), t: t}
	const roles = "[roles.ci]\npreset = 'read-only'\n"
	s.Configure(roles)
	operator, token := s.Replicas[1], s.Token("nightly", "ci") // while no replica runs
	own, _ := secrets.New(home.Dir(operator.Home)).Token(false)
	s.Start(roles)
	wantEqual(t, "a named token", s.statuses(token), "200 200")
	wantEqual(t, "the home's own token", s.statuses(own), "401 401")
	wantEqual(t, "the challenge without a provider", testkit.Fetch(t, "GET", s.URL+"/mcp", "").Header.Get("WWW-Authenticate"), `Bearer realm="vantage-mcp"`)
	wantText(t, operator.Try("", "token").Stderr, "no token of its own")
	wantText(t, operator.Try("", "token", "add", "nightly", "--role", "ci").Stderr, "already named")
	wantText(t, operator.Run("token", "list"), "nightly", "ci")
	s.wantNotStored(token[len("vmcp_"):])

	awaitEnd := s.openStream(token)
	operator.Run("token", "revoke", "nightly")
	awaitEnd()
	s.awaitStatuses(token, "401 401")
	wantText(t, operator.Run("log"), "token nightly added", "revoked")

	s.awaitStatuses(strings.TrimSpace(operator.Run("token", "add", "brief", "--role", "ci", "--expires", "2s")), "401 401")
	unseen := s.Token("brief", "ci")
	s.Postgres.Kill()
	wantEqual(t, "a token that cannot be looked up", s.statuses(unseen), "503 503")
	s.Postgres.Start()
	s.awaitStatuses(unseen, "200 200")
}

func TestAPersonIsTheirSubjectAndTheirGroupsGiveRoles(t *testing.T) {
	s := newSignInTeam(t, "")
	refusal := func(account string, parts ...string) {
		t.Helper()
		page := s.Visit(s.NewBrowser(account), s.URL+"/login", nil)
		wantEqual(t, "the status for "+account, page.Status, http.StatusForbidden)
		wantText(t, page.Body, parts...)
	}
	s.SetGroups("outsider", "Design.eu", "<b>sales")
	refusal("outsider", "no group that may use this hub", "&lt;b&gt;sales")
	s.SetClaims("busy", "id_token", map[string]any{"email": "busy@example.com", "hasgroups": true})
	refusal("busy", "too many", "Groups assigned to the application")
	refusal("nobody", "no such account")

	s.Browser("ann")
	s.SetClaims("ann", "id_token", map[string]any{"email": "renamed@example.com", "groups": []string{"design.eu", "DESIGN.EU"}})
	s.Browser("ann")
	s.SetClaims("successor", "userinfo", map[string]any{"email": "Ann@example.com", "groups": []string{"design.eu", "/Org/Platform Team"}})
	s.Browser("successor")
	s.SetClaims("unverified", "id_token", map[string]any{"email": "boss@example.com", "email_verified": false, "preferred_username": "eve", "groups": "design.eu"})
	s.Browser("unverified")
	people := s.Replicas[0].Run("people", "list", "--json")
	wantEqual(t, "the people", testkit.Response{Body: people}.JSON().Get(`people.#.[name,roles]|@ugly`).Raw,
		`[["ann@example.com",["guest","member"]],["ann~2@example.com",["admin","member"]],["eve@127.0.0.1",["member"]]]`)

	token, awaitEnd := s.Bearer("ann"), s.openStream(s.Bearer("ann"))
	s.Replicas[0].Run("people", "revoke", "ann@example.com")
	awaitEnd()
	s.awaitStatuses(token, "401 401")
	refusal("ann", "has been revoked")
	s.Replicas[0].Run("people", "readmit", "ann@example.com")
	wantEqual(t, "a token from before the revocation", s.statuses(token), "401 401")

	token = s.Bearer("ann")
	awaitEnd = s.openStream(token)
	s.Configure("%s", s.settings("[team.groups]\n'design.eu' = 'admin'"))
	awaitEnd()
	wantEqual(t, "the same token after a change of role", s.statuses(token), "200 200")
	awaitEnd = s.openStream(token)
	s.Configure("%s", s.settings("[team.groups]\nothers = 'member'"))
	awaitEnd()
	s.awaitStatuses(token, "401 401")
}

func TestASlipInTheConfigSignsNobodyOutAndHindersNoRevocation(t *testing.T) {
	s := newSignInTeam(t, "")
	client := s.Register("test", "http://127.0.0.1/callback")
	token, refresh := client.SignIn(s.Browser("ann"))
	renew := func() string {
		return client.Post("token", "grant_type", "refresh_token", "refresh_token", refresh).JSON().Get("error").Str
	}
	s.Configure("%s", s.settings("[team.groups]\n'Design.EU' = 'member'"))
	s.awaitStatuses(token, "401 401")
	wantEqual(t, "a renewal during the slip", renew(), "temporarily_unavailable")
	s.Configure("%s", s.settings(signInGroups))
	s.awaitStatuses(token, "200 200")
	wantEqual(t, "a renewal after it", renew(), "")

	bot, operator := s.Token("nightly", "guest"), s.Replicas[0]
	s.Configure("%s", s.settings("[team.groups]\n'design.eu' = 'membr'"))
	wantText(t, operator.Try("", "token", "revoke", "nightly").Stderr, `there is no role "membr"; use one of ["admin" "member"]`)
	s.awaitStatuses(bot, "401 401")
	wantText(t, operator.Run("log"), "token nightly")
}

func TestOnlyTheBrowserThatBeganASignInFinishesIt(t *testing.T) {
	s := newSignInTeam(t, "")
	browser := s.NewBrowser("ann")
	s.Visit(browser, s.URL+"/login", nil) // the provider now knows the browser, and sends it straight back
	stopping := *browser
	stopping.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
		if strings.HasPrefix(next.URL.String(), s.URL) {
			return http.ErrUseLastResponse
		}
		return nil
	}
	callback := s.Visit(&stopping, s.URL+"/login", nil).Header.Get("Location")
	wantText(t, s.Visit(s.NewBrowser("ann"), callback, nil).Body, "begun in another browser")
	wantEqual(t, "in its own browser", s.Visit(browser, callback, nil).Status, http.StatusOK)
	wantText(t, s.Visit(browser, callback, nil).Body, "finished already")
	forged := strings.Replace(s.Visit(&stopping, s.URL+"/login", nil).Header.Get("Location"), "code=", "code=x", 1)
	wantEqual(t, "a forged code", s.Visit(browser, forged, nil).Status, http.StatusBadGateway)

	for range 30 { // sign-ins that are abandoned
		s.Visit(&stopping, s.URL+"/login", nil)
	}
	hub, _ := url.Parse(s.URL)
	if size := len(fmt.Sprint(browser.Jar.Cookies(hub))); size > 6<<10 {
		t.Errorf("the browser sends %d bytes of cookies", size)
	}

	cookie := s.Cookie("ann")
	wantEqual(t, "a cookie as a bearer token", s.statuses(cookie[strings.Index(cookie, "=")+1:]), "401 401")
	client := s.Register("test", "http://127.0.0.1/callback")
	isSignedIn := func(cookie string) bool {
		return strings.Contains(testkit.Fetch(t, "GET", client.Address(), "", cookie).Body, "ann@example.com")
	}
	wantEqual(t, "a bearer token as a cookie", isSignedIn("Cookie: vantage_session="+s.Bearer("ann")), false)
	// The balancer gives each request to the next replica.
	onBoth := func() string { return fmt.Sprint(isSignedIn(cookie), isSignedIn(cookie)) }
	testkit.Fetch(t, "POST", s.URL+"/logout", "", cookie, "Sec-Fetch-Site: cross-site")
	wantEqual(t, "after another site's sign-out", onBoth(), "true true")
	testkit.Fetch(t, "POST", s.URL+"/logout", "", cookie)
	testkit.Await(t, "both replicas to end the session", func() bool { return onBoth() == "false false" })
}

func TestTheProviderIsAskedAgain(t *testing.T) {
	s := newSignInTeam(t, "recheck = '2s'")
	s.SetGroups("bob", "design.eu")
	client := s.Register("test", "http://127.0.0.1/callback")
	ann, refresh := client.SignIn(s.Browser("ann"))
	bob := s.Bearer("bob")
	wantEqual(t, "at first", s.statuses(ann)+" "+s.statuses(bob), "200 200 200 200")
	testkit.Await(t, "several rechecks", func() bool { return s.Control("counts", nil).Get("renewals").Int() >= 4 })
	wantEqual(t, "refresh tokens that two replicas spent twice", s.Control("counts", nil).Get("refused").Int(), 0)

	s.Control("delete", "bob")
	s.awaitStatuses(bob, "401 401")

	s.Control("down", true)
	s.awaitStatuses(ann, "503 503")
	wantEqual(t, "a renewal in the outage", client.Post("token", "grant_type", "refresh_token", "refresh_token", refresh).JSON().Get("error").Str, "temporarily_unavailable")
	s.Control("down", false)
	s.awaitStatuses(ann, "200 200")

	awaitEnd, callEnded := s.openStream(ann), make(chan testkit.Response)
	go func() { callEnded <- s.as(ann).post(httpCall("app__slow", `{"ms":600000}`)) }()
	testkit.Await(t, "the call to begin", func() bool { return len(s.fake.Received("params.name", "slow")) > 0 })
	s.SetGroups("ann", "sales")
	awaitEnd()
	<-callEnded
	testkit.Await(t, "the call to be cancelled", func() bool { return len(s.fake.Received("method", "notifications/cancelled")) > 0 })
	s.awaitStatuses(ann, "401 401")
	wantEqual(t, "a renewal without a group", client.Post("token", "grant_type", "refresh_token", "refresh_token", refresh).JSON().Get("error").Str, "invalid_grant")
}

func TestWithoutARefreshTokenASignInLastsUntilTheRecheck(t *testing.T) {
	s := newSignInTeam(t, "scopes = ['email', 'groups']")
	token := s.Bearer("ann")
	wantEqual(t, "at first", s.statuses(token), "200 200")
	s.sql(`UPDATE people SET confirmed = now() - interval '10 minutes'`)
	s.awaitStatuses(token, "401 401")
	wantText(t, s.Replicas[0].Log()+s.Replicas[1].Log(), "no refresh token")
}
