package mcpserver

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/source/oauth"
	"github.com/vantage-mcp/vantage-mcp/internal/system/buildinfo"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
	"github.com/vantage-mcp/vantage-mcp/internal/system/webclient"
)

const (
	sessionHeader  = "Mcp-Session-Id"
	revisionHeader = "Mcp-Protocol-Version"
	maxRefusal     = 64 << 10
)

// An httpTransport speaks streamable HTTP or HTTP+SSE. The SDK's transport would hold each answer in memory, up to 16 MiB.
type httpTransport struct {
	session    *session
	resource   oauth.Resource // the server's address, and the owner's headers
	client     *http.Client
	life       context.Context
	stop       context.CancelFunc
	tokens     *oauth.TokenSource     // nil if the owner sets Authorization
	messageURL atomic.Pointer[string] // where an HTTP+SSE server takes messages
	movedURL   atomic.Pointer[string] // the address with or without a final slash, if the server wants that
	sessionID  atomic.Value           // a string, once the server has given one
}

// Resource returns a hosted server's address and headers, with their secrets filled in.
func Resource(settings config.Server, store *secrets.Store) (oauth.Resource, error) {
	if settings.URL == "" {
		return oauth.Resource{}, errors.New("it is a command, and only a server with a url has a login")
	}
	address, err := store.Expand(settings.URL)
	headers, headersErr := store.ExpandAll(settings.Headers)
	header := http.Header{"User-Agent": {buildinfo.Name + "/" + buildinfo.Version()}}
	for name, value := range headers {
		header.Set(name, value)
	}
	return oauth.Resource{URL: address, Header: header}, cmp.Or(err, headersErr)
}

func (inst *instance) dial(live *session) (transport, error) {
	resource, err := Resource(inst.settings, inst.Secrets)
	if err != nil {
		return nil, err
	}
	t := &httpTransport{session: live, resource: resource, client: webclient.New(webclient.Options{Network: inst.network})}
	t.client.Jar, _ = cookiejar.New(nil) // a load balancer may tie the session to one machine by a cookie
	if resource.Header.Get("Authorization") == "" {
		t.tokens = inst.tokens
	}
	t.life, t.stop = context.WithCancel(context.Background())
	return t, nil
}

func (t *httpTransport) doWith(ctx context.Context, method string, body []byte, header http.Header, token string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, *cmp.Or(t.messageURL.Load(), t.movedURL.Load(), &t.resource.URL), bytes.NewReader(body))
	if err == nil {
		request.Header = t.resource.Header.Clone()
		request.Header.Set("Accept", "application/json, text/event-stream")
		if id := t.currentSession(); id != "" {
			request.Header.Set(sessionHeader, id)
		}
		if revision := t.session.revision.Load(); revision != nil {
			request.Header.Set(revisionHeader, *revision)
		}
		if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		maps.Copy(request.Header, header)
		var response *http.Response
		if response, err = t.client.Do(request); err == nil && t.followsSlash(response) {
			response.Body.Close()
			return t.doWith(ctx, method, body, header, token)
		} else if err == nil {
			return response, nil
		}
	}
	return nil, webclient.Cause(err)
}

// followsSlash takes a redirect that only adds or drops a final slash, once. Behind a reverse proxy it often names the
// server's inner scheme and port, or has a status that would turn a POST into a GET, so only its path is used.
func (t *httpTransport) followsSlash(response *http.Response) bool {
	from := *response.Request.URL
	to, err := response.Location()
	isRedirect := response.StatusCode >= http.StatusMovedPermanently && response.StatusCode <= http.StatusPermanentRedirect && response.StatusCode != http.StatusSeeOther
	if !isRedirect || err != nil || t.hasSession() || to.Path == from.Path || strings.TrimSuffix(to.Path, "/") != strings.TrimSuffix(from.Path, "/") {
		return false
	}
	from.Path, from.RawPath = to.Path, to.RawPath
	t.session.noteRepair("it redirects for the sake of a final slash, which is followed at its own address")
	return t.movedURL.CompareAndSwap(nil, new(from.String()))
}

func (t *httpTransport) currentSession() string {
	id, _ := t.sessionID.Load().(string)
	return id
}

func (t *httpTransport) hasSession() bool {
	return t.currentSession() != "" || t.messageURL.Load() != nil
}

func (t *httpTransport) send(ctx context.Context, message wire.Message, mirrored http.Header) error {
	header := http.Header{"Content-Type": {"application/json"}}
	if revision := gjson.GetBytes(message.Params, "_meta."+gjson.Escape(mcp.MetaKeyProtocolVersion)).Str; revision != "" {
		t.session.revision.Store(&revision)
		addStatelessHeaders(header, message, mirrored)
	} else if message.Method == "initialize" { // it may follow a server/discover that failed
		t.session.revision.Store(nil)
	} else if revision := t.session.revision.Load(); revision != nil && *revision >= wire.StatelessRevision {
		return nil // the stateless revision cancels a request by closing its stream, with no notification
	}
	if !message.IsRequest() {
		response, err := t.do(ctx, http.MethodPost, message.Append(nil), header)
		if err != nil {
			return err
		}
		if message.Method == "notifications/initialized" && t.messageURL.Load() == nil {
			go t.session.guard(t.listen)()
		}
		return response.Body.Close()
	}
	exchange, cancel := context.WithCancel(t.life)
	// The stream gets a moment to end by itself after the answer, so that its connection can be used again.
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(100*time.Millisecond, cancel) })
	go t.session.guard(func() {
		defer cancel()
		defer stop()
		err := t.exchange(exchange, message, header)
		if err != nil || t.messageURL.Load() == nil {
			t.session.fail(message.ID, cmp.Or(err, errors.New("it ended the response without an answer"))) // does nothing if the answer came
		}
	})()
	return nil
}

// exchange posts a request, and reads all that comes back for it.
func (t *httpTransport) exchange(ctx context.Context, message wire.Message, header http.Header) error {
	var connected atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	response, err := t.do(traced, http.MethodPost, message.Append(nil), header)
	if err != nil && !connected.Load() && ctx.Err() == nil && !errors.Is(err, errNotTaken) {
		t.session.drain(err)
		return fmt.Errorf("%w: %w", errNotTaken, err)
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		refusal := t.refusal(ctx, response)
		if message.Method == "initialize" && t.messageURL.Load() == nil && mayBeSSE(response.StatusCode, refusal) {
			return t.initializeOverSSE(ctx, message, header, refusal)
		}
		return refusal
	}
	if t.messageURL.Load() != nil {
		_, err = io.Copy(io.Discard, io.LimitReader(response.Body, 4<<10)) // the answer comes on the stream
		return err
	}
	if message.Method == "initialize" {
		t.sessionID.Store(response.Header.Get(sessionHeader))
	}
	return t.readResponse(ctx, response, message.ID)
}

func (t *httpTransport) close() {
	t.stop()
	if t.currentSession() != "" {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		if response, err := t.do(ctx, http.MethodDelete, nil, nil); err == nil {
			response.Body.Close()
		}
	}
	t.client.CloseIdleConnections()
}
