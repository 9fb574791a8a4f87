package secrets

import (
	"slices"
	"strings"
)

// startLength is that of the shortest text that [isDistinctive] lets pass.
const startLength = 4

// A textSet finds any of its texts in a longer one. Unlike a [strings.Replacer] it need not be built anew after a change,
// which for the logins of a large team would hold up every call each time that one is renewed.
type textSet struct {
	// byStart has the texts by their first bytes, sorted.
	byStart map[[startLength]byte][]string
	// longest is the greatest length that a text has had.
	longest int
}

func startOf(text string) (start [startLength]byte) {
	copy(start[:], text)
	return start
}

func (s *textSet) add(texts []string) {
	if s.byStart == nil {
		s.byStart = map[[startLength]byte][]string{}
	}
	for _, text := range texts {
		start := startOf(text)
		at, _ := slices.BinarySearch(s.byStart[start], text)
		s.byStart[start], s.longest = slices.Insert(s.byStart[start], at, text), max(s.longest, len(text))
	}
}

// remove undoes one add of each text.
func (s *textSet) remove(texts []string) {
	for _, text := range texts {
		start := startOf(text)
		if at, found := slices.BinarySearch(s.byStart[start], text); found {
			if s.byStart[start] = slices.Delete(s.byStart[start], at, at+1); len(s.byStart[start]) == 0 {
				delete(s.byStart, start)
			}
		}
	}
}

// replace goes from left to right, and takes the longest text at each place.
func (s *textSet) replace(text, with string) string {
	var replaced strings.Builder
	copied := 0
	for at := 0; at+startLength <= len(text); {
		length := longestPrefix(s.byStart[startOf(text[at:at+startLength])], text[at:])
		if length > 0 {
			replaced.WriteString(text[copied:at] + with)
			copied = at + length
		}
		at += max(length, 1)
	}
	if copied == 0 {
		return text
	}
	return replaced.String() + text[copied:]
}

// longestPrefix returns the length of the longest of the sorted texts with which text starts, or 0.
func longestPrefix(sorted []string, text string) int {
	for len(sorted) > 0 {
		at, found := slices.BinarySearch(sorted, text)
		if found {
			return len(text)
		} else if at == 0 {
			break
		}
		// Every prefix of the text that is in the list is also a prefix of the entry just before its place.
		before, shared := sorted[at-1], 0
		for shared < min(len(before), len(text)) && before[shared] == text[shared] {
			shared++
		}
		sorted, text = sorted[:at], text[:shared]
	}
	return 0
}
