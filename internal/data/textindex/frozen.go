package textindex

// A Term is all that an index knows of one stem.
type Term struct {
	Stem      string
	Documents []int32
	Scores    []float32 // what the term adds to the score of each of Documents
}

// Freeze returns every term with its scores worked out, for a caller that combines them in its own way.
func (x *Index) Freeze() []Term {
	terms, tally := make([]Term, len(x.postings)), newScratch(len(x.removed))
	for root, id := range x.termOfStem {
		x.score(x.postings[id], tally)
		term := Term{root, make([]int32, len(tally.matched)), make([]float32, len(tally.matched))}
		for i, document := range tally.matched {
			term.Documents[i], term.Scores[i], tally.scores[document] = document, tally.scores[document], 0
		}
		terms[id], tally.matched = term, tally.matched[:0]
	}
	return terms
}
