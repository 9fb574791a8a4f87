package approval

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config/where"
)

// trailLife is how long a trail is kept after its last change. Without it, calls that name no place ask again.
const trailLife = 24 * time.Hour

// trails remembers where each process of a server has been sent. A browser's click names no site, and a commit may name
// no repository, so a grant for a site or a folder covers such a call only if the process was sent nowhere else.
type trails struct {
	mu  sync.Mutex
	all map[process]*trail
}

// A process is one that serves one client, or all of them.
type process struct{ source, client string }

type trail struct {
	// byTool has the latest destination of each tool, since it is not known which of them set the server's state.
	byTool        map[string][]string
	sessionsEnded int
	changed       time.Time
}

func processOf(src *catalog.SourceTools, caller *catalog.Caller) process {
	if _, isPerClient := src.Source.(catalog.PerClient); isPerClient {
		return process{src.Key(), caller.ClientKey()}
	}
	return process{source: src.Key()}
}

func (t *trails) of(src *catalog.SourceTools, caller *catalog.Caller) (destinations []string) {
	sessionsEnded := sessionsEnded(src, caller)
	t.mu.Lock()
	defer t.mu.Unlock()
	if known := t.all[processOf(src, caller)]; known != nil && known.sessionsEnded == sessionsEnded {
		destinations = slices.Concat(slices.Collect(maps.Values(known.byTool))...)
	}
	slices.Sort(destinations)
	return slices.Compact(destinations)
}

func sessionsEnded(src *catalog.SourceTools, caller *catalog.Caller) int {
	if src.Source == nil {
		return 0
	}
	return src.ListingFor(caller).SessionsEnded
}

// NoteDestination records where a call that is about to run sends its server. The tool's earlier destination
// counts too until arrived is called, because a call that fails may leave the server where it was.
func (q *Queue) NoteDestination(entry *catalog.Entry, call *catalog.Call) (arrived func()) {
	destination := ""
	if call.Category != catalog.Reads {
		destination = where.NewCall(entry, call).Destination()
	}
	if destination == "" {
		return func() {}
	}
	q.trails.change(entry, call.Caller, func(earlier []string) []string {
		return append(slices.DeleteFunc(earlier, func(other string) bool { return other == destination }), destination)
	})
	return func() {
		q.trails.change(entry, call.Caller, func(all []string) []string { return all[max(0, slices.Index(all, destination)):] })
	}
}

func (t *trails) change(entry *catalog.Entry, caller *catalog.Caller, change func([]string) []string) {
	key, sessionsEnded := processOf(entry.Source, caller), sessionsEnded(entry.Source, caller)
	t.mu.Lock()
	defer t.mu.Unlock()
	known := t.all[key]
	if known == nil || known.sessionsEnded != sessionsEnded {
		if t.all == nil {
			t.all = map[process]*trail{}
		}
		maps.DeleteFunc(t.all, func(_ process, old *trail) bool { return time.Since(old.changed) > trailLife })
		known = &trail{byTool: map[string][]string{}, sessionsEnded: sessionsEnded}
		t.all[key] = known
	}
	known.byTool[entry.Name], known.changed = change(known.byTool[entry.Name]), time.Now()
}
