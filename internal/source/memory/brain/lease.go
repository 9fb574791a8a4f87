package brain

import (
	"context"
	"os"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
)

// On a remote the lease is a commit with no files, whose message is a storedLease. That ref decides,
// and the lease file mirrors it. Without a remote there is only the file.
const (
	remoteLeases = "refs/leases/"
	localLeases  = "refs/vantage/leases/"
	leaseName    = "brain"
)

const (
	// A write trusts what it knows of the remote's lease for this long. Acquire therefore waits as long
	// before it answers, and from then on no other machine that reaches the remote accepts a write.
	leaseTrust = time.Second
	// A write waits this long for the remote, and after a failure does not ask for offlinePause.
	leaseCheckTimeout = 3 * time.Second
	offlinePause      = time.Minute
)

// A Lease is the brain's lock while someone holds it.
type Lease struct {
	AgentID string    `json:"agentId"`
	Machine string    `json:"machine"`
	Expires time.Time `json:"expires"`

	home, caller string
}

type storedLease struct {
	Version int `json:"version"`
	Lease
	Home   string `json:"home"`
	Caller string `json:"caller"` // only a digest, because others could act as an agent whose id they know
}

func (b *Brain) holds(lease *Lease, caller Caller) bool {
	return lease.home == b.options.HomeID && lease.caller == Digest(caller.Agent)
}

// A savedLease is the lease file.
type savedLease struct {
	storedLease
	Taken  time.Time `json:"taken"`
	Commit string    `json:"commit,omitzero"` // the commit that the remote's ref holds
}

// lease returns the lease in force, if any, and the commit that the remote's ref holds.
func (b *Brain) lease() (*Lease, string, error) {
	var saved savedLease
	if err := b.readState(leaseFile, &saved); err != nil {
		return nil, "", err
	}
	// A lease that a clock dated in the future lasts as long as it was taken for, from now.
	if lead := saved.Taken.Sub(wallClock()); lead > 0 {
		saved.Taken, saved.Expires = saved.Taken.Add(-lead), saved.Expires.Add(-lead)
		if err := b.writeState(leaseFile, saved); err != nil {
			return nil, "", err
		}
	}
	if time.Now().After(saved.Expires) {
		return nil, saved.Commit, nil
	}
	saved.home, saved.caller = saved.Home, saved.Caller
	return &saved.Lease, saved.Commit, nil
}

// saveLease writes the lease file from a commit's message. A message that is no lease locks nothing.
func (b *Brain) saveLease(commit, message string, taken time.Time) error {
	saved := savedLease{Taken: taken, Commit: commit}
	if json.Unmarshal([]byte(message), &saved.storedLease) != nil {
		saved.storedLease = storedLease{}
	}
	saved.Version = 1
	return b.writeState(leaseFile, saved)
}

// mirrorLease makes the lease file say what was just fetched.
func (b *Brain) mirrorLease(ctx context.Context) error {
	commit, err := b.repo.Resolve(ctx, localLeases+leaseName)
	if err != nil {
		return err
	}
	if commit == "" {
		return b.removeState(leaseFile)
	}
	if _, mirrored, _ := b.lease(); mirrored == commit {
		return nil
	}
	message, taken, err := b.repo.Message(ctx, commit)
	if err != nil {
		return err
	}
	return b.saveLease(commit, message, taken)
}

func (l *Lease) refusal() error {
	return failure.New(failure.Locked, "Locked: %s on %s holds the brain's lock until %s", l.AgentID, l.Machine, l.Expires.Format(time.RFC3339)).
		WithEvidence(l).WithNext("Try again once vant_lock's status shows it free. Reading still works.")
}

func (b *Brain) checkLease(caller Caller) error {
	lease, _, err := b.lease()
	if lease != nil && !b.holds(lease, caller) {
		return lease.refusal()
	}
	return err
}

// asWriter is like withAgent, for work that the lock keeps out and that a sync should follow.
func (b *Brain) asWriter(ctx context.Context, caller Caller, work func(*agent) error) error {
	b.refreshLease(ctx)
	return b.withAgent(ctx, caller, func(a *agent) error {
		if err := b.checkLease(caller); err != nil {
			return err
		}
		defer b.recordWrite()
		return work(a)
	})
}

