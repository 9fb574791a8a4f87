package usage

import (
	"cmp"
	"math"
	"slices"
	"time"
)

const (
	// HotTools is the size of the hot set, without the tools that the owner pins.
	HotTools = 20
	// ReviewEvery is the time between reviews while no calls or clients prompt one.
	ReviewEvery = 5 * time.Minute

	callsPerReview = 10
	halfLife       = 7 * 24 * time.Hour
	// forgotten is what is left of one call after a month.
	forgotten = 0.05

	// Each change costs every client a new list, and its model the prompt cache. So a tool takes a
	// member's place only when it is clearly ahead: by this factor, and this many calls.
	leadFactor, leadCalls = 1.25, 2
)

// A score counts a tool's calls, each of which loses half its weight in a halfLife.
type score struct {
	Calls float64   `json:"calls"`
	As    time.Time `json:"as_of"`
}

func (s score) at(now time.Time) float64 {
	return s.Calls * math.Exp2(-float64(max(now.Sub(s.As), 0))/float64(halfLife))
}

// Use counts a call, and reports whether a review is due.
func (l *Ledger) Use(tool string) (due bool) {
	now := time.Now().Round(0) // time asleep counts too
	l.mu.Lock()
	defer l.mu.Unlock()
	l.Tools[tool] = score{l.Tools[tool].at(now) + 1, now}
	l.changed()
	l.calls++
	return l.calls%callsPerReview == 0
}

// Review chooses the hot set among the eligible tools, and reports whether it has changed.
func (l *Ledger) Review(eligible func(tool string) bool) (changed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	type candidate struct {
		tool  string
		claim float64
	}
	now, candidates := time.Now(), make([]candidate, 0, len(l.Tools))
	for tool, score := range l.Tools {
		calls := score.at(now)
		if calls < forgotten || !eligible(tool) {
			continue
		}
		if slices.Contains(l.Hot, tool) {
			calls = calls*leadFactor + leadCalls
		}
		candidates = append(candidates, candidate{tool, calls})
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Or(cmp.Compare(b.claim, a.claim), cmp.Compare(a.tool, b.tool)) })
	hot := make([]string, min(len(candidates), HotTools))
	for i := range hot {
		hot[i] = candidates[i].tool
	}
	if slices.Sort(hot); slices.Equal(hot, l.Hot) {
		return false
	}
	l.Hot = hot
	l.changed()
	return true
}

// HotSet returns the tools that the last review chose, by name, so that the order is stable.
func (l *Ledger) HotSet() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.Hot
}
