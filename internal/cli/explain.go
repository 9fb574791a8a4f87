package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
)

func (a *app) explainCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "explain TOOL [JSON]",
		Short: "Say what the gate would decide on a call, and why",
		Long: `Say what the gate would decide on a call from this folder, and by which line of which file, or by which grant.
Nothing runs. A grant for one agent's session or script does not count here.`,
		Example: `  vantage-mcp explain files__write_file '{"path": "/data/notes.md"}'` + "\n  vantage-mcp explain gitea__issueCreateComment --token ci",
		Args:    takes(1, 2),
	}
	a.callerFlags(command)
	token := command.Flags().String("token", "", "explain it for the token with this `NAME`")
	asJSON := jsonFlag(command)
	command.RunE = func(command *cobra.Command, words []string) (err error) {
		question := socket.CallToExplain{Name: words[0], Token: *token}
		if len(words) > 1 {
			if question.Arguments, err = argumentsOf(words[1:]); err != nil {
				return err
			}
		}
		var explained socket.Explanation
		if err := a.hub().Ask(command.Context(), socket.MethodExplain, question, &explained); err != nil {
			return err
		}
		if *asJSON {
			return sayJSON(explained)
		}
		sayExplanation(explained)
		return nil
	}
	return command
}

func sayExplanation(explained socket.Explanation) {
	who := "your agents outside projects"
	if explained.Principal != "" {
		who = "the token " + explained.Principal
	} else if explained.Project != "" {
		who = "your agents in " + explained.Project
	}
	say("%s: %s [%s], for %s", explained.Decision, display.Line(explained.Tool), explained.Category, display.Line(who))
	switch reason := describeReason(explained.Reason); {
	case explained.Grant != "":
		say("  By the grant %s (%s).\n  Without it you would be asked, by %s", explained.Grant, display.Line(explained.GrantReach), reason)
	case explained.Doubt != "":
		say("  It cannot be told whether the argument %s falls under %s\n  No grant covers such a call.", display.Line(explained.Doubt), reason)
	default:
		say("  By %s", reason)
	}
	for _, rule := range explained.OtherRules {
		say("  Another rule for the tool: %s", describeReason(rule))
	}
	if explained.Invalid != "" {
		say("  As typed, the call would be refused before that: %s", display.Line(explained.Invalid))
	}
	showSettingsProblems(explained.ConfigError, explained.RulesWithoutEffect)
}

func describeReason(reason socket.Reason) string {
	if reason.Line == 0 {
		return display.Line(reason.Setting)
	}
	return display.Line(fmt.Sprintf("%s, line %d: %s", reason.File, reason.Line, reason.Setting))
}
