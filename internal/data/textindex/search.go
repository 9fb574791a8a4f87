package textindex

import (
	"cmp"
	"math"
	"slices"
)

const (
	saturation   = 1.2  // BM25's k1: how soon repeats of a word stop counting
	lengthEffect = 0.75 // BM25's b: how much a long field dilutes a word
)

// A Hit is a document that matches a query.
type Hit struct {
	ID    int
	Score float64
}

// A Ranking is the answer to a query. It holds until the index changes.
type Ranking struct {
	Hits  []Hit // best first, and then by id
	Total int   // how many documents match
	// Full is the score of a document of average length that holds each word of the query once.
	Full float64

	index *Index
	terms []queryTerm
}

type queryTerm struct {
	postings []posting
	rarity   float32
}

// Search returns the best limit documents that hold any word of the query.
// Documents that keep refuses do not match; a nil keep takes all.
func (x *Index) Search(query string, limit int, keep func(id int) bool) Ranking {
	t, _ := x.scratchPool.Get().(*scratch)
	if t == nil || len(t.scores) < len(x.removed) {
		t = newScratch(len(x.removed))
	}
	defer x.scratchPool.Put(t)
	ranking := Ranking{index: x}
	terms, unknown := x.queryTerms(query)
	for _, term := range terms {
		rarity := x.score(x.postings[term], t)
		ranking.terms, ranking.Full = append(ranking.terms, queryTerm{x.postings[term], rarity}), ranking.Full+float64(rarity)
	}
	ranking.Full += float64(unknown) * float64(x.rarity(0))
	ranking.Hits, ranking.Total = t.take(max(limit, 0), keep)
	return ranking
}

// queryTerms returns the query's distinct terms that the index knows, in the query's order, and counts its other words.
// Filler words count only in a query that has nothing else.
func (x *Index) queryTerms(query string) (terms []int32, unknown int) {
	words := Words(query)
	onlyFillers := !slices.ContainsFunc(words, func(word string) bool { return !IsFiller(word) })
	for _, word := range words {
		if IsFiller(word) && !onlyFillers {
			continue
		}
		term, known := x.termOfWord[word]
		if !known {
			term, known = x.termOfStem[x.Stem(word)]
		}
		if !known {
			unknown++
		} else if !slices.Contains(terms, term) {
			terms = append(terms, term)
		}
	}
	return terms, unknown
}

// A scratch is the working memory of one search.
type scratch struct {
	scores      []float32 // by document; zero between searches
	matched     []int32
	frequencies []termFrequency
}

type termFrequency struct {
	document  int32
	frequency float32
}

func newScratch(documents int) *scratch {
	return &scratch{scores: make([]float32, documents+documents/8)}
}

// take returns the best hits and how many there are in all, and resets the scratch.
func (t *scratch) take(limit int, keep func(id int) bool) (hits []Hit, total int) {
	floor := Hit{Score: -1} // the worst hit that is sure of a place so far
	for _, id := range t.matched {
		hit := Hit{int(id), float64(t.scores[id])}
		t.scores[id] = 0
		if keep != nil && !keep(hit.ID) {
			continue
		}
		total++
		if limit == 0 || hit.Score < floor.Score || hit.Score == floor.Score && hit.ID > floor.ID {
			continue
		}
		if hits = append(hits, hit); len(hits)/2 >= limit {
			hits = best(hits, limit)
			floor = hits[limit-1]
		}
	}
	t.matched = t.matched[:0]
	return best(hits, limit), total
}

func best(hits []Hit, limit int) []Hit {
	slices.SortFunc(hits, func(a, b Hit) int { return cmp.Or(cmp.Compare(b.Score, a.Score), a.ID-b.ID) })
	return hits[:min(limit, len(hits))]
}

// A scale is how one field's words count.
type scale struct{ weight, perWord float32 }

func (x *Index) appendScales(scales []scale) []scale {
	for field, weight := range x.weights {
		scales = append(scales, scale{float32(weight), lengthEffect * float32(x.live) / float32(max(x.totalLengths[field], 1))})
	}
	return scales
}

// frequency is a posting's count, corrected for the weight and the length of its field.
func (x *Index) frequency(p posting, scales []scale) float32 {
	length := float32(x.lengths[int(p.document)*len(scales)+int(p.field)])
	return scales[p.field].weight * float32(p.count) / (1 - lengthEffect + scales[p.field].perWord*length)
}

func termScore(rarity, frequency float32) float32 {
	return rarity * (saturation + 1) * frequency / (saturation + frequency)
}

// score adds one term's part to the score of each document that holds it.
func (x *Index) score(list []posting, t *scratch) (rarity float32) {
	scales := x.appendScales(make([]scale, 0, 8))
	shares, last := t.frequencies[:0], int32(-1)
	for _, p := range list {
		if x.removed[p.document] {
			continue
		}
		if frequency := x.frequency(p, scales); p.document == last {
			shares[len(shares)-1].frequency += frequency
		} else if frequency > 0 {
			shares, last = append(shares, termFrequency{p.document, frequency}), p.document
		}
	}
	rarity = x.rarity(len(shares))
	for _, s := range shares {
		if t.scores[s.document] == 0 {
			t.matched = append(t.matched, s.document)
		}
		t.scores[s.document] += termScore(rarity, s.frequency)
	}
	t.frequencies = shares
	return rarity
}

func (x *Index) rarity(holders int) float32 {
	return float32(math.Log(1 + (float64(x.live-holders)+0.5)/(float64(holders)+0.5)))
}
