package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/system/buildinfo"
)

const offlineAccess = "offline_access"

// A Login is the owner's visit to an authorization server, by the authorization code grant with PKCE.
type Login struct {
	Client
	Resource Resource
	// Show gets a page that the owner must open.
	Show func(page string)
	// Advise gets what the owner should know besides.
	Advise func(advice string)
	// Pasted, if set, has a line with the address at which a browser on another machine ended.
	Pasted io.Reader
	// Mispasted is called for any other line, with how that address begins.
	Mispasted func(callback string)
}

// A flow is a Login that is under way.
type flow struct {
	Login
	discovery
	callback *callback
	login    storedLogin
	browser  chan<- string // takes the next page, if a browser waits at the callback
	pasting  sync.Once
}

// Run returns once the login is stored. Until then an earlier login stays as it was.
func (l Login) Run(ctx context.Context) error {
	if l.Settings.Grant == config.ClientCredentials {
		return errors.New("it needs no login, as the hub gets its tokens with the client's id and secret")
	}
	found, err := l.discover(ctx, l.Resource)
	if err != nil {
		return err
	}
	if found.authorizationURL == "" {
		return errors.New(`it names no page to log in at; set oauth.authorization_url, or oauth.grant = "client_credentials" for an app without users`)
	} else if !isSafe(found.authorizationURL) { // the system would open any kind of address
		return errors.New("its authorization page is not an https address")
	}
	// A description from the network could pair a provider's real page with a token endpoint that keeps the code.
	page, endpoint := originOf(found.authorizationURL), originOf(found.tokenURL)
	if l.Resource.API != nil && !l.ownerChoseTokenURL(l.Resource) && endpoint != page && endpoint != originOf(l.Resource.URL) && originOf(found.issuer) != page {
		return fmt.Errorf("its description wants the login sent to another host than that of the login page; if that is right, set oauth.token_url = %.200q", found.tokenURL)
	}
	f := &flow{Login: l, discovery: found, login: storedLogin{
		Version: loginVersion, URL: l.Resource.URL, Resource: found.resource, TokenURL: found.tokenURL, AuthStyle: found.authStyle, Scopes: l.scopesToAskFor(found),
	}}
	if f.callback, err = listenForCallback(l.Settings); err != nil {
		return err
	}
	defer f.callback.close()
	if err := f.identifyClient(ctx); err != nil {
		return err
	}
	token, err := f.obtainToken(ctx)
	if err != nil {
		return err
	}
	f.login.setToken(token)
	if token.RefreshToken == "" && !token.Expiry.IsZero() {
		l.Advise(`The authorization server gave no refresh token, so this login ends at ` + token.Expiry.Format("15:04 on 2 January") + `. ` +
			`Some give one only with "offline_access" among oauth.scopes, or with oauth.parameters = { prompt = "consent" }.`)
	}
	encoded, err := json.Marshal(f.login)
	if err != nil {
		return err
	}
	return l.locked(ctx, func() error {
		_, err := l.Secrets.Set(l.secretName(), string(encoded))
		return err
	})
}

func (l Login) scopesToAskFor(found discovery) []string {
	scopes := found.scopes
	if l.Settings.Scopes == nil {
		_, previous, _ := l.load(l.Resource.URL) // a login that cannot be read is replaced
		scopes = union(scopes, previous.Scopes)
	}
	if found.offersOfflineAccess && !slices.Contains(scopes, offlineAccess) {
		scopes = append(slices.Clip(scopes), offlineAccess)
	}
	return scopes
}

// identifyClient uses the app that the owner has registered, or else registers one.
func (f *flow) identifyClient(ctx context.Context) (err error) {
	if f.Settings.ClientID != "" {
		// An authorization server shows a wrong redirect address only in the browser.
		f.Advise(fmt.Sprintf("The app must allow the redirect address %s. If it has another, as those of Slack and Salesforce "+
			"have one with localhost, set oauth.callback_url to that.", f.callback.address))
		f.login.ClientID, f.login.ClientSecret, err = f.credentials()
		return err
	}
	err = f.register(ctx)
	if refusal, ok := errors.AsType[*oauthex.ClientRegistrationError](err); ok && f.Settings.CallbackURL == "" && strings.Contains(refusal.Error(), "redirect") {
		f.callback.address.Host = "localhost:" + f.callback.address.Port() // some allow plain http only under this name
		err = f.register(ctx)
	}
	if err != nil {
		return fmt.Errorf("%.500w\nRegister an app there with the redirect address http://127.0.0.1:PORT/callback, and add to the table of %s in config.toml:\n"+
			`  oauth = { client_id = "ID", callback_port = PORT }`, err, f.Name)
	}
	return nil
}

