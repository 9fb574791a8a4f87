package mcpserver

import (
	"context"
	"sync"
	"time"
)

// maxWriteLockTime keeps one slow call from holding up all the others.
const maxWriteLockTime = 2 * time.Second

// lockForWrite makes the writes to a shared process run one after another. Such a server is written for one agent, and
// many read a file, change it and write it back with no lock, so that of two writes at once one is lost.
func (inst *instance) lockForWrite(ctx context.Context) (done func(), err error) {
	select {
	case inst.writeLock <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	release := sync.OnceFunc(func() { <-inst.writeLock })
	limit := time.AfterFunc(maxWriteLockTime, release)
	return func() {
		limit.Stop()
		release()
	}, nil
}
