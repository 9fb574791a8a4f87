package toolsearch

import (
	"cmp"
	"context"
	"slices"

	"github.com/vantage-mcp/vantage-mcp/internal/system/meaning"
)

// A tool's score is its similarity in meaning, which is at most 1, plus these parts.
const (
	wordsWeight    = 0.3 // for the tool whose words score best, and for the others in proportion
	coverageWeight = 0.2 // for a tool that has every word of the request
	useWeight      = 0.1 // for a tool that is used all the time; one with halfUse recent calls gets half of it
	halfUse        = 3
	// Built-in tools have short names with everyday verbs, such as undo and commit, and would win over the tools that
	// the owner has chosen for the job. So they lose some ground, and more for the words of the request that they lack.
	builtinLoss, builtinGapLoss = 0.1, 0.3
	// wordLoss, for each word of a name, puts the general tool before the special one.
	wordLoss = 0.02
	// namedScore is more than the rest can add up to.
	namedScore = 100
)

const (
	// floorMargin raises the similarity that a tool needs if no word matches. Tools are more alike than texts in general.
	floorMargin = 0.1
	// rerankCount is how many of the best hits are reranked. It does not depend on the limit, so neither does the order.
	rerankCount = 48
	// What the score of its words gains when the request explains all of a tool's name, summary, or the core of that.
	nameGain, summaryGain, coreGain = 0.5, 0.3, 0.3
	mentionGain                     = 0.5
	// deletionLoss keeps a tool that deletes from answering a request that does not ask for that.
	deletionLoss    = 0.3
	deprecationLoss = 0.3
)

// A Request is one search.
type Request struct {
	Query string
	Limit int
	// Keep, if set, leaves out the tools that it refuses.
	Keep func(tool int) bool
	// Used has the number of recent calls of some tools.
	Used map[int]float64
}

type hit struct {
	tool int32
	// words is the score of its words, and rest has the other parts of the whole score.
	words, rest, score float32
}

// A scratch is the working memory of one search. Between searches it is all zero.
type scratch struct {
	scores, coverage []float32 // by tool
	best, bestMatch  []float32 // by tool, for the keyword at hand: its score, and how similar the word was
	similarity       []float32 // by term
	hits             []hit
}

// Search returns the best tools, and how many match in all.
func (x *Index) Search(ctx context.Context, request Request) (tools []int, total int) {
	meant := x.meaningOf(ctx, request.Query)
	t, _ := x.scratchPool.Get().(*scratch)
	if t == nil {
		byTool := func() []float32 { return make([]float32, len(x.labels)) }
		t = &scratch{scores: byTool(), coverage: byTool(), best: byTool(), bestMatch: byTool(), similarity: make([]float32, len(x.terms))}
	}
	defer x.scratchPool.Put(t)
	r := x.parseQuery(request.Query, meant == nil)
	r.scoreWords(t)
	t.hits = x.matches(request, meant, t)
	clear(t.scores)
	clear(t.coverage)
	hits := best(combine(t.hits), max(request.Limit, rerankCount))
	top := hits[:min(len(hits), rerankCount)]
	r.rerank(top, t.similarity)
	ranked(combine(top))
	for _, h := range hits[:min(len(hits), request.Limit)] {
		tools = append(tools, int(h.tool))
	}
	return x.withSavedScript(tools, t.hits), len(t.hits)
}

// withSavedScript gives the last of several places to the best saved script that matches, if none has a place. A script
// does a whole job, so the tools for the job's steps are often closer to the words of a request than the script is.
func (x *Index) withSavedScript(tools []int, hits []hit) []int {
	if len(tools) < 3 || slices.ContainsFunc(tools, func(tool int) bool { return x.labels[tool].saved }) {
		return tools
	}
	bestScore := float32(-1)
	for _, h := range hits {
		if x.labels[h.tool].saved && h.score > bestScore {
			tools[len(tools)-1], bestScore = int(h.tool), h.score
		}
	}
	return tools
}

