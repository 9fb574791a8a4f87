package usage

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/shape"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

const (
	maxOutlines = 2000
	// maxUnread bounds the memory that the starts of answers take until they are read.
	maxUnread = 200
)

// Answers keeps the outline of what each principal last got from each tool, in answers.json. It keeps no values.
//
// A call only copies the start of its answer. That is read when someone asks, or a few seconds later, so a loop
// of a thousand calls costs two readings.
type Answers struct {
	path string

	mu       sync.Mutex
	unread   map[answerKey]*unreadAnswers
	outlines map[string]outline // by digest; nil until the file has been read
	changed  bool
	saving   *time.Timer
	closed   bool
}

// An answerKey keeps principals apart, and the sources of different projects.
type answerKey struct {
	principal    catalog.Principal
	source, tool string
}

// digest changes with the tool's definition, after which its old answers say nothing.
func (k answerKey) digest(tool *catalog.Tool) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %s", k.principal.Name, k.principal.TokenID, k.source, tool.Definition()))
	return fmt.Sprintf("%x", sum[:16])
}

// unreadAnswers has the longest beside the latest, which is often the empty page at the end of a list.
type unreadAnswers struct {
	tool            *catalog.Tool
	longest, latest *answerStart
}

type outline struct {
	shape.Sketch
	Learned time.Time `json:"learned"`
}

type storedAnswers struct {
	Version  int                `json:"version"`
	Outlines map[string]outline `json:"outlines"`
}

// Note records the result of a call, unless the tool itself says that it gives that kind of value.
func (a *Answers) Note(principal catalog.Principal, entry *catalog.Entry, arguments jsontext.Value, result *catalog.Result) {
	value, err := result.Value()
	if err != nil {
		return
	}
	start := &answerStart{value: startOf(value.JSON, value.File)}
	if entry.Returns.Allows(start.value.kind()) {
		return
	}
	start.arguments, start.hasPicture = string(arguments[:min(len(arguments), sampleBytes)]), len(result.Pictures()) > 0
	for name, file := range value.Members {
		start.members = append(start.members, memberStart{name, startOf(nil, file)})
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	key := answerKey{principal, entry.Source.Key(), entry.Name}
	switch unread := a.unread[key]; {
	case unread == nil && len(a.unread) == maxUnread:
		return
	case unread == nil || unread.tool != entry.Tool:
		a.unread[key] = &unreadAnswers{entry.Tool, start, start}
	case len(start.value.data) >= len(unread.longest.value.data):
		unread.longest, unread.latest = start, start
	default:
		unread.latest = start
	}
	if a.saving == nil && !a.closed {
		a.saving = time.AfterFunc(saveAfter, panics.Guard(a.save, nil))
	}
}

// Outline returns what the principal last got from the tool. It is zero if that is not known.
func (a *Answers) Outline(principal catalog.Principal, entry *catalog.Entry) shape.Sketch {
	key := answerKey{principal, entry.Source.Key(), entry.Name}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.read(key); len(a.outlines) == 0 {
		return shape.Sketch{}
	}
	return a.outlines[key.digest(entry.Tool)].Sketch
}

// read turns a tool's unread answers into its outline. The caller holds the lock.
func (a *Answers) read(key answerKey) {
	if a.outlines == nil {
		var stored storedAnswers
		if err := home.ReadJSON(a.path, 1, &stored); err != nil && !errors.Is(err, fs.ErrNotExist) {
			slog.Warn("what tools answer is learned afresh", "error", err)
			stored.Outlines = nil
		}
		a.outlines = maps.Collect(maps.All(stored.Outlines))
	}
	unread := a.unread[key]
	if unread == nil {
		return
	}
	delete(a.unread, key)
	digest := key.digest(unread.tool)
	for _, start := range slices.Compact([]*answerStart{unread.longest, unread.latest}) {
		sketch, known := start.sketch(unread.tool), a.outlines[digest]
		isEmptier := strings.Count(sketch.Full, "any[]") > strings.Count(known.Full, "any[]") && len(sketch.Full) < len(known.Full)
		if sketch != known.Sketch && !isEmptier { // an empty list does not undo what is known of its items
			a.outlines[digest], a.changed = outline{sketch, time.Now()}, true
		}
	}
}

func (a *Answers) save() {
	a.mu.Lock()
	keys := slices.Collect(maps.Keys(a.unread))
	a.saving = nil
	a.mu.Unlock()
	for _, key := range keys { // one at a time, so that calls do not wait for all of them
		func() {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.read(key)
		}()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.changed {
		return
	}
	a.changed = false
	newestFirst := slices.SortedFunc(maps.Keys(a.outlines), func(x, y string) int { return a.outlines[y].Learned.Compare(a.outlines[x].Learned) })
	for _, digest := range newestFirst[min(len(newestFirst), maxOutlines):] {
		delete(a.outlines, digest)
	}
	if err := home.WriteJSON(a.path, storedAnswers{1, a.outlines}); err != nil {
		slog.Warn("cannot save what tools answer", "error", err)
	}
}

func (a *Answers) close() {
	a.mu.Lock()
	if a.closed = true; a.saving != nil {
		a.saving.Stop()
	}
	a.mu.Unlock()
	a.save()
}
