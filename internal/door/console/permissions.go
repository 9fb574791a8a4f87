package console

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/approval"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/policy"
)

// These are how many differences of one source, and how many of a team's grants, are shown.
const maxChanges, maxGrants = 200, 200

type grantView struct {
	ID     string        `json:"id"`
	Covers string        `json:"covers"`
	Span   approval.Span `json:"span"`
	Given  time.Time     `json:"given"`
	Ends   time.Time     `json:"ends,omitzero"`
	// Who says whose calls it covers and where, and Limits with which arguments.
	Who    string `json:"who"`
	Limits string `json:"limits"`
	// By is set if a person of a team gave it.
	By string `json:"by,omitzero"`
	// Overruled is set if they gave it to themselves, which their role no longer allows.
	Overruled bool `json:"overruled,omitzero"`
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

func (c *Console) viewGrants(grants []approval.Grant) (views []grantView) {
	for _, grant := range grants {
		_, src := c.Tools.Catalog.SnapshotWith(grant.Source)
		_, isProjects := catalog.SourceName(grant.Source) // such a source exists only while somebody works there
		changes := c.lapsed(grant)
		view := grantView{
			ID: grant.ID, Covers: grant.Covers, Span: grant.Span, Given: grant.Given, Who: grant.Who(), Limits: grant.Limits.String(), Label: grant.Label,
			Lapsed: len(changes), Digest: owner.Digest(changes),
		}
		if grant.By != approval.ByOwner {
			view.By, view.Overruled = grant.By, grant.IsSelfGiven() && !c.accessOf(grant).ApprovesOwn()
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
	return c.Tools.Gate.AccessOf(&catalog.Caller{Project: grant.Project, Principal: catalog.Principal{Name: grant.Principal, Role: grant.Role}})
}

// isStored is false for the grants that only one replica of a team's hub has.
func isStored(grant approval.Grant) bool {
	return grant.Span == approval.ForHour || grant.Span == approval.Always
}

func (c *Console) unstoredGrants(viewer owner.Viewer) []grantView {
	return c.viewGrants(slices.DeleteFunc(c.Owner.As(viewer).Grants(), isStored))
}

// showGrants gives the newest of a team's grants that the viewer may see, and whose holder or tool has the query in its name.
func (c *Console) showGrants(r request) (any, error) {
	query := strings.ToLower(strings.TrimSpace(r.FormValue("query")))
	lacksQuery := func(who, covers string) bool { return !strings.Contains(strings.ToLower(who+" "+covers), query) }
	stored := slices.DeleteFunc(r.auth.Grants(), func(grant approval.Grant) bool { return !isStored(grant) || lacksQuery(grant.Who(), grant.Covers) })
	slices.SortStableFunc(stored, func(a, b approval.Grant) int { return b.Given.Compare(a.Given) })
	views, total := c.viewGrants(stored[:min(len(stored), maxGrants)]), len(stored)
	for _, more := range askAnswering(r.Context(), c, c.ask.grants, r.auth.Viewer) {
		more = slices.DeleteFunc(more, func(view grantView) bool { return lacksQuery(view.Who, view.Covers) })
		views, total = append(views, more...), total+len(more)
	}
	slices.SortStableFunc(views, func(a, b grantView) int { return b.Given.Compare(a.Given) })
	return map[string]any{"grants": views[:min(len(views), maxGrants)], "total": total}, nil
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
		if c.Tools.Settings().Servers[source].Login == config.EachLogin { // the latest definition may be another person's
			change.Now = "The server has since given this person another definition.\n"
		}
		changes = append(changes, change)
	}
	return changes
}

// showChanges gives the differences in a source's tools since the owner last looked, or since a grant.
func (c *Console) showChanges(r request) (any, error) {
	grants := r.auth.Grants()
	var changes []owner.Change
	if _, src := c.Tools.Catalog.SnapshotWith(r.FormValue("source")); src != nil && r.auth.IsAdmin() {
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

func (c *Console) revoke(r request) (any, error) {
	id, err := bodyOf[string](r)
	if err != nil {
		return nil, err
	}
	return c.ask.revoke.do(r, id, id)
}

func revokeHere(auth *owner.Authenticated, id string) (done struct{}, err error) {
	return done, auth.Revoke(id)
}
