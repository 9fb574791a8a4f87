package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/door/stdio"
)

func (a *app) stdioMode(root *cobra.Command) mode {
	surface := root.Flags().String("surface", "", "with --stdio: the tools to list, `meta`, code or direct (default: the config's)")
	require := root.Flags().StringSlice("require", nil, "with --stdio: refuse the connection unless this `SOURCE` proves ready")
	return mode{"stdio", "speak MCP on stdin and stdout; this is what a client runs", func(ctx context.Context) error {
		session := socket.Session{Require: *require}
		if *surface != "" {
			if err := session.Surface.UnmarshalText([]byte(*surface)); err != nil {
				return fmt.Errorf("--surface: %w", err)
			}
		}
		hub := a.hub()
		hub.Caller.Agent, hub.Caller.Client = catalog.NewID(), ""
		var err error
		if hub.Bridge, err = socket.BridgeFromEnvironment(); err != nil {
			return err
		}
		return stdio.Run(ctx, os.Stdin, os.Stdout, session, func(ctx context.Context, session socket.Session) (*socket.Conn, error) {
			conn, _, err := hub.Open(ctx, socket.MethodMCP, session)
			return conn, err
		})
	}}
}
