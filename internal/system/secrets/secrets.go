// Package secrets keeps the owner's secrets and the hub's token in the OS keychain, or in an
// owner-only file where there is none.
//
// private.go and classify.go tell what is private in a source's settings. A [Concealer] moves that to the
// [Store], and a [Redactor] removes it from logs and errors.
package secrets

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"
	"github.com/zalando/go-keyring"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

const (
	// FileName is the index of all secrets. It holds the values that are not in the keychain.
	FileName = "secrets.json"
	// KeychainVariable, set to "off", keeps new secrets out of the keychain.
	KeychainVariable = "VANTAGE_KEYCHAIN"

	// tokenName cannot be written in a ${secret:NAME}, so no server is ever given the token.
	tokenName = "hub token"
)

var (
	validName = lazyPattern(`^[\w.-]{1,64}$`)
	reference = lazyPattern(`\$\{secret:([\w.-]+)\}`)
)

type index struct {
	Version int              `json:"version"`
	Secrets map[string]entry `json:"secrets"`
}

// An entry has one of Value, Keychain and Sealed.
type entry struct {
	Value    string `json:"value,omitzero"`
	Keychain bool   `json:"keychain,omitzero"`
	Sealed   []byte `json:"sealed,omitzero"`
	Revision string `json:"revision"` // changes with the value, and tells nothing of it
	// Precaution marks a value that was concealed only because it is not known to be harmless.
	// It may be the name of a team, so it is not looked for in notes or in an app's data.
	Precaution bool `json:"precaution,omitzero"`
}

func (e entry) usesKeychain() bool { return e.Keychain || e.Sealed != nil }

// A Store holds the secrets of one home.
type Store struct {
	// RevisionKey is set on a team's replicas. Each has a store of its own, and their Revisions must agree when the values do.
	RevisionKey []byte

	dir home.Dir
	// keys holds what FindKey looks for, by revision, so that it need not ask the keychain again.
	keys sync.Map
	// Redactor knows every value that this store has read or seen in its file.
	Redactor
}

// New returns the store of a home.
func New(dir home.Dir) *Store { return &Store{dir: dir} }

// CheckName refuses a name that ${secret:NAME} could not hold.
func CheckName(name string) error {
	if !validName().MatchString(name) {
		return fmt.Errorf("%q cannot name a secret: use up to 64 letters, digits, dots, - and _", name)
	}
	return nil
}

func (s *Store) read() (index, error) {
	stored := index{Version: 1, Secrets: map[string]entry{}}
	if err := home.ReadJSON(s.dir.Path(FileName), 1, &stored); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return stored, err
	}
	if stored.Secrets == nil {
		stored.Secrets = map[string]entry{}
	}
	for _, secret := range stored.Secrets {
		s.Learn(secret.Value)
	}
	return stored, nil
}

