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

// A Keeper hands out the access token for one server, and renews it. It is safe for concurrent use.
type Keeper struct {
	account Account
	work    *sync.WaitGroup

	turn    *semaphore.Weighted // guards the rest, also during a renewal
	loaded  bool
	text    string // as last read or written
	grant   grant
	outworn []string // the secrets of the grant before this one
	retryAt time.Time
}

// NewKeeper reads nothing yet. Work counts renewals, as a process that exits during one loses the login.
func NewKeeper(account Account, work *sync.WaitGroup) *Keeper {
	return &Keeper{account: account, work: work, turn: semaphore.NewWeighted(1)}
}

// Token returns the token for the address, or "" if there is no login. It never returns the one that was rejected.
func (k *Keeper) Token(ctx context.Context, server, rejected string) (string, error) {
	if err := k.turn.Acquire(ctx, 1); err != nil {
		return "", err
	}
	if k.loaded && (k.grant.Server == "" || k.holds(rejected) && (!passed(k.grant.RenewAt) || !passed(k.retryAt) && !k.retryAt.IsZero())) {
		defer k.turn.Release(1)
		return k.grant.AccessToken, nil
	}
	// A renewal outlasts a caller that gives up: the answer holds the only refresh token that still works.
	var token string
	done := make(chan error, 1)
	k.work.Go(panics.Guard(func() {
		defer k.turn.Release(1)
		err := k.change(server, func(ctx context.Context) error { return k.renew(ctx, rejected) })
		token = k.grant.AccessToken
		done <- err
	}, func(err error) { done <- err }))
	select {
	case err := <-done:
		return token, err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

func (k *Keeper) holds(rejected string) bool {
	return k.grant.AccessToken != "" && k.grant.AccessToken != rejected && !passed(k.grant.Expiry)
}

// change edits the grant as it is stored now, since another keeper may have renewed it.
func (k *Keeper) change(server string, edit func(context.Context) error) error {
	if k.account.Revision() == "" {
		k.loaded, k.grant = true, grant{}
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return k.account.locked(ctx, func() error {
		text, stored, err := k.account.load(server)
		if err != nil {
			return err
		}
		if !k.loaded || text != k.text {
			k.loaded, k.text, k.grant = true, text, stored
		}
		if k.grant.Server == "" {
			return nil
		}
		err = edit(ctx)
		k.save(stored)
		return err
	})
}

func (k *Keeper) save(previous grant) {
	encoded, err := json.Marshal(k.grant)
	if string(encoded) == k.text {
		return
	}
	// The redactor would grow with every renewal. It keeps the tokens of this grant and the last.
	for _, secret := range k.outworn {
		k.account.Secrets.Unlearn(secret)
	}
	k.outworn = []string{k.text, previous.AccessToken, previous.RefreshToken}
	k.account.learn(previous)
	k.account.learn(k.grant)
	if err == nil {
		err = k.account.Secrets.Renew(k.account.secretName(), string(encoded))
	}
	if err != nil {
		slog.Warn("a renewed login is kept in memory only", "server", k.account.Name, "error", err)
		return
	}
	k.text = string(encoded)
}

func (k *Keeper) renew(ctx context.Context, rejected string) error {
	g := &k.grant
	switch {
	case k.holds(rejected) && (!passed(g.RenewAt) || g.RefreshToken == ""):
		return nil
	case g.RefreshToken == "":
		return k.account.loginNeeded("the last one has ended")
	}
	// Unlike oauth2.Config, this can name the resource, which MCP requires.
	request := clientcredentials.Config{
		ClientID: g.ClientID, ClientSecret: g.ClientSecret, TokenURL: g.TokenURL, AuthStyle: g.AuthStyle,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.RefreshToken}, "resource": {g.Resource}},
	}
	token, err := request.Token(context.WithValue(ctx, oauth2.HTTPClient, webclient.New()))
	if err == nil {
		g.take(token)
		k.retryAt = time.Time{}
		return nil
	}
	refusal, answered := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case answered && refusal.ErrorCode == "invalid_grant":
		g.take(&oauth2.Token{})
		return k.account.loginNeeded("the last one has ended")
	case k.holds(rejected):
		k.retryAt = time.Now().Add(10 * time.Second)
		return nil
	case answered && isFinal(refusal):
		return k.account.loginNeeded(fmt.Sprintf("renewing the last one was refused: %s %.100q", refusal.Response.Status, refusal.ErrorCode))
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
func (k *Keeper) Explain(ctx context.Context, server string, refusal *http.Response) error {
	challenge := bearerChallenge(refusal.Header)
	switch {
	case refusal.StatusCode == http.StatusUnauthorized && k.account.Revision() == "":
		if challenge == nil {
			return nil // it most likely wants a key
		}
		return fmt.Errorf("%w; if it takes a key instead, set its headers", k.account.loginNeeded("HTTP 401"))
	case refusal.StatusCode == http.StatusUnauthorized:
		return k.account.loginNeeded("the server does not accept the last one")
	case refusal.StatusCode != http.StatusForbidden || challenge["error"] != "insufficient_scope":
		return nil
	}
	if k.turn.Acquire(ctx, 1) == nil {
		defer k.turn.Release(1)
		k.change(server, func(context.Context) error { //nolint:errcheck // the owner can still name the scopes in the config
			k.grant.Scopes = union(k.grant.Scopes, strings.Fields(challenge["scope"]))
			return nil
		})
	}
	return k.account.loginNeeded(fmt.Sprintf("the last one lacks the scope %.200q", challenge["scope"]))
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
