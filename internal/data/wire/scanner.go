package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

const streamBuffer = 256 << 10

// ErrSyntax is wrapped by every error for text that is not JSON.
var ErrSyntax = errors.New("invalid JSON")

// A Scanner walks one JSON value, in memory or in a stream. Unlike the decoders of JSON libraries it
// never holds a whole string, so a value of any size passes through in constant memory.
type Scanner struct {
	buf []byte
	pos int
	src io.Reader // nil once buf holds all that is left

	copyTo   io.Writer // receives buf[copyFrom:pos] before it is overwritten
	copyFrom int
	err      error // of src or copyTo

	depth    int
	maxDepth int
	tooDeep  bool
	inMemory bool
	text     []byte // scratch for Text
}

// Scan returns a scanner over data, in which values nest at most maxDepth deep.
func Scan(data []byte, maxDepth int) *Scanner {
	return &Scanner{buf: data, maxDepth: maxDepth, inMemory: true}
}

// ScanStream is Scan for a stream.
func ScanStream(src io.Reader, maxDepth int) *Scanner {
	return &Scanner{buf: make([]byte, 0, streamBuffer), src: src, maxDepth: maxDepth}
}

// need reports whether n more bytes are at hand, after reading if it must.
func (s *Scanner) need(n int) bool {
	return len(s.buf)-s.pos >= n || s.refill(n)
}

func (s *Scanner) refill(n int) bool {
	for len(s.buf)-s.pos < n {
		if s.src == nil {
			return false
		}
		s.flushCopy()
		kept := copy(s.buf[:cap(s.buf)], s.buf[s.pos:])
		read, err := s.src.Read(s.buf[kept:cap(s.buf)])
		s.buf, s.pos, s.copyFrom = s.buf[:kept+read], 0, 0
		if err != nil {
			s.src = nil
			if !errors.Is(err, io.EOF) && s.err == nil {
				s.err = err
			}
		}
	}
	return true
}

// flushCopy keeps going after a failed write, so that the rest of a message can still be read for its id.
func (s *Scanner) flushCopy() {
	if s.copyTo != nil && s.pos > s.copyFrom {
		s.copyTo.Write(s.buf[s.copyFrom:s.pos]) //nolint:errcheck // a stickyWriter, which Copy asks
	}
	s.copyFrom = s.pos
}

func (s *Scanner) unexpected(wanted string) error {
	if s.err != nil {
		return s.err
	}
	if s.pos >= len(s.buf) {
		return fmt.Errorf("%w: it ends where %s should be", ErrSyntax, wanted)
	}
	return fmt.Errorf("%w: %q where %s should be", ErrSyntax, s.buf[s.pos], wanted)
}

// Peek returns the first byte of what comes next, or 0 at the end.
func (s *Scanner) Peek() byte {
	for s.need(1) {
		switch c := s.buf[s.pos]; c {
		case ' ', '\t', '\r', '\n':
			s.pos++
		default:
			return c
		}
	}
	return 0
}

func (s *Scanner) accept(c byte) bool {
	if s.Peek() != c {
		return false
	}
	s.pos++
	return true
}

// End fails if anything follows the value, or if the value nested too deep.
func (s *Scanner) End() error {
	if s.Peek(); s.pos < len(s.buf) || s.err != nil {
		return s.unexpected("the end")
	}
	if s.tooDeep {
		return tooLarge("is nested deeper than %d levels", s.maxDepth)
	}
	return nil
}

// Object calls member for each member, which must consume the value. The key is JSON text, with its
// quotes, and is only valid until the value is consumed.
func (s *Scanner) Object(member func(key []byte) error) error {
	return s.sequence('{', '}', func() error {
		if s.Peek() != '"' {
			return s.unexpected("a key")
		}
		key, err := s.Raw(maxKey)
		if err != nil {
			return err
		}
		if !s.accept(':') {
			return s.unexpected("a colon")
		}
		return member(key)
	})
}

const maxKey = 1 << 20

// Array calls element for each element, which must consume it.
func (s *Scanner) Array(element func() error) error {
	return s.sequence('[', ']', element)
}

