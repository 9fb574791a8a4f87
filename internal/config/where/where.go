// Package where matches the arguments of a call against the patterns of a rule or a grant.
//
// A server may read an argument in more ways than one, so the two uses of a pattern differ. [Conditions.Allow] holds only
// if every reading matches. [Conditions.Restrict] holds if any reading does, and says when it cannot tell.
package where

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A Match says whether a restriction applies.
type Match int

const (
	No Match = iota
	Unsure
	Yes
)

func matchIf(matches bool) Match {
	if matches {
		return Yes
	}
	return No
}

// A pattern is for a path, a URL, a text or a literal. The value that it is given is never a list.
type pattern interface {
	allows(*Call, *value) bool
	restricts(*Call, *value) Match
}

func parsePattern(text string) (pattern, error) {
	switch rest := strings.TrimPrefix(text, Project); {
	case strings.Contains(rest, "${"):
		return nil, fmt.Errorf("the only variable is %s, at the start of a path", Project)
	case isPathPattern(text):
		return parsePath(text)
	case strings.Contains(text, "://"):
		return parseURL(text)
	}
	if literal := gjson.Parse(text); gjson.Valid(text) && (literal.IsBool() || literal.Type == gjson.Number) {
		return literalPattern{literal}, nil
	}
	return newTextPattern(text), nil
}

type condition struct {
	name    string
	pattern pattern
	// asPath is the pattern as a restriction reads it for a path, or nil if it is not for one.
	asPath *pathPattern
	// coversEveryPath is set if it is so surely for a path that a restriction holds for all of a call's paths.
	coversEveryPath bool
}

// Conditions are patterns for the arguments of a call.
type Conditions []condition

// Parse takes patterns by the names of their arguments. A dot in a name leads into an object.
func Parse(patterns map[string]string) (Conditions, error) {
	var conditions Conditions
	for _, name := range slices.Sorted(maps.Keys(patterns)) {
		if name == "" {
			return nil, errors.New("a pattern needs the name of an argument")
		}
		parsed, err := parsePattern(patterns[name])
		if err != nil {
			return nil, fmt.Errorf("%q cannot be the pattern for %s: %w", patterns[name], name, err)
		}
		conditions = append(conditions, newCondition(name, patterns[name], parsed))
	}
	return conditions, nil
}

// Describe writes patterns as the command line takes them.
func Describe(patterns map[string]string) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(patterns)) {
		pairs = append(pairs, name+"="+patterns[name])
	}
	return strings.Join(pairs, ", ")
}

// Allow reports whether the call has every named argument, and each of their values surely matches.
func (c Conditions) Allow(call *Call) bool {
	for _, condition := range c {
		found := call.argument(condition.name)
		if found.incomplete || slices.ContainsFunc(found.values, func(v *value) bool { return !condition.pattern.allows(call, v) }) {
			return false
		}
	}
	return len(c) > 0
}
