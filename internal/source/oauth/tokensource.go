package oauth

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/semaphore"

	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
	"github.com/vantage-mcp/vantage-mcp/internal/system/webclient"
)

// A TokenSource hands out the access token for one server, and renews it. It is safe for concurrent use.
type TokenSource struct {
	account Account
	work    *sync.WaitGroup

	lock       *semaphore.Weighted // guards the rest, also during a renewal
	loaded     bool
	text       string // as last read or written
	login      storedLogin
	oldSecrets []string // the secrets of the grant before this one
	retryAt    time.Time
}

// NewTokenSource reads nothing yet. Work counts renewals, as a process that exits during one loses the login.
func NewTokenSource(account Account, work *sync.WaitGroup) *TokenSource {
	return &TokenSource{account: account, work: work, lock: semaphore.NewWeighted(1)}
}

// Token returns the token for the address, or "" if there is no login. It never returns the one that was rejected.
func (ts *TokenSource) Token(ctx context.Context, server, rejected string) (string, error) {
	if err := ts.lock.Acquire(ctx, 1); err != nil {
		return "", err
	}
	if ts.loaded && (ts.login.Server == "" || ts.hasUsableToken(rejected) && (!passed(ts.login.RenewAt) || !passed(ts.retryAt) && !ts.retryAt.IsZero())) {
		defer ts.lock.Release(1)
		return ts.login.AccessToken, nil
	}
	// A renewal outlasts a caller that gives up: the answer holds the only refresh token that still works.
	var token string
	done := make(chan error, 1)
	ts.work.Go(panics.Guard(func() {
		defer ts.lock.Release(1)
		err := ts.change(server, func(ctx context.Context) error { return ts.renew(ctx, rejected) })
		token = ts.login.AccessToken
		done <- err
	}, func(err error) { done <- err }))
	select {
	case err := <-done:
		return token, err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

func (ts *TokenSource) hasUsableToken(rejected string) bool {
	return ts.login.AccessToken != "" && ts.login.AccessToken != rejected && !passed(ts.login.Expiry)
}

// change edits the grant as it is stored now, since another TokenSource may have renewed it.
func (ts *TokenSource) change(server string, edit func(context.Context) error) error {
	if ts.account.Revision() == "" {
		ts.loaded, ts.login = true, storedLogin{}
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	return ts.account.locked(ctx, func() error {
		text, stored, err := ts.account.load(server)
		if err != nil {
			return err
		}
		if !ts.loaded || text != ts.text {
			ts.loaded, ts.text, ts.login = true, text, stored
		}
		if ts.login.Server == "" {
			return nil
		}
		err = edit(ctx)
		ts.save(stored)
		return err
	})
}

func (ts *TokenSource) save(previous storedLogin) {
	encoded, err := json.Marshal(ts.login)
	if string(encoded) == ts.text {
		return
	}
	// The redactor would grow with every renewal. It keeps the tokens of this grant and the last.
	for _, secret := range ts.oldSecrets {
		ts.account.Secrets.Unlearn(secret)
	}
	ts.oldSecrets = []string{ts.text, previous.AccessToken, previous.RefreshToken}
	ts.account.learn(previous)
	ts.account.learn(ts.login)
	if err == nil {
		err = ts.account.Secrets.Renew(ts.account.secretName(), string(encoded))
	}
	if err != nil {
		slog.Warn("a renewed login is kept in memory only", "server", ts.account.Name, "error", err)
		return
	}
	ts.text = string(encoded)
}

func (ts *TokenSource) renew(ctx context.Context, rejected string) error {
	g := &ts.login
	switch {
	case ts.hasUsableToken(rejected) && (!passed(g.RenewAt) || g.RefreshToken == ""):
		return nil
	case g.RefreshToken == "":
		return ts.account.loginNeeded("the last one has ended")
	}
	// Unlike oauth2.Config, this can name the resource, which MCP requires.
	request := clientcredentials.Config{
		ClientID: g.ClientID, ClientSecret: g.ClientSecret, TokenURL: g.TokenURL, AuthStyle: g.AuthStyle,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.RefreshToken}, "resource": {g.Resource}},
	}
	token, err := request.Token(context.WithValue(ctx, oauth2.HTTPClient, webclient.New()))
	if err == nil {
		g.setToken(token)
		ts.retryAt = time.Time{}
		return nil
	}
	refusal, answered := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case answered && refusal.ErrorCode == "invalid_grant":
		g.setToken(&oauth2.Token{})
		return ts.account.loginNeeded("the last one has ended")
	case ts.hasUsableToken(rejected):
		ts.retryAt = time.Now().Add(10 * time.Second)
		return nil
	case answered && isFinal(refusal):
		return ts.account.loginNeeded(fmt.Sprintf("renewing the last one was refused: %s %.100q", refusal.Response.Status, refusal.ErrorCode))
	case answered:
		err = errors.New("HTTP " + refusal.Response.Status)
	}
	return fmt.Errorf("its login cannot be renewed just now, and is kept: %w", err)
}

// isFinal tells a refusal from an authorization server's passing trouble.
func isFinal(refusal *oauth2.RetrieveError) bool {
	status := refusal.Response.StatusCode
	return status < http.StatusInternalServerError && status != http.StatusTooManyRequests && refusal.ErrorCode != "temporarily_unavailable" &&
		refusal.ErrorCode != "server_error" && (refusal.ErrorCode != "" || status == http.StatusBadRequest || status == http.StatusUnauthorized)
}

// Explain returns what a server's refusal says of the login, or nil if it is not about that.
// Scopes that the server misses are kept for the next login to ask for.
func (ts *TokenSource) Explain(ctx context.Context, server string, refusal *http.Response) error {
	challenge := bearerChallenge(refusal.Header)
	switch {
	case refusal.StatusCode == http.StatusUnauthorized && ts.account.Revision() == "":
		if challenge == nil {
			return nil // it most likely wants a key
		}
		return fmt.Errorf("%w; if it takes a key instead, set its headers", ts.account.loginNeeded("HTTP 401"))
	case refusal.StatusCode == http.StatusUnauthorized:
		return ts.account.loginNeeded("the server does not accept the last one")
	case refusal.StatusCode != http.StatusForbidden || challenge["error"] != "insufficient_scope":
		return nil
	}
	if ts.lock.Acquire(ctx, 1) == nil {
		defer ts.lock.Release(1)
		ts.change(server, func(context.Context) error { //nolint:errcheck // the owner can still name the scopes in the config
			ts.login.Scopes = union(ts.login.Scopes, strings.Fields(challenge["scope"]))
			return nil
		})
	}
	return ts.account.loginNeeded(fmt.Sprintf("the last one lacks the scope %.200q", challenge["scope"]))
}

// bearerChallenge returns its parameters, or nil if there is none.
func bearerChallenge(header http.Header) map[string]string {
	challenges, _ := oauthex.ParseWWWAuthenticate(header.Values("WWW-Authenticate"))
	for _, challenge := range challenges {
		if challenge.Scheme == "bearer" {
			parameters := map[string]string{}
			maps.Copy(parameters, challenge.Params)
			return parameters
		}
	}
	return nil
}

func union(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}
