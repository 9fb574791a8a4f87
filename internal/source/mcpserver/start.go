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
	// A call waits out a pause up to this long, and is refused during a longer one.
	patientBackoff = 2 * time.Second
	// A server that ran this long was not in a crash loop.
	steadyUptime = 30 * time.Second
	// With this between two lists, a flood of notices costs ten lists a second.
	listInterval = 100 * time.Millisecond
)

// A purpose says why a server is started.
type purpose int

const (
	forCaller   purpose = iota // someone waits for it
	keepRunning                // its tools or its notices are wanted
	checkOnly                  // to learn whether it works again; it then ends, unless it is needed by then
)

// guard returns a func that runs work, and fails the server if that panics.
func (s *Server) guard(work func()) func() {
	return panics.Guard(work, func(cause error) {
		if live := s.currentSession(); live != nil {
			live.end(cause)
		}
		s.update(func() { s.failed(cause) })
	})
}

// connect returns a live session, after starting one if need be. A lister's may be over by then, and nil.
func (s *Server) connect(ctx context.Context) (*session, error) {
	for starts := 0; ; starts++ {
		if live := s.currentSession(); live != nil && !live.usable() {
			s.ended(live)
		}
		live, starting, err := s.sessionOrStart(starts)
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
func (s *Server) sessionOrStart(starts int) (live *session, starting <-chan struct{}, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch pause := s.callPause.Left(); {
	case s.open.Err() != nil:
		return nil, nil, catalog.ErrStale // it was configured anew, or removed
	case s.session != nil:
		return s.session, nil, nil
	case starts > 0 && s.problem.cause != "", s.starting == nil && pause > patientBackoff:
		return nil, nil, s.unavailable(s.problem, pause)
	case starts > 0 && s.isLister():
		return nil, nil, nil // it has listed all, and left
	case starts > 1:
		return nil, nil, s.unavailable(s.describe(errRetired), pause)
	default:
		return nil, s.beginStart(forCaller, pause), nil
	}
}

// beginStart starts the server unless that is under way, and returns a channel that is closed when the start has ended.
// The caller holds the lock.
func (s *Server) beginStart(why purpose, pause time.Duration) <-chan struct{} {
	if s.starting == nil {
		s.starting = make(chan struct{})
		s.Work.Go(s.guard(func() { s.start(why, pause) }))
	}
	return s.starting
}

// startUnasked starts the server in the background, unless it runs. Only so many start that way at one time.
func (s *Server) startUnasked(why purpose) {
	go s.guard(func() {
		select {
		case s.Starting <- struct{}{}:
			defer func() { <-s.Starting }()
		case <-s.open.Done():
			return
		}
		var starting <-chan struct{}
		s.update(func() {
			if s.session == nil && s.open.Err() == nil {
				starting = s.beginStart(why, 0)
			}
		})
		if starting != nil {
			happens(starting, 3*time.Second) // a server that hangs must not keep the others from starting
		}
	})()
}

// Retry implements catalog.Retrier.
func (s *Server) Retry() {
	s.update(func() {
		s.callPause.Reset()
		s.retryPause.Reset()
		if s.problem.cause != "" {
			s.startUnasked(checkOnly)
		}
	})
}

func (s *Server) start(why purpose, pause time.Duration) {
	var live *session
	var err error
	if panicked := panics.Catch(func() { live, err = s.openAndList(pause) }); panicked != nil {
		err = panicked
	}
	s.update(func() {
		close(s.starting)
		s.starting = nil
		switch {
		case err == nil:
			s.session, s.problem = live, problem{}
			s.Work.Go(s.guard(func() { s.follow(live, why) }))
		case s.open.Err() == nil:
			if why == forCaller {
				s.callPause.Fail()
			}
			s.failed(err)
		}
	})
}

func (s *Server) openAndList(pause time.Duration) (*session, error) {
	happens(s.open.Done(), pause)
	// A server that holds a port or a lock cannot start while its last process is still on its way out.
	if s.awaitExit(); s.client != nil {
		s.group.lister.awaitListed(s.open)
	}
	timeout := cmp.Or(s.settings.StartTimeout.Duration, defaultStartTimeout)
	ctx, cancel := context.WithTimeoutCause(s.open, timeout, fmt.Errorf("%w within %v (start_timeout)", errTooSlow, timeout))
	defer cancel()
	live, err := s.handshake(ctx)
	if err == nil {
		err = live.attempt(func() error { return s.refresh(ctx, live) })
	}
	return live, err
}

// awaitExit waits until the process of the last session is gone, if that session has ended.
func (s *Server) awaitExit() {
	s.mu.Lock()
	last := s.previous
	s.mu.Unlock()
	if last != nil && last.endedBy() != nil {
		<-last.closed
	}
}

// follow keeps the lists up to date for as long as the session lasts.
func (s *Server) follow(live *session, why purpose) {
	defer func() { <-s.listExtras(live) }() // a listing that is under way may yet write its cache
	defer s.ended(live)
	go live.guard(func() { s.resubscribe(live) })()
	if listed := s.listExtras(live); s.isLister() || why == checkOnly {
		if <-listed; s.isLister() || !s.isNeeded(live) {
			live.retire(errRetired)
			return
		}
	}
	if s.client != nil {
		s.group.compareLists(s)
	}
	for {
		select {
		case <-live.toolsChanged:
		case <-live.extrasChanged:
			s.listExtras(live)
			continue
		case <-live.done:
			return
		case <-s.open.Done():
			live.retire(errRetired)
			return
		}
		ctx, cancel := context.WithTimeout(s.open, defaultStartTimeout)
		if err := s.refresh(ctx, live); err != nil {
			slog.Warn("cannot list a server's changed tools", "server", s.name, "error", err)
		}
		cancel()
		time.Sleep(listInterval)
	}
}

// isNeeded reports whether a client uses the session, or has used it.
func (s *Server) isNeeded(live *session) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls.Load() > 0 || live.answered.Load() || len(s.watches) > 0
}

// ended forgets a session that takes no more requests, and notes why if that was a fault.
func (s *Server) ended(live *session) {
	s.update(func() {
		if s.session != live {
			return
		}
		s.session, s.previous = nil, live
		s.sessionsEnded++
		cause := live.cause()
		if errors.Is(cause, errRetired) || live.answered.Load() || time.Since(live.started) > steadyUptime {
			s.callPause.Reset()
			s.retryPause.Reset()
		}
		if cause != nil && !errors.Is(cause, errRetired) && s.open.Err() == nil {
			s.callPause.Fail()
			s.failed(cause)
		} else if len(s.watches) > 0 {
			s.startAfter(time.Second, keepRunning)
		}
	})
}

// failed notes the problem, and plans the next try. The caller holds the lock.
func (s *Server) failed(cause error) {
	s.problem = s.describe(cause)
	slog.Warn("server failed", "server", s.name, "cause", s.problem.cause)
	switch {
	case !s.problem.needsLogin:
		s.startAfter(s.retryPause.Fail(), checkOnly)
	case s.client != nil: // all clients share the login
		go s.guard(s.group.lister.checkLogin)()
	}
}

// startAfter replaces the start that was planned, if any. The caller holds the lock.
func (s *Server) startAfter(pause time.Duration, why purpose) {
	if s.retry != nil {
		s.retry.Stop()
	}
	s.retry = time.AfterFunc(pause, func() { s.startUnasked(why) })
}
