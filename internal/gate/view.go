package gate

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/config/where"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/policy"
)

// bareNameTimeout is how long a name without its source waits for the sources that might have it too.
const bareNameTimeout = 10 * time.Second

// A decisionTable caches what one access decides on each tool of one snapshot.
type decisionTable struct {
	snapshot *catalog.Snapshot
	access   *config.Access
	plans    []policy.Plan // by Entry.Index
	denied   []bool        // by Entry.Index too, for the search index
	// Lists is where the lists of tools that are made from this table are cached, so that they end with it.
	Lists sync.Map
}

// A View is the catalog as one caller may see it. Everything that is shown to an agent comes from one.
type View struct {
	*decisionTable
	caller *catalog.Caller
}

// decisionTables holds the tables of one snapshot under one config, by *config.Access.
type decisionTables struct {
	config   *config.Config
	byAccess sync.Map
}

// AccessOf returns what the caller may do, by its role and its project. It is the same pointer until that changes.
func (g *Gate) AccessOf(caller *catalog.Caller) *config.Access {
	if trust := g.Projects.TrustOf(caller.Project); trust != nil && caller.Principal.IsOwner() {
		return trust.File.AccessOver(g.settings())
	}
	return g.settings().AccessOf(caller.Principal.Role)
}

// withCurrentName returns the caller, or a copy of it if the owner has given its project another name since it connected.
func (g *Gate) withCurrentName(caller *catalog.Caller) *catalog.Caller {
	if current := g.Projects.Renamed(caller.Project); current != caller.Project {
		caller = new(*caller)
		caller.Project = current
	}
	return caller
}

// View returns the caller's view as of now.
func (g *Gate) View(caller *catalog.Caller) View {
	return g.withSavedScripts(g.viewOf(g.catalog.SnapshotIn(caller.Project).For(caller), caller))
}

func (g *Gate) viewOf(snapshot *catalog.Snapshot, caller *catalog.Caller) View {
	settings, access := g.settings(), g.AccessOf(caller)
	tables, _ := snapshot.Derived.Load().(*decisionTables)
	if tables == nil || tables.config != settings {
		tables = &decisionTables{config: settings}
		snapshot.Derived.Store(tables)
	}
	table, known := tables.byAccess.Load(access)
	if !known {
		table, _ = tables.byAccess.LoadOrStore(access, newDecisionTable(snapshot, access))
	}
	return View{table.(*decisionTable), caller}
}

func newDecisionTable(snapshot *catalog.Snapshot, access *config.Access) *decisionTable {
	table := &decisionTable{snapshot: snapshot, access: access, plans: make([]policy.Plan, len(snapshot.Entries)), denied: make([]bool, len(snapshot.Entries))}
	for i, entry := range snapshot.Entries {
		table.plans[i] = policy.PlanFor(access, entry, entry.Category)
		table.denied[i] = !table.plans[i].MayRun()
	}
	return table
}

// Version is comparable, and changes whenever the tools or the settings do.
func (v View) Version() any { return v.decisionTable }

// Decision is what policy says of the tool in its usual category, when no rule on arguments matches.
func (v View) Decision(entry *catalog.Entry) config.Decision {
	return v.plan(entry, entry.Category).Usual().Decision
}

// Rules lists the rules on arguments that can decide otherwise.
func (v View) Rules(entry *catalog.Entry) []*config.Rule {
	return v.plan(entry, entry.Category).Rules()
}

func (v View) decide(entry *catalog.Entry, call *catalog.Call) policy.Verdict {
	return v.plan(entry, call.Category).Decide(entry, call)
}

func (v View) plan(entry *catalog.Entry, category catalog.Category) policy.Plan {
	switch {
	case !v.caller.Reaches(entry.Source.Info.ReachedAs()):
		return policy.Unreachable
	case category == entry.Category && v.snapshot.Holds(entry):
		return v.plans[entry.Index]
	}
	return policy.PlanFor(v.access, entry, category)
}

// Visible reports whether the caller may know of the tool. It may, if some call of it could run.
func (v View) Visible(entry *catalog.Entry) bool { return v.plan(entry, entry.Category).MayRun() }

// Allows reports whether the tool runs without the owner being asked.
func (v View) Allows(entry *catalog.Entry) bool { return v.Decision(entry) == config.Allow }

// MayRead reports whether the caller may be told things from a source without the owner being asked.
func (v View) MayRead(src *catalog.SourceTools) bool {
	return v.Allows(src.UnlistedEntry(catalog.ResourceRead()))
}

// Tools returns the visible tools, in a stable order.
func (v View) Tools() []*catalog.Entry { return v.Filter(v.snapshot.Entries) }

// Filter returns those of the entries that are visible.
func (v View) Filter(entries []*catalog.Entry) []*catalog.Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(entry *catalog.Entry) bool { return !v.Visible(entry) })
}

// Sources returns the sources that have a visible tool, or that have no tools yet and are not denied as a whole.
func (v View) Sources() []*catalog.SourceTools {
	return slices.DeleteFunc(slices.Clone(v.snapshot.Sources), func(src *catalog.SourceTools) bool {
		if len(src.Entries) == 0 {
			return !v.Visible(src.UnlistedEntry(catalog.ResourceRead()))
		}
		return !slices.ContainsFunc(src.Entries, v.Visible)
	})
}

