package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/setup/install"
)

func (a *app) uninstallCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "uninstall [TARGET...]",
		Short: "Take vantage-mcp out of other programs, and put imported servers back",
		Long: `Take vantage-mcp out of other programs, and put the servers that import moved back into them.
The home, with your memory and settings, stays.

` + targetsHelp,
		Example:           "  vantage-mcp uninstall\n  vantage-mcp uninstall cursor",
		ValidArgsFunction: completeTargets,
	}
	dryRun := dryRunFlag(command)
	command.RunE = func(command *cobra.Command, names []string) error {
		setup, _ := a.setupDespiteConfig()
		setup.DryRun = *dryRun
		targets, err := install.Select(setup, names)
		if err != nil {
			return err
		}
		if len(targets) == 0 {
			say("No client was found, so there is nothing to remove.")
		}
		failed := a.changeTargets(command.Context(), targets, func(target install.Target) (string, error) {
			return target.Uninstall(command.Context(), setup)
		})
		if !setup.DryRun {
			a.askIfRunning(command.Context(), socket.MethodSync, nil, nil) //nolint:errcheck // a hub also reloads by itself
		}
		return failed
	}
	return command
}

// setupDespiteConfig stands the defaults in for a broken config, and returns what is wrong with it.
func (a *app) setupDespiteConfig() (setup install.Setup, problem error) {
	setup.Home = a.home
	setup.Program, _ = os.Executable()
	if setup.Settings, problem = config.Load(a.home); problem != nil {
		setup.Settings = config.Default()
	}
	return setup, problem
}
