package python

import (
	"github.com/tetratelabs/wazero/experimental"
)

const (
	wasmPage = 64 << 10
	// addressSpace is reserved for each interpreter, so that its memory grows without moving.
	addressSpace = 4 << 30
	// commitStep divides addressSpace, and is more than the module's initial memory.
	commitStep = 32 << 20
	growthStep = 1 << 20
	maxMemory  = addressSpace - growthStep
	// A script may use this many times the size of the results that it received, on top of its limit.
	resultAllowance = 3
)

// A region is an interpreter's memory. It is outside Go's heap, so closing the interpreter frees it at once.
type region struct {
	space     []byte
	committed uint64
}

func newRegion(from *bundle) (*region, error) {
	space, err := reserve()
	if err != nil {
		return nil, err
	}
	r := &region{space: space}
	if err = r.commit(uint64(from.image.Size())); err == nil {
		err = loadImage(space[:from.image.Size()], from)
	}
	if err != nil {
		r.Free()
		return nil, err
	}
	r.copyWrittenPages(from)
	return r, nil
}

func (r *region) commit(size uint64) error {
	if size <= r.committed {
		return nil
	}
	size = roundUp(size, commitStep)
	if err := commit(r.space[r.committed:size]); err != nil {
		return err
	}
	r.committed = size
	return nil
}

func (r *region) Allocate(_, _ uint64) experimental.LinearMemory { return r }

func (r *region) Reallocate(size uint64) []byte {
	if size > maxMemory || r.commit(size) != nil {
		return nil
	}
	return r.space[:size:size]
}

func (r *region) Free() {
	if r.space != nil {
		release(r.space)
		r.space = nil
	}
}

func copyImage(to []byte, from *bundle) error {
	_, err := from.image.ReadAt(to, 0)
	return err
}

func roundUp(size, step uint64) uint64 { return (size + step - 1) / step * step }

// memoryLimit is how much the interpreter may have, on top of the image.
func (p *Interpreter) memoryLimit() uint64 {
	return min(uint64(p.job.Memory+resultAllowance*p.received), maxMemory)
}

// growMemory is how the guest's allocator gets more. A refusal becomes Python's MemoryError.
func (p *Interpreter) growMemory(wanted uint64) bool {
	if wanted > p.memoryLimit()+uint64(p.engine.bundle.image.Size()) {
		p.wasRefusedMemory = true
		return false
	}
	size := uint64(p.memory.Size())
	if wanted <= size {
		return true
	}
	_, ok := p.memory.Grow(uint32((roundUp(wanted, growthStep) - size) / wasmPage))
	p.grown = int64(p.memory.Size()) - p.engine.bundle.image.Size()
	return ok
}
