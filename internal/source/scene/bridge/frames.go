package bridge

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

const (
	// MaxFrame is the size of the largest frame's body.
	MaxFrame = 64 << 20

	headerBytes = 5
	jsonFrame   = 'J'
	chunkFrame  = 'C'
	writeBytes  = 256 << 10
	bufferBytes = 4096 // large reads go past the buffer
)

// errSilent means that no frame began in time. The stream can still be read.
var errSilent = errors.New("the host is silent")

// A message is any JSON frame that a host sends.
type message struct {
	Bridge   string `json:"bridge"`
	Protocol int    `json:"protocol"`

	ID      string         `json:"id"`
	Started bool           `json:"started"`
	Part    string         `json:"part"`
	Kind    string         `json:"kind"`
	End     string         `json:"end"`
	Bytes   int64          `json:"bytes"`
	Result  jsontext.Value `json:"result"`
	Error   *hostError     `json:"error"`
}

type hostError struct {
	Token     failure.Token  `json:"token"`
	Message   string         `json:"message"`
	Evidence  jsontext.Value `json:"evidence"`
	Next      string         `json:"next"`
	Reference string         `json:"reference"`
}

// A stream reads and writes frames. Each read and write fails once the host has been silent for timeout.
type stream struct {
	conn    net.Conn
	in      *bufio.Reader
	timeout time.Duration
}

func newStream(conn net.Conn, timeout time.Duration) *stream {
	s := &stream{conn: conn, timeout: timeout}
	s.in = bufio.NewReaderSize(readerFunc(func(data []byte) (int, error) {
		_ = conn.SetReadDeadline(time.Now().Add(s.timeout))
		return conn.Read(data)
	}), bufferBytes)
	return s
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(data []byte) (int, error) { return f(data) }

func frame(body []byte) []byte {
	header := binary.BigEndian.AppendUint32(make([]byte, 0, headerBytes+len(body)), uint32(len(body)))
	return append(append(header, jsonFrame), body...)
}

func (s *stream) write(frame []byte) error {
	for piece := range slices.Chunk(frame, writeBytes) {
		_ = s.conn.SetWriteDeadline(time.Now().Add(s.timeout))
		if _, err := s.conn.Write(piece); err != nil {
			return err
		}
	}
	return nil
}

// header waits for the next frame, and returns its kind and the size of its body.
func (s *stream) header() (kind byte, size int, err error) {
	header, err := s.in.Peek(headerBytes)
	switch {
	case len(header) == 0 && isTimeout(err):
		return 0, 0, errSilent
	case len(header) == 0:
		return 0, 0, err
	case err != nil:
		return 0, 0, halfFrame(err)
	}
	kind, length := header[4], binary.BigEndian.Uint32(header)
	if length > MaxFrame || kind != jsonFrame && kind != chunkFrame {
		return 0, 0, fmt.Errorf("it sent % x, which starts no frame", header)
	}
	_, _ = s.in.Discard(headerBytes)
	return kind, int(length), nil
}

func (s *stream) message(size int) (*message, error) {
	body := make([]byte, size)
	if _, err := io.ReadFull(s.in, body); err != nil {
		return nil, halfFrame(err)
	}
	var m message
	// A Python dict may hold both 1 and "1".
	if err := json.Unmarshal(body, &m, jsontext.AllowDuplicateNames(true)); err != nil {
		return nil, fmt.Errorf("it sent a bad JSON frame: %w", err)
	}
	return &m, nil
}

// chunk adds the body of a chunk to its part.
func (s *stream) chunk(size int, to *part) error {
	if size < 4 {
		return errors.New("it sent a chunk without an index")
	}
	prefix, err := s.in.Peek(4)
	if err != nil {
		return halfFrame(err)
	}
	if sent := binary.BigEndian.Uint32(prefix); sent != to.chunks {
		return fmt.Errorf("it sent chunk %d where %d was due", sent, to.chunks)
	}
	_, _ = s.in.Discard(4)
	to.chunks++
	return to.fill(s.in, size-4)
}

func halfFrame(err error) error {
	if isTimeout(err) {
		return errors.New("it stalled in the middle of a frame")
	}
	return errors.New("it closed the connection in the middle of a frame")
}

func isTimeout(err error) bool {
	timeout, ok := errors.AsType[net.Error](err)
	return errors.Is(err, os.ErrDeadlineExceeded) || ok && timeout.Timeout()
}

// hasFrame reports whether something has arrived, with next to no waiting.
func (s *stream) hasFrame() bool {
	defer func(timeout time.Duration) { s.timeout = timeout }(s.timeout)
	s.timeout = 10 * time.Millisecond
	_, err := s.in.Peek(1)
	return err == nil
}
