// Package wasm rewrites Pyodide's WebAssembly module, which is linked for a browser, into plain
// WebAssembly 2.0 that runs without JavaScript, starts quickly and can be interrupted.
//
// No maintained Go library reads the legacy exception instructions that the module uses, so the package
// has its own small decoder. It leans on how Pyodide is linked: an upgrade must pass the script corpus.
package wasm

import (
	"fmt"
	"slices"
)

const (
	// TickImport is the import that the rewritten module calls whenever it has used a tank of fuel.
	// It takes and returns nothing, and Python has no other need of it.
	TickImport = "emscripten_debugger"
	// trampolineImport is how CPython calls a C function that may declare fewer arguments than it is given.
	trampolineImport = "_PyEM_TrampolineCall_JS"
	trampolineArity  = 3

	// One turn of a loop uses one unit of fuel, and so does copying or filling 1<<bytesPerFuelShift bytes.
	fuelTank          = 1 << 16
	bytesPerFuelShift = 6
)

// Rewrite returns the new module, and the initial content of its memory. It
//
//   - moves the data out of the module, so that an instance can start from a mapped image;
//   - turns constant and imported globals into constants;
//   - keeps only the named exports, and empties the functions that nothing reaches;
//   - removes exception handling, so that a C++ throw or a longjmp traps;
//   - replaces the JavaScript call trampoline with a function of the module;
//   - makes every loop count fuel, and call TickImport when it runs out.
func Rewrite(original []byte, exports []string) (rewritten, memory []byte, err error) {
	defer func() {
		switch problem := recover().(type) {
		case nil:
		case malformed:
			err = fmt.Errorf("cannot use the WebAssembly module: %w", problem)
		default:
			panic(problem)
		}
	}()
	m := parse(original)
	r := &rewriter{module: m, tick: m.findImport(TickImport), trampoline: m.findImport(trampolineImport)}
	globals := r.globalSection()
	exported, roots := r.exportSection(exports)

	out := writer(header)
	for _, section := range []struct {
		id      byte
		content []byte
	}{
		{sectionType, m.sections[sectionType]},
		{sectionImport, r.importSection()},
		{sectionFunction, r.functionSection()},
		{sectionTable, m.sections[sectionTable]},
		{sectionMemory, m.sections[sectionMemory]},
		{sectionGlobal, globals},
		{sectionExport, exported},
		{sectionElement, m.sections[sectionElement]},
		{sectionCode, r.codeSection(slices.Concat(roots, m.table))},
	} {
		out.bytes(section.id)
		out.sized(section.content)
	}
	return out, m.data, nil
}

type rewriter struct {
	*module
	tick, trampoline int         // imported functions
	renumbered       map[int]int // the new index of each mutable global
	fuel, scratch    int         // added globals
}

func (r *rewriter) importSection() (out writer) {
	out.number(r.imports)
	for _, imported := range r.functions[:r.imports] {
		out.bytes(imported.encoded...)
	}
	return out
}

// functionSection declares the module's functions, and the new trampoline after them.
func (r *rewriter) functionSection() (out writer) {
	out.number(len(r.functions) - r.imports + 1)
	for _, defined := range r.functions[r.imports:] {
		out.number(defined.signature)
	}
	out.number(r.functions[r.trampoline].signature)
	return out
}

func (r *rewriter) globalSection() (out writer) {
	var initials [][]byte
	r.renumbered = map[int]int{}
	for index, g := range r.globals {
		if g.mutable {
			r.renumbered[index] = len(initials)
			initials = append(initials, g.initial)
		}
	}
	r.fuel, r.scratch = len(initials), len(initials)+1
	initials = append(initials, []byte{opI32Const, 0}, []byte{opI32Const, 0})

	out.number(len(initials))
	for _, initial := range initials {
		out.bytes(typeI32, 1)
		out.bytes(initial...)
		out.bytes(opEnd)
	}
	return out
}

func (r *rewriter) mutableGlobal(index int) int {
	renumbered, ok := r.renumbered[index]
	if !ok {
		refuse("global %d is not mutable", index)
	}
	return renumbered
}

func (r *rewriter) exportSection(names []string) (out writer, functions []int) {
	out.number(len(names))
	for _, name := range names {
		exported, ok := r.exports[name]
		switch {
		case !ok:
			refuse("it does not export %s", name)
		case exported.kind == kindFunction:
			functions = append(functions, exported.index)
		case exported.kind == kindGlobal:
			exported.index = r.mutableGlobal(exported.index)
		}
		out.sized([]byte(name))
		out.op(exported.kind, exported.index)
	}
	return out, functions
}

