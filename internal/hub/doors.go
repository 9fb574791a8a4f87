package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
)

const (
	helloPatience = 30 * time.Second
	// A visitor that has stopped reading holds up the hub's exit no longer than this.
	partingPatience = 2 * time.Second
)

// A visit is one connection to the socket.
type visit struct {
	socket.Conn
	socket.Hello
	entrance catalog.Connection
}

func (v *visit) readHello() error {
	defer time.AfterFunc(helloPatience, func() { v.Close() }).Stop()
	line, long, err := v.Lines.Next()
	if err != nil {
		return err
	}
	if long != nil {
		io.Copy(io.Discard, long) //nolint:errcheck // the reply meets the same error
		return fmt.Errorf("too_large: the request is larger than %d MiB", wire.MaxMessage>>20)
	}
	if err := json.Unmarshal(line, &v.Hello, socket.Lenient()); err != nil {
		return err
	}
	if !v.entrance.Local {
		return v.confine()
	}
	v.Caller.Environment = v.Environment
	return nil
}

func (v *visit) reply(body any, err error) error {
	var reply socket.Reply
	if err == nil {
		reply.Body, err = json.Marshal(body, socket.Lenient())
	}
	if err != nil {
		reply.Error = err.Error()
	}
	return errors.Join(err, socket.WriteLine(v, reply))
}

func (h *hub) accept(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // out of file descriptors, say
			time.Sleep(tick)
			continue
		}
		h.work.Go(func() { h.serve(conn, catalog.Connection{Local: true}) })
	}
}

// serve takes one visit, by the socket or the HTTP door, as the entrance says.
func (h *hub) serve(conn net.Conn, entrance catalog.Connection) {
	defer conn.Close()
	defer h.lifetime.visit()()
	defer context.AfterFunc(h.life, func() { time.AfterFunc(partingPatience, func() { conn.Close() }) })()

	v := &visit{entrance: entrance, Conn: *socket.NewConn(conn, wire.MaxMessage)}
	if err := v.readHello(); err != nil {
		v.reply(nil, err) //nolint:errcheck // the visit ends anyway
		return
	}
	if entrance.Local {
		fmt.Fprintln(v)
		if h.Auto && v.Door != socket.DoorStop {
			h.lifetime.meet(v.Build)
		}
	}
	if !h.lifetime.beginCall() {
		socket.WriteLine(v, socket.Reply{Leaving: true}) //nolint:errcheck // as above
		return
	}
	admitted := sync.OnceFunc(h.lifetime.endCall)
	defer admitted()
	h.reload() //nolint:errcheck // so that a command sees an edit made just before it; status shows a problem

	if v.Door == socket.DoorMCP || v.Door == socket.DoorTool || v.Door == socket.DoorVant {
		h.memory().Connected(&v.Caller)
	}
	switch v.Door {
	case socket.DoorMCP:
		h.serveMCP(v, admitted)
		h.memory().Left(&v.Caller)
	case socket.DoorVant:
		h.serveVant(v, admitted)
	default:
		h.serveRequest(v)
	}
}

// serveRequest serves the doors that take one request.
func (h *hub) serveRequest(v *visit) {
	ctx, cancel := context.WithCancel(h.life)
	defer cancel()
	go func() {
		v.Lines.Next() //nolint:errcheck // returns when the visitor leaves
		cancel()
	}()
	v.reply(h.answer(ctx, v)) //nolint:errcheck // the visit ends anyway
}

func (h *hub) answer(ctx context.Context, v *visit) (any, error) {
	switch v.Door {
	case socket.DoorTool:
		return withBody(v, func(call socket.ToolCall) (any, error) {
			if err := h.checkSourceNames(v.Caller.Only); err != nil {
				return nil, err
			}
			return h.surface.Answer(ctx, gate.Request{Caller: &v.Caller, Name: call.Name, Arguments: call.Arguments}), nil
		})
	case socket.DoorApprovals:
		return h.owner.Waiting(), nil
	case socket.DoorDecide:
		return withBody(v, func(decision owner.Decision) (any, error) { return h.owner.Decide(decision) })
	case socket.DoorRevoke:
		return withBody(v, func(revocation owner.Revocation) (any, error) { return nil, h.owner.Revoke(revocation) })
	case socket.DoorChanges:
		return withBody(v, func(names []string) (any, error) {
			return h.owner.Definitions.AllChanges(names), h.checkSourceNames(names)
		})
	case socket.DoorSeen:
		return withBody(v, func(acceptance owner.Acceptance) (any, error) { return nil, h.owner.AcceptChanges(acceptance) })
	case socket.DoorForget:
		return withBody(v, func(note socket.NoteToForget) (any, error) { return h.forgetNote(ctx, &v.Caller, note) })
	case socket.DoorProve:
		return withBody(v, func(name string) (any, error) { return h.prove(ctx, &v.Caller, name) })
	case socket.DoorVitals:
		return h.vitals(), nil
	case socket.DoorSync:
		return nil, h.audit.Flush()
	case socket.DoorRecord:
		return withBody(v, func(change audit.Record) (any, error) { return nil, h.audit.WriteCommand(change) })
	case socket.DoorAddress:
		return h.door.URL(), nil
	case socket.DoorStop:
		h.lifetime.stop("it was stopped")
		return nil, nil
	}
	return nil, fmt.Errorf("the running hub does not know the request %q; run `vantage-mcp stop` and try again", v.Door)
}

func withBody[Body any](v *visit, serve func(Body) (any, error)) (any, error) {
	var body Body
	if err := json.Unmarshal(v.Body, &body, socket.Lenient()); err != nil {
		return nil, err
	}
	return serve(body)
}

// prove returns the number of a source's tools once it has shown that it answers.
func (h *hub) prove(ctx context.Context, caller *catalog.Caller, name string) (tools int, err error) {
	if err := h.checkSourceNames([]string{name}); err != nil {
		return 0, err
	}
	src := h.catalog.Snapshot().Source(name)
	if src == nil {
		return 0, catalog.ErrStale
	}
	err = src.ReadyFor(ctx, caller)
	return len(src.ListingFor(caller).Tools), err
}

func (h *hub) checkSourceNames(names []string) error {
	snapshot := h.catalog.Snapshot()
	for _, name := range names {
		if snapshot.Source(name) == nil {
			known := []string{}
			for _, src := range snapshot.Sources {
				known = append(known, src.Info.Name)
			}
			return fmt.Errorf("there is no source named %q; the sources are %q", name, known)
		}
	}
	return nil
}
