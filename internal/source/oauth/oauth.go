// Package oauth logs in to hosted MCP servers and OpenAPI apps, and keeps the login alive.
//
// [Login.Run] is the owner's part, in a browser. It stores the tokens among the secrets, from which the hub's
// [TokenSource] hands them out and renews them. The two meet only in that store, under one lock for each source.
// With the client credentials grant there is no login, and the TokenSource asks for tokens by itself.
//
// The flow is written here and not left to the MCP SDK, which refuses the metadata of several large providers.
package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
	"golang.org/x/oauth2"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/network"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

const (
	loginVersion = 1
	// requestTimeout bounds each request to an authorization server.
	requestTimeout = 30 * time.Second
	// renewalPause follows a renewal that failed while the token still works.
	renewalPause = 10 * time.Second
)

// ErrLoginNeeded is wrapped by every error that only a new login mends.
var ErrLoginNeeded = errors.New("it needs a login")

// A storedLogin is what a login leaves in the secret store.
type storedLogin struct {
	Version int `json:"version"`
	// URL is the only address that is ever given the access token.
	URL          string           `json:"server"`
	Resource     string           `json:"resource"`
	TokenURL     string           `json:"token_url"`
	ClientID     string           `json:"client_id"`
	ClientSecret string           `json:"client_secret,omitzero"`
	AuthStyle    oauth2.AuthStyle `json:"auth_style"`
	// Scopes are those that were asked for, and those that the server has missed since.
	Scopes []string `json:"scopes,omitzero"`

	AccessToken  string    `json:"access_token,omitzero"`
	RefreshToken string    `json:"refresh_token,omitzero"`
	RenewAt      time.Time `json:"renew_at,omitzero"`
	Expiry       time.Time `json:"expiry,omitzero"`
}

// setToken keeps times without their monotonic reading, which stands still while a machine sleeps.
func (g *storedLogin) setToken(token *oauth2.Token) {
	g.AccessToken, g.RefreshToken, g.Expiry, g.RenewAt = token.AccessToken, token.RefreshToken, token.Expiry.Round(0), time.Time{}
	if !g.Expiry.IsZero() {
		g.RenewAt = g.Expiry.Add(-min(time.Minute, time.Until(g.Expiry)/4))
	}
}

func passed(moment time.Time) bool { return !moment.IsZero() && !time.Now().Before(moment) }

// A Client is the hub as the OAuth client of one source.
type Client struct {
	Account
	Settings config.OAuth
	Network  network.Network
}

// A Resource is what a token is for: an MCP server, or an API.
type Resource struct {
	// URL is the server's address or the API's base address, with its secrets filled in.
	URL string
	// Header has the owner's headers, which a server may want even before it says where to log in.
	Header http.Header
	// API is nil for an MCP server.
	API *APIDescription
}

// An APIDescription is what an OpenAPI description says of the login. Any of it may be missing.
type APIDescription struct {
	AuthorizationURL, TokenURL string
	// DiscoveryURL is the openIdConnectUrl or oauth2MetadataUrl.
	DiscoveryURL string
	Scopes       []string
	// IsLocal means that the description is the owner's file, and so may say where the client's secret goes.
	IsLocal bool
}

// credentials returns the app that the owner has registered. Its id is empty if there is none.
func (c Client) credentials() (id, secret string, err error) {
	id, idErr := c.Secrets.Expand(c.Settings.ClientID)
	secret, err = c.Secrets.Expand(c.Settings.ClientSecret)
	c.Secrets.Learn(secret)
	return id, secret, cmp.Or(idErr, err)
}

// An Account is where the login of one source is stored.
type Account struct {
	Home    home.Dir
	Secrets *secrets.Store
	Name    string // of the source
	// Project is nil unless the server is a project's own.
	Project *catalog.Project
}

func (a Account) key() string { return strings.ToLower(catalog.SourceKey(a.Name, a.Project)) }

// secretName has a space, so no ${secret:NAME} can hand the login to another server.
func (a Account) secretName() string { return "login " + a.key() }

// Revision is empty without a login. It changes with each new one, but not when tokens are renewed.
func (a Account) Revision() string { return a.Secrets.Revision(a.secretName()) }

// InKeychain reports whether the keychain guards the login.
func (a Account) InKeychain() bool { return a.Secrets.InKeychain(a.secretName()) }

// Forget deletes the login, and reports whether there was one.
func (a Account) Forget(ctx context.Context) (existed bool, err error) {
	if a.Revision() == "" {
		return false, nil
	}
	return true, a.locked(ctx, func() error { return a.Secrets.Delete(a.secretName()) })
}

// locked keeps a refresh token from being spent twice, which ends the whole grant at many servers.
func (a Account) locked(ctx context.Context, do func() error) error {
	if err := os.MkdirAll(a.Home.Path("logins"), 0o700); err != nil {
		return err
	}
	lock := flock.New(a.Home.Path("logins", a.key()+".lock"))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	return do()
}

// load returns the stored text and its login, which is empty unless it is for that address.
func (a Account) load(server string) (text string, stored storedLogin, err error) {
	if text, err = a.Secrets.Get(a.secretName()); errors.Is(err, secrets.ErrNotSet) {
		return "", storedLogin{}, nil
	} else if err != nil {
		return "", storedLogin{}, err
	}
	if json.Unmarshal([]byte(text), &stored) != nil || stored.Version != loginVersion {
		return text, storedLogin{}, a.loginNeeded("the stored login cannot be read by this version")
	}
	if stored.URL != server {
		return text, storedLogin{}, nil
	}
	a.learn(stored)
	return text, stored, nil
}

func (a Account) learn(g storedLogin) {
	for _, secret := range []string{g.AccessToken, g.RefreshToken, g.ClientSecret} {
		a.Secrets.Learn(secret)
	}
}

func (a Account) loginNeeded(why string) error {
	return fmt.Errorf("%w (%s): run `vantage-mcp login %s`", ErrLoginNeeded, why, a.Name)
}
