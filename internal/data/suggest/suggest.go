// Package suggest finds the names that someone may have meant by a mistyped one.
package suggest

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Near returns up to limit names that look like what was meant, the closest first.
// The sequence gives each name with a spelling to compare, and may give one name several spellings.
func Near(meant string, limit int, spellings iter.Seq2[string, string]) []string {
	const longest = 128 // comparing costs the product of the lengths
	meant = strings.ToLower(meant[:min(len(meant), longest)])
	distances := map[string]int{}
	for name, spelling := range spellings {
		spelling = strings.ToLower(spelling[:min(len(spelling), longest)])
		distance := levenshtein.ComputeDistance(meant, spelling)
		if len(meant) >= 4 && strings.Contains(spelling, meant) {
			distance = min(distance, 2)
		}
		if best, seen := distances[name]; distance <= 1+len(meant)/3 && (!seen || distance < best) {
			distances[name] = distance
		}
	}
	near := slices.SortedFunc(maps.Keys(distances), func(a, b string) int {
		return cmp.Or(cmp.Compare(distances[a], distances[b]), cmp.Compare(a, b))
	})
	return near[:min(len(near), limit)]
}
