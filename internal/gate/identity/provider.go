package identity

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
)

const (
	providerPatience = 10 * time.Second
	rediscoverEvery  = time.Hour
)

var (
	// ErrProvider means that the provider does not answer, or answers with something that cannot be used.
	ErrProvider = errors.New("the hub cannot reach the team's sign-in provider; try again in a moment")
	// ErrNoProvider means that the config has no [team.oidc].
	ErrNoProvider = errors.New("this hub has no sign-in provider, so only named tokens get in")

	errAccountEnded = errors.New("the provider has ended the sign-in")
)

// A Provider is the team's OpenID Connect provider, as the config describes it at each moment.
// It is first asked when someone needs it, so a replica starts even while it is down.
type Provider struct {
	Settings func() *config.Config
	// Expand fills in ${secret:NAME}.
	Expand func(string) (string, error)
	// Client returns the client that follows the config's [network].
	Client func() *http.Client
	// Callback is where the provider sends the browser back.
	Callback string

	discovering singleflight.Group
	mu          sync.Mutex
	discovered  *discovery
}

type discovery struct {
	*oidc.Provider
	issuer string
	at     time.Time
	Scopes []string `json:"scopes_supported"`
	// AuthMethods are the ways in which a client may prove itself.
	AuthMethods []string `json:"token_endpoint_auth_methods_supported"`
}

// A connection is what one exchange with the provider needs.
type connection struct {
	*discovery
	settings *config.OIDC
	oauth    oauth2.Config
}

