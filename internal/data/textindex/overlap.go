package textindex

import "math"

// Overlap is the share of their words that two texts have in common, from 0 to 1. A word counts for less the more
// documents hold it, so that two texts are not alike just because both fill in the same form.
func (x *Index) Overlap(one, other string) float64 {
	// The ten keeps a few documents from making every word that they share look common.
	documents := float64(x.live + 10)
	weight := func(root string) float64 {
		holders := 1
		if term, known := x.termOfStem[root]; known {
			holders = max(len(x.postings[term]), 1)
		}
		return max(math.Log(documents/float64(holders)), 0.1)
	}
	var shared, all float64
	roots := x.roots(one)
	for root := range roots {
		all += weight(root)
	}
	for root := range x.roots(other) {
		if all += weight(root); roots[root] {
			shared += 2 * weight(root)
		}
	}
	if shared == 0 {
		return 0
	}
	return shared / all
}

func (x *Index) roots(text string) map[string]bool {
	roots := map[string]bool{}
	for _, word := range Words(text) {
		if !IsFiller(word) {
			roots[x.Stem(word)] = true
		}
	}
	return roots
}
