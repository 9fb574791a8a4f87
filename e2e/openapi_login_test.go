package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// describeLogin returns a description with two operations, which need the scope "read" of one OAuth flow.
func describeLogin(server, flow string) string {
	return fmt.Sprintf(`{"openapi":"3.0.3","servers":[{"url":%q}],"security":[{"login":["read"]}],
		"paths":{"/me":{"get":{"operationId":"me"},"post":{"operationId":"write","requestBody":{"content":{"application/json":{}}}}}},
		"components":{"securitySchemes":{"login":{"type":"oauth2","flows":{%s}}}}}`, server, flow)
}

func echoToken(w http.ResponseWriter, r *http.Request) {
	send(w, "application/json", `{"you":"`+r.Header.Get("Authorization")+`"}`)
}

func TestAPILogin(t *testing.T) {
	g := newGuardedServer(t, 3600, false)
	app, elsewhere := httptest.NewServer(g.guard(http.HandlerFunc(echoToken))), newWebApp(t)
	defer app.Close()
	path := filepath.Join(g.User, "app.json")
	describe := func(server string) {
		flow := fmt.Sprintf(`"authorizationCode":{"authorizationUrl":"%s/auth","tokenUrl":"%[1]s/token","scopes":{"read":"","admin":""}}`, g.issuer)
		if err := os.WriteFile(path, []byte(describeLogin(server, flow)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	describe(app.URL)
	g.Configure("%s[apis.hosted]\nspec = %q\noauth = {client_id = \"registered\", client_secret = \"registered-secret\", resource = %q}\n", allowed, path, g.address)
	g.awaitState("needs_login")
	c := g.Connect()
	wantText(t, c.Fails("source_unavailable", "hosted__me", nil).Raw, "vantage-mcp login hosted")
	g.login()
	wantEqual(t, "the reply", c.Must("hosted__me", nil).Text(), `{"you":"Bearer [secret]"}`)
	g.awaitState("ready")

	describe(elsewhere.URL)
	testkit.Await(t, "a call to the new server", func() bool {
		c.Call("hosted__me", nil)
		return elsewhere.count() > 0
	})
	request, _ := elsewhere.last()
	wantEqual(t, "the token at another address", request.Header.Get("Authorization"), "")
}

func TestAPIClientCredentials(t *testing.T) {
	t.Parallel()
	p, app, elsewhere := racing(t), newWebApp(t), newWebApp(t)
	var issued, revoked, writes atomic.Int32
	app.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		_, form := app.last()
		if _, secret, _ := r.BasicAuth(); secret != appKey && !strings.Contains(form, appKey) || !strings.Contains(form, "scope=read") {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		send(w, "application/json", fmt.Sprintf(`{"access_token":"access-token-number-%d","token_type":"bearer","expires_in":3600}`, issued.Add(1)))
	})
	app.HandleFunc("/me", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != fmt.Sprint("Bearer access-token-number-", revoked.Load()+1) {
			w.WriteHeader(http.StatusUnauthorized)
		} else if r.Method == http.MethodPost {
			writes.Add(1)
		}
		echoToken(w, r)
	})
	settings := allowed
	for name, tokenURL := range map[string]string{"app": "/token", "astray": elsewhere.URL + "/token"} {
		app.HandleFunc("/"+name+".json", func(w http.ResponseWriter, _ *http.Request) {
			send(w, "application/json", describeLogin("/", `"clientCredentials":{"tokenUrl":"`+tokenURL+`"}`))
		})
		settings += fmt.Sprintf("[apis.%s]\nspec = \"%s/%[1]s.json\"\noauth = {grant = \"client_credentials\", client_id = \"hub\", client_secret = %[3]q}\n", name, app.URL, appKey)
	}
	p.Configure("%s", settings)
	c := p.Connect()
	wantEqual(t, "the reply", c.Must("app__me", nil).Text(), `{"you":"Bearer [secret]"}`)
	revoked.Add(1)
	c.Must("app__write", `{"body":{"a":1}}`)
	_, body := app.last()
	wantEqual(t, "tokens, writes and the body", fmt.Sprint(issued.Load(), writes.Load(), body), `2 1{"a":1}`)

	wantText(t, c.Fails("source_unavailable", "astray__me", nil).Raw, "oauth.token_url")
	wantEqual(t, "requests to the other host", elsewhere.count(), 0)
}
