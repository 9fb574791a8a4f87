package bridge

import (
	"bytes"
	"io"
	"slices"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

const blockBytes = 1 << 20

// A part is a member of an answer that is arriving in chunks. They are gathered into whole blocks,
// which the disk takes fastest, and one block is stored while the next arrives.
type part struct {
	name    string
	file    *spool.Writer // nil for a picture
	picture bytes.Buffer
	chunks  uint32
	bytes   int64

	block, spare []byte
	storing      chan error // set while spare is being stored
}

// fill reads size bytes of the part.
func (p *part) fill(from io.Reader, size int) error {
	for size > 0 {
		wanted := min(size, blockBytes-len(p.block))
		p.block = slices.Grow(p.block, wanted)
		room := p.block[len(p.block):][:wanted]
		if _, err := io.ReadFull(from, room); err != nil {
			return halfFrame(err)
		}
		p.block, p.bytes, size = p.block[:len(p.block)+len(room)], p.bytes+int64(len(room)), size-len(room)
		if len(p.block) == blockBytes {
			if err := p.storeInBackground(); err != nil {
				return err
			}
		}
	}
	return nil
}

// storeInBackground starts to store the full block, and makes the spare one current.
func (p *part) storeInBackground() error {
	if err := p.wait(); err != nil {
		return err
	}
	full, stored := p.block, make(chan error, 1)
	p.block, p.spare, p.storing = p.spare[:0], full, stored
	panics.Go(func() { stored <- p.store(full) }, func(err error) { stored <- err })
	return nil
}

func (p *part) store(block []byte) (err error) {
	switch {
	case p.file != nil:
		_, err = p.file.Write(block)
	case p.picture.Len()+len(block) > MaxFrame:
		err = failure.New(failure.TooLarge, "the picture is larger than %d MiB", MaxFrame>>20).WithNext("Ask for a smaller size.")
	default:
		p.picture.Write(block)
	}
	return err
}

func (p *part) wait() error {
	stored := p.storing
	if p.storing = nil; stored == nil {
		return nil
	}
	if err := <-stored; err != nil {
		return storeError{err}
	}
	return nil
}

// flush stores the rest.
func (p *part) flush() error {
	if err := p.wait(); err != nil {
		return err
	}
	if err := p.store(p.block); err != nil {
		return storeError{err}
	}
	return nil
}

func (p *part) abort() {
	if _ = p.wait(); p.file != nil {
		p.file.Abort()
	}
}
