// Package toolsearch finds the tool that a request means.
//
// It combines how close a tool is in meaning (meaning.go) with how well its words match. The words start from BM25F,
// and the gaps between a request's and a tool's are closed by general means: a lexicon of synonyms, subjects and Chinese words;
// the kinds of values in a request; typos; and words run together. Start at [Index.Search].
package toolsearch

import (
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/vantage-mcp/vantage-mcp/internal/data/textindex"
	"github.com/vantage-mcp/vantage-mcp/internal/system/meaning"
)

// A Tool holds the texts of a tool that are searched.
type Tool struct {
	Name, Source, Summary, Description string
	Parameters, ParameterText          string
	// Builtin is set for the hub's own tools, whose names start with a brand.
	Builtin bool
	// Saved is set for a saved script.
	Saved bool
}

// An Index does not change, and is safe for concurrent use.
type Index struct {
	terms  []textindex.Term
	termOf map[string]int32 // by stem
	// vocabulary has the words of names and descriptions that are all letters, with their terms.
	vocabulary map[string]int32
	sorted     []string           // its words
	labels     []label            // by tool
	named      map[string][]int32 // by normalized name, with and without its source

	vectors *meaning.Collection
	texts   []*meaning.Text // by tool

	scratchPool sync.Pool
}

// A label holds the terms of a tool's name and summary, by which the best hits are reranked.
type label struct {
	name, summary              []int32
	core                       []int32 // of the summary
	deletes                    int32   // the term of its name that says so, or -1
	deprecated, builtin, saved bool
	forOwnAccount              bool
}

// labelStems is a label before the terms are known.
type labelStems struct{ name, summary, core []string }

// A builder remembers the stem of each word in the tools' names and descriptions.
type builder struct {
	*lexicon
	stemOf map[string]string
}

// learn returns the stems of a text, without fillers.
func (b builder) learn(text string) (roots []string) {
	for _, word := range textindex.Words(text) {
		if b.stemOf[word] == "" {
			b.stemOf[word] = stem(word)
		}
		if !textindex.IsFiller(word) {
			roots = append(roots, b.stemOf[word])
		}
	}
	return roots
}

func (b builder) topicsOf(roots []string) string {
	var topics []string
	for _, root := range roots {
		topics = append(topics, b.topics[root]...)
	}
	return strings.Join(topics, " ")
}

// New indexes the tools. Search refers to them by their places in the list. Without a collection for their vectors it goes by words.
func New(tools []Tool, vectors *meaning.Collection) *Index {
	tools = slices.Clone(tools)
	x := &Index{termOf: map[string]int32{}, vocabulary: map[string]int32{}, named: map[string][]int32{}}
	b := builder{loadLexicon(), map[string]string{}}
	// Chinese has a field of its own, so that its many short terms do not dilute the English.
	chinese, topics, inChinese := make([]string, len(tools)), make([]string, len(tools)), 0
	for i := range tools {
		tool := &tools[i]
		if tool.Description, chinese[i] = b.translate(tool.Description); chinese[i] != "" {
			inChinese++
		}
		tool.Summary, _ = b.translate(firstSentence(tool.Summary))
		tool.ParameterText, _ = b.translate(tool.ParameterText)
		topics[i] = b.topicsOf(b.learn(tool.Description))
		for _, key := range slices.Compact([]string{normalizeName(tool.Name), normalizeName(tool.Source + tool.Name)}) {
			x.named[key] = append(x.named[key], int32(i))
		}
	}
	delete(x.named, "")
	x.addVectors(tools, vectors)
	// A name is split only into words that descriptions or the lexicon have.
	known := func(word string) bool { return b.stemOf[word] != "" || b.words[word] }
	for i := range tools {
		tools[i].Name, tools[i].Source = withParts(tools[i].Name, known), withParts(tools[i].Source, known)
	}

	// The weight of Chinese makes up for the tools without any, which lower the field's average length.
	chineseWeight := float64(len(tools)) / float64(max(inChinese, 1))
	// The weights of: name, source, summary, description, parameter names, their descriptions, subjects, Chinese.
	index := textindex.New(3, 2, 0.5, 1, 1, 0.3, 1, chineseWeight)
	index.Stem = stem
	labels := make([]labelStems, len(tools))
	for i, tool := range tools {
		labels[i] = labelStems{b.learn(tool.Name), b.learn(tool.Summary), b.learn(coreOf(tool.Summary))}
		subjects := topics[i] + " " + b.topicsOf(slices.Concat(labels[i].name, b.learn(tool.Source)))
		index.Add(tool.Name, tool.Source, tool.Summary, tool.Description, tool.Parameters, tool.ParameterText, subjects, chinese[i])
	}
	x.terms = index.Freeze()
	for id, term := range x.terms {
		x.termOf[term.Stem] = int32(id)
	}
	for word, root := range b.stemOf {
		if term, ok := x.termOf[root]; ok && isLetters(word) {
			x.vocabulary[word], x.sorted = term, append(x.sorted, word)
		}
	}
	slices.Sort(x.sorted)
	for tool, roots := range labels {
		x.labels = append(x.labels, x.labelOf(roots, tools[tool]))
	}
	return x
}

func (x *Index) labelOf(roots labelStems, tool Tool) label {
	deletes := int32(-1)
	if i := slices.IndexFunc(roots.name, func(root string) bool { return root == "delet" || root == "remov" }); i >= 0 {
		deletes = x.termOf[roots.name[i]]
	}
	return label{x.termsOf(roots.name), x.termsOf(roots.summary), x.termsOf(roots.core), deletes, isDeprecated(tool.Description), tool.Builtin, tool.Saved, isForOwnAccount(tool)}
}

// termsOf leaves out a stem that only joins the ones before it, as that of a whole camelCase name does.
func (x *Index) termsOf(roots []string) (terms []int32) {
	for i, root := range roots {
		joins := slices.ContainsFunc(roots[:i], func(part string) bool { return len(root) > len(part)+2 && strings.HasPrefix(root, part) })
		if term, ok := x.termOf[root]; ok && !joins && !slices.Contains(terms, term) {
			terms = append(terms, term)
		}
	}
	return slices.Clip(terms)
}

// isDeprecated looks for a notice near the start. Further on, or in lower case, the word is mostly about a parameter.
func isDeprecated(description string) bool {
	start := description[:min(len(description), 200)]
	return strings.Contains(start, "Deprecated") || strings.Contains(start, "DEPRECATED")
}

// coreOf returns the action and its object: "Create a repository" of "Create a repository for the user".
func coreOf(summary string) string {
	words := strings.Fields(summary)
	for i, word := range words {
		if i > 1 && slices.Contains([]string{"for", "in", "from", "with", "by", "using", "on", "at", "that", "based", "including"}, word) {
			return strings.Join(words[:i], " ")
		}
	}
	return summary
}

// normalizeName keeps only the letters and digits of a name, in lower case.
func normalizeName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsNumber(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

func isLetters(word string) bool {
	return !strings.ContainsFunc(word, func(r rune) bool { return r < 'a' || r > 'z' })
}
