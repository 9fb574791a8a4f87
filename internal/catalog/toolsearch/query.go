package toolsearch

import (
	"math"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/data/textindex"
)

// What each kind of evidence counts for, where a word of the request itself counts for 1.
const (
	sameMeaning = 0.9
	nearMeaning = 0.6
	sameSubject = 0.6
	sameStart   = 0.5
	correction  = 0.7
	wordPart    = 0.7
	joinedWords = 0.7
	valueKind   = 0.6  // "file" for notes/plan.md
	valuePart   = 0.25 // "plan" for the same
	politeWord  = 0.3
	repetition  = 0.25
	// sameMeaningGain is how far a common word is raised toward the rarer one that the request used for it.
	sameMeaningGain = 1.5
)

// maxKeywords bounds the work for a long request.
const maxKeywords = 96

// A keyword is one word of a request, with the terms that may stand for it. A tool scores by the best of them.
type keyword struct {
	root       string
	weight     float32
	candidates []candidate
}

type candidate struct {
	term       int32
	similarity float32 // 1 for the word itself
	factor     float32 // on the term's scores
}

// A parsedQuery is a query that has been split into keywords.
type parsedQuery struct {
	*Index
	keywords []keyword
	// bySubject lets a word stand for its subject. The model does that better, so this is for a search without it.
	bySubject bool
	// inFirstPerson is set if the request says "I" or "my".
	inFirstPerson bool
	// mentioned are the tools whose names stand in the query as such.
	mentioned []int32
}

func (x *Index) parseQuery(query string, bySubject bool) *parsedQuery {
	r := &parsedQuery{Index: x, bySubject: bySubject}
	var previous string
	english, chinese := loadLexicon().translate(query)
	for token := range strings.FieldsSeq(english + " " + chinese) {
		token = strings.TrimRight(strings.Trim(token, "\"'`()[]<>,;!?"), ".:")
		weight, words := float32(1), textindex.Words(token)
		if kind := kindOf(token); kind != "" {
			weight = valuePart
			for word := range strings.FieldsSeq(kind) {
				r.addWord(word, valueKind)
			}
		} else if len(words) > 1 && len(r.mentioned) < len(x.labels) {
			r.mentioned = append(r.mentioned, x.named[normalizeName(token)]...)
		}
		for _, word := range words {
			// The tools may write as one word what the request writes as two.
			if _, ok := x.vocabulary[previous+word]; ok && len(previous) > 1 && len(word) > 1 {
				r.addWord(previous+word, weight*joinedWords)
			}
			if previous = word; !textindex.IsFiller(word) {
				r.addWord(word, weight)
			}
		}
	}
	words := textindex.Words(query)
	r.addFirstPerson(words)
	r.addChangeOfState(words)
	if len(r.keywords) == 0 {
		for _, word := range words {
			r.addWord(word, 1)
		}
	}
	return r
}

// keyword returns nil if the request has none with that stem.
func (r *parsedQuery) keyword(root string) *keyword {
	if i := slices.IndexFunc(r.keywords, func(other keyword) bool { return other.root == root }); i >= 0 {
		return &r.keywords[i]
	}
	return nil
}

// add returns a new keyword, or nil if the request has it already, which then gains weight.
func (r *parsedQuery) add(root string, weight float32) *keyword {
	if known := r.keyword(root); known != nil {
		known.weight = min(max(known.weight, weight)+repetition*min(known.weight, weight), max(known.weight, 2*weight))
		return nil
	}
	if len(r.keywords) == maxKeywords {
		return nil
	}
	r.keywords = append(r.keywords, keyword{root: root, weight: weight})
	added := &r.keywords[len(r.keywords)-1]
	if term, ok := r.termOf[root]; ok {
		added.candidates = append(added.candidates, candidate{term, 1, 1})
	}
	return added
}

func (r *parsedQuery) addWord(word string, weight float32) {
	if phrase := phraseFor(word); phrase != "" {
		for part := range strings.FieldsSeq(phrase) {
			r.addWord(part, weight)
		}
		word = strings.TrimSuffix(word, "s")
		if _, used := r.vocabulary[word]; !used {
			return
		}
	}
	if len(r.keywords) == maxKeywords {
		return
	}
	lexicon, root := loadLexicon(), r.stem(word)
	if lexicon.polite[root] {
		weight *= politeWord
	}
	if added := r.add(root, weight); added != nil {
		isKnown := len(added.candidates) > 0 || lexicon.synonyms[root] != nil || lexicon.topics[root] != nil || lexicon.polite[root]
		for _, synonym := range lexicon.synonyms[root] {
			if term, ok := r.termOf[synonym.root]; ok && synonym.same {
				r.addCandidate(added, term, sameMeaning)
			} else if ok {
				r.addCandidate(added, term, nearMeaning)
			}
		}
		for _, term := range r.relatedStems(root) {
			r.addCandidate(added, term, sameStart)
		}
		for _, doer := range []string{root + "er", root + "r", root + "or", root + root[len(root)-1:] + "er"} { // reader, getter
			if term, ok := r.termOf[doer]; ok && lexicon.synonyms[root] != nil && len(root) >= shortestPart {
				r.addCandidate(added, term, nearMeaning)
			}
		}
		if !isKnown {
			r.guess(added, word, weight)
		}
	}
	for _, topic := range lexicon.topics[root] {
		if r.bySubject {
			r.add(topic, weight*sameSubject)
		}
	}
}

func (r *parsedQuery) stem(word string) string {
	if term, ok := r.vocabulary[word]; ok {
		return r.terms[term].Stem
	}
	return stem(word)
}

// guess handles a word that neither the tools nor the lexicon have. It tries the word as a typo,
// then as the start of a longer word, and then as several words run together.
func (r *parsedQuery) guess(unknown *keyword, word string, weight float32) {
	others := r.corrections(word)
	if others == nil && len(word) >= shortestMisspelt {
		others = r.starting(word)
	}
	for _, other := range others[:min(len(others), maxGuesses)] {
		r.addCandidate(unknown, r.vocabulary[other], correction)
	}
	if len(others) > 0 {
		return
	}
	known := func(part string) bool {
		_, ok := r.vocabulary[part]
		return ok || loadLexicon().words[part]
	}
	for _, part := range split(word, known) {
		if !textindex.IsFiller(part) {
			r.addWord(part, weight*wordPart)
		}
	}
}

// addCandidate lets a term stand in for a keyword. However rare it is, it counts for no more than the keyword's own word would.
func (r *parsedQuery) addCandidate(to *keyword, term int32, similarity float32) {
	if slices.ContainsFunc(to.candidates, func(c candidate) bool { return c.term == term }) {
		return
	}
	factor := similarity
	if len(to.candidates) > 0 && to.candidates[0].similarity == 1 {
		limit := float32(1)
		if similarity == sameMeaning {
			limit = sameMeaningGain
		}
		factor *= min(limit, r.rarity(to.candidates[0].term)/r.rarity(term))
	}
	to.candidates = append(to.candidates, candidate{term, similarity, factor})
}

func (x *Index) rarity(term int32) float32 {
	return float32(math.Log(1 + float64(len(x.labels))/float64(max(len(x.terms[term].Documents), 1))))
}
