package cli

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/tools"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/system/meaning"
)

func (a *app) statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "status",
		Short:   "Show the sources, their state and their errors",
		Example: "  vantage-mcp status --json",
		Args:    takes(0, 0),
	}
	a.callerFlags(command)
	asJSON := jsonFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		return callOwnTool(command.Context(), a, "vantage_status", nil, *asJSON, showStatus)
	}
	return command
}

func showStatus(status tools.Status) error {
	say("vantage-mcp %s, preset %s, %d tools", status.Version, status.Preset, status.Tools)
	if status.Console != "" {
		say("Console at %s, MCP at %[1]s/mcp", status.Console)
	}
	showSearch(status.Search)
	showProject(status.Project)
	showSettingsProblems(status.ConfigError, status.RulesWithoutEffect)
	if len(status.Sources) == 0 {
		say("No sources yet. Add one with `vantage-mcp add`.")
		return nil
	}
	rows := [][]string{{"SOURCE", "STATE", "TOOLS", ""}}
	for _, source := range status.Sources {
		rows = append(rows, []string{source.Name, string(source.State), strconv.Itoa(source.Tools), source.Error})
		for _, detail := range [][2]string{{"sandbox: ", source.Sandbox}, {"command: ", source.Command}, {"log: ", source.Log}, {"next: ", source.Next}} {
			if detail[1] != "" {
				rows = append(rows, []string{"", "", "", detail[0] + detail[1]})
			}
		}
		for _, warning := range source.Warnings {
			rows = append(rows, []string{"", "", "", warning})
		}
		for _, repair := range source.Repairs {
			rows = append(rows, []string{"", "", "", "repaired: " + repair})
		}
	}
	sayTable(rows)
	for _, name := range slices.Sorted(maps.Keys(status.Reports)) {
		if report, err := rawjson.Marshal(status.Reports[name]); err == nil {
			say("%s: %s", name, report)
		}
	}
	for _, call := range status.Pending {
		say("call %s: %s %s", call.ID, call.State, display.Line(call.Tool))
	}
	return nil
}

// showSettingsProblems says where the settings in force are not what the owner would take them to be from the file.
func showSettingsProblems(configError string, rulesWithoutEffect []string) {
	if configError != "" {
		say("The last good settings are in use: %s", configError)
	}
	for _, rule := range rulesWithoutEffect {
		say("This rule has no effect: %s", display.Line(rule))
	}
}

func showSearch(search meaning.Status) {
	switch {
	case search.Why != "":
		say("%s", strings.TrimSpace(fmt.Sprintf("Search goes by words alone: %s. %s", search.Why, search.Next)))
	case search.Waiting > 0:
		say("Search goes by words and meaning; %d texts are still found only by their words", search.Waiting)
	}
}