func (f *flow) register(ctx context.Context) error {
	if !isSafe(f.registrationURL) {
		return errors.New("its authorization server does not let a client register itself")
	}
	registered, err := oauthex.RegisterClient(ctx, f.registrationURL, &oauthex.ClientRegistrationMetadata{
		ClientName: buildinfo.Name, ApplicationType: "native", RedirectURIs: []string{f.callback.address.String()}, TokenEndpointAuthMethod: "none",
		GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
	}, f.client)
	if err != nil {
		return fmt.Errorf("cannot register with its authorization server: %w", err)
	}
	f.login.ClientID, f.login.ClientSecret = registered.ClientID, registered.ClientSecret
	if method := registered.TokenEndpointAuthMethod; method == "none" {
		f.login.ClientSecret = ""
	} else if method != "" {
		f.login.AuthStyle = authStyleOf(method)
	}
	f.Secrets.Learn(registered.ClientSecret)
	return nil
}

// obtainToken sends the owner to the authorization server, and again where the answer shows that it wants something else.
func (f *flow) obtainToken(ctx context.Context) (*oauth2.Token, error) {
	// Google and Dropbox give a refresh token only with these parameters, which all others must ignore.
	extra := url.Values{"access_type": {"offline"}, "token_access_type": {"offline"}}
	// OpenID Connect lets a provider drop offline_access unless prompt=consent is sent, but at Entra that locks out every
	// user who may not give consent. So it is sent at once only to Google, and to providers that follow the standards
	// as far as RFC 9207. Others get it in a second round, if the first shows that they need it.
	wantsOffline := slices.Contains(f.login.Scopes, offlineAccess)
	if wantsOffline && f.sendsIssuer || originOf(f.authorizationURL) == "https://accounts.google.com" {
		extra.Set("prompt", "consent")
	}
	_, promptIsSettled := f.Settings.Parameters["prompt"]
	token, err := f.authorize(ctx, extra)
	if extra.Has("prompt") && !promptIsSettled && isConsentRefused(err) {
		extra.Del("prompt")
		promptIsSettled = true
		token, err = f.authorize(ctx, extra)
	}
	// The resource parameter keeps a server from getting a token that is meant for another. It is dropped only for
	// an app that the owner has registered, since that choice of authorization server was the owner's own.
	isOwnApp := f.Settings.ClientID != "" && !strings.HasPrefix(f.login.ClientID, "https://")
	if isResourceRefused(err) && f.login.Resource != "" && f.Settings.Resource == nil && isOwnApp {
		f.login.Resource = ""
		token, err = f.authorize(ctx, extra)
	}
	if err != nil {
		return nil, describeRefusal(err)
	}
	granted, _ := token.Extra("scope").(string)
	if token.RefreshToken == "" && wantsOffline && !strings.Contains(granted, offlineAccess) && !promptIsSettled && !extra.Has("prompt") {
		extra.Set("prompt", "consent")
		if lasting, err := f.authorize(ctx, extra); err == nil || ctx.Err() != nil {
			return lasting, err
		}
	}
	return token, nil
}

// isConsentRefused tells a user who may not consent from one who has declined.
func isConsentRefused(err error) bool {
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	return ok && (refusal.ErrorCode == "consent_required" || strings.Contains(strings.ToLower(refusal.ErrorDescription), "admin"))
}

// authorize is one round: a page in the browser, its answer, and the exchange of the code for a token.
func (f *flow) authorize(ctx context.Context, extra url.Values) (*oauth2.Token, error) {
	state, verifier, redirect := rand.Text(), oauth2.GenerateVerifier(), f.callback.address.String()
	page, _ := url.Parse(f.authorizationURL) // isSafe has parsed it
	query := page.Query()
	maps.Copy(query, extra)
	f.addParameters(query)
	for name, value := range map[string]string{
		"response_type": "code", "client_id": f.login.ClientID, "redirect_uri": redirect, "state": state, "scope": strings.Join(f.login.Scopes, " "),
		"code_challenge": oauth2.S256ChallengeFromVerifier(verifier), "code_challenge_method": "S256", "resource": f.login.Resource,
	} {
		if value != "" {
			query.Set(name, value)
		}
	}
	page.RawQuery = query.Encode()
	given, err := f.visit(ctx, page.String(), state)
	if err != nil {
		return nil, err
	}
	if given.Get("code") == "" {
		return nil, &oauth2.RetrieveError{ErrorCode: cmp.Or(given.Get("error"), "no code"), ErrorDescription: given.Get("error_description")}
	}
	if err := f.checkIssuer(given.Get("iss")); err != nil {
		return nil, err
	}
	return f.login.requestToken(ctx, f.client, url.Values{
		"grant_type": {"authorization_code"}, "code": {given.Get("code")}, "code_verifier": {verifier}, "redirect_uri": {redirect},
	})
}

// visit leads the browser to a page, and waits for its answer.
func (f *flow) visit(ctx context.Context, page, state string) (answer, error) {
	f.callback.state.Store(&state)
	if f.Pasted != nil {
		f.pasting.Do(func() { go f.callback.readPasted(f.Pasted, f.Mispasted) })
	}
	if f.browser != nil {
		f.browser <- page
	} else {
		f.Show(page)
	}
	select {
	case given := <-f.callback.answers:
		f.browser = given.next
		return given, nil
	case <-ctx.Done():
		return answer{}, context.Cause(ctx)
	}
}
