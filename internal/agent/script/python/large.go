package python

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/protocol"
)

const (
	largeAnswer = 256 << 10
	longString  = 64 << 10
	readPiece   = 256 << 10
	maxString   = 2<<30 - wasmPage

	// placeholder stands for a long string. It is not JSON, so no result holds it, but Python's parser has a hook for it.
	placeholder = "NaN"
)

// A largeValue is a result on its way into Python, which has no room for the usual copies: bytes, then
// a string, then the strings parsed from that. Its long strings are taken out of the JSON. The rest, and
// each of them, is a text: it is read once to learn the string's size, and again to fill the string.
type largeValue struct {
	texts []*text // the JSON first
	files []*os.File

	longString  int64
	buffer      []byte
	checkLimits func()
}

// A text is the content of one Python string.
type text struct {
	parts   []*io.SectionReader // UTF-8
	escaped bool                // as between the quotes of a JSON string
	length  int64               // in characters
	widest  rune
}

// width is how many bytes Python uses for each character.
func (t *text) width() int {
	switch {
	case t.widest < 0x100:
		return 1
	case t.widest < 0x10000:
		return 2
	}
	return 4
}

func (t *text) size() int64 { return t.length * int64(t.width()) }

func newLargeValue(tick func()) *largeValue {
	v := &largeValue{texts: []*text{{}}, longString: longString, buffer: make([]byte, readPiece), checkLimits: tick}
	// Python shares its strings of one character, so such a string must not be filled.
	v.addLiteral([]byte("  "))
	return v
}

func (v *largeValue) close() {
	if v != nil {
		for _, file := range v.files {
			file.Close()
		}
	}
}

func (v *largeValue) open(value protocol.Files) (err error) {
	switch {
	case value.File != nil:
		err = v.addFile(*value.File)
	case len(value.Members) > 0:
		err = v.addObject(value.JSON, value.Members)
	default:
		err = v.addJSON(section(value.JSON))
	}
	for _, text := range v.texts {
		if err == nil {
			err = v.measure(text)
		}
	}
	return err
}

func (v *largeValue) addLiteral(json []byte) { v.addPart(section(json)) }

func (v *largeValue) addPart(json *io.SectionReader) {
	v.texts[0].parts = append(v.texts[0].parts, json)
}

func (v *largeValue) addString(content *io.SectionReader, escaped bool) {
	v.addLiteral([]byte(placeholder))
	v.texts = append(v.texts, &text{parts: []*io.SectionReader{content}, escaped: escaped})
}

func (v *largeValue) addObject(object []byte, members map[string]protocol.File) error {
	separator := []byte("{")
	for _, name := range slices.Sorted(maps.Keys(members)) {
		quoted, _ := jsontext.AppendQuote(separator, name)
		v.addLiteral(append(quoted, ':'))
		if err := v.addFile(members[name]); err != nil {
			return err
		}
		separator = []byte(",")
	}
	rest := bytes.TrimSpace(bytes.TrimPrefix(bytes.TrimSpace(object), []byte("{")))
	if !bytes.HasPrefix(rest, []byte("}")) {
		v.addLiteral(separator)
	}
	return v.addJSON(section(rest))
}

func (v *largeValue) addFile(stored protocol.File) error {
	file, err := os.Open(stored.Path)
	if err != nil {
		return errors.New("the result is no longer stored")
	}
	v.files = append(v.files, file)
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	content := io.NewSectionReader(file, 0, size)
	switch {
	case !stored.IsText:
		return v.addJSON(content)
	case size >= v.longString:
		v.addString(content, false)
		return nil
	}
	short, err := io.ReadAll(content)
	quoted, _ := jsontext.AppendQuote(nil, short) // invalid UTF-8 is replaced
	v.addLiteral(quoted)
	return err
}

