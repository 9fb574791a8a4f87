package source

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

// MaxResultDepth is how deep the JSON in a source's result may nest.
const MaxResultDepth = 1000

// SpoolResult reads a server's result in one pass. Its text and its structuredContent each go to a file if
// they are longer than limit; the rest stays in Wire. It consumes the value unless that is not JSON.
func SpoolResult(s *wire.Scanner, dir *spool.Dir, limit int) (*catalog.Result, error) {
	r := &resultReader{
		scanner:    s,
		text:       part{dir: dir, kind: spool.Text, limit: limit},
		structured: part{dir: dir, kind: spool.JSON, limit: limit},
	}
	defer r.text.abort()
	defer r.structured.abort()
	if s.Peek() != '{' {
		raw, err := s.Raw(wire.MaxMessage)
		return &catalog.Result{Wire: raw}, err
	}
	if err := cmp.Or(s.Object(r.member), r.err); err != nil {
		return nil, err
	}
	return r.finish()
}

type resultReader struct {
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

func (r *resultReader) tolerate(err error) error {
	if errors.Is(err, wire.ErrSyntax) {
		return err
	}
	r.err = cmp.Or(r.err, err)
	return nil
}

// hold appends the next value to buf, while all that is held stays within the limit.
func (r *resultReader) hold(buf []byte) ([]byte, error) {
	raw, err := r.scanner.Raw(wire.MaxMessage)
	if r.held += len(raw); r.held > wire.MaxMessage && err == nil {
		err = failure.New(failure.TooLarge, "the result holds more than %d MiB besides its text and structuredContent", wire.MaxMessage>>20)
	}
	if r.err != nil || err != nil {
		return nil, r.tolerate(err)
	}
	return append(buf, raw...), nil
}

func (r *resultReader) member(key []byte) error {
	switch name := wire.Key(key); {
	case name == "content" && r.scanner.Peek() == '[':
		r.hasBlocks = true
		return r.scanner.Array(r.block)
	case name == catalog.StructuredPart && r.structured.isEmpty():
		return r.tolerate(r.scanner.Copy(&r.structured))
	}
	r.held += len(key)
	member, err := r.hold(slices.Concat(key, []byte(":")))
	if r.err == nil {
		r.members = append(r.members, member)
	}
	return err
}

func (r *resultReader) block() (err error) {
	var b block
	held := r.held
	if r.scanner.Peek() == '{' {
		err = r.blockMembers(&b, false)
	} else {
		b.json, err = r.hold(nil)
	}
	if r.err != nil || r.text.writer != nil && b.hole > 0 && !b.isResource {
		r.held = held
	} else {
		r.blocks = append(r.blocks, b)
		r.held += 64 // for the block itself, so that a flood of empty ones is bounded too
	}
	return err
}

func (r *resultReader) blockMembers(b *block, inResource bool) error {
	b.json = append(b.json, '{')
	first := true
	err := r.scanner.Object(func(key []byte) (err error) {
		if !first {
			b.json = append(b.json, ',')
		}
		first, b.json, r.held = false, append(append(b.json, key...), ':'), r.held+len(key)
		switch name, next := wire.Key(key), r.scanner.Peek(); {
		case name == "text" && next == '"' && b.hole == 0:
			if r.texts++; r.texts > 1 {
				_, err = r.text.Write([]byte("\n"))
			}
			b.hole, b.isResource, b.from = len(b.json), inResource, len(r.text.memory)
			err = cmp.Or(r.scanner.Text(&r.text), err)
			b.to = len(r.text.memory)
			return r.tolerate(err)
		case name == "resource" && next == '{' && !inResource:
			return r.blockMembers(b, true)
		}
		b.json, err = r.hold(b.json)
		return err
	})
	b.json = append(b.json, '}')
	return err
}

func (r *resultReader) finish() (*catalog.Result, error) {
	var blocks, members [][]byte
	for _, b := range r.blocks {
		switch {
		case b.hole == 0:
			blocks = append(blocks, b.json)
		case r.text.writer == nil:
			blocks = append(blocks, slices.Insert(b.json, b.hole, wire.Quote(string(r.text.memory[b.from:b.to]))...))
		case b.isResource:
			blocks = append(blocks, slices.Insert(b.json, b.hole, []byte(`"[stored with the result's text]"`)...))
		}
	}
	if r.hasBlocks {
		members = append(members, slices.Concat([]byte(`"content":[`), bytes.Join(blocks, []byte(",")), []byte("]")))
	}
	if len(r.structured.memory) > 0 {
		members = append(members, slices.Concat([]byte(`"structuredContent":`), r.structured.memory))
	}
	result := &catalog.Result{Wire: slices.Concat([]byte("{"), bytes.Join(append(members, r.members...), []byte(",")), []byte("}")), Files: map[string]*spool.File{}}
	for name, p := range map[string]*part{catalog.TextPart: &r.text, catalog.StructuredPart: &r.structured} {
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
