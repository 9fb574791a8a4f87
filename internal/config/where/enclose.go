package where

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
)

// AllMatch reports whether a pattern allows each of the paths or URLs that came from [Call.Places]. An empty pattern allows none.
func (c *Call) AllMatch(places []string, text string) bool {
	parsed, err := parsePattern(text)
	return err == nil && !slices.ContainsFunc(places, func(place string) bool {
		return text == "" || !parsed.allows(c, &value{Result: gjson.Result{Type: gjson.String, Str: place}, isPath: true})
	})
}

// IsPlainText reports whether a text, used as a pattern, matches only itself.
func IsPlainText(text string) bool {
	return text != "" && !HasWildcard(text) && !isPathPattern(text) && !strings.Contains(text, "://")
}

// FolderOf returns a pattern for the project, repository or folder that holds all the paths, and which of the three it is.
func (c *Call) FolderOf(paths []string) (pattern, kind string, err error) {
	folder, inProject := "", c.projectRoot() != ""
	for _, path := range paths {
		given := (&value{Result: gjson.Result{Type: gjson.String, Str: path}}).asPath()
		if !given.isSure {
			return "", "", fmt.Errorf("only the server knows where the path %q leads", display.Shorten(path, 200))
		}
		for _, resolved := range given.resolved {
			_, isBelow := below(c.projectRoot(), resolved)
			folder, inProject = commonFolder(folder, resolved), inProject && isBelow
		}
	}
	pattern, kind = Project+"/**", "project"
	if !inProject {
		if folder, kind = widen(folder); isTooWide(folder) || HasWildcard(folder) {
			return "", "", errors.New("no folder smaller than your home folder holds its paths")
		}
		pattern, kind = folder+"/**", kind+", "+filepath.FromSlash(folder)
	}
	if passesProtected(strings.TrimPrefix(folder, c.projectRoot()), "") || !c.AllMatch(paths, pattern) {
		return "", "", errors.New("it touches .git, a client's settings or the project file, and writing those can run code")
	}
	return pattern, kind, nil
}

// commonFolder returns the deepest folder that holds a path and an earlier folder, if there is one.
func commonFolder(folder, path string) string {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		path = parentOf(path)
	}
	for folder != "" && path != parentOf(path) {
		if _, isBelow := below(path, folder); isBelow {
			break
		}
		path = parentOf(path)
	}
	return path
}

func parentOf(path string) string { return filepath.ToSlash(filepath.Dir(path)) }

// widen returns the git repository around a folder, since work seldom stays in one folder of it. Without one it returns the folder.
func widen(folder string) (wider, kind string) {
	for at := folder; !isTooWide(at); at = parentOf(at) {
		if _, err := os.Lstat(filepath.Join(at, ".git")); err == nil {
			return at, "repository"
		}
	}
	return folder, "folder"
}

// isTooWide is true of the top of a disk, and of the user's home folder and those above it.
func isTooWide(folder string) bool {
	user, _ := os.UserHomeDir()
	user, _ = resolve(user)
	_, holdsHome := below(folder, user)
	return holdsHome || folder == parentOf(folder)
}

// SiteOf returns a pattern for the one site of all the URLs.
func (c *Call) SiteOf(urls []string) (pattern string, err error) {
	u := readURL(urls[0])
	if pattern = u.host; strings.Contains(u.host, ":") {
		pattern = "[" + u.host + "]"
	}
	if u.port != usualPorts[u.scheme] {
		pattern += ":" + u.port
	}
	if pattern = u.scheme + "://" + pattern; !c.AllMatch(urls, pattern) {
		return "", errors.New("its URLs, or those that the agent has opened, do not plainly name one host")
	}
	return pattern, nil
}
