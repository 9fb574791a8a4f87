package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"golang.org/x/oauth2"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

// A provider stands in for an authorization server, with the habits that a real one's documents and users report.
type provider struct {
	metadata map[string]any // over that of a correct server; nil removes a member. SELF and SERVER stand for the two origins
	// refuse may return an error code for the authorization request, the token request or the registration.
	refuse func(step string, form url.Values) string
	// lasts says whether an authorization request gets a refresh token. By default all do.
	lasts func(query url.Values) bool

	mu      sync.Mutex
	request url.Values // the last for authorization
	tokens  int
}

// start returns the address of an MCP server that names the provider, under the path /tenant.
func (p *provider) start(t *testing.T) string {
	var issuer, server *httptest.Server
	server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case resourceMetadataPath + "/mcp":
			fmt.Fprintf(w, `{"resource":"%s/mcp","authorization_servers":["%s/tenant"],"scopes_supported":["read"]}`, server.URL, issuer.URL)
		case "/token":
			p.serveToken(w, r)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	routes := http.NewServeMux()
	routes.HandleFunc("/tenant/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		metadata := map[string]any{
			"issuer": "SELF/tenant", "authorization_endpoint": "SELF/authorize", "token_endpoint": "SELF/token", "registration_endpoint": "SELF/register",
			"code_challenge_methods_supported": []string{"S256"},
		}
		maps.Copy(metadata, p.metadata)
		text, _ := json.Marshal(metadata)
		fmt.Fprint(w, strings.NewReplacer("SELF", issuer.URL, "SERVER", server.URL).Replace(string(text)))
	})
	routes.HandleFunc("/register", func(w http.ResponseWriter, r *http.Request) {
		var client struct {
			Redirects []string `json:"redirect_uris"`
		}
		json.NewDecoder(r.Body).Decode(&client) //nolint:errcheck // the login would fail
		p.answer(w, "register", url.Values{"redirect_uri": client.Redirects}, map[string]any{"client_id": "registered"})
	})
	routes.HandleFunc("/authorize", p.serveAuthorize)
	routes.HandleFunc("/token", p.serveToken)
	issuer = httptest.NewServer(routes)
	t.Cleanup(server.Close)
	t.Cleanup(issuer.Close)
	return server.URL + "/mcp"
}

func (p *provider) refusal(step string, form url.Values) string {
	if p.refuse == nil {
		return ""
	}
	return p.refuse(step, form)
}

func (p *provider) answer(w http.ResponseWriter, step string, form url.Values, answer map[string]any) {
	w.Header().Set("Content-Type", "application/json")
	if code := cmp.Or(p.refusal(step, form), form.Get("refusal")); code != "" {
		w.WriteHeader(http.StatusBadRequest)
		answer = map[string]any{"error": code}
	}
	json.NewEncoder(w).Encode(answer) //nolint:errcheck // the login would fail
}

func (p *provider) serveAuthorize(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.request = r.URL.Query()
	answer := url.Values{"state": p.request["state"], "code": {"code"}}
	if code := p.refusal("authorize", p.request); code != "" {
		answer = url.Values{"state": p.request["state"], "error": {code}}
	} else if p.metadata["authorization_response_iss_parameter_supported"] == true {
		answer.Set("iss", "http://"+r.Host+"/tenant")
	}
	http.Redirect(w, r, p.request.Get("redirect_uri")+"?"+answer.Encode(), http.StatusFound)
}

func (p *provider) serveToken(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tokens++
	token := map[string]any{"access_token": fmt.Sprint("access-token-", p.tokens), "expires_in": 3600, "scope": "read"}
	switch _, secret, _ := r.BasicAuth(); r.FormValue("grant_type") {
	case "authorization_code":
		if p.request.Get("code_challenge_method") != "S256" || p.request.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) {
			r.Form.Set("refusal", "invalid_grant")
		} else if p.lasts == nil || p.lasts(p.request) {
			token["refresh_token"] = "refresh-token"
		}
	case "client_credentials":
		if cmp.Or(secret, r.FormValue("client_secret")) != "client-secret" || r.FormValue("scope") != "read" {
			r.Form.Set("refusal", "invalid_client")
		}
	}
	p.answer(w, "token", r.Form, token)
}

// refusing returns a provider's refuse that gives the code for any request in which a parameter holds a text.
func refusing(code, parameter, text string) func(string, url.Values) string {
	return func(_ string, form url.Values) string {
		if form.Has(parameter) && strings.Contains(form.Get(parameter), text) {
			return code
		}
		return ""
	}
}

func newClient(t *testing.T, settings config.OAuth) Client {
	t.Setenv("VANTAGE_KEYCHAIN", "off")
	dir := home.Dir(t.TempDir())
	return Client{Account: Account{Home: dir, Secrets: secrets.New(dir), Name: "app"}, Settings: settings}
}

// logInAndRenew plays the owner's browser, and then has the first token rejected.
func logInAndRenew(t *testing.T, client Client, resource Resource) error {
	ctx, fail := context.WithCancelCause(t.Context())
	defer fail(nil)
	login := Login{Client: client, Resource: resource, Advise: func(string) {}, Show: func(page string) {
		go func() {
			if response, err := http.Get(page); err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusOK {
				fail(fmt.Errorf("the browser got %v, %w", response, err))
			}
		}()
	}}
	if client.Settings.Grant != config.ClientCredentials {
		if err := login.Run(ctx); err != nil {
			return err
		}
	}
	tokens := NewTokenSource(client, new(sync.WaitGroup))
	defer tokens.work.Wait()
	first, err := tokens.Token(t.Context(), resource, "")
	if err != nil {
		return err
	}
	if again, _ := tokens.Token(t.Context(), resource, ""); again != first || first == "" {
		return errors.New("the token is not kept")
	}
	second, err := tokens.Token(t.Context(), resource, first)
	if err == nil && (second == first || second == "") {
		err = errors.New("the token is not renewed")
	}
	return err
}

