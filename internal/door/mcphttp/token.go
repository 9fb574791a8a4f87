package mcphttp

import (
	"context"
	"crypto/subtle"
	"log/slog"
	"net/http"
	"strings"
	"sync"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

// An ownToken reads the hub's own token when it is first needed, since a keychain may ask the user.
type ownToken struct {
	secrets *secrets.Store

	mu    sync.Mutex
	value string
	// valid ends when the token is replaced, and with it all that the token opened.
	valid  context.Context
	revoke context.CancelCauseFunc
}

func (t *ownToken) current() (value string, valid context.Context, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.value == "" {
		if t.value, err = t.secrets.Token(false); err != nil {
			return "", nil, err
		}
		t.valid, t.revoke = context.WithCancelCause(context.Background())
	}
	return t.value, t.valid, nil
}

// RefreshToken reads the hub's own token again. If it has been replaced, the old one's sessions, streams and calls end.
func (d *Door) RefreshToken() {
	t := &d.token
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.value == "" {
		return
	}
	if now, _ := t.secrets.Token(false); now != t.value {
		t.value = ""
		t.revoke(failure.New(failure.DeniedByOwner, "the owner rotated the token, which ended this call; what it had begun may have taken effect"))
	}
}

// A bearer is what a request's token proves.
type bearer struct {
	principal catalog.Principal
	// valid ends when the token is rotated, revoked or expires.
	valid context.Context
}

// caller returns the caller with that id among the principal's agents. An agent's results and processes outlast its
// token, so the token's id keeps them from a later token of the same name.
func (b bearer) caller(agent string) catalog.Caller {
	if b.principal.TokenID != "" {
		agent += "#" + b.principal.TokenID
	}
	return catalog.Caller{Agent: b.principal.AgentID(agent), Principal: b.principal, Connection: catalog.Connection{TokenValid: b.valid}}
}

// withToken serves the requests that carry a named token or the hub's own.
func (d *Door) withToken(serve func(http.ResponseWriter, *http.Request, bearer)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if !strings.EqualFold(scheme, "Bearer") {
			refuseToken(w, "send the header `Authorization: Bearer TOKEN`")
			return
		}
		switch from, err := d.identify(strings.TrimSpace(given)); {
		case err != nil:
			slog.Warn("the HTTP door cannot check tokens", "error", err)
			http.Error(w, "the hub cannot read its token; see its log", http.StatusServiceUnavailable)
		case from.valid == nil:
			refuseToken(w, "it is wrong, has expired, or was rotated or revoked")
		default:
			defer d.Lifetime.Connect()()
			serve(w, r, from)
		}
	}
}

// identify returns the zero bearer for a token that opens nothing.
func (d *Door) identify(given string) (bearer, error) {
	if principal, valid := d.Owner.Tokens.Check(given); valid != nil {
		return bearer{principal, valid}, nil
	}
	own, valid, err := d.token.current()
	if err != nil || subtle.ConstantTimeCompare([]byte(given), []byte(own)) != 1 {
		return bearer{}, err
	}
	return bearer{valid: valid}, nil
}

func refuseToken(w http.ResponseWriter, cause string) {
	w.Header().Set("WWW-Authenticate", `Bearer realm="vantage-mcp"`)
	http.Error(w, "token rejected: "+cause+"; `vantage-mcp token` prints the owner's token, and `vantage-mcp token add` makes a named one", http.StatusUnauthorized)
}
