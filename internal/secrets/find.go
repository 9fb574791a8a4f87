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
		value, known := s.values.Load(stored.Secrets[name].Revision)
		if !known {
			value, _ = s.valueOf(stored, name)
		}
		if value := strings.TrimSpace(value.(string)); len(value) >= shortestSecret && strings.Contains(text, value) {
			return fmt.Sprintf("the secret %q", name), true
		}
	}
	for kind := range wellKnownKeys(text) {
		return "a key (" + kind + ")", true
	}
	return "", false
}
