package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/hub"
)

func (a *app) serveCommand() *cobra.Command {
	var listen, link string
	command := &cobra.Command{
		Use:     "serve",
		Short:   "Run one replica of a team's hub",
		Long:    "Run one replica of a team's hub, as the [team] table of config.toml describes it.",
		Example: "  vantage-mcp serve",
		Args:    takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			context.AfterFunc(ctx, stop) // so that a second signal ends the replica without waiting for the drain
			team, err := hub.OpenTeam(ctx, a.home)
			if err != nil {
				return err
			}
			if team == nil {
				return errors.New("config.toml has no [team] table; one person's hub needs no `serve`, because clients start it themselves")
			}
			defer team.DB.Close()
			if err := team.LoadKey(ctx); err != nil {
				return err
			}
			team.Settings.Listen, team.Settings.Link = cmp.Or(listen, team.Settings.Listen), cmp.Or(link, team.Settings.Link)
			return hub.Run(ctx, hub.Options{Home: a.home, Team: team, Log: os.Stderr, Listening: func() {}})
		},
	}
	command.Flags().StringVar(&listen, "listen", "", "listen for clients at this `ADDRESS` (default: team.listen)")
	command.Flags().StringVar(&link, "link", "", "listen for the other replicas at this `ADDRESS` (default: team.link)")
	return command
}
