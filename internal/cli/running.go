package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/tools"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
)

func (a *app) runningCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "running",
		Short:   "List the calls, scripts and renders that are under way",
		Example: "  vantage-mcp running",
		Args:    takes(0, 0),
	}
	asJSON := jsonFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		var list []tools.RunningWork
		// This starts a hub if none runs, because a render goes on without one.
		if err := a.hub().Ask(command.Context(), socket.MethodRunning, nil, &list); err != nil {
			return err
		}
		if *asJSON {
			return sayJSON(list)
		}
		if len(list) == 0 {
			say("Nothing is running.")
			return nil
		}
		rows := [][]string{{"ID", "TOOL", "FOR", "STATE", "AGENT", "PROJECT", ""}}
		for _, work := range list {
			state := cmp.Or(work.Progress, strings.ReplaceAll(work.State, "_", " "))
			if work.Parent != "" {
				state += fmt.Sprintf(", in script %.6s", work.Parent)
			}
			what := cmp.Or(string(work.Arguments), strings.Join(strings.Fields(work.Code), " "))
			rows = append(rows, []string{work.ID, work.Tool, time.Since(work.Started).Round(time.Second).String(), state, work.Who(), work.Project, display.Shorten(what, 80)})
		}
		sayTable(rows)
		return nil
	}
	return command
}

func (a *app) cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "cancel ID",
		Short:   "End a call, script or render that is under way",
		Long:    "End something that `vantage-mcp running` lists. The start of its id is enough. What it has already done is not undone.",
		Example: "  vantage-mcp cancel k3qz",
		Args:    takes(1, 1),
		RunE: func(command *cobra.Command, words []string) error {
			var work tools.RunningWork
			if err := a.hub().Ask(command.Context(), socket.MethodCancel, words[0], &work); err != nil {
				return err
			}
			outcome := "What it had already done is not undone."
			if work.State == string(failure.AwaitingApproval) && work.Code == "" {
				outcome = "It awaited approval, and did not run."
			}
			say("Cancelled %s of %s. %s", display.Line(work.Tool), display.Line(work.Who()), outcome)
			return nil
		},
	}
}
