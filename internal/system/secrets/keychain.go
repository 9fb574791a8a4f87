package secrets

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/zalando/go-keyring"
)

// sealingKeyName is the keychain's item that seals the values which are too large for it. Windows takes
// 2,560 bytes and macOS about 3,000, and a login is often more. The space keeps it apart from the owner's names.
const sealingKeyName = "sealing key"

// keychainSet is a variable so that a test can give the keychain a size limit.
var keychainSet = keyring.Set

// hasKeychain keeps the D-Bus library from starting a session bus on a Linux machine that has none.
func hasKeychain() bool {
	if strings.EqualFold(os.Getenv(KeychainVariable), "off") {
		return false
	}
	_, err := os.Stat(fmt.Sprintf("/run/user/%d/bus", os.Getuid()))
	return runtime.GOOS != "linux" || err == nil || os.Getenv("DBUS_SESSION_BUS_ADDRESS") != ""
}

func (s *Store) service() string { return "vantage-mcp " + string(s.dir) }

// writeKeychain puts a value in the keychain, or seals it with a key that is there.
func (s *Store) writeKeychain(name, value string) (entry, error) {
	if err := keychainSet(s.service(), name, value); !errors.Is(err, keyring.ErrSetDataTooBig) {
		return entry{Keychain: true}, err
	}
	key, err := keyring.Get(s.service(), sealingKeyName)
	if errors.Is(err, keyring.ErrNotFound) {
		key = rand.Text() + rand.Text()
		err = keychainSet(s.service(), sealingKeyName, key)
	}
	if err != nil {
		return entry{}, err
	}
	return entry{Sealed: sealer(key).Seal(nil, nil, []byte(value), []byte(name))}, nil
}

// readKeychain returns the value that writeKeychain stored.
func (s *Store) readKeychain(name string, secret entry) (string, error) {
	if secret.Keychain {
		return keyring.Get(s.service(), name)
	}
	key, err := keyring.Get(s.service(), sealingKeyName)
	if err != nil {
		return "", err
	}
	value, err := sealer(key).Open(nil, nil, secret.Sealed, []byte(name))
	return string(value), err
}

// sealer returns AES-256-GCM. Neither step can fail with a key of this size.
func sealer(key string) cipher.AEAD {
	digest := sha256.Sum256([]byte(key))
	block, _ := aes.NewCipher(digest[:])
	sealer, _ := cipher.NewGCMWithRandomNonce(block)
	return sealer
}
