package e2e

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// A guardedServer is a hosted MCP server that checks each token with oidc-provider.
type guardedServer struct {
	*testkit.Product
	t               *testing.T
	issuer, address string

	mu       sync.Mutex
	resource string // as its metadata names it
	seen     []string
	rejected []string
}

func newGuardedServer(t *testing.T, tokenSeconds int, olderTransport bool) *guardedServer {
	t.Parallel()
	g := &guardedServer{Product: testkit.NewProduct(t), t: t}
	authority := g.Command(testkit.Need(t, "node/bin/node"), filepath.Join(testkit.Root(), "e2e", "testdata", "authorization-server.mjs"),
		testkit.Need(t, "protocol/node_modules/oidc-provider/lib/index.js"), fmt.Sprint(tokenSeconds))
	out, _ := authority.StdoutPipe()
	authority.Stderr = os.Stderr
	if err := authority.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { authority.Process.Kill() }) //nolint:errcheck // it may have ended
	line, _ := bufio.NewReader(out).ReadString('\n')
	g.issuer = strings.TrimSpace(line)

	server := mcp.NewServer(&mcp.Implementation{Name: "guarded"}, nil)
	for _, name := range []string{"look", "administer"} {
		mcp.AddTool(server, &mcp.Tool{Name: name, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
			func(context.Context, *mcp.CallToolRequest, any) (*mcp.CallToolResult, any, error) {
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "done"}}}, nil, nil
			})
	}
	var handler http.Handler = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	if olderTransport {
		handler = mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return server }, nil)
	}
	hosted := httptest.NewServer(g.guard(handler))
	t.Cleanup(func() {
		g.Try("", "stop")
		hosted.CloseClientConnections()
		hosted.Close()
	})
	g.address = hosted.URL + "/mcp"
	g.nameResource(g.address)
	return g
}

func (g *guardedServer) nameResource(resource string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.resource = resource
}

func (g *guardedServer) guard(next http.Handler) http.Handler {
	const metadata = "/.well-known/oauth-protected-resource/mcp"
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		g.mu.Lock()
		resource, rejected := g.resource, slices.Contains(g.rejected, token)
		if token != "" && !slices.Contains(g.seen, token) {
			g.seen = append(g.seen, token)
		}
		g.mu.Unlock()
		if r.URL.Path == metadata {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"resource":%q,"authorization_servers":[%q],"scopes_supported":["read"]}`, resource, g.issuer)
			return
		}
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		switch claims := g.post(strings.Replace(g.issuer, "//", "//resource:resource@", 1)+"/token/introspection", url.Values{"token": {token}}); {
		case rejected || !claims.Get("active").Bool() || claims.Get("aud").Str != resource:
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer resource_metadata="http://%s%s"`, r.Host, metadata))
			w.WriteHeader(http.StatusUnauthorized)
		case gjson.GetBytes(body, "params.name").Str == "administer" && !strings.Contains(claims.Get("scope").Str, "admin"):
			w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="admin"`)
			w.WriteHeader(http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (g *guardedServer) post(address string, form url.Values) gjson.Result {
	response, err := http.PostForm(address, form)
	if err != nil {
		return gjson.Result{}
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return gjson.ParseBytes(body)
}

// authority gives the authorization server an order, and returns its counts.
func (g *guardedServer) authority(order string) gjson.Result {
	return g.post(g.issuer+"/test/"+order, nil)
}

func (g *guardedServer) tokens() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.seen)
}

// rejectTokens is how expiry looks to a machine whose clock is wrong.
func (g *guardedServer) rejectTokens() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.rejected = slices.Clone(g.seen)
}

// tryLogin plays the browser. One on another machine cannot reach the callback, so its last address is pasted.
func (g *guardedServer) tryLogin(elsewhere bool) (output string, err error) {
	command := g.Command(g.Program, "login", "hosted", "--no-browser")
	in, _ := command.StdinPipe()
	out, _ := command.StdoutPipe()
	command.Stderr = command.Stdout
	if err := command.Start(); err != nil {
		return "", err
	}
	for lines := bufio.NewScanner(out); lines.Scan(); {
		output += lines.Text() + "\n"
		page := strings.TrimSpace(lines.Text())
		if !strings.HasPrefix(page, g.issuer) {
			continue
		}
		cookies, _ := cookiejar.New(nil)
		browser := &http.Client{Jar: cookies, CheckRedirect: func(next *http.Request, _ []*http.Request) error {
			if next.URL.Path != "/callback" {
				return nil
			}
			if elsewhere {
				fmt.Fprintf(in, "nonsense\n%s\n%s\r\n", page, next.URL) // the first address may still be in the clipboard
				return http.ErrUseLastResponse
			}
			g.post("http://"+next.URL.Host+"/callback?state=other&code=other", nil) // a stray visit must not end the login
			return nil
		}}
		response, err := browser.Get(page)
		if err != nil || response.StatusCode >= http.StatusBadRequest {
			g.t.Fatalf("the browser failed at %s: %v %v", page, response, err)
		}
		response.Body.Close()
	}
	return output, command.Wait()
}

func (g *guardedServer) login() {
	g.t.Helper()
	if output, err := g.tryLogin(false); err != nil || !strings.Contains(output, "which has 2 tools") {
		g.t.Fatalf("login: %v\n%s", err, output)
	}
}

func (g *guardedServer) addAndLogin() *testkit.Client {
	g.t.Helper()
	if output := g.Run("add", "hosted", "--url", g.address); !strings.Contains(output, "vantage-mcp login hosted") {
		g.t.Fatalf("add does not tell of the login: %s", output)
	}
	g.awaitState("needs_login")
	g.login()
	return g.Connect()
}

func (g *guardedServer) status() gjson.Result {
	return gjson.Get(g.Run("status", "--json"), `sources.#(name=="hosted")`)
}

