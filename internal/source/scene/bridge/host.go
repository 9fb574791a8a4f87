package bridge

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/system/localsock"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

// Timeouts limits the waits for a host. Zero means the default.
type Timeouts struct {
	// Silence is how long a host may say nothing before it is pinged, and how long the ping or the rest
	// of a frame may take. Default 3 s.
	Silence time.Duration
	// Busy is how long a call waits for its turn while no other call finishes. Default 30 s.
	Busy time.Duration
}

// A Request is one call of a host's method.
type Request struct {
	Method string
	Agent  string
	// AgentName is what the host shows the artist of the agent.
	AgentName string
	Params    jsontext.Value
	// MayBlockFor is how long the method may keep the host from answering. The host is not pinged during that time.
	MayBlockFor time.Duration
	// Stoppable says that the host interrupts the method after MayBlockFor.
	Stoppable bool
	// Wait is how long the request may wait for the main thread. The default is Timeouts.Busy.
	Wait time.Duration
	// Inline is the size from which a member should come as a part. By default the host decides.
	Inline int
	Store  Store
}

// isImmediate reports whether the host answers without its main thread.
func (r Request) isImmediate() bool { return r.Method == "ping" || r.Method == "cancel" }

const (
	// stopGrace, in units of Timeouts.Silence, is how long a host gets to stop a script and roll it back.
	stopGrace = 20
	// maxConnecting keeps a burst of pings within the host's listen backlog.
	maxConnecting = 16
)

// A Host is one running application.
type Host struct {
	Announcement
	timeouts Timeouts
	idPrefix string
	lastID   atomic.Int64

	turn       chan struct{}             // holds a token while a queued call is with the host
	lastTurn   atomic.Pointer[time.Time] // when a call last got its turn
	callStream *stream                   // belongs to whoever has the turn

	connecting chan struct{} // holds a token for each connection that awaits its greeting

	closed      chan struct{}
	openAtClose []Announcement // the hosts that were announced when this one ended; set before closed is closed
	detach      func()
	tasks       sync.WaitGroup
}

// Attach starts to watch a host. It fails if nothing listens at the host's address, but not if the host
// is merely stalled. If set, onClose is called once the host has ended or been detached.
func Attach(ctx context.Context, announcement Announcement, timeouts Timeouts, onClose func()) (*Host, error) {
	timeouts.Silence, timeouts.Busy = cmp.Or(timeouts.Silence, 3*time.Second), cmp.Or(timeouts.Busy, 30*time.Second)
	ctx, cancel := context.WithTimeout(ctx, timeouts.Silence)
	defer cancel()
	watched, err := localsock.Dial(ctx, announcement.Address)
	if err != nil {
		return nil, announcement.unreachable(err)
	}
	h := &Host{
		Announcement: announcement, timeouts: timeouts, idPrefix: rand.Text()[:8] + "-",
		turn: make(chan struct{}, 1), connecting: make(chan struct{}, maxConnecting),
		closed: make(chan struct{}), detach: func() { watched.Close() },
	}
	h.lastTurn.Store(new(time.Now()))
	h.tasks.Go(panics.Guard(func() {
		h.awaitEnd(watched)
		if onClose != nil {
			onClose()
		}
		h.turn <- struct{}{}
		defer func() { <-h.turn }()
		h.closeCallStream()
	}, nil))
	return h, nil
}

// awaitEnd reads from a connection that carries no requests. Its end means that the host has closed.
func (h *Host) awaitEnd(watched io.ReadCloser) {
	defer close(h.closed)
	defer watched.Close()
	_, _ = io.Copy(io.Discard, watched)
	h.openAtClose = Announcements(filepath.Dir(h.Path))
}

// Closed is closed once the host has ended.
func (h *Host) Closed() <-chan struct{} { return h.closed }

// IsClosed reports whether the host has ended.
func (h *Host) IsClosed() bool {
	select {
	case <-h.closed:
		return true
	default:
		return false
	}
}

// Outlived reports whether the host was open when the other ended. It does not compare times, since the clock may have been set.
func (h *Host) Outlived(other *Host) bool {
	return other.IsClosed() && slices.ContainsFunc(other.openAtClose, func(a Announcement) bool { return a.Path == h.Path })
}

// Detach closes the connections once calls have returned. The host goes on running.
func (h *Host) Detach() {
	h.detach()
	h.tasks.Wait()
}

// Call waits for its turn, and has the host run the request.
func (h *Host) Call(ctx context.Context, request Request) (*catalog.Result, error) {
	if err := h.awaitTurn(ctx); err != nil {
		return nil, err
	}
	defer func() { <-h.turn }()
	if h.callStream == nil {
		var err error
		if h.callStream, err = h.connect(ctx); err != nil {
			return nil, err
		}
	}
	result, reusable, err := h.exchange(ctx, h.callStream, request)
	if !reusable || h.IsClosed() {
		h.closeCallStream()
	}
	return result, err
}

// CallUnqueued is Call without the queue, on a connection of its own.
func (h *Host) CallUnqueued(ctx context.Context, request Request) (jsontext.Value, error) {
	s, err := h.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer s.conn.Close()
	result, _, err := h.exchange(ctx, s, request)
	if err != nil {
		return nil, err
	}
	return result.Object, nil
}

// Ping proves that the bridge answers, even while the main thread is busy.
func (h *Host) Ping(ctx context.Context) (jsontext.Value, error) {
	return h.CallUnqueued(ctx, Request{Method: "ping"})
}

func (h *Host) closeCallStream() {
	if h.callStream != nil {
		h.callStream.conn.Close()
		h.callStream = nil
	}
}

// awaitTurn waits until no other call is with the host. It gives up only if the queue stops moving.
func (h *Host) awaitTurn(ctx context.Context) error {
	stuck := time.NewTimer(h.timeouts.Busy)
	defer stuck.Stop()
	for {
		select {
		case h.turn <- struct{}{}:
			h.lastTurn.Store(new(time.Now()))
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-stuck.C:
			left := h.timeouts.Busy - time.Since(*h.lastTurn.Load())
			if left <= 0 {
				return failure.New(failure.BridgePipeBusy, "%s has been busy with another call for %v; this one did not run", h, h.timeouts.Busy).
					WithNext("Try again; vantage_ping shows what is running.")
			}
			stuck.Reset(left)
		}
	}
}

func (h *Host) connect(ctx context.Context) (*stream, error) {
	dialing, cancel := context.WithTimeout(ctx, h.timeouts.Silence)
	defer cancel()
	select {
	case h.connecting <- struct{}{}:
		defer func() { <-h.connecting }()
	case <-dialing.Done(): // The dial below reports the time-out.
	}
	conn, err := localsock.Dial(dialing, h.Address)
	if err != nil {
		return nil, cmp.Or[error](ctx.Err(), h.unreachable(err))
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	s := newStream(conn, h.timeouts.Silence)
	if err := h.awaitGreeting(s); err != nil {
		conn.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return s, nil
}

func (h *Host) awaitGreeting(s *stream) error {
	greeting := &message{}
	kind, size, err := s.header()
	if err == nil && kind == jsonFrame {
		greeting, err = s.message(size)
	}
	switch {
	case err != nil:
		return h.unreachable(err)
	case greeting.Bridge != "vantage":
		return h.unreachable(errors.New("it sent no greeting"))
	case greeting.Protocol != Protocol:
		return Unavailable(PingLink, "%s speaks bridge protocol %d, and this vantage-mcp speaks %d", h, greeting.Protocol, Protocol).
			WithNext("The owner can run `vantage-mcp install blender` and restart Blender.")
	}
	return nil
}
