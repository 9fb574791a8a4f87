package cli

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
	"github.com/vantage-mcp/vantage-mcp/internal/system/teamkey"
)

func (a *app) changesCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "changes [SOURCE]",
		Short: "Show how sources have changed their tools since you last looked",
		Long: `Show how sources have changed their tools since you last looked.

A tool that its source has moved to a looser category keeps the stricter one until you mark the change as seen.
That takes your passphrase, and renews no grant.`,
		Example: "  vantage-mcp changes\n  vantage-mcp changes files --seen",
		Args:    takes(0, 1),
	}
	seen := command.Flags().Bool("seen", false, "after showing the changes, mark them as seen")
	asJSON := jsonFlag(command)
	command.MarkFlagsMutuallyExclusive("seen", "json")
	command.RunE = func(command *cobra.Command, sources []string) error {
		var all []owner.SourceChanges
		if err := a.hub().Ask(command.Context(), socket.MethodChanges, sources, &all); err != nil {
			return err
		}
		if *asJSON {
			return sayJSON(all)
		}
		for _, changed := range all {
			for _, change := range changed.Changes {
				say("%s\n%s", display.Line(change.Tool), display.Indented(strings.TrimSuffix(change.Difference(), "\n"), "    "))
			}
		}
		switch {
		case len(all) == 0:
			say("No tool has changed.")
		case *seen:
			return a.markSeen(command.Context(), all)
		default:
			note("To mark these as seen, run it again with --seen.")
		}
		return nil
	}
	return command
}

// markSeen accepts the changes that were shown, and none that came while the owner read them.
func (a *app) markSeen(ctx context.Context, shown []owner.SourceChanges) (err error) {
	var passphrase string
	if a.isTeam() {
		passphrase = os.Getenv(teamkey.Variable)
	} else if passphrase, err = a.askPassphrase(); err != nil {
		return err
	}
	for _, changed := range shown {
		if err := a.hub().Ask(ctx, socket.MethodSeen, owner.Acceptance{Passphrase: passphrase, Source: changed.Source, Digest: changed.Digest}, nil); err != nil {
			return err
		}
		name, _ := catalog.SourceName(changed.Source)
		say("Marked the changes of %s as seen.", name)
	}
	return nil
}
