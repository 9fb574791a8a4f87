// Package usage keeps what the hub learns from agents' calls: which tools they use most, what those answer, and how
// many bytes it has kept out of their context.
//
// The most used tools are the hot set, which clients get listed beside the meta tools. A review (hotset.go) chooses it anew.
// What a project has used also counts in its searches (projects.go).
package usage

import (
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

const (
	saveAfter = 5 * time.Second
	// Period is the step in which savings are kept. Every time zone's hours start on one.
	Period     = audit.Period
	savingsAge = 31 * 24 * time.Hour
)

// stored is usage.json.
type stored struct {
	Version int                         `json:"version"`
	Tools   map[string]score            `json:"tools"`  // by SOURCE__TOOL
	Places  map[string]map[string]score `json:"places"` // by placeOf, and then by tool
	Hot     []string                    `json:"hot"`    // sorted
	Saved   map[int64]int64             `json:"saved"`  // bytes, by the Unix time at which the period starts
}

// A Ledger is the usage of one home. It is saved a few seconds after a change, and by Close.
type Ledger struct {
	Answers Answers

	path string

	mu sync.Mutex
	stored
	calls  int
	saving *time.Timer // set while there is something to save
	closed bool
}

// Open starts afresh if the file is damaged: all of it can be learned again.
func Open(dir home.Dir) *Ledger {
	l := &Ledger{path: dir.Path("usage.json")}
	l.Answers.path, l.Answers.unread = dir.Path("answers.json"), map[answerKey]*unreadAnswers{}
	if err := home.ReadJSON(l.path, 1, &l.stored); err != nil && !errors.Is(err, fs.ErrNotExist) {
		slog.Warn("usage is counted afresh", "error", err)
		l.stored = stored{}
	}
	l.Version, l.Tools, l.Saved = 1, maps.Collect(maps.All(l.Tools)), maps.Collect(maps.All(l.Saved))
	l.Places = maps.Collect(maps.All(l.Places))
	return l
}

// changed schedules a save. The caller holds the lock.
func (l *Ledger) changed() {
	if l.saving == nil && !l.closed {
		l.saving = time.AfterFunc(saveAfter, l.save)
	}
}

func (l *Ledger) save() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.saving == nil {
		return
	}
	l.saving.Stop()
	l.saving = nil
	now := time.Now()
	maps.DeleteFunc(l.Saved, func(start, _ int64) bool { return now.Sub(time.Unix(start, 0)) > savingsAge })
	l.forgetOldUse(now)
	if err := home.WriteJSON(l.path, l.stored); err != nil {
		slog.Warn("cannot save the usage", "error", err)
	}
}

// Close saves what is not saved yet.
func (l *Ledger) Close() {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.save()
	l.Answers.close()
}

// AddSavings counts bytes that an agent did not have to read or, if negative, has read after all.
func (l *Ledger) AddSavings(bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.Saved[time.Now().Truncate(Period).Unix()] += bytes
	l.changed()
}

// Savings returns the saved bytes by the Unix time at which each period starts.
func (l *Ledger) Savings() map[int64]int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.Saved)
}
