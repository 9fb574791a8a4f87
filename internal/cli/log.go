package cli

import (
	"context"
	"errors"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

func (a *app) logCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "log",
		Short: "Show the audit log: what was asked, and what became of it",
		Long: `Show the latest records of the audit log. What the hub and its servers said is in the logs folder of the home.

WHEN is today, yesterday, an age such as 90m or 7d, a date, or a date and a time.`,
		Example: "  vantage-mcp log -n 100\n  vantage-mcp log --changes --since yesterday --agent codex --project shop",
		Args:    takes(0, 0),
	}
	var filter audit.Filter
	flags, asJSON := command.Flags(), jsonFlag(command)
	count := flags.UintP("lines", "n", 50, "show this many records; with --since, all of them unless this is given")
	for name, bound := range map[string]*time.Time{"since": &filter.Since, "until": &filter.Until} {
		flags.Func(name, "only records "+name+" `WHEN`", func(text string) (err error) {
			*bound, err = audit.ParseMoment(text, time.Now())
			return err
		})
	}
	flags.StringVar(&filter.Agent, "agent", "", "only the client or named token of this `NAME`, or the agent whose id starts so")
	flags.StringVar(&filter.Project, "project", "", "only the project of this `NAME`; or, given a path such as ., callers in that folder")
	flags.StringVar(&filter.Tool, "tool", "", "only the tool or source of this `NAME`, which may have a *")
	flags.BoolVar(&filter.Changes, "changes", false, "only what could change something, each call once with its outcome")
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		ctx := command.Context()
		if filter.Outcomes = filter.Changes; strings.HasPrefix(filter.Project, ".") {
			if filter.Project, err = filepath.Abs(filter.Project); err != nil {
				return err
			}
		}
		if flags.Changed("since") && !flags.Changed("lines") {
			*count = math.MaxUint
		}
		if _, err := a.askIfRunning(ctx, socket.MethodSync, nil, nil); err != nil {
			note("The latest records may be missing: %v", err)
		}
		var records []audit.Record
		for record := range filter.Select(ctx, a.home) {
			if uint(len(records)) == *count {
				if !flags.Changed("lines") && !*asJSON {
					note("These are the latest %d records; -n or --since shows more.", *count)
				}
				break
			}
			records = append(records, record)
		}
		slices.Reverse(records)
		return showRecords(a.withScripts(ctx, records), *asJSON)
	}
	return command
}

// withScripts puts the text of each script after the last of its calls. The records are in the order of time.
func (a *app) withScripts(ctx context.Context, records []audit.Record) (all []audit.Record) {
	scripts, last := map[string]bool{}, map[string]int{}
	for i, record := range records {
		if record.Script != "" && record.Category != catalog.Reads {
			scripts[record.Script], last[record.Script] = true, i
		}
	}
	if len(scripts) == 0 {
		return records
	}
	texts := audit.CodeOf(ctx, a.home, scripts, records[0].Time)
	for i, record := range records {
		all = append(all, record)
		if text, ok := texts[record.Script]; ok && last[record.Script] == i {
			all = append(all, text)
		}
	}
	return all
}

func showRecords(records []audit.Record, asJSON bool) error {
	var rows [][]string
	for _, r := range records {
		switch {
		case asJSON:
			if err := sayJSON(r); err != nil {
				return err
			}
		case r.Event == audit.ScriptText:
			sayTable(rows)
			rows = nil
			say("  From this script:\n%s", display.Indented(r.Code, "    | "))
		default:
			who := r.Who()
			if r.SavedScript != "" {
				who += " through " + r.SavedScript
			}
			rows = append(rows, []string{r.Time.Local().Format(time.DateTime), r.Event, r.Tool, who, r.Project, r.By, string(r.Arguments)})
		}
	}
	sayTable(rows)
	if len(records) == 0 && !asJSON {
		note("No record matches.")
	}
	return nil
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
