package mcphttp

import (
	"context"
	"crypto/subtle"
	"log/slog"
	"net/http"
	"strings"
	"sync"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

// A tokenKeeper reads the token when it is first needed, since a keychain may ask the user.
type tokenKeeper struct {
	secrets *secrets.Store

	mu    sync.Mutex
	value string
	// valid ends when the token is replaced, and with it all that the token opened.
	valid  context.Context
	revoke context.CancelCauseFunc
}

func (k *tokenKeeper) current() (value string, valid context.Context, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.value == "" {
		if k.value, err = k.secrets.Token(false); err != nil {
			return "", nil, err
		}
		k.valid, k.revoke = context.WithCancelCause(context.Background())
	}
	return k.value, k.valid, nil
}

// RefreshToken cuts off the sessions, streams and calls of a token that has been replaced.
func (d *Door) RefreshToken() {
	k := &d.token
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.value == "" {
		return
	}
	if now, _ := k.secrets.Token(false); now != k.value {
		k.value = ""
		k.revoke(failure.New(failure.DeniedByOwner, "the owner rotated the token, which ended this call; what it had begun may have taken effect"))
	}
}

// withToken serves the requests that carry the token. The context that serve gets ends when that is replaced.
func (d *Door) withToken(serve func(http.ResponseWriter, *http.Request, context.Context)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if !strings.EqualFold(scheme, "Bearer") {
			refuseToken(w, "send the header `Authorization: Bearer TOKEN`")
			return
		}
		token, valid, err := d.token.current()
		switch {
		case err != nil:
			slog.Warn("the HTTP door cannot check tokens", "error", err)
			http.Error(w, "the hub cannot read its token; see its log", http.StatusServiceUnavailable)
		case subtle.ConstantTimeCompare([]byte(strings.TrimSpace(given)), []byte(token)) != 1:
			refuseToken(w, "it is wrong, or has been rotated")
		default:
			defer d.Lifetime.Connect()()
			serve(w, r, valid)
		}
	}
}

func refuseToken(w http.ResponseWriter, cause string) {
	w.Header().Set("WWW-Authenticate", `Bearer realm="vantage-mcp"`)
	http.Error(w, "token rejected: "+cause+"; `vantage-mcp token` prints the token", http.StatusUnauthorized)
}
