package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/tools"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
)

func (a *app) describeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "describe NAME...",
		Short:   "Show tools in full, with their schemas and what policy says of them",
		Example: "  vantage-mcp describe files__write_file",
		Args:    takes(1, -1),
	}
	a.callerFlags(command)
	asJSON := jsonFlag(command)
	command.RunE = func(command *cobra.Command, names []string) error {
		return callOwnTool(command.Context(), a, "describe_tools", map[string]any{"names": names}, *asJSON, showDescribed)
	}
	return command
}

func showDescribed(described tools.Described) (err error) {
	for _, tool := range described.Tools {
		say("%s  [%s: %s]\n%s\n%s", display.Line(tool.Name), tool.Category, tool.Decision, display.Indented(tool.Description, "  "), display.Indented(display.JSON(tool.InputSchema), "  "))
		if tool.Returns != "" {
			say("  Returns: %s", display.Line(tool.Returns))
		}
		for _, rule := range tool.Rules {
			say("  Rule: %s", display.Line(rule))
		}
		if tool.Warning != "" {
			note("%s: %s", display.Line(tool.Name), tool.Warning)
		}
	}
	for _, name := range described.Unknown {
		if err = errReported; described.Near[name] != nil {
			note("No tool is named %s. Did you mean %s?", name, strings.Join(described.Near[name], " or "))
		} else {
			note("No tool is named %s. `vantage-mcp search` finds names.", name)
		}
	}
	return err
}
