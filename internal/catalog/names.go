package catalog

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/data/suggest"
)

const (
	// Separator joins the name of a source to that of a tool.
	Separator = "__"
	// maxListedName fits, with each client's own prefix, in the 60 or 64 characters that clients allow.
	maxListedName = 40
	maxSourceName = 32
)

// metaToolNames are reserved for the hub's own tools, through which agents find and call all others.
var metaToolNames = []string{
	"vantage_status", "search_tools", "describe_tools", "call_tool", "execute", "read_result", "tags", "search", "get_schema",
}

// CheckSourceName refuses a name that SOURCE__TOOL could not be split at, or that is taken.
func CheckSourceName(name string) error {
	switch {
	case name == "" || len(name) > maxSourceName || safeName(name) != name:
		return fmt.Errorf("%q cannot name a source: use up to %d letters, digits, - and _", name, maxSourceName)
	case strings.Contains(name+"_", Separator):
		return fmt.Errorf("%q cannot name a source: it must not hold __ or end in _", name)
	case slices.Contains([]string{"memory", "scene"}, strings.ToLower(name)):
		return fmt.Errorf("%q is a built-in source; choose another name, such as %s-server", name, name)
	}
	return nil
}

func safeName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, name)
}

// listedName returns name if every client accepts it, or else an alias that depends on nothing but name.
func listedName(name string) string {
	safe := safeName(name)
	if safe == name && len(name) <= maxListedName {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	suffix := "_" + hex.EncodeToString(sum[:4])
	return safe[:min(len(safe), maxListedName-len(suffix))] + suffix
}

// Near returns up to limit names that look like what was meant, the closest first.
func Near(name string, entries []*Entry, limit int) []string {
	_, own, qualified := strings.Cut(name, Separator)
	if !qualified {
		own = name
	}
	return suggest.Near(own, limit, func(yield func(string, string) bool) {
		for _, entry := range entries {
			if !yield(entry.Public, entry.Name) {
				return
			}
		}
	})
}

// NewID returns an id that cannot be guessed: 80 random bits, short enough to type.
func NewID() string { return strings.ToLower(rand.Text()[:idLength]) }

const idLength = 16

// IsID reports whether [NewID] could have returned the text.
func IsID(text string) bool {
	return len(text) == idLength && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz234567") == ""
}
