package openapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/source"
	"github.com/vantage-mcp/vantage-mcp/internal/source/oauth"
	"github.com/vantage-mcp/vantage-mcp/internal/source/openapi/spec"
)

// A login is the OAuth tokens of an API at one address.
type login struct {
	*oauth.TokenSource
	resource oauth.Resource
	account  oauth.Account
	revision string // of a person's own login
}

func (a *API) oauthClient() oauth.Client {
	return oauth.Client{Account: a.Account(a.name, a.settings.Login), Settings: a.settings.OAuth, Network: a.Network}
}

// resourceOf returns what a token is for, with the description's addresses made absolute.
func (a *API) resourceOf(access *access, described spec.Login) oauth.Resource {
	base := &url.URL{Scheme: access.base.Scheme, Host: access.base.Host, Path: access.base.Path}
	absolute := func(reference string) string {
		address, err := base.Parse(reference)
		if reference == "" || err != nil {
			return ""
		}
		return address.String()
	}
	flow := described.ByUser
	// Apps that describe only the flow for users mostly take client credentials at the same address.
	if a.settings.OAuth.Grant == config.ClientCredentials {
		flow = spec.Flow{TokenURL: cmp.Or(described.ByClient.TokenURL, flow.TokenURL), Scopes: described.ByClient.Scopes}
	}
	return oauth.Resource{URL: strings.TrimRight(base.String(), "/"), Header: access.header, API: &oauth.APIDescription{
		AuthorizationURL: absolute(flow.AuthorizationURL), TokenURL: absolute(flow.TokenURL), DiscoveryURL: absolute(described.DiscoveryURL),
		Scopes: flow.Scopes, IsLocal: !a.settings.SpecIsURL(),
	}}
}

// loginFor keeps the tokens of each person and each address apart, so that none follows a description that names
// another server. It is nil if the resource is.
func (a *API) loginFor(principal catalog.Principal, resource *oauth.Resource) *login {
	if resource == nil {
		return nil
	}
	client := a.oauthClient()
	client.Account = client.Of(principal)
	next := &login{resource: *resource, account: client.Account}
	if client.Person != "" { // any other login makes the whole source anew when it changes
		next.revision = client.Revision()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if known := a.logins[client.Person]; known != nil && known.resource.URL == resource.URL && known.revision == next.revision {
		next.TokenSource = known.TokenSource
	} else {
		next.TokenSource, a.logins[client.Person] = oauth.NewTokenSource(client, a.Work), next
	}
	return next
}

// requireLogin makes sure of the caller's login on a team's hub, so that nobody is asked to approve a call that cannot run.
func (e *endpoint) requireLogin(ctx context.Context, caller *catalog.Caller) error {
	if e.settings.Login == "" {
		return nil
	}
	login := e.loginFor(caller.Principal, e.toolSet.loginResource)
	if _, err := login.Token(ctx, login.resource, ""); errors.Is(err, oauth.ErrLoginNeeded) {
		return e.loginFailure(ctx, login, err)
	}
	return nil // the call itself reports any other error
}

// send sends a request with the access token, and returns that token too. After a 401 it is sent once more with a
// new one. Without a login, the request goes as it is.
func (l *login) send(client *http.Client, request *http.Request) (response *http.Response, token string, err error) {
	if l == nil {
		response, err = client.Do(request)
		return response, "", err
	}
	response, err = l.Do(request.Context(), l.resource, func(current string) (*http.Response, error) {
		signed := request.Clone(request.Context())
		if token = current; token != "" {
			signed.Header.Set("Authorization", "Bearer "+token)
		}
		if request.GetBody != nil {
			signed.Body, _ = request.GetBody() // it reads from memory
		}
		return client.Do(signed)
	})
	return response, token, err
}

// loginFailure returns the error of a call that the app did not act on for want of a valid token.
func (e *endpoint) loginFailure(ctx context.Context, login *login, cause error) error {
	if !errors.Is(cause, oauth.ErrLoginNeeded) {
		return e.transportFailure(ctx, cause, false)
	}
	if e.settings.Login != config.EachLogin { // one person's login is no problem of the API's
		e.setProblem(&e.loginProblem, cause)
	}
	return login.account.Refusal("the API "+e.name, e.Secrets.Redact(cause.Error()))
}

// LoginTarget reads an API's description, and returns who logs in, and to what.
func LoginTarget(ctx context.Context, name string, settings config.API, options source.Options) (oauth.Client, oauth.Resource, error) {
	l := loader{API: newAPI(name, settings, options)}
	resource, err := l.loginResource(ctx)
	if err != nil {
		err = errors.New(l.Secrets.Redact(err.Error()))
	}
	return l.oauthClient(), resource, err
}

func (l *loader) loginResource(ctx context.Context) (resource oauth.Resource, err error) {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	if l.settings.SetsAuthorization() {
		return resource, errors.New("it has bearer, basic or an Authorization header, which a login would replace; remove that first")
	}
	if l.access, err = newAccess(l.settings, l.Secrets, true); err != nil {
		return resource, err
	}
	input, err := (&reader{loader: l, revision: revision{}}).readMain(ctx)
	if err != nil {
		// The description may itself be behind the login, if the settings say all that it would.
		if l.access.base != nil && l.settings.OAuth.Issuer+l.settings.OAuth.TokenURL != "" {
			return l.resourceOf(l.access, spec.Login{}), nil
		}
		return resource, fmt.Errorf("cannot read its description: %w; if that needs the login, set base_url and oauth.issuer", err)
	}
	description, err := spec.Convert(ctx, input, l.access.convertOptions)
	if err != nil {
		return resource, fmt.Errorf("cannot use its description: %w", err)
	}
	access, err := l.access.withDescription(description)
	if err != nil {
		return resource, err
	}
	return l.resourceOf(access, description.Login), nil
}
