package where

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
)

// A Call is a call as patterns see it. It looks each argument up and resolves each path once, however
// many patterns ask, so it serves one decision. It is not safe for concurrent use.
type Call struct {
	entry     *catalog.Entry
	call      *catalog.Call
	arguments map[string]*argument
	paths     []givenPath // nil until they are asked for
	root      string      // of the project, once it is resolved
}

// NewCall prepares a call for matching.
func NewCall(entry *catalog.Entry, call *catalog.Call) *Call {
	return &Call{entry: entry, call: call}
}

// An argument is all that a call has under one name.
type argument struct {
	values []*value
	// incomplete is set if the argument is missing or an empty list, or is so in one item of a list.
	incomplete bool
}

// A value is one that is not a list, with the ways to read it that patterns have asked for.
type value struct {
	gjson.Result
	// isPath is set if the argument is known to name a file on this machine.
	isPath bool
	path   *pathValue
	url    *urlValue
	folded string
}

func (c *Call) argument(name string) *argument {
	if known := c.arguments[name]; known != nil {
		return known
	}
	found := new(argument)
	found.collect(gjson.ParseBytes(c.call.Arguments), name)
	if len(found.values) == 0 { // the server will use its default
		if usual := gjson.GetBytes(c.entry.InputSchema, "properties."+gjson.Escape(name)+".default"); usual.Type != gjson.Null {
			found.incomplete = false
			found.collect(usual, "")
		}
	}
	isPath := opensFiles(c.entry) && isPathName(Words(name[strings.LastIndexByte(name, '.')+1:]))
	for _, v := range found.values {
		v.isPath = isPath
	}
	if c.arguments == nil {
		c.arguments = map[string]*argument{}
	}
	c.arguments[name] = found
	return found
}

// collect adds the values that a dotted name has below a node, in every item of each list on the way.
func (a *argument) collect(node gjson.Result, name string) {
	isPresent := false
	switch {
	case node.IsArray():
		for _, item := range node.ForEach {
			isPresent = true
			a.collect(item, name)
		}
	case name == "":
		isPresent, a.values = true, append(a.values, &value{Result: node})
	case node.IsObject():
		for key, member := range node.ForEach {
			// Some servers ignore the letter case of a name, so "PATH" must match too, though it cannot stand in for "path".
			if rest, ok := cutName(name, key.Str); ok {
				isPresent = isPresent || strings.HasPrefix(name, key.Str)
				a.collect(member, rest)
			}
		}
	case node.Type != gjson.Null: // a server may parse a text in which it expects an object
		a.values = append(a.values, &value{Result: gjson.Result{Type: gjson.JSON}})
	}
	a.incomplete = a.incomplete || !isPresent
}

// cutName returns what follows a key in a dotted name. A key may have dots of its own.
func cutName(name, key string) (rest string, ok bool) {
	for i, letter := range name {
		if letter == '.' && strings.EqualFold(name[:i], key) {
			return name[i+1:], true
		}
	}
	return "", strings.EqualFold(name, key)
}

// projectRoot returns what ${project} stands for, with slashes and without links. It is empty outside a project.
func (c *Call) projectRoot() string {
	if project := c.call.Caller.Project; c.root == "" && project != nil {
		c.root, _ = resolve(project.Root)
	}
	return c.root
}

// opensFiles reports whether a source takes paths on this machine. An API's "path" is one of its own.
func opensFiles(entry *catalog.Entry) bool {
	listing := &entry.Source.Info
	return listing.ReachesFiles && (listing.Builtin || len(listing.Folders) > 0)
}

// Undeclared lists the names of those patterns that are for no argument in a tool's schema.
func Undeclared(entry *catalog.Entry, patterns map[string]string) (names []string) {
	declared := gjson.GetBytes(entry.InputSchema, "properties").Map()
	for _, name := range slices.Sorted(maps.Keys(patterns)) {
		if outer, _, _ := strings.Cut(name, "."); len(declared) > 0 && !declared[name].Exists() && !declared[outer].Exists() {
			names = append(names, name)
		}
	}
	return names
}
