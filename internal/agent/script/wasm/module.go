package wasm

import (
	"bytes"
	"slices"
)

const (
	header = "\x00asm\x01\x00\x00\x00"

	sectionType     = 1
	sectionImport   = 2
	sectionFunction = 3
	sectionTable    = 4
	sectionMemory   = 5
	sectionGlobal   = 6
	sectionExport   = 7
	sectionStart    = 8
	sectionElement  = 9
	sectionCode     = 10
	sectionData     = 11

	kindFunction = 0
	kindGlobal   = 3

	maxData = 64 << 20
)

type signature struct{ parameters, results []byte }

type function struct {
	signature int
	name      string // of an import
	encoded   []byte // the import's entry, or else the body
}

type global struct {
	initial []byte // an i32.const
	mutable bool
}

type export struct {
	kind  byte
	index int
}

// A module is what the rewrite needs to know of its input.
type module struct {
	sections   map[byte][]byte
	signatures []signature
	functions  []function // imports first
	imports    int
	globals    []global
	exports    map[string]export
	tableStart int
	table      []int // the function in each slot from tableStart on
	data       []byte
}

func parse(binary []byte) *module {
	file := &reader{binary}
	if string(file.take(len(header))) != header {
		refuse("it is not WebAssembly")
	}
	m := &module{sections: map[byte][]byte{}, exports: map[string]export{}}
	for len(file.rest) > 0 {
		id := file.byte()
		m.sections[id] = file.sized()
	}
	if m.sections[sectionStart] != nil {
		refuse("it has a start function")
	}
	m.each(sectionType, func(r *reader) {
		r.byte()
		m.signatures = append(m.signatures, signature{r.sized(), r.sized()})
	})
	m.each(sectionImport, m.readImport)
	m.imports = len(m.functions)
	m.each(sectionFunction, func(r *reader) {
		m.functions = append(m.functions, function{signature: r.number()})
	})
	next := m.imports
	m.each(sectionCode, func(r *reader) {
		at(m.functions, next).encoded = r.sized()
		next++
	})
	m.each(sectionGlobal, func(r *reader) {
		r.byte()
		m.globals = append(m.globals, global{mutable: r.byte() == 1, initial: r.constant().encoded})
	})
	m.each(sectionExport, func(r *reader) {
		name := string(r.sized())
		m.exports[name] = export{r.byte(), r.number()}
	})
	m.each(sectionElement, m.readTable)
	m.each(sectionData, m.readData)
	return m
}

// each calls read once for each entry of a section.
func (m *module) each(section byte, read func(*reader)) {
	if m.sections[section] == nil {
		return
	}
	r := &reader{m.sections[section]}
	for range r.number() {
		read(r)
	}
}

func (m *module) readImport(r *reader) {
	start := r.rest
	r.sized()
	name := string(r.sized())
	switch r.byte() {
	case kindFunction:
		signature := r.number()
		m.functions = append(m.functions, function{signature, name, r.since(start)})
	case kindGlobal:
		// The address of a JavaScript function, such as one of WebGL. Null makes a call of it trap.
		r.take(2)
		m.globals = append(m.globals, global{initial: []byte{opI32Const, 0}})
	default:
		refuse("import %s is neither a function nor a global", name)
	}
}

func (m *module) readTable(r *reader) {
	if r.byte() != 0 || m.table != nil {
		refuse("its table is not filled by one active segment")
	}
	m.tableStart = r.constant().operand
	for range r.number() {
		m.table = append(m.table, r.number())
	}
}

func (m *module) readData(r *reader) {
	if r.byte() != 0 {
		refuse("it has a passive data segment")
	}
	offset, content := r.constant().operand, r.sized()
	end := offset + len(content)
	if end > maxData {
		refuse("its data is too large")
	}
	m.data = append(m.data, make([]byte, max(0, end-len(m.data)))...)
	copy(m.data[offset:], content)
}

func (m *module) findImport(name string) int {
	index := slices.IndexFunc(m.functions[:m.imports], func(f function) bool { return f.name == name })
	if index < 0 {
		refuse("it does not import %s", name)
	}
	return index
}

// findSignature returns the index of the type that takes some i32 values and returns one.
func (m *module) findSignature(parameters int) int {
	index := slices.IndexFunc(m.signatures, func(s signature) bool {
		return bytes.Equal(s.parameters, bytes.Repeat([]byte{typeI32}, parameters)) && bytes.Equal(s.results, []byte{typeI32})
	})
	if index < 0 {
		refuse("it has no function type with %d parameters", parameters)
	}
	return index
}

func at[T any](items []T, index int) *T {
	if index >= len(items) {
		refuse("index %d is out of range", index)
	}
	return &items[index]
}
