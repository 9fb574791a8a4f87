package cli

import (
	"context"
	"errors"
	"iter"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/hub"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

func (a *app) logCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "log",
		Short: "Show the audit log: what was asked, and what became of it",
		Long: `Show the latest records of the audit log. What the hub and its servers said is in the logs folder of the home.

WHEN is today, yesterday, an age such as 90m or 7d, a date, or a date and a time.

On a team's hub it reads the database. With --since and --json it exports any number of records, the oldest first.`,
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
	flags.StringVar(&filter.Agent, "agent", "", "only the client, named token or person of this `NAME`, or the agent whose id starts so")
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
		log, closeLog, err := a.openLog(ctx)
		if err != nil {
			return err
		}
		defer closeLog() //nolint:errcheck // nothing was written
		records, hasMore, err := latestRecords(ctx, log, filter, *count)
		if err != nil {
			return err
		}
		if hasMore && !flags.Changed("lines") && !*asJSON {
			note("These are the latest %d records; -n or --since shows more.", *count)
		}
		return (&logPrinter{log: log, asJSON: *asJSON}).print(ctx, records)
	}
	return command
}

// openLog returns the log of this home. A team's is in its database, so it needs no replica.
func (a *app) openLog(ctx context.Context) (log *audit.Log, closeLog func() error, err error) {
	var team *hub.Team
	if _, err := config.InForce(a.home); err != nil {
		note("The settings cannot be read, so the audit log is taken to be in the home's files: %v", err)
	} else if team, err = hub.OpenTeam(ctx, a.home); err != nil {
		return nil, nil, err
	}
	log = team.OpenLog(a.home, secrets.New(a.home).Redact)
	return log, func() error {
		if team != nil {
			defer team.DB.Close()
		}
		return log.Close()
	}, nil
}

// maxHeldRecords is how many records are turned around in memory. For more, the log is read a second time.
const maxHeldRecords = 2000

// latestRecords returns the last records that pass, in the order of time, and whether there are earlier ones.
func latestRecords(ctx context.Context, log audit.Reader, filter audit.Filter, count uint) (records iter.Seq2[audit.Record, error], hasMore bool, err error) {
	forward := filter
	if forward.OldestFirst = true; count == math.MaxUint {
		return log.Select(ctx, forward), false, nil
	}
	var held []audit.Record
	found := uint(0)
	for record, err := range log.Select(ctx, filter) {
		if err != nil {
			return nil, false, err
		}
		if hasMore = found == count; hasMore {
			break
		}
		if found, forward.Since = found+1, record.Time; found <= maxHeldRecords {
			held = append(held, record)
		}
	}
	if found > maxHeldRecords {
		forward.Until = held[0].Time.Add(time.Nanosecond)
		return log.Select(ctx, forward), hasMore, nil
	}
	return func(yield func(audit.Record, error) bool) {
		for _, record := range slices.Backward(held) {
			if !yield(record, nil) {
				return
			}
		}
	}, hasMore, nil
}

// record adds a change that a command has made to the audit log. While a hub runs, only the hub may write that.
func (a *app) record(ctx context.Context, event, what string) {
	change := audit.Record{Event: event, Tool: what}
	running, err := a.askIfRunning(ctx, socket.MethodRecord, change, nil)
	if !running {
		log, closeLog, failed := a.openLog(ctx)
		if err = failed; err == nil {
			err = errors.Join(a.home.Create(), log.WriteCommand(change), closeLog())
		}
	}
	if err != nil {
		note("The change was made, but it is not in the audit log: %v", err)
	}
}
