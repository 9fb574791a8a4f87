package console

import (
	"cmp"
	"slices"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/approval"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/policy"
)

// maxChanges is how many differences of one source are shown.
const maxChanges = 200

type grantView struct {
	ID     string        `json:"id"`
	Covers string        `json:"covers"`
	Span   approval.Span `json:"span"`
	Given  time.Time     `json:"given"`
	Ends   time.Time     `json:"ends,omitzero"`
	// Moved is set if the source has another command or URL, or is gone. The grant then covers nothing.
	Moved bool `json:"moved"`
	// Lapsed counts the tools that have changed since, and Digest is that of their changes.
	Lapsed int    `json:"lapsed"`
	Digest string `json:"digest"`
	// Denied is set if the policy denies every tool that it covers. A grant only stands in for an approval.
	Denied bool `json:"denied"`
}

func (c *Console) grants(snapshot *catalog.Snapshot) (views []grantView) {
	rules := &c.Tools.Settings().Policy
	for _, grant := range c.Owner.Approvals.Grants() {
		src, changes := snapshot.Source(grant.Source), c.lapsed(grant, snapshot)
		view := grantView{ID: grant.ID, Covers: grant.Covers, Span: grant.Span, Given: grant.Given, Lapsed: len(changes), Digest: owner.Digest(changes)}
		view.Moved = grant.Moved || src == nil || src.Info.Identity != grant.Identity
		view.Denied = src != nil && deniesAll(rules, grant, src)
		if grant.Span == approval.ForHour {
			view.Ends = grant.Given.Add(time.Hour)
		}
		views = append(views, view)
	}
	return views
}

func deniesAll(rules *config.Policy, grant approval.Grant, src *catalog.SourceTools) (denied bool) {
	for _, entry := range src.Entries {
		if grant.Definitions[entry.Name] == "" {
			continue
		}
		if denied = policy.Decide(rules, entry, cmp.Or(grant.Category, entry.Category)) == config.Deny; !denied {
			break
		}
	}
	return denied
}

// lapsed lists the tools that have changed since they were granted. One that has changed back has no difference.
func (c *Console) lapsed(grant approval.Grant, snapshot *catalog.Snapshot) (changes []owner.Change) {
	// A tool may have changed only in an agent's own process, which the snapshot does not show.
	unseen := map[string]string{}
	if src := snapshot.Source(grant.Source); src != nil && len(grant.Lapsed) > 0 {
		for _, change := range c.Owner.Definitions.Changes(src) {
			unseen[change.Tool] = change.Now
		}
	}
	for _, name := range grant.Lapsed {
		change := owner.Change{Tool: grant.Source + catalog.Separator + name, Before: grant.Definitions[name], Now: grant.Definitions[name]}
		if entry := snapshot.Named(change.Tool); entry != nil {
			change.Tool, change.Now = entry.Public, entry.Definition()
		}
		change.Now = cmp.Or(unseen[change.Tool], change.Now)
		changes = append(changes, change)
	}
	return changes
}

// showChanges gives the differences in a source's tools since the owner last looked, or since a grant.
func (c *Console) showChanges(r request) (any, error) {
	snapshot, grants := c.Tools.Catalog.Snapshot(), c.Owner.Approvals.Grants()
	var changes []owner.Change
	if src := snapshot.Source(r.FormValue("source")); src != nil {
		changes = c.Owner.Definitions.Changes(src)
	} else if at := slices.IndexFunc(grants, func(grant approval.Grant) bool { return grant.ID == r.FormValue("grant") }); at >= 0 {
		changes = c.lapsed(grants[at], snapshot)
	}
	type changeView struct {
		Tool       string `json:"tool"`
		IsNew      bool   `json:"is_new"`
		Difference string `json:"difference"`
	}
	var views []changeView
	for _, change := range changes[:min(len(changes), maxChanges)] {
		views = append(views, changeView{change.Tool, change.Before == "", change.Difference()})
	}
	return map[string]any{"changes": views, "total": len(changes)}, nil
}

// seenForm names the changes that the owner had on the page.
type seenForm struct {
	Source string `json:"source"`
	Digest string `json:"digest"`
}

func (c *Console) acceptChanges(auth *owner.Authenticated, form seenForm) (any, error) {
	return nil, auth.AcceptChanges(form.Source, form.Digest)
}

func revoke(auth *owner.Authenticated, id string) (any, error) { return nil, auth.Revoke(id) }
