// Package lifetime decides when the hub may exit.
package lifetime

import (
	"sync"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/system/buildinfo"
)

// A Lifetime counts what keeps the hub running: any connection keeps it from being idle, and any call from being replaced.
type Lifetime struct {
	// Over is closed when the hub is to exit.
	Over chan struct{}
	// These are set before Over is closed. Successor is the newer binary that takes over, if one does.
	Reason    string
	Successor *buildinfo.Build

	mu          sync.Mutex
	connections int
	calls       int
	lastBusy    time.Time
	newest      *buildinfo.Build // the newest binary that waits to take over
}

// New returns the lifetime of a hub that has just started.
func New() *Lifetime { return &Lifetime{Over: make(chan struct{}), lastBusy: time.Now()} }

// Connect counts a connection until leave is called.
func (l *Lifetime) Connect() (leave func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.connections++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.connections--
		l.lastBusy = time.Now()
	}
}

// BeginCall counts a call until EndCall, and reports whether the hub still takes any.
func (l *Lifetime) BeginCall() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.Reason != "" {
		return false
	}
	l.calls++
	return true
}

// EndCall ends a call that BeginCall counted.
func (l *Lifetime) EndCall() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls--
	l.lastBusy = time.Now()
	l.endIfReplaced()
}

// Hold counts a call that goes on after its request, until release is called. It counts nothing once the hub is exiting.
func (l *Lifetime) Hold() (release func()) {
	if !l.BeginCall() {
		return func() {}
	}
	return l.EndCall
}

// MakeWayFor ends the lifetime if the build is newer than this one: now or when the last call has ended.
func (l *Lifetime) MakeWayFor(build buildinfo.Build) {
	if !build.IsNewerThan(buildinfo.Current()) {
		return
	}
	l.makeWay(build)
}

// MakeWay is MakeWayFor another process of this same build.
func (l *Lifetime) MakeWay() { l.makeWay(buildinfo.Current()) }

func (l *Lifetime) makeWay(build buildinfo.Build) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.newest == nil || build.IsNewerThan(*l.newest) {
		l.newest = &build
	}
	l.endIfReplaced()
}

func (l *Lifetime) endIfReplaced() {
	if l.newest != nil && l.calls == 0 && l.Reason == "" {
		l.Successor = l.newest
		l.end("a newer binary takes over")
	}
}

// StopIfIdle ends the lifetime if nothing has used the hub for so long.
func (l *Lifetime) StopIfIdle(limit time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.connections == 0 && l.calls == 0 && time.Since(l.lastBusy) >= limit {
		l.end("it is idle")
	}
}

// Stop ends the lifetime now.
func (l *Lifetime) Stop(reason string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.end(reason)
}

func (l *Lifetime) end(reason string) {
	if l.Reason == "" {
		l.Reason = reason
		close(l.Over)
	}
}

// Calls returns how many calls are counted.
func (l *Lifetime) Calls() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.calls
}
