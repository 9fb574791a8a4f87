package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// A hosted server forgets its sessions when it restarts. MCP says that it should then answer 404, but many answer 400,
// 401 or 500, or a JSON-RPC error. A request is sent again only if it is certain that the server did not act on it:
// either the refusal says so beyond doubt, or a ping in the same session is refused in the same way.

const pingTimeout = 10 * time.Second

var errSessionLost = errors.New("it has forgotten the session")

var aboutLostSession = sync.OnceValue(func() *regexp.Regexp {
	const lost = `(not[ _]found|no valid|invalid|missing|unknown|expired|terminated|no such|not exist|no longer|no active|no transport)`
	return regexp.MustCompile(`(?i)session.{0,60}` + lost + `|` + lost + `.{0,30}session|not (been |yet )?initiali[sz]ed|before initiali[sz]ation`)
})

// saysSessionIsLost reports whether an HTTP refusal leaves no doubt. With another status, such as 400, the
// words could be those of a tool that has run and complains of some session of its own.
func saysSessionIsLost(status int, body []byte) bool {
	return status == http.StatusNotFound || status == http.StatusGone || status == http.StatusUnauthorized && aboutLostSession().Match(body)
}

// An httpRefusal is an error that came with an HTTP status of failure.
type httpRefusal struct {
	error
	status int
	text   string // the body, or the message in it
}

func (r httpRefusal) Unwrap() error { return r.error }

// refusalIn returns how the server refused a request. The status is 0 for a JSON-RPC error in a normal response.
func refusalIn(err error) (refusal httpRefusal, found bool) {
	if refusal, found = errors.AsType[httpRefusal](err); found {
		return refusal, true
	}
	if problem, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return httpRefusal{error: problem, text: problem.Message}, true
	}
	return refusal, false
}

// confirmLost reports whether a request failed because the server has lost the session, and closes the session if so.
func (s *session) confirmLost(ctx context.Context, cause error) bool {
	hosted, _ := s.transport.(*httpTransport)
	first, refused := refusalIn(cause)
	if hosted == nil || !hosted.hasSession() || !refused {
		return false
	}
	mayBeLost := first.status == http.StatusBadRequest || first.status == http.StatusUnauthorized || first.status == http.StatusForbidden
	if !mayBeLost && !aboutLostSession().MatchString(first.text) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	result, err := s.request(ctx, "ping", jsontext.Value("{}"), requestOptions{})
	result.Release()
	// If another call has closed the session meanwhile, err holds the refusal that made it do so.
	second, refused := refusalIn(err)
	sameWords := first.text == second.text || aboutLostSession().MatchString(first.text) && aboutLostSession().MatchString(second.text)
	if !refused || first.status != second.status || !sameWords {
		return false
	}
	s.drain(fmt.Errorf("%w: %w", errClosed, second))
	return true
}
