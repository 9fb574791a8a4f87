package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/approval"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
)

func (a *app) approveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "approve ID",
		Short: "Let a waiting call run",
		Long: `Let a waiting call run, once and with exactly the arguments shown. The first four characters of the id do.

With --for, later calls of the tool run unasked too, until its definition, command or URL changes.`,
		Example: "  vantage-mcp approve k3qz\n  vantage-mcp approve k3qz --for hour --source",
		Args:    takes(1, 1),
	}
	span := command.Flags().String("for", string(approval.Once), "grant the tool for this `SPAN`: script, session (until its source closes), hour or always")
	wholeSource := command.Flags().Bool("source", false, "with --for: grant every tool of the source")
	command.RunE = func(command *cobra.Command, ids []string) error {
		decision := owner.Decision{ID: ids[0], Approve: true, Span: approval.Span(strings.ToLower(*span)), WholeSource: *wholeSource}
		return a.decide(command.Context(), decision)
	}
	return command
}

func (a *app) denyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "deny ID",
		Short:   "Refuse a waiting call",
		Long:    "Refuse a waiting call. As for approve, it takes your passphrase, from the terminal or else from stdin.",
		Example: "  vantage-mcp deny k3qz --reason \"use the drafts folder\"\n  vantage-mcp deny k3qz --script",
		Args:    takes(1, 1),
	}
	reason := command.Flags().String("reason", "", "what to tell the agent")
	wholeScript := command.Flags().Bool("script", false, "also stop the script that made the call, and refuse its other waiting calls")
	command.RunE = func(command *cobra.Command, ids []string) error {
		return a.decide(command.Context(), owner.Decision{ID: ids[0], Reason: *reason, WholeScript: *wholeScript})
	}
	return command
}

// decide shows the call before it asks for the passphrase, since the id often comes from the agent.
func (a *app) decide(ctx context.Context, decision owner.Decision) error {
	var waiting owner.Waiting
	if _, err := a.askIfRunning(ctx, socket.MethodApprovals, nil, &waiting); err != nil {
		return err
	}
	asked, err := pickCall(waiting, decision)
	if err != nil {
		return err
	}
	if decision.ID = asked.ID; atTerminal() {
		note("%s", describeApproval(asked))
	}
	if decision.Passphrase, err = a.askPassphrase(); err != nil {
		return err
	}
	if err := a.hub().Ask(ctx, socket.MethodDecide, decision, nil); err != nil {
		return err
	}
	switch tool := display.Line(asked.Tool); {
	case decision.Approve:
		say("Approved %s.", tool)
	case decision.WholeScript:
		say("Denied %s, and stopped its script.", tool)
	case asked.Behind > 0:
		say("Denied %s. Its script goes on, and has more calls waiting; `vantage-mcp deny %s --script` stops it.", tool, cmp.Or(asked.Parent, "ID"))
	default:
		say("Denied %s.", tool)
	}
	return nil
}

// pickCall returns the one call that the decision's id means. To stop a script, any of its calls will do.
func pickCall(waiting owner.Waiting, decision owner.Decision) (approval.Approval, error) {
	switch found := approval.Pick(waiting.Pending, decision.ID); {
	case len(found) == 0:
		return approval.Approval{}, approval.NotWaiting(waiting.Ended, decision.ID)
	case len(found) == 1, decision.WholeScript && found[0].Parent == decision.ID:
		return found[0], nil
	default:
		return approval.Approval{}, fmt.Errorf("%q is not the id of one waiting call, but of %d; `vantage-mcp approvals` lists the id of each", decision.ID, len(found))
	}
}

func (a *app) revokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "revoke ID",
		Short:   "End a grant; `approvals` lists them",
		Example: "  vantage-mcp revoke 7d2mfq4hxk3zpw5a",
		Args:    takes(1, 1),
		RunE: func(command *cobra.Command, ids []string) error {
			passphrase, err := a.askPassphrase()
			if err != nil {
				return err
			}
			if err := a.hub().Ask(command.Context(), socket.MethodRevoke, owner.Revocation{Passphrase: passphrase, ID: ids[0]}, nil); err != nil {
				return err
			}
			say("Revoked.")
			return nil
		},
	}
}
