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
	"golang.org/x/sync/semaphore"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

// A TokenSource hands out the access token for one source, and renews it. It is safe for concurrent use.
type TokenSource struct {
	client Client
	work   *sync.WaitGroup

	lock       *semaphore.Weighted // guards the rest, also during a renewal
	loaded     bool
	text       string // as last read or written
	login      storedLogin
	oldSecrets []string // the secrets of the login before this one
	retryAt    time.Time
}

// NewTokenSource reads nothing yet. Work counts renewals, as a process that exits during one loses the login.
func NewTokenSource(client Client, work *sync.WaitGroup) *TokenSource {
	client.Secrets.LearnSetting("client_secret", client.Settings.ClientSecret)
	return &TokenSource{client: client, work: work, lock: semaphore.NewWeighted(1)}
}

// A NoTokenError means that a request was not sent, or was refused, and that no token could be had for it.
type NoTokenError struct{ Err error }

func (e NoTokenError) Error() string { return e.Err.Error() }
func (e NoTokenError) Unwrap() error { return e.Err }

// Do calls send with the access token, which is empty if there is no login. If the answer is 401, the request was
// not acted on, and Do calls send once more with a new token.
func (ts *TokenSource) Do(ctx context.Context, resource Resource, send func(token string) (*http.Response, error)) (*http.Response, error) {
	for rejected := ""; ; {
		token, err := ts.Token(ctx, resource, rejected)
		if err != nil {
			return nil, NoTokenError{err}
		}
		response, err := send(token)
		if err != nil || response.StatusCode != http.StatusUnauthorized || token == "" || rejected != "" {
			return response, err
		}
		response.Body.Close()
		rejected = token
	}
}

// Token returns the token for the address, or "" if there is no login. It never returns the one that was rejected.
// A source that is set to use a login is never called without one.
func (ts *TokenSource) Token(ctx context.Context, resource Resource, rejected string) (string, error) {
	token, err := ts.token(ctx, resource, rejected)
	if token == "" && err == nil && ts.client.Login != "" {
		err = ts.client.LoginNeeded("")
	}
	return token, err
}

func (ts *TokenSource) token(ctx context.Context, resource Resource, rejected string) (string, error) {
	if err := ts.lock.Acquire(ctx, 1); err != nil {
		return "", err
	}
	if ts.loaded && (ts.login.URL == "" || ts.hasUsableToken(rejected) && (!passed(ts.login.RenewAt) || !passed(ts.retryAt) && !ts.retryAt.IsZero())) {
		defer ts.lock.Release(1)
		return ts.login.AccessToken, nil
	}
	// A renewal outlasts a caller that gives up: the answer holds the only refresh token that still works.
	var token string
	done := make(chan error, 1)
	ts.work.Go(panics.Guard(func() {
		defer ts.lock.Release(1)
		var err error
		if ts.client.Settings.Grant == config.ClientCredentials {
			err = ts.requestAsClient(resource, rejected)
		} else {
			err = ts.change(resource.URL, func(ctx context.Context) error { return ts.renew(ctx, rejected) })
		}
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

// change edits the login as it is stored now, since another TokenSource may have renewed it.
func (ts *TokenSource) change(server string, edit func(context.Context) error) error {
	if ts.client.Revision() == "" {
		ts.loaded, ts.login = true, storedLogin{}
		return nil
	}
	waiting, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	return ts.client.store().change(waiting, func(text string, save func(string) error) error {
		stored, err := ts.client.decode(text, server)
		if err != nil {
			return err
		}
		if !ts.loaded || text != ts.text {
			ts.loaded, ts.text, ts.login = true, text, stored
		}
		if ts.login.URL == "" {
			return nil
		}
		// A long wait for the lock must not cut the request short, since its answer would be lost.
		ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
		defer cancel()
		err = edit(ctx)
		ts.save(stored, save)
		return err
	})
}

func (ts *TokenSource) save(previous storedLogin, store func(text string) error) {
	encoded, err := json.Marshal(ts.login)
	if string(encoded) == ts.text {
		return
	}
	ts.rotateSecrets(ts.text, previous.AccessToken, previous.RefreshToken)
	ts.client.learn(previous)
	ts.client.learn(ts.login)
	if err == nil {
		err = store(string(encoded))
	}
	if err != nil {
		slog.Warn("a renewed login is kept in memory only", "server", ts.client.Name, "error", err)
		return
	}
	ts.text = string(encoded)
}

// rotateSecrets keeps the redactor from growing with every renewal. It has the present tokens, and those just before.
func (ts *TokenSource) rotateSecrets(replaced ...string) {
	for _, secret := range ts.oldSecrets {
		ts.client.Secrets.Unlearn(secret)
	}
	ts.oldSecrets = replaced
}

func (ts *TokenSource) renew(ctx context.Context, rejected string) error {
	g := &ts.login
	switch {
	case ts.hasUsableToken(rejected) && (!passed(g.RenewAt) || g.RefreshToken == ""):
		return nil
	case g.RefreshToken == "":
		return ts.client.LoginNeeded("the last one has ended")
	}
	form := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.RefreshToken}}
	token, err := g.requestToken(ctx, ts.client.newClient(false), form)
	if err == nil {
		g.setToken(token)
		ts.retryAt = time.Time{}
		return nil
	}
	refusal, answered := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case answered && refusal.ErrorCode == "invalid_grant":
		g.setToken(&oauth2.Token{})
		return ts.client.LoginNeeded("the last one has ended")
	case ts.hasUsableToken(rejected):
		ts.retryAt = time.Now().Add(renewalPause)
		return nil
	case answered && isFinal(refusal):
		return ts.client.LoginNeeded(fmt.Sprintf("renewing the last one was refused: %s %.100q", refusal.Response.Status, refusal.ErrorCode))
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
func (ts *TokenSource) Explain(ctx context.Context, resource Resource, refusal *http.Response) error {
	challenge := bearerChallenge(refusal.Header)
	switch {
	case ts.client.Settings.Grant == config.ClientCredentials: // no login would help
		return nil
	case refusal.StatusCode == http.StatusUnauthorized && ts.client.Revision() == "":
		if challenge == nil && !ts.client.Settings.IsSet() {
			return nil // it most likely wants a key
		}
		return fmt.Errorf("%w; if it takes a key instead, set its headers", ts.client.LoginNeeded("HTTP 401"))
	case refusal.StatusCode == http.StatusUnauthorized:
		return ts.client.LoginNeeded("the server does not accept the last one")
	case refusal.StatusCode != http.StatusForbidden || challenge["error"] != "insufficient_scope":
		return nil
	}
	if ts.lock.Acquire(ctx, 1) == nil {
		defer ts.lock.Release(1)
		ts.change(resource.URL, func(context.Context) error { //nolint:errcheck // the owner can still name the scopes in the config
			ts.login.Scopes = union(ts.login.Scopes, strings.Fields(challenge["scope"]))
			return nil
		})
	}
	return ts.client.LoginNeeded(fmt.Sprintf("the last one lacks the scope %.200q", challenge["scope"]))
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
