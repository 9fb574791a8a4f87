package hub

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/tools"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
)

// serveMCP serves a forwarder until it leaves. It calls admitted once the visit no longer counts as a call.
func (h *hub) serveMCP(v *visit, admitted func()) {
	ctx, cancel := context.WithCancel(h.life)
	defer cancel()
	v.Caller.Connection = catalog.Connection{ID: catalog.NewID(), Life: ctx, DetectsDisconnect: true, TokenValid: v.entrance.TokenValid, Local: v.entrance.Local}
	var session socket.Session
	_, err := withBody(v, func(body socket.Session) (any, error) {
		session = body
		return nil, h.admit(v, session)
	})
	if v.reply(nil, err) != nil {
		return
	}
	admitted()

	var options mcp.ServerSessionOptions
	if session.Initialize != nil {
		options.State = &mcp.ServerSessionState{InitializedParams: &mcp.InitializedParams{}, NegotiatedProtocolVersion: session.Revision}
		json.Unmarshal(session.Initialize, &options.State.InitializeParams) //nolint:errcheck // an earlier hub accepted them
		if greeting := options.State.InitializeParams; greeting != nil && greeting.Capabilities != nil {
			// The SDK fills this in only when it reads initialize itself.
			json.Unmarshal([]byte(gjson.GetBytes(session.Initialize, "capabilities.roots").Raw), &greeting.Capabilities.RootsV2) //nolint:errcheck // it has none
		}
	}
	server := h.surface.NewServer(ctx, v.Caller, session.Surface)
	conn := &connection{visit: v, lifetime: h.lifetime, writer: wire.NewWriter(v), held: map[wire.ID]bool{}}
	defer conn.release()
	served, err := server.Connect(ctx, conn, &options)
	if err != nil {
		return
	}
	if session.ListDigest != nil {
		server.Resume(session.ListDigest)
	}
	server.ResumeExtras(served, session)
	conn.express.Store(server.NewExpress(ctx, served, conn.respond))
	go conn.sayFarewell(ctx)
	served.Wait() //nolint:errcheck // the forwarder left, one way or another
}

func (h *hub) admit(v *visit, session socket.Session) error {
	if session.Resumed {
		return nil
	}
	if err := h.checkSourceNames(v.Caller.Only); err != nil {
		return fmt.Errorf("--only: %w", err)
	}
	for _, name := range session.Require {
		if _, err := h.prove(h.life, &v.Caller, name); err != nil {
			return fmt.Errorf("--require %s: %w", name, err)
		}
	}
	return nil
}

// A connection is the SDK's transport to one forwarder.
type connection struct {
	visit    *visit
	lifetime *lifetime
	writer   *wire.Writer
	express  atomic.Pointer[tools.Express] // once there is a session

	mu sync.Mutex
	// held has each tool call from when it is read until its answer is queued. So when the hub
	// makes way for another, a call that has no answer was never begun.
	held map[wire.ID]bool
}

func (c *connection) Connect(context.Context) (mcp.Connection, error) { return c, nil }
func (c *connection) SessionID() string                               { return "" }

func (c *connection) Read(ctx context.Context) (jsonrpc.Message, error) {
	for {
		line, long, err := c.visit.Lines.NextMessage()
		if err != nil {
			return nil, io.EOF
		}
		parsed, err := wire.ParseRequest(bytes.Clone(line), long)
		if err != nil {
			c.writer.Send(ctx, parsed.Fail(err)) //nolint:errcheck // the next read meets the same error
			continue
		}
		express := c.express.Load()
		if parsed.Method == "tools/call" && parsed.ID != nil {
			if id := wire.IDOf(parsed.ID); !c.hold(id) || express != nil && express.Take(id, parsed) {
				continue
			}
		} else if parsed.Method == "notifications/cancelled" && express != nil {
			express.Cancel(parsed.Params)
		}
		return parsed.ToSDK(), nil
	}
}

func (c *connection) hold(id wire.ID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.held[id] && !c.lifetime.beginCall() {
		return false
	}
	c.held[id] = true
	return true
}

func (c *connection) Write(ctx context.Context, message jsonrpc.Message) error {
	encoded, err := wire.FromSDK(message)
	if err != nil {
		return err
	}
	if encoded.Method == "" {
		c.respond(encoded)
		return nil
	}
	return c.writer.Send(ctx, encoded)
}

func (c *connection) respond(response wire.Message) {
	c.writer.Send(context.Background(), response) //nolint:errcheck // reading meets the same error
	c.mu.Lock()
	defer c.mu.Unlock()
	if id := wire.IDOf(response.ID); c.held[id] {
		delete(c.held, id)
		c.lifetime.endCall()
	}
}

// release ends the calls whose answer had nobody to go to.
func (c *connection) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for range c.held {
		c.lifetime.endCall()
	}
	clear(c.held)
}

func (c *connection) sayFarewell(ctx context.Context) {
	<-ctx.Done()
	select {
	case <-c.lifetime.over:
		params, _ := json.Marshal(socket.Farewell{Successor: c.lifetime.replaced})
		c.writer.Send(context.Background(), wire.Message{Method: socket.MethodFarewell, Params: params}) //nolint:errcheck // it has left
		<-c.writer.Close()
		c.visit.Close()
	default:
	}
}

func (c *connection) Close() error {
	c.writer.Close()
	return c.visit.Close()
}
