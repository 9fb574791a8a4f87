package gate

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

const (
	maxCallsPerSource = 4096
	maxBreakers       = 4096
	faultsToOpen      = 5
	breakerPause      = 15 * time.Second
)

// A limiter bounds the calls that run in one source, and pauses a source that keeps failing.
type limiter struct {
	name   string
	source catalog.Source

	mu      sync.Mutex
	running map[string]int // by principal, so that none can use up another's room
	// breakers has one for each client with its own process, and otherwise one for each principal,
	// so that the faults which one provokes pause no other.
	breakers map[string]*breaker
}

type breaker struct {
	*gobreaker.TwoStepCircuitBreaker[struct{}]
	lastFault atomic.Pointer[failure.Error]
}

// limiter returns the source's limiter. A source whose settings were changed gets a new one.
func (g *Gate) limiter(src *catalog.SourceTools) *limiter {
	g.mu.Lock()
	defer g.mu.Unlock()
	key := src.Info.Name
	if src.Project != nil {
		key += " in " + src.Project.Root
	}
	if known := g.limiters[key]; known == nil || known.source != src.Source {
		g.limiters[key] = &limiter{name: src.Info.Name, source: src.Source, running: map[string]int{}, breakers: map[string]*breaker{}}
	}
	return g.limiters[key]
}

func (l *limiter) breakerOf(caller *catalog.Caller) *breaker {
	key := caller.Principal.Name
	if _, ok := l.source.(catalog.PerClient); ok {
		key = caller.ClientKey()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.breakers[key] == nil {
		if len(l.breakers) >= maxBreakers { // most belong to clients that have left
			clear(l.breakers)
		}
		l.breakers[key] = &breaker{TwoStepCircuitBreaker: gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
			MaxRequests: faultsToOpen, // so that one slow trial call does not keep the others out
			Timeout:     breakerPause,
			ReadyToTrip: func(counts gobreaker.Counts) bool { return counts.ConsecutiveFailures >= faultsToOpen },
			IsExcluded:  func(err error) bool { return err != nil && faultIn(err) == nil },
		})}
	}
	return l.breakers[key]
}

// Paused says why a source takes no calls for now from the caller or, if that is nil, from anyone. It is empty otherwise.
func (g *Gate) Paused(src *catalog.SourceTools, caller *catalog.Caller) string {
	l := g.limiter(src)
	l.mu.Lock()
	breakers := slices.Collect(maps.Values(l.breakers))
	l.mu.Unlock()
	if caller != nil {
		breakers = []*breaker{l.breakerOf(caller)}
	}
	for _, b := range breakers {
		if b.State() == gobreaker.StateOpen {
			return "its calls are paused after repeated faults, the last being: " + b.lastFault.Load().Message
		}
	}
	return ""
}

func (l *limiter) checkPaused(caller *catalog.Caller) error {
	if l.breakerOf(caller).State() == gobreaker.StateOpen {
		return l.paused()
	}
	return nil
}

func (l *limiter) paused() error {
	return failure.New(failure.SourceUnavailable, "Circuit open: %s failed %d times in a row, so its calls are paused", l.name, faultsToOpen).
		WithNext("Try again in %v. vantage_status shows the cause.", breakerPause)
}

// count changes how many calls the caller's principal has running, and returns the new number.
func (l *limiter) count(caller *catalog.Caller, change int) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running[caller.Principal.Name] += change
	return l.running[caller.Principal.Name]
}

// admit counts a call as running, or says why it may not run. The caller must pass the call's error to done.
func (l *limiter) admit(caller *catalog.Caller) (done func(error), err error) {
	if l.count(caller, 1) > maxCallsPerSource {
		l.count(caller, -1)
		return nil, failure.New(failure.Busy, "%s already has %d calls running", l.name, maxCallsPerSource).
			WithNext("Wait for some to finish.")
	}
	b := l.breakerOf(caller)
	count, err := b.Allow()
	if err != nil {
		l.count(caller, -1)
		return nil, l.paused()
	}
	return func(err error) {
		l.count(caller, -1)
		if cause := faultIn(err); cause != nil {
			b.lastFault.Store(cause)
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
func (g *Gate) Retry(src *catalog.SourceTools) {
	l := g.limiter(src)
	l.mu.Lock()
	clear(l.breakers)
	l.mu.Unlock()
	if retrier, ok := src.Source.(catalog.Retrier); ok {
		retrier.Retry()
	}
}