// refreshLease learns who holds the remote's lease, if it can: being offline stops no write.
func (b *Brain) refreshLease(ctx context.Context) {
	if b.options.Remote == "" {
		return
	}
	asked, trust := wallClock(), leaseTrust
	_ = b.mutex.do(ctx, func() error {
		if lease, _, _ := b.lease(); lease != nil && lease.home != b.options.HomeID {
			asked, trust = wallClock(), 0 // it may have been released a moment ago
		}
		return nil
	})
	due := func() bool {
		state := b.syncer.state()
		return !within(state.leaseSeen, time.Since(asked)+trust) && !within(state.unreachable, offlinePause)
	}
	if !due() {
		return
	}
	brief, cancel := context.WithTimeout(ctx, leaseCheckTimeout)
	defer cancel()
	err := b.syncer.fetching.do(brief, func() error {
		if !due() {
			return nil
		}
		return b.fetch(brief, b.ownRemote(), false)
	})
	if err != nil && ctx.Err() == nil {
		b.syncer.set(func(state *SyncState) { state.unreachable = wallClock() })
	}
}

// LockStatus returns the lease in force, if any. If the remote cannot be reached, it is the last one known.
func (b *Brain) LockStatus(ctx context.Context, caller Caller) (lease *Lease, yours bool, err error) {
	b.refreshLease(ctx)
	err = b.mutex.do(ctx, func() (err error) {
		lease, _, err = b.lease()
		return err
	})
	return lease, lease != nil && b.holds(lease, caller), err
}

// Acquire takes or renews the lock, unless another caller or another agentID holds it. It returns the lease in force.
func (b *Brain) Acquire(ctx context.Context, caller Caller, agentID string, ttl time.Duration) (lease *Lease, acquired bool, err error) {
	machine, _ := os.Hostname()
	renewal := false
	lease, acquired, err = b.swapLease(ctx, func(current *Lease) (*Lease, bool) {
		renewal = current != nil
		expires := time.Now().Add(ttl).UTC().Truncate(time.Millisecond)
		next := &Lease{agentID, machine, expires, b.options.HomeID, Digest(caller.Agent)}
		return next, current == nil || b.holds(current, caller) && current.AgentID == agentID
	})
	if acquired && !renewal && b.options.Remote != "" {
		select {
		case <-time.After(leaseTrust):
		case <-ctx.Done():
		}
		if b.options.AutoSync {
			_, _ = b.sync(ctx, b.ownRemote(), false) // a failure shows in the sync state
		}
	}
	return lease, acquired, err
}

// Release gives the lock up, if the caller holds it or force is set. An empty agentID matches any.
// It returns the lease that is still in force.
func (b *Brain) Release(ctx context.Context, caller Caller, agentID string, force bool) (lease *Lease, released bool, err error) {
	if _, yours, _ := b.LockStatus(ctx, caller); yours && b.syncer.state().Auto {
		_, _ = b.sync(ctx, b.ownRemote(), true) // so that the next holder starts from this one's work
	}
	return b.swapLease(ctx, func(current *Lease) (*Lease, bool) {
		return nil, current == nil || force || b.holds(current, caller) && (agentID == "" || current.AgentID == agentID)
	})
}

// swapLease replaces the lease as decide says, in one step for all processes and machines.
func (b *Brain) swapLease(ctx context.Context, decide func(current *Lease) (next *Lease, swap bool)) (inForce *Lease, swapped bool, err error) {
	var oldCommit, message string // the message is empty for a release
	plan := func() (err error) {
		var next *Lease
		if inForce, oldCommit, err = b.lease(); err != nil {
			return err
		}
		if next, swapped = decide(inForce); !swapped {
			return nil
		}
		if inForce, message = next, ""; next != nil {
			encoded, _ := rawjson.Marshal(storedLease{1, *next, next.home, next.caller})
			message = string(encoded)
		}
		return nil
	}
	if b.options.Remote == "" {
		err = b.mutex.do(ctx, func() error {
			return b.withProcessLock(ctx, func() error {
				if err := plan(); err != nil || !swapped {
					return err
				}
				return b.saveLease("", message, wallClock())
			})
		})
		return inForce, swapped && err == nil, err
	}
	err = b.syncer.fetching.do(ctx, func() (err error) {
		for range pushAttempts {
			if err := b.fetch(ctx, b.ownRemote(), false); err != nil {
				return err
			}
			if err := plan(); err != nil || !swapped || oldCommit+message == "" {
				return err
			}
			if err = b.pushLease(ctx, oldCommit, message); err == nil {
				break
			}
		}
		return err
	})
	return inForce, swapped && err == nil, err
}

func (b *Brain) pushLease(ctx context.Context, oldCommit, message string) (err error) {
	update := gitrepo.Update{Ref: remoteLeases + leaseName, Old: oldCommit}
	if message != "" {
		if update.New, err = b.repo.CommitMessage(ctx, message); err != nil {
			return err
		}
	}
	if _, err := b.repo.Push(ctx, b.options.Remote, update); err != nil {
		return syncFailure(err)
	}
	return b.saveLease(update.New, message, wallClock())
}
