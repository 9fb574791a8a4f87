package gate

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/policy"
)

// A call of a saved script waits for memory's remote as a read of a note would. Searches and lists are
// mostly after other tools, so they wait only for a remote that is quick.
const (
	patienceToRun  = time.Minute
	patienceToList = 250 * time.Millisecond
)

// SavedScripts knows the saved scripts of each caller.
type SavedScripts interface {
	// Refresh reads the caller's scripts from memory. If that is being fetched, it first waits for at most patience.
	Refresh(ctx context.Context, caller *catalog.Caller, patience time.Duration) error
	// Of returns the caller's scripts as they were last read, or nil if there were none. It never blocks.
	Of(*catalog.Caller) catalog.ScriptSet
}

// beyondAuthor returns the outermost saved script behind a call whose author could not make that call unasked, or nil.
// Such a call waits for approval whatever its caller may do, or else the author would have the caller's rights.
func (g *Gate) beyondAuthor(entry *catalog.Entry, call *catalog.Call) *catalog.Script {
	for _, script := range call.Caller.Script.SavedChain() {
		if !script.Saved.IsForeignTo(call.Caller.Principal) {
			continue
		}
		role := script.Saved.Author.Role
		if role == "" || policy.PlanFor(g.settings().AccessOf(role), entry, call.Category).Decide(entry, call).Decision != config.Allow {
			return script
		}
	}
	return nil
}

// decideFor is [View.decide], which also takes the authors of saved scripts into account.
func (g *Gate) decideFor(view View, entry *catalog.Entry, call *catalog.Call) config.Decision {
	decision := view.decide(entry, call).Decision
	if decision == config.Allow && g.beyondAuthor(entry, call) != nil {
		return config.Confirm
	}
	return decision
}

// withSavedScripts adds the caller's saved scripts to a view.
func (g *Gate) withSavedScripts(view View) View {
	if g.Saved == nil {
		return view
	}
	if set := g.Saved.Of(view.caller); set != nil && view.WhyNoSavedScripts() == "" {
		return g.viewOf(view.snapshot.WithScripts(set), view.caller)
	}
	return view
}

// GlanceAtSavedScripts brings the caller's saved scripts up to date for a search or a list. If memory
// cannot be read they stay as they were, and status says what is wrong with it.
func (g *Gate) GlanceAtSavedScripts(ctx context.Context, caller *catalog.Caller) {
	_ = g.refreshSavedScripts(ctx, caller, patienceToList)
}

func (g *Gate) refreshSavedScripts(ctx context.Context, caller *catalog.Caller, patience time.Duration) error {
	if g.Saved == nil || g.View(caller).WhyNoSavedScripts() != "" {
		return nil
	}
	return g.Saved.Refresh(ctx, g.withCurrentName(caller), patience)
}

// WhyNoSavedScripts is empty if the caller may see and run saved scripts. They are notes that run
// as Python, so it must be free both to read notes and to use execute.
func (v View) WhyNoSavedScripts() string {
	switch read := v.snapshot.Named("memory__vant_get_memory"); {
	case read == nil || !v.Allows(read):
		return "the owner's policy does not let you read memory"
	case slices.ContainsFunc(v.access.Blocked, func(name string) bool { return strings.EqualFold(name, "execute") }):
		return "the owner has blocked execute"
	case slices.ContainsFunc(v.snapshot.Sources, func(src *catalog.SourceTools) bool {
		return src.Info.PartOf == "" && strings.EqualFold(src.Info.Name, catalog.SavedSource)
	}):
		return `a server or API has the name "saved", which their tools need; the owner can rename it in the config`
	}
	return ""
}
