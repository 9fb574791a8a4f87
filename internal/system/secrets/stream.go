package secrets

import (
	"bytes"
	"io"
	"strings"
)

// RedactReader returns the stream with [secret] in place of each of the values.
// No value may itself be a part of "[secret]".
func RedactReader(stream io.Reader, values [][]byte) io.Reader {
	if len(values) == 0 {
		return stream
	}
	overlap := 0
	for _, value := range values {
		overlap = max(overlap, len(value)-1)
	}
	return &redactingReader{stream: stream, overlap: overlap, redact: func(text string) string {
		for _, value := range values {
			text = strings.ReplaceAll(text, string(value), redacted)
		}
		return text
	}}
}

type redactingReader struct {
	stream  io.Reader
	redact  func(string) string
	overlap int // how much is held back, as it may be the start of a value
	held    bytes.Buffer
	err     error
}

func (r *redactingReader) Read(into []byte) (int, error) {
	for r.err == nil && r.held.Len() <= r.overlap && len(into) > 0 {
		var n int
		n, r.err = r.stream.Read(into)
		r.held.Write(into[:n])
		r.held = *bytes.NewBufferString(r.redact(r.held.String()))
	}
	switch {
	case r.err == nil:
		return copy(into, r.held.Next(max(0, min(len(into), r.held.Len()-r.overlap)))), nil
	case r.held.Len() > 0:
		return r.held.Read(into)
	}
	return 0, r.err
}
