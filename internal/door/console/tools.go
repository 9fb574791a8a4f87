package console

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/policy"
)

// limit is how many rows the page asks for, within reason.
func (r request) limit() int {
	limit, _ := strconv.Atoi(r.FormValue("limit"))
	return min(max(limit, 1), 5000)
}

// searchTools includes the tools that policy hides from agents.
func (c *Console) searchTools(r request) (any, error) {
	type toolView struct {
		Name      string           `json:"name"`
		Qualified string           `json:"qualified"`
		Summary   string           `json:"summary"`
		Category  catalog.Category `json:"category"`
		Decision  config.Decision  `json:"decision"`
		// Block is why no rule can allow it, if that is so.
		Block string `json:"block"`
		// Pins are the names under which it is pinned.
		Pins []string `json:"pins"`
	}
	source, category := r.FormValue("source"), catalog.Category(r.FormValue("category"))
	snapshot, settings := c.Tools.Catalog.Snapshot(), c.Tools.Settings()
	keep := func(entry *catalog.Entry) bool {
		return (source == "" || entry.Source.Info.Name == source) && (category == "" || entry.Category == category)
	}
	found, total := snapshot.Search(r.Context(), catalog.Search{Query: display.Shorten(r.FormValue("query"), 1000), Limit: r.limit(), Keep: keep, Vectors: c.Tools.ToolVectors})
	rules, tools := &settings.Policy, make([]toolView, len(found))
	for i, entry := range found {
		pins := slices.DeleteFunc(slices.Clone(settings.Pinned), func(name string) bool { return !slices.Contains(snapshot.Find(name), entry) })
		tools[i] = toolView{entry.Public, entry.Qualified, entry.Summary(), entry.Category, policy.Decide(rules, entry, entry.Category), policy.WhyBlocked(rules, entry), pins}
	}
	return map[string]any{"tools": tools, "total": total}, nil
}

func (c *Console) showTool(r request) (any, error) {
	entry := c.Tools.Catalog.Snapshot().Named(r.FormValue("name"))
	if entry == nil {
		return nil, fmt.Errorf("there is no longer a tool named %q", r.FormValue("name"))
	}
	return map[string]string{"description": entry.Description, "signature": entry.Signature(), "schema": display.JSON(entry.InputSchema)}, nil
}
