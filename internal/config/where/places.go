package where

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
)

// No schema says which arguments are paths or URLs. These words, in an argument's name or description, are how that is told.
var (
	pathWords = []string{"path", "filepath", "file", "filename", "dir", "directory", "directorie", "folder", "cwd", "workdir", "root"}
	// maybePathWords name a path unless the argument has a description that speaks of none.
	maybePathWords = []string{"source", "src", "destination", "dest", "dst", "target", "from", "to", "input", "output", "out", "location"}
	startWords     = []string{"repo", "repository", "cwd", "workdir", "working"}
	urlWords       = []string{"url", "uri", "href", "endpoint"}
	codeWords      = []string{"code", "command", "cmd", "script", "function", "expression", "shell", "argv", "sql"}
	proseWords     = []string{"content", "text", "string", "message", "body", "title", "description", "comment", "value", "element", "key"}
)

// Words splits a name or a sentence into words, in lower case and without a final s.
func Words(text string) (words []string) {
	var word []rune
	for _, letter := range text + " " {
		if len(word) > 0 && (!unicode.IsLetter(letter) || unicode.IsUpper(letter) && unicode.IsLower(word[len(word)-1])) {
			words, word = append(words, strings.TrimSuffix(strings.ToLower(string(word)), "s")), nil
		}
		if unicode.IsLetter(letter) {
			word = append(word, letter)
		}
	}
	return words
}

// HasAny reports whether any of the words is among the wanted ones.
func HasAny(words, wanted []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(wanted, word) })
}

func endsIn(words, wanted []string) bool { return HasAny(words[max(0, len(words)-1):], wanted) }

func isPathName(words []string) bool {
	return HasAny(words, pathWords) && !endsIn(words, proseWords) && !endsIn(words, urlWords)
}

// Places are where a call acts.
type Places struct {
	Paths, URLs []string
	// Code names an argument that holds code or a command, which can act anywhere.
	Code string

	// arguments has the name of the argument for each path, in the order in which they were found.
	arguments []string
}

// Places finds the paths and URLs among all the arguments, however deep. A call may leave its repository or its
// page to the server. Those are then taken to be the trail, which has the [Call.Destination] of earlier calls.
func (c *Call) Places(trail []string) (found Places) {
	found.add("", gjson.ParseBytes(c.call.Arguments), gjson.ParseBytes(c.entry.InputSchema), opensFiles(c.entry), 0)
	if len(found.URLs) == 0 && IsBrowser(c.entry.Source) {
		found.URLs = trail
	}
	start, hasStart := c.start()
	if !hasStart {
		return found
	}
	starts := []string{start}
	if start == "." && len(trail) > 0 {
		starts = trail
	}
	given := found.Paths
	found.Paths = slices.Clone(starts)
	for _, path := range given {
		for _, start := range starts {
			if isAnchored(path) {
				found.Paths = append(found.Paths, path)
			} else {
				found.Paths = append(found.Paths, start+"/"+path)
			}
		}
	}
	return found
}

// Destination returns the repository or the page that a call sends its server to, or "".
func (c *Call) Destination() string {
	if start, hasStart := c.start(); hasStart && start != "." {
		return start
	}
	if url := gjson.GetBytes(c.call.Arguments, "url").Str; url != "" && IsBrowser(c.entry.Source) {
		return url
	}
	return ""
}

// start returns the repository or working folder, if the tool has an argument for one. It is "." if the call leaves that to the server.
func (c *Call) start() (folder string, ok bool) {
	for name, property := range gjson.GetBytes(c.entry.InputSchema, "properties").ForEach {
		if opensFiles(c.entry) && isStart(name.Str, property) {
			return cmp.Or(gjson.GetBytes(c.call.Arguments, gjson.Escape(name.Str)).Str, "."), true
		}
	}
	return "", false
}

// IsBrowser reports whether a source has a tool that opens a page, on which its other tools then act.
func IsBrowser(src *catalog.SourceTools) bool {
	return slices.ContainsFunc(src.Entries, func(entry *catalog.Entry) bool {
		return strings.Contains(entry.Name, "navigate") && gjson.GetBytes(entry.InputSchema, "properties.url").Exists()
	})
}

