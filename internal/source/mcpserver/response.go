package mcpserver

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/source"
)

// readResponse reads the messages that answer a request. Proxies label events as JSON and JSON as events, so the
// start of the body counts for more than its Content-Type.
func (t *httpTransport) readResponse(ctx context.Context, response *http.Response, id jsontext.Value) error {
	body, hasEvents := bufio.NewReader(response.Body), isEventStream(response)
	if first := firstCharacter(body); hasEvents && (first == '{' || first == '[') || !hasEvents && startsAsEvents(body) {
		t.session.noteRepair("its Content-Type does not match its answers, which are read as what they are")
		hasEvents = !hasEvents
	}
	if hasEvents {
		return t.readAnswer(ctx, body, id)
	}
	return t.receive(body, id)
}

// firstCharacter skips a byte order mark and white space, and returns what follows without taking it.
func firstCharacter(body *bufio.Reader) rune {
	for {
		next, _, err := body.ReadRune()
		if err != nil || next != '\uFEFF' && !unicode.IsSpace(next) {
			body.UnreadRune() //nolint:errcheck // at the end there is nothing to put back
			return next
		}
	}
}

func startsAsEvents(body *bufio.Reader) bool {
	start, _ := body.Peek(len("event:"))
	field, _, found := strings.Cut(string(start), ":")
	return found && slices.Contains([]string{"", "data", "event", "id", "retry"}, field)
}

// refusal turns a response with a status of failure into the error of its request.
func (t *httpTransport) refusal(ctx context.Context, response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusal))
	message, _ := wire.Parse(body, source.MaxResultDepth)
	refusal := httpRefusal{status: response.StatusCode, text: string(body)}
	if problem := message.RPCError(); problem != nil {
		refusal.text = problem.Message
	}
	if t.hasSession() && saysSessionIsLost(refusal.status, body) {
		t.session.drain(errClosed)
		return fmt.Errorf("%w: %w", errNotTaken, errSessionLost)
	}
	if problem := t.loginProblem(ctx, response); problem != nil {
		return problem
	}
	notTaken := response.Header.Get(catalog.NotTakenHeader)
	detail := "HTTP " + response.Status
	if said := strings.Join(strings.Fields(t.session.instance.Secrets.Redact(cmp.Or(notTaken, string(body)))), " "); !strings.Contains(response.Status, said) {
		detail += " " + display.Shorten(said, 300)
	}
	if (refusal.status == http.StatusNotFound || refusal.status == http.StatusMethodNotAllowed) && strings.Trim(response.Request.URL.Path, "/") == "" {
		detail += "; the url has no path, and most servers, a team's hub among them, want /mcp at its end"
	}
	switch isForbidden := refusal.status == http.StatusUnauthorized || refusal.status == http.StatusForbidden; {
	case isForbidden && t.session.instance.Logins == nil: // a member of a team can mend none of this
		refusal.error = fmt.Errorf("%w: %w %s; check its headers and secrets, or use `vantage-mcp login` if it has OAuth", errNotTaken, errRefused, detail)
	case refusal.status >= http.StatusInternalServerError && notTaken == "":
		refusal.error = errors.New(detail)
	case refusal.status < http.StatusBadRequest:
		refusal.error = fmt.Errorf("%w: %w HTTP %s, to %.200q; if you trust that address, make it the server's url", errNotTaken, errRefused, response.Status, response.Header.Get("Location"))
	case message.RPCError() != nil && !isForbidden && notTaken == "":
		refusal.error = message.RPCError()
	default:
		refusal.error = fmt.Errorf("%w: %w %s", errNotTaken, errRefused, detail)
	}
	return refusal
}

func isEventStream(response *http.Response) bool {
	kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return kind == "text/event-stream"
}

// receive takes a body, or the data of an event.
func (t *httpTransport) receive(stream io.Reader, inReplyTo jsontext.Value) error {
	start, err := io.ReadAll(io.LimitReader(stream, maxInMemory))
	switch {
	case err != nil:
		return err
	case len(start) == maxInMemory:
		return t.session.receiveLong(io.MultiReader(bytes.NewReader(start), stream))
	case len(bytes.TrimSpace(start)) == 0:
		return nil
	}
	return t.session.receive(bytes.TrimSpace(start), inReplyTo)
}
