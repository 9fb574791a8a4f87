package mcphttp

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
)

// A request is one whose body has been read and checked.
type request struct {
	*http.Request
	body []byte
	// message is empty for a batch, and for any method but POST.
	message wire.Message
}

// isBridge reports whether a forwarder asks to turn the connection into one like the socket's.
func (r request) isBridge() bool {
	return r.Method == http.MethodGet && strings.EqualFold(r.Header.Get("Upgrade"), socket.BridgeProtocol)
}

// isStream reports whether the request stays open only to hear of changes, so that nothing is lost when it is cut.
func (r request) isStream() bool {
	return r.Method == http.MethodGet && !r.isBridge() || r.message.Method == listen
}

func (r request) isBatch() bool { return bytes.HasPrefix(r.body, []byte("[")) }

func (r request) awaitsAnswer() bool {
	return r.message.ID != nil && r.message.Method != "" && !r.isStream()
}

// startsWork is false for notifications and for a client's answers, which belong to work that has begun.
func (r request) startsWork() bool { return r.awaitsAnswer() || r.isBatch() || r.isBridge() }

// count returns the number of messages in the request.
func (r request) count() int {
	if r.isBatch() {
		return max(1, int(gjson.GetBytes(r.body, "#").Int()))
	}
	return 1
}

// readRequest checks the body of a POST, and leaves it to be read again.
func readRequest(w http.ResponseWriter, plain *http.Request) (r request, err error) {
	if r.Request = plain; r.Method != http.MethodPost {
		return r, nil
	}
	if r.ContentLength > wire.MaxMessage {
		return r, &http.MaxBytesError{Limit: wire.MaxMessage}
	}
	buffer := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	if _, err := buffer.ReadFrom(http.MaxBytesReader(w, r.Body, wire.MaxMessage)); err != nil {
		return r, err
	}
	r.body = bytes.TrimSpace(bytes.TrimPrefix(buffer.Bytes(), []byte("\uFEFF")))
	r.Body = io.NopCloser(bytes.NewReader(r.body))
	if r.isBatch() {
		return r, checkBatch(r.body)
	}
	r.message, err = wire.ParseRequest(r.body, nil)
	return r, err
}

// checkBatch refuses the whole batch for one message that would be refused alone, since the SDK takes all or none.
func checkBatch(body []byte) error {
	scanner := wire.Scan(body, wire.MaxDepth)
	return scanner.Array(func() error {
		element, err := scanner.Raw(wire.MaxMessage)
		if err == nil {
			_, err = wire.ParseRequest(element, nil)
		}
		return err
	})
}

func refuse(w http.ResponseWriter, message wire.Message, err error) {
	status := http.StatusBadRequest
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		status, err = http.StatusRequestEntityTooLarge, failure.New(failure.TooLarge, "the message is larger than %d MiB", wire.MaxMessage>>20)
	}
	answerWith(w, status, message.Fail(err))
}

// answerWith sends a failure. That of a tool call is a result, which a client reads only with the status 200.
func answerWith(w http.ResponseWriter, status int, answer wire.Message) {
	if answer.Result != nil {
		status = http.StatusOK
	}
	writeMessage(w, status, answer)
}

func writeMessage(w http.ResponseWriter, status int, message wire.Message) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	w.Write(message.Append(nil)) //nolint:errcheck // the client has left
}
