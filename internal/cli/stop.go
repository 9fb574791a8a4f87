package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
)

const stopPatience = 30 * time.Second

func (a *app) stopCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "stop",
		Short:   "Stop the hub and its servers",
		Long:    "Stop the hub and its servers. Calls that run are cancelled, and those that wait never run. A connected client starts a new hub with its next request. A replica of a team's hub first drains.",
		Example: "  vantage-mcp stop",
		Args:    takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, cancel := context.WithTimeout(command.Context(), stopPatience)
			defer cancel()
			var drainSeconds int
			running, err := a.askIfRunning(ctx, socket.MethodStop, nil, &drainSeconds)
			if err != nil {
				return fmt.Errorf("the hub does not answer (%w); its process id is in %s", err, a.home.Path("logs", "hub.log"))
			}
			if !running {
				say("No hub is running.")
				return nil
			}
			if drainSeconds > 0 {
				note("The replica is draining, for at most %d seconds.", drainSeconds)
				ctx, cancel = context.WithTimeout(command.Context(), time.Duration(drainSeconds)*time.Second+stopPatience)
				defer cancel()
			}
			// The lock is free once its servers are gone. A client may start the next hub first, which does as well.
			lock := flock.New(a.home.Path(socket.LockFile))
			defer lock.Close()
			for ctx.Err() == nil {
				if free, err := lock.TryLock(); free || err != nil {
					break
				}
				if next, _ := a.askIfRunning(ctx, socket.MethodSync, nil, nil); next && drainSeconds == 0 {
					break
				}
				time.Sleep(5 * time.Millisecond)
			}
			if ctx.Err() != nil {
				return fmt.Errorf("the hub is still exiting; see %s", a.home.Path("logs", "hub.log"))
			}
			say("The hub has stopped.")
			return nil
		},
	}
}
