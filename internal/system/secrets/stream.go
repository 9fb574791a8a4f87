package secrets

import (
	"bytes"
	"io"
)

// RedactReader returns the stream with [secret] in place of each of the values.
// No value may itself be a part of "[secret]".
func RedactReader(stream io.Reader, values [][]byte) io.Reader {
	if len(values) == 0 {
		return stream
	}
	r := &redactingReader{stream: stream, values: values}
	for _, value := range values {
		r.overlap = max(r.overlap, len(value)-1)
	}
	return r
}

type redactingReader struct {
	stream  io.Reader
	values  [][]byte
	overlap int // how much is held back, as it may be the start of a value
	held    bytes.Buffer
	err     error
}

func (r *redactingReader) Read(into []byte) (int, error) {
	for r.err == nil && r.held.Len() <= r.overlap && len(into) > 0 {
		var n int
		n, r.err = r.stream.Read(into)
		r.held.Write(into[:n])
		for _, value := range r.values {
			if bytes.Contains(r.held.Bytes(), value) {
				r.held = *bytes.NewBuffer(bytes.ReplaceAll(r.held.Bytes(), value, []byte(redacted)))
			}
		}
	}
	switch {
	case r.err == nil:
		return copy(into, r.held.Next(max(0, min(len(into), r.held.Len()-r.overlap)))), nil
	case r.held.Len() > 0:
		return r.held.Read(into)
	}
	return 0, r.err
}
