package cli

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"
	"golang.org/x/term"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
	"github.com/vantage-mcp/vantage-mcp/internal/setup/install"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

const targetsHelp = "The targets are claude-desktop, claude-code, codex, gemini, cursor, vscode and blender."

func completeTargets(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return install.Names(), cobra.ShellCompDirectiveNoFileComp
}

func dryRunFlag(command *cobra.Command) *bool {
	return command.Flags().Bool("dry-run", false, "show what would change, and change nothing")
}

func allowFlag(command *cobra.Command) *bool {
	return command.Flags().Bool("allow", false, "let Claude Code, Codex and Gemini CLI call our tools without asking; the hub still asks")
}

func asks(target install.Target) bool { return target.IsClient && target.Asks() }

func offerAllow(setup *install.Setup, targets []install.Target) {
	if !setup.DryRun && atTerminal() && slices.ContainsFunc(targets, asks) {
		setup.Allow = confirm("The hub asks you before a write. Let clients call it without asking you too?")
	}
}

func (a *app) installCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "install [TARGET...]",
		Short: "Add vantage-mcp to your clients and Blender; by default to all that are found",
		Long: `Add vantage-mcp to other programs, and prove that a client can connect. Only our own entry changes,
and a backup is kept. Without a terminal, nothing is asked.

` + targetsHelp,
		Example:           "  vantage-mcp install\n  vantage-mcp install codex --surface code --allow\n  vantage-mcp install --dry-run",
		ValidArgsFunction: completeTargets,
	}
	flags := command.Flags()
	surface := flags.String("surface", "", "the tools that these clients list: `meta`, code or direct")
	only := flags.StringSlice("only", nil, "let these clients reach only these `SOURCE`s")
	require := flags.StringSlice("require", nil, "refuse these clients unless this `SOURCE` proves ready")
	allow, dryRun := allowFlag(command), dryRunFlag(command)
	command.RunE = func(command *cobra.Command, names []string) (err error) {
		setup := install.Setup{Home: a.home, Flags: map[string]string{}, Allow: *allow, DryRun: *dryRun}
		var kind config.Surface
		if err := kind.UnmarshalText([]byte(*surface)); err != nil && *surface != "" {
			return fmt.Errorf("--surface: %w", err)
		}
		for name, value := range map[string]string{"surface": string(kind), "only": strings.Join(*only, ","), "require": strings.Join(*require, ",")} {
			if flags.Changed(name) {
				setup.Flags[name] = value
			}
		}
		if setup.Settings, err = config.Load(a.home); err != nil {
			return err
		}
		return a.install(command.Context(), setup, names, !flags.Changed("allow"))
	}
	return command
}

func (a *app) install(ctx context.Context, setup install.Setup, names []string, mayOffer bool) error {
	targets, err := install.Select(setup, names)
	if err != nil {
		return err
	}
	hasClient := slices.ContainsFunc(targets, func(target install.Target) bool { return target.IsClient })
	if hasClient || len(names) == 0 {
		if err := connect(ctx, &setup); err != nil {
			return fmt.Errorf("%w\nNo client was changed", err)
		}
		if !setup.DryRun {
			a.rememberNetwork(secrets.New(a.home))
		}
	}
	if mayOffer {
		offerAllow(&setup, targets)
	}
	failed := a.changeTargets(ctx, targets, func(target install.Target) (string, error) { return target.Install(ctx, setup) })
	if !hasClient && len(names) == 0 {
		note("No MCP client was found. Name one, as in `vantage-mcp install codex`, or give yours this entry:\n%s", install.SampleEntry(setup))
		if len(targets) == 0 {
			return errReported
		}
	}
	if hasClient && !setup.DryRun {
		a.offerPassphrase()
		a.warmPython(ctx)
	}
	return failed
}

// connect comes before any change, so that no client gets an entry that does not work.
func connect(ctx context.Context, setup *install.Setup) error {
	copied, err := setup.ChooseProgram()
	switch {
	case err != nil:
		return err
	case copied && setup.DryRun:
		say("This program is in a temporary folder, so it would be copied to %s.", setup.Program)
	case copied:
		say("This program is in a temporary folder, so clients get a copy: %s", setup.Program)
	}
	if setup.DryRun {
		return nil
	}
	tools, err := install.TestConnection(ctx, *setup)
	if err == nil {
		say("Connected to the hub as a client would: it lists %d tools.", tools)
	}
	return err
}

// changeTargets goes on to the other targets when one fails.
func (a *app) changeTargets(ctx context.Context, targets []install.Target, change func(install.Target) (string, error)) (failed error) {
	for _, target := range targets {
		done, err := change(target.Audited(func(event, what string) { a.record(ctx, event, what) }))
		if done != "" {
			say("%s: %s", target.Name, strings.TrimSpace(display.Indented(done, "  ")))
		}
		if err != nil {
			note("%s: %v", target.Name, err)
			failed = errReported
		}
	}
	return failed
}

// confirm asks at the terminal. Enter alone means yes.
func confirm(question string) bool {
	fmt.Fprint(os.Stderr, question, " [Y/n] ")
	answer, err := bufio.NewReader(os.Stdin).ReadString('\n') // stdin() would wait for enough bytes to tell a byte order mark
	return err == nil && slices.Contains([]string{"", "y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}

func (a *app) offerPassphrase() {
	if (&owner.Passphrase{Home: a.home}).IsSet() || a.isTeam() {
		return
	}
	if atTerminal() && confirm("Approving an agent's write takes a passphrase. Set one now?") {
		err := a.setPassphrase()
		if err == nil {
			return
		}
		note("%v", err)
	}
	say("Before you can approve an agent's write, set a passphrase with `vantage-mcp passphrase`.")
}

// warmPython spares an agent's first script the seconds that compiling the engine takes.
func (a *app) warmPython(ctx context.Context) {
	stop := showProgress("Preparing the Python engine")
	result, err := a.callTool(ctx, "execute", map[string]string{"code": "None"})
	stop()
	switch {
	case err != nil:
		note("The Python engine is not ready: %v", err)
	case gjson.Get(result.Text(), "error.token").Str == "still_running":
		say("The hub goes on preparing the Python engine.")
	case result.IsError:
		note("The Python engine is not ready, so `execute` will fail. All else works.")
		reportFailure(result.Text()) //nolint:errcheck // it is shown, and the install stands
	default:
		say("The Python engine is ready.")
	}
}

// showProgress counts the seconds on a terminal until stop is called.
func showProgress(what string) (stop func()) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		note("%s...", what)
		return func() {}
	}
	done, began := make(chan struct{}), time.Now()
	go func() {
		for {
			fmt.Fprintf(os.Stderr, "\r%s... %d s", what, time.Since(began)/time.Second)
			select {
			case <-time.After(time.Second):
			case done <- struct{}{}:
				return
			}
		}
	}()
	return func() {
		<-done
		fmt.Fprintln(os.Stderr)
	}
}
