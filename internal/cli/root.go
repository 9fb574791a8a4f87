// Package cli is the command line: a file per command, and terminal.go for how the program talks.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/worker"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/system/buildinfo"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/sandbox"
)

// agentID is the one agent that every command is, so a later command can collect what an earlier one started.
const agentID = "cli"

// errReported ends the program with status 1, the cause having been shown.
var errReported = errors.New("reported")

// An app is what every command works with.
type app struct {
	home home.Dir
	// sourceProject is set if the source that the command names is a project's own.
	sourceProject *catalog.Project
	// Flags that shape the caller.
	only  []string
	brain string
}

// A mode is a flag of the program itself that says what it does, such as --stdio.
type mode struct {
	flag, usage string
	run         func(context.Context) error
}

// Main runs the program and returns its exit status.
func Main(arguments []string) int {
	if len(arguments) == 3 && arguments[0] == worker.Argument {
		worker.Serve(arguments[1], arguments[2])
		return 0
	}
	if len(arguments) > 0 && arguments[0] == sandbox.Argument {
		note("the sandbox cannot start its program: %v", sandbox.Exec(arguments[1:]))
		return 1
	}
	cobra.MousetrapHelpText = "" // its check lists every process, on each start
	root := newRoot()
	root.SetArgs(arguments)
	err := root.ExecuteContext(context.Background())
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		note("%s: %v", buildinfo.Name, err)
	}
	return 1
}

func newRoot() *cobra.Command {
	a := new(app)
	root := &cobra.Command{
		Use:   buildinfo.Name,
		Short: "Safe, cheap access to many tools for AI agents, through one hub and one gate",
		Example: `  vantage-mcp add files -- npx -y @modelcontextprotocol/server-filesystem ~/notes
  vantage-mcp search read a file
  claude mcp add vantage -- vantage-mcp --stdio`,
		Version:       buildinfo.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(*cobra.Command, []string) (err error) {
			if a.brain != "" {
				if a.brain, err = filepath.Abs(a.brain); err != nil {
					return err
				}
			}
			a.home, err = home.Find()
			return err
		},
	}
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, command.CommandPath())
	})
	a.callerFlags(root)
	addModes(root,
		a.stdioMode(root), a.serverMode(root),
		a.pingMode(), a.waitBridgeMode(root), a.diagnoseMode(),
	)
	addGroup(root, "Use tools, through the same gate as an agent:",
		a.statusCommand(), a.searchCommand(), a.describeCommand(), a.callCommand(), a.runCommand(),
	)
	addGroup(root, "Set up:",
		a.addCommand(), a.removeCommand(), a.loginCommand(), a.memoryCommand(), a.secretCommand(), a.tokenCommand(), a.configCommand(),
		a.installCommand(), a.uninstallCommand(), a.importCommand(),
	)
	addGroup(root, "Decide, as the owner:",
		a.consoleCommand(), a.passphraseCommand(), a.approvalsCommand(), a.approveCommand(), a.denyCommand(), a.revokeCommand(),
		a.trustCommand(), a.explainCommand(), a.changesCommand(), a.logCommand(),
	)
	addGroup(root, "Run the hub:",
		a.runningCommand(), a.cancelCommand(), a.hubCommand(), a.serveCommand(), a.peopleCommand(), a.stopCommand(),
	)
	return root
}

func addModes(root *cobra.Command, modes ...mode) {
	chosen, flags := make([]*bool, len(modes)), make([]string, len(modes))
	for i, m := range modes {
		chosen[i], flags[i] = root.Flags().Bool(m.flag, false, m.usage), m.flag
	}
	root.MarkFlagsMutuallyExclusive(flags...)
	root.RunE = func(command *cobra.Command, _ []string) error {
		for i, m := range modes {
			if *chosen[i] {
				return m.run(command.Context())
			}
		}
		if command.Flags().NFlag() > 0 {
			return errors.New("these flags go with a mode such as --stdio; see `vantage-mcp --help`")
		}
		return command.Help()
	}
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

// takes accepts from least to most arguments, or any number if most is negative, and otherwise shows the usage.
func takes(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, arguments []string) error {
		if len(arguments) < least || most >= 0 && len(arguments) > most {
			return fmt.Errorf("usage: %s\n%s", command.UseLine(), command.Example)
		}
		return nil
	}
}

func (a *app) callerFlags(command *cobra.Command) {
	command.Flags().StringSliceVar(&a.only, "only", nil, "reach only these `SOURCE`s")
	command.Flags().StringVar(&a.brain, "brain", "", "keep memory in this `DIR` instead of the default brain")
}

// hub returns a client that starts the hub if none runs.
func (a *app) hub() socket.Client {
	folder, _ := os.Getwd()
	caller := catalog.Caller{Agent: agentID, Client: "command line", Folder: folder, Only: a.only, Brain: a.brain}
	return socket.Client{Home: a.home, Caller: caller, Start: true}
}

// askIfRunning asks the hub, and does nothing if none runs.
func (a *app) askIfRunning(ctx context.Context, method socket.Method, body, answer any) (running bool, err error) {
	client := a.hub()
	client.Start = false
	if err = client.Ask(ctx, method, body, answer); errors.Is(err, socket.ErrNoHub) {
		return false, nil
	}
	return true, err
}
