package secrets

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// FindKey reports whether text holds the value of a stored secret or a well-known kind of key. The
// kind is a phrase such as `the secret "tracker"` or "a key (github-pat)", and tells nothing of the value.
func (s *Store) FindKey(text string) (kind string, found bool) {
	stored, _ := s.read() // a damaged file is reported where a secret is needed
	for _, name := range slices.Sorted(maps.Keys(stored.Secrets)) {
		if slices.ContainsFunc(s.keysOf(stored, name), func(key string) bool { return strings.Contains(text, key) }) {
			return fmt.Sprintf("the secret %q", name), true
		}
	}
	for kind := range wellKnownKeys(text) {
		return "a key (" + kind + ")", true
	}
	return "", false
}

func (s *Store) keysOf(stored index, name string) []string {
	secret := stored.Secrets[name]
	if secret.Precaution {
		return nil
	}
	// A renewed login keeps its revision, so its newest tokens are not among these. No note is likely to have them.
	if keys, ok := s.keys.Load(secret.Revision); ok {
		return keys.([]string)
	}
	value, err := s.valueOf(stored, name)
	if err != nil {
		return nil
	}
	keys := Keys(value)
	s.keys.Store(secret.Revision, keys)
	return keys
}

// Keys returns a secret and the credentials inside it, such as the password of a URL. These are fewer
// than its [Pieces], because they are looked for in data, where a false alarm does harm.
func Keys(secret string) []string {
	keys := []string{strings.TrimSpace(secret)}
	for _, part := range PrivateParts("", secret) {
		if part.Credential {
			keys = append(keys, part.Value)
		}
	}
	return slices.DeleteFunc(keys, func(key string) bool { return len(key) < shortestSecret || !isDistinctive(key) })
}
