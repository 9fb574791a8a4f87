package tools

import (
	"context"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
)

// codeTools show the catalog under the names that Code Mode agents know.
func (s *Service) codeTools() []*catalog.Tool {
	return []*catalog.Tool{
		catalog.NewTool("tags", catalog.Reads, "List the tags (sources and categories) that search can filter by, with their numbers of tools.", s.tags),
		catalog.NewTool("search", catalog.Reads,
			"Find a tool, then call it inside execute; a hit's signature is usually enough. Search here before you say that you cannot do something.", s.searchByTags),
		catalog.NewTool("get_schema", catalog.Reads, s.describeTool().Description, s.getSchema),
	}
}

// sceneTools are listed on the code surface too, so that one step in the scene needs no script.
func sceneTools(view gate.View) []*catalog.Entry {
	for _, src := range view.Sources() {
		if src.Info.Builtin && src.Info.Name == "scene" {
			return view.Filter(src.Entries)
		}
	}
	return nil
}

type tag struct {
	Name  string `json:"name"`
	Kind  string `json:"surface"`
	Tools int    `json:"tools"`
}

func (s *Service) tags(ctx context.Context, call *catalog.Call, _ struct{}) (any, error) {
	s.Gate.AwaitLoading(ctx, call.Caller, LoadingPatience)
	view := s.Gate.View(call.Caller)
	var tags []tag
	for _, src := range view.Sources() {
		tags = append(tags, tag{src.Info.Name, "source", len(view.Filter(src.Entries))})
	}
	counts := map[catalog.Category]int{}
	for _, entry := range view.Tools() {
		counts[entry.Category]++
	}
	for _, category := range catalog.SearchCategories {
		// A name that is both, such as memory, means the source.
		if counts[category] > 0 && !slices.ContainsFunc(tags, func(t tag) bool { return strings.EqualFold(t.Name, string(category)) }) {
			tags = append(tags, tag{string(category), "category", counts[category]})
		}
	}
	return map[string][]tag{"tags": tags}, nil
}

type taggedSearchArguments struct {
	Query string   `json:"query,omitzero" jsonschema:"what you want to do, in a few words; omit to browse"`
	Tags  []string `json:"tags,omitzero" jsonschema:"only tools of these sources, and of these categories"`
	Limit int      `json:"limit,omitzero"`
}

func (s *Service) searchByTags(ctx context.Context, call *catalog.Call, in taggedSearchArguments) (any, error) {
	s.Gate.GlanceAtSavedScripts(ctx, call.Caller) // They have a tag only once they have been read.
	all := s.Gate.View(call.Caller).Sources()
	sources, categories := map[string]bool{}, map[catalog.Category]bool{}
	for _, name := range in.Tags {
		source := slices.IndexFunc(all, func(src *catalog.SourceTools) bool { return strings.EqualFold(src.Info.Name, name) })
		switch category := catalog.Category(strings.ToLower(name)); {
		case source >= 0:
			sources[all[source].Info.Name] = true
		case slices.Contains(catalog.SearchCategories, category):
			categories[category] = true
		default:
			return nil, failure.New(failure.InvalidArguments, "tags: there is no tag %q", display.Shorten(name, 80)).WithNext("The tool tags lists them.")
		}
	}
	return s.searchAmong(ctx, call, searchArguments{Query: in.Query, Limit: in.Limit}, func(entry *catalog.Entry) bool {
		return (len(sources) == 0 || sources[entry.Source.Info.Name]) && (len(categories) == 0 || categories[entry.Category])
	})
}

type schemaArguments struct {
	Tools []string `json:"tools,omitzero" jsonschema:"their names"`
	Names []string `json:"names,omitzero" jsonschema:"the same as tools"`
}

func (s *Service) getSchema(ctx context.Context, call *catalog.Call, in schemaArguments) (any, error) {
	names := slices.Concat(in.Tools, in.Names)
	if len(names) == 0 {
		return nil, failure.New(failure.InvalidArguments, "tools: name at least one")
	}
	return s.describe(ctx, call, describeArguments{Names: names})
}
