package session

import (
	"context"
	"sync"
)

// A linger keeps what belongs to a client, such as its own server processes, until the client has left and its last
// call has ended. Without it, a call that the owner approves just after the client has left would find its server gone.
type linger struct {
	ctx context.Context
	end context.CancelFunc

	mu    sync.Mutex
	holds int
}

func newLinger(client context.Context) *linger {
	l := new(linger)
	l.ctx, l.end = context.WithCancel(context.Background())
	context.AfterFunc(client, l.hold())
	return l
}

// hold keeps the context from ending until release is called.
func (l *linger) hold() (release func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.holds++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.holds--; l.holds == 0 {
			l.end()
		}
	}
}
