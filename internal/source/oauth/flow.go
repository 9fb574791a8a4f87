package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/system/buildinfo"
)

const offlineAccess = "offline_access"

// A flow is a login that is under way, by the authorization code grant with PKCE. It has one or more rounds:
// [Client.nextPage] begins one, and [Client.advance] ends it. It can be stored as JSON in between.
type flow struct {
	Login            storedLogin
	AuthorizationURL string
	Issuer           string
	SendsIssuer      bool
	PublicOnly       bool // the authorization server may not be at a private address
	Redirect         string

	// Extra has the parameters by which one round differs from another.
	Extra           url.Values
	PromptIsSettled bool
	State, Verifier string
}

// newFlow finds the authorization server. The flow still lacks its redirect address and its client.
func (c Client) newFlow(ctx context.Context, resource Resource) (*flow, discovery, error) {
	if c.Settings.Grant == config.ClientCredentials {
		return nil, discovery{}, errors.New("it needs no login, as the hub gets its tokens with the client's id and secret")
	}
	found, err := c.discover(ctx, resource)
	if err == nil {
		err = c.checkPage(resource, found)
	}
	if err != nil {
		return nil, found, err
	}
	f := &flow{
		Login: storedLogin{
			Version: loginVersion, URL: resource.URL, Resource: found.resource, TokenURL: found.tokenURL, AuthStyle: found.authStyle,
			Scopes: c.scopesToAskFor(ctx, resource, found),
		},
		AuthorizationURL: found.authorizationURL, Issuer: found.issuer, SendsIssuer: found.sendsIssuer, PublicOnly: found.publicOnly,
		// Google and Dropbox give a refresh token only with these parameters, which all others must ignore.
		Extra: url.Values{"access_type": {"offline"}, "token_access_type": {"offline"}},
	}
	// OpenID Connect lets a provider drop offline_access unless prompt=consent is sent, but at Entra that locks out every
	// user who may not give consent. So it is sent at once only to Google, and to providers that follow the standards
	// as far as RFC 9207. Others get it in a second round, if the first shows that they need it.
	if f.wantsOffline() && f.SendsIssuer || originOf(f.AuthorizationURL) == "https://accounts.google.com" {
		f.Extra.Set("prompt", "consent")
	}
	_, f.PromptIsSettled = c.Settings.Parameters["prompt"]
	return f, found, nil
}

func (f *flow) wantsOffline() bool { return slices.Contains(f.Login.Scopes, offlineAccess) }

func (c Client) checkPage(resource Resource, found discovery) error {
	if found.authorizationURL == "" {
		return errors.New(`it names no page to log in at; set oauth.authorization_url, or oauth.grant = "client_credentials" for an app without users`)
	} else if !isSafe(found.authorizationURL) { // the system would open any kind of address
		return errors.New("its authorization page is not an https address")
	}
	// A description from the network could pair a provider's real page with a token endpoint that keeps the code.
	page, endpoint := originOf(found.authorizationURL), originOf(found.tokenURL)
	if resource.API != nil && !c.ownerChoseTokenURL(resource) && endpoint != page && endpoint != originOf(resource.URL) && originOf(found.issuer) != page {
		return fmt.Errorf("its description wants the login sent to another host than that of the login page; if that is right, set oauth.token_url = %.200q", found.tokenURL)
	}
	return nil
}

func (c Client) scopesToAskFor(ctx context.Context, resource Resource, found discovery) []string {
	scopes := found.scopes
	if c.Settings.Scopes == nil {
		text, _ := c.store().read(ctx) // a login that cannot be read is replaced
		previous, _ := c.decode(text, resource.URL)
		scopes = union(scopes, previous.Scopes)
	}
	if found.offersOfflineAccess && !slices.Contains(scopes, offlineAccess) {
		scopes = append(slices.Clip(scopes), offlineAccess)
	}
	return scopes
}

