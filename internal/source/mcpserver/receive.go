package mcpserver

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/source"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

const (
	// maxInMemory is the longest message that is read whole. A longer one is streamed.
	maxInMemory = 1 << 20
	// maxStreamed leaves room for escapes, and for text that is repeated as structuredContent.
	maxStreamed = 4 * spool.MaxValue
	// maxOpenQuestions bounds the server's own requests that await an answer.
	maxOpenQuestions = 64
)

// receive takes one message, and returns an error if it was of no use to anyone. InReplyTo is the id of the
// request in whose HTTP response the message came, or nil.
func (s *session) receive(line []byte, inReplyTo jsontext.Value) error {
	if len(line) > 0 && line[0] == '[' { // a batch
		scanner := wire.Scan(line, source.MaxResultDepth)
		return scanner.Array(func() error {
			element, err := scanner.Raw(maxInMemory)
			if err != nil || element[0] != '{' {
				return cmp.Or(err, wire.ErrSyntax)
			}
			return s.receive(element, inReplyTo)
		})
	}
	message, err := wire.Parse(bytes.Clone(line), source.MaxResultDepth)
	if errors.Is(err, wire.ErrSyntax) && message.ID == nil && message.Method == "" {
		// The server may have printed something before its answer, or sent broken JSON with the id last. The call should
		// not be left waiting in either case.
		if start := messageStart().FindIndex(line); start != nil && line[0] != '{' {
			return s.receive(line[start[0]:], inReplyTo)
		} else if id := trailingID().FindSubmatch(line[max(0, len(line)-64):]); id != nil && start != nil {
			message.ID = bytes.Clone(id[1])
		}
	}
	if refusal := message.RPCError(); refusal != nil && err == nil && message.Method == "" && numberOf(message.ID) <= firstID {
		if message.ID = inReplyTo; inReplyTo == nil && s.failUnmatched(refusal) {
			return nil
		} else if inReplyTo == nil {
			return fmt.Errorf("it is an error about no request that waits: %s", refusal.Message)
		}
	}
	return s.route(message, &catalog.Result{Wire: message.Result}, err)
}

var (
	messageStart = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{"(jsonrpc":"2.0","(id":\d+,")?)?(result|error)":`) })
	trailingID   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"id": ?(\d{7,})\}$`) })
)

// receiveLong is receive for a message that may not fit in memory.
func (s *session) receiveLong(stream io.Reader) error {
	bounded := &io.LimitedReader{R: stream, N: maxStreamed}
	var spooled *catalog.Result
	message, err := wire.ScanMessage(wire.ScanStream(bounded, source.MaxResultDepth), func(scanner *wire.Scanner) (body []byte, err error) {
		spooled.Release()
		if spooled, err = source.SpoolResult(scanner, s.instance.Spool, s.instance.ResultBytes()); err != nil {
			return nil, err
		}
		return spooled.Wire, nil
	})
	err = s.route(message, spooled, err)
	if io.Copy(io.Discard, bounded); bounded.N == 0 { //nolint:errcheck // the transport meets the error too
		s.end(fmt.Errorf("it sent a message of more than %d GiB", maxStreamed>>30))
	}
	return err
}

// route gives an answer to the request that waits for it, and anything else to its handler.
func (s *session) route(message wire.Message, result *catalog.Result, err error) error {
	if message.Method == "" && message.ID != nil {
		if errors.Is(err, wire.ErrSyntax) {
			err = fmt.Errorf("its answer is %w", err)
		}
		if refusal := message.RPCError(); refusal != nil && err == nil {
			err = refusal
		}
		if err != nil {
			result.Release()
			s.fail(message.ID, err)
		} else if !s.finish(numberOf(message.ID), outcome{result: result}) {
			return errors.New("it answers no request that waits")
		}
		return nil
	}
	result.Release()
	switch {
	case err != nil:
		return err
	case message.Method == "":
		return errors.New("it has no id")
	case message.ID == nil:
		s.handleNotification(message)
	case s.openQuestions.Add(1) > maxOpenQuestions:
		s.openQuestions.Add(-1)
		return errors.New("it asks too much at once")
	default:
		s.answer(message)
	}
	return nil
}

// numberOf reads the id of one of our requests, which some servers send back as a string.
func numberOf(id jsontext.Value) int64 {
	number, _ := strconv.ParseInt(string(bytes.Trim(id, `"`)), 10, 64)
	return number
}

// fail ends one request, unless it has its outcome already.
func (s *session) fail(id jsontext.Value, cause error) { s.finish(numberOf(id), outcome{err: cause}) }