// matches returns the tools that have the request's name, one of its words, or its meaning.
func (x *Index) matches(request Request, meant *meaning.Query, t *scratch) []hit {
	hits, named := t.hits[:0], x.named[normalizeName(request.Query)]
	var bestWords, bestSimilarity float32
	var withoutVectors []int
	for tool, words := range t.scores {
		_, isNamed := slices.BinarySearch(named, int32(tool))
		similarity, known := meant.Similarity(x.texts[tool])
		matches := isNamed || words > 0 || known && (similarity >= meant.Floor+floorMargin || x.labels[tool].saved && similarity >= meant.Floor)
		if !matches || request.Keep != nil && !request.Keep(tool) {
			continue
		}
		calls := float32(request.Used[tool])
		h := hit{tool: int32(tool), words: words, rest: similarity + coverageWeight*t.coverage[tool] + useWeight*calls/(calls+halfUse)}
		if x.labels[tool].builtin {
			h.rest -= builtinLoss + builtinGapLoss*(1-t.coverage[tool])
		}
		if isNamed {
			h.rest += namedScore
		}
		if meant != nil && !known && words > 0 {
			withoutVectors = append(withoutVectors, len(hits))
		}
		hits, bestWords, bestSimilarity = append(hits, h), max(bestWords, words), max(bestSimilarity, similarity)
	}
	// A tool whose vector is not made yet is taken to be as close in meaning as its words suggest.
	for _, i := range withoutVectors {
		hits[i].rest += bestSimilarity * hits[i].words / bestWords
	}
	return hits
}

// combine sets the whole score of each hit.
func combine(hits []hit) []hit {
	bestWords := float32(1e-9)
	for _, h := range hits {
		bestWords = max(bestWords, h.words)
	}
	for i, h := range hits {
		hits[i].score = h.rest + wordsWeight*h.words/bestWords
	}
	return hits
}

// best returns the best hits in order, without sorting all.
func best(hits []hit, count int) (top []hit) {
	floor := float32(-1)
	for _, h := range hits {
		if h.score > floor {
			if top = append(top, h); len(top) == 2*count {
				top = ranked(top)[:count]
				floor = top[count-1].score
			}
		}
	}
	return ranked(top)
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

// scoreWords gives each tool the score of its words, and the share of the request's words that it has.
func (r *parsedQuery) scoreWords(t *scratch) {
	var allWeights float32
	for _, k := range r.keywords {
		allWeights += k.weight
	}
	for _, k := range r.keywords {
		for _, c := range k.candidates {
			term, factor := &r.terms[c.term], k.weight*c.factor
			for i, tool := range term.Documents {
				if gain := factor*term.Scores[i] - t.best[tool]; gain > 0 {
					t.scores[tool] += gain
					t.best[tool] += gain
				}
				if gain := c.similarity - t.bestMatch[tool]; gain > 0 {
					t.coverage[tool] += gain * k.weight / allWeights
					t.bestMatch[tool] += gain
				}
			}
		}
		clear(t.best)
		clear(t.bestMatch)
	}
	slices.Sort(r.mentioned)
	for _, tool := range slices.Compact(r.mentioned) {
		t.scores[tool] *= 1 + mentionGain
	}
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
		hits[i].words *= 1 + nameGain*explained(label.name) + summaryGain*summary*summary + coreGain*core*core
		hits[i].rest -= wordLoss * float32(len(label.name))
		if label.deletes >= 0 && similarity[label.deletes] == 0 {
			hits[i].words *= 1 - deletionLoss
		}
		if r.inFirstPerson && label.forOwnAccount {
			hits[i].rest += ownAccountGain
		}
		if label.deprecated {
			hits[i].words *= 1 - deprecationLoss
		}
	}
	for _, k := range r.keywords {
		for _, c := range k.candidates {
			similarity[c.term] = 0
		}
	}
}
