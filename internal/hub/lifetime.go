package hub

import (
	"sync"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/system/buildinfo"
)

// A lifetime counts what keeps the hub: any visitor keeps it from being idle, and any call from being replaced.
type lifetime struct {
	over chan struct{}
	// Set before over is closed.
	reason   string
	replaced *buildinfo.Build

	mu        sync.Mutex
	visitors  int
	calls     int
	lastBusy  time.Time
	successor *buildinfo.Build
}

func newLifetime() *lifetime { return &lifetime{over: make(chan struct{}), lastBusy: time.Now()} }

// visit counts a visitor until leave is called.
func (l *lifetime) visit() (leave func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.visitors++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.visitors--
		l.lastBusy = time.Now()
	}
}

// beginCall counts a call until endCall, and reports whether the hub still takes any.
func (l *lifetime) beginCall() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.reason != "" {
		return false
	}
	l.calls++
	return true
}

func (l *lifetime) endCall() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls--
	l.lastBusy = time.Now()
	l.makeWay()
}

// extend counts a call that goes on after its request.
func (l *lifetime) extend() (release func()) {
	if !l.beginCall() {
		return func() {}
	}
	return l.endCall
}

// meet makes way for a newer binary, now or when the last call has ended.
func (l *lifetime) meet(visitor buildinfo.Build) {
	if !visitor.IsNewerThan(buildinfo.Current()) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.successor == nil || visitor.IsNewerThan(*l.successor) {
		l.successor = &visitor
	}
	l.makeWay()
}

func (l *lifetime) makeWay() {
	if l.successor != nil && l.calls == 0 && l.reason == "" {
		l.replaced = l.successor
		l.end("a newer binary takes over")
	}
}

func (l *lifetime) stopIfIdle(limit time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.visitors == 0 && l.calls == 0 && time.Since(l.lastBusy) >= limit {
		l.end("it is idle")
	}
}

func (l *lifetime) stop(reason string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.end(reason)
}

func (l *lifetime) end(reason string) {
	if l.reason == "" {
		l.reason = reason
		close(l.over)
	}
}