// SourcesAllowing returns the sources in which the caller may do something besides calling tools, such as reading resources.
func (v View) SourcesAllowing(action *catalog.Tool) []*catalog.SourceTools {
	return slices.DeleteFunc(slices.Clone(v.snapshot.Sources), func(src *catalog.SourceTools) bool { return !v.Visible(src.UnlistedEntry(action)) })
}

// Search ranks only the visible tools.
func (v View) Search(ctx context.Context, search catalog.Search) ([]*catalog.Entry, int) {
	if keep := search.Keep; len(v.caller.Only) > 0 {
		search.Keep = func(entry *catalog.Entry) bool { return v.Visible(entry) && (keep == nil || keep(entry)) }
	}
	search.Hidden = v.denied
	return v.snapshot.Search(ctx, search)
}

// Resolve finds the tool that a name means: unknown_tool, ambiguous_tool or denied_by_policy if there is none.
func (v View) Resolve(name string) (*catalog.Entry, error) {
	found := v.snapshot.Find(name)
	if len(found) == 1 && v.Visible(found[0]) {
		return found[0], nil
	}
	name = display.Shorten(name, 200)
	if len(found) == 0 {
		unknown := failure.New(failure.UnknownTool, "there is no tool named %q", name).WithNext("Search for the tool by what it does, to get its name.")
		if near := catalog.Near(name, v.Tools(), 5); len(near) > 0 {
			unknown.Message += "; did you mean " + near[0] + "?"
			unknown.Next = "Use one of the near names, or search for the tool."
			unknown.Evidence = map[string]any{"near": near}
		}
		return nil, unknown
	}
	var candidates []string
	for _, entry := range v.Filter(found) {
		candidates = append(candidates, entry.Public)
	}
	if candidates == nil {
		return nil, denied(name)
	}
	return nil, failure.New(failure.AmbiguousTool, "%q needs its source: use %s", name, strings.Join(candidates, " or ")).
		WithEvidence(map[string]any{"candidates": candidates})
}

func denied(name string) error {
	return failure.New(failure.DeniedByPolicy, "the hub's policy does not allow %s here", name).
		WithNext("Do not retry or work around this. Tell the user; whoever runs the hub can change the policy.")
}

// deniedCall is the refusal of a call whose tool is visible. It tells the agent what in the arguments led to it.
func (v View) deniedCall(entry *catalog.Entry, call *catalog.Call, verdict policy.Verdict) error {
	if verdict.Rule != nil {
		return denied(fmt.Sprintf("%s with %s", entry.Public, where.Describe(verdict.Rule.Patterns())))
	}
	if call.Category != entry.Category {
		return denied(fmt.Sprintf("%s with these arguments, which put the call in the category %s,", entry.Public, call.Category))
	}
	var open []string
	for _, rule := range v.Rules(entry) {
		if rule.Decision != config.Deny && v.Visible(entry) {
			open = append(open, where.Describe(rule.Patterns()))
		}
	}
	if open == nil {
		return denied(entry.Public)
	}
	return failure.New(failure.DeniedByPolicy, "the hub's policy allows %s only with %s", entry.Public, display.Shorten(strings.Join(open, ", or with "), 1000)).
		WithNext("A path must be absolute to match. If the call has to go elsewhere, do not work around this: tell the user. Whoever runs the hub can change the policy.")
}

// AwaitLoading waits for the caller's sources whose tools are not known yet, and names those that took too long.
func (g *Gate) AwaitLoading(ctx context.Context, caller *catalog.Caller, timeout time.Duration) (left []string) {
	ctx, cancel := context.WithTimeout(ctx, min(timeout, g.settings().Limits.Wait.Duration))
	defer cancel()
	g.GlanceAtSavedScripts(ctx, caller)
	return g.catalog.AwaitLoading(ctx, caller, func(src *catalog.SourceTools) bool {
		return g.View(caller).Visible(src.UnlistedEntry(catalog.ResourceRead()))
	})
}

// resolve is View.Resolve for a call, which can wait for the sources that might have the name.
func (g *Gate) resolve(ctx context.Context, caller *catalog.Caller, name string) (View, *catalog.Entry, error) {
	if strings.HasPrefix(name, catalog.SavedSource+catalog.Separator) {
		if err := g.refreshSavedScripts(ctx, caller, patienceToRun); err != nil {
			return g.View(caller), nil, err
		}
	}
	view := g.View(caller)
	if view.snapshot.Named(name) == nil {
		source, _, _ := strings.Cut(name, catalog.Separator)
		src := view.snapshot.Source(source)
		switch {
		case src == nil:
			limited, cancel := context.WithTimeout(ctx, bareNameTimeout)
			defer cancel()
			g.catalog.AwaitLoading(limited, caller, func(src *catalog.SourceTools) bool { return view.access.Reaches(src.Info.Name) })
		case !view.Visible(src.UnlistedEntry(&catalog.Tool{Name: strings.TrimPrefix(name, source+catalog.Separator), Category: catalog.Reads})):
			return view, nil, denied(display.Shorten(name, 200))
		case !src.Info.Builtin:
			// The cached list may be out of date.
			if err := src.ReadyFor(ctx, caller); err != nil {
				return view, nil, err
			}
		}
		view = g.View(caller)
	}
	entry, err := view.Resolve(name)
	return view, entry, err
}
