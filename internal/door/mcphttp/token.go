package mcphttp

import (
	"context"
	"crypto/subtle"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/identity"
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
	// signIn tells one person's clients apart.
	signIn string
	// valid ends when the token is rotated, revoked or expires. A person's outlasts the renewal of their token.
	valid context.Context
	// stay is the id of the principal's stay on this replica.
	stay string
}

// caller returns the caller with that id among the principal's agents. An agent's results and processes outlast its
// token, so the token's id keeps them from a later token of the same name.
func (b bearer) caller(agent string) catalog.Caller {
	if id := b.principal.TokenID + b.signIn; id != "" {
		agent += "#" + id
	}
	return catalog.Caller{Agent: b.principal.AgentID(agent), Principal: b.principal, Connection: catalog.Connection{TokenValid: b.valid, Stay: b.stay}}
}

// withToken serves the requests that carry a named token, a person's, or the hub's own.
func (d *Door) withToken(serve func(http.ResponseWriter, *http.Request, bearer)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if !strings.EqualFold(scheme, "Bearer") {
			d.refuseToken(w, "send the header `Authorization: Bearer TOKEN`", "")
			return
		}
		switch from, err := d.identify(r.Context(), strings.TrimSpace(given)); {
		case errors.Is(err, identity.ErrRefused):
			d.refuseToken(w, "it is wrong, has expired, or was rotated or revoked", `, error="invalid_token"`)
		case err != nil:
			refuseForNow(w, err.Error())
		default:
			defer d.Lifetime.Connect()()
			serve(w, r, from)
		}
	}
}

// identify gives [identity.ErrRefused] for a token that opens nothing. A team's hub has no owner, so its own token is one of those.
func (d *Door) identify(ctx context.Context, given string) (bearer, error) {
	if access, err := d.Owner.Tokens.Check(ctx, given); err == nil || d.SignIn != nil {
		return bearer{principal: access.Principal, signIn: access.SignIn, valid: access.Valid}, err
	}
	own, valid, err := d.token.current()
	if err != nil {
		slog.Warn("the HTTP door cannot check tokens", "error", err)
		return bearer{}, errors.New("the hub cannot read its token; see its log")
	}
	if subtle.ConstantTimeCompare([]byte(given), []byte(own)) != 1 {
		return bearer{}, identity.ErrRefused
	}
	return bearer{valid: valid}, nil
}

// refuseToken adds oauthError to the challenge if that leads to sign-in.
func (d *Door) refuseToken(w http.ResponseWriter, cause, oauthError string) {
	challenge, next := `Bearer realm="vantage-mcp"`, "`vantage-mcp token` prints the owner's token, and `vantage-mcp token add` makes a named one"
	if d.SignIn != nil && d.SignIn.HasProvider() {
		challenge, next = challenge+", "+d.SignIn.Challenge()+oauthError, "sign in from your client, or ask an admin for a named token"
	} else if d.SignIn != nil {
		next = "ask the hub's operator for a named token"
	}
	w.Header().Set("WWW-Authenticate", challenge)
	http.Error(w, "token rejected: "+cause+"; "+next, http.StatusUnauthorized)
}