func (g *guardedServer) awaitState(state string) {
	g.t.Helper()
	testkit.Await(g.t, "the state "+state, func() bool { return g.status().Get("state").Str == state })
}

func TestLoginOutlastsExpiryAndRestarts(t *testing.T) {
	g := newGuardedServer(t, 5, false)
	agent := g.addAndLogin()
	testkit.Await(t, "two renewals", func() bool {
		var calls []*testkit.Pending
		for range 5 {
			calls = append(calls, agent.BeginCall("hosted__look", nil))
		}
		for _, call := range calls {
			if answer := call.Wait(); answer.Text() != "done" {
				t.Fatal(answer.Text())
			}
		}
		return g.authority("state").Get("renewals").Int() >= 2
	})
	g.Run("stop")
	tokens := g.tokens()
	testkit.Await(t, "the last token to expire", func() bool {
		return !g.post(strings.Replace(g.issuer, "//", "//resource:resource@", 1)+"/token/introspection", url.Values{"token": tokens[len(tokens)-1:]}).Get("active").Bool()
	})
	agent.Must("hosted__look", nil)
	if state := g.authority("state"); state.Get("refused").Int() != 0 {
		t.Errorf("a refresh token was used twice: %s", state.Raw)
	}
	filepath.WalkDir(g.Home, func(path string, entry os.DirEntry, _ error) error { //nolint:errcheck // it returns none
		if !entry.Type().IsRegular() || entry.Name() == "secrets.json" {
			return nil
		}
		text, _ := os.ReadFile(path)
		if slices.ContainsFunc(g.tokens(), func(token string) bool { return bytes.Contains(text, []byte(token)) }) {
			t.Errorf("%s holds a token", path)
		}
		return nil
	})
}

