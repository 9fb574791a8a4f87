package e2e

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/creack/pty"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func wantOAuthError(t *testing.T, what string, response testkit.Response, code string) {
	t.Helper()
	wantEqual(t, what, response.JSON().Get("error").Str, code)
	wantNoText(t, response.Body, "vmcp_")
}

func TestACodeGoesOnlyWhereItsClientRegistered(t *testing.T) {
	s := newSignInTeam(t, "")
	browser, client := s.Browser("ann"), s.Register("test", "http://127.0.0.1:1/callback?kept=1")
	for what, changes := range map[string][]string{
		"an address that is not registered": {"redirect_uri", "http://127.0.0.1:1/other"},
		"a forged client":                   {"client_id", client.ID[1:]},
		"PKCE in the clear":                 {"code_challenge_method", "plain"},
		"no PKCE":                           {"code_challenge", ""},
		"another resource":                  {"resource", s.URL + "/other"},
		"the implicit flow":                 {"response_type", "token"},
	} {
		wantEqual(t, what, s.Visit(browser, client.Address(changes...), nil).Status, http.StatusBadRequest)
	}

	metadata := testkit.Fetch(t, "GET", s.URL+"/.well-known/oauth-authorization-server", "").JSON()
	wantEqual(t, "documents offered by a hub that is not on the internet", metadata.Get("client_id_metadata_document_supported").Raw, "false")
	var connections atomic.Int32
	private := httptest.NewUnstartedServer(nil)
	private.Config.ConnState = func(net.Conn, http.ConnState) { connections.Add(1) }
	private.StartTLS()
	defer private.Close()
	for _, address := range []string{private.URL, strings.Replace(private.URL, "127.0.0.1", "localhost", 1)} {
		wantText(t, s.Visit(browser, client.Address("client_id", address+"/client.json"), nil).Body, "must be a public address")
	}
	wantEqual(t, "connections to a document on this machine", connections.Load(), 0)

	form := s.ConsentForm(browser, client.Address())
	hub, _ := url.Parse(s.URL)
	crossSite := testkit.Fetch(t, "POST", client.Address(), form.Encode(), "Content-Type: application/x-www-form-urlencoded",
		"Cookie: "+browser.Jar.Cookies(hub)[0].String(), "Sec-Fetch-Site: same-site")
	wantEqual(t, "an answer that another site sent", crossSite.Status, http.StatusForbidden)
	s.SetGroups("bob", "design.eu")
	wantEqual(t, "another person's answer", s.Visit(s.Browser("bob"), client.Address(), form).Status, http.StatusForbidden)
	wantEqual(t, "an answer to no question", s.Visit(browser, client.Address(), url.Values{"choice": {"allow"}}).Status, http.StatusForbidden)
	form.Set("choice", "deny")
	wantText(t, s.Visit(browser, client.Address(), form).Header.Get("Location"), "/callback?kept=1&error=access_denied")
	wantEqual(t, "what was stored for clients so far", s.sql(`SELECT count(*) FROM sign_ins WHERE kind <> 'console'`), "0")

	client.Redirect = "http://127.0.0.1:2/callback?kept=1"
	back := s.Consent(browser, client.Address())
	code := back.Query().Get("code")
	wantEqual(t, "the way back", back.Host+" "+back.Query().Get("iss")+" "+back.Query().Get("state"), "127.0.0.1:2 "+s.URL+" the client's state")
	wantOAuthError(t, "a forged code", client.Redeem(code[1:]), "invalid_grant")
	wantOAuthError(t, "a wrong verifier", client.Redeem(code, "code_verifier", client.Verifier+"x"), "invalid_grant")
	wantOAuthError(t, "another client", client.Redeem(code, "client_id", s.Register("test", client.Redirect).ID), "invalid_grant")
	wantOAuthError(t, "another address", client.Redeem(code, "redirect_uri", "http://127.0.0.1:3/callback"), "invalid_grant")
	wantOAuthError(t, "another resource", client.Redeem(code, "resource", s.URL+"/other"), "invalid_target")
	access := client.Redeem(code).JSON().Get("access_token").Str
	wantEqual(t, "the token", s.statuses(access), "200 200")
	wantOAuthError(t, "a replayed code", client.Redeem(code), "invalid_grant")
	s.awaitStatuses(access, "401 401")

	for range 15 {
		code = s.Consent(browser, client.Address()).Query().Get("code")
	}
	wantEqual(t, "one person's codes", s.sql(`SELECT count(*) FROM sign_ins WHERE kind = 'code'`), "10")
	s.sql(`UPDATE sign_ins SET expires = now() WHERE kind = 'code'`)
	wantOAuthError(t, "an expired code", client.Redeem(code), "invalid_grant")
	s.Replicas[0].Kill()
	s.Replicas[0].Start()
	testkit.Await(t, "the sweep", func() bool { return s.sql(`SELECT count(*) FROM sign_ins WHERE kind = 'code'`) == "0" })
}

