package catalog

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog/toolsearch"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/system/meaning"
)

// maxIndexed bounds what one tool adds to the index, of its description and of its parameters.
const maxIndexed = 16 << 10

func (s *Snapshot) buildIndex(vectors *meaning.Collection) *toolsearch.Index {
	tools := make([]toolsearch.Tool, len(s.Entries))
	for i, entry := range s.Entries {
		var names, descriptions strings.Builder
		for name, property := range gjson.GetBytes(entry.InputSchema, "properties").ForEach {
			names.WriteString(name.Str + " " + property.Get("enum").Raw + " ")
			descriptions.WriteString(property.Get("description").Str + " ")
		}
		tools[i] = toolsearch.Tool{
			Name: entry.Name, Source: entry.Source.Info.Name, Summary: entry.Summary(), Description: display.Shorten(entry.Title+" "+entry.Description, maxIndexed),
			Parameters: display.Shorten(names.String(), maxIndexed), ParameterText: display.Shorten(descriptions.String(), maxIndexed),
			Builtin: entry.Source.Info.Builtin, Saved: entry.Category == Scripted,
		}
	}
	return toolsearch.New(tools, vectors)
}

// A Search asks for the tools that best match a query. With no query, every tool matches, in the order of the catalog.
type Search struct {
	Query string
	Limit int
	// Hidden, by Entry.Index, and Keep each leave tools out, and each may be nil; the first is far cheaper.
	Hidden []bool
	Keep   func(*Entry) bool
	// Vectors, if set, lets the search go by meaning too. It is the same for all searches of a hub.
	Vectors *meaning.Collection
	// Used has the number of recent calls of some tools, by any of their names.
	Used map[string]float64
}

// Search returns the best tools, and counts all that match. A tool that the query names comes first.
func (s *Snapshot) Search(ctx context.Context, search Search) (found []*Entry, total int) {
	query, limit := strings.TrimSpace(search.Query), search.Limit
	refused := func(entry *Entry) bool {
		return search.Hidden != nil && search.Hidden[entry.Index] || search.Keep != nil && !search.Keep(entry)
	}
	if query == "" {
		for _, entry := range s.Entries {
			if !refused(entry) {
				if total++; total <= limit {
					found = append(found, entry)
				}
			}
		}
		return found, total
	}
	named := slices.DeleteFunc(slices.Clone(s.Find(query)), refused)
	used := map[int]float64{}
	for name, calls := range search.Used {
		if entries := s.Find(name); len(entries) == 1 {
			used[entries[0].Index] += calls
		}
	}
	s.indexOnce.Do(func() { s.index = s.buildIndex(search.Vectors) })
	hits, total := s.index.Search(ctx, toolsearch.Request{Query: query, Limit: limit, Keep: func(tool int) bool { return !refused(s.Entries[tool]) }, Used: used})
	found = slices.Clip(named)
	for _, hit := range hits {
		if !slices.Contains(named, s.Entries[hit]) {
			found = append(found, s.Entries[hit])
		}
	}
	return found[:min(len(found), limit)], max(total, len(found))
}

// Topics returns up to limit words that occur most often in the names of the tools, and say what they are about.
func Topics(entries []*Entry, limit int) []string {
	generic := strings.Fields("get set list create update delete add remove with from for the and all new")
	counts := map[string]int{}
	var words []string
	for _, entry := range entries {
		for _, word := range nameWord().FindAllString(entry.Name, -1) {
			if word = strings.ToLower(word); len(word) <= 16 && !slices.Contains(generic, word) {
				if counts[word]++; counts[word] == 1 {
					words = append(words, word)
				}
			}
		}
	}
	slices.SortStableFunc(words, func(a, b string) int { return counts[b] - counts[a] })
	return words[:min(len(words), limit)]
}

var nameWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Za-z][a-z]{2,}`) })