func TestLoginsWithProvidersAsTheyAre(t *testing.T) {
	type members = map[string]any
	offline, ownApp := []string{offlineAccess}, config.OAuth{ClientID: "mine"}
	asClient := config.OAuth{ClientID: "mine", ClientSecret: "client-secret", Grant: config.ClientCredentials}
	for name, c := range map[string]struct {
		*provider
		settings config.OAuth
		problem  string // what the error must say; empty if the login must work
	}{
		"Entra": {provider: &provider{
			metadata: members{"code_challenge_methods_supported": nil, "registration_endpoint": nil, "issuer": "SELF/{tenantid}/v2.0", "scopes_supported": offline},
			refuse: func(step string, form url.Values) string {
				return cmp.Or(refusing("invalid_target", "resource", "")(step, form), refusing("access_denied", "prompt", "consent")(step, form))
			},
		}, settings: ownApp},
		"Cognito":                      {provider: &provider{metadata: members{"code_challenge_methods_supported": nil}}, settings: ownApp},
		"Atlassian, by its path":       {provider: &provider{metadata: members{"issuer": "SELF"}}},
		"Atlassian, on a second host":  {provider: &provider{metadata: members{"issuer": "SERVER", "token_endpoint": "SERVER/token"}}},
		"Google":                       {provider: &provider{lasts: func(query url.Values) bool { return query.Get("access_type") == "offline" }}, settings: ownApp},
		"Slack":                        {provider: &provider{refuse: refusing("bad_redirect_uri", "redirect_uri", "127.0.0.1")}, settings: config.OAuth{ClientID: "mine", CallbackURL: "http://localhost/oauth/done"}},
		"registration takes localhost": {provider: &provider{refuse: refusing("invalid_redirect_uri", "redirect_uri", "127.0.0.1")}},
		"offline access needs consent": {provider: &provider{metadata: members{"scopes_supported": offline}, lasts: func(query url.Values) bool { return query.Get("prompt") == "consent" }}},
		"the user may not consent": {provider: &provider{
			metadata: members{"scopes_supported": offline, "authorization_response_iss_parameter_supported": true}, refuse: refusing("consent_required", "prompt", ""),
		}},
		"only renewals refuse the resource": {provider: &provider{refuse: func(step string, form url.Values) string {
			if form.Has("refresh_token") {
				return refusing("invalid_target", "resource", "")(step, form)
			}
			return ""
		}}},
		"an audience is needed": {
			provider: &provider{lasts: func(query url.Values) bool { return query.Get("audience") == "api" && !query.Has("access_type") }},
			settings: config.OAuth{Parameters: map[string]string{"audience": "api", "access_type": ""}},
		},
		"no S256":                            {provider: &provider{metadata: members{"code_challenge_methods_supported": []string{"plain"}}}, problem: "S256"},
		"another issuer's name":              {provider: &provider{metadata: members{"issuer": "SERVER"}}, problem: "set oauth.issuer"},
		"a token endpoint in the clear":      {provider: &provider{metadata: members{"token_endpoint": "ftp://127.0.0.1/token"}}, problem: "not an https address"},
		"a stranger refuses the resource":    {provider: &provider{refuse: refusing("invalid_target", "resource", "")}, problem: "set oauth.resource"},
		"the owner leaves the resource out":  {provider: &provider{refuse: refusing("invalid_target", "resource", "")}, settings: config.OAuth{Resource: new("")}},
		"client credentials":                 {provider: &provider{metadata: members{"token_endpoint": "SERVER/token"}}, settings: asClient},
		"a client's secret for another host": {provider: &provider{}, settings: asClient, problem: "set oauth.token_url"},
	} {
		t.Run(name, func(t *testing.T) {
			err := logInAndRenew(t, newClient(t, c.settings), Resource{URL: c.start(t)})
			if (err == nil) != (c.problem == "") || err != nil && !strings.Contains(err.Error(), c.problem) {
				t.Errorf("got %v, want %q", err, c.problem)
			}
		})
	}
}

func TestTheSettingThatAnErrorNamesMendsTheLogin(t *testing.T) {
	for _, c := range []struct {
		*provider
		settings config.OAuth
	}{
		{&provider{metadata: map[string]any{"issuer": "SERVER"}}, config.OAuth{}},
		{&provider{}, config.OAuth{ClientID: "mine", ClientSecret: "client-secret", Grant: config.ClientCredentials}},
	} {
		client, resource := newClient(t, c.settings), Resource{URL: c.start(t)}
		_, advice, _ := strings.Cut(fmt.Sprint(logInAndRenew(t, client, resource)), "set oauth.")
		key, value, _ := strings.Cut(strings.ReplaceAll(advice, `"`, ""), " = ")
		if key == "issuer" {
			client.Settings.Issuer = value
		} else {
			client.Settings.TokenURL = value
		}
		if err := logInAndRenew(t, client, resource); err != nil {
			t.Errorf("with %s: %v", advice, err)
		}
	}
}
