// Package stdio is `vantage-mcp --stdio`, the forwarder: it relays one client's MCP to the hub.
//
// It knows of MCP only what it takes to outlive a hub: which requests are unanswered, and how the session was set up.
//
// Start at [Run], which reads the client. The way to the hub and back is in link.go.
package stdio

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
)

const (
	maxInFlight      = 4096
	maxInFlightBytes = 512 << 20
	flushBytes       = 64 << 10
	// How long answers are waited for after the client's input has ended, as it does in a shell pipeline.
	partingPatience = 5 * time.Second
)

// A Dial connects to a hub, for a new session or to resume one.
type Dial func(context.Context, socket.Session) (*socket.Conn, error)

type forwarder struct {
	ctx    context.Context
	dial   Dial
	client *clientWriter

	// sending guards the link and what is on its way to it. It is taken before mu.
	sending        sync.Mutex
	link           *socket.Conn // nil between hubs
	shortLivedHubs int          // how many in a row have ended within a second
	outbox         []byte
	queued         []*request // the requests in outbox

	// relaying is held from taking an answer until it is with the client writer.
	relaying sync.Mutex

	mu        sync.Mutex
	setup     socket.Session
	inFlight  map[wire.ID]*request
	questions questions
	bytes     int           // of the params in inFlight
	count     int           // of all requests so far, which gives each its order
	answered  chan struct{} // signalled by each answer
}

// A request is one that the client awaits an answer to.
type request struct {
	wire.Message
	order int
	// Guarded by sending.
	sent   bool
	resent int

	batch *batch
}

// Run relays until the client's input ends. It fails only if the first hub refuses the session.
func Run(ctx context.Context, in io.Reader, out io.Writer, setup socket.Session, dial Dial) error {
	f := &forwarder{
		ctx: ctx, dial: dial, client: newClientWriter(out),
		setup: setup, inFlight: map[wire.ID]*request{}, answered: make(chan struct{}, 1),
	}
	f.sending.Lock()
	err := f.connect()
	f.sending.Unlock()
	if err != nil {
		return err
	}
	lines := wire.NewReader(in, wire.MaxMessage)
	for {
		line, long, err := lines.NextMessage()
		f.sending.Lock()
		if err == nil {
			f.take(line, long)
		}
		if err != nil || !lines.HasMessage() || len(f.outbox) > flushBytes {
			f.flush()
			f.client.flush()
		}
		f.sending.Unlock()
		if err != nil {
			f.awaitAnswers()
			return nil
		}
	}
}

func (f *forwarder) take(line []byte, long io.Reader) {
	if long == nil && line[0] == '[' {
		f.takeBatch(line)
		return
	}
	message, err := wire.ParseRequest(line, long)
	f.takeMessage(message, err, nil)
}

func (f *forwarder) takeMessage(message wire.Message, err error, group *batch) {
	switch {
	case err == nil && message.IsRequest():
		err = f.track(message, group)
	case err == nil && message.Method == "":
		if message.ID = f.hubsID(message.ID); message.ID == nil {
			return
		}
	case err == nil && message.Method == "notifications/cancelled":
		if cancelled := f.untrack([]byte(gjson.GetBytes(message.Params, "requestId").Raw)); cancelled != nil {
			f.client.withdraw(cancelled.batch)
		}
	}
	if err != nil {
		if message.Method == "" && (message.Result != nil || message.Error != nil) {
			message.ID = nil // the id of an answer is not one of the client's
		}
		group.expect()
		f.client.send(message.Fail(err), group)
		return
	}
	f.outbox = message.Append(f.outbox)
}

func (f *forwarder) track(message wire.Message, group *batch) error {
	id := wire.IDOf(message.ID)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.inFlight[id] != nil {
		return errors.New("this id belongs to a request that has not been answered yet")
	}
	if len(f.inFlight) >= maxInFlight || f.bytes+len(message.Params) > maxInFlightBytes {
		return failure.New(failure.Busy, "%d requests of this client are unanswered, and no more are taken", len(f.inFlight)).WithNext("Wait for answers.")
	}
	f.count++
	tracked := &request{Message: message.Clone(), order: f.count, batch: group}
	f.inFlight[id], f.bytes, f.queued = tracked, f.bytes+len(message.Params), append(f.queued, tracked)
	group.expect()
	return nil
}

// untrack returns the request with that id to exactly one caller, who owes the client its answer.
func (f *forwarder) untrack(rawID []byte) *request {
	id := wire.IDOf(rawID)
	f.mu.Lock()
	defer f.mu.Unlock()
	tracked := f.inFlight[id]
	if tracked != nil {
		delete(f.inFlight, id)
		f.bytes -= len(tracked.Params)
	}
	return tracked
}

func (f *forwarder) awaitAnswers() {
	patience := time.After(partingPatience)
	for slices.ContainsFunc(f.unanswered(), func(r *request) bool { return r.Method != "subscriptions/listen" }) {
		select {
		case <-f.answered:
		case <-patience:
			return
		}
	}
	f.relaying.Lock() // the last answer may be on its way out
	defer f.relaying.Unlock()
	f.client.flush()
}

func (f *forwarder) unanswered() []*request {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.SortedFunc(maps.Values(f.inFlight), func(a, b *request) int { return a.order - b.order })
}
