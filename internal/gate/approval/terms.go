package approval

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config/where"
	"github.com/vantage-mcp/vantage-mcp/internal/system/deadline"
)

// Terms say what an approval grants beyond its own call. By default that is the call's tool, to its principal, in its project.
type Terms struct {
	Span Span `json:"span,omitzero"` // empty means Once
	// Offered takes the call's Offer, and WholeSource every tool of its source.
	Offered     bool `json:"offered,omitzero"`
	WholeSource bool `json:"whole_source,omitzero"`
	// Where narrows the grant to calls whose arguments match.
	Where map[string]string `json:"where,omitempty"`
	// Everywhere widens it to all of the principal's projects.
	Everywhere bool `json:"everywhere,omitzero"`
	// SavedScript gives it to the saved script that made the call, alone. Without Where, it is narrowed as the call's Offer is.
	SavedScript bool `json:"saved_script,omitzero"`
}

// Grants reports whether the terms ask for more than to run one call.
func (t Terms) Grants() bool {
	return t.Span != "" && t.Span != Once || t.Offered || t.WholeSource || t.Everywhere || t.SavedScript || len(t.Where) > 0
}

var errNotDistinct = errors.New("this caller cannot be told apart from others, so it has no session of its own")

// isDistinct is false for the command line, and for clients that give no id.
func isDistinct(caller *catalog.Caller) bool {
	return !caller.Connection.Anonymous && (caller.Connection.ID != "" || !caller.Connection.Local)
}

// spansFor lists the spans for which a call can be granted, the shortest first.
func spansFor(caller *catalog.Caller) (spans []Span) {
	if caller.Script != nil {
		spans = append(spans, ForScript)
	}
	if isDistinct(caller) {
		spans = append(spans, ForSession)
	}
	return append(spans, ForHour, Always)
}

// Check says why a call cannot be approved on these terms, as far as that can be told without the hub.
func (t Terms) Check(asked Approval) error {
	switch {
	case !t.Grants():
		return nil
	case !slices.Contains([]Span{ForScript, ForSession, ForHour, Always}, t.Span):
		return fmt.Errorf("a grant lasts for a script, a session, an hour or always, not %q; say which with --for", t.Span)
	case t.Span == ForScript && !slices.Contains(asked.Spans, ForScript):
		return errors.New("this call is not part of a script; approve it once, or for a session, an hour or always")
	case t.Span == ForSession && !slices.Contains(asked.Spans, ForSession):
		return fmt.Errorf("%w; approve the call once, or for an hour or always", errNotDistinct)
	case t.Everywhere && (t.Span == ForScript || t.Span == ForSession):
		return errors.New("a script or an agent works in one project, so --everywhere goes with --for hour or always")
	case t.SavedScript && asked.SavedScript == "":
		return errors.New("this call does not come from a saved script; `--for script` grants its tool for the rest of any script")
	case t.SavedScript && t.WholeSource:
		return errors.New("a saved script is granted the tools that it calls, and not a whole source")
	case t.Offered && t.WholeSource:
		return errors.New("choose either the offered grant or the whole source")
	case t.Offered && asked.Offer == nil:
		return fmt.Errorf("no grant is offered for this call, as %s; approve it once, or grant its tool", asked.Unnarrowed)
	case t.Offered && asked.Offer.SessionOnly && t.Span != ForSession && t.Span != ForScript:
		return errors.New("the offered grant is for one agent, so it goes with --for session")
	}
	_, err := where.Parse(t.Where)
	return err
}

// newGrant returns the grant that the terms give for a waiting call.
func (q *Queue) newGrant(p *pending, terms Terms, by string) (*Grant, error) {
	if err := terms.Check(p.Approval); err != nil {
		return nil, err
	}
	src, caller := p.entry.Source, p.call.Caller
	grant := &Grant{
		ID: catalog.NewID(), Covers: p.entry.Qualified, Span: terms.Span, Given: deadline.WallClock(), Category: p.Category,
		Source: src.Key(), Identity: src.Info.Identity, Definitions: map[string]string{p.entry.Name: p.entry.Definition()},
		Principal: caller.Principal.Name, Role: caller.Principal.Role, By: by, Everywhere: terms.Everywhere, Limits: Limits{Where: where.Pin(terms.Where)},
		src: src, caller: caller, sessionsEnded: sessionsEnded(src, caller), expiry: deadline.After(time.Hour),
	}
	if !terms.Everywhere {
		grant.Project = caller.Project
	}
	switch terms.Span {
	case ForScript:
		grant.script, grant.Agent = caller.Script.Root().ID, p.Who()
	case ForSession:
		grant.Agent = p.Who()
	}
	if !grant.Limits.admit(q.requestFor(p.entry, p.call)) {
		return nil, fmt.Errorf("this call itself does not match %s, so nothing was approved; a pattern never matches a missing argument, "+
			"a relative path, or through a wildcard a name such as .git", where.Describe(terms.Where))
	}
	if terms.Offered {
		grant.takeOffer(p.Offer, p.call)
	} else if terms.SavedScript && len(terms.Where) == 0 {
		grant.narrowAsOffered(p.Offer, p.call)
	}
	// A card shows a saved script and not the script that called it, so the rest of the run is granted only to that code.
	if terms.SavedScript || terms.Span == ForScript {
		grant.Script = p.scriptLimit
	}
	for _, entry := range src.Entries {
		if terms.WholeSource || terms.Offered && slices.Contains(p.Offer.Tools, entry.Name) {
			grant.Definitions[entry.Name] = entry.Definition()
		}
	}
	if terms.WholeSource || len(grant.Definitions) > 1 {
		grant.Covers, grant.Category = src.Info.Name+catalog.Separator+"*", ""
	}
	return grant, nil
}

func (g *Grant) takeOffer(offer *Offer, call *catalog.Call) {
	maps.Copy(g.Limits.Where, offer.Limits.Where)
	g.OfferedTools = offer.Tools
	g.Label, g.Limits.Folder, g.Limits.Site, g.scope = offer.Label, offer.Limits.Folder, offer.Limits.Site, offer.scope
	if g.scope != nil {
		g.tiedTo = g.scope(call)
	}
}
