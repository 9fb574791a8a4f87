// Package audit keeps the record of what agents asked for and what became of it, as lines of JSON.
//
// A [Log] makes records fit to be kept, and hands them to its store: the home's files (files.go), or
// the database of a team's hub (database.go).
package audit

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
)

const (
	flushAfter = 200 * time.Millisecond
	maxText    = 200
)

// A Reader finds records, including those that this process has only just written.
type Reader interface {
	// Select yields the records that pass, the newest first unless the filter says otherwise. It reads only as far as
	// it is asked to, and ends after an error. It has no record with a script's text.
	Select(ctx context.Context, filter Filter) iter.Seq2[Record, error]
	// CodeOf returns, by their ids, the records with the text of these scripts, which ran after since.
	// A script that only read, or has not ended, has none.
	CodeOf(ctx context.Context, scripts map[string]bool, since time.Time) (map[string]Record, error)
	// Counts returns the calls of at least the last month, by the Unix time at which each [Period] starts.
	Counts(ctx context.Context, only *Callers) (map[int64]Counts, error)
}

// A store is where a log keeps its records.
type store interface {
	Reader
	add(entry) error
	addLater(entry)
	// Flush writes the records that wait.
	Flush() error
	// Backlog tells of the records that wait.
	Backlog() Backlog
	// Close flushes, and releases the store.
	Close() error
}

// A Backlog is the records that a log has taken but not yet written.
type Backlog struct {
	Records int
	// Trouble is why they cannot be written at present, and nil while all is well.
	Trouble error
	// IsFull means that no further call may begin, since there is no room for its record.
	IsFull bool
}

// An entry is a record as it is kept, with its line of JSON.
type entry struct {
	Record
	line []byte
}

// A Log is safe for concurrent use.
type Log struct {
	store
	redact func(string) string

	mu      sync.Mutex
	scripts map[string]scriptNotes // by id, the running scripts that have done more than read
}

func newLog(store store, redact func(string) string) *Log {
	return &Log{store: store, redact: redact, scripts: map[string]scriptNotes{}}
}

// WriteLater adds a record to a buffer, which is written within a moment.
func (l *Log) WriteLater(record Record) { l.addLater(l.encode(record)) }

// Write adds a record that is in the log when Write returns nil.
func (l *Log) Write(record Record) error { return l.add(l.encode(record)) }

// WriteCommand is Write for a change that a command made. Such commands take no passphrase, so anyone could
// send the record. It must therefore not look like a call, or claim to come from the owner.
func (l *Log) WriteCommand(change Record) error {
	if !slices.Contains([]string{Configured, Installed, Uninstalled}, change.Event) {
		return fmt.Errorf("a command cannot record the event %q", change.Event)
	}
	return l.Write(Record{Event: change.Event, Tool: change.Tool, Client: "command line"})
}

// SetArguments gives a record, whose Tool and Category are set, what the log keeps of the arguments.
// It spares a call that has several records from cleaning and hashing them for each.
func (l *Log) SetArguments(record *Record, arguments jsontext.Value) {
	var withheld bool
	record.Arguments, withheld = l.cleanArguments(record.Tool, record.Category, arguments)
	if record.isClean = true; record.Script != "" && record.Arguments != nil && record.Category != catalog.Reads {
		l.noteScriptCall(record.Script, withheld)
	}
}

// encode dates a record, and gives it its line. The fields that say who called which tool are shortened but never
// redacted, since an ordinary word such as a source's name can also be the value of a private setting.
func (l *Log) encode(record Record) entry {
	if record.Time = time.Now().UTC(); !record.isClean {
		l.SetArguments(&record, record.Arguments)
	}
	for _, text := range []*string{&record.Tool, &record.Agent, &record.Client, &record.Folder, &record.Project, &record.Reason} {
		*text = display.Shorten(*text, maxText)
	}
	line, _ := rawjson.Marshal(record) // every field can be encoded
	return entry{record, bytes.ToValidUTF8(line, []byte("\uFFFD"))}
}

// Redact makes a text that an agent wrote fit for the log: short, and without known secrets.
func (l *Log) Redact(text string) string {
	return display.Shorten(l.redact(display.Shorten(text, 64<<10)), maxText)
}
