package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

// firstID is so high that the id of an answer with broken JSON can be told from an id in its data.
const firstID = 1_000_000

var (
	// errNotTaken means that the server certainly did not act on a request.
	errNotTaken = errors.New("it did not take the request")
	// errRefused means that the server is well, and turned this one request away.
	errRefused = errors.New("it answered")
	errRetired = errors.New("its session was closed")
)

// A link carries messages to one process or address. It gives what comes back to its session.
type link interface {
	// send returns an error only if nothing was sent. Later trouble goes to session.fail or session.end.
	send(ctx context.Context, message wire.Message, header http.Header) error
	// close frees everything, and waits for a process to exit.
	close()
}

// A session is one run of a server.
type session struct {
	server *Server
	link   link
	linked chan struct{} // closed once link is set, which a process may speak before
	greeting
	meta    jsontext.Value // what each request carries since 2026; nil before
	started time.Time
	// capabilities is what the server was told of its client.
	capabilities jsontext.Value
	hasRoots     bool

	toolsChanged        chan struct{}
	extrasChanged       chan struct{}
	taking              context.Context // ends when it takes no more requests
	life                context.Context // ends when it answers none either
	stopTaking, endLife context.CancelFunc
	done                <-chan struct{} // of life
	closed              chan struct{}   // and its link is closed

	answered   atomic.Bool // it has answered a call
	blamed     atomic.Bool // its end has counted as a fault
	asking     atomic.Int32
	revision   atomic.Pointer[string] // once it is agreed
	wantsLogin atomic.Pointer[error]  // why some of its tools are refused

	extrasStale atomic.Bool

	questions              sync.Map // how to withdraw each of the server's open requests, by its id
	rootsAsked, rootsGiven chan struct{}
	rootsMissed            atomic.Bool // it asked when the client could not be
	rootsAwaited           sync.Once

	leveling sync.Mutex
	logLevel string

	subscribing sync.Mutex
	subscribed  map[string]unsubscriber // by URI

	mu          sync.Mutex
	waiting     map[int64]*waiter
	lastID      int64
	retired     error // why it takes no more requests
	ending      error
	listing     chan struct{} // closed when the listing of extras that is under way ends
	cancelledBy *catalog.Caller
	cancelledAt time.Time
	soleCaller  *catalog.Caller // of the latest request, while all have come from one client
	manyCallers bool
}

type waiter struct {
	requestOptions
	outcome chan outcome
}

type outcome struct {
	result *catalog.Result
	err    error
}

type requestOptions struct {
	stillAllowed func() error
	progress     func(done, total float64, message string)
	header       http.Header
	caller       *catalog.Caller // nil for the hub's own requests
	meta         jsontext.Value  // in place of the session's
	acknowledged func()          // of subscriptions/listen
}

func newSession(server *Server) *session {
	s := &session{
		server: server, started: time.Now(), waiting: map[int64]*waiter{}, lastID: firstID, subscribed: map[string]unsubscriber{},
		linked: make(chan struct{}), toolsChanged: make(chan struct{}, 1), extrasChanged: make(chan struct{}, 1),
		rootsAsked: make(chan struct{}, 1), rootsGiven: make(chan struct{}, 1), closed: make(chan struct{}),
	}
	s.life, s.endLife = context.WithCancel(context.Background())
	s.taking, s.stopTaking = context.WithCancel(s.life)
	s.done = s.life.Done()
	s.extrasStale.Store(true)
	return s
}

// guard returns a func that runs work, and ends the session if that panics.
func (s *session) guard(work func()) func() { return panics.Guard(work, s.end) }

// request sends params, an object without _meta, and returns the result as it came.
func (s *session) request(ctx context.Context, method string, params jsontext.Value, options requestOptions) (*catalog.Result, error) {
	w := &waiter{requestOptions: options, outcome: make(chan outcome, 1)}
	s.mu.Lock()
	if cause := cmp.Or(s.ending, s.retired); cause != nil {
		s.mu.Unlock()
		return nil, fmt.Errorf("%w: %w", errNotTaken, cause)
	}
	s.lastID++
	id := s.lastID
	s.waiting[id] = w
	if options.caller != nil && !s.manyCallers {
		s.noteCaller(options.caller)
	}
	s.mu.Unlock()

	rawID := strconv.AppendInt(nil, id, 10)
	meta := s.meta
	if options.meta != nil {
		meta = options.meta
	}
	if options.progress != nil {
		meta = rawjson.SetMember(meta, "progressToken", rawID)
	}
	if err := s.link.send(ctx, wire.Message{ID: rawID, Method: method, Params: withMeta(params, meta)}, options.header); err != nil {
		s.settle(id, outcome{err: fmt.Errorf("%w: %w", errNotTaken, err)})
	}
	select {
	case given := <-w.outcome:
		return given.result, given.err
	case <-ctx.Done():
	}
	if options.caller != nil { // first, so that there is no moment in which its logs could be another's
		s.noteCancelled(options.caller)
	}
	if s.settle(id, outcome{err: context.Cause(ctx)}) && method != "initialize" { // which may not be cancelled
		go s.guard(func() { s.cancel(rawID) })()
	}
	given := <-w.outcome
	return given.result, given.err
}

func withMeta(params, meta jsontext.Value) jsontext.Value {
	if meta == nil {
		return params
	}
	if string(params) == "{}" {
		return slices.Concat([]byte(`{"_meta":`), meta, []byte("}"))
	}
	return slices.Concat(params[:len(params)-1], []byte(`,"_meta":`), meta, []byte("}"))
}

func (s *session) cancel(id jsontext.Value) {
	ctx, stop := context.WithTimeout(context.Background(), 5*time.Second)
	defer stop()
	notice := wire.Message{Method: "notifications/cancelled", Params: fmt.Appendf(nil, `{"requestId":%s}`, id)}
	s.link.send(ctx, notice, nil) //nolint:errcheck // a cancellation is only advice
}

// settle gives a request its outcome, unless it already has one.
func (s *session) settle(id int64, given outcome) bool {
	s.mu.Lock()
	w := s.waiting[id]
	delete(s.waiting, id)
	retired, drained := s.retired, len(s.waiting) == 0
	s.mu.Unlock()
	if w != nil {
		w.outcome <- given
	} else {
		given.result.Release()
	}
	if retired != nil && drained {
		s.end(retired)
	}
	return w != nil
}

// retire takes no more requests, and ends the session after the last answer. It reports whether that is now.
func (s *session) retire(cause error) (ended bool) {
	s.mu.Lock()
	s.retired, ended = cause, len(s.waiting) == 0
	s.mu.Unlock()
	s.stopTaking()
	if ended {
		s.end(cause)
	}
	return ended
}

func (s *session) awaits(id jsontext.Value) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.waiting[numberOf(id)] != nil
}

// end fails every request that waits. Only the first cause counts.
func (s *session) end(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ending != nil {
		return
	}
	s.ending = cause
	s.endLife()
	for _, w := range s.waiting {
		w.outcome <- outcome{err: cause}
	}
	clear(s.waiting)
}

func (s *session) cause() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.ending, s.retired)
}

// endedBy is nil until the session has ended.
func (s *session) endedBy() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ending
}

func (s *session) usable() bool { return s.cause() == nil }
