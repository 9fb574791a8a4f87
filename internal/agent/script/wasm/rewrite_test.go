package wasm

import (
	"bytes"
	"context"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
)

const (
	opDrop   = 0x1a
	opI32Add = 0x6a

	// The sample's functions, after its two imports.
	firstSample = 2
)

// Each function of the sample takes one i32 and returns one.
var sampleFunctions = []struct {
	name string
	code []byte
}{
	{"double", []byte{opLocalGet, 0, opLocalGet, 0, opI32Add}},
	{"count", []byte{opLoop, typeEmpty, opLocalGet, 0, opI32Const, 1, opI32Sub, 0x22, 0, opBrIf, 0, opEnd, opI32Const, 7}},
	{"fill", []byte{opLoop, typeEmpty, opI32Const, 0, opI32Const, 9, opI32Const, 0x80, 0x80, 0x04, opExtended, extendedMemoryFill, 0,
		opLocalGet, 0, opI32Const, 1, opI32Sub, 0x22, 0, opBrIf, 0, opEnd, opI32Const, 0}},
	{"guarded", []byte{opTry, typeI32, opLocalGet, 0, opIf, typeEmpty, opThrow, 0, opEnd, opI32Const, 1,
		opCatch, 0, opTry, typeEmpty, opDelegate, 0, opI32Const, 2, opCatchAll, opRethrow, 0, opEnd}},
	{"globals", []byte{opLocalGet, 0, opGlobalSet, 2, opGlobalGet, 0, opGlobalGet, 1, opI32Add, opGlobalGet, 2, opI32Add}},
	{"bounce", []byte{opI32Const, 1, opLocalGet, 0, opI32Const, 8, opI32Const, 9, opCall, 1}},
	{"unused", []byte{opI32Const, 0xd5, 0xaa, 0xd5, 0x2a, opDrop, opLocalGet, 0}},
}

// sample is a small module with each of the features that Pyodide's has.
func sample() []byte {
	out := writer(header)
	add := func(id byte, entries ...[]byte) {
		var content writer
		content.number(len(entries))
		content.bytes(bytes.Join(entries, nil)...)
		out.bytes(id)
		out.sized(content)
	}
	named := func(name string, rest ...byte) (entry writer) {
		entry.sized([]byte(name))
		return append(entry, rest...)
	}
	var types, functions, exports, bodies [][]byte
	for arity := range byte(5) {
		types = append(types, append(append([]byte{0x60, arity}, bytes.Repeat([]byte{typeI32}, int(arity))...), 1, typeI32))
	}
	for index, function := range sampleFunctions {
		functions = append(functions, []byte{1})
		exports = append(exports, named(function.name, kindFunction, byte(firstSample+index)))
		bodies = append(bodies, named("\x00"+string(function.code)+"\x0b"))
	}
	add(sectionType, append(types, []byte{0x60, 0, 0})...)
	add(sectionImport, named("env", named(TickImport, kindFunction, 5)...), named("env", named(trampolineImport, kindFunction, 4)...),
		named("GOT.func", named("glClear", kindGlobal, typeI32, 1)...))
	add(sectionFunction, functions...)
	add(sectionTable, []byte{0x70, 0, 2})
	add(sectionMemory, []byte{0, 1})
	add(sectionGlobal, []byte{typeI32, 0, opI32Const, 40, opEnd}, []byte{typeI32, 1, opI32Const, 0, opEnd})
	add(sectionExport, exports...)
	add(sectionElement, []byte{0, opI32Const, 1, opEnd, 1, firstSample})
	add(sectionCode, bodies...)
	add(sectionData, []byte{0, opI32Const, 3, opEnd, 2, 'h', 'i'})
	return out
}

var sampleExports = []string{"count", "fill", "guarded", "globals", "bounce"}

func TestRewrittenModuleRuns(t *testing.T) {
	module, memory, err := Rewrite(sample(), sampleExports)
	if err != nil {
		t.Fatal(err)
	}
	if string(memory) != "\x00\x00\x00hi" {
		t.Errorf("memory = %q", memory)
	}
	if bytes.Contains(module, sampleFunctions[6].code) {
		t.Error("a function that nothing reaches was kept")
	}
	ticks, ctx := 0, context.Background()
	engine := wazero.NewRuntime(ctx)
	defer engine.Close(ctx)
	var instance api.Module
	_, err = engine.NewHostModuleBuilder("env").
		NewFunctionBuilder().WithFunc(func() { ticks++ }).Export(TickImport).
		NewFunctionBuilder().WithFunc(func(_, _, _, _ int32) int32 { return -1 }).Export(trampolineImport).Instantiate(ctx)
	if err == nil {
		instance, err = engine.Instantiate(ctx, module)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		function       string
		argument, want uint64
		ticks          int
	}{
		{"globals", 2, 42, 0},
		{"bounce", 21, 42, 0},
		{"guarded", 0, 1, 0},
		{"count", 10 * fuelTank, 7, 10},
		{"fill", 640, 0, 10}, // 64 KiB a turn
	} {
		ticks = 0
		got, err := instance.ExportedFunction(test.function).Call(ctx, test.argument)
		if err != nil || got[0] != test.want || ticks != test.ticks {
			t.Errorf("%s = %v, %v after %d ticks; want %d after %d", test.function, got, err, ticks, test.want, test.ticks)
		}
	}
	if _, err := instance.ExportedFunction("guarded").Call(ctx, 1); err == nil || !strings.Contains(err.Error(), "unreachable") {
		t.Errorf("a throw gave %v, not a trap", err)
	}
}

func TestRewriteNamesWhatIsMissing(t *testing.T) {
	if _, _, err := Rewrite(sample(), []string{"main"}); err == nil || !strings.Contains(err.Error(), "does not export main") {
		t.Errorf("got %v", err)
	}
	if _, _, err := Rewrite([]byte("<!doctype html>"), nil); err == nil || !strings.Contains(err.Error(), "not WebAssembly") {
		t.Errorf("got %v", err)
	}
}

func FuzzRewrite(f *testing.F) {
	f.Add(sample())
	f.Add(sample()[:100])
	f.Fuzz(func(t *testing.T, input []byte) {
		if module, _, err := Rewrite(input, sampleExports); err == nil && !bytes.HasPrefix(module, []byte(header)) {
			t.Error("the output is not a module")
		}
	})
}
