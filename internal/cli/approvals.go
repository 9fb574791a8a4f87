package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/approval"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
)

func (a *app) approvalsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "approvals",
		Short:   "List the calls that wait for you, and your grants",
		Example: "  vantage-mcp approvals",
		Args:    takes(0, 0),
	}
	asJSON := jsonFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		var waiting owner.Waiting
		if err := a.hub().Ask(command.Context(), socket.MethodApprovals, nil, &waiting); err != nil {
			return err
		}
		if *asJSON {
			waiting.Ended = nil
			return sayJSON(waiting)
		}
		if len(waiting.Pending) == 0 {
			say("No call is waiting.")
		}
		script := ""
		for _, asked := range waiting.Pending {
			if asked.Script == script { // the calls of one script show it once
				asked.Script, asked.RelatedScripts = "", nil
			}
			script = cmp.Or(asked.Script, script)
			say("%s", describeApproval(asked))
		}
		rows := [][]string{{"GRANT", "COVERS", "FOR", "WHOSE CALLS", "GIVEN", ""}}
		for _, grant := range waiting.Grants {
			rows = append(rows, []string{
				grant.ID, describeCover(grant), string(grant.Span), display.Line(grant.Who()), grant.Given.Local().Format(time.DateTime), describeLapse(grant),
			})
		}
		if len(rows) > 1 {
			sayTable(rows)
		}
		return nil
	}
	return command
}

func describeCover(grant approval.Grant) string {
	if narrowing := cmp.Or(grant.Limits.String(), grant.Label); narrowing != "" {
		return display.Line(grant.Tools() + " with " + narrowing)
	}
	return display.Line(grant.Tools())
}

// describeOffer shows the narrow grant for a call, or says why there is none.
func describeOffer(asked approval.Approval) string {
	offer := asked.Offer
	if offer == nil {
		return "  It cannot be narrowed to a folder, host or repository, as " + display.Line(asked.Unnarrowed) + "."
	}
	text := fmt.Sprintf("  Offered: %s. To grant that: vantage-mcp approve %.6s --for %s --offered\n    It covers %s.",
		display.Line(offer.Label), asked.ID, asked.Spans[0], display.Line(strings.Join(offer.Tools, ", ")))
	return strings.TrimRight(text+" "+display.Line(offer.Warning), " ")
}

func describeLapse(grant approval.Grant) string {
	switch {
	case grant.Moved && grant.Script != nil:
		return "lapsed, as the script, one that it calls, or the source was changed"
	case grant.Moved:
		return "lapsed, as the source was changed or removed"
	case len(grant.Lapsed) > 0:
		return "lapsed for " + display.Line(strings.Join(grant.Lapsed, ", ")) + ", which changed"
	}
	return ""
}

// describeApproval leaves nothing out, however long it is.
func describeApproval(asked approval.Approval) string {
	who := asked.Who()
	if asked.Project != "" {
		who += " in " + asked.Project
	}
	if asked.SavedScript != "" {
		who += ", through " + audit.WithAuthor(asked.SavedScript, asked.ScriptAuthor)
	}
	text := fmt.Sprintf("%s  %s  [%s]  from %s, %v left\n%s", asked.ID, display.Line(asked.Tool), asked.Category,
		display.Line(who), time.Until(asked.Expires).Round(time.Second), display.Indented(display.JSON(asked.Arguments), "    "))
	if asked.Warning != "" {
		text += "\n  " + display.Line(asked.Warning)
	}
	if asked.Attachment != "" {
		text += "\n  It uses this text:\n" + display.Indented(asked.Attachment, "    | ")
	}
	if asked.Behind > 0 {
		text += fmt.Sprintf("\n  %d more of this script's calls of the tool wait behind it; `approve --for script` and `deny --script` decide them all.", asked.Behind)
	}
	if asked.Script != "" {
		text += "\n  It comes from this script:\n" + display.Indented(asked.Script, "    | ")
	}
	for _, related := range asked.RelatedScripts {
		text += "\n  It also depends on " + related.Name + ":\n" + display.Indented(related.Code, "    | ")
	}
	if text += "\n" + describeOffer(asked); asked.SavedScript != "" {
		text += fmt.Sprintf("\n  To grant this tool to this saved script alone, until it changes: vantage-mcp approve %.6s --for always --script", asked.ID)
	}
	return text
}
