package replicas

import (
	"context"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

const (
	// LeaseTime is how long after its last renewal a replica may act, and so how long its principals wait if it dies.
	LeaseTime       = 10 * time.Second
	renewEvery      = time.Second
	renewalPatience = 3 * time.Second
	// An outage of the database lets every lease lapse. So a replica removes others only when it has reached the
	// database for this long, which gives those that live the time to renew.
	outageGrace = 4 * time.Second
)

// A lease is what this replica knows of its own row in the database.
//
// A lease that has lapsed can be renewed, with all its principals, until another replica removes the row. Only that
// frees the principals. The replica then ends its term, and with it all that it was doing, and starts a new one.
type lease struct {
	mu sync.Mutex
	// until is counted from before the renewal was sent, so it passes here before it does in the database.
	until time.Time
	// reachedSince is zero while renewals fail.
	reachedSince time.Time
	draining     bool
	termNumber   int
	term         context.Context
	endTerm      context.CancelCauseFunc
}

// CheckLease returns an error unless the lease holds. It asks no one.
func (s *Set) CheckLease() error {
	s.lease.mu.Lock()
	defer s.lease.mu.Unlock()
	// The monotonic clock stands still while a machine sleeps, and the wall clock can be set back, so both must agree.
	if now := time.Now(); now.Before(s.lease.until) && now.Round(0).Before(s.lease.until) {
		return nil
	}
	return failure.New(failure.SourceUnavailable, "the call did not run, because this replica of the hub has lost touch with its database").
		WithNext("Try again in a few seconds. If it goes on, tell the hub's operator.")
}

// Term returns a context that ends when this replica's present principals have been freed.
func (s *Set) Term() context.Context {
	term, _ := s.lease.currentTerm()
	return term
}

// recipient names a replica in one term. A request that was sent in an earlier term is not taken, since its sender may
// have given it up.
func recipient(id string, term int) string { return id + "/" + strconv.Itoa(term) }

func (l *lease) currentTerm() (context.Context, int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.term, l.termNumber
}

// ReachesDatabase reports whether the last renewal succeeded, and still holds.
func (s *Set) ReachesDatabase() bool {
	holds := s.CheckLease() == nil
	s.lease.mu.Lock()
	defer s.lease.mu.Unlock()
	return holds && !s.lease.reachedSince.IsZero()
}

// BeginDrain keeps this replica from becoming the home of any further principal.
func (s *Set) BeginDrain(ctx context.Context) {
	s.lease.mu.Lock()
	s.lease.draining = true
	s.lease.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, renewalPatience)
	defer cancel()
	s.reserved.Exec(ctx, `UPDATE replicas SET draining = true WHERE id = $1`, s.ID) //nolint:errcheck // each renewal says it again
}

// IsDraining reports whether BeginDrain was called.
func (s *Set) IsDraining() bool {
	s.lease.mu.Lock()
	defer s.lease.mu.Unlock()
	return s.lease.draining
}

func (s *Set) keepLease(ctx context.Context) {
	for ticks := time.Tick(renewEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if err := s.renew(ctx); err != nil && ctx.Err() == nil && s.lease.failed() {
			slog.Error("the database does not answer; writes are refused until it does", "error", err)
		}
	}
}

// renew extends the lease or takes a new one, removes the replicas whose lease has lapsed, and reads who is left.
func (s *Set) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, renewalPatience)
	defer cancel()
	sent := time.Now()
	// The term is written too, because an insert that timed out may have added the row late, with an earlier one.
	_, term := s.lease.currentTerm()
	renewed, err := s.reserved.Exec(ctx, `UPDATE replicas SET lease_until = now() + $2, draining = draining OR $3, term = $4 WHERE id = $1`,
		s.ID, LeaseTime, s.IsDraining(), term)
	if err == nil && renewed.RowsAffected() == 0 {
		if s.lease.end() {
			slog.Warn("this replica's lease lapsed, so its principals have moved and their calls here are ended")
		}
		_, term = s.lease.currentTerm()
		_, err = s.reserved.Exec(ctx, `INSERT INTO replicas (id, address, lease_until, term, draining) VALUES ($1, $2, now() + $3, $4, $5)`,
			s.ID, s.address, LeaseTime, term, s.IsDraining())
	}
	if err != nil {
		return err
	}
	if s.lease.extend(sent) >= outageGrace {
		removed, err := s.reserved.Exec(ctx, `DELETE FROM replicas WHERE lease_until < now()`)
		if err != nil {
			return err
		}
		if count := removed.RowsAffected(); count > 0 {
			slog.Warn("removed replicas whose lease had lapsed", "count", count)
		}
	}
	return s.readPeers(ctx)
}

// extend notes a renewal, and returns for how long renewals have succeeded.
func (l *lease) extend(sent time.Time) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.reachedSince.IsZero() && !l.until.IsZero() {
		slog.Info("the database answers again")
	}
	if l.reachedSince.IsZero() || sent.After(l.until) {
		l.reachedSince = time.Now()
	}
	l.until = sent.Add(LeaseTime)
	return time.Since(l.reachedSince)
}

// failed notes a renewal that failed, and reports whether it is the first in a row.
func (l *lease) failed() (first bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	first, l.reachedSince = !l.reachedSince.IsZero(), time.Time{}
	return first
}

// end ends the term, and reports whether it had a lease.
func (l *lease) end() (held bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	held, l.until = !l.until.IsZero(), time.Time{}
	l.endTerm(failure.New(failure.OutcomeUnknown, "the replica of the hub that had this call went out of service").
		WithNext("Check whether the call took effect before you repeat it."))
	l.term, l.endTerm = context.WithCancelCause(context.Background())
	l.termNumber++
	return held
}
