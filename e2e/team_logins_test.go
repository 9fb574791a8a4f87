package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// startTracker returns a server, with an API at /api, that says whose token it got. Each person also has a tool of their own.
func startTracker(t *testing.T, tokenSeconds int) (tracker *guardedServer, api string) {
	g := newGuardedServer(t, tokenSeconds, false)
	holder := func(header http.Header) string {
		token := strings.TrimPrefix(header.Get("Authorization"), "Bearer ")
		return g.post(strings.Replace(g.issuer, "//", "//resource:resource@", 1)+"/token/introspection", url.Values{"token": {token}}).Get("sub").Str
	}
	routes := http.NewServeMux()
	routes.HandleFunc("/api/me", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, holder(r.Header)) })
	routes.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server {
		opener := holder(r.Header)
		server := mcp.NewServer(&mcp.Implementation{Name: "tracker"}, &mcp.ServerOptions{Instructions: "You are signed in as " + opener + "."})
		tools := map[string]string{"whoami": "", "write": "Write to the board of " + opener + ".", "only_" + opener: ""}
		if r.URL.Query().Has("same") {
			tools = map[string]string{"whoami": ""}
		}
		for name, description := range tools {
			mcp.AddTool(server, &mcp.Tool{Name: name, Description: description, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: name != "write"}},
				func(_ context.Context, request *mcp.CallToolRequest, _ any) (*mcp.CallToolResult, any, error) {
					return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: holder(request.Extra.Header) + " in a session of " + opener}}}, nil, nil
				})
		}
		return server
	}, nil))
	hosted := httptest.NewServer(g.guard(routes))
	t.Cleanup(func() {
		hosted.Listener.Close()
		hosted.CloseClientConnections()
	})
	g.address = hosted.URL + "/mcp"
	g.nameResource(g.address)
	spec := g.WriteFile("api.json", `{"openapi":"3.0.0","paths":{"/me":{"get":{"operationId":"me"},"post":{"operationId":"write"}}}}`)
	return g, fmt.Sprintf("[apis.api]\nspec = %q\nbase_url = %q\noauth = { issuer = %q, resource = %q, scopes = [\"read\"] }\n", spec, hosted.URL+"/api", g.issuer, g.address)
}

// callbackOf follows a link as far as the address at which the authorization server sends the browser back.
func callbackOf(t *testing.T, browser *http.Client, link string) string {
	t.Helper()
	stopping := *browser
	stopping.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
		if strings.HasPrefix(next.URL.Path, "/logins/") && strings.HasSuffix(next.URL.Path, "/callback") {
			return http.ErrUseLastResponse
		}
		return nil
	}
	response, err := stopping.Get(link)
	if err != nil || response.Header.Get("Location") == "" {
		t.Fatalf("%s led to no callback: %v %v", link, response, err)
	}
	response.Body.Close()
	return response.Header.Get("Location")
}

