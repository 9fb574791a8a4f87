// Package saved makes tools of the scripts that agents have saved in memory. Which scripts exist depends on the
// caller's brain, branch and project, so they are not among the hub's sources: the gate adds them to each caller's view.
//
// Start at [Library.Refresh].
package saved

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/brain"
)

// maxCallers bounds what is remembered. A caller that was forgotten has its scripts read again before it next uses one.
const maxCallers = 10_000

// A Library keeps the saved scripts of each caller as they were last read. It is safe for concurrent use.
type Library struct {
	// Read returns a caller's scripts, sorted by name, and a name for the place that they come from.
	Read func(ctx context.Context, caller *catalog.Caller, patience time.Duration) (place string, scripts []brain.Script, err error)
	// Run runs a script's main with the arguments of a call.
	Run func(context.Context, *catalog.Call, *catalog.SavedRun) (*catalog.Result, error)
	// Seen is told which versions a place has, each time that they have been read.
	Seen func(place string, isCurrent func(version string) bool)
	// Changed is called when a place no longer has the scripts that it had.
	Changed func()

	readings atomic.Int64

	mu      sync.Mutex
	places  map[string]*place
	callers map[callerKey]*place
}

// A place is one branch of one brain, as a project or the callers outside projects see it.
type place struct {
	name    string
	set     *set
	reading int64 // the number of the reading that found the set
}

type callerKey struct{ agent, brain, project string }

func keyOf(caller *catalog.Caller) callerKey {
	key := callerKey{agent: caller.Agent, brain: caller.Brain}
	if caller.Project != nil {
		key.project = caller.Project.ID
	}
	return key
}

// Of returns the caller's scripts as they were last read, or nil if there were none.
func (l *Library) Of(caller *catalog.Caller) catalog.ScriptSet {
	if found := l.placeOf(caller).set; found != nil && len(found.tools) > 0 {
		return found
	}
	return nil
}

func (l *Library) placeOf(caller *catalog.Caller) place {
	l.mu.Lock()
	defer l.mu.Unlock()
	if found := l.callers[keyOf(caller)]; found != nil {
		return *found
	}
	return place{}
}

// Refresh implements gate.SavedScripts. It parses only the scripts that have changed.
func (l *Library) Refresh(ctx context.Context, caller *catalog.Caller, patience time.Duration) error {
	reading := l.readings.Add(1)
	name, notes, err := l.Read(ctx, caller, patience)
	if err != nil {
		return err
	}
	next, previous := l.setOf(name, notes)
	if !l.publish(keyOf(caller), place{name, next, reading}) {
		return nil
	}
	l.Seen(name, func(version string) bool { return next.versions[version] })
	if previous != nil && previous != next {
		l.Changed()
	}
	return nil
}

// setOf returns the set of some notes, and the one that their place had before. Places with the
// same scripts share one set, so that they also share the catalog's search index.
func (l *Library) setOf(name string, notes []brain.Script) (next, previous *set) {
	l.mu.Lock()
	if known := l.places[name]; known != nil {
		previous = known.set
	}
	if previous.holds(notes) {
		next = previous
	}
	for _, other := range l.places {
		if next != nil {
			break
		} else if other.set.holds(notes) {
			next = other.set
		}
	}
	l.mu.Unlock()
	if next == nil { // Parsing takes a moment, and every call of any tool needs the lock.
		next = l.newSet(notes, previous)
	}
	return next, previous
}

// publish reports false if a reading of the place that began later has finished first. That one then holds.
func (l *Library) publish(caller callerKey, read place) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.callers == nil || len(l.callers) >= maxCallers {
		l.callers, l.places = map[callerKey]*place{}, map[string]*place{}
	}
	known := l.places[read.name]
	if known == nil {
		known = new(place)
		l.places[read.name] = known
	}
	if l.callers[caller] = known; read.reading < known.reading {
		return false
	}
	*known = read
	return true
}

func (l *Library) isInUse(wanted *set) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, known := range l.places {
		if known.set == wanted {
			return true
		}
	}
	return false
}
