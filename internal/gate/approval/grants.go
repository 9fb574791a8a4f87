package approval

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/system/deadline"
)

// A Span is how long an approval lasts.
type Span string

const (
	Once       Span = "once"
	ForScript  Span = "script"  // for the rest of the script that made the call
	ForSession Span = "session" // for one agent, until it leaves or the source closes
	ForHour    Span = "hour"
	Always     Span = "always"
)

// unwatchedSession ends an unused session grant of a client that can leave unnoticed, as one over HTTP can.
const unwatchedSession = time.Hour

// A Grant is an approval that also covers later calls of one principal, for as long as the tools stay as the owner saw them.
type Grant struct {
	ID     string    `json:"id"`
	Covers string    `json:"covers"` // SOURCE__TOOL, or SOURCE__*
	Span   Span      `json:"span"`
	Given  time.Time `json:"given"`
	Source string    `json:"source"` // its key in the catalog
	// Principal is empty for the owner. Agent names the one agent, if the grant is for its session or its script.
	Principal string `json:"principal,omitzero"`
	Agent     string `json:"agent,omitzero"`
	// Role is the principal's when the grant was given. It does not follow a person into another, which may have other approvers.
	Role string `json:"role,omitzero"`
	// By is who gave it, as the log names them.
	By string `json:"by,omitzero"`
	// Project is where the grant holds, unless it does Everywhere. Nil stands for the callers outside any project.
	Project    *catalog.Project `json:"project,omitzero"`
	Everywhere bool             `json:"everywhere,omitzero"`
	Limits     Limits           `json:"limits,omitzero"`
	// Script, if set, is the one saved script whose calls the grant covers.
	Script *ScriptLimit `json:"saved_script,omitzero"`
	// Label and OfferedTools are those of the Offer, if the grant came from one.
	Label        string   `json:"label,omitzero"`
	OfferedTools []string `json:"offered_tools,omitzero"`
	// Category is set if the grant is for one tool. A call whose arguments put it in another category still needs approval.
	Category catalog.Category `json:"category,omitzero"`
	// Identity and Definitions, by the tool's own name, are what must not have changed.
	Identity    string            `json:"identity,omitzero"`
	Definitions map[string]string `json:"definitions,omitzero"`
	// Lapsed names the tools that have changed since, and Moved is set once the source has had another
	// identity or was removed, or the Script has changed. Neither is undone when the change is.
	Lapsed []string `json:"lapsed,omitzero"`
	Moved  bool     `json:"moved,omitzero"`

	script        string
	src           *catalog.SourceTools
	caller        *catalog.Caller // whose process or session a session grant lasts for
	sessionsEnded int
	expiry        deadline.Deadline // of a grant for an hour, or for a session whose end may not be seen
	// scope is that of a source's own offer, and tiedTo the first name that it gave.
	scope  func(*catalog.Call) string
	tiedTo string
}

// Who says whose calls the grant covers, and where.
func (g *Grant) Who() string {
	who := "your agents"
	if (catalog.Principal{Name: g.Principal}).IsPerson() {
		who = "the agents of " + g.Principal
	} else if g.Principal != "" {
		who = "the token " + g.Principal
	}
	if who = cmp.Or(g.Agent, who); g.Script != nil {
		who = fmt.Sprintf("%s, run by %s", g.Script, who)
	}
	switch {
	case catalog.Principal{Name: g.By}.IsPerson(): // it was given on a team's hub, which has no projects
		return who
	case g.Everywhere:
		return who + ", everywhere"
	case g.Project == nil:
		return who + ", outside projects"
	}
	return fmt.Sprintf("%s, in %s (%s)", who, g.Project.Name, g.Project.Root)
}

// Tools says which tools the grant covers. For one that came from an offer, the pattern in Covers would overstate that.
func (g *Grant) Tools() string {
	if len(g.OfferedTools) > 1 {
		source, _ := catalog.SourceName(g.Source)
		return fmt.Sprintf("%d tools of %s", len(g.OfferedTools), source)
	}
	return g.Covers
}

// IsOnSavedScripts reports whether the tools that the grant covers are saved scripts, which only a caller's own view of the catalog has.
func (g *Grant) IsOnSavedScripts() bool {
	return g.Source == catalog.SavedSource && g.Identity == catalog.SavedSource
}

// Reach says which calls of its tools the grant covers, whose, and where.
func (g *Grant) Reach() string { return strings.TrimPrefix(g.Limits.String()+"; "+g.Who(), "; ") }

// IsSelfGiven reports whether a person of a team gave the grant to their own agents. It holds only while their role lets them approve their own calls.
func (g *Grant) IsSelfGiven() bool { return g.Principal != "" && g.By == g.Principal }

