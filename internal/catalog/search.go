package catalog

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog/toolsearch"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
)

// maxIndexed bounds what one tool adds to the index, of its description and of its parameters.
const maxIndexed = 16 << 10

func (s *Snapshot) buildIndex() *toolsearch.Index {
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
		}
	}
	return toolsearch.New(tools)
}

// Search ranks the tools for a query, and counts all that match. A tool that the query names comes first.
// With no query, every tool matches, in the order of the catalog. Hidden, by Entry.Index, and keep each leave
// tools out, and each may be nil; the first is far cheaper.
func (s *Snapshot) Search(query string, limit int, hidden []bool, keep func(*Entry) bool) (found []*Entry, total int) {
	refused := func(entry *Entry) bool { return hidden != nil && hidden[entry.Index] || keep != nil && !keep(entry) }
	if query = strings.TrimSpace(query); query == "" {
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
	hits, total := s.index().Search(query, limit, func(tool int) bool { return !refused(s.Entries[tool]) })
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
