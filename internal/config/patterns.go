package config

import (
	"slices"
	"strings"

	"github.com/tidwall/match"
)

// Closest returns the value of the pattern that matches name with the most literal characters.
// Between equals, the value that stands later in order wins. In a pattern, * is any text and ? any character.
// Letter case does not matter, or a rule that denies could miss without a word.
func Closest[Value comparable](patterns map[string]Value, name string, order []Value) (closest Value, found bool) {
	pattern, found := ClosestPattern(patterns, name, order)
	if found {
		closest = patterns[pattern]
	}
	return closest, found
}

// ClosestPattern is Closest for the pattern itself.
func ClosestPattern[Value comparable](patterns map[string]Value, name string, order []Value) (closest string, found bool) {
	most := -1
	name = strings.ToLower(name)
	for pattern, value := range patterns {
		if !match.Match(name, strings.ToLower(pattern)) {
			continue
		}
		literals := Literals(pattern)
		if literals > most || literals == most && slices.Index(order, value) > slices.Index(order, patterns[closest]) {
			closest, most = pattern, literals
		}
	}
	return closest, most >= 0
}

// Literals is how close a pattern is to the names that it matches.
func Literals(pattern string) int {
	return len(pattern) - strings.Count(pattern, "*") - strings.Count(pattern, "?")
}