func (g *Grant) lasts() bool {
	switch g.Span {
	case ForSession:
		connection := g.caller.Connection
		hasLeft := connection.Life != nil && connection.Life.Err() != nil || !connection.DetectsDisconnect && g.expiry.Passed()
		return !hasLeft && (g.scope != nil || sessionsEnded(g.src, g.caller) == g.sessionsEnded)
	case ForHour:
		return !g.expiry.Passed()
	}
	return true
}

func (g *Grant) covers(r *request) bool {
	entry, call := r.entry, r.call
	switch {
	case g.Source != entry.Source.Key() || g.Identity != entry.Source.Info.Identity || !g.isFor(call.Caller) || !g.lasts(),
		g.Moved || slices.Contains(g.Lapsed, entry.Name) || g.Definitions[entry.Name] != entry.Definition(),
		g.Category != "" && call.Category != g.Category && call.Category != entry.Category,
		g.IsSelfGiven() && !r.approvesOwn,
		r.beyondAuthor != nil && !g.Script.includes(r.beyondAuthor, call.Caller.Script),
		g.Span == ForSession && g.src.Source != entry.Source.Source,
		(g.Category == "" || g.Label != "") && r.givesUpWork():
		return false
	case g.scope != nil:
		if g.tiedTo != "" && g.tiedTo != g.scope(call) {
			return false
		}
	case g.Label != "" && (r.drasticArgument() != "" || len(g.Limits.Where) > 0 && g.Limits.Folder == "" && r.namesLocalFile()):
		return false
	}
	return g.Limits.admit(r)
}

func (g *Grant) isFor(caller *catalog.Caller) bool {
	switch {
	case g.Principal != caller.Principal.Name, g.Role != "" && g.Role != caller.Principal.Role, g.Script != nil && !g.Script.admits(caller.Script):
		return false
	case g.Span == ForScript:
		return caller.Script != nil && caller.Script.Root().ID == g.script
	case g.Span == ForSession:
		return isDistinct(caller) && caller.Agent == g.caller.Agent && caller.ClientKey() == g.caller.ClientKey()
	case g.Everywhere:
		return true
	case g.Project == nil || caller.Project == nil:
		return g.Project == caller.Project
	}
	return g.Project.ID == caller.Project.ID
}

// use records that the grant has let a call run.
func (g *Grant) use(r *request) {
	if g.Span == ForSession {
		g.expiry = deadline.After(unwatchedSession)
	}
	if g.scope != nil && g.tiedTo == "" {
		g.tiedTo = g.scope(r.call)
	}
}

// Covering returns the grant that would let a call run, if there is one. It changes nothing.
func (q *Queue) Covering(entry *catalog.Entry, call *catalog.Call) (Grant, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if grant := q.grants.covering(q.requestFor(entry, call)); grant != nil {
		return *grant, true
	}
	return Grant{}, false
}

// Grants lists the grants that still last.
func (q *Queue) Grants() []Grant {
	q.mu.Lock()
	defer q.mu.Unlock()
	for principal := range q.grants.byPrincipal {
		q.grants.drop(principal, hasEnded)
	}
	listed := []Grant{}
	for _, grant := range q.grants.all() {
		src := grant.src
		if grant.Span == ForSession && !grant.IsOnSavedScripts() {
			src = q.catalog.SnapshotIn(grant.Project).Source(src.Info.Name)
		}
		if grant.Span != ForSession || src != nil && src.Source == grant.src.Source {
			listed = append(listed, *grant)
		}
	}
	return listed
}

// Revoke ends a grant, on every replica.
func (q *Queue) Revoke(id, by string) (err error) {
	if q.locked(func() { err = q.revoke(id, by) }); err == nil {
		q.grants.keeper.spread()
	}
	return err
}

func (q *Queue) revoke(id, by string) error {
	all := q.grants.all()
	at := slices.IndexFunc(all, func(grant *Grant) bool { return grant.ID == id })
	if at < 0 {
		return fmt.Errorf("no grant has the id %q; `vantage-mcp approvals` lists them", id)
	}
	grant := all[at]
	if err := q.grants.revoke(grant); err != nil {
		return err
	}
	q.audit.WriteLater(audit.Record{Event: audit.Revoked, ID: id, Tool: grant.Covers, Principal: grant.Principal, Role: grant.Role, By: by})
	q.changed()
	return nil
}

// EndScript drops the grants of the caller's script, which has ended.
func (q *Queue) EndScript(caller *catalog.Caller) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.grants.drop(caller.Principal.Name, func(grant *Grant) bool { return grant.Span == ForScript && grant.script == caller.Script.ID })
}
