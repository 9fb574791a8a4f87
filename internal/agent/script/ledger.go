package script

import (
	"errors"
	"slices"
	"sync"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

const (
	maxTallies = 50
	maxPreview = 200
)

// A ledger records what became of a script's calls, so that the author of a failed script
// knows which to make again.
type ledger struct {
	mu      sync.Mutex
	tallies []*tally
	failed  *failedCall
	// withdrawn counts the calls that had not begun when they were cancelled.
	withdrawn int
}

// A failedCall is the latest call that failed.
type failedCall struct {
	Tool      string `json:"tool"`
	Arguments string `json:"arguments"`
}

type tally struct {
	Tool string `json:"tool"`
	Done int    `json:"done"`
	// Unknown calls were cut off, and may have taken effect.
	Unknown int `json:"outcome_unknown,omitzero"`
	// Last is the start of the arguments of the latest call that is done.
	Last string `json:"last,omitzero"`
}

func (l *ledger) record(tool string, arguments []byte, err error, wasCancelled bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case errors.Is(err, catalog.ErrNotRun):
		l.withdrawn++
	case err != nil && !wasCancelled && !failure.Is(err, failure.OutcomeUnknown):
		l.failed = &failedCall{tool, preview(arguments)}
	default:
		l.count(tool, arguments, err)
	}
}

func (l *ledger) count(tool string, arguments []byte, err error) {
	index := slices.IndexFunc(l.tallies, func(t *tally) bool { return t.Tool == tool })
	if index < 0 {
		index = min(len(l.tallies), maxTallies)
		if index == maxTallies {
			tool = "(other tools)"
		}
		if index == len(l.tallies) {
			l.tallies = append(l.tallies, &tally{Tool: tool})
		}
	}
	entry := l.tallies[index]
	if err != nil {
		entry.Unknown++
		return
	}
	entry.Done++
	entry.Last = preview(arguments)
}

func preview(arguments []byte) string {
	return display.Shorten(string(arguments[:min(len(arguments), maxPreview+1)]), maxPreview)
}
