package source

import (
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/system/deadline"
)

// A Backoff is a pause that doubles with each failure in a row, from First to Longest.
type Backoff struct {
	First, Longest time.Duration

	pause time.Duration
	end   deadline.Deadline
}

// Fail begins the next pause, and returns its length.
func (b *Backoff) Fail() time.Duration {
	b.pause = min(max(2*b.pause, b.First), b.Longest)
	b.end = deadline.After(b.pause)
	return b.pause
}

// Reset ends the row of failures.
func (b *Backoff) Reset() { *b = Backoff{First: b.First, Longest: b.Longest} }

// Left returns what remains of the pause.
func (b *Backoff) Left() time.Duration { return b.end.Left() }
