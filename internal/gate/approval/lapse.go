package approval

import (
	"slices"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
)

func (g *Grant) coversNothing() bool { return g.Moved || len(g.Lapsed) >= len(g.Definitions) }

// lapseOn marks what the report shows to have changed since the grant was given, and reports whether anything had.
func (g *Grant) lapseOn(report catalog.ToolList) bool {
	if g.Moved || g.Source != report.Source {
		return false
	}
	before, checked := len(g.Lapsed), map[string]bool{}
	for _, name := range g.Lapsed {
		checked[name] = true
	}
	for _, tool := range report.Tools {
		if granted, covered := g.Definitions[tool.Name]; covered && !checked[tool.Name] && granted != tool.Definition() {
			g.Lapsed = append(g.Lapsed, tool.Name)
		}
		checked[tool.Name] = true // of two tools with one name, the catalog uses the first
	}
	g.Moved = g.Identity != report.Identity
	return g.Moved || len(g.Lapsed) > before
}

// lapseChanged ends, for good, what grants cover of the tools that a list shows to have changed.
// A cached list shows nothing, since a grant may have been given on a later one.
func (a *Queue) lapseChanged(report catalog.ToolList) {
	if !report.Cached {
		a.lapse(func(grant *Grant) bool { return grant.lapseOn(report) })
	}
}

// LapseMoved ends, for good, the grants of the sources that were removed or have another command or URL.
// It is called when the sources have been set.
func (a *Queue) LapseMoved() {
	snapshot := a.catalog.Snapshot()
	a.lapse(func(grant *Grant) bool {
		src := snapshot.Source(grant.Source)
		// An API has no identity until its description is loaded, which it then reports.
		if grant.Moved || src != nil && slices.Contains([]string{"", grant.Identity}, src.Info.Identity) {
			return false
		}
		grant.Moved = true
		return true
	})
}

// lapse gives each grant to mark, which reports whether it changed the grant.
func (a *Queue) lapse(mark func(*Grant) bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	defer a.grants.saveEndings()
	for _, grant := range a.grants.list {
		if mark(grant) {
			a.grants.unsaved = true
			a.changed()
		}
	}
}
