package socket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/system/buildinfo"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

const (
	// MaxLine bounds what the hub sends in one line, which for pending approvals can be many large requests.
	MaxLine = 1 << 30
	// AutoFlag marks a hub that a client started. It prints an empty line once it listens, or else why it cannot.
	AutoFlag      = "auto"
	startPatience = 30 * time.Second
)

// ErrNoHub means that no hub runs, and that the client was not to start one.
var ErrNoHub = errors.New("no hub is running")

// ErrLost means that the hub went away before it replied.
var ErrLost = errors.New("the hub ended before it answered, so the outcome is unknown")

// A Client talks to the hub of a home.
type Client struct {
	Home   home.Dir
	Caller catalog.Caller
	// Start makes it start a hub if none runs.
	Start bool
	// Unversioned keeps an older hub from making way for this binary.
	Unversioned bool
	// Bridge, if set, is used instead of the home.
	Bridge *Bridge
}

// A Conn is either end of a connection. Read it through Lines.
type Conn struct {
	net.Conn
	Lines *wire.Reader
}

func newConn(conn net.Conn, maxLine int) *Conn { return &Conn{conn, wire.NewReader(conn, maxLine)} }

// Lenient leaves it to the gate to judge the JSON of agents and servers that a line carries.
func Lenient() json.Options {
	return json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))
}

// WriteLine sends a Hello or a Reply.
func WriteLine(to io.Writer, value any) error {
	line, err := json.Marshal(value, Lenient())
	if err == nil {
		_, err = to.Write(append(line, '\n'))
	}
	return err
}

// Ask makes one request, and decodes the reply into answer unless it is nil.
func (c Client) Ask(ctx context.Context, method Method, body, answer any) error {
	conn, reply, err := c.Open(ctx, method, body)
	if err != nil {
		return err
	}
	defer conn.Close()
	if answer == nil {
		return nil
	}
	return json.Unmarshal(reply, answer, Lenient())
}

// Open makes a request, and returns the connection with the body of the reply.
func (c Client) Open(ctx context.Context, method Method, body any) (*Conn, jsontext.Value, error) {
	hello := Hello{Method: method, Build: buildinfo.Current(), Caller: c.Caller}
	if c.Unversioned {
		hello.Build = buildinfo.Build{}
	}
	if c.Bridge == nil && (method == MethodMCP || method == MethodTool || method == MethodReady) {
		hello.Environment = os.Environ()
	}
	var err error
	if hello.Body, err = json.Marshal(body, Lenient()); err != nil {
		return nil, nil, err
	}
	for deadline := time.Now().Add(startPatience); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		socket, err := c.dial(ctx)
		if err != nil {
			return nil, nil, err
		}
		conn := newConn(socket, MaxLine)
		reply, err := conn.greet(ctx, hello, c.Bridge == nil)
		if err == nil && !reply.Leaving && reply.Error == "" {
			return conn, reply.Body, nil
		}
		conn.Close()
		switch {
		case ctx.Err() != nil:
			return nil, nil, ctx.Err()
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, nil, fmt.Errorf("the hub does not answer; end its process, whose id is in %s", c.Home.Path("logs", "hub.log"))
		case reply.Error != "":
			return nil, nil, errors.New(reply.Error)
		case err != nil && (method == MethodTool || method == MethodDecide || method == MethodAddToken): // the others do no harm twice
			return nil, nil, ErrLost
		}
	}
	return nil, nil, fmt.Errorf("the hub keeps closing the connection; see %s", c.Home.Path("logs"))
}

// greet sends the Hello and reads the Reply. A local hub first sends an empty line, so one that hangs can be told from a slow request.
func (c *Conn) greet(ctx context.Context, hello Hello, isLocal bool) (reply Reply, err error) {
	defer context.AfterFunc(ctx, func() { c.Close() })()
	if isLocal {
		c.SetDeadline(time.Now().Add(startPatience)) //nolint:errcheck // reading meets the same error
	}
	if WriteLine(c, hello) != nil {
		return Reply{Leaving: true}, nil // a hello without its end is not acted on
	}
	line, _, err := c.Lines.Next()
	if c.SetDeadline(time.Time{}); err == nil && len(line) == 0 { //nolint:errcheck // as above
		line, _, err = c.Lines.Next()
	}
	if err == nil {
		err = json.Unmarshal(line, &reply, Lenient())
	}
	return reply, err
}
