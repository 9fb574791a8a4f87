package usage

import (
	"maps"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
)

// placeOf names whose use a call is: that of its principal in its project. Nobody's search is moved by another's calls.
func placeOf(caller *catalog.Caller) string {
	if caller.Project == nil {
		return caller.Principal.Name
	}
	return caller.Principal.Name + ":" + caller.Project.ID
}

// Succeeded counts a call that worked, for the searches of the same principal in the same project.
func (l *Ledger) Succeeded(caller *catalog.Caller, tool string) {
	now, place := time.Now().Round(0), placeOf(caller)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.Places[place] == nil {
		l.Places[place] = map[string]score{}
	}
	l.Places[place][tool] = score{l.Places[place][tool].at(now) + 1, now}
	l.changed()
}

// UsedBy returns how often each tool has lately worked for a caller, under the name by which it was called.
func (l *Ledger) UsedBy(caller *catalog.Caller) map[string]float64 {
	now, calls := time.Now(), map[string]float64{}
	l.mu.Lock()
	defer l.mu.Unlock()
	for tool, score := range l.Places[placeOf(caller)] {
		calls[tool] = score.at(now)
	}
	return calls
}

// forgetOldUse needs the lock held.
func (l *Ledger) forgetOldUse(now time.Time) {
	isOld := func(_ string, s score) bool { return s.at(now) < forgotten }
	maps.DeleteFunc(l.Tools, isOld)
	maps.DeleteFunc(l.Places, func(_ string, tools map[string]score) bool {
		maps.DeleteFunc(tools, isOld)
		return len(tools) == 0
	})
}