// identify uses the app that the owner has registered, or else registers one of that application type.
func (c Client) identify(ctx context.Context, f *flow, found discovery, applicationType string) (err error) {
	if c.Settings.ClientID != "" {
		f.Login.ClientID, f.Login.ClientSecret, err = c.credentials()
		return err
	}
	if !isSafe(found.registrationURL) {
		return errors.New("its authorization server does not let a client register itself")
	}
	registered, err := oauthex.RegisterClient(ctx, found.registrationURL, &oauthex.ClientRegistrationMetadata{
		ClientName: buildinfo.Name, ApplicationType: applicationType, RedirectURIs: []string{f.Redirect}, TokenEndpointAuthMethod: "none",
		GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
	}, found.client)
	if err != nil {
		return fmt.Errorf("cannot register with its authorization server: %w", err)
	}
	f.Login.ClientID, f.Login.ClientSecret = registered.ClientID, registered.ClientSecret
	if method := registered.TokenEndpointAuthMethod; method == "none" {
		f.Login.ClientSecret = ""
	} else if method != "" {
		f.Login.AuthStyle = authStyleOf(method)
	}
	c.learnSecret("registration", registered.ClientSecret)
	return nil
}

// nextPage begins a round, and returns the page that the browser must open.
func (c Client) nextPage(f *flow) string {
	f.State, f.Verifier = rand.Text(), oauth2.GenerateVerifier()
	page, _ := url.Parse(f.AuthorizationURL) // isSafe has parsed it
	query := page.Query()
	maps.Copy(query, f.Extra)
	c.addParameters(query)
	for name, value := range map[string]string{
		"response_type": "code", "client_id": f.Login.ClientID, "redirect_uri": f.Redirect, "state": f.State, "scope": strings.Join(f.Login.Scopes, " "),
		"code_challenge": oauth2.S256ChallengeFromVerifier(f.Verifier), "code_challenge_method": "S256", "resource": f.Login.Resource,
	} {
		if value != "" {
			query.Set(name, value)
		}
	}
	page.RawQuery = query.Encode()
	return page.String()
}

// advance ends a round with the answer that has its state. Unless the login is then done, the answer has shown
// that the authorization server wants something else, and another round must follow.
func (c Client) advance(ctx context.Context, f *flow, answer url.Values) (done bool, err error) {
	token, err := c.exchange(ctx, f, answer)
	// The resource parameter keeps a server from getting a token that is meant for another. It is dropped only for
	// an app that the owner has registered, since that choice of authorization server was the owner's own.
	isOwnApp := c.Settings.ClientID != "" && !strings.HasPrefix(f.Login.ClientID, "https://")
	switch {
	case err == nil:
	case f.Login.AccessToken != "": // this round was only for a refresh token
		return true, context.Cause(ctx)
	case f.Extra.Has("prompt") && !f.PromptIsSettled && isConsentRefused(err):
		f.Extra.Del("prompt")
		f.PromptIsSettled = true
		return false, nil
	case isResourceRefused(err) && f.Login.Resource != "" && c.Settings.Resource == nil && isOwnApp:
		f.Login.Resource = ""
		return false, nil
	default:
		return false, describeRefusal(err)
	}
	f.Login.setToken(token)
	granted, _ := token.Extra("scope").(string)
	if token.RefreshToken == "" && f.wantsOffline() && !strings.Contains(granted, offlineAccess) && !f.PromptIsSettled && !f.Extra.Has("prompt") {
		f.Extra.Set("prompt", "consent")
		return false, nil
	}
	return true, nil
}

func (c Client) exchange(ctx context.Context, f *flow, answer url.Values) (*oauth2.Token, error) {
	if answer.Get("code") == "" {
		return nil, &oauth2.RetrieveError{ErrorCode: cmp.Or(answer.Get("error"), "no code"), ErrorDescription: answer.Get("error_description")}
	}
	if err := (authorizationServer{issuer: f.Issuer, sendsIssuer: f.SendsIssuer}).checkIssuer(answer.Get("iss")); err != nil {
		return nil, err
	}
	return f.Login.requestToken(ctx, c.newClient(f.PublicOnly), url.Values{
		"grant_type": {"authorization_code"}, "code": {answer.Get("code")}, "code_verifier": {f.Verifier}, "redirect_uri": {f.Redirect},
	})
}

// isConsentRefused tells a user who may not consent from one who has declined.
func isConsentRefused(err error) bool {
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	return ok && (refusal.ErrorCode == "consent_required" || strings.Contains(strings.ToLower(refusal.ErrorDescription), "admin"))
}

func (c Client) storeLogin(ctx context.Context, f *flow) error {
	encoded, err := json.Marshal(f.Login)
	if err != nil {
		return err
	}
	return c.store().replace(ctx, string(encoded))
}
