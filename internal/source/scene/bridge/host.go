package bridge

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/system/localsock"
)

// Patience bounds the waits for a host. Zero means the default.
type Patience struct {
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
	Params jsontext.Value
	// Budget is how long the method may run without being pinged, since it may keep the host from answering.
	Budget time.Duration
	// Stoppable says that the host interrupts the method after Budget.
	Stoppable bool
	// Wait is how long the request may wait for the main thread. The default is Patience.Busy.
	Wait time.Duration
	// Inline is the size from which a member should come as a part. By default the host decides.
	Inline int
	Store  Store
}

// isImmediate reports whether the host answers without its main thread.
func (r Request) isImmediate() bool { return r.Method == "ping" || r.Method == "cancel" }

const (
	// stopGrace, in units of Patience.Silence, is how long a host gets to stop a script and roll it back.
	stopGrace = 20
	// maxConnecting keeps a burst of pings within the host's listen backlog.
	maxConnecting = 16
)

// A Host is one running application.
type Host struct {
	Announcement
	patience Patience
	idPrefix string
	lastID   atomic.Int64

	turn     chan struct{}             // holds a token while a queued call is with the host
	lastTurn atomic.Pointer[time.Time] // when a call last got its turn
	work     *stream                   // belongs to whoever has the turn

	connecting chan struct{} // holds a token for each connection that awaits its greeting

	closed    chan struct{}
	survivors []Announcement // those that were there when the host ended; set before closed is closed
	detach    func()
	tasks     sync.WaitGroup
}

