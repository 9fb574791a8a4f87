package toolsearch

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/vantage-mcp/vantage-mcp/internal/data/textindex"
)

const (
	shortestPart     = 3
	shortestMisspelt = 4
	shortestRelated  = 5
	maxGuesses       = 4
)

// split returns the fewest known words that make up a word, as in "listfiles", or nil.
func split(word string, known func(string) bool) []string {
	if len(word) < 2*shortestPart || !isLetters(word) {
		return nil
	}
	best := make([][]string, len(word)+1) // for each length of its start
	for end := 2; end <= len(word); end++ {
		for start := range end - 1 {
			part := word[start:end]
			reachable := start == 0 || best[start] != nil
			fewer := best[end] == nil || len(best[start])+1 < len(best[end])
			if !reachable || !fewer || part == word {
				continue
			}
			inside := start > 0 && end < len(word)
			if len(part) >= shortestPart && known(part) || inside && textindex.IsFiller(part) {
				best[end] = append(slices.Clip(best[start]), part)
			}
		}
	}
	return best[len(word)]
}

// withParts returns a name, followed by the words that are run together in it.
func withParts(name string, known func(string) bool) string {
	words := textindex.Words(name)
	for _, word := range words {
		if known(word) {
			continue
		}
		for _, part := range split(word, known) {
			if !slices.Contains(words, part) {
				name = part + " " + name
			}
		}
	}
	return name
}

// starting returns the words of the vocabulary that start with a text.
func (x *Index) starting(prefix string) []string {
	from, _ := slices.BinarySearch(x.sorted, prefix)
	to, _ := slices.BinarySearch(x.sorted, prefix+"\x7f")
	return x.sorted[from:to]
}

// corrections returns the words that are one typo away, or two for a long word. The first letter is trusted,
// except that it may have changed places with the second.
func (x *Index) corrections(word string) (found []string) {
	if len(word) < shortestMisspelt || !isLetters(word) {
		return nil
	}
	for i := range len(word) - 1 {
		swapped := word[:i] + word[i+1:i+2] + word[i:i+1] + word[i+2:]
		if _, ok := x.vocabulary[swapped]; ok {
			return []string{swapped}
		}
	}
	allowed := 1 + min(1, len(word)/9)
	for _, other := range x.starting(word[:1]) {
		if max(len(other)-len(word), len(word)-len(other)) > allowed {
			continue
		}
		switch distance := levenshtein.ComputeDistance(word, other); {
		case distance < allowed:
			allowed, found = distance, []string{other}
		case distance == allowed && len(found) < maxGuesses:
			found = append(found, other)
		}
	}
	return found
}

// relatedStems returns the words that the stemmer keeps apart from a stem, though one starts with the other: plumber and plumbing.
func (x *Index) relatedStems(root string) (terms []int32) {
	if len(root) < shortestRelated || !isLetters(root) {
		return nil
	}
	for _, other := range x.starting(root[:shortestRelated]) {
		term := x.vocabulary[other]
		theirs := x.terms[term].Stem
		related := theirs != root && len(theirs) >= shortestRelated && (strings.HasPrefix(theirs, root) || strings.HasPrefix(root, theirs))
		if related && len(terms) < maxGuesses && !slices.Contains(terms, term) {
			terms = append(terms, term)
		}
	}
	return terms
}
