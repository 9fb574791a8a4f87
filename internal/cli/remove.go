package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/source/mcpserver"
	"github.com/vantage-mcp/vantage-mcp/internal/source/openapi"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

func (a *app) removeCommand() *cobra.Command {
	var fromProject *bool
	command := &cobra.Command{
		Use:     "remove NAME",
		Short:   "Remove a source and its login; its secrets stay",
		Example: "  vantage-mcp remove files\n  vantage-mcp remove --project db",
		Args:    takes(1, 1),
		RunE: func(command *cobra.Command, names []string) error {
			if *fromProject {
				return a.removeFromProject(command.Context(), names[0])
			}
			var table []string
			err := config.Edit(a.home, func(current *config.Config, draft *config.Draft) error {
				if table = current.TableOf(names[0]); table == nil {
					return fmt.Errorf("%s has no source named %s; `vantage-mcp status` lists them, and --project removes a project's own", config.FileName, names[0])
				}
				draft.Remove(table)
				return nil
			})
			if err != nil {
				return err
			}
			a.record(command.Context(), audit.Configured, "removed the source "+table[1])
			_, err = a.askIfRunning(command.Context(), socket.MethodSync, nil, nil)
			mcpserver.Forget(a.home, table[1])
			_, loginErr := a.account(table[1]).Forget(command.Context())
			openapi.Forget(a.home, table[1])
			say("Removed %s.", table[1])
			stored, _ := secrets.New(a.home).Names() // it is only for advice
			for _, name := range stored {
				if strings.HasPrefix(name, table[1]+".") {
					say("The secret %s stays; `vantage-mcp secret %[1]s --delete` forgets it.", name)
				}
			}
			return errors.Join(err, loginErr)
		},
	}
	fromProject = projectFlag(command, "remove it from this project's "+config.ProjectFileName+" instead")
	return command
}
