package tools

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

const (
	defaultHits     = 8
	maxHits         = 100
	maxQuery        = 4 << 10
	LoadingPatience = 5 * time.Second
)

type searchArguments struct {
	Query    string `json:"query,omitzero" jsonschema:"what you want to do, in a few words; omit to browse"`
	Limit    int    `json:"limit,omitzero"`
	Category string `json:"category,omitzero" jsonschema:"reads, writes, destructive, ..."`
	Source   string `json:"source,omitzero"`
}

// Found is the answer of search_tools.
type Found struct {
	Tools []Hit `json:"tools"`
	Total int   `json:"total"`
	// LeftOut names the sources whose tools are not known, with the reason.
	LeftOut      map[string]string `json:"left_out,omitempty"`
	Instructions map[string]string `json:"instructions,omitempty"`
	Next         string            `json:"next,omitzero"`
}

// A Hit is a tool in brief.
type Hit struct {
	Name      string           `json:"name"`
	Summary   string           `json:"summary"`
	Category  catalog.Category `json:"category"`
	Signature string           `json:"signature,omitzero"`
}

// searchTool's description is completed for each caller: see searchHint.
func (s *Service) searchTool() *catalog.Tool {
	return catalog.NewTool("search_tools", catalog.Reads,
		"Find a tool, then run it with call_tool; a hit's signature is usually enough. Search here before you say that you cannot do something.", s.search)
}

func (s *Service) search(ctx context.Context, call *catalog.Call, in searchArguments) (any, error) {
	return s.searchAmong(ctx, call, in, nil)
}

func (s *Service) searchAmong(ctx context.Context, call *catalog.Call, in searchArguments, keep func(*catalog.Entry) bool) (any, error) {
	category := catalog.Category(strings.ToLower(in.Category))
	switch {
	case len(in.Query) > maxQuery:
		return nil, failure.New(failure.TooLarge, "the query is longer than %d bytes", maxQuery).WithNext("Search with a few words.")
	case in.Limit < 0:
		return nil, failure.New(failure.InvalidArguments, "limit: must not be negative")
	case category != "" && !slices.Contains(catalog.SearchCategories, category):
		return nil, failure.New(failure.InvalidArguments, "category: %q is not one of %v", display.Shorten(in.Category, 80), catalog.SearchCategories)
	}
	s.Gate.AwaitLoading(ctx, call.Caller, LoadingPatience)
	view := s.Gate.View(call.Caller)
	found := Found{LeftOut: map[string]string{}}
	var only *catalog.SourceTools
	var names []string
	for _, src := range view.Sources() {
		names = append(names, src.Info.Name)
		if strings.EqualFold(src.Info.Name, in.Source) {
			only = src
		}
		if src.LacksTools() && (in.Source == "" || only == src) {
			if listing := src.ListingFor(call.Caller); listing.State != catalog.Idle && listing.State != catalog.Running {
				found.LeftOut[listing.Name] = cmp.Or(display.Shorten(listing.Problem, 200), "still loading")
			}
		}
	}
	if in.Source != "" && only == nil {
		return nil, failure.New(failure.InvalidArguments, "source: %q is not one of %v", display.Shorten(in.Source, 80), names)
	}
	if among := keep; only != nil || category != "" {
		keep = func(entry *catalog.Entry) bool {
			return (only == nil || entry.Source == only) && (category == "" || entry.Category == category) && (among == nil || among(entry))
		}
	}
	entries, total := view.Search(ctx, catalog.Search{
		Query: in.Query, Limit: min(cmp.Or(in.Limit, defaultHits), maxHits), Keep: keep, Vectors: s.ToolVectors, Used: s.Usage.UsedBy(call.Caller),
	})
	for _, entry := range entries {
		found.Tools = append(found.Tools, Hit{entry.Public, entry.Summary(), entry.Category, entry.SignatureReturning(s.returns(call.Caller, entry).Short)})
	}
	if found.Total, found.Instructions = total, s.newInstructions(call.Caller, entries); total == 0 {
		found.Next = "Try other words, or leave out the query to browse a source: " + display.Shorten(strings.Join(names, ", "), 400)
	} else if in.Query == "" && len(entries) < min(total, maxHits) {
		found.Next = fmt.Sprintf("For more, give a limit of up to %d.", maxHits)
	}
	return found, nil
}
