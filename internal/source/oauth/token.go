package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/vantage-mcp/vantage-mcp/internal/system/webclient"
)

// requestToken makes a request of any grant type to the login's token endpoint. It uses the library's client
// credentials flow for all of them, because only that one can add the resource parameter to a renewal.
func (l *storedLogin) requestToken(ctx context.Context, client *http.Client, form url.Values) (*oauth2.Token, error) {
	request := clientcredentials.Config{ClientID: l.ClientID, ClientSecret: l.ClientSecret, TokenURL: l.TokenURL, AuthStyle: l.AuthStyle, EndpointParams: form}
	if l.ClientSecret == "" {
		request.AuthStyle = oauth2.AuthStyleInParams
	}
	if l.Resource != "" {
		form.Set("resource", l.Resource)
	}
	ctx = context.WithValue(ctx, oauth2.HTTPClient, client)
	token, err := request.Token(ctx)
	// A renewal keeps the audience of its login, so nothing is lost if it is repeated without the resource.
	if form.Has("refresh_token") && l.Resource != "" && isResourceRefused(err) {
		form.Del("resource")
		if token, err = request.Token(ctx); err == nil {
			l.Resource = ""
		}
	}
	return token, webclient.Cause(err)
}

// isResourceRefused recognises RFC 8707's error, and those of Entra and Cognito, which name the parameter.
func isResourceRefused(err error) bool {
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return false
	}
	return refusal.ErrorCode == "invalid_target" || refusal.ErrorCode == "invalid_resource" ||
		refusal.ErrorCode == "invalid_request" && strings.Contains(strings.ToLower(refusal.ErrorDescription), "resource")
}

// describeRefusal leaves out the body of the answer, which the library would quote in full.
func describeRefusal(err error) error {
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case !ok:
		return err
	case refusal.ErrorCode == "":
		return fmt.Errorf("the authorization server answered HTTP %s", refusal.Response.Status)
	case isResourceRefused(err):
		return fmt.Errorf(`the authorization server answered %.100q %.300q; set oauth.resource to the value that it expects, or to "" to send none`,
			refusal.ErrorCode, refusal.ErrorDescription)
	}
	return fmt.Errorf("the authorization server answered %.100q %.300q", refusal.ErrorCode, refusal.ErrorDescription)
}

// addParameters applies the owner's oauth.parameters.
func (c Client) addParameters(form url.Values) {
	for name, value := range c.Settings.Parameters {
		if form.Set(name, value); value == "" {
			form.Del(name)
		}
	}
}

// requestAsClient gets a token by the client credentials grant. It is kept in memory only, as another is always to be had.
func (ts *TokenSource) requestAsClient(resource Resource, rejected string) error {
	if ts.hasUsableToken(rejected) && !passed(ts.login.RenewAt) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	if ts.login.URL != resource.URL {
		login, err := ts.client.clientLogin(ctx, resource)
		if err != nil {
			return err
		}
		ts.loaded, ts.login = true, login
	}
	request := func() (*oauth2.Token, error) {
		form := url.Values{}
		if len(ts.login.Scopes) > 0 {
			form.Set("scope", strings.Join(ts.login.Scopes, " "))
		}
		ts.client.addParameters(form)
		return ts.login.requestToken(ctx, ts.client.newClient(false), form)
	}
	token, err := request()
	if isResourceRefused(err) && ts.login.Resource != "" && ts.client.Settings.Resource == nil {
		ts.login.Resource = ""
		token, err = request()
	}
	switch {
	case err == nil:
		ts.rotateSecrets(ts.login.AccessToken)
		ts.login.setToken(token)
		ts.client.learn(ts.login)
	case ts.hasUsableToken(rejected):
		ts.retryAt = time.Now().Add(renewalPause)
	default:
		return fmt.Errorf("it has no token, as %w; check its oauth settings", describeRefusal(err))
	}
	return nil
}

// ownerChoseTokenURL reports whether the token endpoint follows from the owner's settings or from the owner's file.
func (c Client) ownerChoseTokenURL(resource Resource) bool {
	return c.Settings.TokenURL != "" || c.Settings.Issuer != "" || resource.API != nil && resource.API.IsLocal
}

// clientLogin finds where the client's secret may go. Nobody watches this happen, so a server or a description
// from the network cannot send the secret to another origin than its own.
func (c Client) clientLogin(ctx context.Context, resource Resource) (storedLogin, error) {
	found, err := c.discover(ctx, resource)
	if err != nil {
		return storedLogin{}, err
	}
	if !c.ownerChoseTokenURL(resource) && originOf(found.tokenURL) != originOf(resource.URL) {
		return storedLogin{}, fmt.Errorf("it wants the client's secret sent to another host; if that is right, set oauth.token_url = %.200q", found.tokenURL)
	}
	login := storedLogin{URL: resource.URL, Resource: found.resource, TokenURL: found.tokenURL, AuthStyle: found.authStyle, Scopes: found.scopes}
	login.ClientID, login.ClientSecret, err = c.credentials()
	return login, err
}
