package wire

import (
	"encoding/binary"
	"io"
	"math/bits"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Text writes the next value, a string, to w without its quotes and escapes.
// If w fails, the value is still consumed.
func (s *Scanner) Text(w io.Writer) error {
	sticky := &stickyWriter{w: w}
	if err := s.scanString(sticky); err != nil {
		return err
	}
	return sticky.err
}

// scanString moves past a string, and decodes it into out unless that is nil.
func (s *Scanner) scanString(out *stickyWriter) error {
	if !s.accept('"') {
		return s.unexpected("a string")
	}
	s.text = s.text[:0]
	for s.need(1) {
		plain := plainLength(s.buf[s.pos:])
		if out != nil {
			s.text = append(s.text, s.buf[s.pos:s.pos+plain]...)
			if len(s.text) >= streamBuffer {
				out.Write(s.text) //nolint:errcheck // sticky
				s.text = s.text[:0]
			}
		}
		if s.pos += plain; s.pos == len(s.buf) {
			continue
		}
		if s.buf[s.pos] == '"' {
			s.pos++
			if out != nil {
				out.Write(s.text) //nolint:errcheck // sticky
			}
			return nil
		}
		char, ok := s.escape()
		if !ok {
			return s.unexpected("a character or a valid escape")
		}
		if out != nil {
			s.text = utf8.AppendRune(s.text, char)
		}
	}
	return s.unexpected("a closing quote")
}

var shortEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// escape reads one escape. Half a surrogate pair comes back as it is, and is encoded as U+FFFD.
func (s *Scanner) escape() (rune, bool) {
	if !s.need(2) || s.buf[s.pos] != '\\' {
		return 0, false
	}
	if char := shortEscapes[s.buf[s.pos+1]]; char != 0 {
		s.pos += 2
		return rune(char), true
	}
	char, ok := s.peekUnicodeEscape()
	if !ok {
		return 0, false
	}
	s.pos += 6
	if utf16.IsSurrogate(char) {
		low, _ := s.peekUnicodeEscape()
		if pair := utf16.DecodeRune(char, low); pair != utf8.RuneError {
			s.pos += 6
			return pair, true
		}
	}
	return char, true
}

func (s *Scanner) peekUnicodeEscape() (rune, bool) {
	if !s.need(6) || s.buf[s.pos] != '\\' || s.buf[s.pos+1] != 'u' {
		return 0, false
	}
	code, err := strconv.ParseUint(string(s.buf[s.pos+2:s.pos+6]), 16, 16)
	return rune(code), err == nil
}

// plainLength counts the bytes before the first quote, backslash or control character, eight at a time.
func plainLength(data []byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	i := 0
	for ; i+8 <= len(data); i += 8 {
		word := binary.LittleEndian.Uint64(data[i:])
		// Subtracting sets the high bit of each byte that was too small: 0 after the XOR, or below a space.
		special := ((word ^ ones*'"') - ones) | ((word ^ ones*'\\') - ones) | (word - ones*' ')
		if special &= highs &^ word; special != 0 {
			return i + bits.TrailingZeros64(special)/8
		}
	}
	for i < len(data) && data[i] != '"' && data[i] != '\\' && data[i] >= ' ' {
		i++
	}
	return i
}

// Key returns the text of a valid JSON string, such as a key that [Scanner.Object] gave.
func Key(key []byte) string { return string(Unquote(key)) }

// Unquote is Key without the copy: the text may share its memory with quoted.
func Unquote(quoted []byte) []byte {
	if plainLength(quoted[1:]) == len(quoted)-2 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted)
	return text
}

// Quote returns text as a JSON string, with invalid UTF-8 replaced.
func Quote(text string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, text)
	return quoted
}
