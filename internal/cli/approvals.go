package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
	"github.com/vantage-mcp/vantage-mcp/internal/hubapi"
	"github.com/vantage-mcp/vantage-mcp/internal/owner"
	"github.com/vantage-mcp/vantage-mcp/internal/visible"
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
		if err := a.hub().Ask(command.Context(), hubapi.DoorApprovals, nil, &waiting); err != nil {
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
		for _, approval := range waiting.Pending {
			if approval.Script == script { // the calls of one script show it once
				approval.Script = ""
			}
			script = cmp.Or(approval.Script, script)
			say("%s", describeApproval(approval))
		}
		rows := [][]string{{"GRANT", "COVERS", "FOR", "GIVEN", ""}}
		for _, grant := range waiting.Grants {
			rows = append(rows, []string{grant.ID, grant.Covers, string(grant.Span), grant.Given.Local().Format(time.DateTime), describeLapse(grant)})
		}
		if len(rows) > 1 {
			sayTable(rows)
		}
		return nil
	}
	return command
}

func describeLapse(grant gate.Grant) string {
	switch {
	case grant.Moved:
		return "lapsed, as the source was changed or removed"
	case len(grant.Lapsed) > 0:
		return "lapsed for " + visible.Line(strings.Join(grant.Lapsed, ", ")) + ", which changed"
	}
	return ""
}

// describeApproval leaves nothing out, however long it is.
func describeApproval(approval gate.Approval) string {
	text := fmt.Sprintf("%s  %s  [%s]  from %s, %v left\n%s", approval.ID, visible.Line(approval.Tool), approval.Category,
		visible.Line(audit.Record{Agent: approval.Agent, Client: approval.Client}.Who()), time.Until(approval.Expires).Round(time.Second), visible.Indented(visible.JSON(approval.Arguments), "    "))
	if approval.Attachment != "" {
		text += "\n  It uses this text:\n" + visible.Indented(approval.Attachment, "    | ")
	}
	if approval.Behind > 0 {
		text += fmt.Sprintf("\n  %d more of this script's calls of the tool wait behind it; `approve --for script` and `deny --script` decide them all.", approval.Behind)
	}
	if approval.Script != "" {
		text += "\n  It comes from this script:\n" + visible.Indented(approval.Script, "    | ")
	}
	return text
}
