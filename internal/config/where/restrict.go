package where

import (
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
)

// newCondition works out how a restriction reads a pattern. For a path, a relative one such as ".env" holds at any depth.
func newCondition(name, text string, parsed pattern) condition {
	made := condition{name: name, pattern: parsed}
	switch parsed := parsed.(type) {
	case *pathPattern:
		made.asPath, made.coversEveryPath = parsed, true
	case textPattern:
		words := Words(name[strings.LastIndexByte(name, '.')+1:])
		if anywhere, err := parsePath("**/" + text); err == nil && path.Clean(text) != "." && namesPath(words, "") {
			// A name such as "target" may be for a branch, and "file_type" is for no file.
			made.asPath, made.coversEveryPath = anywhere, isPathName(words) && (endsIn(words, pathWords) || endsIn(words, []string{"name"}))
		}
	}
	return made
}

// Restrict reports whether any value of any named argument matches. A pattern for a path is tried on every path of the call,
// since a server's tools have different names for theirs. If it is unsure, it names the argument that made it so.
func (c Conditions) Restrict(call *Call) (match Match, argument string) {
	note := func(found Match, name string) {
		if found > match {
			match, argument = found, name
		}
	}
	for _, condition := range c {
		for _, v := range call.argument(condition.name).values {
			note(condition.pattern.restricts(call, v), condition.name)
			if condition.asPath != nil && (condition.coversEveryPath || opensFiles(call.entry)) && condition.asPath.restricts(call, v) == Yes {
				note(Yes, condition.name)
			}
		}
		if condition.coversEveryPath {
			for _, given := range call.everyPath() {
				note(condition.asPath.restricts(call, given.value), given.argument)
			}
		}
	}
	return match, argument
}

// A givenPath is a path that a call has in one of its arguments.
type givenPath struct {
	argument string
	value    *value
}

// everyPath returns the paths among all the arguments. A relative one starts in the call's repository, if the call names that.
func (c *Call) everyPath() []givenPath {
	if c.paths != nil || !opensFiles(c.entry) {
		return c.paths
	}
	var found Places
	found.add("", gjson.ParseBytes(c.call.Arguments), gjson.ParseBytes(c.entry.InputSchema), true, 0)
	start, hasStart := c.start()
	c.paths = make([]givenPath, len(found.Paths))
	for i, text := range found.Paths {
		if hasStart && text != start && !isAnchored(text) {
			text = start + "/" + text
		}
		c.paths[i] = givenPath{found.arguments[i], &value{Result: gjson.Result{Type: gjson.String, Str: text}, isPath: true}}
	}
	return c.paths
}

// RestrictsPathsOf reports whether a restriction would be tried on a tool's paths, whatever their arguments are called.
func (c Conditions) RestrictsPathsOf(entry *catalog.Entry) bool {
	return slices.ContainsFunc(c, func(one condition) bool { return one.coversEveryPath }) &&
		opensFiles(entry) && declaresPath(gjson.ParseBytes(entry.InputSchema), 0)
}

func declaresPath(schema gjson.Result, depth int) bool {
	if depth > maxDepth || !schema.IsObject() {
		return false
	}
	for name, property := range schema.Get("properties").ForEach {
		if namesPath(Words(name.Str), property.Get("description").Str) || declaresPath(property, depth+1) {
			return true
		}
	}
	return declaresPath(schema.Get("items"), depth+1)
}
