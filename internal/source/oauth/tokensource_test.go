package oauth

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

func TestALoginOutlastsAJumpOfTheClock(t *testing.T) {
	t.Setenv("VANTAGE_KEYCHAIN", "off")
	var renewals atomic.Int32
	authority := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"token-%d","token_type":"Bearer","expires_in":3600}`, renewals.Add(1))
	}))
	defer authority.Close()
	const server = "https://mcp.example"
	dir := home.Dir(t.TempDir())
	account := Account{Home: dir, Secrets: secrets.New(dir), Name: "app"}
	stored, _ := json.Marshal(storedLogin{Version: loginVersion, URL: server, TokenURL: authority.URL, AuthStyle: oauth2.AuthStyleInParams, RefreshToken: "refresh-me"})
	if _, err := account.Secrets.Set(account.secretName(), string(stored)); err != nil {
		t.Fatal(err)
	}
	tokens := NewTokenSource(Client{Account: account}, new(sync.WaitGroup))
	want := func(when string, jump time.Duration, rejected, wanted string) {
		t.Helper()
		tokens.work.Wait()
		tokens.login.Expiry, tokens.login.RenewAt = tokens.login.Expiry.Add(-jump), tokens.login.RenewAt.Add(-jump)
		if token, err := tokens.Token(t.Context(), Resource{URL: server}, rejected); token != wanted || err != nil {
			t.Errorf("%s: got %q, %v; want %q", when, token, err, wanted)
		}
	}
	want("at first", 0, "", "token-1")
	if expiry := tokens.login.Expiry; expiry != expiry.Round(0) { // == compares the monotonic reading too
		t.Error("the expiry goes by the clock that stands still during sleep")
	}
	want("after a night's sleep", 8*time.Hour, "", "token-2")
	want("at the next call", 0, "", "token-2")
	want("when the server refuses it, after the clock was set back", -8*time.Hour, "token-2", "token-3")
}
