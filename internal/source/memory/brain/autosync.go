package brain

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
)

const (
	syncDelay     = time.Second // how long a sync waits after a write, so that a burst becomes one commit
	maxRetryPause = 5 * time.Minute
	staleAfter    = time.Minute     // a read of notes this old starts a fetch, without waiting for it
	connectWait   = 3 * time.Second // how long reads wait for the fetch that a connection started
)

// SyncState says how far a brain is shared.
type SyncState struct {
	Remote    string    `json:"remote,omitzero"` // without its password
	Auto      bool      `json:"auto"`
	Unpushed  bool      `json:"unpushed,omitzero"`
	Last      time.Time `json:"last,omitzero"`
	Error     string    `json:"error,omitzero"`
	Conflicts []string  `json:"conflicts,omitzero"` // files in which a merge kept both sides
	// Skipped names the files that are in the last commit and could not be written to disk.
	Skipped []string `json:"skipped,omitempty"`

	writes                          int
	fetched, leaseSeen, unreachable time.Time     // by the wall clock
	pulled                          chan struct{} // closed once the awaited fetch is over
	awaitUntil                      time.Time
}

// A syncer holds the state of syncing with the remote.
type syncer struct {
	syncing  contextMutex
	fetching contextMutex  // also covers changing the remote's lease
	wrote    chan struct{} // asks runAutoSync for a push
	pull     chan struct{} // asks it for a pull

	mutex   sync.Mutex
	current SyncState
}

func (b *Brain) startSyncer() {
	s, remote := &b.syncer, b.options.Remote
	s.syncing, s.fetching = newContextMutex(), newContextMutex()
	s.wrote, s.pull = make(chan struct{}, 1), make(chan struct{}, 1)
	if remote == "" {
		return
	}
	_, err := os.Stat(b.repo.StatePath(unpushedMarker))
	s.current = SyncState{Remote: gitrepo.Redact(remote), Auto: b.options.AutoSync, Unpushed: err == nil}
	if s.current.Unpushed {
		signal(s.wrote)
	}
	if s.current.Auto {
		b.start(b.runAutoSync)
	}
	if b.options.Team != nil {
		b.queue = make(chan *queuedWrite)
		b.start(b.runWrites)
		b.FetchSoon()
	}
}

func (s *syncer) state() SyncState {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.current
}

func (s *syncer) set(change func(*SyncState)) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	change(&s.current)
}

// signal sends on a channel unless a signal is waiting there already.
func signal(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

// recordWrite remembers that there is something to push, and asks for that push.
func (b *Brain) recordWrite() {
	b.syncer.set(func(state *SyncState) {
		state.writes++
		if b.options.Remote != "" && !state.Unpushed {
			state.Unpushed = true
			_ = os.WriteFile(b.repo.StatePath(unpushedMarker), nil, 0o666) // If this fails, a restarted hub pushes with the next write.
		}
		if state.Auto {
			signal(b.syncer.wrote)
		}
	})
}

// FetchSoon starts a pull if the brain syncs by itself. Reads wait a moment for it.
func (b *Brain) FetchSoon() {
	b.syncer.set(func(state *SyncState) {
		if !state.Auto {
			return
		}
		if state.pulled == nil {
			state.pulled = make(chan struct{})
		}
		if state.Error == "" { // nobody should wait for a remote that is known to be away
			state.awaitUntil = time.Now().Add(connectWait)
		}
		signal(b.syncer.pull)
	})
}

// awaitFreshNotes waits briefly for a pull that FetchSoon started, or starts one if the notes are stale.
func (b *Brain) awaitFreshNotes(ctx context.Context) {
	state := b.syncer.state()
	if b.options.Team != nil && state.pulled == nil && !within(state.fetched, teamStaleAfter) {
		b.FetchSoon()
		state = b.syncer.state()
	}
	if state.pulled != nil {
		select {
		case <-state.pulled:
		case <-time.After(time.Until(state.awaitUntil)):
		case <-ctx.Done():
		}
	} else if state.Auto && !within(state.fetched, staleAfter) {
		b.syncer.set(func(state *SyncState) { state.fetched = wallClock() })
		signal(b.syncer.pull)
	}
}

// runAutoSync pulls and pushes when asked to, for as long as the brain is open. It retries a failed push after growing pauses.
func (b *Brain) runAutoSync() {
	var due <-chan time.Time // of the next push
	pause := syncDelay
	for {
		push := false
		select {
		case <-b.lifetime.Done():
			return
		case <-b.syncer.wrote:
			if due == nil {
				due = time.After(syncDelay)
			}
			continue
		case <-due:
			push, due = true, nil
		case <-b.syncer.pull:
		}
		_, err := b.sync(b.lifetime, b.ownRemote(), push)
		b.syncer.set(func(now *SyncState) {
			if now.pulled != nil && len(b.syncer.pull) == 0 {
				close(now.pulled)
				now.pulled = nil
			}
		})
		switch {
		case err == nil && !push && pause > syncDelay: // the remote is back
			pause, due = syncDelay, time.After(syncDelay)
		case err == nil:
			pause = syncDelay
		case b.lifetime.Err() == nil:
			b.options.Log.Warn("cannot sync the brain", "error", err)
			if push {
				pause = min(2*pause, maxRetryPause)
				due = time.After(pause)
			}
		}
	}
}
