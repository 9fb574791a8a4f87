// Package audit keeps the record of what agents asked for and what became of it, as JSON lines.
package audit

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"gopkg.in/natefinch/lumberjack.v2"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

const (
	fileMiB    = 32
	olderFiles = 7
	flushAfter = 200 * time.Millisecond
	flushBytes = 64 << 10

	maxText = 200
)

// A Log appends records to audit/audit.jsonl, and keeps a bounded number of older files.
type Log struct {
	redact func(string) string

	mu      sync.Mutex
	file    *lumberjack.Logger
	pending []byte
	scripts map[string]scriptNotes // by id, the running scripts that have done more than read
}

func folder(dir home.Dir) string { return dir.Path("audit") }

// Open returns the log of a home. It uses redact to remove secrets from arguments.
func Open(dir home.Dir, redact func(string) string) *Log {
	file := &lumberjack.Logger{Filename: dir.Path("audit", "audit.jsonl"), MaxSize: fileMiB, MaxBackups: olderFiles}
	return &Log{file: file, redact: redact, scripts: map[string]scriptNotes{}}
}

// WriteLater adds a record to a buffer, which is written to the file within a moment.
func (l *Log) WriteLater(record Record) {
	line := l.line(record)
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.pending) <= 1 { // it is empty, but for the end of a torn line
		time.AfterFunc(flushAfter, func() { l.Flush() }) // Write reports a log that fails
	}
	if l.pending = append(l.pending, line...); len(l.pending) >= flushBytes {
		l.flush()
	}
}

// Write adds a record that is in the file when Write returns nil.
func (l *Log) Write(record Record) error {
	line := l.line(record)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending = append(l.pending, line...)
	return l.flush()
}

// WriteCommand is Write for a change that a command made. Such commands take no passphrase, so anyone could
// send the record. It must therefore not look like a call, or claim to come from the owner.
func (l *Log) WriteCommand(change Record) error {
	if !slices.Contains([]string{Configured, Installed, Uninstalled}, change.Event) {
		return fmt.Errorf("a command cannot record the event %q", change.Event)
	}
	return l.Write(Record{Event: change.Event, Tool: change.Tool, Client: "command line"})
}

// Flush writes the records that wait.
func (l *Log) Flush() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.flush()
}

func (l *Log) flush() error {
	if len(l.pending) == 0 {
		return nil
	}
	written, err := l.file.Write(l.pending)
	l.pending = l.pending[:0]
	if err != nil && written > 0 {
		l.pending = append(l.pending, '\n') // ends the torn line
	}
	return err
}

// Close flushes and closes the file.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return errors.Join(l.flush(), l.file.Close())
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

// line encodes a record. The fields that say who called which tool are shortened but never redacted,
// since an ordinary word such as a source's name can also be the value of a private setting.
func (l *Log) line(record Record) []byte {
	if record.Time = time.Now().UTC(); !record.isClean {
		l.SetArguments(&record, record.Arguments)
	}
	for _, text := range []*string{&record.Tool, &record.Agent, &record.Client, &record.Folder, &record.Project, &record.Reason} {
		*text = display.Shorten(*text, maxText)
	}
	line, _ := rawjson.Marshal(record) // every field can be encoded
	return append(line, '\n')
}

// Redact makes a text that an agent wrote fit for the log: short, and without known secrets.
func (l *Log) Redact(text string) string {
	return display.Shorten(l.redact(display.Shorten(text, 64<<10)), maxText)
}