func TestRejectedTokenIsRenewedOnce(t *testing.T) {
	g := newGuardedServer(t, 3600, false)
	agent := g.addAndLogin()
	g.rejectTokens()
	var calls []*testkit.Pending
	for range 20 {
		calls = append(calls, agent.BeginCall("hosted__look", nil))
	}
	for _, call := range calls {
		if answer := call.Wait(); answer.Text() != "done" {
			t.Fatal(answer.Text())
		}
	}
	if renewals := g.authority("state").Get("renewals").Int(); renewals != 1 {
		t.Errorf("%d renewals", renewals)
	}

	g.authority("down")
	g.rejectTokens()
	if problem := agent.Fails("source_unavailable", "hosted__look", nil); strings.Contains(problem.Raw, "vantage-mcp login") {
		t.Errorf("an outage asks for a login: %s", problem.Raw)
	}
	g.authority("down")
	testkit.Await(t, "the login to work again", func() bool { return !agent.Call("hosted__look", nil).IsError() })
}

func TestStatusSaysWhenALoginIsNeeded(t *testing.T) {
	g := newGuardedServer(t, 3600, false)
	agent := g.addAndLogin()

	if problem := agent.Fails("source_unavailable", "hosted__administer", nil); !strings.Contains(problem.Get("next").Str, "vantage-mcp login hosted") {
		t.Errorf("a missing scope: %s", problem.Raw)
	}
	agent.Must("hosted__look", nil)
	if status := g.status(); !strings.Contains(status.Get("error").Str, "admin") {
		t.Errorf("status does not name the scope: %s", status.Raw)
	}
	g.login()
	agent.Must("hosted__administer", nil)

	g.authority("revoke")
	g.rejectTokens()
	for range 7 { // more than would pause a source that is at fault
		if problem := agent.Fails("source_unavailable", "hosted__look", nil); !strings.Contains(problem.Get("next").Str, "vantage-mcp login hosted") {
			t.Fatalf("a revoked grant: %s", problem.Raw)
		}
	}
	g.awaitState("needs_login")
	g.Run("stop")
	g.awaitState("needs_login")
	wantText(t, g.Try("", "--diagnose").Stderr, "vantage-mcp login hosted")
	g.login()
	agent.Must("hosted__look", nil)

	g.Run("login", "hosted", "--forget")
	g.awaitState("needs_login")
}

func TestLoginOverTheOlderTransportWithARegisteredApp(t *testing.T) {
	g := newGuardedServer(t, 3600, true)
	g.nameResource(strings.TrimSuffix(g.address, "mcp")) // as many servers do
	g.RunWith("registered-secret", "secret", "app")
	g.Configure("[servers.hosted]\nurl = %q\noauth = { client_id = 'registered', client_secret = '${secret:app}' }", g.address)
	if output, err := g.tryLogin(true); err != nil || strings.Count(output, "That is not the address") != 2 {
		t.Fatalf("%v\n%s", err, output)
	}
	agent := g.Connect()
	agent.Must("hosted__look", nil)
	g.rejectTokens()
	agent.Must("hosted__look", nil)
}

func TestLoginToAnAddressAsItWasTyped(t *testing.T) {
	g := newGuardedServer(t, 3600, false)
	g.Configure("[servers.hosted]\nurl = %q", g.address+"#")
	g.login()
}

func TestLoginStaysWithItsServer(t *testing.T) {
	g := newGuardedServer(t, 3600, false)
	agent := g.addAndLogin()

	g.authority("decline")
	if output, err := g.tryLogin(false); err == nil || !strings.Contains(output, "the user declined") {
		t.Errorf("a declined login: %v\n%s", err, output)
	}
	g.nameResource(g.issuer + "/another")
	if output, err := g.tryLogin(false); err == nil || !strings.Contains(output, "not its own address") {
		t.Errorf("a foreign resource: %v\n%s", err, output)
	}
	g.nameResource(g.address)
	agent.Must("hosted__look", nil)

	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Errorf("the token went to another address")
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer other.Close()
	g.Configure("[servers.hosted]\nurl = %q", other.URL)
	g.awaitState("needs_login")

	g.Run("remove", "hosted")
	if stored, _ := os.ReadFile(filepath.Join(g.Home, "secrets.json")); bytes.Contains(stored, []byte("refresh_token")) {
		t.Errorf("the login outlived its server: %s", stored)
	}
}
