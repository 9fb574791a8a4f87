package python

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
)

// Most of a small script's time goes into copying the pages of the image that it writes to. This file makes the image
// so that those are few, and known beforehand.

const (
	// pageSize is the smallest unit in which systems copy memory.
	pageSize = 4096
	// writtenEntry is the size of a page's address with the byte that is there, which can so be written without being read.
	writtenEntry = 5
)

// boot starts Python, and returns its memory without the zeros at the end. It also returns an entry for
// each page that a small script writes to.
func (e *Engine) boot() (image, written []byte, err error) {
	compiled, err := e.precompile()
	if err != nil {
		return nil, nil, err
	}
	p, err := e.startPython(compiled, bootScript())
	if err != nil {
		return nil, nil, err
	}
	defer p.Close()
	err = p.fillHoles()
	if err == nil {
		image = bytes.Clone(p.bytes(0, roundUp(p.usedMemory(), wasmPage)))
		err = p.evaluate(entryPoint("rehearse"))
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %s", err, p.printed)
	}
	for at := 0; at < len(image); at += pageSize {
		if !bytes.Equal(image[at:at+pageSize], p.bytes(uint64(at), pageSize)) {
			written = append(binary.LittleEndian.AppendUint32(written, uint32(at)), image[at])
		}
	}
	return image, written, nil
}

// startPython initializes Python in an engine that has no image yet, and runs the code.
func (e *Engine) startPython(compiled *precompiler, code string) (*Interpreter, error) {
	p, err := e.NewInterpreter()
	if err != nil {
		return nil, err
	}
	p.precompiler = compiled
	const withoutSignalHandlers = 0
	if _, err = p.call("__wasm_call_ctors"); err == nil {
		_, err = p.call("Py_InitializeEx", withoutSignalHandlers)
	}
	if err == nil {
		err = p.evaluate(code)
	}
	if err != nil {
		p.Close()
		return nil, fmt.Errorf("%w: %s", err, p.printed)
	}
	return p, nil
}

func (p *Interpreter) usedMemory() uint64 {
	return uint64(len(bytes.TrimRight(p.bytes(0, uint64(p.memory.Size())), "\x00")))
}

// fillHoles uses up the free space that booting has left all over the heap. A script's first objects would
// otherwise land there, each on another page.
func (p *Interpreter) fillHoles() error {
	malloc, end := p.instance.ExportedFunction("malloc"), p.usedMemory()
	for {
		address, err := malloc.Call(p.context, 1)
		if err != nil || address[0] == 0 || address[0] >= end {
			return err
		}
	}
}

// makeImmortal sets the reference counts of objects to the value that Python never changes, so that using
// one does not write to its page. The addresses have four bytes each.
func (p *Interpreter) makeImmortal(addresses []byte) {
	const immortalCount = 5 << 28 // CPython's _Py_IMMORTAL_INITIAL_REFCNT in a 32-bit build
	const leastImmortal = 1 << 30
	p.inPieces(addresses, func(piece []byte) {
		for address := range slices.Chunk(piece, 4) {
			require(len(address) == 4)
			if object := uint64(binary.LittleEndian.Uint32(address)); p.get32(object) < leastImmortal {
				p.put32(object, immortalCount)
			}
		}
	})
}

// copyWrittenPages has the system copy the pages that every script writes to. That is much cheaper before they have been read.
func (r *region) copyWrittenPages(from *bundle) {
	for entry := range slices.Chunk(from.written, writtenEntry) {
		r.space[binary.LittleEndian.Uint32(entry)] = entry[4]
	}
}
