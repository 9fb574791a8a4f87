package where

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/system/realpath"
)

// Project, at the start of a pattern, stands for the top folder of the caller's project.
const Project = "${project}"

// relinkEvery is how long a restriction trusts what it knows of the links in its own folder's name.
// Following them for each call would make a hundred rules cost several times the call.
const relinkEvery = time.Second

// A pathPattern is a folder, and a glob for what is below it. All paths here have slashes.
type pathPattern struct {
	inProject bool
	folder    string // from the project's top if inProject; empty for any folder
	glob      glob
	linked    atomic.Pointer[linkedFolder]
}

// A linkedFolder has the folded spellings of a pattern's folder in one project: as written, and where its links lead.
type linkedFolder struct {
	root      string
	spellings [2]string
	checked   time.Time
}

func isPathPattern(text string) bool {
	text = filepath.ToSlash(text)
	return filepath.IsAbs(text) || slices.ContainsFunc([]string{Project, "/", "~/", "**/"}, func(start string) bool { return strings.HasPrefix(text, start) })
}

func parsePath(text string) (*pathPattern, error) {
	text, inProject := strings.CutPrefix(filepath.ToSlash(withHome(text)), Project)
	if inProject && text != "" && text[0] != '/' {
		return nil, errors.New("a slash must follow " + Project)
	}
	folder, rest := splitAtWildcard(text)
	below, err := newGlob(rest)
	if folder != "" && !inProject {
		folder = filepath.ToSlash(filepath.Clean(folder))
	}
	return &pathPattern{inProject: inProject, folder: folder, glob: below}, err
}

func splitAtWildcard(text string) (folder, rest string) {
	wildcard := strings.IndexAny(text, "*?")
	if wildcard < 0 {
		return text, ""
	}
	end := strings.LastIndexByte(text[:wildcard], '/') + 1
	return text[:end], text[end:]
}

// Pin resolves the links in the folders that patterns name. A pattern that allows is pinned when it is written or
// loaded, and follows no link of its own later. Otherwise an agent could put a link in its folder's place, and take it anywhere.
func Pin(patterns map[string]string) map[string]string {
	pinned := map[string]string{}
	for name, text := range patterns {
		if folder, rest := splitAtWildcard(filepath.ToSlash(withHome(text))); filepath.IsAbs(folder) {
			if resolved, sure := resolve(folder); sure && !HasWildcard(resolved) {
				text = strings.TrimSuffix(resolved, "/") + strings.TrimSuffix("/"+rest, "/")
			}
		}
		pinned[name] = text
	}
	return pinned
}

func (p *pathPattern) folderFor(call *Call) (folder string, ok bool) {
	if !p.inProject {
		return p.folder, true
	}
	return filepath.ToSlash(filepath.Join(call.projectRoot(), p.folder)), call.projectRoot() != ""
}

func (p *pathPattern) allows(call *Call, v *value) bool {
	folder, ok := p.folderFor(call)
	given := v.asPath()
	if !ok || !given.isSure {
		return false
	}
	for _, resolved := range given.resolved {
		if rest, isBelow := below(folder, resolved); !isBelow || !p.glob.matches(rest) || passesProtected(rest, p.glob.folded) {
			return false
		}
	}
	// A protected name may itself be a link, to a file with a harmless name.
	return !passesProtected(v.Str, fold(folder)+"/"+p.glob.folded)
}

func (p *pathPattern) restricts(call *Call, v *value) Match {
	if p.inProject && call.projectRoot() == "" {
		return Unsure
	}
	given := v.asPath()
	for _, folder := range p.spellingsFor(call) {
		for _, spelling := range given.folded {
			if rest, isBelow := below(folder, spelling); isBelow && p.glob.contains(rest) {
				return Yes
			}
		}
	}
	return orUnsure(No, given.isSure)
}

func (p *pathPattern) spellingsFor(call *Call) [2]string {
	root := ""
	if p.inProject {
		root = call.projectRoot()
	}
	known := p.linked.Load()
	if known == nil || known.root != root || time.Since(known.checked) > relinkEvery {
		known = &linkedFolder{root: root, checked: time.Now()}
		if folder, _ := p.folderFor(call); folder != "" {
			resolved, _ := resolve(folder)
			known.spellings = [2]string{fold(folder), fold(resolved)}
		}
		p.linked.Store(known)
	}
	return known.spellings
}

