package wire

import (
	"io"
	"iter"
	"math"

	"github.com/go-json-experiment/json/jsontext"
)

// Members yields the names and values of a JSON object whose depth has been checked, and nothing
// for any other value. It copies and decodes no value, so long ones cost little.
func Members(object []byte) iter.Seq2[string, jsontext.Value] {
	return func(yield func(string, jsontext.Value) bool) {
		s := Scanner{buf: object, maxDepth: math.MaxInt16, inMemory: true}
		if s.Peek() != '{' {
			return
		}
		s.Object(func(key []byte) error { //nolint:errcheck // it ends the loop
			value, err := s.Raw(0)
			if err == nil && !yield(Key(key), value) {
				return io.EOF
			}
			return err
		})
	}
}

// Strings yields each string in a JSON value whose depth has been checked, and whether it is a key.
func Strings(value []byte) iter.Seq2[string, bool] {
	return func(yield func(text string, isKey bool) bool) {
		s := Scanner{buf: value, inMemory: true}
		for ; s.Peek() != 0; s.pos++ {
			if s.buf[s.pos] != '"' {
				continue
			}
			quoted, err := s.Raw(0)
			if err != nil || !yield(Key(quoted), s.Peek() == ':') {
				return
			}
		}
	}
}
