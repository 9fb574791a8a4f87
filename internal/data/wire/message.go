// Package wire frames JSON-RPC messages, one to a line, under the MCP SDK.
//
// The SDK's own stdio transport ends the connection at a stray line or a large one, and holds each
// message in memory. Here a bad message costs only itself, JSON passes through byte for byte, and a
// large value can be streamed.
//
// Start at [Message]. A [Reader] and a [Writer] carry the lines, and a [Scanner] walks the JSON in one.
package wire

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

const (
	// MaxMessage is the most of one message that is held in memory, and so the largest request.
	MaxMessage = 64 << 20
	// MaxDepth is how deep a request may nest.
	MaxDepth = 256

	// StatelessRevision is the first revision of MCP without sessions. Revisions compare as text.
	StatelessRevision = "2026-07-28"

	maxID = 1 << 10
)

// A Message is a request, a notification or a response, with its parts as JSON text.
type Message struct {
	ID     jsontext.Value // nil in a notification
	Method string         // empty in a response
	Params jsontext.Value
	Result jsontext.Value
	Error  jsontext.Value
}

func tooLarge(format string, args ...any) error {
	return failure.New(failure.TooLarge, "the message "+format, args...)
}

// Parse reads a message whose parts point into line. With an error it returns the parts that it got to.
func Parse(line []byte, maxDepth int) (Message, error) {
	return ScanMessage(Scan(line, maxDepth), func(s *Scanner) ([]byte, error) { return s.Raw(MaxMessage) })
}

// ScanMessage reads a message, and leaves its params and result to body. When body fails having consumed
// its value, the rest is still read, since some peers send the id last.
func ScanMessage(s *Scanner, body func(*Scanner) ([]byte, error)) (m Message, err error) {
	var bodyErr error
	err = s.Object(func(key []byte) (err error) {
		switch Key(key) {
		case "id":
			if m.ID, err = s.Raw(maxID); err != nil || m.ID.Kind() == 'n' {
				m.ID = nil
			}
		case "method":
			var method []byte
			if method, err = s.Raw(maxID); err == nil && method[0] == '"' {
				m.Method = Key(method)
			}
		case "params":
			m.Params, bodyErr = body(s)
		case "result":
			m.Result, bodyErr = body(s)
		case "error":
			if m.Error, err = s.Raw(MaxMessage); m.Error.Kind() == 'n' {
				m.Error = nil
			}
		default:
			err = s.Skip()
		}
		if errors.Is(bodyErr, ErrSyntax) {
			return bodyErr
		}
		return err
	})
	if err == nil {
		err = s.End()
	}
	if bodyErr != nil {
		err = bodyErr
	}
	if m.ID != nil && IDOf(m.ID) == (ID{}) {
		m.ID, err = nil, errors.New("an id must be a string or a 64-bit integer")
	}
	if err == nil && m.Method == "" && m.Result == nil && m.Error == nil {
		err = errors.New("a JSON-RPC message needs a method, a result or an error")
	}
	return m, err
}

// ParseRequest reads what [Reader.Next] returned from a client, and refuses what is past the limits or ambiguous.
func ParseRequest(line []byte, long io.Reader) (Message, error) {
	if long == nil {
		m, err := Parse(line, MaxDepth)
		if err == nil && m.Method == "tools/call" {
			err = CheckCall(line)
		}
		return m, err
	}
	m, _ := ScanMessage(ScanStream(long, MaxDepth), func(s *Scanner) ([]byte, error) { return nil, s.Skip() })
	return m, tooLarge("is larger than %d MiB", MaxMessage>>20)
}

// CheckCall refuses a tools/call request that gives its params, or a part of them, twice. Parsers differ
// on which of the two counts, so a client or proxy that has checked the call may have seen another.
func CheckCall(request []byte) error {
	parts, err := distinctMembers(request, "method", "params")
	if err == nil {
		_, err = distinctMembers(parts["params"], "name", "arguments", "_meta")
	}
	return err
}

// distinctMembers returns the members that have one of the names, and refuses any of them that is given twice.
func distinctMembers(object []byte, names ...string) (map[string]jsontext.Value, error) {
	found := map[string]jsontext.Value{}
	for name, value := range Members(object) {
		if found[name] != nil {
			return nil, failure.New(failure.InvalidArguments, "the request gives %q twice", name).WithNext("It did not run. Give each name once.")
		}
		if slices.Contains(names, name) {
			found[name] = value
		}
	}
	return found, nil
}

// CheckDepth refuses a JSON value that nests deeper than a request may.
func CheckDepth(value []byte) error {
	if s := Scan(value, MaxDepth); len(value) > 0 && s.Skip() == nil {
		return s.End()
	}
	return nil
}

// An ID names a request, and can be compared. The zero value names none.
type ID struct {
	kind   jsontext.Kind
	text   string
	number int64
}