// below returns the part of a path that is inside a folder. It is empty for the folder itself.
func below(folder, path string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(path, strings.TrimSuffix(folder, "/"))
	return strings.TrimPrefix(rest, "/"), ok && (folder == "" || rest == "" || rest[0] == '/')
}

// A glob matches the part of a path that follows a folder. In it, * and ? stay within one name, and ** is any number of names.
type glob struct{ exact, folded string }

func newGlob(text string) (glob, error) {
	if slices.Contains(strings.Split(text, "/"), "..") {
		return glob{}, errors.New("after a wildcard, a path cannot go up to a parent folder")
	}
	if text != "" {
		// The library's other marks are common in the names of files.
		text = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`).Replace(path.Clean(text))
	}
	return glob{text, fold(text)}, nil
}

func (g glob) matches(rest string) bool {
	return g.exact == "**" || (rest == "") == (g.exact == "") && doublestar.MatchUnvalidated(g.exact, rest)
}

// contains reports whether a folded path matches, or is inside a folder that does.
func (g glob) contains(rest string) bool {
	if g.folded == "" || g.folded == "**" {
		return true
	}
	for end, letter := range rest + "/" {
		if letter == '/' && end > 0 && doublestar.MatchUnvalidated(strings.TrimSuffix(g.folded, "/**"), rest[:end]) {
			return true
		}
	}
	return false
}

// A pathValue is where an argument may lead if it is taken as a path.
type pathValue struct {
	resolved []string
	// folded has those, and the path as it was written.
	folded []string
	// isSure is set if it can lead nowhere else.
	isSure bool
}

func (v *value) asPath() *pathValue {
	if v.path == nil {
		v.path = new(pathValue)
		if v.Type == gjson.String && len(v.Str) <= realpath.MaxLength {
			v.path = readPath(v.Str)
		}
	}
	return v.path
}

func readPath(text string) *pathValue {
	found := &pathValue{isSure: isPlainPath(text)}
	// Servers trim spaces and quotes, expand ~, and take a backslash for a slash.
	tidied := withHome(strings.ReplaceAll(strings.Trim(text, " \t\r\n\"'"), `\`, "/"))
	// The system resolves .. after links, and many servers before them.
	readings := []string{text, filepath.Clean(text), tidied, filepath.Clean(tidied)}
	slices.Sort(readings)
	for _, reading := range slices.Compact(readings) {
		found.folded = append(found.folded, fold(filepath.ToSlash(filepath.Clean(reading))))
		if isPlainPath(reading) {
			resolved, sure := resolve(reading)
			found.resolved, found.folded, found.isSure = append(found.resolved, resolved), append(found.folded, fold(resolved)), found.isSure && sure
		}
	}
	found.folded = slices.Compact(found.folded)
	return found
}

// isPlainPath reports whether a text is an absolute path that means what it says.
func isPlainPath(text string) bool {
	if !filepath.IsAbs(text) || strings.ContainsRune(text, 0) {
		return false
	}
	if runtime.GOOS != "windows" {
		return true
	}
	// Windows drops the dots and spaces that end a name, and has other names for a file: \\?\C:\a, \\localhost\C$\a, C:\a::$DATA.
	return len(filepath.VolumeName(text)) == len("C:") && !slices.ContainsFunc(namesIn(text[len("C:"):]), func(name string) bool {
		return name != "." && name != ".." && name != plainName(name)
	})
}

func resolve(path string) (resolved string, sure bool) {
	resolved, sure = realpath.Resolve(filepath.FromSlash(path))
	return filepath.ToSlash(resolved), sure
}

func withHome(text string) string {
	if len(text) > 1 && text[0] == '~' && os.IsPathSeparator(text[1]) {
		if user, err := os.UserHomeDir(); err == nil {
			return user + text[1:]
		}
	}
	return text
}
