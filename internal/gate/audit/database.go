package audit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
	"github.com/vantage-mcp/vantage-mcp/internal/system/postgres"
)

const (
	// maxBacklog is how many bytes of records may wait for the database before no further call begins.
	maxBacklog = 32 << 20
	// maxBatch is the size at which a batch is closed, so that it commits well within postgres.Patience.
	maxBatch   = 256 << 10
	retryAfter = 250 * time.Millisecond
)

// ErrDatabase is in the error of a record that a team's database did not take.
var ErrDatabase = errors.New("the team's database")

var errNoLease = fmt.Errorf("%w no longer counts this replica as running", ErrDatabase)

// database is the store of a team's hub. One goroutine commits the records in batches, so that concurrent calls share
// a commit. While that fails, the start of a write is refused at once, and all other records wait.
type database struct {
	db  *postgres.DB
	dir home.Dir
	// searches limits the log's readers, so that slow ones cannot take the whole pool.
	searches chan struct{}
	wake     chan struct{}
	stop     context.CancelFunc
	stopped  chan struct{}
	// conn belongs to the committing goroutine. It is outside the pool, so that a write never waits for a connection.
	conn *pgx.Conn

	mu sync.Mutex
	// The first batchSize rows of the queue are being committed, and do not change until that has succeeded.
	queue     []*row
	batchSize int
	bytes     int
	trouble   error
}

// OpenDatabase returns the log of a team's hub. It uses redact to remove secrets from arguments.
func OpenDatabase(db *postgres.DB, dir home.Dir, redact func(string) string) *Log {
	life, stop := context.WithCancel(context.Background())
	d := &database{db: db, dir: dir, searches: make(chan struct{}, 2), wake: make(chan struct{}, 1), stop: stop, stopped: make(chan struct{})}
	go d.keepCommitting(life)
	return newLog(d, redact)
}

func (d *database) addLater(e entry) { d.enqueue(newRow(e, d.db.Replica)) }

func (d *database) enqueue(r *row) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.append(r)
}

func (d *database) append(r *row) {
	if d.queue, d.bytes = append(d.queue, r), d.bytes+len(r.line); len(d.queue) == d.batchSize+1 {
		time.AfterFunc(flushAfter, d.hurry)
	}
}

func (d *database) hurry() {
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

func (d *database) add(e entry) error { return d.commitThrough(newRow(e, d.db.Replica)) }

func (d *database) Flush() error { return d.commitThrough(nil) }

// commitThrough adds a row, if one is given, and waits until the queue has been committed up to its present end.
func (d *database) commitThrough(added *row) error {
	committed := make(chan error, 1)
	d.mu.Lock()
	if added != nil && (d.trouble == nil || !added.needsLease()) {
		d.append(added)
	}
	if d.trouble != nil || len(d.queue) == 0 {
		committed <- d.trouble
	} else {
		last := d.queue[len(d.queue)-1]
		last.waiters = append(last.waiters, committed)
	}
	d.mu.Unlock()
	d.hurry()
	return <-committed
}

func (d *database) Backlog() Backlog {
	d.mu.Lock()
	defer d.mu.Unlock()
	return Backlog{Records: len(d.queue), Trouble: d.trouble, IsFull: d.bytes >= maxBacklog}
}

func (d *database) keepCommitting(life context.Context) {
	defer close(d.stopped)
	defer d.disconnect()
	defer func() { d.fail(fmt.Errorf("%w is no longer written, because this replica is stopping", ErrDatabase)) }()
	var retry <-chan time.Time
	for {
		wake := d.wake
		if retry != nil {
			wake = nil
		}
		select {
		case <-life.Done():
			return
		case <-wake:
		case <-retry:
		}
		if retry = nil; !d.commitNext(life) {
			retry = time.After(retryAfter)
		}
	}
}

// commitNext commits one batch, and reports whether that worked.
func (d *database) commitNext(life context.Context) bool {
	batch := d.nextBatch()
	if len(batch) == 0 {
		return true
	}
	var hasLease bool
	var err error
	if panicked := panics.Catch(func() { hasLease, err = d.commit(life, batch) }); panicked != nil || err != nil {
		if d.fail(fmt.Errorf("%w does not take records at present", ErrDatabase)) {
			// The cause stays in the operator's log, since it may name the database's host and user.
			slog.Error("the audit log cannot be written, so writes are refused until it can", "error", errors.Join(panicked, err))
		}
		return false
	}
	d.finish(hasLease)
	return true
}

// nextBatch returns the same rows for as long as they fail. An attempt that timed out may still commit at any
// moment, and is harmless only if all that it adds is already there.
func (d *database) nextBatch() []*row {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.batchSize == 0 {
		for size := 0; d.batchSize < len(d.queue) && size < maxBatch; d.batchSize++ {
			size += len(d.queue[d.batchSize].line)
		}
	}
	return d.queue[:d.batchSize]
}

func (d *database) finish(hasLease bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, r := range d.queue[:d.batchSize] {
		if d.bytes -= len(r.line); r.needsLease() && !hasLease {
			r.tell(errNoLease)
		}
		r.tell(nil)
	}
	clear(d.queue[:d.batchSize])
	if d.queue, d.batchSize = d.queue[d.batchSize:], 0; d.trouble != nil {
		slog.Info("the audit log is written again", "waiting", len(d.queue))
	}
	// Whatever has gathered beyond a moment's records is written at once, and so is all that somebody waits for.
	if d.trouble != nil || d.bytes >= maxBatch || slices.ContainsFunc(d.queue, func(r *row) bool { return r.waiters != nil }) {
		d.hurry()
	} else if len(d.queue) > 0 {
		time.AfterFunc(flushAfter, d.hurry)
	}
	d.trouble = nil
}

// fail turns away all who wait, and reports whether the trouble is new. The writes among them will not run, so the records of
// their starts go, unless they are in the batch.
func (d *database) fail(trouble error) (isNew bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if isNew, d.trouble = d.trouble == nil, trouble; !isNew {
		return false
	}
	kept := d.queue[:0]
	for i, r := range d.queue {
		if r.tell(trouble); i >= d.batchSize && r.needsLease() {
			d.bytes -= len(r.line)
		} else {
			kept = append(kept, r)
		}
	}
	d.queue = kept
	return true
}

// commit tries a second connection if the first turns out to be broken, as it is after a restart of the database.
func (d *database) commit(ctx context.Context, batch []*row) (hasLease bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, postgres.Patience)
	defer cancel()
	if d.conn != nil {
		if hasLease, err = insert(ctx, d.conn, d.db.Replica, batch); err == nil {
			return hasLease, nil
		}
		d.disconnect()
	}
	if d.conn, err = pgx.ConnectConfig(ctx, d.db.Config().ConnConfig); err != nil {
		return false, err
	}
	if hasLease, err = insert(ctx, d.conn, d.db.Replica, batch); err != nil {
		d.disconnect()
	}
	return hasLease, err
}

func (d *database) disconnect() {
	if d.conn != nil {
		d.conn.PgConn().Conn().Close() // a polite goodbye could hang
		d.conn = nil
	}
}

// Close leaves what the database did not take in the home, for [Log.Maintain] to send.
func (d *database) Close() error {
	d.Flush()
	d.stop()
	<-d.stopped
	d.mu.Lock()
	defer d.mu.Unlock()
	unsent := slices.DeleteFunc(d.queue, (*row).needsLease)
	d.queue, d.batchSize, d.bytes = nil, 0, 0
	return saveUnsent(d.dir, unsent)
}
