package source

import (
	"log/slog"
	"os"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

const cacheVersion = 1

// A Cache is a file in which what a source has listed outlives the hub. Content is a struct.
// The file can be lost or damaged at any time, and the source is then asked again.
type Cache[Content any] struct{ path string }

type cacheFile[Content any] struct {
	Version  int     `json:"version"`
	Identity string  `json:"identity"`
	Content  Content `json:",embed"` //nolint:staticcheck // it knows only an older version of this library
}

// CacheOf returns the cache of one kind for the source with that name.
func CacheOf[Content any](dir home.Dir, kind, name string) Cache[Content] {
	return Cache[Content]{dir.Path("cache", kind, name+".json")}
}

// Load returns what was stored under the same identity.
func (c Cache[Content]) Load(identity string) (content Content, found bool) {
	var file cacheFile[Content]
	if home.ReadJSON(c.path, cacheVersion, &file) != nil || file.Identity != identity {
		return content, false
	}
	return file.Content, true
}

// Store replaces the content. Identity is a digest of the settings that it depends on.
func (c Cache[Content]) Store(identity string, content Content) {
	if err := home.WriteJSON(c.path, cacheFile[Content]{cacheVersion, identity, content}); err != nil {
		slog.Warn("cannot cache a source's list", "error", err)
	}
}

// Forget removes the content.
func (c Cache[Content]) Forget() { os.Remove(c.path) }
