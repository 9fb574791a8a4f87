// Package audit keeps the record of what agents asked for and what became of it, as JSON lines.
package audit

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"gopkg.in/natefinch/lumberjack.v2"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

const (
	fileMiB    = 32
	olderFiles = 7
	flushAfter = 200 * time.Millisecond
	flushBytes = 64 << 10

	usualLine    = 512
	maxArguments = 16
	maxText      = 200
)

// A Record is one line of the log.
type Record struct {
	Time     time.Time        `json:"time"`
	Event    string           `json:"event"`
	ID       string           `json:"id,omitzero"`
	Tool     string           `json:"tool,omitzero"`
	Category catalog.Category `json:"category,omitzero"`
	Agent    string           `json:"agent,omitzero"`
	Client   string           `json:"client,omitzero"`
	Folder   string           `json:"folder,omitzero"` // where the client works
	Script   string           `json:"script,omitzero"`
	// By is what let the call through: policy, owner, or grant and its id.
	By string `json:"by,omitzero"`
	// Arguments are as the call has them. The log keeps only their names and sizes: see appendSummary.
	Arguments    jsontext.Value `json:"arguments,omitzero"`
	Milliseconds int64          `json:"ms,omitzero"`
}

// Who names the caller for the owner. The start of an agent's id tells two agents of one client apart.
func (r Record) Who() string {
	agent := r.Agent
	if !strings.Contains(agent, ":") { // an id with a prefix may have been chosen, and differ only at its end
		agent = fmt.Sprintf("%.5s", agent)
	}
	if r.Client == "" || agent == "" {
		return r.Client + agent
	}
	return r.Client + " (" + agent + ")"
}

// A Log appends records to audit/audit.jsonl, and keeps a bounded number of older files.
type Log struct {
	redact func(string) string

	mu      sync.Mutex
	file    *lumberjack.Logger
	pending []byte
}

func folder(dir home.Dir) string { return dir.Path("audit") }

// Open returns the log of a home. Each text that agents control passes through redact.
func Open(dir home.Dir, redact func(string) string) *Log {
	file := &lumberjack.Logger{Filename: dir.Path("audit", "audit.jsonl"), MaxSize: fileMiB, MaxBackups: olderFiles}
	return &Log{file: file, redact: redact}
}

// WriteLater adds a record that may wait a moment before it reaches the file.
func (l *Log) WriteLater(record Record) {
	line := l.appendLine(make([]byte, 0, usualLine), &record)
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.pending) <= 1 {
		time.AfterFunc(flushAfter, func() { l.Flush() }) // Write reports a log that fails
	}
	if l.pending = append(l.pending, line...); len(l.pending) >= flushBytes {
		l.flush()
	}
}

// Write adds a record that is in the file when Write returns nil.
func (l *Log) Write(record Record) error {
	line := l.appendLine(make([]byte, 0, usualLine), &record)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending = append(l.pending, line...)
	return l.flush()
}

// WriteCommand is Write for a change that a command made. Such commands take no passphrase, so the record
// can neither pass for a call nor say that it was the owner's.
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

// appendLine writes what json.Marshal would, in a third of the time. Each call pays it.
func (l *Log) appendLine(line []byte, record *Record) []byte {
	line = append(time.Now().UTC().AppendFormat(append(line, `{"time":"`...), time.RFC3339Nano), '"')
	for _, member := range [...][2]string{
		{`,"event":`, record.Event}, {`,"id":`, record.ID}, {`,"tool":`, l.clean(record.Tool)}, {`,"category":`, string(record.Category)},
		{`,"agent":`, l.clean(record.Agent)}, {`,"client":`, l.clean(record.Client)}, {`,"folder":`, l.clean(record.Folder)},
		{`,"script":`, record.Script}, {`,"by":`, record.By},
	} {
		if member[1] != "" {
			line, _ = jsontext.AppendQuote(append(line, member[0]...), member[1])
		}
	}
	if record.Arguments.Kind() == jsontext.KindBeginObject {
		line = l.appendSummary(append(line, `,"arguments":`...), record.Arguments)
	}
	if record.Milliseconds != 0 {
		line = strconv.AppendInt(append(line, `,"ms":`...), record.Milliseconds, 10)
	}
	return append(line, "}\n"...)
}

func (l *Log) clean(text string) string {
	return display.Shorten(l.redact(display.Shorten(text, 64<<10)), maxText)
}

// locators are the arguments that say what a call acts on. Only their values are kept, since any other may be a secret.
var locators = []string{"path", "file", "filename", "source", "destination", "name", "owner", "repo", "branch", "action"}

func (l *Log) appendSummary(line []byte, arguments jsontext.Value) []byte {
	summary, count := append(line, '{'), 0
	for name, value := range wire.Members(arguments) {
		if count++; count > maxArguments {
			break
		} else if count > 1 {
			summary = append(summary, ',')
		}
		summary, _ = jsontext.AppendQuote(summary, l.clean(name))
		// A URL can hold a password or a signed query.
		if value.Kind() == jsontext.KindString && slices.Contains(locators, name) && !strings.ContainsAny(wire.Key(value), "\n@?=") {
			summary, _ = jsontext.AppendQuote(append(summary, ':'), l.clean(wire.Key(value)))
		} else {
			summary = append(strconv.AppendInt(append(summary, `:"<`...), int64(len(value)), 10), ` bytes>"`...)
		}
	}
	return append(summary, '}')
}
