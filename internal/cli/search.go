package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/tools"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
)

func (a *app) searchCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "search [QUERY...]",
		Short:   "Find tools; without a query, browse them",
		Example: "  vantage-mcp search read a file\n  vantage-mcp search --source files --category writes",
	}
	a.callerFlags(command)
	asJSON := jsonFlag(command)
	limit := command.Flags().Int("limit", 8, "show at most this many, up to 100")
	source := command.Flags().String("source", "", "only this source's tools")
	category := command.Flags().String("category", "", "only tools of this category, such as reads")
	command.RunE = func(command *cobra.Command, words []string) error {
		query := map[string]any{"query": strings.Join(words, " "), "limit": *limit, "source": *source, "category": *category}
		return callOwnTool(command.Context(), a, "search_tools", query, *asJSON, showFound)
	}
	return command
}

func showFound(found tools.Found) error {
	for _, hit := range found.Tools {
		say("%s\n    [%s] %s", display.Line(hit.Signature), hit.Category, hit.Summary)
	}
	note("%d of %d tools. %s", len(found.Tools), found.Total, found.Next)
	for _, source := range slices.Sorted(maps.Keys(found.LeftOut)) {
		note("%s is left out: %s", source, found.LeftOut[source])
	}
	return nil
}
