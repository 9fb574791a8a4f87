package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/system/buildinfo"
)

// A Login is one visit to an authorization server. The SDK does the discovery, registration, PKCE and issuer checks.
type Login struct {
	Account
	Settings config.Server
	// Show gets the page that the owner must open.
	Show func(page string)
	// Pasted, if set, has a line with the address at which a browser on another machine ended.
	Pasted io.Reader
	// Mispasted is called for any other line, with how that address begins.
	Mispasted func(callback string)
}

// Run returns once the grant is stored. Until then an earlier login stays as it was.
func (l Login) Run(ctx context.Context) error {
	address, err := l.Secrets.Expand(l.Settings.URL)
	if err != nil {
		return err
	}
	server, header, err := l.target(address)
	if err != nil {
		return err
	}
	found, err := discover(ctx, server, header)
	if err != nil {
		return err
	}
	back, err := listenForCallback(l.Settings.OAuth.CallbackPort)
	if err != nil {
		return err
	}
	defer back.close()

	_, previous, _ := l.load(address) // a login that cannot be read is replaced
	granted := storedLogin{Version: loginVersion, Server: address}
	settings := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL: back.address, RequestRefreshToken: true, AcceptUnadvertisedIss: true, Client: found.client,
		ScopeFilter: func(discovered []string) []string {
			if l.Settings.OAuth.Scopes != nil {
				return l.Settings.OAuth.Scopes
			}
			return union(discovered, previous.Scopes)
		},
		AuthorizationCodeFetcher: func(ctx context.Context, arguments *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			return l.visit(ctx, arguments.URL, back, &granted)
		},
		NewTokenSource: func(_ context.Context, client *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			granted.ClientID, granted.ClientSecret, granted.Scopes = client.ClientID, client.ClientSecret, client.Scopes
			granted.TokenURL, granted.AuthStyle = client.Endpoint.TokenURL, client.Endpoint.AuthStyle
			granted.setToken(token)
			return oauth2.StaticTokenSource(token), nil
		},
	}
	if err := l.identify(settings); err != nil {
		return err
	}
	handler, err := auth.NewAuthorizationCodeHandler(settings)
	if err == nil {
		err = handler.Authorize(ctx, &http.Request{URL: found.resource}, found.challenge()) //nolint:bodyclose // it has none
	}
	if err != nil {
		if settings.PreregisteredClient == nil && strings.Contains(err.Error(), "regist") {
			return fmt.Errorf("%w\nRegister an app there with the redirect address http://127.0.0.1:PORT/callback, and add to [servers.%s]:\n"+
				`  oauth = { client_id = "ID", callback_port = PORT }`, err, l.Name)
		}
		return err
	}
	encoded, err := json.Marshal(granted)
	if err != nil {
		return err
	}
	return l.locked(ctx, func() error {
		_, err := l.Secrets.Set(l.secretName(), string(encoded))
		return err
	})
}

func (l Login) target(address string) (server *url.URL, header http.Header, err error) {
	headers, err := l.Secrets.ExpandAll(l.Settings.Headers)
	if err != nil {
		return nil, nil, err
	}
	header = http.Header{}
	for name, value := range headers {
		header.Set(name, value)
	}
	switch server, err = url.Parse(address); {
	case address == "":
		err = errors.New("it is a command, and only a server with a url has a login")
	case err != nil:
		err = errors.New("its url is not an address")
	case header.Get("Authorization") != "":
		err = errors.New("its headers set Authorization, which a login would replace; remove that header first")
	case !isSafe(server):
		err = errors.New("its url is plain http, over which anyone on the network could read the token; use https")
	}
	return server, header, err
}

// identify uses the app that the owner registered, or else registers one.
func (l Login) identify(settings *auth.AuthorizationCodeHandlerConfig) error {
	app := l.Settings.OAuth
	if app.ClientID == "" {
		settings.DynamicClientRegistrationConfig = &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: buildinfo.Name, RedirectURIs: []string{settings.RedirectURL}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		}}
		return nil
	}
	id, idErr := l.Secrets.Expand(app.ClientID)
	secret, secretErr := l.Secrets.Expand(app.ClientSecret)
	if settings.PreregisteredClient = (&oauthex.ClientCredentials{ClientID: id}); secret != "" {
		l.Secrets.Learn(secret)
		settings.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: secret}
	}
	return cmp.Or(idErr, secretErr)
}

// visit sends the owner to the authorization page, and waits for its answer.
func (l Login) visit(ctx context.Context, address string, back *callback, granted *storedLogin) (*auth.AuthorizationResult, error) {
	page, err := url.Parse(address)
	if err != nil || !isSafe(page) { // the system would open any kind of address
		return nil, errors.New("its authorization page is not an https address")
	}
	query := page.Query()
	if slices.Contains(strings.Fields(query.Get("scope")), "offline_access") {
		query.Set("prompt", "consent") // OpenID Connect gives no refresh token without it
		page.RawQuery = query.Encode()
	}
	granted.Resource = query.Get("resource")
	back.expect(query.Get("state"), l.Pasted, l.Mispasted)
	l.Show(page.String())
	select {
	case answer := <-back.answers:
		if answer.Get("code") == "" {
			return nil, fmt.Errorf("the authorization server answered %.100q %.300q", answer.Get("error"), answer.Get("error_description"))
		}
		return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
