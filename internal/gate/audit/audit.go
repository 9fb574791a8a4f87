// Package audit keeps the record of what agents asked for and what became of it, as JSON lines.
package audit

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"gopkg.in/natefinch/lumberjack.v2"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

const (
	fileMiB    = 32
	olderFiles = 7
	flushAfter = 200 * time.Millisecond
	flushBytes = 64 << 10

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
	// Arguments are as the call has them. The log keeps only their names and sizes: see summarize.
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

// Open returns the log of a home. It uses redact to remove secrets from arguments.
func Open(dir home.Dir, redact func(string) string) *Log {
	file := &lumberjack.Logger{Filename: dir.Path("audit", "audit.jsonl"), MaxSize: fileMiB, MaxBackups: olderFiles}
	return &Log{file: file, redact: redact}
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

// line encodes a record. The fields that say who called which tool are shortened but never redacted,
// since an ordinary word such as a source's name can also be the value of a private setting.
func (l *Log) line(record Record) []byte {
	record.Time, record.Arguments = time.Now().UTC(), l.summarize(record.Arguments)
	for _, text := range []*string{&record.Tool, &record.Agent, &record.Client, &record.Folder} {
		*text = display.Shorten(*text, maxText)
	}
	line, _ := rawjson.Marshal(record) // every field can be encoded
	return append(line, '\n')
}

// Redact makes a text that an agent wrote fit for the log: short, and without known secrets.
func (l *Log) Redact(text string) string {
	return display.Shorten(l.redact(display.Shorten(text, 64<<10)), maxText)
}

// targetArguments say what a call acts on. Only their values are logged, since any other may be a secret.
var targetArguments = []string{"path", "file", "filename", "source", "destination", "name", "owner", "repo", "branch", "action"}

// summarize returns the first few arguments, with their sizes in place of most values.
func (l *Log) summarize(arguments jsontext.Value) jsontext.Value {
	if arguments.Kind() != jsontext.KindBeginObject {
		return nil
	}
	summary, count := jsontext.Value("{}"), 0
	for name, value := range wire.Members(arguments) {
		if count++; count > maxArguments {
			break
		}
		text := fmt.Sprintf("<%d bytes>", len(value))
		// A URL can hold a password or a signed query.
		if value.Kind() == jsontext.KindString && slices.Contains(targetArguments, name) && !strings.ContainsAny(wire.Key(value), "\n@?=") {
			text = l.Redact(wire.Key(value))
		}
		summary = rawjson.SetMember(summary, l.Redact(name), wire.Quote(text))
	}
	return summary
}
