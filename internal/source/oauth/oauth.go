// Package oauth logs in to hosted MCP servers and OpenAPI apps, and keeps the login alive.
//
// [Login.Run] leads the owner's browser through a login (flow.go), and [TeamLogin] does that on a team's hub. The tokens
// go to the store of an [Account], which is the home's secrets or the team's database. From there a [TokenSource]
// hands them out and renews them.
// With the client credentials grant there is no login, and the TokenSource asks for tokens by itself.
//
// The flow is written here and not left to the MCP SDK, which refuses the metadata of several large providers.
package oauth

import (
	"cmp"
	"errors"
	"net/http"
	"time"

	"golang.org/x/oauth2"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/system/network"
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
