package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
)

func (a *app) consoleCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "console",
		Short:   "Open the owner's console in the browser",
		Long:    "Open the console: approvals, permissions, sources, tools, activity and memory. It prints the address too.",
		Example: "  vantage-mcp console",
		Args:    takes(0, 0),
	}
	noBrowser := command.Flags().Bool("no-browser", false, "only print the address")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if settings, err := config.Load(a.home); err == nil && settings.Team != nil {
			say("%s", settings.Team.Origin())
			return nil
		}
		var url string
		if err := a.hub().Ask(command.Context(), socket.MethodAddress, nil, &url); err != nil {
			return err
		}
		if url == "" {
			return errors.New("the hub could not open a port; see " + a.home.Path("logs", "hub.log"))
		}
		say("%s", url)
		passphrase := &owner.Passphrase{Home: a.home}
		if !*noBrowser {
			if !passphrase.IsSet() && !owner.CanInvite() && atTerminal() {
				note("Choose the passphrase with which you will sign in. Never give it to an agent.")
				if err := a.setPassphrase(); err != nil {
					return err
				}
			}
			if err := passphrase.OpenConsole(url); err != nil {
				note("Open this address in a browser: %v.", err)
			}
		}
		if !passphrase.IsSet() {
			note("To sign in you need a passphrase. If no page asks you for one, set it with `vantage-mcp passphrase`.")
		}
		return nil
	}
	return command
}
