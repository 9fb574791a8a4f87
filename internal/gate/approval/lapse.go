package approval

import (
	"slices"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
)

func (g *Grant) coversNothing() bool {
	return g.Moved || len(g.Lapsed) >= len(g.Definitions)
}

// lapseOn compares the grant with a source's current tools, marks those that have changed, and reports whether any had.
func (g *Grant) lapseOn(list catalog.ToolList) bool {
	if g.Moved || g.Source != list.Source || list.Person != "" && list.Person != g.Principal {
		return false
	}
	before, checked := len(g.Lapsed), map[string]bool{}
	for _, name := range g.Lapsed {
		checked[name] = true
	}
	for _, tool := range list.Tools {
		if granted, covered := g.Definitions[tool.Name]; covered && !checked[tool.Name] && granted != tool.Definition() {
			g.Lapsed = append(g.Lapsed, tool.Name)
		}
		checked[tool.Name] = true // of two tools with one name, the catalog uses the first
	}
	g.Moved = g.Identity != list.Identity
	return g.Moved || len(g.Lapsed) > before
}

// lapseChanged takes each tool whose definition has changed out of the grants, for good.
// A cached list is ignored, since it may be older than the grant.
func (q *Queue) lapseChanged(list catalog.ToolList) {
	if !list.Cached {
		q.lapse(func(grant *Grant) bool { return grant.lapseOn(list) })
	}
}

// LapseMoved ends, for good, the grants of the sources that were removed or have another command or URL.
// It is called when the sources have been set.
func (q *Queue) LapseMoved() {
	q.lapse(func(grant *Grant) bool {
		_, src := q.catalog.SnapshotWith(grant.Source)
		if _, isProjects := catalog.SourceName(grant.Source); isProjects && src == nil { // nobody works in its project at present
			return false
		}
		// An API has no identity until its description is loaded, which it then reports.
		if grant.Moved || grant.IsOnSavedScripts() || src != nil && slices.Contains([]string{"", grant.Identity}, src.Info.Identity) {
			return false
		}
		grant.Moved = true
		return true
	})
}

// LapseSource ends, for good, the grants of the source with that key.
func (q *Queue) LapseSource(key string) {
	q.lapse(func(grant *Grant) bool {
		lapses := grant.Source == key && !grant.Moved
		grant.Moved = grant.Moved || lapses
		return lapses
	})
}

// lapse gives each grant to mark, which reports whether it changed the grant.
func (q *Queue) lapse(mark func(*Grant) bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	defer q.grants.catchUp()
	for _, own := range q.grants.byPrincipal {
		for _, grant := range own {
			if mark(grant) {
				q.grants.noteUnsaved(grantChange{grant: grant})
				q.changed()
			}
		}
	}
}

// takeLapses adds what has lapsed in another copy of the grant, and reports whether any of that was new.
func (g *Grant) takeLapses(other *Grant) (changed bool) {
	for _, name := range other.Lapsed {
		if !slices.Contains(g.Lapsed, name) {
			g.Lapsed, changed = append(slices.Clip(g.Lapsed), name), true
		}
	}
	if other.Moved && !g.Moved {
		g.Moved, changed = true, true
	}
	return changed
}
