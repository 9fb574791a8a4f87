package owner

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/approval"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/system/deadline"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

const (
	tokensFile = "tokens.json"
	maxTokens  = 1000
)

// A Token is a named token as the owner sees it. Its value is shown once, and only its hash is stored.
type Token struct {
	catalog.Principal `json:",embed"` //nolint:staticcheck // it knows only an older version of this library
	Created           time.Time       `json:"created"`
	Expires           time.Time       `json:"expires,omitzero"`
}

type storedToken struct {
	Token `json:",embed"` //nolint:staticcheck // as above
	Hash  string          `json:"sha256"`

	expiry deadline.Deadline
	// valid ends with the token, and with it every session and call that the token opened.
	valid context.Context
	end   context.CancelCauseFunc
}

type storedTokens struct {
	Version int            `json:"version"`
	Tokens  []*storedToken `json:"tokens"`
}

// Tokens are the named tokens of a home. Only the hub changes them.
type Tokens struct {
	home home.Dir
	// forget drops a principal's grants and waiting calls, so that a later token of that name does not inherit them.
	forget func(name string)

	mu   sync.Mutex
	list []*storedToken
	err  error // why the file cannot be read; it is then left alone, and no named token works
}

// LoadTokens reads the named tokens. Forget is called with the name of each token that is made or ends.
func LoadTokens(dir home.Dir, forget func(name string)) *Tokens {
	t := &Tokens{home: dir, forget: forget}
	var stored storedTokens
	if err := home.ReadJSON(dir.Path(tokensFile), 1, &stored); err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.err = fmt.Errorf("no named token works, because their file cannot be read; mend or delete it, and run `vantage-mcp stop`: %w", err)
		slog.Warn(t.err.Error())
		return t
	}
	for _, token := range stored.Tokens {
		if token != nil && token.Name != "" && token.Role != "" { // one without would pass for the owner
			t.list = append(t.list, token.begin())
		}
	}
	return t
}

func (s *storedToken) begin() *storedToken {
	s.valid, s.end = context.WithCancelCause(context.Background())
	s.expiry = deadline.At(s.Expires, s.Expires.Sub(s.Created))
	return s
}

func (s *storedToken) expired() bool { return !s.Expires.IsZero() && s.expiry.Passed() }

func hashOfToken(value string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(value))) }

// Check returns whom a token stands for, and a context that ends with the token. The context is nil if no named token has the value.
func (t *Tokens) Check(value string) (principal catalog.Principal, valid context.Context) {
	hash := hashOfToken(value)
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, token := range t.list {
		if token.Hash == hash && !token.expired() {
			return catalog.Principal{Name: token.Name, Role: token.Role, TokenID: hash[:8]}, token.valid
		}
	}
	return catalog.Principal{}, nil
}

// List returns the tokens that work, the oldest first.
func (t *Tokens) List() ([]Token, error) {
	t.Expire()
	t.mu.Lock()
	defer t.mu.Unlock()
	listed := []Token{}
	for _, token := range t.list {
		listed = append(listed, token.Token)
	}
	return listed, t.err
}

// Expire ends the tokens whose time is up. It takes them out of the file, so that setting the clock back cannot revive them.
func (t *Tokens) Expire() {
	if _, err := t.remove((*storedToken).expired, "the token expired"); err != nil {
		slog.Warn("a token that has expired is still on file", "error", err)
	}
}

// remove ends the tokens that match, even if the file cannot be saved, and reports whether there were any.
func (t *Tokens) remove(matches func(*storedToken) bool, why string) (found bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.list = slices.DeleteFunc(t.list, func(token *storedToken) bool {
		if !matches(token) {
			return false
		}
		found = true
		token.end(failure.New(failure.DeniedByOwner, "%s, which ended this call; what it had begun may have taken effect", why))
		t.forget(token.Name)
		return true
	})
	if found {
		err = home.WriteJSON(t.home.Path(tokensFile), storedTokens{1, t.list})
	}
	return found, err
}

func (t *Tokens) add(token *storedToken) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.err != nil:
		return t.err
	case slices.ContainsFunc(t.list, func(other *storedToken) bool { return other.Name == token.Name }):
		return fmt.Errorf("a token is already named %s; revoke it first, or choose another name", token.Name)
	case len(t.list) >= maxTokens:
		return fmt.Errorf("there are already %d tokens; revoke some", maxTokens)
	}
	longer := append(slices.Clip(t.list), token.begin())
	if err := home.WriteJSON(t.home.Path(tokensFile), storedTokens{1, longer}); err != nil {
		return err
	}
	t.forget(token.Name)
	t.list = longer
	return nil
}

// A TokenRequest makes a named token, or names one to revoke.
type TokenRequest struct {
	Passphrase string `json:"passphrase,omitzero"`
	Name       string `json:"name"`
	Role       string `json:"role,omitzero"`
	// Expires is how long it lasts, as in "12h" or "30d". Without it, the token lasts until it is revoked.
	Expires string `json:"expires,omitzero"`
}

// AddToken makes a named token, and returns its value.
func (a *Authenticated) AddToken(request TokenRequest, settings *config.Config) (string, error) {
	name, role := strings.ToLower(request.Name), strings.ToLower(request.Role)
	if err := config.CheckName(name); err != nil {
		return "", err
	}
	if name == "owner" {
		return "", errors.New("the name owner stands for you in the log; choose another")
	}
	if err := settings.CheckRole(role); err != nil {
		return "", err
	}
	token := Token{Principal: catalog.Principal{Name: name, Role: role}, Created: deadline.WallClock()}
	if request.Expires != "" {
		var length config.Duration
		if err := length.UnmarshalText([]byte(request.Expires)); err != nil {
			return "", fmt.Errorf("%q is not how long a token lasts; write it as in 12h or 30d", request.Expires)
		}
		token.Expires = token.Created.Add(length.Duration)
	}
	value := "vmcp_" + rand.Text() + rand.Text()
	if err := a.service.Tokens.add(&storedToken{Token: token, Hash: hashOfToken(value)}); err != nil {
		return "", err
	}
	a.service.Audit.WriteLater(audit.Record{Event: audit.Configured, Tool: fmt.Sprintf("token %s added, with the role %s", name, role), By: "owner"})
	return value, nil
}

// RevokeToken ends a named token at once, with its sessions, calls and grants.
func (a *Authenticated) RevokeToken(name string) error {
	name = strings.ToLower(name)
	found, err := a.service.Tokens.remove(func(token *storedToken) bool { return token.Name == name }, "the owner revoked the token")
	switch {
	case !found:
		return fmt.Errorf("no token is named %q; `vantage-mcp token list` lists them", name)
	case err != nil:
		return fmt.Errorf("the token is cut off, but would work again after a restart of the hub, because %s cannot be saved: %w", tokensFile, err)
	}
	a.service.Audit.WriteLater(audit.Record{Event: audit.Revoked, Tool: "token " + name, By: "owner"})
	return nil
}

// WaitingFor is Waiting as a client with a token may see it. A named token sees only what is its own.
func (s *Service) WaitingFor(principal catalog.Principal) Waiting {
	waiting := s.Waiting()
	if !principal.IsOwner() {
		waiting.Pending = slices.DeleteFunc(waiting.Pending, func(asked approval.Approval) bool { return asked.Principal != principal.Name })
		waiting.Grants = slices.DeleteFunc(waiting.Grants, func(grant approval.Grant) bool { return grant.Principal != principal.Name })
		waiting.Ended = slices.DeleteFunc(waiting.Ended, func(ending approval.Ending) bool { return ending.Principal != principal.Name })
	}
	return waiting
}
