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

// A Grant turns confirm into allow, for every agent, for tools that are still as the owner saw them.
type Grant struct {
	ID     string    `json:"id"`
	Covers string    `json:"covers"` // SOURCE__TOOL, or SOURCE__*
	Span   Span      `json:"span"`
	Given  time.Time `json:"given"`
	Source string    `json:"source"`
	// Category is set for one tool. Its calls of another, raised category are still confirmed.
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
	begun         time.Time // Given, by the clock that cannot be set
	expired       bool
}

func (g *Grant) lasts() bool {
	switch g.Span {
	case ForSession:
		return g.src.ListingFor(g.caller).SessionsEnded == g.sessionsEnded
	case ForHour:
		// One clock can be set back, and the other stands still during sleep. Neither may prolong or revive it.
		age := time.Since(g.Given)
		g.expired = g.expired || age < 0 || max(age, time.Since(g.begun)) >= time.Hour
		return !g.expired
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

// grants are guarded by the mutex of Queue.
type grants struct {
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

func isStanding(grant *Grant) bool {
	return grant != nil && (grant.Span == ForHour || grant.Span == Always)
}

func loadGrants(dir home.Dir) grants {
	loaded := grants{path: dir.Path("grants.json")}
	var file grantsFile
	if err := home.ReadJSON(loaded.path, 1, &file); err == nil {
		loaded.list = slices.DeleteFunc(file.Grants, func(grant *Grant) bool { return !isStanding(grant) })
		for _, grant := range loaded.list {
			grant.begun = time.Now().Add(-time.Since(grant.Given))
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		slog.Warn("no grant holds, so the owner is asked again", "error", err)
	}
	return loaded
}

// replace changes nothing unless the list could be saved.
func (g *grants) replace(list []*Grant) error {
	list = slices.DeleteFunc(list, func(grant *Grant) bool { return !grant.lasts() })
	standing := slices.DeleteFunc(slices.Clone(list), func(grant *Grant) bool { return !isStanding(grant) })
	if err := home.WriteJSON(g.path, grantsFile{1, standing}); err != nil {
		return fmt.Errorf("cannot save the grants: %w", err)
	}
	g.list, g.unsaved = list, false
	return nil
}

// saveEndings brings the file up to date with the grants that were seen to lapse or expire. The next hub could not tell.
func (g *grants) saveEndings() {
	if !g.unsaved && !slices.ContainsFunc(g.list, func(grant *Grant) bool { return grant.expired }) {
		return
	}
	if err := g.replace(slices.Clone(g.list)); err != nil {
		slog.Warn("a grant that has ended is still on file", "error", err)
	}
}

func (g *grants) covering(entry *catalog.Entry, call *catalog.Call) *Grant {
	defer g.saveEndings()
	for _, grant := range g.list {
		if grant.covers(entry, call) {
			return grant
		}
	}
	return nil
}

func (g *grants) add(p *pending, span Span, wholeSource bool) (*Grant, error) {
	src := p.entry.Source
	grant := &Grant{
		ID: catalog.NewID(), Covers: p.entry.Qualified, Span: span, Given: time.Now().Round(0), Category: p.Category,
		Source: src.Info.Name, Identity: src.Info.Identity, Definitions: map[string]string{p.entry.Name: p.entry.Definition()},
		src: src, caller: p.call.Caller, sessionsEnded: src.ListingFor(p.call.Caller).SessionsEnded, begun: time.Now(),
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
func (a *Queue) Grants() []Grant {
	a.mu.Lock()
	defer a.mu.Unlock()
	defer a.grants.saveEndings()
	snapshot := a.catalog.Snapshot()
	listed := []Grant{}
	for _, grant := range a.grants.list {
		src := snapshot.Source(grant.Source)
		if grant.lasts() && (grant.Span != ForSession || src != nil && src.Source == grant.src.Source) {
			listed = append(listed, *grant)
		}
	}
	return listed
}

// Revoke ends a grant.
func (a *Queue) Revoke(id string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	at := slices.IndexFunc(a.grants.list, func(grant *Grant) bool { return grant.ID == id })
	if at < 0 {
		return fmt.Errorf("no grant has the id %q; `vantage-mcp approvals` lists them", id)
	}
	covers := a.grants.list[at].Covers
	if err := a.grants.replace(slices.Delete(slices.Clone(a.grants.list), at, at+1)); err != nil {
		return err
	}
	a.audit.WriteLater(audit.Record{Event: audit.Revoked, ID: id, Tool: covers, By: "owner"})
	a.changed()
	return nil
}

// EndScript drops the grants of a script that has ended.
func (a *Queue) EndScript(id string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.grants.list = slices.DeleteFunc(a.grants.list, func(grant *Grant) bool { return grant.Span == ForScript && grant.script == id })
}
