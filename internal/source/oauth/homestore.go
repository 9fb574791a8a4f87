package oauth

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/gofrs/flock"

	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

// A homeStore keeps a login of one person's hub among the home's secrets, under a file lock.
type homeStore struct{ Account }

// secretName has a space, so no ${secret:NAME} can hand the login to another server.
func (a Account) secretName() string { return "login " + a.key() }

// InKeychain reports whether the keychain guards the login.
func (a Account) InKeychain() bool { return a.Secrets.InKeychain(a.secretName()) }

func (s homeStore) revision() string { return s.Secrets.Revision(s.secretName()) }

func (s homeStore) read(context.Context) (string, error) {
	text, err := s.Secrets.Get(s.secretName())
	if errors.Is(err, secrets.ErrNotSet) {
		return "", nil
	}
	return text, err
}

func (s homeStore) replace(ctx context.Context, text string) error {
	return s.locked(ctx, func() error {
		_, err := s.Secrets.Set(s.secretName(), text)
		return err
	})
}

func (s homeStore) forget(ctx context.Context) (existed bool, err error) {
	if s.revision() == "" {
		return false, nil
	}
	return true, s.locked(ctx, func() error { return s.Secrets.Delete(s.secretName()) })
}

func (s homeStore) change(ctx context.Context, edit func(string, func(string) error) error) error {
	return s.locked(ctx, func() error {
		text, err := s.read(ctx)
		if err != nil {
			return err
		}
		return edit(text, func(text string) error { return s.Secrets.Renew(s.secretName(), text) })
	})
}

func (s homeStore) locked(ctx context.Context, do func() error) error {
	if err := os.MkdirAll(s.Home.Path("logins"), 0o700); err != nil {
		return err
	}
	lock := flock.New(s.Home.Path("logins", s.key()+".lock"))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	return do()
}
