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

// firstID is a large number, so that the id of an answer with broken JSON is not confused with an id in its data.
const firstID = 1_000_000

var (
	// errNotTaken means that the server certainly did not act on a request.
	errNotTaken = errors.New("it did not take the request")
	// errRefused means that the server works, and turned this one request away.
	errRefused = errors.New("it answered")
	errClosed  = errors.New("its session was closed")
)

// A transport carries messages to one process or address. It gives what comes back to its session.
type transport interface {
	// send returns an error only if nothing was sent. Later trouble goes to session.fail or session.end.
	send(ctx context.Context, message wire.Message, header http.Header) error
	// close frees everything, and waits for a process to exit.
	close()
}

// A session is one run of a server: one process, or one session with a hosted server.
type session struct {
	instance  *instance
	transport transport
	connected chan struct{} // closed once transport is set; a process may send a request before that
	started   time.Time

	// The handshake sets these.
	serverDetails
	meta         jsontext.Value // the _meta of each request in the stateless revision; nil in the others
	capabilities jsontext.Value // the client's, as the server was told them
	hasRoots     bool
	revision     atomic.Pointer[string] // for the HTTP header

	// A session ends in three steps.
	accepting              context.Context // ends when the session takes no more requests
	life                   context.Context // ends when no request is left either
	closed                 chan struct{}   // is closed once the transport is closed too
	stopAccepting, endLife context.CancelFunc

	answered     atomic.Bool           // the server has answered a client's request
	faultCounted atomic.Bool           // the session's end has been counted as a fault of the source
	wantsLogin   atomic.Pointer[error] // why some of the server's tools are refused

	toolsChanged, otherListsChanged chan struct{}
	otherListsStale                 atomic.Bool

	// These serve the server's own requests (questions.go).
	openQuestions          atomic.Int32
	questions              sync.Map // the func that cancels each open request, by its id
	rootsAsked, rootsGiven chan struct{}
	rootsMissed            atomic.Bool // the server asked for roots at a time when the client could not be asked
	rootsAwaited           sync.Once

	logLevelMu sync.Mutex
	logLevel   string

	subscribedMu sync.Mutex
	subscribed   map[string]unsubscriber // by URI

	mu         sync.Mutex
	pending    map[int64]*pendingRequest
	lastID     int64
	drainCause error         // why the session takes no more requests
	endCause   error         // why it has ended
	listing    chan struct{} // closed when the listing of prompts and resources that is under way ends
	repairs    []string
	// notifiedAfter is lastID at the latest notification, until a later request is answered (unmatched.go).
	notifiedAfter int64
	// These say which client a log message may be meant for (notifications.go).
	cancelledBy *catalog.Caller
	cancelledAt time.Time
	soleCaller  *catalog.Caller // the caller of the latest request, as long as all have come from one client
	manyCallers bool
}

type pendingRequest struct {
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

func newSession(inst *instance) *session {
	s := &session{
		instance: inst, started: time.Now(), pending: map[int64]*pendingRequest{}, lastID: firstID, subscribed: map[string]unsubscriber{},
		connected: make(chan struct{}), toolsChanged: make(chan struct{}, 1), otherListsChanged: make(chan struct{}, 1),
		rootsAsked: make(chan struct{}, 1), rootsGiven: make(chan struct{}, 1), closed: make(chan struct{}),
	}
	s.life, s.endLife = context.WithCancel(context.Background())
	s.accepting, s.stopAccepting = context.WithCancel(s.life)
	s.otherListsStale.Store(true)
	return s
}

// guard returns a func that runs work, and ends the session if that panics.
func (s *session) guard(work func()) func() { return panics.Guard(work, s.end) }

// request sends params, an object without _meta, and returns the result as it came.
func (s *session) request(ctx context.Context, method string, params jsontext.Value, options requestOptions) (*catalog.Result, error) {
	waiting := &pendingRequest{requestOptions: options, outcome: make(chan outcome, 1)}
	s.mu.Lock()
	if cause := cmp.Or(s.endCause, s.drainCause); cause != nil {
		s.mu.Unlock()
		return nil, fmt.Errorf("%w: %w", errNotTaken, cause)
	}
	s.lastID++
	id := s.lastID
	s.pending[id] = waiting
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
	if err := s.transport.send(ctx, wire.Message{ID: rawID, Method: method, Params: withMeta(params, meta)}, options.header); err != nil {
		s.finish(id, outcome{err: fmt.Errorf("%w: %w", errNotTaken, err)})
	}
	select {
	case given := <-waiting.outcome:
		return given.result, given.err
	case <-ctx.Done():
	}
	if options.caller != nil { // this comes first, so that the request's logs can never be taken for another client's
		s.noteCancelled(options.caller)
	}
	if s.finish(id, outcome{err: context.Cause(ctx)}) && method != "initialize" { // MCP forbids cancelling that
		go s.guard(func() { s.cancel(rawID) })()
	}
	given := <-waiting.outcome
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
	s.notify(ctx, "notifications/cancelled", fmt.Appendf(nil, `{"requestId":%s}`, id))
}

// notify sends a notification. If that fails, the next request meets the same trouble and reports it.
func (s *session) notify(ctx context.Context, method string, params jsontext.Value) {
	s.mu.Lock()
	s.notifiedAfter = s.lastID
	s.mu.Unlock()
	s.transport.send(ctx, wire.Message{Method: method, Params: params}, nil) //nolint:errcheck // see above
}

// finish gives a request its outcome, unless it already has one.
func (s *session) finish(id int64, given outcome) bool {
	s.mu.Lock()
	waiting := s.pending[id]
	delete(s.pending, id)
	if given.result != nil && id > s.notifiedAfter {
		s.notifiedAfter = 0
	}
	drainCause, drained := s.drainCause, len(s.pending) == 0
	s.mu.Unlock()
	if waiting != nil {
		waiting.outcome <- given
	} else {
		given.result.Release()
	}
	if drainCause != nil && drained {
		s.end(drainCause)
	}
	return waiting != nil
}

// drain makes the session refuse new requests, and end after the last answer. It reports whether it has ended already.
func (s *session) drain(cause error) (ended bool) {
	s.mu.Lock()
	s.drainCause, ended = cause, len(s.pending) == 0
	s.mu.Unlock()
	s.stopAccepting()
	if ended {
		s.end(cause)
	}
	return ended
}

func (s *session) awaits(id jsontext.Value) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pending[numberOf(id)] != nil
}

// end fails every request that waits. Only the first cause counts.
func (s *session) end(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.endCause != nil {
		return
	}
	s.endCause = cause
	s.endLife()
	for _, waiting := range s.pending {
		waiting.outcome <- outcome{err: cause}
	}
	clear(s.pending)
}

func (s *session) cause() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.endCause, s.drainCause)
}

// endedBy is nil until the session has ended.
func (s *session) endedBy() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.endCause
}

// isStateless reports whether the handshake agreed on the stateless revision.
func (s *session) isStateless() bool { return s.meta != nil }

func (s *session) usable() bool { return s.cause() == nil }