func TestRefreshTokensRotate(t *testing.T) {
	s := newSignInTeam(t, "")
	browser, client := s.Browser("ann"), s.Register("test", "http://127.0.0.1/callback")
	renew := func(token string, more ...string) testkit.Response {
		return client.Post("token", append([]string{"grant_type", "refresh_token", "refresh_token", token}, more...)...)
	}
	access, first := client.SignIn(browser)
	session := s.as(access).session()
	wantEqual(t, "a refresh token as a bearer token", s.statuses(first), "401 401")
	wantEqual(t, "a forged access token", s.statuses(access+"A"), "401 401")
	wantOAuthError(t, "an access token as a refresh token", renew(access), "invalid_grant")
	wantOAuthError(t, "another client", renew(first, "client_id", "other"), "invalid_grant")

	var together sync.WaitGroup
	answers := make([]testkit.Response, 6)
	for i := range answers {
		together.Go(func() { answers[i] = renew(first) })
	}
	together.Wait()
	second := answers[0].JSON().Get("refresh_token").Str
	for _, answer := range answers {
		access = answer.JSON().Get("access_token").Str
		wantEqual(t, "the refresh token of a process that renewed with others", answer.JSON().Get("refresh_token").Str, second)
		wantEqual(t, "its session", s.as(access).call("app__echo", `{"text":"hi"}`, session).Text(), "hi")
	}
	wantEqual(t, "the token has rotated", second != first, true)
	s.wantNotStored(access[len("vmcp_at_"):], strings.Split(second, "_")[2], strings.Split(second, "_")[3])

	third := renew(second).JSON()
	s.sql(`UPDATE access_tokens SET expires = now() WHERE sign_in IN (SELECT id FROM sign_ins WHERE kind = 'client')`)
	wantEqual(t, "an expired access token", s.statuses(third.Get("access_token").Str), "401 401")
	wantOAuthError(t, "a replay of an old token", renew(first), "invalid_grant")
	wantOAuthError(t, "the newest token after a replay", renew(third.Get("refresh_token").Str), "invalid_grant")

	_, first = client.SignIn(browser)
	access = renew(first).JSON().Get("access_token").Str
	s.sql(`UPDATE sign_ins SET renewed = now() - interval '2 minutes'`)
	wantOAuthError(t, "a late replay of the previous token", renew(first), "invalid_grant")
	s.awaitStatuses(access, "401 401")

	other, _ := client.SignIn(browser)
	access, first = client.SignIn(browser)
	awaitEnd := s.openStream(access)
	wantEqual(t, "a revocation", client.Post("revoke", "token", first).Status, http.StatusOK)
	awaitEnd()
	s.awaitStatuses(access, "401 401")
	wantEqual(t, "the person's other client", s.statuses(other), "200 200")
}

func TestTheConsentPageInABrowser(t *testing.T) {
	s := newSignInTeam(t, "")
	arrived := make(chan url.Values, 1)
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/callback" {
			arrived <- r.URL.Query()
		}
		_, _ = io.WriteString(w, "Back in the client")
	}))
	defer app.Close()
	const name = "<i>Editor</i> \u202e"
	client := s.Register(name, app.URL+"/callback")
	page := s.Visit(s.Browser("ann"), client.Address(), nil)
	wantText(t, page.Header.Get("Content-Security-Policy"), "frame-ancestors 'none'", "default-src 'none'")

	s.Next("ann")
	tab := s.Replicas[0].NewBrowser().Open(client.Address())
	tab.AwaitText("Connect this client?")
	wantText(t, tab.Text(), `<i>Editor</i> \u{202e}`, "This computer ("+strings.TrimPrefix(app.URL, "http://")+")", "ann@example.com", "member")
	tab.Await(`document.readyState == "complete" && getComputedStyle(document.querySelector("button.primary")).fontWeight == 600`)
	tab.Click("button", "Allow")
	tab.AwaitText("Back in the client")
	wantEqual(t, "the token", s.statuses(client.Redeem((<-arrived).Get("code")).JSON().Get("access_token").Str), "200 200")
}

