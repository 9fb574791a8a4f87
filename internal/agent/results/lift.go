package results

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

// Lift reads a server's result in one pass. Its text and its structuredContent each go to a file if
// they are longer than limit; the rest stays in Wire. It consumes the value unless that is not JSON.
func Lift(s *wire.Scanner, dir *spool.Dir, limit int) (*catalog.Result, error) {
	l := &lifter{
		scanner:    s,
		text:       part{dir: dir, kind: spool.Text, limit: limit},
		structured: part{dir: dir, kind: spool.JSON, limit: limit},
	}
	defer l.text.abort()
	defer l.structured.abort()
	if s.Peek() != '{' {
		raw, err := s.Raw(wire.MaxMessage)
		return &catalog.Result{Wire: raw}, err
	}
	if err := cmp.Or(s.Object(l.member), l.err); err != nil {
		return nil, err
	}
	return l.finish()
}

type lifter struct {
	scanner    *wire.Scanner
	text       part
	texts      int
	structured part
	blocks     []block
	hasBlocks  bool
	members    [][]byte
	held       int
	err        error // past a limit; the scan goes on
}

// A block is a content block, with a hole where its text was.
type block struct {
	json       []byte
	hole       int // 0 if it has no text
	from, to   int // of the text, while that is in memory
	isResource bool
}

func (l *lifter) tolerate(err error) error {
	if errors.Is(err, wire.ErrSyntax) {
		return err
	}
	l.err = cmp.Or(l.err, err)
	return nil
}

// hold appends the next value to buf, while all that is held stays within the limit.
func (l *lifter) hold(buf []byte) ([]byte, error) {
	raw, err := l.scanner.Raw(wire.MaxMessage)
	if l.held += len(raw); l.held > wire.MaxMessage && err == nil {
		err = failure.New(failure.TooLarge, "the result holds more than %d MiB besides its text and structuredContent", wire.MaxMessage>>20)
	}
	if l.err != nil || err != nil {
		return nil, l.tolerate(err)
	}
	return append(buf, raw...), nil
}

func (l *lifter) member(key []byte) error {
	switch name := wire.Key(key); {
	case name == "content" && l.scanner.Peek() == '[':
		l.hasBlocks = true
		return l.scanner.Array(l.block)
	case name == catalog.StructuredPart && l.structured.isEmpty():
		return l.tolerate(l.scanner.Copy(&l.structured))
	}
	l.held += len(key)
	member, err := l.hold(slices.Concat(key, []byte(":")))
	if l.err == nil {
		l.members = append(l.members, member)
	}
	return err
}

func (l *lifter) block() (err error) {
	var b block
	held := l.held
	if l.scanner.Peek() == '{' {
		err = l.blockMembers(&b, false)
	} else {
		b.json, err = l.hold(nil)
	}
	if l.err != nil || l.text.writer != nil && b.hole > 0 && !b.isResource {
		l.held = held
	} else {
		l.blocks = append(l.blocks, b)
		l.held += 64 // for the block itself, so that a flood of empty ones is bounded too
	}
	return err
}

func (l *lifter) blockMembers(b *block, inResource bool) error {
	b.json = append(b.json, '{')
	first := true
	err := l.scanner.Object(func(key []byte) (err error) {
		if !first {
			b.json = append(b.json, ',')
		}
		first, b.json, l.held = false, append(append(b.json, key...), ':'), l.held+len(key)
		switch name, next := wire.Key(key), l.scanner.Peek(); {
		case name == "text" && next == '"' && b.hole == 0:
			if l.texts++; l.texts > 1 {
				_, err = l.text.Write([]byte("\n"))
			}
			b.hole, b.isResource, b.from = len(b.json), inResource, len(l.text.memory)
			err = cmp.Or(l.scanner.Text(&l.text), err)
			b.to = len(l.text.memory)
			return l.tolerate(err)
		case name == "resource" && next == '{' && !inResource:
			return l.blockMembers(b, true)
		}
		b.json, err = l.hold(b.json)
		return err
	})
	b.json = append(b.json, '}')
	return err
}

func (l *lifter) finish() (*catalog.Result, error) {
	var blocks, members [][]byte
	for _, b := range l.blocks {
		switch {
		case b.hole == 0:
			blocks = append(blocks, b.json)
		case l.text.writer == nil:
			blocks = append(blocks, slices.Insert(b.json, b.hole, wire.Quote(string(l.text.memory[b.from:b.to]))...))
		case b.isResource:
			blocks = append(blocks, slices.Insert(b.json, b.hole, []byte(`"[stored with the result's text]"`)...))
		}
	}
	if l.hasBlocks {
		members = append(members, slices.Concat([]byte(`"content":`), enclose('[', blocks, ']')))
	}
	if len(l.structured.memory) > 0 {
		members = append(members, slices.Concat([]byte(`"structuredContent":`), l.structured.memory))
	}
	result := &catalog.Result{Wire: enclose('{', append(members, l.members...), '}'), Files: map[string]*spool.File{}}
	for name, p := range map[string]*part{catalog.TextPart: &l.text, catalog.StructuredPart: &l.structured} {
		if p.writer == nil {
			continue
		}
		file, err := p.writer.Finish()
		if err != nil {
			result.Release()
			return nil, err
		}
		result.Files[name] = file
	}
	return result, nil
}

func enclose(opening byte, items [][]byte, closing byte) []byte {
	return slices.Concat([]byte{opening}, bytes.Join(items, []byte(",")), []byte{closing})
}

// A part is held in memory up to a limit, and then moves to a file.
type part struct {
	dir    *spool.Dir
	kind   spool.Kind
	limit  int
	memory []byte
	writer *spool.Writer
	err    error
}

func (p *part) isEmpty() bool { return p.memory == nil && p.writer == nil }

func (p *part) Write(data []byte) (int, error) {
	if p.writer == nil && p.err == nil {
		if p.memory = append(p.memory, data...); len(p.memory) <= p.limit {
			return len(data), nil
		}
		if p.writer, p.err = p.dir.Create(p.kind); p.err == nil {
			_, p.err = p.writer.Write(p.memory)
		}
		p.memory = nil
	} else if p.err == nil {
		_, p.err = p.writer.Write(data)
	}
	if p.err != nil {
		p.abort()
	}
	return len(data), p.err
}

func (p *part) abort() {
	if p.writer != nil {
		p.writer.Abort()
	}
}
