package audit

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"time"

	"gopkg.in/natefinch/lumberjack.v2"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

const (
	fileMiB    = 32
	olderFiles = 7
	flushBytes = 64 << 10
)

// files is the store of one person's hub. It appends to audit/audit.jsonl, and keeps a bounded number of older files.
type files struct {
	dir   home.Dir
	tally Tally

	mu      sync.Mutex
	file    *lumberjack.Logger
	pending []byte
}

func folder(dir home.Dir) string { return dir.Path("audit") }

// Open returns the log in the files of a home. It uses redact to remove secrets from arguments.
func Open(dir home.Dir, redact func(string) string) *Log {
	file := &lumberjack.Logger{Filename: dir.Path("audit", "audit.jsonl"), MaxSize: fileMiB, MaxBackups: olderFiles}
	return newLog(&files{dir: dir, file: file, tally: Tally{Home: dir, Period: Period}}, redact)
}

func (f *files) addLater(e entry) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.pending) <= 1 { // it is empty, but for the end of a torn line
		time.AfterFunc(flushAfter, func() { f.Flush() }) // add reports a log that fails
	}
	if f.pending = append(append(f.pending, e.line...), '\n'); len(f.pending) >= flushBytes {
		f.flush()
	}
}

func (f *files) add(e entry) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.pending = append(append(f.pending, e.line...), '\n')
	return f.flush()
}

func (f *files) Flush() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.flush()
}

func (f *files) flush() error {
	if len(f.pending) == 0 {
		return nil
	}
	written, err := f.file.Write(f.pending)
	f.pending = f.pending[:0]
	if err != nil && written > 0 {
		f.pending = append(f.pending, '\n') // ends the torn line
	}
	return err
}

func (f *files) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return errors.Join(f.flush(), f.file.Close())
}

// Backlog is always empty, since files keep nothing back to try again.
func (f *files) Backlog() Backlog { return Backlog{} }

func (f *files) Select(ctx context.Context, filter Filter) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		f.Flush()
		records := f.newestFirst(ctx, filter)
		if filter.OldestFirst { // the files are bounded, so they can be turned around in memory
			all := slices.Collect(records)
			slices.Reverse(all)
			records = slices.Values(all)
		}
		for record := range records {
			if !yield(record, nil) {
				return
			}
		}
	}
}

func (f *files) newestFirst(ctx context.Context, filter Filter) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		later := map[string]bool{} // the calls that have a later record
		// A word that only a call's earlier record has must not hide the later one, which outdates it.
		words := slices.DeleteFunc(slices.Clone(filter.Words), func(list []string) bool {
			return containing([][]string{list})([]byte(Asked + " " + Started))
		})
		for record := range matching(ctx, f.dir, words) {
			// The clock may have been set back, so an older record is not yet proof that all the rest are.
			if record.Time.Before(filter.Since.Add(-24 * time.Hour)) {
				return
			}
			if !filter.passes(record) {
				continue
			}
			if filter.wantsLatestOnly() {
				isOutdated := later[record.ID] && KindOf(record.Event) == Waiting
				if later[record.ID] = true; isOutdated {
					continue
				}
			}
			if len(words) < len(filter.Words) && !filter.hasWords(record) {
				continue
			}
			if !record.Time.Before(filter.Since) && (filter.Until.IsZero() || record.Time.Before(filter.Until)) && !yield(record) {
				return
			}
		}
	}
}

func (f *files) CodeOf(ctx context.Context, scripts map[string]bool, since time.Time) (map[string]Record, error) {
	found := map[string]Record{}
	if len(scripts) == 0 {
		return found, nil
	}
	for record := range matching(ctx, f.dir, [][]string{{ScriptText}}) {
		if record.Event == ScriptText && scripts[record.ID] {
			found[record.ID] = record
		}
		if len(found) == len(scripts) || record.Time.Before(since) {
			break
		}
	}
	return found, nil
}

func (f *files) Counts(ctx context.Context, only *Callers) (map[int64]Counts, error) {
	if f.Flush(); only == nil {
		return f.tally.Counts(), nil
	}
	counts := map[int64]Counts{}
	for record := range f.newestFirst(ctx, Filter{Only: only}) {
		countInto(counts, record)
	}
	return counts, nil
}
