package wasm

import (
	"encoding/binary"
	"fmt"
)

// The opcodes that the rewrite reads or writes.
const (
	opUnreachable  = 0x00
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opTry          = 0x06
	opCatch        = 0x07
	opThrow        = 0x08
	opRethrow      = 0x09
	opEnd          = 0x0b
	opBr           = 0x0c
	opBrIf         = 0x0d
	opBrTable      = 0x0e
	opReturn       = 0x0f
	opCall         = 0x10
	opCallIndirect = 0x11
	opDelegate     = 0x18
	opCatchAll     = 0x19
	opSelectTyped  = 0x1c
	opLocalGet     = 0x20
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opTableSet     = 0x26
	opFirstLoad    = 0x28
	opLastStore    = 0x3e
	opMemorySize   = 0x3f
	opI32Const     = 0x41
	opI64Const     = 0x42
	opF32Const     = 0x43
	opF64Const     = 0x44
	opI32LessThan  = 0x48
	opI32Sub       = 0x6b
	opI32ShiftDown = 0x76
	opRefNull      = 0xd0
	opRefFunc      = 0xd2
	opExtended     = 0xfc

	// These follow opExtended.
	extendedMemoryInit = 8
	extendedMemoryCopy = 10
	extendedMemoryFill = 11
	extendedTableInit  = 12
	extendedTableCopy  = 14

	typeI32   = 0x7f
	typeEmpty = 0x40
)

// A malformed is what a reader panics with. Rewrite turns it into an error.
type malformed string

func (m malformed) Error() string { return string(m) }

func refuse(format string, args ...any) {
	panic(malformed(fmt.Sprintf(format, args...)))
}

// A reader consumes the binary format from the front of its bytes.
type reader struct{ rest []byte }

func (r *reader) take(size int) []byte {
	if size > len(r.rest) {
		refuse("it is cut short")
	}
	taken := r.rest[:size]
	r.rest = r.rest[size:]
	return taken
}

func (r *reader) byte() byte { return r.take(1)[0] }

// number reads a LEB128 number. Only the low 31 bits are kept, which is enough for indexes and sizes.
func (r *reader) number() int {
	var value uint64
	for shift := 0; ; shift += 7 {
		next := r.byte()
		value |= uint64(next&0x7f) << shift
		if next < 0x80 {
			return int(value & (1<<31 - 1))
		}
	}
}

// sized reads bytes that follow their length.
func (r *reader) sized() []byte { return r.take(r.number()) }

// since returns what was read since rest had the given value.
func (r *reader) since(earlier []byte) []byte { return earlier[:len(earlier)-len(r.rest)] }

// constant reads an expression that is one i32.const.
func (r *reader) constant() instruction {
	value := r.instruction()
	if value.opcode != opI32Const || r.byte() != opEnd {
		refuse("an initial value is not an i32 constant")
	}
	return value
}

// locals reads the declarations at the start of a function's body.
func (r *reader) locals() []byte {
	start := r.rest
	for range r.number() {
		r.number()
		r.byte()
	}
	return r.since(start)
}

type instruction struct {
	opcode  byte
	operand int // the first one
	encoded []byte
}

// instruction reads one instruction of WebAssembly 2.0 without SIMD, or of legacy exception handling.
func (r *reader) instruction() instruction {
	start := r.rest
	opcode, operand := r.byte(), 0
	switch {
	case opcode >= opBlock && opcode <= opIf, opcode >= opTry && opcode <= opRethrow,
		opcode == opBr, opcode == opBrIf, opcode == opCall, opcode == opDelegate,
		opcode >= opLocalGet && opcode <= opTableSet, opcode >= opMemorySize && opcode <= opI64Const,
		opcode == opRefNull, opcode == opRefFunc:
		operand = r.number()
	case opcode == opCallIndirect, opcode >= opFirstLoad && opcode <= opLastStore:
		operand = r.number()
		r.number()
	case opcode == opBrTable:
		for range r.number() + 1 {
			r.number()
		}
	case opcode == opSelectTyped:
		r.sized()
	case opcode == opF32Const:
		r.take(4)
	case opcode == opF64Const:
		r.take(8)
	case opcode == opExtended:
		switch operand = r.number(); {
		case operand == extendedMemoryInit, operand == extendedMemoryCopy, operand == extendedTableInit, operand == extendedTableCopy:
			r.number()
			r.number()
		case operand > extendedMemoryInit:
			r.number()
		}
	case opcode > opRefFunc, opcode == 0x0a, opcode == 0x1f, opcode > opCallIndirect && opcode < opDelegate:
		refuse("opcode %#x is not supported", opcode)
	}
	return instruction{opcode, operand, r.since(start)}
}

// A writer builds the binary format.
type writer []byte

func (w *writer) bytes(data ...byte) { *w = append(*w, data...) }

func (w *writer) number(value int) { *w = binary.AppendUvarint(*w, uint64(value)) }

func (w *writer) sized(data []byte) {
	w.number(len(data))
	w.bytes(data...)
}

// op writes an instruction whose operand is an index.
func (w *writer) op(opcode byte, index int) {
	w.bytes(opcode)
	w.number(index)
}

// constant writes an i32.const that is not negative.
func (w *writer) constant(value int) {
	w.bytes(opI32Const)
	for ; value >= 0x40; value >>= 7 {
		w.bytes(byte(value) | 0x80)
	}
	w.bytes(byte(value))
}
