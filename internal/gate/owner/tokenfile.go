package owner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"sync"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/identity"
	"github.com/vantage-mcp/vantage-mcp/internal/system/deadline"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

const (
	tokensFile = "tokens.json"
	maxTokens  = 1000
)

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

// A TokenFile has the named tokens of one person's home. Only the hub changes them.
type TokenFile struct {
	home home.Dir
	// forget drops a principal's grants and waiting calls, so that a later token of that name does not inherit them.
	forget func(name string)

	mu   sync.Mutex
	list []*storedToken
	err  error // why the file cannot be read; it is then left alone, and no named token works
}

// LoadTokens reads the named tokens. Forget is called with the name of each token that is made or ends.
func LoadTokens(dir home.Dir, forget func(name string)) *TokenFile {
	t := &TokenFile{home: dir, forget: forget}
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

// Check returns what a named token proves.
func (t *TokenFile) Check(_ context.Context, value string) (identity.Access, error) {
	hash := identity.Hash(value)
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, token := range t.list {
		if token.Hash == hash && !token.expired() {
			return identity.Access{Principal: catalog.Principal{Name: token.Name, Role: token.Role, TokenID: hash[:8]}, Valid: token.valid}, nil
		}
	}
	return identity.Access{}, identity.ErrRefused
}

// List returns the tokens that work, the oldest first.
func (t *TokenFile) List() ([]Token, error) {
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
func (t *TokenFile) Expire() {
	if _, err := t.remove((*storedToken).expired, "the token expired"); err != nil {
		slog.Warn("a token that has expired is still on file", "error", err)
	}
}

// remove ends the tokens that match, even if the file cannot be saved, and reports whether there were any.
func (t *TokenFile) remove(matches func(*storedToken) bool, why string) (found bool, err error) {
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

// Revoke ends a token at once, and reports whether there was one.
func (t *TokenFile) Revoke(name string) (found bool, err error) {
	if found, err = t.remove(func(token *storedToken) bool { return token.Name == name }, "the owner revoked the token"); err != nil {
		err = fmt.Errorf("the token is cut off, but would work again after a restart of the hub, because %s cannot be saved: %w", tokensFile, err)
	}
	return found, err
}

// Add stores a token.
func (t *TokenFile) Add(added Token, hash string) error {
	token := &storedToken{Token: added, Hash: hash}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.err != nil:
		return t.err
	case slices.ContainsFunc(t.list, func(other *storedToken) bool { return other.Name == token.Name }):
		return identity.NameTaken(token.Name)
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
