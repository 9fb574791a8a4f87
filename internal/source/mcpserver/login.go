package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source"
	"github.com/vantage-mcp/vantage-mcp/internal/source/oauth"
)

// do sends a request with the login's token, if there is one.
func (t *httpTransport) do(ctx context.Context, method string, body []byte, header http.Header) (*http.Response, error) {
	if t.tokens == nil {
		return t.doWith(ctx, method, body, header, "")
	}
	response, err := t.tokens.Do(ctx, t.resource, func(token string) (*http.Response, error) { return t.doWith(ctx, method, body, header, token) })
	if noToken, ok := errors.AsType[oauth.NoTokenError](err); ok {
		return nil, t.drainWithoutToken(ctx, noToken.Err)
	}
	return response, err
}

// drainWithoutToken closes a session for which no token can be had, so that status shows the cause.
func (t *httpTransport) drainWithoutToken(ctx context.Context, cause error) error {
	if ctx.Err() == nil {
		t.session.drain(cause)
	}
	return fmt.Errorf("%w: %w", errNotTaken, cause)
}

// loginProblem is nil unless a refusal is about the login.
func (t *httpTransport) loginProblem(ctx context.Context, response *http.Response) error {
	if t.tokens == nil {
		return nil
	}
	switch problem := t.tokens.Explain(ctx, t.resource, response); {
	case problem == nil:
		return nil
	case response.StatusCode == http.StatusForbidden: // its other tools still work
		t.session.wantsLogin.Store(&problem)
		return fmt.Errorf("%w: %w", errNotTaken, problem)
	default:
		return t.drainWithoutToken(ctx, problem)
	}
}

func (inst *instance) account() oauth.Account {
	return inst.Account(inst.name, inst.settings.Login).Of(inst.person)
}

// LoginTarget returns who logs in to a hosted server, and to what.
func LoginTarget(name string, settings config.Server, options source.Options) (oauth.Client, oauth.Resource, error) {
	resource, err := Resource(settings, options.Secrets)
	return oauth.Client{Account: options.Account(name, settings.Login), Settings: settings.OAuth, Network: options.Network.With(settings.Network)}, resource, err
}

// loginRefusal is the failure of a call for want of the account's login.
func (inst *instance) loginRefusal(account oauth.Account, cause error) *failure.Error {
	return account.Refusal("the server "+inst.name, cause.Error())
}

// requireLogin returns a Prepare that first makes sure of the caller's login, so that nobody is asked to approve a call
// that cannot run. Then may be nil.
func (inst *instance) requireLogin(then func(context.Context, *catalog.Call) error) func(context.Context, *catalog.Call) error {
	return func(ctx context.Context, call *catalog.Call) error {
		own := inst
		if inst.people != nil {
			group, err := inst.people.of(call.Caller)
			if err != nil {
				return err
			}
			own = group.probe
		}
		address, err := own.Secrets.Expand(own.settings.URL)
		if err == nil {
			_, err = own.tokens.Token(ctx, oauth.Resource{URL: address}, "")
		}
		if errors.Is(err, oauth.ErrLoginNeeded) {
			return own.loginRefusal(own.account(), err)
		} else if then == nil {
			return nil // the call itself reports any other error
		}
		return then(ctx, call)
	}
}

// checkLogin lets status tell of a login that has ended before any call meets it.
func (inst *instance) checkLogin() {
	resource, err := Resource(inst.settings, inst.Secrets)
	if err == nil {
		_, err = inst.tokens.Token(inst.open, resource, "")
	}
	if errors.Is(err, oauth.ErrLoginNeeded) {
		inst.update(func() { inst.failed(err) })
	}
}