func (p *Provider) discover(ctx context.Context, issuer string) (*discovery, error) {
	p.mu.Lock()
	known := p.discovered
	p.mu.Unlock()
	if known != nil && known.issuer == issuer && time.Since(known.at) < rediscoverEvery {
		return known, nil
	}
	found, err, _ := p.discovering.Do(issuer, func() (any, error) {
		provider, err := oidc.NewProvider(context.WithoutCancel(ctx), issuer) // the client has a time limit
		if err != nil {
			return nil, err
		}
		found := &discovery{Provider: provider, issuer: issuer, at: time.Now()}
		if err := provider.Claims(found); err != nil {
			return nil, err
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.discovered = found
		return found, nil
	})
	if err != nil {
		return nil, err
	}
	return found.(*discovery), nil
}

// connect runs an exchange with the provider, within a time limit.
func (p *Provider) connect(ctx context.Context, exchange func(context.Context, connection) error) error {
	team := p.Settings().Team
	if team == nil || team.OIDC == nil {
		return ErrNoProvider
	}
	client := p.Client()
	defer client.CloseIdleConnections()
	client.Timeout = providerPatience
	ctx, cancel := context.WithTimeout(oidc.ClientContext(ctx, client), providerPatience)
	defer cancel()
	secret, err := p.Expand(team.OIDC.ClientSecret)
	if err != nil {
		return err
	}
	found, err := p.discover(ctx, team.OIDC.Issuer)
	if err != nil {
		return err
	}
	c := connection{found, team.OIDC, oauth2.Config{ClientID: team.OIDC.ClientID, ClientSecret: secret, Endpoint: found.Endpoint(), RedirectURL: p.Callback}}
	// Left to guess, the library would send a code or a refresh token a second time after any failure.
	c.oauth.Endpoint.AuthStyle = oauth2.AuthStyleInHeader
	if secret == "" || found.AuthMethods != nil && !slices.Contains(found.AuthMethods, "client_secret_basic") {
		c.oauth.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	c.oauth.Scopes = c.scopes()
	return exchange(ctx, c)
}

// scopes are those of the config, or else the usual ones, of which some providers refuse any that they do not list.
func (c connection) scopes() []string {
	scopes := slices.Clone(c.settings.Scopes)
	if scopes == nil {
		scopes = slices.DeleteFunc([]string{"email", "profile", "groups", oidc.ScopeOfflineAccess}, func(scope string) bool {
			return c.Scopes != nil && !slices.Contains(c.Scopes, scope)
		})
	}
	if !slices.Contains(scopes, oidc.ScopeOpenID) {
		scopes = slices.Insert(scopes, 0, oidc.ScopeOpenID)
	}
	return scopes
}

// An Attempt holds the secrets of one visit to the provider. The browser keeps it, sealed, until it comes back.
type Attempt struct {
	State, Nonce, Verifier string
	// AskConsent is set for a second visit, since some providers give a refresh token only after their consent page.
	AskConsent bool
}

// NewAttempt returns an attempt with fresh secrets.
func NewAttempt() Attempt {
	return Attempt{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()}
}

// Begin returns the address at the provider to which the browser is sent.
func (p *Provider) Begin(ctx context.Context, attempt Attempt) (address string, err error) {
	err = p.connect(ctx, func(_ context.Context, c connection) error {
		// Google knows no scope offline_access, and takes access_type in its place. Others ignore it.
		options := []oauth2.AuthCodeOption{oidc.Nonce(attempt.Nonce), oauth2.S256ChallengeOption(attempt.Verifier), oauth2.AccessTypeOffline}
		if attempt.AskConsent {
			options = append(options, oauth2.ApprovalForce)
		}
		address = c.oauth.AuthCodeURL(attempt.State, options...)
		return nil
	})
	return address, err
}

// Finish exchanges the code with which the browser came back. The error may hold the provider's own words.
func (p *Provider) Finish(ctx context.Context, attempt Attempt, code string) (account Account, err error) {
	err = p.connect(ctx, func(ctx context.Context, c connection) error {
		token, err := c.oauth.Exchange(ctx, code, oauth2.VerifierOption(attempt.Verifier))
		if err != nil {
			return err
		}
		idToken, err := c.verify(ctx, token)
		switch {
		case err != nil:
			return err
		case idToken == nil || idToken.Subject == "":
			return errors.New("the provider gave no ID token with a subject")
		case idToken.Nonce != attempt.Nonce:
			return errors.New("the ID token was made for another sign-in")
		}
		account = Account{Issuer: c.issuer, Subject: idToken.Subject, RefreshToken: token.RefreshToken}
		account.AskedOffline = c.settings.Scopes == nil || slices.Contains(c.settings.Scopes, oidc.ScopeOfflineAccess)
		return c.describe(ctx, &account, token, idToken)
	})
	return account, err
}

// Refresh brings an account up to date. Even with an error, the account may have a new refresh token.
func (p *Provider) Refresh(ctx context.Context, account *Account) error {
	return p.connect(ctx, func(ctx context.Context, c connection) error {
		if c.issuer != account.Issuer { // the token must not be sent to another provider
			return ErrNoProvider
		}
		token, err := c.oauth.TokenSource(ctx, &oauth2.Token{RefreshToken: account.RefreshToken}).Token()
		if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && slices.Contains(finalRefusals, refusal.ErrorCode) {
			return fmt.Errorf("%w: %w", errAccountEnded, err)
		} else if err != nil {
			return err
		}
		account.RefreshToken = token.RefreshToken
		idToken, err := c.verify(ctx, token)
		if err != nil {
			return err
		}
		if idToken != nil && idToken.Subject != account.Subject {
			return fmt.Errorf("%w: it now names another subject", errAccountEnded)
		}
		return c.describe(ctx, account, token, idToken)
	})
}

// finalRefusals are about the person. Any other error, such as a wrong client secret, counts as an outage.
var finalRefusals = []string{"invalid_grant", "access_denied", "interaction_required", "login_required", "consent_required"}

// verify returns nil if the answer has no ID token, which is allowed when it renews.
func (c connection) verify(ctx context.Context, token *oauth2.Token) (*oidc.IDToken, error) {
	raw, _ := token.Extra("id_token").(string)
	if raw == "" {
		return nil, nil
	}
	return c.Verifier(&oidc.Config{ClientID: c.settings.ClientID}).Verify(ctx, raw)
}
