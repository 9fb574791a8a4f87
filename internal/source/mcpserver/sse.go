package mcpserver

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/system/webclient"
)

// The HTTP+SSE transport of revision 2024-11-05 has one stream for all that a server says. Its first
// event names the address that takes messages, and the session lasts as long as the stream.

const endpointTimeout = 10 * time.Second

var errNoStream = errors.New("it has no HTTP+SSE stream")

// mayBeSSE reports whether a refusal of initialize is how an HTTP+SSE server answers.
func mayBeSSE(status int, refusal error) bool {
	if problem, ok := errors.AsType[*jsonrpc.Error](refusal); ok && problem.Code == mcp.CodeUnsupportedProtocolVersion {
		return false
	}
	return status == http.StatusBadRequest || status == http.StatusNotFound || status == http.StatusMethodNotAllowed
}

// initializeOverSSE repeats initialize over HTTP+SSE, and returns the first refusal if the server has none.
func (t *httpTransport) initializeOverSSE(ctx context.Context, message wire.Message, header http.Header, refusal error) error {
	if err := t.openStream(ctx); errors.Is(err, errNoStream) {
		return refusal
	} else if err != nil {
		return err
	}
	return t.exchange(ctx, message, header)
}

func (t *httpTransport) openStream(ctx context.Context) error {
	life, stop := context.WithCancel(t.life)
	defer context.AfterFunc(ctx, stop)()
	defer time.AfterFunc(endpointTimeout, stop).Stop()
	response, err := t.do(life, http.MethodGet, nil, http.Header{"Accept": {"text/event-stream"}})
	if err != nil {
		return errNoStream
	}
	if response.StatusCode != http.StatusOK || !isEventStream(response) {
		defer response.Body.Close()
		if response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden {
			return t.refusal(ctx, response)
		}
		return errNoStream
	}
	opened := make(chan error, 1)
	go t.session.guard(func() { t.followStream(response, opened) })()
	select {
	case err := <-opened:
		return err
	case <-t.life.Done():
		return errNoStream
	}
}

func (t *httpTransport) followStream(response *http.Response, opened chan<- error) {
	defer response.Body.Close()
	var position streamPosition
	var once sync.Once
	err := position.read(response.Body, func(data io.Reader) error {
		if t.messageURL.Load() != nil {
			return t.receive(data, nil)
		}
		if text, _ := io.ReadAll(io.LimitReader(data, 8<<10)); position.kind == "endpoint" {
			once.Do(func() { opened <- t.setMessageURL(response, string(bytes.TrimSpace(text))) })
		}
		return nil
	})
	if t.messageURL.Load() == nil {
		once.Do(func() { opened <- errNoStream })
	} else if !t.session.drain(errClosed) { // hosts drop streams that are idle, which is no fault
		t.session.end(fmt.Errorf("its stream of events ended: %w", cmp.Or(err, io.EOF)))
	}
}

func (t *httpTransport) setMessageURL(stream *http.Response, reference string) error {
	base := stream.Request.URL
	messageURL, err := base.Parse(reference)
	if err != nil || !webclient.SameOrigin(messageURL, base) {
		return errors.New("it wants its messages sent to another host, which would get its credentials too")
	}
	t.messageURL.Store(new(messageURL.String()))
	return nil
}
