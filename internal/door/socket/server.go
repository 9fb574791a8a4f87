package socket

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/system/lifetime"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

const (
	helloPatience = 30 * time.Second
	// A client that has stopped reading holds up the hub's exit no longer than this.
	exitPatience = 2 * time.Second
)

// A Server is the hub's end of the socket.
type Server struct {
	Life     context.Context
	Lifetime *lifetime.Lifetime
	// Replaceable makes the hub exit for a client that is a newer build.
	Replaceable bool
	// Before runs before each request is handled. It may complete the request's Caller.
	Before   func(*Request)
	Handlers map[Method]Handler
}

// A Handler serves one connection. It must send a reply.
type Handler func(*Request)

// A Request is a connection that has sent its Hello.
type Request struct {
	*Conn
	Hello
	// Context ends with the hub, or when the handler returns.
	Context  context.Context
	Lifetime *lifetime.Lifetime
	// StayOpen is for a connection that goes on after its reply. From then on, only its calls keep the hub from being replaced.
	StayOpen func()
}

// Reply sends the body, or else the error. It returns nil if the client was sent the body.
func (r *Request) Reply(body any, err error) error {
	var reply Reply
	if err == nil {
		reply.Body, err = json.Marshal(body, Lenient())
	}
	if err != nil {
		reply.Error = err.Error()
	}
	return errors.Join(err, WriteLine(r, reply))
}

// Handle returns the handler of a method that has one reply. The context ends if the client leaves before it.
func Handle[Body any](answer func(context.Context, *catalog.Caller, Body) (any, error)) Handler {
	return func(r *Request) {
		ctx, cancel := context.WithCancelCause(r.Context)
		go func() {
			defer cancel(catalog.Cancellation("by ending its command"))
			r.Lines.Next() //nolint:errcheck // it returns when the connection is closed
		}()
		var body Body
		var reply any
		err := json.Unmarshal(r.Body, &body, Lenient())
		if err == nil {
			reply, err = answer(ctx, &r.Caller, body)
		}
		r.Reply(reply, err) //nolint:errcheck // the connection ends anyway
	}
}

// Serve handles one connection. Proved is what is known of the client for certain: that it came by the socket, or with whose token.
func (s *Server) Serve(conn net.Conn, proved catalog.Caller) {
	defer conn.Close()
	defer s.Lifetime.Connect()()
	defer context.AfterFunc(s.Life, func() { time.AfterFunc(exitPatience, func() { conn.Close() }) })()
	ctx, cancel := context.WithCancel(s.Life)
	defer cancel()

	r := &Request{Conn: newConn(conn, wire.MaxMessage), Context: ctx, Lifetime: s.Lifetime}
	if err := r.readHello(proved); err != nil {
		r.Reply(nil, err) //nolint:errcheck // the connection ends anyway
		return
	}
	if proved.Connection.Local {
		fmt.Fprintln(r)
		if s.Replaceable && r.Method != MethodStop {
			s.Lifetime.MakeWayFor(r.Build)
		}
	}
	if !s.Lifetime.BeginCall() {
		WriteLine(r, Reply{Leaving: true}) //nolint:errcheck // as above
		return
	}
	r.StayOpen = sync.OnceFunc(s.Lifetime.EndCall)
	defer r.StayOpen()
	s.Before(r)
	if handle := s.Handlers[r.Method]; handle == nil {
		r.Reply(nil, fmt.Errorf("the running hub does not know the request %q; run `vantage-mcp stop` and try again", r.Method)) //nolint:errcheck // as above
	} else if err := panics.Catch(func() { handle(r) }); err != nil {
		r.Reply(nil, err) //nolint:errcheck // as above
	}
}

func (r *Request) readHello(proved catalog.Caller) error {
	defer time.AfterFunc(helloPatience, func() { r.Close() }).Stop()
	line, long, err := r.Lines.Next()
	if err != nil {
		return err
	}
	if long != nil {
		io.Copy(io.Discard, long) //nolint:errcheck // the reply meets the same error
		return fmt.Errorf("too_large: the request is larger than %d MiB", wire.MaxMessage>>20)
	}
	if err := json.Unmarshal(line, &r.Hello, Lenient()); err != nil {
		return err
	}
	if !proved.Connection.Local {
		return r.confine(proved)
	}
	r.Caller.Environment, r.Caller.Connection = r.Environment, proved.Connection
	return nil
}

// confine gives a forwarder that came by HTTP what any HTTP client has: MCP, and no say in which of this machine's
// folders the hub uses. The id that it claims is hashed with the one that its token proves, so that it cannot pass for another agent.
func (r *Request) confine(proved catalog.Caller) error {
	switch {
	case r.Method != MethodMCP:
		return errors.New("the token opens only MCP")
	case r.Caller.Brain != "":
		return errors.New("--brain names a folder on the hub's machine, so it does not go with " + URLVariable)
	}
	proved.Agent, proved.Only = proved.Principal.AgentID(fmt.Sprintf("bridge:%.10x", sha256.Sum256([]byte(proved.Agent+r.Caller.Agent)))), r.Caller.Only
	r.Caller = proved
	return nil
}