func (s *Scanner) sequence(opening, closing byte, item func() error) error {
	if !s.accept(opening) {
		return s.unexpected(string(opening))
	}
	if s.depth >= s.maxDepth {
		return s.skipTooDeep()
	}
	if s.accept(closing) {
		return nil
	}
	s.depth++
	for {
		if err := item(); err != nil {
			return err
		}
		if s.accept(closing) {
			s.depth--
			return nil
		}
		if !s.accept(',') {
			return s.unexpected("a comma or " + string(closing))
		}
	}
}

// skipTooDeep only counts brackets, so that a message that End will refuse can still be read for its id.
func (s *Scanner) skipTooDeep() error {
	s.tooDeep = true
	for open := 1; open > 0; {
		switch s.Peek() {
		case 0:
			return s.unexpected("a closing bracket")
		case '"':
			if err := s.scanString(nil); err != nil {
				return err
			}
			continue
		case '{', '[':
			open++
		case '}', ']':
			open--
		}
		s.pos++
	}
	return nil
}

// Skip checks the next value and moves past it.
func (s *Scanner) Skip() error {
	switch s.Peek() {
	case '{':
		return s.sequence('{', '}', s.skipMember)
	case '[':
		return s.sequence('[', ']', s.Skip)
	case '"':
		return s.scanString(nil)
	case 't':
		return s.literal("true")
	case 'f':
		return s.literal("false")
	case 'n':
		return s.literal("null")
	default:
		return s.number()
	}
}

func (s *Scanner) skipMember() error {
	if err := s.scanString(nil); err != nil {
		return err
	}
	if !s.accept(':') {
		return s.unexpected("a colon")
	}
	return s.Skip()
}

func (s *Scanner) literal(word string) error {
	if !s.need(len(word)) || string(s.buf[s.pos:s.pos+len(word)]) != word {
		return s.unexpected("a value")
	}
	s.pos += len(word)
	return nil
}

func (s *Scanner) number() error {
	s.either('-', '-')
	if !s.either('0', '0') && !s.digits() {
		return s.unexpected("a value")
	}
	if s.either('.', '.') && !s.digits() {
		return s.unexpected("a digit")
	}
	if s.either('e', 'E') {
		s.either('+', '-')
		if !s.digits() {
			return s.unexpected("a digit")
		}
	}
	return nil
}

func (s *Scanner) either(a, b byte) bool {
	if s.need(1) && (s.buf[s.pos] == a || s.buf[s.pos] == b) {
		s.pos++
		return true
	}
	return false
}

func (s *Scanner) digits() (found bool) {
	for s.need(1) && s.buf[s.pos]-'0' <= 9 {
		s.pos++
		found = true
	}
	return found
}

// Copy writes the JSON text of the next value to w. If w fails, the value is still consumed.
func (s *Scanner) Copy(w io.Writer) error {
	sticky := &stickyWriter{w: w}
	s.Peek()
	s.copyTo, s.copyFrom = sticky, s.pos
	err := s.Skip()
	s.flushCopy()
	s.copyTo = nil
	if err != nil {
		return err
	}
	return sticky.err
}

// Raw returns the JSON text of the next value. From a stream it takes at most limit bytes.
func (s *Scanner) Raw(limit int) ([]byte, error) {
	if s.inMemory {
		s.Peek()
		start := s.pos
		err := s.Skip()
		return s.buf[start:s.pos:s.pos], err
	}
	collected := &boundedBuffer{limit: limit}
	err := s.Copy(collected)
	return collected.Bytes(), err
}

// A stickyWriter drops all that follows its first error.
type stickyWriter struct {
	w   io.Writer
	err error
}

func (w *stickyWriter) Write(data []byte) (int, error) {
	if w.err == nil {
		_, w.err = w.w.Write(data)
	}
	return len(data), w.err
}

type boundedBuffer struct {
	bytes.Buffer
	limit int
}

func (b *boundedBuffer) Write(data []byte) (int, error) {
	if b.Len()+len(data) > b.limit {
		return 0, tooLarge("has a part that is larger than the %d MiB that are held in memory", MaxMessage>>20)
	}
	return b.Buffer.Write(data)
}
