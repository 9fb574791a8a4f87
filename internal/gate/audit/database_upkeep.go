package audit

import (
	"context"
	"encoding/hex"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

const (
	pruneEvery = time.Minute
	// pruneStep is how many rows one transaction deletes, and prunePause the rest that the database gets after it.
	pruneStep  = 1000
	prunePause = 50 * time.Millisecond
	// countsKept is the longest time that the console plots.
	countsKept = 32 * 24 * time.Hour
)

// Maintain does a replica's part in the upkeep of a team's log, until life ends. It sends the records that an earlier process
// left in the home, and deletes those that are older than keep says. Zero keeps them for ever.
func (l *Log) Maintain(life context.Context, keep func() time.Duration) {
	d, ok := l.store.(*database)
	if !ok {
		return
	}
	d.sendUnsent()
	for next := time.Tick(pruneEvery); ; {
		if err := d.prune(life, keep()); err != nil && life.Err() == nil {
			slog.Warn("cannot delete the old records of the audit log", "error", err)
		}
		select {
		case <-life.Done():
			return
		case <-next:
		}
	}
}

func (d *database) prune(ctx context.Context, keep time.Duration) error {
	// The database's clock decides, so that one replica with a wrong clock cannot empty the log.
	var now time.Time
	if err := d.db.QueryRow(ctx, `SELECT now()`).Scan(&now); err != nil {
		return err
	}
	err := d.deleteInSteps(ctx, `WITH old AS (DELETE FROM audit_counts WHERE ctid = ANY (ARRAY(
			SELECT ctid FROM audit_counts WHERE period < $1 ORDER BY period LIMIT $2)) RETURNING period)
		SELECT count(*) FROM old`, periodOf(now.Add(-countsKept)))
	if err != nil || keep == 0 {
		return err
	}
	return d.deleteInSteps(ctx, `WITH old AS (DELETE FROM audit WHERE key = ANY (ARRAY(
			SELECT key FROM audit WHERE key < $1 ORDER BY key LIMIT $2)) RETURNING key),
		ended AS (DELETE FROM audit_open WHERE key = ANY (ARRAY(SELECT key FROM old)))
		SELECT count(*) FROM old`, firstKey(now.Add(-keep)))
}

// deleteInSteps repeats a statement until it finds too little, or another replica is found at the same work.
func (d *database) deleteInSteps(ctx context.Context, statement string, before any) error {
	for ; ; time.Sleep(prunePause) {
		deleted := 0
		err := pgx.BeginFunc(ctx, d.db, func(tx pgx.Tx) error {
			var isOurTurn bool
			if err := tx.QueryRow(ctx, `SELECT pg_try_advisory_xact_lock(hashtext('vantage-mcp retention'))`).Scan(&isOurTurn); err != nil || !isOurTurn {
				return err
			}
			return tx.QueryRow(ctx, statement, before, pruneStep).Scan(&deleted)
		})
		if err != nil || deleted < pruneStep {
			return err
		}
	}
}

// An unsentFile holds the records that the database had not taken when a process ended.
type unsentFile struct {
	Version int         `json:"version"`
	Rows    []unsentRow `json:"rows"`
}

type unsentRow struct {
	Key     key            `json:"key"`
	Replica string         `json:"replica"`
	Line    jsontext.Value `json:"record"`
}

func saveUnsent(dir home.Dir, rows []*row) error {
	if len(rows) == 0 {
		return nil
	}
	file := unsentFile{Version: 1}
	for _, r := range rows {
		file.Rows = append(file.Rows, unsentRow{r.key, r.replica, r.line})
	}
	path := dir.Path("unsent", hex.EncodeToString(rows[0].key[:])+".json")
	slog.Warn("some records of the audit log wait in a file, until a replica next starts in this home", "records", len(rows), "file", path)
	return home.WriteJSON(path, file)
}

// sendUnsent removes a file only once its records are committed. Sending them again does no harm.
func (d *database) sendUnsent() {
	files, _ := os.ReadDir(d.dir.Path("unsent"))
	for _, found := range files {
		path := filepath.Join(d.dir.Path("unsent"), found.Name())
		var file unsentFile
		if err := home.ReadJSON(path, 1, &file); err != nil {
			slog.Warn("some records cannot be added to the audit log", "error", err)
			continue
		}
		for _, unsent := range file.Rows {
			if record, err := decode(unsent.Line); err == nil {
				d.enqueue(&row{entry: entry{record, unsent.Line}, key: unsent.Key, replica: unsent.Replica})
			}
		}
		if d.Flush() == nil {
			os.Remove(path)
		}
	}
}
