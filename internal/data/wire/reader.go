package wire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net"
)

// A Reader splits a stream into lines, and holds no more than a limit of any.
type Reader struct {
	in    *bufio.Reader
	limit int
	long  *restOfLine // of the line before, if it was long
}

// NewReader returns a reader that hands over lines of more than limit bytes as streams.
func NewReader(in io.Reader, limit int) *Reader {
	return &Reader{in: bufio.NewReaderSize(in, 64<<10), limit: limit}
}

// Next returns the next line without its ending or, if it is past the limit, a stream of it.
// Either is valid until the next call. A last line needs no ending.
func (r *Reader) Next() (line []byte, long io.Reader, err error) {
	if r.long != nil {
		io.Copy(io.Discard, r.long) //nolint:errcheck // the read below meets the same error
		r.long = nil
	}
	var pieces [][]byte
	for size := 0; ; {
		piece, err := r.in.ReadSlice('\n')
		size += len(piece)
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			if pieces = append(pieces, bytes.Clone(piece)); size > r.limit+1 { // 1 for a CR
				r.long = &restOfLine{in: r.in}
				return nil, io.MultiReader((*net.Buffers)(&pieces), r.long), nil
			}
		case err != nil && (size == 0 || !errors.Is(err, io.EOF)):
			return nil, nil, err
		default:
			if pieces != nil {
				piece = bytes.Join(append(pieces, piece), nil)
			}
			piece = bytes.TrimSuffix(bytes.TrimSuffix(piece, []byte("\n")), []byte("\r"))
			if len(piece) > r.limit {
				return nil, bytes.NewReader(piece), nil
			}
			return piece, nil, nil
		}
	}
}

// NextMessage is Next for lines of JSON: it passes over blank lines and a byte order mark.
func (r *Reader) NextMessage() (line []byte, long io.Reader, err error) {
	for err == nil && long == nil && len(line) == 0 {
		line, long, err = r.Next()
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF")))
	}
	return line, long, err
}

// HasMessage reports whether NextMessage is sure to return without waiting.
func (r *Reader) HasMessage() bool {
	buffered, _ := r.in.Peek(r.in.Buffered())
	return r.long == nil && bytes.IndexByte(buffered, '\n') > 0 && buffered[0] == '{'
}

type restOfLine struct {
	in    *bufio.Reader
	ended bool
}

func (r *restOfLine) Read(into []byte) (int, error) {
	if r.ended {
		return 0, io.EOF
	}
	if _, err := r.in.Peek(1); err != nil {
		return 0, err
	}
	buffered, _ := r.in.Peek(min(len(into), r.in.Buffered()))
	if at := bytes.IndexByte(buffered, '\n'); at >= 0 {
		buffered, r.ended = buffered[:at+1], true
	}
	return r.in.Discard(copy(into, buffered))
}
