package gate

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/failure"
)

const (
	maxCallsPerSource = 4096
	faultsToOpen      = 5
	breakerPause      = 15 * time.Second
)

// A limiter bounds the calls that run in one source, and pauses a source that keeps failing.
type limiter struct {
	source    catalog.Source
	breaker   *gobreaker.TwoStepCircuitBreaker[struct{}]
	running   atomic.Int32
	lastFault atomic.Pointer[failure.Error]
}

// limiter starts afresh when a source is configured anew.
func (g *Gate) limiter(shelf *catalog.Shelf) *limiter {
	name := shelf.Listed.Name
	if known, ok := g.limiters.Load(name); ok && known.(*limiter).source == shelf.Source {
		return known.(*limiter)
	}
	fresh := &limiter{source: shelf.Source, breaker: gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		Name:        name,
		MaxRequests: faultsToOpen, // so that one slow trial call does not keep the others out
		Timeout:     breakerPause,
		ReadyToTrip: func(counts gobreaker.Counts) bool { return counts.ConsecutiveFailures >= faultsToOpen },
		IsExcluded:  func(err error) bool { return err != nil && faultIn(err) == nil },
	})}
	g.limiters.Store(name, fresh)
	return fresh
}

// Paused says why a source takes no calls for now, or nothing.
func (g *Gate) Paused(shelf *catalog.Shelf) string {
	if l := g.limiter(shelf); l.refusal() != nil {
		return "its calls are paused after repeated faults, the last being: " + l.lastFault.Load().Message
	}
	return ""
}

func (l *limiter) refusal() error {
	if l.breaker.State() == gobreaker.StateOpen {
		return l.paused()
	}
	return nil
}

func (l *limiter) paused() error {
	return failure.New(failure.SourceUnavailable, "Circuit open: %s failed %d times in a row, so its calls are paused", l.breaker.Name(), faultsToOpen).
		WithNext("Try again in %v. vantage_status shows the cause.", breakerPause)
}

// admit returns the func to call with the call's error, or the reason why it may not run.
func (l *limiter) admit() (done func(error), err error) {
	if l.running.Add(1) > maxCallsPerSource {
		l.running.Add(-1)
		return nil, failure.New(failure.Busy, "%s already has %d calls running", l.breaker.Name(), maxCallsPerSource).
			WithNext("Wait for some to finish.")
	}
	count, err := l.breaker.Allow()
	if err != nil {
		l.running.Add(-1)
		return nil, l.paused()
	}
	return func(err error) {
		l.running.Add(-1)
		if cause := faultIn(err); cause != nil {
			l.lastFault.Store(cause)
		}
		count(err)
	}, nil
}

func faultIn(err error) *failure.Error {
	if cause, ok := errors.AsType[*failure.Error](err); ok && cause.SourceFault {
		return cause
	}
	return nil
}

// Retry ends every pause of a source, the gate's and its own, and has it try again in the background.
func (g *Gate) Retry(shelf *catalog.Shelf) {
	g.limiters.Delete(shelf.Listed.Name)
	if retrier, ok := shelf.Source.(catalog.Retrier); ok {
		retrier.Retry()
	}
}
