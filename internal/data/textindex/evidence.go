package textindex

import (
	"math/bits"
	"sort"
)

const (
	maxEvidence   = 32 // terms; this bounds the work for a long query
	wordsPerPlace = 6
)

// Places says roughly where a term stands in a field, in only two bytes. Each bit is a
// run of words, and the bits repeat, so in a long field two distant words can seem near by chance.
type Places uint16

func placeOf(word int) Places { return 1 << (word / wordsPerPlace % 16) }

// Near reports whether two terms stand in the same run of words, or in neighbouring ones.
func (p Places) Near(other Places) bool {
	beside := bits.RotateLeft16(uint16(p), 1) | bits.RotateLeft16(uint16(p), -1)
	return (p|Places(beside))&other != 0
}

// Evidence says how well one term of a query matches one document.
type Evidence struct {
	Rarity float64 // of the term in the whole index
	Score  float64 // its part of the document's score; 0 if the document lacks it
	Places Places  // in the document's last field
}

// Evidence says how each of the query's first terms matches a document, in the query's order.
func (r Ranking) Evidence(id int) []Evidence {
	scales := r.index.appendScales(make([]scale, 0, 8))
	all := make([]Evidence, min(len(r.terms), maxEvidence))
	for i := range all {
		list, rarity := r.terms[i].postings, r.terms[i].rarity
		var frequency float32
		first := sort.Search(len(list), func(at int) bool { return int(list[at].document) >= id })
		for _, p := range list[first:] {
			if int(p.document) != id {
				break
			}
			frequency += r.index.frequency(p, scales)
			if int(p.field) == len(scales)-1 {
				all[i].Places = p.places
			}
		}
		all[i].Rarity, all[i].Score = float64(rarity), float64(termScore(rarity, frequency))
	}
	return all
}
