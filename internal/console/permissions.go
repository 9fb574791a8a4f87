package console

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
	"github.com/vantage-mcp/vantage-mcp/internal/owner"
)

// maxChanges is how many differences of one source are shown.
const maxChanges = 200

type grantView struct {
	ID     string    `json:"id"`
	Covers string    `json:"covers"`
	Span   gate.Span `json:"span"`
	Given  time.Time `json:"given"`
	Ends   time.Time `json:"ends,omitzero"`
	// Moved is set if the source has another command or URL, or is gone. The grant then covers nothing.
	Moved bool `json:"moved"`
	// Lapsed counts the tools that have changed since, and Digest is that of their changes.
	Lapsed int    `json:"lapsed"`
	Digest string `json:"digest"`
	// Denied is set if the policy denies every tool that it covers. A grant only stands in for an approval.
	Denied bool `json:"denied"`
}

func (c *Console) grants(snapshot *catalog.Snapshot) (views []grantView) {
	policy := &c.Surface.Settings().Policy
	for _, grant := range c.Desk.Approvals.Grants() {
		shelf, changes := snapshot.Shelf(grant.Source), lapsed(grant, snapshot)
		view := grantView{ID: grant.ID, Covers: grant.Covers, Span: grant.Span, Given: grant.Given, Lapsed: len(changes), Digest: digestOf(changes)}
		view.Moved = shelf == nil || shelf.Listed.Identity != grant.Identity
		view.Denied = shelf != nil && deniesAll(policy, grant, shelf)
		if grant.Span == gate.ForHour {
			view.Ends = grant.Given.Add(time.Hour)
		}
		views = append(views, view)
	}
	return views
}

func deniesAll(policy *config.Policy, grant gate.Grant, shelf *catalog.Shelf) (denied bool) {
	for _, entry := range shelf.Entries {
		if grant.Definitions[entry.Name] == "" {
			continue
		}
		if denied = gate.Decide(policy, entry, cmp.Or(grant.Category, entry.Category)) == config.Deny; !denied {
			break
		}
	}
	return denied
}

// digestOf differs whenever the changes do, so that the page knows when to load them again.
func digestOf(changes []owner.Change) string {
	digest := sha256.New()
	for _, change := range changes {
		fmt.Fprintf(digest, "%q%q", change.Before, change.Now)
	}
	return fmt.Sprintf("%.12x", digest.Sum(nil))
}

// lapsed lists the tools that are not as they were when they were granted.
func lapsed(grant gate.Grant, snapshot *catalog.Snapshot) (changes []owner.Change) {
	if shelf := snapshot.Shelf(grant.Source); shelf != nil {
		for _, entry := range shelf.Entries {
			if before := grant.Definitions[entry.Name]; before != "" && before != entry.Definition() {
				changes = append(changes, owner.Change{Tool: entry.Public, Before: before, Now: entry.Definition()})
			}
		}
	}
	return changes
}

// showChanges gives the differences in a source's tools since the owner last looked, or since a grant.
func (c *Console) showChanges(r request) (any, error) {
	snapshot, grants := c.Surface.Catalog.Snapshot(), c.Desk.Approvals.Grants()
	var changes []owner.Change
	if shelf := snapshot.Shelf(r.FormValue("source")); shelf != nil {
		changes = c.Desk.Definitions.Changes(shelf)
	} else if at := slices.IndexFunc(grants, func(grant gate.Grant) bool { return grant.ID == r.FormValue("grant") }); at >= 0 {
		changes = lapsed(grants[at], snapshot)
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
	return map[string]any{"changes": views, "total": len(changes), "digest": digestOf(changes)}, nil
}

// seenForm names the changes that the owner had on the page.
type seenForm struct {
	Source string `json:"source"`
	Digest string `json:"digest"`
}

func (c *Console) acceptChanges(seat *owner.Seat, form seenForm) (any, error) {
	shelf, err := c.shelf(form.Source)
	if err != nil {
		return nil, err
	}
	if digestOf(c.Desk.Definitions.Changes(shelf)) != form.Digest {
		return nil, fmt.Errorf("the tools of %s have changed again; look at the differences once more", form.Source)
	}
	return nil, seat.AcceptDefinitions(form.Source)
}

func revoke(seat *owner.Seat, id string) (any, error) { return nil, seat.Revoke(id) }
