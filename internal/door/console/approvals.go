package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/approval"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
)

const (
	// Past these, a value is shown as JSON, and then without indents, which would outgrow it.
	maxFields, maxFieldDepth = 200, 4
	maxIndented              = 256 << 10
)

// An approvalView has the arguments as text, as a browser would round large numbers.
type approvalView struct {
	approval.Approval
	// Left is in milliseconds, as the browser may be on a machine with another clock.
	Left   int64   `json:"left"`
	Fields []field `json:"fields"`
	Who    string  `json:"who"`
	// Difference is set if the tool is not as the owner knew it.
	Difference string `json:"difference"`
	// Approvers and Link are set if the viewer may not approve the call, and so must pass it on.
	Approvers string `json:"approvers,omitzero"`
	Link      string `json:"link,omitzero"`
	// Ended is all that there is of a call that no longer waits.
	Ended string `json:"ended,omitzero"`
}

// A field is one argument, or one part of an argument that holds long text.
type field struct {
	Name   string `json:"name"`
	Value  string `json:"value"`
	IsText bool   `json:"is_text"` // otherwise it is JSON
}

func (c *Console) showApproval(r request) (any, error) {
	view, err := c.ask.card.do(r, r.PathValue("id"), r.PathValue("id"))
	if view.Ended != "" {
		return map[string]string{"ended": view.Ended}, nil
	}
	return view, err
}

func (c *Console) cardHere(auth *owner.Authenticated, id string) (approvalView, error) {
	rights := auth.Rights()
	found := slices.DeleteFunc(approval.Pick(c.Owner.Approvals.Pending(), id), func(asked approval.Approval) bool { return !rights.Sees(asked.Principal, asked.Role) })
	if len(found) != 1 {
		gone := "This call no longer waits. Activity shows what became of it."
		if !auth.IsAdmin() {
			gone = "This call no longer waits, or is not one that you may see."
		}
		ending, _ := approval.LastEnding(auth.Endings(), id)
		return approvalView{Ended: cmp.Or(ending.Why, gone)}, nil
	}
	asked := found[0]
	view := approvalView{Approval: asked, Left: time.Until(asked.Expires).Milliseconds()}
	view.Who = asked.Who()
	if !rights.MayApprove(asked.Principal, asked.Role) {
		view.Approvers = owner.WhoApproves(c.Tools.Settings(), catalog.Principal{Name: asked.Principal, Role: asked.Role})
		view.Link = asked.Link(c.Tools.Console())
	}
	view.Fields, view.Arguments = appendFields(nil, "", gjson.ParseBytes(asked.Arguments), 0), nil
	snapshot, _ := c.Tools.Catalog.SnapshotWith(asked.SourceKey)
	if entry := snapshot.Named(asked.Tool); entry != nil {
		changes := c.Owner.Definitions.Changes(entry.Source)
		if at := slices.IndexFunc(changes, func(change owner.Change) bool { return change.Tool == entry.Public }); at >= 0 {
			view.Difference = changes[at].Difference()
		}
	}
	return view, nil
}

// appendFields takes a value apart only as far as it must to show text of many lines as such.
func appendFields(fields []field, name string, value gjson.Result, depth int) []field {
	switch {
	case value.Type == gjson.String:
		return append(fields, field{name, value.Str, true})
	case depth < maxFieldDepth && (depth == 0 || strings.Contains(value.Raw, `\n`)) && hasAtMost(value, maxFields-len(fields)):
		for key, child := range value.ForEach {
			fields = appendFields(fields, memberName(name, key), child, depth+1)
		}
		return fields
	}
	text := jsontext.Value(value.Raw)
	if text.Compact() == nil && len(text) > 60 && len(text) < maxIndented { // one that fails is shown as it is
		text.Indent(jsontext.WithIndent("  ")) //nolint:errcheck // as above
	}
	return append(fields, field{cmp.Or(name, "all arguments"), string(text), false})
}

func hasAtMost(container gjson.Result, members int) bool {
	for range container.ForEach {
		if members--; members < 0 {
			return false
		}
	}
	return true
}

// memberName quotes a name that could pass for the path of another value.
func memberName(parent string, key gjson.Result) string {
	switch {
	case key.Type == gjson.Number:
		return fmt.Sprintf("%s[%d]", parent, key.Int())
	case key.Str == "" || strings.ContainsAny(key.Str, ".[]\" \t\n"):
		return parent + "[" + key.Raw + "]"
	}
	return strings.TrimPrefix(parent+"."+key.Str, ".")
}

func (c *Console) decide(r request) (any, error) {
	decision, err := bodyOf[owner.Decision](r)
	if err != nil {
		return nil, err
	}
	return c.ask.decide.do(r, decision.ID, decision)
}

func decideHere(auth *owner.Authenticated, decision owner.Decision) (done struct{}, err error) {
	_, err = auth.Decide(decision)
	return done, err
}
