package vant

import (
	"context"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
)

// A link keeps connections to the hub, each of which carries one call at a time. It starts
// another hub if that one has gone.
type link struct {
	client socket.Client

	mutex  sync.Mutex
	idle   []*socket.Conn
	folder string
}

func (l *link) brainFolder() string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.folder
}

// prove connects once, which opens the brain.
func (l *link) prove(ctx context.Context) error {
	conn, err := l.take(ctx)
	if err == nil {
		l.keep(conn)
	}
	return err
}

func (l *link) take(ctx context.Context) (*socket.Conn, error) {
	l.mutex.Lock()
	if last := len(l.idle) - 1; last >= 0 {
		defer l.mutex.Unlock()
		conn := l.idle[last]
		l.idle = l.idle[:last]
		return conn, nil
	}
	l.mutex.Unlock()
	conn, folder, err := l.client.Open(ctx, socket.MethodVant, nil)
	if err != nil {
		return nil, err
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return conn, json.Unmarshal(folder, &l.folder, socket.Lenient())
}

func (l *link) keep(conn *socket.Conn) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.idle = append(l.idle, conn)
}

func (l *link) close() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, conn := range l.idle {
		conn.Close()
	}
	l.idle = nil
}

// ask sends a call again only if no hub can have begun it.
func (l *link) ask(ctx context.Context, call socket.VantCall) (jsontext.Value, error) {
	for {
		conn, err := l.take(ctx)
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
			l.keep(conn)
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