// codeSection rewrites the functions that the roots reach. The others are not worth compiling.
func (r *rewriter) codeSection(roots []int) (out writer) {
	bodies := make([][]byte, len(r.functions))
	for pending := roots; len(pending) > 0; pending = pending[1:] {
		if index := pending[0]; index >= r.imports && *at(bodies, index) == nil {
			var callees []int
			bodies[index], callees = r.body(r.functions[index].encoded)
			pending = append(pending, callees...)
		}
	}
	out.number(len(r.functions) - r.imports + 1)
	for _, body := range bodies[r.imports:] {
		if body == nil {
			body = []byte{0, opUnreachable, opEnd}
		}
		out.sized(body)
	}
	out.sized(r.trampolineBody())
	return out
}

func (r *rewriter) body(original []byte) (out writer, callees []int) {
	in := &reader{original}
	out.bytes(in.locals()...)
	for len(in.rest) > 0 {
		switch next := in.instruction(); {
		case next.opcode == opLoop:
			out.bytes(next.encoded...)
			r.burnOneUnit(&out)
		case next.opcode == opExtended && (next.operand == extendedMemoryCopy || next.operand == extendedMemoryFill):
			r.burnByLength(&out)
			out.bytes(next.encoded...)
		case next.opcode == opGlobalGet && !at(r.globals, next.operand).mutable:
			out.bytes(r.globals[next.operand].initial...)
		case next.opcode == opGlobalGet, next.opcode == opGlobalSet:
			out.op(next.opcode, r.mutableGlobal(next.operand))
		case next.opcode == opCall && next.operand == r.trampoline:
			out.op(opCall, len(r.functions))
		case next.opcode == opCall, next.opcode == opRefFunc:
			callees = append(callees, next.operand)
			out.bytes(next.encoded...)
		case next.opcode == opTry:
			out.bytes(opBlock)
			out.bytes(next.encoded[1:]...)
		case next.opcode == opCatch, next.opcode == opCatchAll:
			skipHandlers(in)
			out.bytes(opEnd)
		case next.opcode == opDelegate:
			out.bytes(opEnd)
		case next.opcode == opThrow, next.opcode == opRethrow:
			out.bytes(opUnreachable)
		default:
			out.bytes(next.encoded...)
		}
	}
	return out, callees
}

// skipHandlers reads to the end of the try block whose first handler has begun.
func skipHandlers(in *reader) {
	for depth := 1; depth > 0; {
		switch in.instruction().opcode {
		case opBlock, opLoop, opIf, opTry:
			depth++
		case opEnd, opDelegate:
			depth--
		}
	}
}

// burnOneUnit writes: if (--fuel < 0) { fuel = fuelTank; tick() }.
func (r *rewriter) burnOneUnit(out *writer) {
	out.op(opGlobalGet, r.fuel)
	out.constant(1)
	out.bytes(opI32Sub)
	out.op(opGlobalSet, r.fuel)
	out.op(opGlobalGet, r.fuel)
	out.constant(0)
	out.bytes(opI32LessThan, opIf, typeEmpty)
	out.constant(fuelTank)
	out.op(opGlobalSet, r.fuel)
	out.op(opCall, r.tick)
	out.bytes(opEnd)
}

// burnByLength charges for the length on top of the stack, and leaves it there. Without this, a loop
// of large copies would run for hours between two ticks.
func (r *rewriter) burnByLength(out *writer) {
	out.op(opGlobalSet, r.scratch)
	out.op(opGlobalGet, r.fuel)
	out.op(opGlobalGet, r.scratch)
	out.constant(bytesPerFuelShift)
	out.bytes(opI32ShiftDown, opI32Sub)
	out.op(opGlobalSet, r.fuel)
	out.op(opGlobalGet, r.scratch)
}

// trampolineBody is the function (slot, a, b, c) that calls the table's slot with as many of the
// arguments as it declares. It branches on the slot to one of four calls.
func (r *rewriter) trampolineBody() (out writer) {
	out.number(0) // no locals
	for range trampolineArity + 1 {
		out.bytes(opBlock, typeEmpty)
	}
	if r.tableStart > maxData {
		refuse("its table is too large")
	}
	arities := make([]byte, r.tableStart)
	for _, index := range r.table {
		declared := at(r.signatures, at(r.functions, index).signature).parameters
		arities = append(arities, byte(min(len(declared), trampolineArity)))
	}
	out.op(opLocalGet, 0)
	out.bytes(opBrTable)
	out.sized(arities)
	out.number(trampolineArity)
	for arity := range trampolineArity + 1 {
		out.bytes(opEnd)
		for argument := range arity {
			out.op(opLocalGet, 1+argument)
		}
		out.op(opLocalGet, 0)
		out.op(opCallIndirect, r.findSignature(arity))
		out.bytes(0, opReturn)
	}
	out.bytes(opEnd)
	return out
}
