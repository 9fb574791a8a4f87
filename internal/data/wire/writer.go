package wire

import (
	"context"
	"io"
	"sync"
)

const (
	maxQueued  = 4 << 20
	keptBuffer = 256 << 10
)

// A Writer sends messages from its own goroutine. So a peer that stops reading cannot hold a sender beyond its context.
type Writer struct {
	wake chan struct{}
	done chan struct{}

	mu    sync.Mutex
	queue []byte
	room  chan struct{} // if not nil, closed when the queue has been taken
	err   error
}

// NewWriter starts a writer. It runs until Close, or until a write fails.
func NewWriter(out io.Writer) *Writer {
	w := &Writer{wake: make(chan struct{}, 1), done: make(chan struct{})}
	go w.run(out)
	return w
}

// Send queues a message, and waits only while much is queued. With an error, nothing was sent.
func (w *Writer) Send(ctx context.Context, m Message) error {
	for {
		room, err := w.offer(m)
		if room == nil {
			return err
		}
		select {
		case <-room:
		case <-w.done:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (w *Writer) offer(m Message) (room chan struct{}, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err != nil {
		return nil, w.err
	}
	if len(w.queue) >= maxQueued {
		if w.room == nil {
			w.room = make(chan struct{})
		}
		return w.room, nil
	}
	if len(w.queue) == 0 {
		w.signal()
	}
	w.queue = m.Append(w.queue)
	return nil, nil
}

func (w *Writer) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// Close refuses further messages. The channel is closed once those that were queued are written.
func (w *Writer) Close() <-chan struct{} {
	w.stop(io.ErrClosedPipe)
	return w.done
}

func (w *Writer) stop(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil {
		w.err = err
	}
	w.signal()
}

func (w *Writer) run(out io.Writer) {
	defer close(w.done)
	var batch []byte
	for range w.wake {
		w.mu.Lock()
		batch, w.queue = w.queue, batch[:0]
		closed := w.err != nil
		if w.room != nil {
			close(w.room)
			w.room = nil
		}
		w.mu.Unlock()
		if len(batch) > 0 {
			if _, err := out.Write(batch); err != nil {
				w.stop(err)
				return
			}
		}
		if closed {
			return
		}
		if cap(batch) > keptBuffer {
			batch = nil
		}
	}
}
