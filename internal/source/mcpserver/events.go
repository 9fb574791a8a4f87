package mcpserver

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

// A streamPosition is where a stream of server-sent events can be resumed.
type streamPosition struct {
	lastID string
	retry  time.Duration
	kind   string // of the event that is being read
}

// read hands the data of each event to receive as a stream, so that an event of any size passes.
// It returns what broke the stream, or else the last thing wrong with an event.
// Lines end in LF or CRLF; the lone CR that the format also allows is not a line break here.
func (p *streamPosition) read(stream io.Reader, receive func(io.Reader) error) (problem error) {
	lines := wire.NewReader(stream, maxInMemory)
	for {
		p.kind = ""
		e := &event{lines: lines, position: p, id: p.lastID}
		problem = cmp.Or(receive(e), problem)
		io.Copy(io.Discard, e) //nolint:errcheck // it is in e.err
		if errors.Is(e.err, io.EOF) {
			return problem
		} else if e.err != nil {
			return e.err
		}
		p.lastID = e.id
	}
}

// An event reads as the data of one event.
type event struct {
	lines    *wire.Reader
	position *streamPosition
	id       string
	data     io.Reader // the rest of a data line
	ended    bool
	err      error // of the stream
}

func (e *event) Read(into []byte) (int, error) {
	for !e.ended {
		if e.data != nil {
			if n, _ := e.data.Read(into); n > 0 {
				return n, nil
			}
		}
		e.nextLine()
	}
	return 0, cmp.Or(e.err, io.EOF)
}

func withoutBOM(line []byte) []byte { return bytes.TrimPrefix(line, []byte("\uFEFF")) }

func (e *event) nextLine() {
	line, long, err := e.lines.Next()
	e.data = nil
	if long != nil {
		peekable := bufio.NewReader(long)
		if field, _ := peekable.ReadSlice(':'); string(withoutBOM(field)) == "data:" {
			e.data = peekable
		}
		return
	}
	if err != nil || len(line) == 0 {
		e.ended, e.err = true, err
		return
	}
	field, value, _ := bytes.Cut(withoutBOM(line), []byte(":"))
	switch value = bytes.TrimPrefix(value, []byte(" ")); string(field) {
	case "data":
		e.data = io.MultiReader(bytes.NewReader(value), strings.NewReader("\n"))
	case "event":
		e.position.kind = string(value)
	case "id":
		e.id = string(value)
	case "retry":
		if milliseconds, err := strconv.ParseUint(string(value), 10, 24); err == nil {
			e.position.retry = time.Duration(milliseconds) * time.Millisecond
		}
	}
}
