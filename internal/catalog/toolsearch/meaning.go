package toolsearch

import (
	"context"
	"runtime"
	"strings"
	"unicode"

	"github.com/vantage-mcp/vantage-mcp/internal/system/meaning"
)

// spareVectors is how many vectors are kept beyond twice a catalog's, for the tools of other projects and of stopped servers.
const spareVectors = 5000

// addVectors gives each tool a vector of its name and summary. The rest of a description is mostly about
// details and arguments, and makes the vector worse.
func (x *Index) addVectors(tools []Tool, vectors *meaning.Collection) {
	x.vectors, x.texts = vectors, make([]*meaning.Text, len(tools))
	if vectors == nil {
		return
	}
	for i, tool := range tools {
		name := spaced(tool.Name)
		if _, action, _ := strings.Cut(name, " "); tool.Builtin { // The brand says nothing of what the tool works on.
			name = tool.Source + " " + action
		}
		x.texts[i] = vectors.Add(spellOut(name + ": " + tool.Summary))
	}
	vectors.Sweep(2*len(tools) + spareVectors)
	runtime.AddCleanup(x, func(texts []*meaning.Text) { vectors.Release(texts...) }, x.texts)
}

// meaningOf is nil if the search must go by words.
func (x *Index) meaningOf(ctx context.Context, query string) *meaning.Query {
	english, _ := loadLexicon().translate(query)
	return x.vectors.Query(ctx, spellOut(english))
}

// spaced returns the words of a name such as listPullRequests or list_pull_requests.
func spaced(name string) string {
	var words strings.Builder
	previous := ' '
	for _, r := range name {
		if r == '_' || r == '-' {
			r = ' '
		} else if unicode.IsUpper(r) && unicode.IsLower(previous) {
			words.WriteByte(' ')
		}
		words.WriteRune(r)
		previous = r
	}
	return words.String()
}

// spellOut replaces the abbreviations that the model does not know.
func spellOut(text string) string {
	words := strings.Fields(text)
	for i, word := range words {
		if phrase := phraseFor(strings.ToLower(strings.TrimFunc(word, unicode.IsPunct))); phrase != "" {
			words[i] = phrase
		}
	}
	return strings.Join(words, " ")
}

// firstSentence cuts a summary that goes on after a short sentence, as "Edit an issue. Only the date of a deadline counts" does.
func firstSentence(summary string) string {
	if first, _, _ := strings.Cut(summary, ". "); strings.Contains(first, " ") && !strings.Contains(first, ".") {
		return first
	}
	return summary
}
