package toolsearch

import (
	"cmp"
	"slices"
)

const (
	// rerankCount is how many of the best hits are reranked. It does not depend on the limit, so neither does the order.
	rerankCount = 48
	// What a score gains when the request explains all of a tool's name, summary, or the core of that.
	nameGain, summaryGain, coreGain = 0.5, 0.3, 0.3
	mentionGain                     = 0.5
	// deletionLoss keeps a tool that deletes from answering a request that does not ask for that.
	deletionLoss    = 0.3
	deprecationLoss = 0.3
	// namedScore is more than words can add up to.
	namedScore = 1e4
)

type hit struct {
	tool  int32
	score float32
}

// A scratch is the working memory of one search. Between searches it is all zero.
type scratch struct {
	scores     []float32 // by tool
	best       []float32 // by tool, for the keyword at hand
	similarity []float32 // by term
	hits       []hit
}

// Search returns the best tools, and how many match in all. It skips the tools that keep refuses; keep may be nil.
func (x *Index) Search(query string, limit int, keep func(tool int) bool) (tools []int, total int) {
	t, _ := x.scratchPool.Get().(*scratch)
	if t == nil {
		t = &scratch{scores: make([]float32, len(x.labels)), best: make([]float32, len(x.labels)), similarity: make([]float32, len(x.terms))}
	}
	defer x.scratchPool.Put(t)
	r := x.parseQuery(query)
	for _, k := range r.keywords {
		x.score(k, t)
	}
	slices.Sort(r.mentioned)
	for _, tool := range slices.Compact(r.mentioned) {
		t.scores[tool] *= 1 + mentionGain
	}
	for _, tool := range x.named[normalizeName(query)] {
		t.scores[tool] += namedScore
	}
	room, hits, floor := max(limit, rerankCount), t.hits[:0], float32(0)
	for tool, score := range t.scores {
		if score == 0 || keep != nil && !keep(tool) {
			continue
		}
		if total++; score > floor {
			if hits = append(hits, hit{int32(tool), score}); len(hits) == 2*room {
				hits = ranked(hits)[:room]
				floor = hits[room-1].score
			}
		}
	}
	clear(t.scores)
	t.hits = ranked(hits)
	r.rerank(hits[:min(len(hits), rerankCount)], t.similarity)
	for _, h := range hits[:min(len(hits), limit)] {
		tools = append(tools, int(h.tool))
	}
	return tools, total
}

func ranked(hits []hit) []hit {
	slices.SortFunc(hits, func(a, b hit) int {
		if a.score != b.score {
			return cmp.Compare(b.score, a.score)
		}
		return int(a.tool - b.tool)
	})
	return hits
}

func (x *Index) score(k keyword, t *scratch) {
	for _, c := range k.candidates {
		term, factor := &x.terms[c.term], k.weight*c.factor
		for i, tool := range term.Documents {
			if gain := factor*term.Scores[i] - t.best[tool]; gain > 0 {
				t.scores[tool] += gain
				t.best[tool] += gain
			}
		}
	}
	clear(t.best)
}

// rerank favours the tools that are about nothing else than the request: create_issue before create_issue_comment.
func (r *parsedQuery) rerank(hits []hit, similarity []float32) {
	for _, k := range r.keywords {
		for _, c := range k.candidates {
			similarity[c.term] = max(similarity[c.term], c.similarity)
		}
	}
	explained := func(terms []int32) (share float32) {
		for _, term := range terms {
			share += similarity[term] / float32(len(terms))
		}
		return share
	}
	for i := range hits {
		label := &r.labels[hits[i].tool]
		summary, core := explained(label.summary), explained(label.core)
		hits[i].score *= 1 + nameGain*explained(label.name) + summaryGain*summary*summary + coreGain*core*core
		if label.deletes >= 0 && similarity[label.deletes] == 0 {
			hits[i].score *= 1 - deletionLoss
		}
		if label.deprecated {
			hits[i].score *= 1 - deprecationLoss
		}
	}
	for _, k := range r.keywords {
		for _, c := range k.candidates {
			similarity[c.term] = 0
		}
	}
	ranked(hits)
}