func TestEachPersonActsAsThemselves(t *testing.T) {
	tracker, api := startTracker(t, 3600)
	team, provider, settings := startStaffedTeam(t)
	team.Start("%s[servers.tracker]\nurl = %q\nlogin = \"each\"\n%s", settings, tracker.address, api)
	ann, bob := connectThrough(t, team, 0, provider.Bearer("ann")), connectThrough(t, team, 1, provider.Bearer("bob"))
	annsBrowser, bobsBrowser := provider.Browser("ann"), provider.Browser("bob")
	open := func(browser *http.Client, address string) int { return provider.Visit(browser, address, nil).Status }

	// A write that needs approval gets the link at once.
	link := ann.call("tracker__write", `{}`).Get("error.evidence.link").Str
	wantEqual(t, "the link", link, team.URL+"/logins/tracker?as=ann%40example.com")
	wantText(t, ann.must("search_tools", `{"query":"file a bug"}`).Get("left_out.tracker").Str, link)
	apiLink := ann.call("api__write", `{}`).Get("error.evidence.link").Str

	wantEqual(t, "ann's link in bob's browser", open(bobsBrowser, link), http.StatusForbidden)
	callback := callbackOf(t, annsBrowser, link)
	wantEqual(t, "ann's answer in bob's browser", open(bobsBrowser, callback), http.StatusBadRequest)
	wantEqual(t, "ann's answer in her other browser", open(provider.Browser("ann"), callback), http.StatusBadRequest)
	wantEqual(t, "ann's answer in her browser", open(annsBrowser, callback), http.StatusOK)
	wantEqual(t, "the same again", open(annsBrowser, callback), http.StatusBadRequest)
	wantEqual(t, "a link in a browser that is not signed in yet", open(provider.NewBrowser("ann"), apiLink), http.StatusOK)
	testkit.Await(t, "ann's logins", func() bool {
		return !ann.call("tracker__whoami", `{}`).IsError() && !ann.call("api__me", `{}`).IsError()
	})

	for range 6 { // more than would pause a source
		wantText(t, bob.call("api__me", `{}`).Text()+bob.call("tracker__whoami", `{}`).Text(), "/logins/api?as=bob", "/logins/tracker?as=bob")
	}
	open(bobsBrowser, bob.must("tracker__log_in", `{}`).Get("link").Str)
	open(bobsBrowser, team.URL+"/logins/api")
	testkit.Await(t, "bob's logins", func() bool {
		return !bob.call("tracker__whoami", `{}`).IsError() && !bob.call("api__me", `{}`).IsError()
	})
	ada := connectThrough(t, team, 0, provider.Bearer("ada")) // she shares ann's replica
	wantNoText(t, ada.must("search_tools", `{"source":"tracker"}`).Text(), "whoami", "only_ann")
	open(provider.Browser("ada"), team.URL+"/logins/tracker")
	open(provider.Browser("ada"), team.URL+"/logins/api")
	testkit.Await(t, "ada's logins", func() bool { return !ada.call("api__me", `{}`).IsError() })

	tracker.rejectTokens()
	var calling sync.WaitGroup
	for name, agent := range map[string]*pinnedAgent{"ann": ann, "bob": bob, "ada": ada} {
		for range 4 {
			calling.Go(func() {
				wantEqual(t, "the server's caller", agent.must("tracker__whoami", `{}`).Text(), name+" in a session of "+name)
				wantEqual(t, "the API's caller", agent.must("api__me", `{}`).Text(), name)
			})
		}
	}
	calling.Wait()
	wantEqual(t, "renewals", tracker.authority("count").Get("renewals").Int(), 6)
	found := ada.must("search_tools", `{"source":"tracker"}`).Text()
	wantText(t, found, "only_ada")
	wantNoText(t, found, "only_ann", "log_in")

	bot := connectThrough(t, team, 0, team.Token("bot", "member"))
	for _, tool := range []string{"tracker__whoami", "tracker__log_in", "api__write"} {
		wantText(t, bot.call(tool, `{}`).Text(), "a named token is no person")
	}

	db, stored := team.Postgres.Connect(), ""
	holders := func() string {
		if err := db.QueryRow(t.Context(), `SELECT string_agg(person || encode(sealed, 'escape'), ' ') FROM logins`).Scan(&stored); err != nil {
			t.Fatal(err)
		}
		return stored
	}
	wantNoText(t, holders(), tracker.tokens()...)
	// A login that is copied to another person's row cannot be opened there.
	if _, err := db.Exec(t.Context(), `UPDATE logins SET sealed = (SELECT sealed FROM logins WHERE person = 'ann@example.com' AND source = 'api'), revision = DEFAULT
		WHERE person = 'ada@example.com' AND source = 'api'; NOTIFY vantage_changed, 'logins'`); err != nil {
		t.Fatal(err)
	}
	testkit.Await(t, "ada to need a login", func() bool {
		answer := ada.call("api__me", `{}`)
		wantNoText(t, answer.Text(), "ann")
		return answer.IsError()
	})
	team.Replicas[0].Run("token", "revoke", "bob@example.com")
	wantNoText(t, holders(), "bob@example.com")

	// A login that has ended is noticed before anybody is asked to approve.
	tracker.authority("revoke")
	wantText(t, ann.call("tracker__whoami", `{}`).Text(), link)
	wantText(t, ann.call("tracker__write", `{}`).Text(), link)
	open(provider.Browser("ann"), link)
	testkit.Await(t, "ann's new login", func() bool { return !ann.call("tracker__whoami", `{}`).IsError() })
}

