package cli

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/door/vant"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

func (a *app) serverMode(root *cobra.Command) mode {
	port := root.Flags().Uint16("port", 0, "with --server: listen on port `N` (default: config.ini's, or 3456)")
	return mode{"server", "serve memory through the Vant HTTP API, on loopback", func(ctx context.Context) error {
		hub := a.hub()
		if here := hub.Caller.Folder; a.brain == "" && memory.LayoutOf(here).Model {
			hub.Caller.Brain = here
		}
		folder := cmp.Or(hub.Caller.Brain, hub.Caller.Folder)
		if !memory.LayoutOf(folder).Config {
			folder = hub.Caller.Folder
		}
		settings, err := vant.LoadSettings(filepath.Join(folder, vant.SettingsFile), os.Getenv)
		if err != nil {
			return err
		}
		if root.Flags().Changed("port") {
			settings.Port = int(*port)
		}
		store := secrets.New(a.home)
		ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		return vant.Serve(ctx, vant.Options{
			Settings: settings, Hub: hub,
			Token: func() (string, error) { return store.Token(false) },
			Listening: func(url, brain string) {
				say("Serving the Vant API on %s, for the brain in %s", url, brain)
				switch {
				case settings.Open:
					note("No key is needed: every program on this machine can read and change the notes.")
				case settings.Key == "":
					note("Send the output of `vantage-mcp token` as the header X-API-Key.")
				}
			},
		})
	}}
}
