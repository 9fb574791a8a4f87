package approval

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/system/deadline"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// A Span is how long an approval lasts.
type Span string

const (
	Once       Span = "once"
	ForScript  Span = "script"  // for the rest of the script that made the call
	ForSession Span = "session" // until the source closes
	ForHour    Span = "hour"
	Always     Span = "always"
)

// A Grant is an approval that also covers later calls, by any agent, for as long as the tools stay as the owner saw them.
type Grant struct {
	ID     string    `json:"id"`
	Covers string    `json:"covers"` // SOURCE__TOOL, or SOURCE__*
	Span   Span      `json:"span"`
	Given  time.Time `json:"given"`
	Source string    `json:"source"`
	// Category is set if the grant is for one tool. A call whose arguments put it in another category still needs approval.
	Category catalog.Category `json:"category,omitzero"`
	// Identity and Definitions, by the tool's own name, are what must not have changed.
	Identity    string            `json:"identity,omitzero"`
	Definitions map[string]string `json:"definitions,omitzero"`
	// Lapsed names the tools that have changed since, and Moved is set once the source has had another
	// identity or was removed. Neither is undone when the change is.
	Lapsed []string `json:"lapsed,omitzero"`
	Moved  bool     `json:"moved,omitzero"`

	script        string
	src           *catalog.SourceTools
	caller        *catalog.Caller // whose process or session a session grant lasts for
	sessionsEnded int
	expiry        deadline.Deadline // of a grant for an hour
}

func (g *Grant) lasts() bool {
	switch g.Span {
	case ForSession:
		return g.src.ListingFor(g.caller).SessionsEnded == g.sessionsEnded
	case ForHour:
		return !g.expiry.Passed()
	}
	return true
}

func (g *Grant) covers(entry *catalog.Entry, call *catalog.Call) bool {
	listing := &entry.Source.Info
	switch {
	case g.Source != listing.Name || g.Identity != listing.Identity || !g.lasts(),
		g.Moved || slices.Contains(g.Lapsed, entry.Name),
		g.Category != "" && call.Category != g.Category && call.Category != entry.Category,
		g.Span == ForScript && (call.Caller.Script == nil || call.Caller.Script.ID != g.script),
		g.Span == ForSession && g.src.Source != entry.Source.Source:
		return false
	}
	return g.Definitions[entry.Name] == entry.Definition()
}

// A grantStore holds the grants, and saves those that outlive the hub. The mutex of Queue guards it.
type grantStore struct {
	path string
	list []*Grant
	// unsaved is set while the file lacks a lapse, because it could not be written.
	unsaved bool
}

// grantsFile holds the grants that outlive the hub.
type grantsFile struct {
	Version int      `json:"version"`
	Grants  []*Grant `json:"grants"`
}

func isPersistent(grant *Grant) bool {
	return grant != nil && (grant.Span == ForHour || grant.Span == Always)
}

func loadGrants(dir home.Dir) grantStore {
	loaded := grantStore{path: dir.Path("grants.json")}
	var file grantsFile
	if err := home.ReadJSON(loaded.path, 1, &file); err == nil {
		loaded.list = slices.DeleteFunc(file.Grants, func(grant *Grant) bool { return !isPersistent(grant) })
		for _, grant := range loaded.list {
			grant.expiry = deadline.At(grant.Given.Add(time.Hour), time.Hour)
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		slog.Warn("no grant holds, so the owner is asked again", "error", err)
	}
	return loaded
}

// replace saves a new list of grants and puts it in force. If it cannot be saved, nothing changes.
func (g *grantStore) replace(list []*Grant) error {
	list = slices.DeleteFunc(list, func(grant *Grant) bool { return !grant.lasts() })
	persistent := slices.DeleteFunc(slices.Clone(list), func(grant *Grant) bool { return !isPersistent(grant) })
	if err := home.WriteJSON(g.path, grantsFile{1, persistent}); err != nil {
		return fmt.Errorf("cannot save the grants: %w", err)
	}
	g.list, g.unsaved = list, false
	return nil
}

// saveEnded updates the file once a grant has lapsed or expired. Otherwise the next hub might honor the grant
// again, after the tool or the clock was changed back.
func (g *grantStore) saveEnded() {
	if !g.unsaved && !slices.ContainsFunc(g.list, func(grant *Grant) bool { return isPersistent(grant) && !grant.lasts() }) {
		return
	}
	if err := g.replace(slices.Clone(g.list)); err != nil {
		slog.Warn("a grant that has ended is still on file", "error", err)
	}
}

func (g *grantStore) covering(entry *catalog.Entry, call *catalog.Call) *Grant {
	defer g.saveEnded()
	for _, grant := range g.list {
		if grant.covers(entry, call) {
			return grant
		}
	}
	return nil
}

func (g *grantStore) add(p *pending, span Span, wholeSource bool) (*Grant, error) {
	src := p.entry.Source
	grant := &Grant{
		ID: catalog.NewID(), Covers: p.entry.Qualified, Span: span, Given: deadline.WallClock(), Category: p.Category,
		Source: src.Info.Name, Identity: src.Info.Identity, Definitions: map[string]string{p.entry.Name: p.entry.Definition()},
		src: src, caller: p.call.Caller, sessionsEnded: src.ListingFor(p.call.Caller).SessionsEnded, expiry: deadline.After(time.Hour),
	}
	switch span {
	case ForScript:
		if p.call.Caller.Script == nil {
			return nil, errors.New("this call is not part of a script; approve it once, or for a session, an hour or always")
		}
		grant.script = p.call.Caller.Script.ID
	case ForSession, ForHour, Always:
	default:
		return nil, fmt.Errorf("a grant lasts for a script, a session, an hour or always, not %q", span)
	}
	if wholeSource {
		grant.Covers, grant.Category = grant.Source+catalog.Separator+"*", ""
		for _, entry := range src.Entries {
			grant.Definitions[entry.Name] = entry.Definition()
		}
	}
	others := slices.DeleteFunc(slices.Clone(g.list), func(old *Grant) bool { return old.Covers == grant.Covers && old.coversNothing() })
	return grant, g.replace(append(others, grant))
}

// Grants lists the grants that still last.
func (q *Queue) Grants() []Grant {
	q.mu.Lock()
	defer q.mu.Unlock()
	defer q.grants.saveEnded()
	snapshot := q.catalog.Snapshot()
	listed := []Grant{}
	for _, grant := range q.grants.list {
		src := snapshot.Source(grant.Source)
		if grant.lasts() && (grant.Span != ForSession || src != nil && src.Source == grant.src.Source) {
			listed = append(listed, *grant)
		}
	}
	return listed
}

// Revoke ends a grant.
func (q *Queue) Revoke(id string) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	at := slices.IndexFunc(q.grants.list, func(grant *Grant) bool { return grant.ID == id })
	if at < 0 {
		return fmt.Errorf("no grant has the id %q; `vantage-mcp approvals` lists them", id)
	}
	covers := q.grants.list[at].Covers
	if err := q.grants.replace(slices.Delete(slices.Clone(q.grants.list), at, at+1)); err != nil {
		return err
	}
	q.audit.WriteLater(audit.Record{Event: audit.Revoked, ID: id, Tool: covers, By: "owner"})
	q.changed()
	return nil
}

// EndScript drops the grants of a script that has ended.
func (q *Queue) EndScript(id string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.grants.list = slices.DeleteFunc(q.grants.list, func(grant *Grant) bool { return grant.Span == ForScript && grant.script == id })
}
