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

With --for, later calls run unasked too, until the tool's definition, command or URL changes. The grant is for the
principal and the project that asked. It covers the call's tool with any arguments, unless you narrow it: --offered takes
the narrow grant that "approvals" shows with the call, and --where takes patterns as a rule does.

With --script, the grant is for the saved script that made the call, alone. It covers this call's tool, narrowed as the
offered grant is, and lapses when that script, or a saved script that it calls, changes.`,
		Example: "  vantage-mcp approve k3qz\n  vantage-mcp approve k3qz --for session --offered\n  vantage-mcp approve k3qz --for always --script\n" +
			"  vantage-mcp approve k3qz --for always --where 'path=${project}/docs/**'",
		Args: takes(1, 1),
	}
	var terms approval.Terms
	span := command.Flags().String("for", string(approval.Once), "give a grant for this `SPAN`: script, session (this agent, until it leaves), hour or always")
	command.Flags().BoolVar(&terms.Offered, "offered", false, "with --for: give the narrow grant that is offered with the call")
	command.Flags().BoolVar(&terms.SavedScript, "script", false, "with --for: grant the call's tool only to the saved script that made the call")
	command.Flags().BoolVar(&terms.WholeSource, "source", false, "with --for: grant every tool of the source")
	command.Flags().BoolVar(&terms.Everywhere, "everywhere", false, "with --for: grant it in all projects")
	patterns := command.Flags().StringArray("where", nil, "with --for: grant only calls with an argument that matches, as `NAME=PATTERN`; repeat it for each argument")
	command.RunE = func(command *cobra.Command, ids []string) (err error) {
		terms.Span = approval.Span(strings.ToLower(*span))
		if terms.Where, err = parseWhere(*patterns); err != nil {
			return err
		}
		return a.decide(command.Context(), owner.Decision{ID: ids[0], Approve: true, Terms: terms})
	}
	return command
}

func parseWhere(pairs []string) (map[string]string, error) {
	patterns := map[string]string{}
	for _, pair := range pairs {
		name, pattern, ok := strings.Cut(pair, "=")
		if _, isTaken := patterns[name]; !ok || isTaken {
			return nil, fmt.Errorf("--where %q: write NAME=PATTERN, once for each argument", pair)
		}
		// A shell turns an unquoted ${project} into nothing, which would leave a pattern for the whole disk.
		if pattern == "/**" {
			return nil, fmt.Errorf("--where %s would cover every path; put the pattern in single quotes, as in '%s=${project}/**'", pair, name)
		}
		patterns[name] = pattern
	}
	return patterns, nil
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
	if err := decision.Check(asked); err != nil {
		return err
	}
	if decision.ID = asked.ID; atTerminal() {
		note("%s", describeApproval(asked))
	}
	if decision.Passphrase, err = a.askPassphrase(); err != nil {
		return err
	}
	var decided approval.Approval
	if err := a.hub().Ask(ctx, socket.MethodDecide, decision, &decided); err != nil {
		return err
	}
	switch tool := display.Line(asked.Tool); {
	case decided.Granted != nil:
		say("Approved %s.\n%s", tool, describeNewGrant(*decided.Granted))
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

func describeNewGrant(grant approval.Grant) string {
	lasts := map[approval.Span]string{
		approval.ForScript: "until this run of the script ends", approval.ForSession: "until that agent leaves",
		approval.ForHour: "for an hour", approval.Always: "until you revoke it",
	}[grant.Span]
	if grant.Script != nil && grant.Span != approval.ForScript {
		lasts += ", and lapses if the script changes"
	}
	covers := describeCover(grant)
	if grant.Limits.String() == "" && grant.Label == "" {
		covers += " with any arguments"
	}
	return fmt.Sprintf("Granted %s to %s.\nThe grant lasts %s. To end it: vantage-mcp revoke %s", covers, display.Line(grant.Who()), lasts, grant.ID)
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
