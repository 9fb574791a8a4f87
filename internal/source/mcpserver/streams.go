package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/source"
	"github.com/vantage-mcp/vantage-mcp/internal/source/oauth"
)

const maxResumptions = 5 // in a row, with no new event

// readAnswer reads the events that answer a request. A server may close their stream and expect to be asked for the rest.
func (t *httpTransport) readAnswer(ctx context.Context, stream io.Reader, id jsontext.Value) error {
	var position streamPosition
	err := position.read(stream, func(data io.Reader) error { return t.receive(data, id) })
	for tries := 0; position.lastID != "" && t.session.awaits(id) && tries < maxResumptions; {
		if waitFor(ctx.Done(), position.retry) {
			return ctx.Err()
		}
		position.retry = cmp.Or(position.retry, time.Second)
		before := position.lastID
		_, err = t.resume(ctx, &position)
		if tries++; position.lastID != before {
			tries = 0
		}
	}
	return err
}

// listen keeps open the stream on which a server with sessions sends its notifications.
func (t *httpTransport) listen() {
	var position streamPosition
	backoff := source.Backoff{First: time.Second, Longest: time.Minute}
	for hasStream := false; ; {
		opened, err := t.resume(t.life, &position)
		switch {
		case opened:
			hasStream = true
			backoff.Reset()
		case hasStream && errors.Is(err, errSessionLost): // it was restarted, and a subscriber makes no call that would find out
			t.session.drain(errClosed)
			return
		case errors.Is(err, errSessionLost), errors.Is(err, errRefused), errors.Is(err, oauth.ErrLoginNeeded):
			return // it offers no such stream
		}
		if waitFor(t.life.Done(), max(position.retry, backoff.Fail())) {
			return
		}
	}
}

// resume reads the events that follow a position, and reports whether the server gave a stream of them.
func (t *httpTransport) resume(ctx context.Context, position *streamPosition) (opened bool, err error) {
	header := http.Header{}
	if position.lastID != "" {
		header.Set("Last-Event-Id", position.lastID)
	}
	response, err := t.do(ctx, http.MethodGet, nil, header)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK && isEventStream(response) {
		return true, position.read(response.Body, func(data io.Reader) error { return t.receive(data, nil) })
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusal))
	switch status := response.StatusCode; {
	case t.currentSession() != "" && (saysSessionIsLost(status, body) || status == http.StatusBadRequest && aboutLostSession().Match(body)):
		return false, errSessionLost
	case status >= http.StatusInternalServerError, status == http.StatusConflict, status == http.StatusTooManyRequests:
		// With 409 it has yet to notice that the last stream broke, as after this machine has slept.
		return false, fmt.Errorf("HTTP %s on resuming its answer", response.Status)
	}
	return false, fmt.Errorf("%w HTTP %s on resuming its answer", errRefused, response.Status)
}
