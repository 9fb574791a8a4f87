package cli

import (
	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
)

func (a *app) configCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "config",
		Short:   "Confirm or undo a change that emptied, removed or shortened config.toml",
		Example: "  vantage-mcp config accept",
	}
	command.AddCommand(&cobra.Command{
		Use:   "accept",
		Short: "Apply config.toml as it is now",
		Long: `Apply config.toml as it is now.

A file that is missing, empty or has lost a restriction at its end may be a save that was cut short.
So the last good settings hold until you run this. Like editing the file, it takes no passphrase.`,
		Example: "  vantage-mcp config accept",
		Args:    takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			settings, err := config.Accept(a.home)
			if err != nil {
				return err
			}
			if _, err := a.askIfRunning(command.Context(), socket.MethodSync, nil, nil); err != nil {
				return err
			}
			say("%s is in force as it is, with the preset %s.", config.FileName, settings.Policy.Preset)
			return nil
		},
	}, &cobra.Command{
		Use:     "restore",
		Short:   "Write the last good settings back to config.toml",
		Example: "  vantage-mcp config restore",
		Args:    takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			kept, err := config.Restore(a.home)
			if err != nil {
				return err
			}
			if say("%s has its last good settings again.", config.FileName); kept != "" {
				say("What it held until now is in %s.", kept)
			}
			_, err = a.askIfRunning(command.Context(), socket.MethodSync, nil, nil)
			return err
		},
	})
	return command
}
