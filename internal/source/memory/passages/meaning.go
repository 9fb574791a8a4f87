package passages

import (
	"slices"

	"github.com/vantage-mcp/vantage-mcp/internal/system/meaning"
)

// wordsWeight is what words add to a similarity, when the best note holds just what the query says. They count in
// proportion to that, so they decide for an identifier or a question in the note's own words, and hardly at all
// when only a stray word of the query is anywhere in the brain.
const wordsWeight = 0.5

// A note that no word leads to is shown if the closest note is above the query's floor, and it has this share of that one's similarity.
const closeShare = 0.5

// combine scores notes by both meaning and words. byWords is sorted, and its scores are shares of the whole query.
func (x *Index) combine(byWords []scored, candidates map[*Note]*candidate, query *meaning.Query, limit int, keep func(*Note) bool) []scored {
	notes := x.closestNotes(query, limit, func(note *Note) bool { return candidates[note] == nil && (keep == nil || keep(note)) })
	var weight, bestSimilarity float64
	if len(byWords) > 0 {
		weight = wordsWeight * byWords[0].score
	}
	if len(notes) > 0 {
		bestSimilarity = notes[0].score
	}
	var withoutVectors []scored
	for _, hit := range byWords {
		shown, known := x.closest(hit.Note, query)
		if !known {
			withoutVectors = append(withoutVectors, hit)
			continue
		}
		similarity := shown.score
		for _, passage := range candidates[hit.Note].passages {
			own, _ := passage.similarity(query)
			if passage.score = own + weight*passage.score; passage.score > shown.score {
				shown = passage
			}
		}
		notes, bestSimilarity = append(notes, scored{shown.Passage, similarity + weight*hit.score}), max(bestSimilarity, similarity)
	}
	notes = slices.DeleteFunc(notes, func(note scored) bool {
		return note.ByMeaningAlone && (bestSimilarity < float64(query.Floor) || note.score < closeShare*bestSimilarity)
	})
	// A note whose vectors are not made yet is taken to be as close in meaning as its words suggest.
	for _, hit := range withoutVectors {
		notes = append(notes, scored{hit.Passage, bestSimilarity*hit.score/byWords[0].score + weight*hit.score})
	}
	return notes
}

// closestNotes returns the notes that are closest in meaning, in order.
func (x *Index) closestNotes(query *meaning.Query, limit int, keep func(*Note) bool) (notes []scored) {
	least := closeShare * float64(query.Floor)
	for id := 0; id < len(x.passages); id++ {
		note := x.passages[id].Note
		if note == nil {
			continue
		}
		id = note.last
		if best, _ := x.closest(note, query); best.score > least && keep(note) {
			best.ByMeaningAlone = true
			notes = append(notes, best)
			if sortByScore(notes); len(notes) > limit {
				notes, least = notes[:limit], notes[limit].score
			}
		}
	}
	return notes
}

// closest returns the passage of a note that is closest in meaning. It reports false if some vectors are not made yet.
func (x *Index) closest(note *Note, query *meaning.Query) (best scored, known bool) {
	best, known = scored{x.passages[note.first], 0}, true
	for _, passage := range x.passages[note.first : note.last+1] {
		similarity, complete := passage.similarity(query)
		if known = known && complete; similarity > best.score {
			best = scored{passage, similarity}
		}
	}
	return best, known
}

func (p Passage) similarity(query *meaning.Query) (best float64, complete bool) {
	complete = true
	for _, section := range p.sections {
		similarity, known := query.Similarity(section)
		best, complete = max(best, float64(similarity)), complete && known
	}
	return best, complete
}

// What two texts must have in common for one to repeat the other: nearly all words, or else some and the meaning.
const (
	mostWords, someWords = 0.75, 0.25
	sameMeaning          = 0.78
	// comparedBytes bounds the work for long notes.
	comparedBytes = 16 << 10
)

// Repeated returns a note that says nearly the same as a text, as a whole or in one section or line, or else nil.
// It gets a note's text from read. The model may be nil.
func (x *Index) Repeated(text string, model *meaning.Model, keep func(*Note) bool, read func(*Note) string) *Note {
	text = text[:min(len(text), comparedBytes)]
	isShort := len(text) <= 2*sectionBytes
	var closest Passage
	var closestText string
	var most float64
	for _, hit := range x.Search(text[:cut(text, 0)], nil, 3, keep) {
		whole := read(hit.Note)
		compared := slices.Concat([]string{whole[:min(len(whole), comparedBytes)]}, sections(hit.In(whole), ""))
		if isShort { // A heading and other lines would hide that one line means the same.
			compared = slices.AppendSeq(compared, parts(hit.In(whole)))
		}
		for _, part := range compared {
			if overlap := x.text.Overlap(text, part); overlap > most {
				closest, closestText, most = hit, part, overlap
			}
		}
	}
	// The model reads only the start of a long text, which says too little of the rest.
	if most >= mostWords || most >= someWords && isShort && model.Similarity(text, closestText) >= sameMeaning {
		return closest.Note
	}
	return nil
}
