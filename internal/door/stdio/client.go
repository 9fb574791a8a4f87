package stdio

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

// A batch collects the answers to a JSON-RPC batch, which revision 2025-03-26 has. The hub sees only single messages.
type batch struct {
	open    atomic.Int32
	answers [][]byte // guarded by the client writer's mutex
}

// expect counts an answer to come. It may be called on nil.
func (b *batch) expect() {
	if b != nil {
		b.open.Add(1)
	}
}

func (f *forwarder) takeBatch(line []byte) {
	var elements [][]byte
	scanner := wire.Scan(line, wire.MaxDepth)
	err := scanner.Array(func() error {
		element, err := scanner.Raw(wire.MaxMessage)
		if elements = append(elements, element); len(elements) > maxInFlight {
			return errors.New("the batch has too many messages")
		}
		return err
	})
	if err = cmp.Or(err, scanner.End()); err == nil && elements == nil {
		err = errors.New("the batch is empty")
	}
	if err != nil {
		f.client.send(wire.Message{}.Fail(err), nil)
		return
	}
	group := new(batch)
	group.expect() // so that it is not complete before all of it is taken
	for _, element := range elements {
		message, err := wire.ParseRequest(element, nil)
		f.takeMessage(message, err, group)
	}
	f.client.withdraw(group)
}

// A clientWriter ignores errors: a client that has gone closes its input too.
type clientWriter struct {
	mu  sync.Mutex
	out *bufio.Writer
}

func newClientWriter(out io.Writer) *clientWriter {
	return &clientWriter{out: bufio.NewWriterSize(out, flushBytes)}
}

// send writes a message, or adds it to the answers of a batch if there is one.
func (w *clientWriter) send(message wire.Message, group *batch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if group == nil {
		w.out.Write(message.Append(w.out.AvailableBuffer())) //nolint:errcheck // see the type
		return
	}
	group.answers = append(group.answers, bytes.TrimSpace(message.Append(nil)))
	w.settle(group)
}

// withdraw takes back one answer that a batch, if there is one, was expecting.
func (w *clientWriter) withdraw(group *batch) {
	if group != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.settle(group)
	}
}

func (w *clientWriter) settle(group *batch) {
	if group.open.Add(-1) == 0 && group.answers != nil {
		fmt.Fprintf(w.out, "[%s]\n", bytes.Join(group.answers, []byte(",")))
	}
}

func (w *clientWriter) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.out.Flush()
}
