package owner

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/approval"
)

const (
	// maxQuestion is what a client's dialog can be trusted to show. A longer call is left to the console.
	maxQuestion = 4000
	questionKey = "vantage-approval-"

	// The choice is required and has no default, since some clients accept a form that asks nothing.
	form = `{"type":"object","required":["decision"],"properties":{` +
		`"decision":{"type":"string","title":"Decision","enum":["deny","approve"]},` +
		`"reason":{"type":"string","title":"If you deny it: a reason for the agent"}}}`
)

// AskInClient lets the user of a local stdio client decide on its call, by elicitation. It is the one
// decision without the passphrase, so the hub calls it only if the owner has turned that on.
// On a team's hub it asks nobody, since a role's approvers decide there. It returns when ctx ends.
func (s *Service) AskInClient(ctx context.Context, asked approval.Approval, source string, caller *catalog.Caller) {
	if s.Settings().Team != nil {
		return
	}
	if caller.Peer == nil || !caller.Connection.Local || len(asked.Arguments)+len(asked.Attachment)+len(asked.Script) > maxQuestion {
		return
	}
	message, ability := question(asked), gjson.GetBytes(caller.Peer.Capabilities(), "elicitation")
	if !ability.IsObject() || ability.Get("url").Exists() && !ability.Get("form").Exists() || len(message) > maxQuestion {
		return
	}
	params, _ := rawjson.Marshal(map[string]any{"message": message, "requestedSchema": jsontext.Value(form)})
	key := questionKey + asked.ID
	answers, err := caller.Peer.Ask(ctx, source, map[string]catalog.Question{key: {Method: "elicitation/create", Params: params}})
	if err != nil {
		return
	}
	// A dialog that was dismissed decides nothing. An error means that the call was decided elsewhere meanwhile.
	answer := gjson.ParseBytes(answers[key])
	switch action, decision := answer.Get("action").Str, answer.Get("content.decision").Str; {
	case action == "accept" && decision == "approve":
		s.Approvals.ApproveInClient(asked.ID) //nolint:errcheck // see above
	case action == "accept" && decision == "deny", action == "decline":
		s.Approvals.Deny(asked.ID, answer.Get("content.reason").Str, approval.ByOwner) //nolint:errcheck // see above
	}
}

// question indents the agent's text, which a client that shows Markdown then takes as code.
func question(asked approval.Approval) string {
	const margin = "    "
	text := fmt.Sprintf("Allow this call of %s (%s)?\n\n%s", display.Line(asked.Tool), asked.Category, display.Indented(display.JSON(asked.Arguments), margin))
	if asked.Attachment != "" {
		text += "\n\nIt uses this text:\n\n" + display.Indented(asked.Attachment, margin)
	}
	if asked.Script != "" {
		text += "\n\nIt comes from this script:\n\n" + display.Indented(asked.Script, margin)
	}
	return display.Text(text)
}
