package identity

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
	"github.com/vantage-mcp/vantage-mcp/internal/system/postgres"
)

const (
	topic = "access"
	// maxBlind is how long the cache is trusted while the database cannot be read. It bounds how long a revocation
	// goes unseen by a replica that is cut off.
	maxBlind    = 2 * time.Minute
	reviewEvery = time.Second
	sweepEvery  = 10 * time.Minute
	// maxRechecks is how many people a replica asks the provider about at once, in the background.
	maxRechecks = 32
	maxQueued   = 4096
)

// A follower remembers how far the changes in the database have been read.
type follower struct {
	lastRead atomic.Pointer[time.Time]

	mu sync.Mutex
	// oldestOpen is the oldest transaction that was still open at the last look. It is zero after a look that failed.
	oldestOpen uint64
}

// Run keeps the cache right and sweeps the database, until life ends.
func (d *Directory) Run(life context.Context) {
	var work sync.WaitGroup
	defer work.Wait()
	d.follow(life)
	work.Go(func() { d.DB.Watch(life, topic, func() { d.follow(life) }) })
	work.Go(func() { repeat(life, sweepEvery, func() { d.sweep(life) }) })
	due := make(chan string, maxQueued)
	defer close(due)
	for range maxRechecks {
		work.Go(func() {
			for name := range due {
				if life.Err() == nil {
					panics.Guard(func() { d.recheck(name) }, nil)()
				}
			}
		})
	}
	repeat(life, reviewEvery, func() {
		for _, name := range d.review() {
			select {
			case due <- name:
			default: // a later review names the person again
			}
		}
	})
}

func repeat(life context.Context, every time.Duration, work func()) {
	for tick := time.Tick(every); life.Err() == nil; {
		panics.Guard(work, nil)()
		select {
		case <-life.Done():
		case <-tick:
		}
	}
}

// review returns the people who are due for a recheck.
func (d *Directory) review() []string {
	followed := cmp.Or(d.follower.lastRead.Load(), &time.Time{})
	due, expired := d.cache.review(d.Team(), *followed)
	for _, name := range expired {
		d.Forget(name)
	}
	return due
}

// follow reads again the entries of those whose access has changed. So its cost does not grow with the number of people.
func (d *Directory) follow(ctx context.Context) {
	f := &d.follower
	f.mu.Lock()
	defer f.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, postgres.Patience)
	defer cancel()
	since, began := f.oldestOpen, time.Now()
	f.oldestOpen = 0
	var oldestOpen uint64
	var changed []string
	err := d.DB.QueryRow(ctx, `SELECT pg_snapshot_xmin(pg_current_snapshot()),
		ARRAY(SELECT principal FROM access_changes WHERE transaction >= nullif($1::xid8, '0'))`, since).Scan(&oldestOpen, &changed)
	if err != nil {
		return
	}
	// After an outage the database may be another one, or restored from a backup, so its notes of changes prove nothing.
	if entries := d.cache.toReread(changed, since == 0 || oldestOpen < since); len(entries) > 0 {
		records, err := d.reread(ctx, idsOf(entries))
		if err != nil {
			return
		}
		for _, name := range d.cache.update(entries, records, d.Team()) {
			d.Forget(name)
		}
	}
	f.oldestOpen = oldestOpen
	f.lastRead.Store(&began)
}

func idsOf(entries []*entry) (ids []string) {
	for _, e := range entries {
		ids = append(ids, e.id)
	}
	return ids
}

// announce makes a change hold on this replica before it returns, and on the others a moment later.
func (d *Directory) announce(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), postgres.Patience)
	defer cancel()
	d.DB.Announce(ctx, topic)
	d.follow(ctx)
}

// sweep deletes what has expired. No query relies on it.
func (d *Directory) sweep(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	err := pgx.BeginFunc(ctx, d.DB, func(tx pgx.Tx) error {
		var alone bool
		if err := tx.QueryRow(ctx, `SELECT pg_try_advisory_xact_lock(hashtext('vantage-mcp sign-in sweep'))`).Scan(&alone); !alone {
			return err
		}
		_, err := tx.Exec(ctx, `
			DELETE FROM named_tokens WHERE expires <= now();
			DELETE FROM sign_ins WHERE expires <= now();
			DELETE FROM access_tokens WHERE expires <= now();
			DELETE FROM access_changes WHERE noted < now() - interval '1 hour'`)
		return err
	})
	if err != nil && ctx.Err() == nil {
		slog.Warn("expired sign-ins are still in the database", "error", err)
	}
}
