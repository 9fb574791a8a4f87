package teamkey

import (
	"bytes"
	"strings"
	"testing"
)

func TestOnlyTheSameKeyAndPurposeOpenAnUnchangedValue(t *testing.T) {
	key, _ := Parse(strings.Repeat("a", minLength))
	other, _ := Parse(strings.Repeat("b", minLength))
	sealed := key.Seal("login", []byte("a token"))
	if plain, err := key.Open("login", sealed); string(plain) != "a token" || bytes.Contains(sealed, plain) {
		t.Fatalf("opened %q from %q: %v", plain, sealed, err)
	}
	refused := func(what string, with *Key, purpose string, value []byte) {
		if _, err := with.Open(purpose, value); err == nil {
			t.Errorf("%s was opened", what)
		}
	}
	refused("another key's value", other, "login", sealed)
	refused("another purpose's value", key, "cookie", sealed)
	for i := range sealed {
		changed := bytes.Clone(sealed)
		changed[i] ^= 1
		refused("a changed value", key, "login", changed)
		refused("a value that was cut short", key, "login", sealed[:i])
	}
}
