package importer

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/match"
)

// matches ignores letter case, as the hub's policy does.
func matches(name, pattern string) bool {
	return match.Match(strings.ToLower(name), strings.ToLower(pattern))
}

// afterPrefix returns the patterns that match a name if the given one matches it with the prefix.
func afterPrefix(pattern, prefix string) (rests []string) {
	for i := range len(pattern) {
		rest := pattern[i+1:]
		if pattern[i] == '*' {
			rest = pattern[i:]
		}
		if rest != "" && matches(prefix, pattern[:i+1]) {
			rests = append(rests, rest)
		}
	}
	return rests
}

// intersect returns patterns that together match just the names that match both a and b.
// Each has all the literal characters of both, in a's letter case.
func intersect(a, b string) []string {
	return intersections{}.of(a, b)
}

// intersections caches the result for each pair of pattern suffixes, because the recursion reaches a pair many times.
type intersections map[[2]string][]string

func (known intersections) of(a, b string) (patterns []string) {
	if patterns, ok := known[[2]string{a, b}]; ok {
		return patterns
	}
	add := func(first, restA, restB string) {
		for _, rest := range known.of(restA, restB) {
			patterns = append(patterns, strings.ReplaceAll(first+rest, "**", "*"))
		}
	}
	firstA, restA := cutFirst(a)
	firstB, restB := cutFirst(b)
	switch {
	case a == "*":
		return []string{b}
	case b == "*" || a == "" && b == "":
		return []string{a}
	case firstA == "*" && firstB == "*": // one of the two ends first
		add("*", restA, b)
		add("*", a, restB)
	case firstA == "*":
		if add("", restA, b); b != "" {
			add(firstB, a, restB)
		}
	case firstB == "*":
		if add("", a, restB); a != "" {
			add(firstA, restA, b)
		}
	case a == "" || b == "":
	case firstB == "?" || strings.EqualFold(firstA, firstB):
		add(firstA, restA, restB)
	case firstA == "?":
		add(firstB, restA, restB)
	}
	slices.Sort(patterns)
	patterns = slices.Compact(patterns)
	known[[2]string{a, b}] = patterns
	return patterns
}

func cutFirst(text string) (first, rest string) {
	_, size := utf8.DecodeRuneInString(text)
	return text[:size], text[size:]
}
