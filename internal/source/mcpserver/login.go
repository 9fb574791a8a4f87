package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/vantage-mcp/vantage-mcp/internal/source/oauth"
)

// do sends a request with the login's token, and once more with a new one if that is refused.
func (e *endpoint) do(ctx context.Context, method string, body []byte, header http.Header) (*http.Response, error) {
	if e.tokens == nil {
		return e.doWith(ctx, method, body, header, "")
	}
	for rejected := ""; ; {
		token, err := e.tokens.Token(ctx, e.address, rejected)
		if err != nil {
			return nil, e.lockedOut(ctx, err)
		}
		response, err := e.doWith(ctx, method, body, header, token)
		if err != nil || response.StatusCode != http.StatusUnauthorized || token == "" || rejected != "" {
			return response, err
		}
		response.Body.Close()
		rejected = token
	}
}

// lockedOut ends a session that has no token, so that status shows why.
func (e *endpoint) lockedOut(ctx context.Context, cause error) error {
	if ctx.Err() == nil {
		e.session.retire(cause)
	}
	return fmt.Errorf("%w: %w", errNotTaken, cause)
}

// loginProblem is nil unless a refusal is about the login.
func (e *endpoint) loginProblem(ctx context.Context, response *http.Response) error {
	if e.tokens == nil {
		return nil
	}
	switch problem := e.tokens.Explain(ctx, e.address, response); {
	case problem == nil:
		return nil
	case response.StatusCode == http.StatusForbidden: // its other tools still work
		e.session.wantsLogin.Store(&problem)
		return fmt.Errorf("%w: %w", errNotTaken, problem)
	default:
		return e.lockedOut(ctx, problem)
	}
}

func (s *Server) account() oauth.Account {
	return oauth.Account{Home: s.Home, Secrets: s.Secrets, Name: s.name}
}

// checkLogin lets status tell of a login that has ended before any call meets it.
func (s *Server) checkLogin() {
	address, err := s.Secrets.Expand(s.settings.URL)
	if err == nil {
		_, err = s.tokens.Token(s.open, address, "")
	}
	if errors.Is(err, oauth.ErrLoginNeeded) {
		s.update(func() { s.failed(err) })
	}
}
