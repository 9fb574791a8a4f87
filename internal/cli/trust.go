package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/tools"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/config/project"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
)

func (a *app) trustCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "trust",
		Short: "Review this project's " + config.ProjectFileName + ", and put it in force",
		Long: `Show what this project's .vantage-mcp.toml would run, which secrets it names and what it loosens.
Your passphrase then puts exactly that version in force, for every worktree of this repository.

After a change to the file, the version last trusted holds until you run this again. The file's commands
are looked for on the PATH that you have now.`,
		Example: "  vantage-mcp trust\n  vantage-mcp trust --dry-run\n  vantage-mcp trust --withdraw",
		Args:    takes(0, 0),
	}
	withdraw := command.Flags().Bool("withdraw", false, "end the trust, so that the file has no effect")
	dryRun, asJSON := dryRunFlag(command), jsonFlag(command)
	command.MarkFlagsMutuallyExclusive("withdraw", "dry-run")
	command.MarkFlagsMutuallyExclusive("withdraw", "json")
	command.RunE = func(command *cobra.Command, _ []string) error {
		ctx := command.Context()
		var review owner.Review
		if err := a.hub().Ask(ctx, socket.MethodReview, nil, &review); err != nil {
			return err
		}
		switch {
		case *asJSON:
			return sayJSON(review)
		case *withdraw:
			return a.withdrawTrust(ctx, review)
		case review.Error != "":
			return errors.New(review.Error)
		case review.File == project.NoFile:
			showProject(&review.Status)
			return fmt.Errorf("there is no %s; `vantage-mcp add --project` writes one", review.Path)
		}
		if showReview(review); *dryRun {
			return nil
		}
		return a.trust(ctx, review)
	}
	return command
}

// showReview puts the findings last, where no length of the file can push them off the screen.
func showReview(review owner.Review) {
	switch {
	case review.Difference != "":
		say("%s has changed since you trusted it:\n\n%s", display.Line(review.Path), display.Indented(withoutReturns(review.Difference), "  | "))
	case review.Text != "":
		say("%s says:\n\n%s", display.Line(review.Path), display.Indented(withoutReturns(review.Text), "  | "))
	}
	for _, finding := range review.Findings {
		if finding.Warning {
			finding.Title = "WARNING: " + finding.Title
		}
		say("\n%s:", finding.Title)
		for _, line := range finding.Lines {
			say("  %s", display.Line(line))
		}
	}
	if len(review.Findings) == 0 {
		say("\nIt runs nothing, names no secret and loosens nothing.")
	}
	say("")
}

func withoutReturns(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

func (a *app) trust(ctx context.Context, review owner.Review) error {
	if review.File == project.Trusted {
		note("This version is already trusted. Trusting it again takes over the PATH that you have now.")
	} else if atTerminal() {
		note("To trust this, give your passphrase. Ctrl-C leaves things as they are.")
	}
	status, err := a.decideTrust(ctx, owner.TrustDecision{Digest: review.Digest, SearchPath: os.Getenv("PATH")})
	if err != nil {
		return err
	}
	say("Trusted the project %s.", status.Name)
	if status.NameIsLocal {
		say("%s", nameHint(status))
	}
	if status.MissingSecrets != nil {
		say("It still needs these secrets:")
		for _, name := range status.MissingSecrets {
			say("  vantage-mcp secret %s", name)
		}
		return nil
	}
	return callOwnTool(ctx, a, "vantage_status", nil, false, func(status tools.Status) error {
		for _, source := range status.Sources {
			if source.Project && source.Error != "" {
				say("%s does not work yet: %s\n  %s", source.Name, display.Line(source.Error), source.Next)
			} else if source.Project && source.Tools > 0 {
				say("%s has %d tools.", source.Name, source.Tools)
			}
		}
		return nil
	})
}

func (a *app) withdrawTrust(ctx context.Context, review owner.Review) error {
	if review.File != project.Trusted && review.File != project.Changed {
		say("Nothing is trusted in the project %s.", review.Name)
		return nil
	}
	status, err := a.decideTrust(ctx, owner.TrustDecision{Withdraw: true})
	if err == nil {
		say("%s no longer has any effect. The project's name is %s.", display.Line(review.Path), status.Name)
	}
	return err
}

func (a *app) decideTrust(ctx context.Context, decision owner.TrustDecision) (status project.Status, err error) {
	if decision.Passphrase, err = a.askPassphrase(); err == nil {
		err = a.hub().Ask(ctx, socket.MethodTrust, decision, &status)
	}
	return status, err
}

func showProject(status *project.Status) {
	if status == nil {
		return
	}
	line := fmt.Sprintf("Project %s, in %s", status.Name, display.Line(status.Root))
	if status.File != project.NoFile {
		line += fmt.Sprintf(" (%s)", status.File)
	}
	say("%s", line)
	for _, detail := range []string{status.Error, status.Next, nameHint(*status)} {
		if detail != "" {
			say("  %s", display.Line(detail))
		}
	}
}

func nameHint(status project.Status) string {
	if !status.NameIsLocal {
		return ""
	}
	return fmt.Sprintf("A clone on another machine may get another name, and so other notes. To join them, put the name that has the notes in %s, as in name = %q, and trust it on each.",
		config.ProjectFileName, status.Name)
}