// IDOf converts the JSON text of an id.
func IDOf(id jsontext.Value) ID {
	if id.Kind() == jsontext.KindString {
		text, _ := jsontext.AppendUnquote(nil, id) // replaces invalid UTF-8, as the SDK's answer will
		return ID{kind: jsontext.KindString, text: string(text)}
	}
	if number, err := strconv.ParseInt(string(id), 10, 64); err == nil {
		return ID{kind: jsontext.KindNumber, number: number}
	}
	return ID{}
}

// ToSDK converts the id.
func (id ID) ToSDK() (converted jsonrpc.ID) {
	switch id.kind {
	case jsontext.KindString:
		converted, _ = jsonrpc.MakeID(id.text)
	case jsontext.KindNumber:
		converted, _ = jsonrpc.MakeID(stdjson.Number(strconv.FormatInt(id.number, 10)))
	}
	return converted
}

// IsRequest reports whether the message expects a response.
func (m Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// Clone returns a message that shares no memory with m.
func (m Message) Clone() Message {
	return Message{m.ID.Clone(), m.Method, m.Params.Clone(), m.Result.Clone(), m.Error.Clone()}
}

// Append adds the message to buf as one line.
func (m Message) Append(buf []byte) []byte {
	start := len(buf)
	buf = append(buf, `{"jsonrpc":"2.0"`...)
	if m.ID == nil && m.Method == "" {
		buf = append(buf, `,"id":null`...)
	}
	buf = appendMember(buf, `,"id":`, m.ID)
	if m.Method != "" {
		buf, _ = jsontext.AppendQuote(append(buf, `,"method":`...), m.Method)
	}
	buf = appendMember(buf, `,"params":`, m.Params)
	buf = appendMember(buf, `,"result":`, m.Result)
	buf = appendMember(buf, `,"error":`, m.Error)
	// JSON has line breaks only between tokens, where a space means the same.
	for _, lineBreak := range [...]byte{'\n', '\r'} {
		for rest := buf[start:]; ; {
			at := bytes.IndexByte(rest, lineBreak)
			if at < 0 {
				break
			}
			rest[at], rest = ' ', rest[at:]
		}
	}
	return append(buf, '}', '\n')
}

func appendMember(buf []byte, prefix string, value []byte) []byte {
	if len(value) == 0 {
		return buf
	}
	return append(append(buf, prefix...), value...)
}

// Fail returns the response that fails request m: a tool result for a tool call, else a JSON-RPC error.
func (m Message) Fail(err error) Message {
	cause, isFailure := errors.AsType[*failure.Error](err)
	if isFailure && m.Method == "tools/call" && m.ID != nil {
		return Message{ID: m.ID, Result: fmt.Appendf(nil,
			`{"content":[{"type":"text","text":%s}],"isError":true,"resultType":"complete"}`, Quote(string(cause.Envelope())))}
	}
	problem := jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: err.Error()}
	switch {
	case isFailure:
		problem.Message, problem.Data = string(cause.Token)+": "+cause.Message, []byte(cause.Envelope())
		if cause.Token != failure.TooLarge {
			problem.Code = jsonrpc.CodeInternalError
		}
	case errors.Is(err, ErrSyntax):
		problem.Code = jsonrpc.CodeParseError
	}
	encoded, _ := stdjson.Marshal(problem)
	return Message{ID: m.ID, Error: encoded}
}

// RPCError decodes the error of a response. It is nil if there is none.
func (m Message) RPCError() *jsonrpc.Error {
	if m.Error == nil {
		return nil
	}
	var problem jsonrpc.Error
	if json.Unmarshal(m.Error, &problem) != nil {
		return &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: string(m.Error)}
	}
	return &problem
}

// ToSDK converts a message that was parsed without error.
func (m Message) ToSDK() jsonrpc.Message {
	id := IDOf(m.ID).ToSDK()
	if m.Method != "" {
		return &jsonrpc.Request{ID: id, Method: m.Method, Params: []byte(m.Params)}
	}
	if problem := m.RPCError(); problem != nil {
		return &jsonrpc.Response{ID: id, Error: problem}
	}
	return &jsonrpc.Response{ID: id, Result: []byte(m.Result)}
}

// FromSDK is the reverse of ToSDK.
func FromSDK(message jsonrpc.Message) (Message, error) {
	switch message := message.(type) {
	case *jsonrpc.Request:
		return Message{ID: formatID(message.ID), Method: message.Method, Params: []byte(message.Params)}, nil
	case *jsonrpc.Response:
		if message.Error == nil {
			return Message{ID: formatID(message.ID), Result: []byte(message.Result)}, nil
		}
	}
	encoded, err := jsonrpc.EncodeMessage(message) // only the SDK knows the codes of its errors
	if err != nil {
		return Message{}, err
	}
	return Parse(encoded, MaxDepth)
}

func formatID(id jsonrpc.ID) jsontext.Value {
	switch id := id.Raw().(type) {
	case int64:
		return strconv.AppendInt(nil, id, 10)
	case string:
		return Quote(id)
	}
	return nil
}