func TestWhatAServerTellsOnePersonStaysTheirs(t *testing.T) {
	tracker, _ := startTracker(t, 3600)
	team, provider, settings := startStaffedTeam(t)
	team.Start("%s[servers.tracker]\nurl = %q\nlogin = \"each\"\n[servers.same]\nurl = \"%[2]s?same\"\noauth.resource = %[2]q\n", settings, tracker.address)
	logIn := func(name string) *pinnedAgent {
		agent, browser := connectThrough(t, team, 0, provider.Bearer(name)), provider.Browser(name)
		for _, source := range []string{"tracker", "same"} {
			wantText(t, provider.Visit(browser, team.URL+"/logins/"+source, nil).Body, "Logged in")
			testkit.Await(t, "the login", func() bool { return !agent.call(source+"__whoami", `{}`).IsError() })
		}
		return agent
	}
	ann, cookie := logIn("ann"), provider.Cookie("ann")
	id := ann.call("tracker__write", `{}`).Get("error.id").Str
	testkit.Await(t, "the grant", func() bool {
		return testkit.Fetch(t, "POST", team.URL+"/api/decide", fmt.Sprintf(`{"id":%q,"approve":true,"span":"always"}`, id), cookie).Status == http.StatusOK
	})
	ann.must("read_result", fmt.Sprintf(`{"id":%q}`, id))
	bob := logIn("bob")
	wantEqual(t, "a write under ann's grant", ann.must("tracker__write", `{}`).Text(), "ann in a session of ann")
	wantNoText(t, testkit.Fetch(t, "GET", team.URL+"/api/grants", "", cookie).Body, "projects")

	// With only the same tools left, the two share a snapshot.
	for name, agent := range map[string]*pinnedAgent{"ann": ann, "bob": bob} {
		testkit.Fetch(t, "POST", team.URL+"/api/logins/end", `"tracker"`, provider.Cookie(name))
		testkit.Await(t, "the login to go", func() bool { return agent.call("tracker__whoami", `{}`).IsError() })
	}
	wantText(t, ann.must("search_tools", `{"source":"same"}`).Text(), "signed in as ann")
	wantText(t, bob.must("search_tools", `{"source":"same"}`).Text(), "signed in as bob")
}

func TestASharedLoginIsRenewedOnceAndOutlastsTheDatabase(t *testing.T) {
	tracker, _ := startTracker(t, 3600)
	team, provider, settings := startStaffedTeam(t)
	team.Start("%s[servers.tracker]\nurl = %q\nlogin = \"shared\"\n[servers.unset]\nurl = %[2]q\n", settings, tracker.address)
	agents := []*pinnedAgent{connectThrough(t, team, 0, provider.Bearer("ann")), connectThrough(t, team, 1, provider.Bearer("bob"))}
	wantText(t, agents[0].call("unset__whoami", `{}`).Text(), "operator must give it login")
	link := agents[0].call("tracker__whoami", `{}`).Get("error.evidence.link").Str
	wantEqual(t, "a member's visit", provider.Visit(provider.Browser("ann"), link, url.Values{}).Status, http.StatusForbidden)
	admin := provider.Browser("ada")
	wantText(t, provider.Visit(admin, link, nil).Body, "Log in for everybody")
	wantText(t, provider.Visit(admin, provider.Visit(admin, link, url.Values{}).Header.Get("Location"), nil).Body, "Logged in to tracker")
	everybodyCalls := func() {
		var calling sync.WaitGroup
		for i := range 8 {
			calling.Go(func() { wantText(t, agents[i%2].must("tracker__whoami", `{}`).Text(), "ada in") })
		}
		calling.Wait()
	}
	for _, agent := range agents {
		testkit.Await(t, "the login", func() bool { return !agent.call("tracker__whoami", `{}`).IsError() })
	}
	tracker.rejectTokens()
	everybodyCalls()
	wantEqual(t, "renewals", tracker.authority("count").Get("renewals").Int(), 1)

	// The database dies while the authorization server is about to replace the refresh token.
	tracker.rejectTokens()
	tracker.authority("hold")
	var renewing sync.WaitGroup
	renewing.Go(func() { _, _ = agents[0].CallTool(t.Context(), &mcp.CallToolParams{Name: "tracker__whoami"}) })
	testkit.Await(t, "the renewal", func() bool { return tracker.authority("count").Get("held").Bool() })
	team.Postgres.Kill()
	tracker.authority("hold")
	testkit.Await(t, "the token to wait", func() bool { return strings.Contains(team.Replicas[0].Log(), "waits for the database") })
	team.Postgres.Start()
	renewing.Wait()
	tracker.rejectTokens()
	bob := provider.Bearer("bob")
	testkit.Await(t, "the other replica to renew", func() bool { return !connectThrough(t, team, 1, bob).call("tracker__whoami", `{}`).IsError() })
	wantEqual(t, "refused renewals", tracker.authority("count").Get("refused").Int(), 0)

	team.Replicas[0].Run("login", "tracker", "--forget")
	agent := connectThrough(t, team, 1, bob)
	testkit.Await(t, "the login to go", func() bool { return strings.Contains(agent.call("tracker__whoami", `{}`).Text(), link) })
}
