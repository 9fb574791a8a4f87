package audit

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

const (
	// A reader's pages grow, so that a glance is quick and an export takes few queries.
	firstPage, largestPage = 128, 2048
	maxPageBytes           = 8 << 20
	// searchTimeout ends a query that the database does not answer.
	searchTimeout = time.Minute
)

// isOrphan is true for a row of audit_open whose replica has stopped.
const isOrphan = `NOT EXISTS (SELECT FROM replicas WHERE id = audit_open.replica AND lease_until > now())`

// query hands each row to scan. The statement is planned for its very arguments, since the best plan for a common
// word is the worst for a rare one.
func (d *database) query(ctx context.Context, statement string, arguments []any, scan func(pgx.Rows) error) error {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	select {
	case d.searches <- struct{}{}:
		defer func() { <-d.searches }()
	case <-ctx.Done():
		return fmt.Errorf("cannot read the audit log, because other searches keep %w busy", ErrDatabase)
	}
	var batch pgx.Batch
	batch.Queue(`SELECT set_config('plan_cache_mode', 'force_custom_plan', true), set_config('jit', 'off', true)`)
	batch.Queue(statement, arguments...).Query(func(rows pgx.Rows) (err error) {
		for err == nil && rows.Next() {
			err = scan(rows)
		}
		return err
	})
	if err := d.db.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("cannot read the audit log from %w: %w", ErrDatabase, err)
	}
	return nil
}

// A foundRow is a row of a page.
type foundRow struct {
	key  key
	line []byte
	// isOrphan is nil unless this is the latest record of a call without an outcome.
	isOrphan *bool
}

func (d *database) Select(ctx context.Context, filter Filter) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		d.Flush()
		search, err := d.plan(ctx, filter)
		for size, more := firstPage, true; more && err == nil; size = min(4*size, largestPage) {
			var page []foundRow
			page, more, err = d.nextPage(ctx, search, size)
			for _, found := range page {
				for _, record := range found.records(filter) {
					if !yield(record, nil) {
						return
					}
				}
			}
		}
		if err != nil {
			yield(Record{}, err)
		}
	}
}

// nextPage reads a whole page before any of it is used, so that a slow reader holds no connection.
func (d *database) nextPage(ctx context.Context, s *search, size int) (page []foundRow, more bool, err error) {
	bytes, count := 0, 0
	statement, arguments := s.statement(size)
	err = d.query(ctx, statement, arguments, func(rows pgx.Rows) error {
		if count++; bytes > maxPageBytes {
			return nil
		}
		var found foundRow
		err := rows.Scan(&found.key, &found.line, &found.isOrphan)
		page, bytes = append(page, found), bytes+len(found.line)
		return err
	})
	if err != nil || len(page) == 0 {
		return nil, false, err
	}
	s.after = &page[len(page)-1].key
	return page, count == size || count > len(page), nil
}

// records returns what a filter shows of a row: nothing, its record, or also the outcome that its replica did not live to write.
func (f foundRow) records(filter Filter) (records []Record) {
	record, err := decode(f.line)
	if err != nil || !filter.passes(record) {
		return nil
	}
	isOpen := f.isOrphan != nil
	if isOpen && *f.isOrphan {
		records = append(records, lostOutcome(record))
	}
	if isLatest := records == nil && (isOpen || KindOf(record.Event) != Waiting); isLatest || !filter.wantsLatestOnly() {
		records = append(records, record)
	}
	if filter.OldestFirst {
		slices.Reverse(records)
	}
	return slices.DeleteFunc(records, func(shown Record) bool { return isOpen && !filter.hasWords(shown) })
}

// lostOutcome stands for the end of a call whose replica has stopped. It is never stored, because a replica that was only
// cut off still writes the true outcome.
func lostOutcome(latest Record) Record {
	outcome := latest
	if outcome.Event, outcome.Reason = string(failure.OutcomeUnknown), "its replica stopped"; latest.Event == Asked {
		outcome.Event = string(failure.ApprovalExpired)
	}
	return outcome
}

// eachRecord runs a statement that selects records.
func (d *database) eachRecord(ctx context.Context, use func(Record), statement string, arguments ...any) error {
	return d.query(ctx, statement, arguments, func(rows pgx.Rows) error {
		var line []byte
		if err := rows.Scan(&line); err != nil {
			return err
		}
		if record, err := decode(line); err == nil {
			use(record)
		}
		return nil
	})
}

func (d *database) CodeOf(ctx context.Context, scripts map[string]bool, _ time.Time) (map[string]Record, error) {
	found := map[string]Record{}
	if len(scripts) == 0 {
		return found, nil
	}
	return found, d.eachRecord(ctx, func(record Record) { found[record.ID] = record },
		`SELECT record FROM audit WHERE script = ANY ($1)`, mapped(slices.Collect(maps.Keys(scripts)), name))
}

func (d *database) Counts(ctx context.Context, only *Callers) (map[int64]Counts, error) {
	d.Flush()
	periods, chosen := map[int64]Counts{}, Callers{}
	if only != nil {
		chosen = *only
	}
	err := d.query(ctx, `SELECT period, sum(ok)::bigint, sum(refused)::bigint, sum(failed)::bigint FROM audit_counts
		WHERE principal = '' AND ($1 OR role <> '' AND role = ANY ($2)) OR principal <> '' AND principal = ANY ($3) AND role <> ALL ($2)
		GROUP BY period`, []any{only == nil, mapped(chosen.Roles, lowerName), mapped(chosen.Principals, name)}, func(rows pgx.Rows) error {
		var period int64
		var counts Counts
		err := rows.Scan(&period, &counts.Succeeded, &counts.Refused, &counts.Failed)
		periods[period] = counts
		return err
	})
	if err != nil {
		return nil, err
	}
	return periods, d.eachRecord(ctx, func(record Record) {
		if only.Admits(record) {
			countInto(periods, lostOutcome(record))
		}
	}, `SELECT record FROM audit WHERE key = ANY (ARRAY(SELECT key FROM audit_open WHERE `+isOrphan+`))`)
}

// mapped never returns nil, which SQL would take for NULL.
func mapped(texts []string, change func(string) string) []string {
	changed := make([]string, len(texts))
	for i, text := range texts {
		changed[i] = change(text)
	}
	return changed
}
