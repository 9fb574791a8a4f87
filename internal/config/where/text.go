package where

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/match"
	"golang.org/x/text/unicode/norm"
)

// maxBacktracking bounds the work of matching a text, as a multiple of its length.
const maxBacktracking = 100

// fold returns one spelling for the names that a file system or an app may take to be the same.
func fold(text string) string { return strings.ToLower(strings.ToUpper(norm.NFC.String(text))) }

// A textPattern matches a whole text. In it, * is any text and ? any character.
type textPattern struct {
	glob, folded string
	isExact      bool
}

func newTextPattern(text string) textPattern {
	glob := strings.ReplaceAll(text, `\`, `\\`)
	return textPattern{glob, fold(glob), !HasWildcard(text)}
}

// HasWildcard reports whether a text, used as a pattern, would match more than itself.
func HasWildcard(text string) bool { return strings.ContainsAny(text, "*?") }

func matchText(text, glob string) Match {
	matches, gaveUp := match.MatchLimit(text, glob, maxBacktracking)
	if gaveUp {
		return Unsure
	}
	return matchIf(matches)
}

func (p textPattern) allows(_ *Call, v *value) bool {
	if v.Type != gjson.String || matchText(v.Str, p.glob) != Yes {
		return false
	}
	if p.isExact {
		return true
	}
	// Any text may be used as a path, so a wildcard is as careful here as in a pattern for paths.
	if slices.Contains(namesIn(v.Str), "..") || passesProtected(v.Str, p.folded) {
		return false
	}
	if !v.isPath {
		return true
	}
	path := v.asPath()
	return path.isSure && !slices.ContainsFunc(path.resolved, func(resolved string) bool {
		return matchText(resolved, p.glob) != Yes || passesProtected(resolved, p.folded)
	})
}

func (p textPattern) restricts(_ *Call, v *value) Match {
	if v.Type != gjson.String {
		return Unsure
	}
	if v.folded == "" {
		v.folded = fold(strings.TrimSpace(v.Str))
	}
	found := matchText(v.folded, p.folded)
	if !v.isPath {
		return found
	}
	path := v.asPath()
	for _, spelling := range path.folded {
		found = max(found, matchText(spelling, p.folded))
	}
	return orUnsure(found, path.isSure)
}

// orUnsure turns a No into Unsure if the value may mean something else than was tried.
func orUnsure(found Match, isSure bool) Match {
	if isSure {
		return found
	}
	return max(found, Unsure)
}

// A literalPattern is true, false or a number.
type literalPattern struct{ gjson.Result }

func (p literalPattern) allows(_ *Call, v *value) bool { return v.Raw == p.Raw || v.Str == p.Raw }

func (p literalPattern) restricts(call *Call, v *value) Match {
	switch {
	case p.allows(call, v):
		return Yes
	case p.IsBool() && v.IsBool():
		return No
	case p.Type == gjson.Number && v.Type == gjson.Number:
		return matchIf(v.Num == p.Num)
	}
	return Unsure // a server may take "yes" for true, or "07" for 7
}
