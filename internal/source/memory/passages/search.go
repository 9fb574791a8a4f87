package passages

import (
	"cmp"
	"slices"

	"github.com/vantage-mcp/vantage-mcp/internal/data/textindex"
	"github.com/vantage-mcp/vantage-mcp/internal/system/meaning"
)

const (
	// Each further matching passage of a note counts this much of the one before.
	decay = 0.2
	// What a passage gains where two successive words of the query stand close, times the rarity of the commoner one.
	nearGain = 0.6
	// What a note gains for each word of the query, times that word's best score in any of its passages.
	coverageGain = 0.5
)

// Search returns the best passage of each of the best notes. Without the query's meaning it goes by words alone.
// A nil keep takes all notes.
func (x *Index) Search(query string, meant *meaning.Query, limit int, keep func(*Note) bool) []Passage {
	ranking := x.shortlist(spellMonths(query), limit, keep)
	var candidates []*candidate
	byNote := map[*Note]*candidate{}
	for _, hit := range ranking.Hits {
		passage, evidence := x.passages[hit.ID], ranking.Evidence(hit.ID)
		c := byNote[passage.Note]
		if c == nil {
			c = &candidate{byWord: make([]float64, len(evidence))}
			candidates, byNote[passage.Note] = append(candidates, c), c
		}
		c.passages = append(c.passages, scored{passage, (hit.Score + nearGain*nearness(evidence)) / ranking.Full})
		for i, word := range evidence {
			c.byWord[i] = max(c.byWord[i], word.Score/ranking.Full)
		}
	}
	notes := make([]scored, len(candidates))
	for i, c := range candidates {
		notes[i] = c.total()
	}
	if sortByScore(notes); meant != nil {
		notes = x.combine(notes, byNote, meant, limit, keep)
		sortByScore(notes)
	}
	best := make([]Passage, min(limit, len(notes)))
	for i := range best {
		best[i] = notes[i].Passage
	}
	return best
}

// shortlist returns enough of the best passages to choose limit notes from.
func (x *Index) shortlist(query string, limit int, keep func(*Note) bool) textindex.Ranking {
	var keepID func(int) bool
	if keep != nil {
		keepID = func(id int) bool { return keep(x.passages[id].Note) }
	}
	// A few long notes can fill the top with their passages; then the search goes deeper.
	for depth := 10*limit + 50; ; depth *= 8 {
		ranking, notes := x.text.Search(query, depth, keepID), map[*Note]bool{}
		for _, hit := range ranking.Hits {
			if notes[x.passages[hit.ID].Note] = true; len(notes) >= limit {
				return ranking
			}
		}
		if len(ranking.Hits) == ranking.Total {
			return ranking
		}
	}
}

func nearness(words []textindex.Evidence) (sum float64) {
	for i := 1; i < len(words); i++ {
		if words[i].Places.Near(words[i-1].Places) {
			sum += min(words[i].Rarity, words[i-1].Rarity)
		}
	}
	return sum
}

type scored struct {
	Passage
	score float64
}

func sortByScore(list []scored) {
	slices.SortStableFunc(list, func(a, b scored) int { return cmp.Compare(b.score, a.score) })
}

// A candidate is what the shortlist holds of one note.
type candidate struct {
	passages []scored
	byWord   []float64 // the best score of each word of the query
}

// total returns the note's best passage, with the score of the whole note.
func (c *candidate) total() scored {
	sortByScore(c.passages)
	note, weight := scored{Passage: c.passages[0].Passage}, 1.0
	for _, passage := range c.passages {
		note.score += weight * passage.score
		weight *= decay
	}
	for _, score := range c.byWord {
		note.score += coverageGain * score
	}
	return note
}
