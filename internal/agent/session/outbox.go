package session

import (
	"sync"

	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

// An outbox sends notifications to a client in order. It drops them rather than wait, since the
// source's other calls would wait too. The zero value is ready.
type outbox struct {
	mu      sync.Mutex
	queue   chan func() // nil until the first is posted
	closed  bool
	sending sync.WaitGroup
}

// post reports whether the outbox is still open.
func (o *outbox) post(send func()) (open bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return false
	}
	if o.queue == nil {
		o.queue = make(chan func(), 1024)
		o.sending.Go(func() {
			for send := range o.queue {
				panics.Guard(send, nil)()
			}
		})
	}
	select {
	case o.queue <- send:
	default:
	}
	return true
}

func (o *outbox) isOpen() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return !o.closed
}

// close returns once all that was posted is sent.
func (o *outbox) close() {
	o.mu.Lock()
	if !o.closed && o.queue != nil {
		close(o.queue)
	}
	o.closed = true
	o.mu.Unlock()
	o.sending.Wait()
}
