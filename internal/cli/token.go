package cli

import (
	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

func (a *app) tokenCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "token",
		Short:   "Print the hub's bearer token, which cannot approve anything",
		Example: "  vantage-mcp token --rotate",
		Args:    takes(0, 0),
	}
	rotate := command.Flags().Bool("rotate", false, "replace the token first")
	command.RunE = func(command *cobra.Command, _ []string) error {
		token, err := secrets.New(a.home).Token(*rotate)
		if err != nil {
			return err
		}
		if *rotate {
			_, err = a.askIfRunning(command.Context(), socket.MethodSync, nil, nil)
		}
		say("%s", token)
		return err
	}
	return command
}