func (s *Store) update(change func(index) error) error {
	if err := s.dir.Create(); err != nil {
		return err
	}
	lock := flock.New(s.dir.Path("secrets.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	stored, err := s.read()
	if err != nil {
		return err
	}
	before := maps.Clone(stored.Secrets)
	if err := change(stored); err != nil {
		return err
	}
	if err := home.WriteJSON(s.dir.Path(FileName), stored); err != nil {
		return err
	}
	for name, secret := range stored.Secrets {
		if before[name].Keychain && secret.Sealed != nil {
			keyring.Delete(s.service(), name) //nolint:errcheck // it is the value before this one, and is never read
		}
	}
	return nil
}

// Get returns a secret's value.
func (s *Store) Get(name string) (string, error) {
	stored, err := s.read()
	if err != nil {
		return "", err
	}
	return s.valueOf(stored, name)
}

// ErrNotSet is wrapped by the error for a secret that does not exist.
var ErrNotSet = errors.New("is not set")

func (s *Store) valueOf(stored index, name string) (string, error) {
	secret, ok := stored.Secrets[name]
	if !ok {
		return "", fmt.Errorf("the secret %q %w; run `vantage-mcp secret %s`", name, ErrNotSet, name)
	}
	if !secret.usesKeychain() {
		return secret.Value, nil
	}
	value, err := s.readKeychain(name, secret)
	if err != nil {
		return "", fmt.Errorf("cannot read the secret %q from the keychain: %w; unlock the keychain, or set the secret again", name, err)
	}
	s.Learn(value)
	return value, nil
}

// Set stores a secret, and reports whether the keychain guards it.
func (s *Store) Set(name, value string) (inKeychain bool, err error) {
	err = s.update(func(stored index) error {
		secret, err := s.put(stored, name, value)
		inKeychain = secret.usesKeychain()
		return err
	})
	return inKeychain, err
}

// Renew replaces a secret's value but not its revision, so that what uses it is not restarted.
func (s *Store) Renew(name, value string) error {
	return s.update(func(stored index) error {
		revision := stored.Secrets[name].Revision
		renewed, err := s.put(stored, name, value)
		renewed.Revision = cmp.Or(revision, renewed.Revision)
		stored.Secrets[name] = renewed
		return err
	})
}

func (s *Store) put(stored index, name, value string) (entry, error) {
	s.Learn(value)
	secret := entry{Value: value}
	if hasKeychain() {
		// A keychain that has never taken a secret may not exist, as on a server that has only a session bus.
		if guarded, err := s.writeKeychain(name, value); err == nil {
			secret = guarded
		} else if slices.ContainsFunc(slices.Collect(maps.Values(stored.Secrets)), entry.usesKeychain) {
			return entry{}, fmt.Errorf("the keychain did not take the secret %q: %w; unlock it, or set %s=off to use an owner-only file", name, err, KeychainVariable)
		}
	}
	secret.Revision = rand.Text()
	stored.Secrets[name] = secret
	return secret, nil
}

// Delete forgets a secret.
func (s *Store) Delete(name string) error {
	return s.update(func(stored index) error {
		secret, ok := stored.Secrets[name]
		if !ok {
			return fmt.Errorf("the secret %q %w", name, ErrNotSet)
		}
		delete(stored.Secrets, name)
		if secret.Keychain {
			if err := keyring.Delete(s.service(), name); !errors.Is(err, keyring.ErrNotFound) {
				return err
			}
		}
		return nil
	})
}

// Names lists the secrets that ${secret:NAME} can name.
func (s *Store) Names() ([]string, error) {
	stored, err := s.read()
	names := slices.Sorted(maps.Keys(stored.Secrets))
	return slices.DeleteFunc(names, func(name string) bool { return CheckName(name) != nil }), err
}

// Token returns the hub's bearer token. It makes a new one if there is none, or if rotate is set.
func (s *Store) Token(rotate bool) (token string, err error) {
	if !rotate {
		if token, err = s.Get(tokenName); !errors.Is(err, ErrNotSet) {
			return token, err
		}
	}
	err = s.update(func(stored index) error {
		if _, madeMeanwhile := stored.Secrets[tokenName]; rotate || !madeMeanwhile {
			if _, err := s.put(stored, tokenName, "vmcp_"+rand.Text()+rand.Text()); err != nil {
				return err
			}
		}
		token, err = s.valueOf(stored, tokenName)
		return err
	})
	return token, err
}

// Expand replaces each ${secret:NAME} in text by its value.
func (s *Store) Expand(text string) (string, error) {
	var missing error
	expanded := reference().ReplaceAllStringFunc(text, func(match string) string {
		value, err := s.Get(reference().FindStringSubmatch(match)[1])
		missing = cmp.Or(missing, err)
		return value
	})
	return expanded, missing
}

// ExpandAll is Expand for each value.
func (s *Store) ExpandAll(values map[string]string) (expanded map[string]string, err error) {
	expanded = map[string]string{}
	for name, value := range values {
		if expanded[name], err = s.Expand(value); err != nil {
			return nil, err
		}
	}
	return expanded, nil
}

// CredentialsIn returns the values of the secrets that text refers to, except those concealed as a precaution.
func (s *Store) CredentialsIn(text string) (values []string) {
	stored, _ := s.read() // Expand reports a damaged file
	for _, match := range reference().FindAllStringSubmatch(text, -1) {
		if value, err := s.valueOf(stored, match[1]); err == nil && !stored.Secrets[match[1]].Precaution {
			values = append(values, value)
		}
	}
	return values
}

// NamesIn lists the secrets that a text refers to.
func NamesIn(text string) (names []string) {
	for _, match := range reference().FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	return names
}

// Revisions returns a text that changes whenever a secret that text refers to does.
func (s *Store) Revisions(text string) string {
	var revisions strings.Builder
	for _, name := range NamesIn(text) {
		revision := s.Revision(name)
		if s.RevisionKey != nil {
			value, _ := s.Get(name) // whoever needs the value reports that it is missing
			mac := hmac.New(sha256.New, s.RevisionKey)
			mac.Write([]byte(value))
			revision = hex.EncodeToString(mac.Sum(nil))
		}
		revisions.WriteString(revision + " ")
	}
	return revisions.String()
}

// Revision changes whenever the secret is set. It is empty if there is none.
func (s *Store) Revision(name string) string {
	stored, _ := s.read() // Get reports a damaged file
	return stored.Secrets[name].Revision
}

// InKeychain reports whether the keychain holds the secret, or the key that seals it.
func (s *Store) InKeychain(name string) bool {
	stored, _ := s.read() // Get reports a damaged file
	return stored.Secrets[name].usesKeychain()
}
