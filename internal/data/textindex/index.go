// Package textindex ranks documents against a query with BM25F. It serves both
// the tool catalog and the passages of notes.
package textindex

import (
	"math"
	"slices"
	"sync"
)

// An Index holds documents that each have the same weighted fields. Searches
// may run side by side; Add and Remove need the index to themselves.
type Index struct {
	// Stem gives the form under which a word is indexed. It may be replaced before the first Add.
	Stem func(word string) string

	weights []float64

	termOfWord map[string]int32 // a cache, so that no word is stemmed twice
	termOfStem map[string]int32
	postings   [][]posting // by term, in order of document

	lengths      []uint32 // words in each field of each document
	totalLengths []int    // by field, over the documents not removed
	removed      []bool
	live         int
	stale        int // removed documents that still have postings

	scratchPool sync.Pool
}

type posting struct {
	document     int32
	places       Places
	field, count uint8
}

// New returns an empty index whose documents have one field for each weight.
func New(fieldWeights ...float64) *Index {
	return &Index{
		Stem:         Stem,
		weights:      slices.Clone(fieldWeights),
		termOfWord:   map[string]int32{},
		termOfStem:   map[string]int32{},
		totalLengths: make([]int, len(fieldWeights)),
	}
}

// Add indexes a document and returns its id. Ids count up from 0 and are never
// reused. Fields left off the end are empty.
func (x *Index) Add(fields ...string) int {
	id := len(x.removed)
	x.removed = append(x.removed, false)
	x.live++
	for field := range x.weights {
		length := 0
		if field < len(fields) {
			eachWord(fields[field], func(word []byte) {
				x.count(x.term(word), posting{int32(id), placeOf(length), uint8(field), 1})
				length++
			})
		}
		x.lengths = append(x.lengths, uint32(length))
		x.totalLengths[field] += length
	}
	return id
}

func (x *Index) term(word []byte) int32 {
	if term, ok := x.termOfWord[string(word)]; ok {
		return term
	}
	text := string(word)
	root := x.Stem(text)
	term, ok := x.termOfStem[root]
	if !ok {
		term = int32(len(x.postings))
		x.postings = append(x.postings, nil)
		x.termOfStem[root] = term
	}
	x.termOfWord[text] = term
	return term
}

// count adds one use of a term.
func (x *Index) count(term int32, use posting) {
	list := x.postings[term]
	if n := len(list); n > 0 && list[n-1].document == use.document && list[n-1].field == use.field {
		last := &list[n-1]
		last.places |= use.places
		last.count = min(last.count, math.MaxUint8-1) + 1
		return
	}
	x.postings[term] = append(list, use)
}

// Remove takes a document out. An id that is not in the index is ignored.
func (x *Index) Remove(id int) {
	if id < 0 || id >= len(x.removed) || x.removed[id] {
		return
	}
	x.removed[id] = true
	x.live--
	for field := range x.weights {
		x.totalLengths[field] -= int(x.lengths[id*len(x.weights)+field])
	}
	// Postings are deleted only after many removals, which keeps each removal cheap.
	if x.stale++; x.stale > 64+x.live/2 {
		for term, list := range x.postings {
			x.postings[term] = slices.DeleteFunc(list, func(p posting) bool { return x.removed[p.document] })
		}
		x.stale = 0
	}
}
