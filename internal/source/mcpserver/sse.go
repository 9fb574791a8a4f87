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

const endpointPatience = 10 * time.Second

var errNoStream = errors.New("it has no HTTP+SSE stream")

// mayBeOlder reports whether a refusal of initialize is how an HTTP+SSE server answers.
func mayBeOlder(status int, refusal error) bool {
	if problem, ok := errors.AsType[*jsonrpc.Error](refusal); ok && problem.Code == mcp.CodeUnsupportedProtocolVersion {
		return false
	}
	return status == http.StatusBadRequest || status == http.StatusNotFound || status == http.StatusMethodNotAllowed
}

// fallBack repeats initialize over HTTP+SSE, and returns the first refusal if the server has none.
func (e *endpoint) fallBack(ctx context.Context, message wire.Message, header http.Header, refusal error) error {
	if err := e.openStream(ctx); errors.Is(err, errNoStream) {
		return refusal
	} else if err != nil {
		return err
	}
	return e.exchange(ctx, message, header)
}

func (e *endpoint) openStream(ctx context.Context) error {
	life, stop := context.WithCancel(e.life)
	defer context.AfterFunc(ctx, stop)()
	defer time.AfterFunc(endpointPatience, stop).Stop()
	response, err := e.do(life, http.MethodGet, nil, http.Header{"Accept": {"text/event-stream"}})
	if err != nil {
		return errNoStream
	}
	if response.StatusCode != http.StatusOK || !isEventStream(response) {
		defer response.Body.Close()
		if response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden {
			return e.refusal(ctx, response)
		}
		return errNoStream
	}
	opened := make(chan error, 1)
	go e.session.guard(func() { e.followStream(response, opened) })()
	select {
	case err := <-opened:
		return err
	case <-e.life.Done():
		return errNoStream
	}
}

func (e *endpoint) followStream(response *http.Response, opened chan<- error) {
	defer response.Body.Close()
	var position streamPosition
	var once sync.Once
	err := position.read(response.Body, func(data io.Reader) error {
		if e.inbox.Load() != nil {
			return e.receive(data)
		}
		if text, _ := io.ReadAll(io.LimitReader(data, 8<<10)); position.kind == "endpoint" {
			once.Do(func() { opened <- e.setInbox(response, string(bytes.TrimSpace(text))) })
		}
		return nil
	})
	if e.inbox.Load() == nil {
		once.Do(func() { opened <- errNoStream })
	} else if !e.session.retire(errRetired) { // hosts drop streams that are idle, which is no fault
		e.session.end(fmt.Errorf("its stream of events ended: %w", cmp.Or(err, io.EOF)))
	}
}

func (e *endpoint) setInbox(stream *http.Response, reference string) error {
	base := stream.Request.URL
	inbox, err := base.Parse(reference)
	if err != nil || !webclient.SameOrigin(inbox, base) {
		return errors.New("it wants its messages sent to another host, which would get its credentials too")
	}
	e.inbox.Store(new(inbox.String()))
	return nil
}