// Attach starts to watch a host. It fails if nothing listens at the host's address, but not if the host
// is merely stalled. If set, onClose is called once the host has ended or been detached.
func Attach(ctx context.Context, announcement Announcement, patience Patience, onClose func()) (*Host, error) {
	patience.Silence, patience.Busy = cmp.Or(patience.Silence, 3*time.Second), cmp.Or(patience.Busy, 30*time.Second)
	ctx, cancel := context.WithTimeout(ctx, patience.Silence)
	defer cancel()
	watched, err := localsock.Dial(ctx, announcement.Address)
	if err != nil {
		return nil, announcement.unreachable(err)
	}
	h := &Host{
		Announcement: announcement, patience: patience, idPrefix: rand.Text()[:8] + "-",
		turn: make(chan struct{}, 1), connecting: make(chan struct{}, maxConnecting),
		closed: make(chan struct{}), detach: func() { watched.Close() },
	}
	h.lastTurn.Store(new(time.Now()))
	h.tasks.Go(func() {
		_, _ = io.Copy(io.Discard, watched)
		watched.Close()
		h.survivors = Announcements(filepath.Dir(h.Path))
		close(h.closed)
		if onClose != nil {
			onClose()
		}
		h.turn <- struct{}{}
		h.dropWork()
		<-h.turn
	})
	return h, nil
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

// Outlived reports whether the host was open when the other ended. It asks no clock, as that may have been set since.
func (h *Host) Outlived(other *Host) bool {
	return other.IsClosed() && slices.ContainsFunc(other.survivors, func(a Announcement) bool { return a.Path == h.Path })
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
	if h.work == nil {
		var err error
		if h.work, err = h.connect(ctx); err != nil {
			return nil, err
		}
	}
	result, inStep, err := h.exchange(ctx, h.work, request)
	if !inStep || h.IsClosed() {
		h.dropWork()
	}
	return result, err
}

// Ask is Call without the queue, on a connection of its own.
func (h *Host) Ask(ctx context.Context, request Request) (jsontext.Value, error) {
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
	return h.Ask(ctx, Request{Method: "ping"})
}

func (h *Host) dropWork() {
	if h.work != nil {
		h.work.conn.Close()
		h.work = nil
	}
}

// awaitTurn waits in line for as long as the line moves.
func (h *Host) awaitTurn(ctx context.Context) error {
	stuck := time.NewTimer(h.patience.Busy)
	defer stuck.Stop()
	for {
		select {
		case h.turn <- struct{}{}:
			h.lastTurn.Store(new(time.Now()))
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-stuck.C:
			left := h.patience.Busy - time.Since(*h.lastTurn.Load())
			if left <= 0 {
				return failure.New(failure.BridgePipeBusy, "%s has been busy with another call for %v; this one did not run", h, h.patience.Busy).
					WithNext("Try again; vantage_ping shows what is running.")
			}
			stuck.Reset(left)
		}
	}
}

func (h *Host) connect(ctx context.Context) (*stream, error) {
	dialing, cancel := context.WithTimeout(ctx, h.patience.Silence)
	defer cancel()
	select {
	case h.connecting <- struct{}{}:
		defer func() { <-h.connecting }()
	case <-dialing.Done(): // the dial says so
	}
	conn, err := localsock.Dial(dialing, h.Address)
	if err != nil {
		return nil, cmp.Or[error](ctx.Err(), h.unreachable(err))
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	s := newStream(conn, h.patience.Silence)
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

// exchange sends a request and reads its answer. It also reports whether the stream can be used again.
func (h *Host) exchange(ctx context.Context, s *stream, request Request) (_ *catalog.Result, inStep bool, _ error) {
	a := &answer{id: h.idPrefix + strconv.FormatInt(h.lastID.Add(1), 10), store: request.Store}
	body, err := rawjson.Marshal(struct {
		ID     string         `json:"id"`
		Method string         `json:"method"`
		Agent  string         `json:"agent,omitzero"`
		Wait   float64        `json:"wait"`
		Inline int            `json:"inline,omitzero"`
		Params jsontext.Value `json:"params,omitzero"`
	}{a.id, request.Method, request.Agent, cmp.Or(request.Wait, h.patience.Busy).Seconds(), request.Inline, request.Params})
	if err != nil {
		return nil, true, failure.New(failure.InvalidArguments, "%v", err)
	}
	if len(body) > MaxFrame {
		return nil, true, failure.New(failure.TooLarge, "the request has %d bytes, and the bridge takes %d MiB", len(body), MaxFrame>>20).
			WithNext("Put the data in a file, and have the code read it.")
	}
	if ctx.Err() != nil {
		return nil, true, ctx.Err()
	}

	stop := context.AfterFunc(ctx, func() { s.conn.Close() })
	if err = s.write(frame(body)); err == nil {
		err = h.await(ctx, s, a, request)
	}
	inStep = stop() && err == nil
	if err == nil && a.failed == nil {
		return &a.result, inStep, nil
	}
	a.discard()
	if err == nil {
		return nil, inStep, a.failed
	}
	s.conn.Close() // from here on, the host cannot start the request
	if ctx.Err() != nil {
		h.cancel(request, a.id)
		return nil, false, ctx.Err()
	}
	return nil, false, h.explain(err, a.started)
}

// await reads frames until the answer is whole. A host may be silent for as long as it answers pings.
func (h *Host) await(ctx context.Context, s *stream, a *answer, request Request) error {
	sent := time.Now()
	var started time.Time
	for {
		done, err := a.read(s)
		if a.started && started.IsZero() {
			started = time.Now()
		}
		if !errors.Is(err, errSilent) {
			if done || err != nil {
				return err
			}
			continue
		}
		switch {
		case request.isImmediate() || a.parts > 0:
			return errors.New("it stopped answering")
		case !a.started && time.Since(sent) > cmp.Or(request.Wait, h.patience.Busy)+h.patience.Silence:
			return errors.New("it neither started nor refused the call")
		case a.started && time.Since(started) < request.Budget:
			continue
		case a.started && request.Stoppable && time.Since(started) > request.Budget+stopGrace*h.patience.Silence:
			return errors.New("it could not stop the code, which still runs")
		}
		if _, err := h.Ping(ctx); err != nil && !s.hasFrame() {
			return errors.New("it stopped answering")
		}
	}
}

// cancel asks the host to stop a request, without making the caller wait.
func (h *Host) cancel(request Request, id string) {
	if request.isImmediate() {
		return
	}
	h.tasks.Go(func() {
		_, _ = h.Ask(context.Background(), Request{Method: "cancel", Params: fmt.Appendf(nil, `{"id":%q}`, id)})
	})
}

func (h *Host) explain(err error, started bool) error {
	if refused, ok := errors.AsType[refusal](err); ok {
		failed := failure.From(refused.error)
		failed.Message += "; the call itself ran to its end"
		return failed
	}
	failed := h.unreachable(err)
	evidence := failed.Evidence.(map[string]any)
	if evidence["outcome"] = "did_not_run"; started {
		evidence["outcome"] = "unknown"
		failed.Message += "; the call may have taken effect"
	}
	return failed
}

// unreachable first gives the watch a moment to tell a host that died from one that misbehaves.
func (h *Host) unreachable(err error) *failure.Error {
	select {
	case <-h.closed:
		err = io.EOF
	case <-time.After(100 * time.Millisecond):
	}
	return h.Announcement.unreachable(err)
}

// unreachable names the link that an error of the connection points to.
func (a Announcement) unreachable(err error) *failure.Error {
	if errors.Is(err, io.EOF) || !ProcessExists(a.PID) {
		return Unavailable(ProcessLink, "%s has ended", a).
			WithNext("Call vantage_start. After a crash, vantage_checkpoint lists copies of the scene.")
	}
	return Unavailable(PingLink, "%s does not answer: %v", a, err).
		WithNext("The next call connects anew. If that fails too, vantage_start with new=true opens another host.")
}

func (a Announcement) String() string { return fmt.Sprintf("%s (host %d)", a.Host, a.PID) }
