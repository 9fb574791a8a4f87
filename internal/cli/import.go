package cli

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/setup/importer"
	"github.com/vantage-mcp/vantage-mcp/internal/setup/install"
)

// bytesPerToken is a rough figure for JSON and English.
const bytesPerToken = 4

func (a *app) importCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "import [TARGET...]",
		Short: "Move the MCP servers that your clients have behind the hub",
		Long: `Move the MCP servers that your clients have behind the hub, with their variables and their allow and
deny rules. Each is started once first, also in a dry run; one that would lose anything stays where
it is. At a terminal you are asked after the preview. uninstall puts them back.

With --project, the servers in this project's own .mcp.json and its like move to its .vantage-mcp.toml.
None is started before you have trusted that file.`,
		Example:           "  vantage-mcp import --dry-run\n  vantage-mcp import claude-code --allow\n  vantage-mcp import --project",
		ValidArgsFunction: completeTargets,
	}
	allow, dryRun := allowFlag(command), dryRunFlag(command)
	ofProject := projectFlag(command, "move the servers in this project's own files instead")
	command.MarkFlagsMutuallyExclusive("project", "allow")
	command.RunE = func(command *cobra.Command, names []string) error {
		setup, err := a.setupDespiteConfig()
		if err != nil {
			return err
		}
		setup.Allow, setup.DryRun = *allow, *dryRun
		if *ofProject {
			return a.importProject(command.Context(), setup, names)
		}
		return a.importServers(command.Context(), setup, names, !command.Flags().Changed("allow"))
	}
	return command
}

func (a *app) importServers(ctx context.Context, setup install.Setup, names []string, mayOffer bool) (failed error) {
	targets, err := install.Select(setup, names)
	if err != nil {
		return err
	}
	silenceTrials()
	stop := showProgress("Trying your clients' servers")
	plan, err := importer.NewPlan(ctx, setup, targets)
	if stop(); err != nil {
		return err
	}
	for _, problem := range plan.Problems {
		note("%v", problem)
		failed = errReported
	}
	showImport(plan)
	if setup.DryRun {
		note("This was a dry run, so nothing was changed.")
	}
	if len(plan.Moves) == 0 || setup.DryRun {
		return failed
	}
	if atTerminal() && !confirm("Move them?") {
		return errors.New("nothing was moved")
	}
	if err := connect(ctx, &setup); err != nil {
		return err
	}
	targets = slices.DeleteFunc(targets, func(target install.Target) bool {
		return !slices.ContainsFunc(plan.Moves, func(move *importer.Move) bool { return slices.Contains(move.Clients(), target.Name) })
	})
	if mayOffer {
		offerAllow(&setup, targets)
	}
	done, err := plan.Apply(setup)
	if done != "" {
		say("%s", done)
	}
	if err != nil {
		return err
	}
	for _, move := range plan.Moves {
		a.record(ctx, audit.Configured, "imported the source "+move.Source+" from "+strings.Join(move.Clients(), " and "))
		// The hub is to know its tools before an agent searches.
		if err := a.hub().Ask(ctx, socket.MethodReady, move.Source, nil); err != nil {
			note("%s: %v", move.Source, err)
		}
	}
	if !setup.Allow && slices.ContainsFunc(targets, asks) {
		say("If a client now asks before each call, `vantage-mcp install --allow` leaves the asking to the hub.")
	}
	a.offerPassphrase()
	return failed
}

// silenceTrials keeps what a hub would log of its servers off the terminal. A trial's failure is reported anyway.
func silenceTrials() { slog.SetDefault(slog.New(slog.DiscardHandler)) }

func showImport(plan *importer.Plan) {
	saved, clients := map[string]int{}, []string{}
	for _, move := range plan.Moves {
		tools := move.Tools
		say("%s, from %s: %d tools run at once, %d ask you, %d are denied.", move.Source, strings.Join(move.Clients(), " and "),
			len(tools[config.Allow]), len(tools[config.Confirm]), len(tools[config.Deny]))
		if asking := tools[config.Confirm]; asking != nil {
			say("  will ask: %s", display.Line(strings.Join(asking, ", ")))
		}
		if denied := tools[config.Deny]; denied != nil {
			say("  denied: %s", display.Line(strings.Join(denied, ", ")))
		}
		for _, client := range move.Clients() {
			if saved[client] += move.Bytes; !slices.Contains(clients, client) {
				clients = append(clients, client)
			}
		}
	}
	for _, stay := range plan.Skips {
		say("%s stays in %s: %s", display.Line(stay.Name), stay.Client, display.Line(stay.Reason))
	}
	for _, client := range clients {
		say("Context saved in %s: about %d tokens of tool definitions. Ours take under 1,000 on the meta surface.", client, saved[client]/bytesPerToken)
	}
	if slices.ContainsFunc(clients, func(name string) bool { return name == "claude-desktop" || name == "cursor" || name == "vscode" }) {
		say("Servers and tools that you switched off in an app's own window are not in its files. Deny those in config.toml.")
	}
	if len(plan.Moves) == 0 {
		say("There is no server to move. For those of a project, run `vantage-mcp import --project` there.")
	} else {
		say("Every client of the hub can reach them, under the same rules. For a project's own servers, run `vantage-mcp import --project` there.")
	}
}
