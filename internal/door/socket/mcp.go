package socket

import (
	"bytes"
	"context"
	"io"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/session"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/system/lifetime"
)

// ServeMCP replies to a request for MethodMCP, and then speaks MCP until the forwarder leaves.
// A new session is refused if admit gives an error.
func (r *Request) ServeMCP(sessions *session.Service, admit func(*catalog.Caller, Session) error) {
	ctx, cancel := context.WithCancel(r.Context)
	defer cancel()
	r.Caller.Connection.ID, r.Caller.Connection.Life, r.Caller.Connection.DetectsDisconnect = catalog.NewID(), ctx, true
	var wanted Session
	err := json.Unmarshal(r.Body, &wanted, Lenient())
	if err == nil && !wanted.Resumed {
		err = admit(&r.Caller, wanted)
	}
	if r.Reply(nil, err) != nil {
		return
	}
	r.StayOpen()
	conn := &transport{conn: r.Conn, lifetime: r.Lifetime, writer: wire.NewWriter(r), held: map[wire.ID]bool{}}
	defer conn.release()
	go conn.sayFarewell(ctx)
	sessions.Open(ctx, r.Caller, wanted.Surface).Serve(conn, wanted.State) //nolint:errcheck // the forwarder left, one way or another
}

// A transport is the SDK's transport to one forwarder. The SDK's own would end at a line that is too long or not JSON.
type transport struct {
	conn     *Conn
	lifetime *lifetime.Lifetime
	writer   *wire.Writer

	mu sync.Mutex
	// held has each tool call from when it is read until its answer is queued. So when the hub
	// makes way for another, a call that has no answer was never begun.
	held map[wire.ID]bool
}

func (t *transport) Connect(context.Context) (mcp.Connection, error) { return t, nil }
func (t *transport) SessionID() string                               { return "" }

func (t *transport) Read(ctx context.Context) (jsonrpc.Message, error) {
	for {
		line, long, err := t.conn.Lines.NextMessage()
		if err != nil {
			return nil, io.EOF
		}
		parsed, err := wire.ParseRequest(bytes.Clone(line), long)
		if err != nil {
			t.writer.Send(ctx, parsed.Fail(err)) //nolint:errcheck // the next read meets the same error
			continue
		}
		if parsed.Method == "tools/call" && parsed.ID != nil && !t.hold(wire.IDOf(parsed.ID)) {
			continue // the hub is exiting, and the forwarder sends the call to the next one
		}
		return parsed.ToSDK(), nil
	}
}

func (t *transport) hold(id wire.ID) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.held[id] && !t.lifetime.BeginCall() {
		return false
	}
	t.held[id] = true
	return true
}

func (t *transport) Write(ctx context.Context, message jsonrpc.Message) error {
	encoded, err := wire.FromSDK(message)
	if err != nil {
		return err
	}
	if encoded.Method == "" {
		t.respond(encoded)
		return nil
	}
	return t.writer.Send(ctx, encoded)
}

func (t *transport) respond(response wire.Message) {
	t.writer.Send(context.Background(), response) //nolint:errcheck // reading meets the same error
	t.mu.Lock()
	defer t.mu.Unlock()
	if id := wire.IDOf(response.ID); t.held[id] {
		delete(t.held, id)
		t.lifetime.EndCall()
	}
}

// release ends the calls whose answer had nobody to go to.
func (t *transport) release() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for range t.held {
		t.lifetime.EndCall()
	}
	clear(t.held)
}

// sayFarewell tells the forwarder that the hub exits in good order, and whether a newer one takes over.
func (t *transport) sayFarewell(ctx context.Context) {
	<-ctx.Done()
	select {
	case <-t.lifetime.Over:
		params, _ := json.Marshal(Farewell{Successor: t.lifetime.Successor})
		t.writer.Send(context.Background(), wire.Message{Method: FarewellNotification, Params: params}) //nolint:errcheck // it has left
		<-t.writer.Close()
		t.conn.Close()
	default:
	}
}

func (t *transport) Close() error {
	t.writer.Close()
	return t.conn.Close()
}
