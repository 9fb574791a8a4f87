package secrets

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/zalando/go-keyring"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// withSmallKeychain gives a store the library's keychain in memory, with the size limit of Windows.
func withSmallKeychain(t *testing.T) (store *Store, file func() string) {
	keyring.MockInit()
	t.Setenv(KeychainVariable, "")
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", "unused")
	keychainSet = func(service, name, value string) error {
		if len(value) > 2560 {
			return keyring.ErrSetDataTooBig
		}
		return keyring.Set(service, name, value)
	}
	t.Cleanup(func() { keychainSet = keyring.Set })
	store = New(home.Dir(t.TempDir()))
	return store, func() string {
		text, _ := os.ReadFile(store.dir.Path(FileName))
		return string(text)
	}
}

func TestALargeLoginIsSealed(t *testing.T) {
	store, file := withSmallKeychain(t)
	large := strings.Repeat("refresh-token ", 400)
	if inKeychain, err := store.Set("other", large+"other"); !inKeychain || err != nil {
		t.Fatal(inKeychain, err)
	}
	for _, value := range []string{"refresh-token", large, large + "renewed", "refresh-token again"} {
		if err := store.Renew("login app", value); err != nil {
			t.Fatal(err)
		}
		if got, err := New(store.dir).Get("login app"); got != value || strings.Contains(file(), "refresh-token") {
			t.Errorf("got %.40q, %v, from %.200s", got, err, file())
		}
		if _, err := keyring.Get(store.service(), "login app"); (err == nil) != (len(value) < len(large)) {
			t.Errorf("for %d bytes, the keychain's own item gives %v", len(value), err)
		}
	}
	if got, err := store.Get("other"); got != large+"other" {
		t.Errorf("the first secret is now %.40q, %v", got, err)
	}
	if err := keyring.Delete(store.service(), sealingKeyName); err != nil {
		t.Fatal(err)
	}
	if _, err := store.Get("other"); err == nil || !strings.Contains(err.Error(), "set the secret again") {
		t.Errorf("without the key: %v", err)
	}
}

func TestALockedKeychainDoesNotSendSecretsToTheFile(t *testing.T) {
	store, file := withSmallKeychain(t)
	if _, err := store.Set("login app", "first-token"); err != nil {
		t.Fatal(err)
	}
	before := file()
	keychainSet = func(_, _, _ string) error { return errors.New("it is locked") }
	if err := store.Renew("login app", "second-token"); err == nil || !strings.Contains(err.Error(), "unlock it") || file() != before {
		t.Errorf("got %v, and %s", err, file())
	}
}

func TestALoginThatWasStoredInTheFileIsSealedWhenRenewed(t *testing.T) {
	store, file := withSmallKeychain(t)
	large := strings.Repeat("refresh-token ", 400)
	if err := os.WriteFile(store.dir.Path(FileName), []byte(`{"version":1,"secrets":{"login app":{"value":"`+large+`","revision":"A"}}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := store.Get("login app"); got != large {
		t.Fatal(err)
	}
	if err := store.Renew("login app", large); err != nil || strings.Contains(file(), "refresh-token") || store.Revision("login app") != "A" {
		t.Errorf("got %v, and %.200s", err, file())
	}
}
