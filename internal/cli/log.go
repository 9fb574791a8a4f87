package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

func (a *app) logCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "log",
		Short:   "Show the audit log: what was asked, and what became of it",
		Long:    "Show the latest records of the audit log. What the hub and its servers said is in the logs folder of the home.",
		Example: "  vantage-mcp log -n 100",
		Args:    takes(0, 0),
	}
	asJSON := jsonFlag(command)
	count := command.Flags().UintP("lines", "n", 50, "show this many records")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if _, err := a.askIfRunning(command.Context(), socket.MethodSync, nil, nil); err != nil {
			note("The latest records may be missing: %v", err)
		}
		var records []audit.Record
		for record := range audit.Newest(a.home) {
			if uint(len(records)) == *count {
				break
			}
			records = append(records, record)
		}
		var rows [][]string
		for _, r := range slices.Backward(records) {
			if !*asJSON {
				rows = append(rows, []string{r.Time.Local().Format(time.DateTime), r.Event, r.Tool, r.Who(), r.By, string(r.Arguments)})
			} else if err := sayJSON(r); err != nil {
				return err
			}
		}
		sayTable(rows)
		return nil
	}
	return command
}

// record adds a change that a command has made to the audit log. While a hub runs, only the hub may write that.
func (a *app) record(ctx context.Context, event, what string) {
	change := audit.Record{Event: event, Tool: what}
	running, err := a.askIfRunning(ctx, socket.MethodRecord, change, nil)
	if !running {
		log := audit.Open(a.home, secrets.New(a.home).Redact)
		err = errors.Join(a.home.Create(), log.WriteCommand(change), log.Close())
	}
	if err != nil {
		note("The change was made, but it is not in the audit log: %v", err)
	}
}
