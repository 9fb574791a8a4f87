package catalog

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

// A WorkLister is a source whose work can go on after the call that started it has returned, or the hub has restarted.
type WorkLister interface {
	// Work lists what goes on while no call waits for it. It is quick.
	Work() []Work
}

// Work is something that runs and can be cancelled.
type Work struct {
	ID        string
	Tool      string // in a WorkLister's list, the name that the source knows
	Caller    Caller // who started it
	Arguments jsontext.Value
	Started   time.Time
	// Done, Total and Message are its latest progress. Total is 0 when unknown.
	Done, Total float64
	Message     string
	// Cancel returns once the work has stopped.
	Cancel func() error
}

// SharesWorkWith reports whether two callers have the same principal and project, to which work belongs that outlives its agent.
func (c *Caller) SharesWorkWith(other *Caller) bool {
	if c.Principal != other.Principal {
		return false
	}
	if c.Project == nil || other.Project == nil {
		return c.Project == other.Project
	}
	return c.Project.ID == other.Project.ID
}

// Cancellation returns the cause with which a context ends when someone cancels its work on purpose.
// By completes the sentence "the call was cancelled ...".
func Cancellation(by string) error {
	return failure.New(failure.Cancelled, "the call was cancelled %s", by).
		WithNext("What it had already done is not undone. Do not start it again unless the user wants that.")
}

// WasCancelled reports whether ctx ended by a [Cancellation], and not because its agent left or the hub stopped.
func WasCancelled(ctx context.Context) bool { return failure.Is(context.Cause(ctx), failure.Cancelled) }

// ByItsClient is the By of a call that its own client has cancelled.
const ByItsClient = "by its client"
