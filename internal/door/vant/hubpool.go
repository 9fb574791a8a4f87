package vant

import (
	"context"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
)

// A hubPool keeps connections to the hub, each of which carries one call at a time. It starts
// another hub if that one has gone.
type hubPool struct {
	client socket.Client

	mutex  sync.Mutex
	idle   []*socket.Conn
	folder string
}

func (p *hubPool) brainFolder() string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.folder
}

// connect connects once, which opens the brain.
func (p *hubPool) connect(ctx context.Context) error {
	conn, err := p.take(ctx)
	if err == nil {
		p.put(conn)
	}
	return err
}

func (p *hubPool) take(ctx context.Context) (*socket.Conn, error) {
	p.mutex.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		defer p.mutex.Unlock()
		conn := p.idle[last]
		p.idle = p.idle[:last]
		return conn, nil
	}
	p.mutex.Unlock()
	conn, folder, err := p.client.Open(ctx, socket.MethodVant, nil)
	if err != nil {
		return nil, err
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return conn, json.Unmarshal(folder, &p.folder, socket.Lenient())
}

func (p *hubPool) put(conn *socket.Conn) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.idle = append(p.idle, conn)
}

func (p *hubPool) close() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, conn := range p.idle {
		conn.Close()
	}
	p.idle = nil
}

// ask sends a call again only if no hub can have begun it.
func (p *hubPool) ask(ctx context.Context, call socket.VantCall) (jsontext.Value, error) {
	for {
		conn, err := p.take(ctx)
		if err != nil {
			return nil, failure.From(err)
		}
		stop := context.AfterFunc(ctx, func() { conn.Close() }) // which withdraws the call
		var answer socket.VantAnswer
		if socket.WriteLine(conn, call) != nil {
			answer.Leaving = true // a line without its end is not acted on
		} else if line, _, readErr := conn.Lines.Next(); readErr != nil || json.Unmarshal(line, &answer, socket.Lenient()) != nil {
			err = failure.New(failure.OutcomeUnknown, "%v", socket.ErrLost).WithNext("Check whether the call took effect before you repeat it.")
		}
		if stop() && err == nil && !answer.Leaving {
			p.put(conn)
		} else {
			conn.Close()
		}
		switch {
		case err != nil:
			return nil, err
		case answer.Error != nil:
			return nil, answer.Error
		case !answer.Leaving:
			return answer.Result, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		}
	}
}
