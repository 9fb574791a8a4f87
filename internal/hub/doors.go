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

	"github.com/vantage-mcp/vantage-mcp/internal/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
	"github.com/vantage-mcp/vantage-mcp/internal/hubapi"
	"github.com/vantage-mcp/vantage-mcp/internal/owner"
	"github.com/vantage-mcp/vantage-mcp/internal/wire"
)

const (
	helloPatience = 30 * time.Second
	// A visitor that has stopped reading holds up the hub's exit no longer than this.
	partingPatience = 2 * time.Second
)

// A visit is one connection to the socket.
type visit struct {
	hubapi.Conn
	hubapi.Hello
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
	if err := json.Unmarshal(line, &v.Hello, hubapi.Lenient()); err != nil {
		return err
	}
	if !v.entrance.Local {
		return v.confine()
	}
	v.Caller.Environment = v.Environment
	return nil
}

func (v *visit) reply(body any, err error) error {
	var reply hubapi.Reply
	if err == nil {
		reply.Body, err = json.Marshal(body, hubapi.Lenient())
	}
	if err != nil {
		reply.Error = err.Error()
	}
	return errors.Join(err, hubapi.WriteLine(v, reply))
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

	v := &visit{entrance: entrance, Conn: *hubapi.NewConn(conn, wire.MaxMessage)}
	if err := v.readHello(); err != nil {
		v.reply(nil, err) //nolint:errcheck // the visit ends anyway
		return
	}
	if entrance.Local {
		fmt.Fprintln(v)
		if h.Auto && v.Door != hubapi.DoorStop {
			h.lifetime.meet(v.Build)
		}
	}
	if !h.lifetime.beginCall() {
		hubapi.WriteLine(v, hubapi.Reply{Leaving: true}) //nolint:errcheck // as above
		return
	}
	admitted := sync.OnceFunc(h.lifetime.endCall)
	defer admitted()
	h.reload() //nolint:errcheck // so that a command sees an edit made just before it; status shows a problem

	if v.Door == hubapi.DoorMCP || v.Door == hubapi.DoorTool || v.Door == hubapi.DoorVant {
		h.memory().Connected(&v.Caller)
	}
	switch v.Door {
	case hubapi.DoorMCP:
		h.serveMCP(v, admitted)
		h.memory().Left(&v.Caller)
	case hubapi.DoorVant:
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
	case hubapi.DoorTool:
		return withBody(v, func(call hubapi.ToolCall) (any, error) {
			if err := h.checkSourceNames(v.Caller.Only); err != nil {
				return nil, err
			}
			return h.surface.Answer(ctx, gate.Request{Caller: &v.Caller, Name: call.Name, Arguments: call.Arguments}), nil
		})
	case hubapi.DoorApprovals:
		return h.desk.Waiting(), nil
	case hubapi.DoorDecide:
		return withBody(v, func(decision owner.Decision) (any, error) { return h.desk.Decide(decision) })
	case hubapi.DoorRevoke:
		return withBody(v, func(revocation owner.Revocation) (any, error) { return nil, h.desk.Revoke(revocation) })
	case hubapi.DoorChanges:
		return withBody(v, func(names []string) (any, error) {
			return h.desk.Definitions.AllChanges(names), h.checkSourceNames(names)
		})
	case hubapi.DoorSeen:
		return withBody(v, func(acceptance owner.Acceptance) (any, error) { return nil, h.desk.AcceptChanges(acceptance) })
	case hubapi.DoorForget:
		return withBody(v, func(note hubapi.NoteToForget) (any, error) { return h.forgetNote(ctx, &v.Caller, note) })
	case hubapi.DoorProve:
		return withBody(v, func(name string) (any, error) { return h.prove(ctx, &v.Caller, name) })
	case hubapi.DoorVitals:
		return h.vitals(), nil
	case hubapi.DoorSync:
		return nil, h.audit.Flush()
	case hubapi.DoorRecord:
		return withBody(v, func(change audit.Record) (any, error) { return nil, h.audit.WriteCommand(change) })
	case hubapi.DoorAddress:
		return h.door.URL(), nil
	case hubapi.DoorStop:
		h.lifetime.stop("it was stopped")
		return nil, nil
	}
	return nil, fmt.Errorf("the running hub does not know the request %q; run `vantage-mcp stop` and try again", v.Door)
}

func withBody[Body any](v *visit, serve func(Body) (any, error)) (any, error) {
	var body Body
	if err := json.Unmarshal(v.Body, &body, hubapi.Lenient()); err != nil {
		return nil, err
	}
	return serve(body)
}

// prove returns the number of a source's tools once it has shown that it answers.
func (h *hub) prove(ctx context.Context, caller *catalog.Caller, name string) (tools int, err error) {
	if err := h.checkSourceNames([]string{name}); err != nil {
		return 0, err
	}
	shelf := h.catalog.Snapshot().Shelf(name)
	if shelf == nil {
		return 0, catalog.ErrStale
	}
	err = shelf.ReadyFor(ctx, caller)
	return len(shelf.ListingFor(caller).Tools), err
}

func (h *hub) checkSourceNames(names []string) error {
	snapshot := h.catalog.Snapshot()
	for _, name := range names {
		if snapshot.Shelf(name) == nil {
			known := []string{}
			for _, shelf := range snapshot.Shelves {
				known = append(known, shelf.Listed.Name)
			}
			return fmt.Errorf("there is no source named %q; the sources are %q", name, known)
		}
	}
	return nil
}