// addJSON finds the long strings by their quotes alone. Python's parser checks the rest.
func (v *largeValue) addJSON(json *io.SectionReader) error {
	in := bufio.NewReaderSize(json, len(v.buffer))
	var position, added, ticked int64
	opened, backslashes := int64(-1), 0
	for {
		run, err := in.ReadSlice('"')
		position += int64(len(run))
		if position-ticked >= readPiece {
			ticked = position
			v.checkLimits()
		}
		switch {
		case errors.Is(err, io.EOF):
			v.addPart(io.NewSectionReader(json, added, position-added))
			return nil
		case errors.Is(err, bufio.ErrBufferFull):
			backslashes = trailingBackslashes(run, backslashes)
			continue
		case err != nil:
			return err
		case opened < 0:
			opened = position
		case trailingBackslashes(run[:len(run)-1], backslashes)%2 == 0:
			if length := position - 1 - opened; length >= v.longString && !isName(json, position) {
				v.addPart(io.NewSectionReader(json, added, opened-1-added))
				v.addString(io.NewSectionReader(json, opened, length), true)
				added = position
			}
			opened = -1
		}
		backslashes = 0
	}
}

// trailingBackslashes counts those at the end of run, given how many came right before it.
func trailingBackslashes(run []byte, before int) int {
	count := len(run) - len(bytes.TrimRight(run, `\`))
	if count == len(run) {
		return before + count
	}
	return count
}

// isName reports whether the string that ends at position names a member of an object.
func isName(json *io.SectionReader, position int64) bool {
	for rest := bufio.NewReader(io.NewSectionReader(json, position, json.Size())); ; {
		if next, err := rest.ReadByte(); err != nil || next > ' ' {
			return next == ':'
		}
	}
}

// read passes the text to use as UTF-8, in pieces that split no character.
func (v *largeValue) read(t *text, use func([]byte)) error {
	var parts []io.Reader
	for _, part := range t.parts {
		parts = append(parts, io.NewSectionReader(part.Outer()))
	}
	in := io.MultiReader(parts...)
	var quoted, unquoted []byte
	for kept := 0; ; v.checkLimits() {
		count, err := io.ReadFull(in, v.buffer[kept:])
		piece := v.buffer[:kept+count]
		if err == nil {
			piece = piece[:safeEnd(piece, t.escaped)]
		} else if !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		if t.escaped && bytes.IndexByte(piece, '\\') >= 0 {
			quoted = append(append(append(quoted[:0], '"'), piece...), '"')
			unquoted, _ = jsontext.AppendUnquote(unquoted[:0], quoted) // what is not Unicode is replaced
			use(unquoted)
		} else {
			use(piece)
		}
		if err != nil {
			return nil
		}
		kept = copy(v.buffer, v.buffer[len(piece):])
	}
}

// safeEnd returns a place near the end of piece that is inside no character, escape or surrogate pair.
func safeEnd(piece []byte, escaped bool) int {
	const escapeSize = len(`\u0000`)
	end := len(piece) - escapeSize
	if last := bytes.LastIndexByte(piece[end-2*escapeSize:end], '\\'); escaped && last >= 0 {
		start := end - 2*escapeSize + last
		start -= trailingBackslashes(piece[:start], 0) % 2
		if escape := bytes.ToLower(piece[start : start+4]); string(escape) >= `\udc` && string(escape) <= `\udf` {
			return start + escapeSize // the second half of a pair
		}
		return start
	}
	for back := range utf8.UTFMax {
		if utf8.RuneStart(piece[end-back]) {
			return end - back
		}
	}
	return end
}

func (v *largeValue) measure(t *text) error {
	t.widest = utf8.RuneSelf - 1
	return v.read(t, func(piece []byte) {
		if isASCII(piece) {
			t.length += int64(len(piece))
			return
		}
		for _, character := range string(piece) {
			t.length++
			t.widest = max(t.widest, character)
		}
	})
}

// fill writes the characters as Python stores them.
func (v *largeValue) fill(t *text, to []byte) error {
	width := t.width()
	return v.read(t, func(piece []byte) {
		if t.widest < utf8.RuneSelf {
			to = to[copy(to, piece):]
			return
		}
		rest := to
		for _, character := range string(piece) {
			switch width {
			case 1:
				rest[0] = byte(character)
			case 2:
				binary.LittleEndian.PutUint16(rest, uint16(character))
			default:
				binary.LittleEndian.PutUint32(rest, uint32(character))
			}
			rest = rest[width:]
		}
		to = rest
	})
}

func isASCII(data []byte) bool {
	var seen uint64
	for ; len(data) >= 8; data = data[8:] {
		seen |= binary.LittleEndian.Uint64(data)
	}
	for _, last := range data {
		seen |= uint64(last)
	}
	return seen&0x8080808080808080 == 0
}