// MayStayIn reports whether a tool takes no code, and can be told to act only in a folder or on a site.
func MayStayIn(entry *catalog.Entry, folder, site bool) bool {
	stays := site && IsBrowser(entry.Source)
	for name, property := range gjson.GetBytes(entry.InputSchema, "properties").ForEach {
		words := Words(name.Str)
		if endsIn(words, codeWords) {
			return false
		}
		stays = stays || site && endsIn(words, urlWords) || folder && namesPath(words, property.Get("description").Str)
	}
	return stays
}

func namesPath(words []string, description string) bool {
	return isPathName(words) || endsIn(words, maybePathWords) && (description == "" || HasAny(Words(description), pathWords))
}

// isStart tells the argument for a repository or working folder: by its name, or by a description such as "Path to the Git repository".
func isStart(name string, property gjson.Result) bool {
	words := Words(name)
	if !isPathName(words) {
		return false
	}
	described := Words(property.Get("description").Str)
	return HasAny(words, startWords) || name == "path" && HasAny(described[:min(len(described), 6)], startWords) && !HasAny(described, []string{"file", "relative"})
}

// maxDepth keeps the work linear in the size of the arguments.
const maxDepth = 16

func (p *Places) add(name string, node, schema gjson.Result, takesPaths bool, depth int) {
	switch {
	case depth > maxDepth:
		p.Code = name
	case node.IsArray():
		if items := schema.Get("items"); items.Get("properties").Exists() {
			schema = items
		}
		for _, item := range node.ForEach {
			p.add(name, item, schema, takesPaths, depth+1)
		}
	case node.IsObject():
		properties := schema.Get("properties").Map()
		for key, member := range node.ForEach {
			if takesPaths && (strings.ContainsAny(key.Str, `/\`) || isPathName(Words(name)) && len(properties) == 0) { // a map whose keys are paths
				p.addPath(name, key.Str)
				p.addMapped(name, member, schema, depth+1)
				continue
			}
			p.add(key.Str, member, properties[key.Str], takesPaths, depth+1)
		}
	case node.Str != "":
		p.addText(name, node.Str, schema.Get("description").Str, takesPaths)
	}
}

func (p *Places) addText(name, text, description string, takesPaths bool) {
	switch words := Words(name); {
	case endsIn(words, codeWords):
		p.Code = name
	case endsIn(words, urlWords):
		p.URLs = append(p.URLs, text)
	case endsIn(words, proseWords):
	case strings.Contains(text, "://"):
		p.URLs = append(p.URLs, text)
	case !takesPaths:
	case namesPath(words, description), LooksLikePath(text):
		p.addPath(name, text)
	}
}

func (p *Places) addPath(name, path string) {
	p.Paths, p.arguments = append(p.Paths, path), append(p.arguments, cmp.Or(name, path))
}

// addMapped adds what a map has for a path. That may be the file's content, or a second path, as in {from: to}.
// A text is taken for content only if the map's description says so, and it does not look like a path.
func (p *Places) addMapped(name string, node, mapSchema gjson.Result, depth int) {
	schema := mapSchema.Get("additionalProperties")
	switch {
	case depth > maxDepth:
		p.Code = name
	case node.IsArray():
		for _, item := range node.ForEach {
			p.addMapped(name, item, mapSchema, depth+1)
		}
	case node.IsObject():
		p.add("", node, schema, true, depth)
	case node.Str != "":
		described := Words(mapSchema.Get("description").Str + " " + schema.Get("description").Str)
		isContent := HasAny(described, []string{"content", "text"}) && !HasAny(described, []string{"rename", "move", "copy", "link", "destination"})
		if !isContent || LooksLikePath(node.Str) {
			p.addPath(name, node.Str)
		}
	}
}

// LooksLikePath reports whether a text, taken as a path, could lead out of the folder that it starts in.
func LooksLikePath(text string) bool { return isAnchored(text) || slices.Contains(namesIn(text), "..") }

// isAnchored reports whether a server may take a path to start elsewhere than in its working folder.
func isAnchored(path string) bool {
	path = strings.TrimLeft(path, " \t\r\n\"'")
	return filepath.VolumeName(path) != "" || strings.IndexAny(path, `/\~$`) == 0 || strings.HasPrefix(strings.ToLower(path), "file:")
}
