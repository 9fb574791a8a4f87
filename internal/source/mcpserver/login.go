package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"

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
	return oauth.Account{Home: inst.Home, Secrets: inst.Secrets, Name: inst.name, Project: inst.Project()}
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
