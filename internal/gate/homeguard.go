package gate

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/realpath"
)

// A homeGuard finds arguments that are paths into the hub's home, where the policy and the secrets are.
// It cannot see a path inside a longer text, or a link that is made after the check.
type homeGuard struct {
	home fs.FileInfo
	user string
	// bases caches the baseDir of each source's folders. Callers' folders are too many to cache.
	bases sync.Map
}

// A baseDir is a folder that relative paths start from.
type baseDir struct {
	folder string
	resolvedPath
}

func (h *homeGuard) locate(folder string) baseDir {
	return baseDir{folder, h.walk("", folder)}
}

func (h *homeGuard) baseDirsOf(folders []string) (bases []baseDir) {
	for _, folder := range folders {
		located, known := h.bases.Load(folder)
		if !known {
			located = h.locate(folder)
			h.bases.Store(folder, located)
		}
		bases = append(bases, located.(baseDir))
	}
	return bases
}

func newHomeGuard(dir home.Dir) (*homeGuard, error) {
	info, err := os.Stat(string(dir))
	user, _ := os.UserHomeDir()
	return &homeGuard{home: info, user: user}, err
}

// reachedBy tries each string as an absolute path, and as a relative one from each of the bases.
func (h *homeGuard) reachedBy(arguments jsontext.Value, bases []baseDir) bool {
	for text, isKey := range wire.Strings(arguments) {
		// A key is a path in a map of files to their content.
		if (!isKey || strings.ContainsAny(text, `/\`)) && h.isInside(text, bases) {
			return true
		}
	}
	return false
}

func (h *homeGuard) isInside(text string, bases []baseDir) bool {
	// Servers trim spaces and quotes, and some let .. shorten a path of any length.
	text = strings.Trim(text, " \t\r\n\"'")
	return h.isPathInside(text, bases) || slices.ContainsFunc(pathsOfURI(text), func(path string) bool { return h.isPathInside(path, bases) })
}

func (h *homeGuard) isPathInside(path string, bases []baseDir) bool {
	if len(path) > realpath.MaxLength {
		path = filepath.Clean(path)
	}
	if path == "" || len(path) > realpath.MaxLength {
		return false
	}
	for _, prefix := range []string{"~", "$HOME", "${HOME}", "%USERPROFILE%"} {
		if rest, ok := strings.CutPrefix(path, prefix); ok && rest != "" && os.IsPathSeparator(rest[0]) {
			path = h.user + rest
		}
	}
	if filepath.IsAbs(path) {
		bases = []baseDir{{}}
	}
	return slices.ContainsFunc(bases, func(from baseDir) bool { return h.isInsideFrom(from, path) })
}

func (h *homeGuard) isInsideFrom(from baseDir, path string) bool {
	if from.inside { // any word is such a path then, so only those that lead somewhere count
		first, _, _ := strings.Cut(filepath.ToSlash(path), "/")
		_, err := os.Lstat(filepath.Join(from.folder, first))
		return err == nil
	}
	// The system resolves .. after links, and many servers before them.
	return h.walk(from.path, path).inside ||
		strings.Contains(path, "..") && h.walk("", filepath.Join(from.folder, path)).inside
}

// A resolvedPath is the part of a path that exists, and whether that is inside the home.
type resolvedPath struct {
	path   string // without links
	inside bool
}

// walk follows a path from a folder that has no links in it. Comparing files rather than names sees through
// letter case, short names and mounts.
func (h *homeGuard) walk(from, path string) resolvedPath {
	at := resolvedPath{path: from}
	for step, info := range realpath.Steps(from, path) {
		if info == nil {
			break
		}
		if at = (resolvedPath{step, os.SameFile(info, h.home)}); at.inside {
			break
		}
	}
	return at
}
