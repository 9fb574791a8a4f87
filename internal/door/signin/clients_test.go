package signin

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
)

func TestRedirectAddresses(t *testing.T) {
	for _, c := range []struct {
		registered, asked string
		allowed           bool
	}{
		{"http://localhost/callback", "http://localhost:51234/callback", true},              // Claude Code
		{"http://127.0.0.1:1455/callback", "http://127.0.0.1:51234/callback", true},         // Codex
		{"http://localhost:7777/oauth/callback", "http://localhost:1/oauth/callback", true}, // Gemini CLI
		{"https://claude.ai/api/mcp/auth_callback", "https://claude.ai/api/mcp/auth_callback", true},
		{"cursor://anysphere.cursor-mcp/oauth/callback", "cursor://anysphere.cursor-mcp/oauth/callback", true},
		{"https://www.cursor.com/agents/mcp/oauth/callback", "", true},
		{"http://127.0.0.1:33418/", "http://127.0.0.1:40000/", true}, // VS Code
		{"https://vscode.dev/redirect", "https://vscode.dev/redirect", true},
		{"http://[::1]/callback", "http://[::1]:5/callback", true},
		{"com.example.app:/callback", "com.example.app:/callback", true},

		{"https://app.example/callback", "https://app.example:8443/callback", false},
		{"https://app.example/callback", "https://app.example/callback/../other", false},
		{"http://localhost/callback", "http://localhost:1/callback?more", false},
		{"http://localhost/callback", "http://localhost.app.example/callback", false},
		{"http://localhost/callback", "http://localhost:1@app.example/callback", false},
		{"http://app.example/callback", "", false},
		{"JavaScript://app.example/%0aalert(1)", "", false},
		{"data:text/html,x", "", false},
		{"https:app.example", "", false},
		{"https:///app.example", "", false},
		{"//app.example", "", false},
		{"https://app.example/#part", "", false},
		{`https://app.example\@other.example/`, "", false},
		{"https://%D0%B0pp.example/", "", false},
	} {
		if _, err := (&client{RedirectURIs: []string{c.registered}}).redirectFor(c.asked); (err == nil) != c.allowed {
			t.Errorf("with %s registered, %q gives %v", c.registered, c.asked, err)
		}
	}
}

func FuzzAddresses(f *testing.F) {
	for _, seed := range []string{"/", "/a?b#c", "//app.example", `/\app.example`, "/\t/app.example", "http://localhost:1/callback", "https://app.example/"} {
		f.Add(seed)
	}
	registered := client{RedirectURIs: []string{"http://localhost/callback", "https://app.example/"}}
	f.Fuzz(func(t *testing.T, text string) {
		if path := localPath(text); !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "//") || strings.ContainsAny(path, "\\\t\r\n ") {
			t.Errorf("%q may lead away from the hub", path)
		}
		if address, err := registered.redirectFor(text); err == nil && text != "https://app.example/" {
			if sent, err := url.Parse(address.String()); err != nil || !config.IsLoopbackHTTP(sent) || sent.Path != "/callback" {
				t.Errorf("%q sends a code to %s", text, address)
			}
		}
	})
}

// The documents are fetched with the test server's own client. That the hub's refuses this machine is tested in e2e.
func TestClientDocuments(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, padding := "https://"+r.Host+r.URL.Path, ""
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/good", http.StatusFound)
			return
		case "/impostor":
			id = "https://" + r.Host + "/good"
		case "/large":
			padding = strings.Repeat(" ", maxDocument)
		}
		fmt.Fprintf(w, `{"client_id":%q,"client_name":"Editor","redirect_uris":["http://localhost/callback"],"logo_uri":"x"}%s`, id, padding)
	}))
	defer server.Close()
	fetcher := documents{client: server.Client}
	if found, err := fetcher.get(t.Context(), server.URL+"/good"); err != nil || found.Name != "Editor" || len(found.RedirectURIs) != 1 {
		t.Errorf("got %+v, %v", found, err)
	}
	for path, want := range map[string]string{
		"/moved": "cannot read", "/large": "cannot read", "/impostor": "its own address", "/": "neither", "": "neither", "/a/../good": "neither", "/good#part": "neither",
	} {
		if _, err := fetcher.get(t.Context(), server.URL+path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v", path, err)
		}
	}
}