// logInAtATerminal runs a client's login command, and plays the browser for the address that it prints.
func logInAtATerminal(t *testing.T, provider *testkit.Provider, account string, user *testkit.Product, program string, arguments ...string) {
	t.Helper()
	command := user.Command(program, arguments...)
	command.Env = append(command.Env, "BROWSER=true", "TERM=xterm")
	terminal, err := pty.StartWithSize(command, &pty.Winsize{Rows: 50, Cols: 4000})
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	screen := new(screen)
	go io.Copy(screen, terminal) //nolint:errcheck // it ends with the terminal
	var printed []string
	shown := func() string {
		screen.mu.Lock()
		defer screen.mu.Unlock()
		return screen.text
	}
	defer func() {
		if t.Failed() {
			t.Logf("the terminal showed %q", shown())
			_ = command.Process.Kill()
		}
	}()
	address := regexp.MustCompile("(" + regexp.QuoteMeta(provider.Hub) + `/oauth/authorize\?[!-~]+)[^!-~]`)
	testkit.Await(t, "the client to print an address", func() bool {
		printed = address.FindStringSubmatch(shown())
		return printed != nil
	})
	browser := provider.NewBrowser(account)
	provider.Visit(browser, provider.Consent(browser, printed[1]).String(), nil)
	wantEqual(t, "the outcome of the login", command.Wait(), nil)
}

func TestRealClientsLogInThroughNginxAndABrowserApproves(t *testing.T) {
	t.Parallel()
	s, user := startWithProvider(t, testkit.NewTeamBehindNginx(t, 2), "[limits]\nwait = '2m'"), testkit.NewProduct(t)
	user.Env = append(user.Env, s.Authority.Env...)
	wantText(t, s.Cookie("ann"), "__Host-")
	agents, address := user.PrepareAgents(), s.URL+"/mcp"
	user.Output(agents.Claude, "mcp", "add", "-s", "user", "--transport", "http", "team", address)
	logInAtATerminal(t, s.Provider, "ann", user, agents.Claude, "mcp", "login", "team")
	wantText(t, strings.Join(user.ToolsInClaude(agents.Claude, "team"), " "), "call_tool")

	user.WriteFile(".codex/config.toml", "check_for_update_on_startup = false\nmcp_oauth_credentials_store = 'file'\n[analytics]\nenabled = false\n[mcp_servers.team]\ntool_timeout_sec = 120\nurl = '"+address+"'\n")
	logInAtATerminal(t, s.Provider, "ann", user, agents.Codex, "mcp", "login", "team")
	echo := func() string {
		return user.CallThroughCodex(agents.Codex, "team", "call_tool", `{"name":"app__echo","arguments":{"text":"hi"}}`).Text()
	}
	wantEqual(t, "a call by Codex", echo(), "hi")
	wantText(t, s.sql(`SELECT person, client_name FROM sign_ins`), "ann@example.com Claude Code", "ann@example.com Codex")

	// The browser signs in through nginx, and approves Codex's write on the replica that does not have the call.
	s.Next("ann")
	browser := user.NewBrowser()
	browser.AcceptAnyCertificate()
	tab := browser.Open(s.URL + "/#account")
	tab.Click("button", "Sign in")
	tab.AwaitText("Claude Code")
	_, other := s.HomeOf("ann@example.com")
	tab = browser.Open(s.Replicas[other].Direct())
	tab.AwaitText("Approvals")
	written := make(chan testkit.Answer, 1)
	go func() {
		defer close(written)
		written <- user.CallThroughCodex(agents.Codex, "team", "call_tool", `{"name":"app__write","arguments":{"text":"from Codex"}}`)
	}()
	tab.AwaitText("from Codex")
	wantEqual(t, "writes before the approval", len(s.fake.Calls("write")), 0)
	tab.Click("button", "Approve once")
	wantEqual(t, "the approved write", (<-written).Text(), `{"text":"from Codex"}`)
	wantEqual(t, "writes after it", len(s.fake.Calls("write")), 1)

	// The replicas start again so that they forget the tokens, which each client must then renew by itself.
	s.sql(`UPDATE access_tokens SET expires = now()`)
	for _, replica := range s.Replicas {
		replica.Signal(os.Interrupt)
		replica.Start()
	}
	wantText(t, strings.Join(user.ToolsInClaude(agents.Claude, "team"), " "), "call_tool")
	wantEqual(t, "a call by Codex after its token expired", echo(), "hi")
	wantEqual(t, "clients that renewed", s.sql(`SELECT count(*) FROM sign_ins WHERE previous_hash <> ''`), "2")
}
