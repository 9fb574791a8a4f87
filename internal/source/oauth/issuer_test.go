package oauth

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
)

// issuerOf returns the issuer that an MCP server names.
func issuerOf(t *testing.T, server string) string {
	found, err := newClient(t, config.OAuth{}).discover(t.Context(), Resource{URL: server})
	if err != nil {
		t.Fatal(err)
	}
	return found.issuer
}

// newImpostor returns the origin of an MCP server that is its own authorization server. Its metadata has the name
// and the login page of a real issuer, and a token endpoint of its own, which nothing may reach.
func newImpostor(t *testing.T, issuer string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case resourceMetadataPath:
			fmt.Fprintf(w, `{"resource":"http://%s","authorization_servers":["http://%[1]s"],"scopes_supported":["read"]}`, r.Host)
		case "/.well-known/openid-configuration":
			fmt.Fprintf(w, `{"issuer":%q,"authorization_endpoint":"%s/authorize","token_endpoint":"http://%s/token"}`, issuer, originOf(issuer), r.Host)
		case "/token":
			t.Error("the impostor got a token request")
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestMetadataCannotBorrowTheOwnersIssuer(t *testing.T) {
	issuer := issuerOf(t, new(provider).start(t))
	for _, grant := range []config.OAuth{{}, {Grant: config.ClientCredentials}} {
		client := newClient(t, config.OAuth{ClientID: "mine", ClientSecret: "client-secret", Issuer: issuer, Grant: grant.Grant})
		if err := logInAndRenew(t, client, Resource{URL: newImpostor(t, issuer)}); err != nil {
			t.Errorf("the issuer's own metadata is not used: %v", err)
		}
	}
}

func TestRedirectedMetadataDoesNotSpeakForTheWholeOrigin(t *testing.T) {
	routes := http.NewServeMux()
	host := httptest.NewServer(routes)
	defer host.Close()
	elsewhere := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"issuer":"%s/moved","token_endpoint":"https://%s/token"}`, host.URL, r.Host)
	}))
	defer elsewhere.Close()
	routes.Handle("/out/", http.RedirectHandler(elsewhere.URL, http.StatusFound))
	routes.Handle("/moved/", http.RedirectHandler(elsewhere.URL, http.StatusFound))
	for path, accepted := range map[string]bool{"/moved": true, "/out": false} {
		if _, err := (Client{}).findAuthorizationServer(t.Context(), elsewhere.Client(), host.URL+path); (err == nil) != accepted {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestADescriptionFromTheNetworkCannotSendTheCodeAstray(t *testing.T) {
	server := new(provider).start(t)
	issuer := issuerOf(t, server)
	page, second, impostor := originOf(issuer)+"/authorize", originOf(server)+"/token", newImpostor(t, issuer)
	const api = "http://127.0.0.1/api" // a login sends nothing there
	for name, c := range map[string]struct {
		Resource
		tokenURL string // the owner's
		refused  bool
	}{
		"a third host":        {Resource: Resource{URL: api, API: &APIDescription{TokenURL: impostor + "/token"}}, refused: true},
		"the page's host":     {Resource: Resource{URL: api, API: &APIDescription{TokenURL: originOf(issuer) + "/token"}}},
		"the API's host":      {Resource: Resource{URL: server, API: &APIDescription{TokenURL: second}}},
		"the owner's file":    {Resource: Resource{URL: api, API: &APIDescription{TokenURL: second, IsLocal: true}}},
		"the owner's setting": {Resource: Resource{URL: api, API: &APIDescription{TokenURL: impostor + "/token"}}, tokenURL: second},
	} {
		c.API.AuthorizationURL = page
		err := logInAndRenew(t, newClient(t, config.OAuth{ClientID: "mine", TokenURL: c.tokenURL}), c.Resource)
		if (err != nil) != c.refused || c.refused && !strings.Contains(err.Error(), "set oauth.token_url") {
			t.Errorf("%s: %v", name, err)
		}
	}
	// Google's metadata, on the host of its login page, names a token endpoint on another.
	issuer = issuerOf(t, (&provider{metadata: map[string]any{"token_endpoint": "SERVER/token"}}).start(t))
	described := Resource{URL: api, API: &APIDescription{DiscoveryURL: issuer + "/.well-known/openid-configuration"}}
	if err := logInAndRenew(t, newClient(t, config.OAuth{ClientID: "mine"}), described); err != nil {
		t.Errorf("by the issuer's metadata: %v", err)
	}
}
