package console

import (
	"cmp"
	"maps"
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
	// Who says whose calls it covers and where, and Limits with which arguments.
	Who    string `json:"who"`
	Limits string `json:"limits"`
	// Label and Tools are set if it is a grant that a card offered.
	Label string   `json:"label"`
	Tools []string `json:"tools"`
	// Moved is set if the source has another command or URL, or is gone. The grant then covers nothing.
	Moved bool `json:"moved"`
	// ForScript is set if it is one saved script's. Moved may then also mean that the script has changed.
	ForScript bool `json:"for_script"`
	// Lapsed counts the tools that have changed since, and Digest is that of their changes.
	Lapsed int    `json:"lapsed"`
	Digest string `json:"digest"`
	// Denied is set if the policy denies every tool that it covers. A grant only stands in for an approval.
	Denied bool `json:"denied"`
}

func (c *Console) grants() (views []grantView) {
	for _, grant := range c.Owner.Approvals.Grants() {
		_, src := c.Tools.Catalog.SnapshotWith(grant.Source)
		_, isProjects := catalog.SourceName(grant.Source) // such a source exists only while somebody works there
		changes := c.lapsed(grant)
		view := grantView{
			ID: grant.ID, Covers: grant.Covers, Span: grant.Span, Given: grant.Given, Who: grant.Who(), Limits: grant.Limits.String(), Label: grant.Label,
			Lapsed: len(changes), Digest: owner.Digest(changes),
		}
		if grant.Label != "" {
			view.Tools = slices.Sorted(maps.Keys(grant.Definitions))
		}
		view.Moved = grant.Moved || src == nil && !isProjects && !grant.IsOnSavedScripts() || src != nil && src.Info.Identity != grant.Identity
		view.ForScript = grant.Script != nil
		view.Denied = src != nil && deniesAll(c.accessOf(grant), grant, src)
		if grant.Span == approval.ForHour {
			view.Ends = grant.Given.Add(time.Hour)
		}
		views = append(views, view)
	}
	return views
}

// accessOf returns what the callers that a grant is for may do.
func (c *Console) accessOf(grant approval.Grant) *config.Access {
	caller := &catalog.Caller{Project: grant.Project}
	tokens, _ := c.Owner.Tokens.List() // if they cannot be read, no token calls at all
	for _, token := range tokens {
		if token.Name == grant.Principal {
			caller.Principal = token.Principal
		}
	}
	return c.Tools.Gate.AccessOf(caller)
}

func deniesAll(access *config.Access, grant approval.Grant, src *catalog.SourceTools) (denied bool) {
	for _, entry := range src.Entries {
		if grant.Definitions[entry.Name] == "" {
			continue
		}
		if denied = !policy.PlanFor(access, entry, cmp.Or(grant.Category, entry.Category)).MayRun(); !denied {
			break
		}
	}
	return denied
}

// lapsed lists the tools that have changed since they were granted. One that has changed back has no difference.
func (c *Console) lapsed(grant approval.Grant) (changes []owner.Change) {
	snapshot, src := c.Tools.Catalog.SnapshotWith(grant.Source)
	source, _ := catalog.SourceName(grant.Source)
	// A tool may have changed only in an agent's own process, which the snapshot does not show.
	unseen := map[string]string{}
	if src != nil && len(grant.Lapsed) > 0 {
		for _, change := range c.Owner.Definitions.Changes(src) {
			unseen[change.Tool] = change.Now
		}
	}
	for _, name := range grant.Lapsed {
		change := owner.Change{Tool: source + catalog.Separator + name, Before: grant.Definitions[name], Now: grant.Definitions[name]}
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
	grants := c.Owner.Approvals.Grants()
	var changes []owner.Change
	if _, src := c.Tools.Catalog.SnapshotWith(r.FormValue("source")); src != nil {
		changes = c.Owner.Definitions.Changes(src)
	} else if at := slices.IndexFunc(grants, func(grant approval.Grant) bool { return grant.ID == r.FormValue("grant") }); at >= 0 {
		changes = c.lapsed(grants[at])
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
