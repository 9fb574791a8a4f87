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
	maxLoggedTools = 50
	maxPreview     = 200
)

// A callLog records what became of a script's calls, so that the author of a failed script
// knows which to make again.
type callLog struct {
	mu     sync.Mutex
	byTool []*toolCalls
	failed *failedCall
	// withdrawn counts the calls that had not begun when they were cancelled.
	withdrawn int
}

// A failedCall is the latest call that failed.
type failedCall struct {
	Tool      string `json:"tool"`
	Arguments string `json:"arguments"`
}

type toolCalls struct {
	Tool string `json:"tool"`
	Done int    `json:"done"`
	// Unknown calls were cut off, and may have taken effect.
	Unknown int `json:"outcome_unknown,omitzero"`
	// Last is the start of the arguments of the latest call that is done.
	Last string `json:"last,omitzero"`
}

func (l *callLog) record(tool string, arguments []byte, err error, wasCancelled bool) {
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

func (l *callLog) count(tool string, arguments []byte, err error) {
	index := slices.IndexFunc(l.byTool, func(t *toolCalls) bool { return t.Tool == tool })
	if index < 0 {
		index = min(len(l.byTool), maxLoggedTools)
		if index == maxLoggedTools {
			tool = "(other tools)"
		}
		if index == len(l.byTool) {
			l.byTool = append(l.byTool, &toolCalls{Tool: tool})
		}
	}
	entry := l.byTool[index]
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
