package mcpserver

import (
	"context"
	"sync"
	"time"
)

// longestTurn keeps one slow call from holding up all the others.
const longestTurn = 2 * time.Second

// awaitTurn makes the writes to a shared process run one after another. Such a server is written for one agent, and
// many read a file, change it and write it back with no lock, so that of two writes at once one is lost.
func (s *Server) awaitTurn(ctx context.Context) (done func(), err error) {
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	release := sync.OnceFunc(func() { <-s.turn })
	limit := time.AfterFunc(longestTurn, release)
	return func() {
		limit.Stop()
		release()
	}, nil
}
