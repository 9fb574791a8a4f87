package openapi

import (
	"bufio"
	"bytes"
	"io"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// charsetSample is how much of a reply is checked for UTF-8, from its first byte that is not ASCII.
const charsetSample = 256 << 10

// A labelledJSON reads as UTF-8 a JSON reply whose label names a charset of single bytes. Servlet containers put
// charset=iso-8859-1 on replies that are UTF-8, so the label counts only if the bytes are not.
type labelledJSON struct {
	body    *bufio.Reader
	label   *charmap.Charmap
	decoded io.Reader // nil while all has been ASCII, which is the same in both
}

func (j *labelledJSON) Read(into []byte) (int, error) {
	if j.decoded != nil {
		return j.decoded.Read(into)
	}
	if _, err := j.body.Peek(1); err != nil {
		return 0, err
	}
	ascii, _ := j.body.Peek(j.body.Buffered())
	if end := slices.IndexFunc(ascii, func(b byte) bool { return b >= utf8.RuneSelf }); end >= 0 {
		ascii = ascii[:end]
	}
	if len(ascii) > 0 {
		return j.body.Read(into[:min(len(into), len(ascii))])
	}
	sample, err := io.ReadAll(io.LimitReader(j.body, charsetSample))
	if err != nil {
		return 0, err
	}
	if j.decoded = io.MultiReader(bytes.NewReader(sample), j.body); !isUTF8(sample, len(sample) < charsetSample) {
		j.decoded = j.label.NewDecoder().Reader(j.decoded)
	}
	return j.decoded.Read(into)
}

// isUTF8 checks the start of a body, which may end inside a character unless it is the whole.
func isUTF8(start []byte, whole bool) bool {
	for cut := 0; !whole && cut < utf8.UTFMax-1 && !utf8.Valid(start); cut++ {
		start = start[:len(start)-1]
	}
	return utf8.Valid(start)
}
