// Package brain keeps notes that several agents share in a git repository, without losing a write.
//
// The checked-out branch's notes are the files in the working tree. Any other branch's are its last
// commit, plus a draft while it has uncommitted writes (view.go, draft.go). Each write, and each hand
// edit that is about to be replaced, also goes into the private history (history.go). All of that
// works on the checked-out branch without git. Commits, merges and syncs are git's work (package gitrepo).
package brain

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/history"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
	"github.com/vantage-mcp/vantage-mcp/internal/system/meaning"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

// Options says where a brain is, and who opens it.
type Options struct {
	Folder string
	// StateFolder keeps each agent's branch and what it has read. The vectors of the notes are in a file beside it.
	StateFolder string
	// HomeID tells this home's agents from those of other homes and machines.
	HomeID string
	// Remote, if set, is where the brain is shared and its lease is held.
	Remote   string
	AutoSync bool
	// Team is nil unless the brain is a replica's, which needs AutoSync.
	Team *Team
	Git  gitrepo.Environment
	// FindKey describes a secret in a text. A note that holds one stays out of commits.
	FindKey func(text string) (kind string, found bool)
	// Model, if set, lets search go by meaning too.
	Model *meaning.Model
	Log   *slog.Logger
}

// A Brain is safe for use by many goroutines, and by several processes at once.
type Brain struct {
	options Options
	repo    *gitrepo.Repo
	vectors *meaning.Collection

	mutex       contextMutex // guards the repository and the next group of fields
	writer      *flock.Flock
	store       *history.Store // opened on first use, and closed when the process lock is released
	notes       *notes.Folder
	agents      map[string]*agent
	searchIndex *searchIndex
	cache       cache
	scripts     map[string]map[string]Script // as they were last read from disk, by folder and name
	uncommitted map[readKey]agentWrite       // agents' writes that await a commit
	commitError string                       // why the last commit that no agent asked for failed
	commits     int                          // how many were made since git gc last ran

	syncer syncer
	queue  chan *queuedWrite // on a team's hub, the writes that wait for a push

	lifetime   context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open opens the brain in a folder, and first makes one if there is none.
func Open(options Options) (*Brain, error) {
	repo, err := gitrepo.Open(options.Folder, options.Git)
	if err != nil {
		return nil, err
	}
	b := &Brain{options: options, repo: repo, mutex: newContextMutex(), writer: flock.New(repo.StatePath("writer")), notes: notes.Open(options.Folder), agents: map[string]*agent{}}
	b.scripts = map[string]map[string]Script{}
	if _, err := b.notes.Stat("any"); err == nil {
		_ = os.MkdirAll(b.notes.AbsPath(""), 0o777) // This only shows people where notes go. A write makes the folder too.
	}
	b.lifetime, b.stop = context.WithCancel(context.Background())
	if err := b.prepare(b.lifetime); err != nil {
		b.stop()
		return nil, err
	}
	b.vectors = options.Model.Collection(options.StateFolder + ".vectors")
	b.start(b.runUpkeep)
	b.startSyncer()
	return b, nil
}

// prepare makes this program's own files ready in a repository that was just opened.
func (b *Brain) prepare(ctx context.Context) error {
	b.cache, b.uncommitted = cache{}, map[readKey]agentWrite{}
	if err := os.MkdirAll(b.repo.TempFolder(), 0o700); err != nil {
		b.options.Log.Warn("cannot write to the brain", "error", err) // The notes can still be read.
		return nil
	}
	if err := b.migrate(ctx); err != nil {
		return err
	}
	if err := b.loadUncommittedWrites(ctx); err != nil {
		b.options.Log.Warn("cannot tell which writes await a commit", "error", err)
	}
	return nil
}

// start runs background work, which Close waits for.
func (b *Brain) start(work func()) {
	b.background.Go(panics.Guard(work, func(err error) {
		b.syncer.set(func(state *SyncState) { state.Error = err.Error() })
	}))
}

// inParallel runs two pieces of work at once, and returns the first failure when both have ended.
func inParallel(first, second func() error) (err error) {
	done := make(chan error, 1)
	panics.Go(func() { done <- second() }, func(err error) { done <- err })
	defer func() { err = cmp.Or(err, <-done) }()
	return first()
}

// ReopenIfReplaced starts afresh if the owner deleted the repository, or cloned another in its place.
func (b *Brain) ReopenIfReplaced(ctx context.Context) error {
	if _, err := os.Lstat(b.repo.TempFolder()); err == nil {
		return nil
	}
	return b.mutex.do(ctx, func() error {
		if err := b.repo.Create(); err != nil {
			return err
		}
		return b.prepare(ctx)
	})
}

// Close ends the background work, and commits what agents wrote. No call may be running.
func (b *Brain) Close() {
	b.stop()
	b.background.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), lastCommitTimeout)
	defer cancel()
	b.commitWrites(ctx, func(agentWrite) bool { return true })
	b.notes.Close()
	b.vectors.Close()
}

// A contextMutex is a lock that a caller can give up waiting for.
type contextMutex chan struct{}

func newContextMutex() contextMutex { return make(contextMutex, 1) }

func (t contextMutex) do(ctx context.Context, work func() error) error {
	select {
	case t <- struct{}{}:
		defer func() { <-t }()
		if err := ctx.Err(); err != nil {
			return err
		}
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// withProcessLock keeps this program's other processes out while work runs. The caller holds the mutex.
func (b *Brain) withProcessLock(ctx context.Context, work func() error) error {
	if b.writer.Locked() {
		return work()
	}
	if _, err := b.writer.TryLockContext(ctx, time.Millisecond); err != nil {
		return err
	}
	defer b.writer.Close()
	defer func() {
		if b.store != nil {
			b.store.Close()
			b.store = nil
		}
	}()
	return work()
}

func (b *Brain) withStore(ctx context.Context, work func(*history.Store) error) error {
	return b.withProcessLock(ctx, func() (err error) {
		if b.store == nil {
			if b.store, err = history.Open(b.repo.StatePath(historyFile)); err != nil {
				return err
			}
		}
		return work(b.store)
	})
}

func (b *Brain) readHistory(ctx context.Context, look func(*history.Tx) error) error {
	return b.withStore(ctx, func(store *history.Store) error { return store.View(look) })
}

func (b *Brain) updateHistory(ctx context.Context, change func(*history.Tx) error) error {
	return b.withStore(ctx, func(store *history.Store) error { return store.Update(change) })
}
