package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/hub"
)

func (a *app) hubCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "hub",
		Short: "Run the hub in the foreground",
		Long: `Run the hub in the foreground, until Ctrl-C or ` + "`vantage-mcp stop`" + `.

You seldom need this: clients and commands start a hub themselves, which exits when it is idle.`,
		Example: "  vantage-mcp hub",
		Args:    takes(0, 0),
	}
	auto := command.Flags().Bool(socket.AutoFlag, false, "")
	command.Flags().Lookup(socket.AutoFlag).Hidden = true
	command.RunE = func(command *cobra.Command, _ []string) error {
		ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		if !*auto {
			return hub.Run(ctx, hub.Options{Home: a.home, Log: os.Stderr, Listening: func() {}})
		}
		// Whoever started the hub reads its stdout: see socket.AutoFlag.
		err := hub.Run(ctx, hub.Options{Home: a.home, Auto: true, Log: io.Discard, Listening: closeStdout})
		if err != nil && !errors.Is(err, hub.ErrRunning) {
			fmt.Println(err)
		}
		return err
	}
	return command
}

// closeStdout says that the hub listens. It at once fills its place, so that no file of the hub is opened as descriptor 1.
func closeStdout() {
	fmt.Println()
	os.Stdout.Close()
	os.Stdout, _ = os.OpenFile(os.DevNull, os.O_WRONLY, 0)
}
