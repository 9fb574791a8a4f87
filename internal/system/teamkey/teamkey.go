// Package teamkey is the one secret that the replicas of a team's hub share, and the keys that are derived from it.
//
// Each use names its purpose, so that what was made for one purpose is worthless for another.
package teamkey

import (
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/chacha20poly1305"
)

// Variable is the environment variable that holds the key.
const Variable = "VANTAGE_TEAM_KEY"

const (
	minLength = 32
	howToMake = "make one with `openssl rand -base64 32`, and give every replica the same"
)

// ErrNotSealed means that a value was changed, or was sealed with another key or for another purpose.
var ErrNotSealed = errors.New("the value was not sealed with this team's key for this purpose")

// A Key is safe for concurrent use.
type Key struct{ secret []byte }

// Parse returns the key for the text of [Variable].
func Parse(text string) (*Key, error) {
	switch text = strings.TrimSpace(text); {
	case text == "":
		return nil, fmt.Errorf("%s is not set; %s", Variable, howToMake)
	case len(text) < minLength:
		return nil, fmt.Errorf("%s is shorter than %d characters; %s", Variable, minLength, howToMake)
	}
	return &Key{[]byte(text)}, nil
}

// Is reports whether a text of [Variable] gives this key.
func (k *Key) Is(text string) bool {
	return subtle.ConstantTimeCompare(k.secret, []byte(strings.TrimSpace(text))) == 1
}

// Derive returns 32 bytes that depend only on the key and the purpose.
func (k *Key) Derive(purpose string) []byte {
	derived, _ := hkdf.Key(sha256.New, k.secret, nil, purpose, chacha20poly1305.KeySize) // it fails only for a length that is too great
	return derived
}

// Seal encrypts and signs a value. A purpose that names the value's owner keeps it from being passed off as another's.
func (k *Key) Seal(purpose string, plain []byte) []byte {
	cipher, _ := chacha20poly1305.NewX(k.Derive(purpose)) // it fails only for a key of another size
	nonce := make([]byte, cipher.NonceSize())
	rand.Read(nonce)
	return cipher.Seal(nonce, nonce, plain, nil)
}

// Open undoes Seal.
func (k *Key) Open(purpose string, sealed []byte) ([]byte, error) {
	cipher, _ := chacha20poly1305.NewX(k.Derive(purpose))
	if size := cipher.NonceSize(); len(sealed) >= size {
		if plain, err := cipher.Open(nil, sealed[:size], sealed[size:], nil); err == nil {
			return plain, nil
		}
	}
	return nil, ErrNotSealed
}
