package mcphttp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/system/replicas"
)

// forwardedPrefix is put before the path of a request on the link.
const forwardedPrefix = "/forwarded"

type toReplica struct {
	set *replicas.Set
	id  string
}

func (to toReplica) RoundTrip(r *http.Request) (*http.Response, error) { return to.set.Do(to.id, r) }

// forward has the home answer a request, whose token it checks again. It returns an error only if the home did not take
// the request, and has then written nothing. If the home fails later, the client hears that the outcome is unknown.
func (d *Door) forward(w http.ResponseWriter, r request, home string) error {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(d.Life, cancel)()
	var failed error
	proxy := httputil.ReverseProxy{
		Transport: toReplica{d.Replica.Set, home},
		Rewrite: func(proxied *httputil.ProxyRequest) {
			out := proxied.Out
			out.URL.Path, out.URL.RawPath = forwardedPrefix+out.URL.Path, ""
			out.Body, out.ContentLength, out.TransferEncoding = nil, int64(len(r.body)), nil
			if len(r.body) > 0 {
				out.Body = io.NopCloser(bytes.NewReader(r.body))
			}
		},
		// The client must never get half a message, because the failure could not be told after it.
		ModifyResponse: func(response *http.Response) error {
			switch {
			case response.StatusCode == http.StatusSwitchingProtocols:
				return nil
			case isEventStream(response.Header):
				response.Body = &wholeEvents{Closer: response.Body, from: bufio.NewReader(response.Body), failed: &failed}
				return nil
			}
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			response.Body = io.NopCloser(bytes.NewReader(body))
			return err
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) { failed = err },
	}
	proxy.ServeHTTP(w, r.WithContext(ctx))
	if errors.Is(failed, replicas.ErrNotTaken) {
		return failed
	}
	d.Replica.Count("forwarded")
	reconnectsItself := r.isBridge() || r.isStream() && isEventStream(w.Header())
	if failed != nil && r.Context().Err() == nil && !reconnectsItself {
		d.Replica.Count("lost")
		slog.Warn("a forwarded request got no answer", "home", home, "error", failed)
		answerAsLost(w, r, failure.New(failure.OutcomeUnknown, "a replica of the hub ended during the call, which may or may not have taken effect").
			WithNext("Check before you repeat it. A call that still awaited approval did not run."))
	}
	return nil
}

func isEventStream(header http.Header) bool {
	return strings.HasPrefix(header.Get("Content-Type"), "text/event-stream")
}

// answerAsLost fails a request whose answer may have begun as a stream of events.
func answerAsLost(w http.ResponseWriter, r request, cause error) {
	switch answer := r.message.Fail(cause); {
	case isEventStream(w.Header()):
		fmt.Fprintf(w, "event: message\ndata: %s\n\n", bytes.TrimSpace(answer.Append(nil)))
	case w.Header().Get("Content-Type") == "":
		answerWith(w, http.StatusBadGateway, answer)
	}
}

// wholeEvents passes on a stream of server-sent events. If the stream breaks, it ends after the last whole event.
type wholeEvents struct {
	io.Closer
	from   *bufio.Reader
	failed *error
	event  bytes.Buffer
}

func (e *wholeEvents) Read(buffer []byte) (int, error) {
	for whole := e.event.Len() > 0; !whole; {
		line, err := e.from.ReadBytes('\n')
		if err != nil {
			if !errors.Is(err, io.EOF) {
				*e.failed = err
			}
			e.event.Reset()
			return 0, io.EOF
		}
		e.event.Write(line)
		whole = len(line) == 1
	}
	return e.event.Read(buffer)
}
