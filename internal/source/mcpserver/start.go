package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

const (
	defaultStartTimeout = 60 * time.Second
	// A call waits for the end of a pause up to this long. During a longer pause it is refused.
	longestWaitedPause = 2 * time.Second
	// A server that ran this long was not in a crash loop.
	steadyUptime = 30 * time.Second
	// listInterval is the pause between two listings, so that a flood of notifications costs ten lists a second.
	listInterval = 100 * time.Millisecond
)

// A purpose says why a server is started.
type purpose int

const (
	forCaller   purpose = iota // someone waits for it
	keepRunning                // its tools or its notifications are wanted
	checkOnly                  // to learn whether it works again; it then ends, unless it is needed by then
)

// guard returns a func that runs work, and fails the server if that panics.
func (inst *instance) guard(work func()) func() {
	return panics.Guard(work, func(cause error) {
		if live := inst.currentSession(); live != nil {
			live.end(cause)
		}
		inst.update(func() { inst.failed(cause) })
	})
}

// connect returns a live session, after starting one if need be. A probe may have closed its session by then,
// and returns nil.
func (inst *instance) connect(ctx context.Context) (*session, error) {
	for starts := 0; ; starts++ {
		if live := inst.currentSession(); live != nil && !live.usable() {
			inst.ended(live)
		}
		live, starting, err := inst.sessionOrStart(starts)
		if starting == nil {
			return live, err
		}
		select {
		case <-starting:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// sessionOrStart returns the session, or the start to wait for, or why there is neither.
// Starts counts those that the caller has waited for already.
func (inst *instance) sessionOrStart(starts int) (live *session, starting <-chan struct{}, err error) {
	inst.mu.Lock()
	defer inst.mu.Unlock()
	switch pause := inst.callPause.Left(); {
	case inst.open.Err() != nil:
		return nil, nil, catalog.ErrStale // the server was configured anew, or removed
	case inst.session != nil:
		return inst.session, nil, nil
	case starts > 0 && inst.problem.cause != "", inst.starting == nil && pause > longestWaitedPause:
		return nil, nil, inst.unavailable(inst.problem, pause)
	case starts > 0 && inst.isProbe():
		return nil, nil, nil // it has listed everything and closed its session
	case starts > 1:
		return nil, nil, inst.unavailable(inst.describe(errClosed), pause)
	default:
		return nil, inst.beginStart(forCaller, pause), nil
	}
}

// beginStart starts the server unless that is under way, and returns a channel that is closed when the start has ended.
// The caller holds the lock.
func (inst *instance) beginStart(why purpose, pause time.Duration) <-chan struct{} {
	if inst.starting == nil {
		inst.starting = make(chan struct{})
		inst.Work.Go(inst.guard(func() { inst.start(why, pause) }))
	}
	return inst.starting
}

// startInBackground starts the server in the background, unless it runs. Only so many start that way at one time.
func (inst *instance) startInBackground(why purpose) {
	go inst.guard(func() {
		select {
		case inst.Starting <- struct{}{}:
			defer func() { <-inst.Starting }()
		case <-inst.open.Done():
			return
		}
		var starting <-chan struct{}
		inst.update(func() {
			if inst.session == nil && inst.open.Err() == nil {
				starting = inst.beginStart(why, 0)
			}
		})
		if starting != nil {
			waitFor(starting, 3*time.Second) // a server that hangs must not keep the others from starting
		}
	})()
}

// Retry implements catalog.Retrier.
func (inst *instance) Retry() {
	inst.update(func() {
		inst.callPause.Reset()
		inst.retryPause.Reset()
		if inst.problem.cause != "" {
			inst.startInBackground(checkOnly)
		}
	})
}

func (inst *instance) start(why purpose, pause time.Duration) {
	var live *session
	var err error
	if panicked := panics.Catch(func() { live, err = inst.openAndListTools(pause) }); panicked != nil {
		err = panicked
	}
	inst.update(func() {
		close(inst.starting)
		inst.starting = nil
		switch {
		case err == nil:
			inst.session, inst.problem = live, problem{}
			inst.Work.Go(inst.guard(func() { inst.keepListsCurrent(live, why) }))
		case inst.open.Err() == nil:
			if why == forCaller {
				inst.callPause.Fail()
			}
			inst.failed(err)
		}
	})
}

func (inst *instance) openAndListTools(pause time.Duration) (*session, error) {
	waitFor(inst.open.Done(), pause)
	// A server that holds a port or a lock cannot start while its last process is still on its way out.
	if inst.awaitExit(); inst.client != nil {
		inst.group.probe.awaitListed(inst.open)
	}
	timeout := cmp.Or(inst.settings.StartTimeout.Duration, defaultStartTimeout)
	ctx, cancel := context.WithTimeoutCause(inst.open, timeout, fmt.Errorf("%w within %v (start_timeout)", errTooSlow, timeout))
	defer cancel()
	live, err := inst.handshake(ctx)
	if err == nil {
		err = live.startupStep(func() error { return inst.refreshTools(ctx, live) })
	}
	return live, err
}

// awaitExit waits until the process of the last session is gone, if that session has ended.
func (inst *instance) awaitExit() {
	inst.mu.Lock()
	last := inst.previous
	inst.mu.Unlock()
	if last != nil && last.endedBy() != nil {
		<-last.closed
	}
}

// keepListsCurrent lists again whenever the server announces a change, for as long as the session lasts.
// It closes a session that was started only to list or to check.
func (inst *instance) keepListsCurrent(live *session, why purpose) {
	defer func() { <-inst.refreshOtherLists(live) }() // a listing that is under way may yet write its cache
	defer inst.ended(live)
	go live.guard(func() { inst.resubscribe(live) })()
	if listed := inst.refreshOtherLists(live); inst.isProbe() || why == checkOnly {
		if <-listed; inst.drainIfUnused(live) {
			return
		}
	}
	if inst.client != nil {
		inst.group.compareLists(inst)
	}
	for {
		select {
		case <-live.toolsChanged:
		case <-live.otherListsChanged:
			inst.refreshOtherLists(live)
			continue
		case <-live.life.Done():
			return
		case <-inst.open.Done():
			live.drain(errClosed)
			return
		}
		ctx, cancel := context.WithTimeout(inst.open, defaultStartTimeout)
		if err := inst.refreshTools(ctx, live); err != nil {
			slog.Warn("cannot list a server's changed tools", "server", inst.name, "error", err)
		}
		cancel()
		time.Sleep(listInterval)
	}
}

// drainIfUnused closes a session that no client has used or waits for, and reports whether it did. It holds the lock
// throughout, so that a call cannot slip in and leave its state in a process that is about to end.
func (inst *instance) drainIfUnused(live *session) bool {
	inst.mu.Lock()
	defer inst.mu.Unlock()
	unused := inst.calls.Load() == 0 && !live.answered.Load() && len(inst.subscriptions) == 0
	if unused {
		live.drain(errClosed)
	}
	return unused
}

// ended forgets a session that takes no more requests. If a fault ended it, that becomes the instance's problem.
func (inst *instance) ended(live *session) {
	inst.update(func() {
		if inst.session != live {
			return
		}
		inst.session, inst.previous = nil, live
		inst.sessionsEnded++
		cause := live.cause()
		if errors.Is(cause, errClosed) || live.answered.Load() || time.Since(live.started) > steadyUptime {
			inst.callPause.Reset()
			inst.retryPause.Reset()
		}
		if cause != nil && !errors.Is(cause, errClosed) && inst.open.Err() == nil {
			inst.callPause.Fail()
			inst.failed(cause)
		} else if len(inst.subscriptions) > 0 {
			inst.startAfter(time.Second, keepRunning)
		}
	})
}

// failed records the problem, and schedules the next try. The caller holds the lock.
func (inst *instance) failed(cause error) {
	inst.problem = inst.describe(cause)
	slog.Warn("server failed", "server", inst.name, "cause", inst.problem.cause)
	switch {
	case !inst.problem.needsLogin:
		inst.startAfter(inst.retryPause.Fail(), checkOnly)
	case inst.client != nil: // all clients share the login
		go inst.guard(inst.group.probe.checkLogin)()
	}
}

// startAfter replaces the start that was planned, if any. The caller holds the lock.
func (inst *instance) startAfter(pause time.Duration, why purpose) {
	if inst.retry != nil {
		inst.retry.Stop()
	}
	if inst.open.Err() == nil {
		inst.retry = time.AfterFunc(pause, func() { inst.startInBackground(why) })
	}
}
