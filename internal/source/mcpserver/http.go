package mcpserver

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/http/httptrace"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/source"
	"github.com/vantage-mcp/vantage-mcp/internal/source/oauth"
	"github.com/vantage-mcp/vantage-mcp/internal/system/buildinfo"
	"github.com/vantage-mcp/vantage-mcp/internal/system/webclient"
)

const (
	sessionHeader  = "Mcp-Session-Id"
	revisionHeader = "Mcp-Protocol-Version"
	maxRefusal     = 64 << 10
)

var errForgotten = errors.New("it has forgotten the session")

// An endpoint is the link to an HTTP server. The SDK's own holds each answer in memory, up to 16 MiB.
type endpoint struct {
	session   *session
	address   string
	header    http.Header
	client    *http.Client
	life      context.Context
	stop      context.CancelFunc
	tokens    *oauth.Keeper          // nil if the owner sets Authorization
	inbox     atomic.Pointer[string] // where an HTTP+SSE server takes messages
	sessionID atomic.Value           // a string, once the server has given one
}

func (s *Server) dial(live *session) (link, error) {
	address, err := s.Secrets.Expand(s.settings.URL)
	if err != nil {
		return nil, err
	}
	headers, err := s.Secrets.ExpandAll(s.settings.Headers)
	if err != nil {
		return nil, err
	}
	e := &endpoint{session: live, address: address, header: http.Header{}, client: webclient.New()}
	e.header.Set("User-Agent", buildinfo.Name+"/"+buildinfo.Version())
	for name, value := range headers {
		e.header.Set(name, value)
	}
	if e.header.Get("Authorization") == "" {
		e.tokens = s.tokens
	}
	e.life, e.stop = context.WithCancel(context.Background())
	return e, nil
}

func (e *endpoint) doWith(ctx context.Context, method string, body []byte, header http.Header, token string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, *cmp.Or(e.inbox.Load(), &e.address), bytes.NewReader(body))
	if err == nil {
		request.Header = e.header.Clone()
		request.Header.Set("Accept", "application/json, text/event-stream")
		if id := e.currentSession(); id != "" {
			request.Header.Set(sessionHeader, id)
		}
		if revision := e.session.revision.Load(); revision != nil {
			request.Header.Set(revisionHeader, *revision)
		}
		if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		maps.Copy(request.Header, header)
		var response *http.Response
		if response, err = e.client.Do(request); err == nil {
			return response, nil
		}
	}
	return nil, webclient.Cause(err)
}

func (e *endpoint) currentSession() string {
	id, _ := e.sessionID.Load().(string)
	return id
}

func (e *endpoint) send(ctx context.Context, message wire.Message, mirrored http.Header) error {
	header := http.Header{"Content-Type": {"application/json"}}
	if revision := gjson.GetBytes(message.Params, "_meta."+gjson.Escape(mcp.MetaKeyProtocolVersion)).Str; revision != "" {
		e.session.revision.Store(&revision)
		addStatelessHeaders(header, message, mirrored)
	} else if message.Method == "initialize" { // perhaps after a probe for the stateless revision
		e.session.revision.Store(nil)
	} else if revision := e.session.revision.Load(); revision != nil && *revision >= wire.StatelessRevision {
		return nil // a cancellation, which closing the stream has told
	}
	if !message.IsRequest() {
		response, err := e.do(ctx, http.MethodPost, message.Append(nil), header)
		if err != nil {
			return err
		}
		if message.Method == "notifications/initialized" && e.inbox.Load() == nil {
			go e.session.guard(e.listen)()
		}
		return response.Body.Close()
	}
	exchange, cancel := context.WithCancel(e.life)
	// The stream gets a moment to end by itself after the answer, so that its connection can be used again.
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(100*time.Millisecond, cancel) })
	go e.session.guard(func() {
		defer cancel()
		defer stop()
		err := e.exchange(exchange, message, header)
		if err != nil || e.inbox.Load() == nil {
			e.session.fail(message.ID, cmp.Or(err, errors.New("it ended the response without an answer"))) // does nothing if the answer came
		}
	})()
	return nil
}

// exchange posts a request, and reads all that comes back for it.
func (e *endpoint) exchange(ctx context.Context, message wire.Message, header http.Header) error {
	var connected atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	response, err := e.do(traced, http.MethodPost, message.Append(nil), header)
	if err != nil && !connected.Load() && ctx.Err() == nil && !errors.Is(err, errNotTaken) {
		e.session.retire(err)
		return fmt.Errorf("%w: %w", errNotTaken, err)
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		refusal := e.refusal(ctx, response)
		if message.Method == "initialize" && e.inbox.Load() == nil && mayBeOlder(response.StatusCode, refusal) {
			return e.fallBack(ctx, message, header, refusal)
		}
		return refusal
	}
	if e.inbox.Load() != nil {
		_, err = io.Copy(io.Discard, io.LimitReader(response.Body, 4<<10)) // the answer comes on the stream
		return err
	}
	if message.Method == "initialize" {
		e.sessionID.Store(response.Header.Get(sessionHeader))
	}
	if !isEventStream(response) {
		return e.receive(response.Body)
	}
	return e.readAnswer(ctx, response.Body, message.ID)
}

func (e *endpoint) refusal(ctx context.Context, response *http.Response) error {
	if problem := e.loginProblem(ctx, response); problem != nil {
		return problem
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusal))
	status := response.StatusCode
	if (e.currentSession() != "" || e.inbox.Load() != nil) && forgotSession(status, body) {
		e.session.retire(errRetired)
		return fmt.Errorf("%w: %w", errNotTaken, errForgotten)
	}
	detail := fmt.Sprintf("HTTP %s %s", response.Status, display.Shorten(strings.Join(strings.Fields(e.session.server.Secrets.Redact(string(body))), " "), 300))
	switch message, _ := wire.Parse(body, source.MaxResultDepth); {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return fmt.Errorf("%w: %w %s; check its headers and secrets, or use `vantage-mcp login` if it has OAuth", errNotTaken, errRefused, detail)
	case status >= http.StatusInternalServerError:
		return errors.New(detail)
	case message.RPCError() != nil:
		return message.RPCError()
	}
	return fmt.Errorf("%w: %w %s", errNotTaken, errRefused, detail)
}

// forgotSession also knows the 400 that many servers send instead of 404. A call that failed is not mistaken for it.
func forgotSession(status int, body []byte) bool {
	return status == http.StatusNotFound || status == http.StatusBadRequest && unknownSession().Match(body)
}

var unknownSession = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(no valid|invalid|missing|unknown)( or missing)? (mcp-)?session[ -]id|server not initialized`)
})

func isEventStream(response *http.Response) bool {
	kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return kind == "text/event-stream"
}

// receive takes a body, or the data of an event.
func (e *endpoint) receive(stream io.Reader) error {
	start, err := io.ReadAll(io.LimitReader(stream, maxInMemory))
	switch {
	case err != nil:
		return err
	case len(start) == maxInMemory:
		return e.session.receiveLong(io.MultiReader(bytes.NewReader(start), stream))
	case len(bytes.TrimSpace(start)) == 0:
		return nil
	}
	return e.session.receive(bytes.TrimSpace(start))
}

func (e *endpoint) close() {
	e.stop()
	if e.currentSession() != "" {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		if response, err := e.do(ctx, http.MethodDelete, nil, nil); err == nil {
			response.Body.Close()
		}
	}
	e.client.CloseIdleConnections()
}
