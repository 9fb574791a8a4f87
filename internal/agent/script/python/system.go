package python

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/protocol"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/wasm"
)

// The guest's world holds one file, the standard library, and these descriptors.
const (
	libraryPath = "/lib/python314.zip"
	// Python reads its settings from here while it boots. They are cleared before the image is taken.
	environment = "PYTHONHOME=/\x00PYTHONUTF8=1\x00PYTHONDONTWRITEBYTECODE=1\x00LANG=C.UTF-8\x00"

	stdinDescriptor   = 0
	stdoutDescriptor  = 1
	stderrDescriptor  = 2
	channelDescriptor = 3 // see requests.go
	maxDescriptors    = 64

	printBuffer = 64 << 10
	maxVectors  = 1024
	maxPath     = 4096
)

// Error numbers, as WASI has them. Functions named __syscall_* return them negated.
const (
	errnoAccess        = 2
	errnoBadDescriptor = 8
	errnoInvalid       = 28
	errnoTooManyFiles  = 33
	errnoNoEntry       = 44
	errnoNotSupported  = 52
	errnoNotTerminal   = 59
)

// A hostFunction stands in for a function that Emscripten's JavaScript would provide.
type hostFunction func(p *Interpreter, args []uint64) int64

func systemCall(name string) hostFunction {
	switch name {
	case wasm.TickImport:
		return func(p *Interpreter, _ []uint64) int64 { p.checkLimits(); return 0 }
	case "emscripten_resize_heap":
		return func(p *Interpreter, args []uint64) int64 { return boolToInt(p.growMemory(uint64(uint32(args[0])))) }
	case "emscripten_get_heap_max":
		return returns(maxMemory)
	case "random_get":
		return (*Interpreter).fillRandom
	case "environ_sizes_get":
		return (*Interpreter).environmentSizes
	case "environ_get":
		return (*Interpreter).copyEnvironment
	case "_emscripten_get_progname":
		return func(p *Interpreter, args []uint64) int64 { return p.putString(args[0], "/python") }
	case "__syscall_getcwd":
		return func(p *Interpreter, args []uint64) int64 { return p.putString(args[0], "/") }

	case "__syscall_openat":
		return (*Interpreter).open
	case "__syscall_stat64", "__syscall_lstat64":
		return (*Interpreter).statPath
	case "__syscall_fstat64":
		return (*Interpreter).statDescriptor
	case "fd_fdstat_get":
		return func(p *Interpreter, args []uint64) int64 { clear(p.bytes(args[1], 24)); return 0 }
	case "fd_close":
		return func(p *Interpreter, args []uint64) int64 { delete(p.libraryFiles, int32(args[0])); return 0 }
	case "fd_seek":
		return (*Interpreter).seek
	case "fd_read":
		return (*Interpreter).read
	case "fd_write":
		return (*Interpreter).write
	case "fd_sync", "fd_pread", "fd_pwrite":
		return returns(errnoNotSupported)
	case "__syscall_ioctl":
		return returns(-errnoNotTerminal)
	case "__syscall_readlinkat", "__syscall_faccessat", "__syscall_newfstatat":
		return returns(-errnoNoEntry)

	case "_maybe_poll_async", "__hiwire_deduplicate_new", "__syscall_fcntl64", "_try_fcntl64", "_Py_emscripten_runtime",
		"_Py_CheckEmscriptenSignals_Helper", "emscripten_asm_const_int", "__syscall_getuid32_js", "__syscall_umask_js":
		return returns(0)
	case "_emscripten_system", "_mmap_js", "_setitimer_js":
		return returns(-errnoNotSupported)
	}
	if call := clockCall(name); call != nil {
		return call
	}
	if strings.HasPrefix(name, "__syscall_") {
		return returns(-errnoNotSupported)
	}
	return func(*Interpreter, []uint64) int64 { panic(fmt.Errorf("it called %s, which scripts do not have", name)) }
}

func returns(result int64) hostFunction {
	return func(*Interpreter, []uint64) int64 { return result }
}

func boolToInt(is bool) int64 {
	if is {
		return 1
	}
	return 0
}

func (p *Interpreter) put32(address uint64, value int) {
	binary.LittleEndian.PutUint32(p.bytes(address, 4), uint32(value))
}

func (p *Interpreter) put64(address uint64, value int64) {
	binary.LittleEndian.PutUint64(p.bytes(address, 8), uint64(value))
}

func (p *Interpreter) get32(address uint64) uint32 {
	return binary.LittleEndian.Uint32(p.bytes(address, 4))
}

// putString writes a C string, and returns its size.
func (p *Interpreter) putString(address uint64, text string) int64 {
	return int64(copy(p.bytes(address, uint64(len(text)+1)), text+"\x00"))
}

func (p *Interpreter) isLibrary(path uint64) bool {
	name, _, _ := bytes.Cut(p.bytes(path, uint64(min(maxPath, p.memory.Size()-uint32(path)))), []byte{0})
	return string(name) == libraryPath
}

// inPieces works through a buffer that may be large, and lets the script be stopped on the way.
func (p *Interpreter) inPieces(data []byte, work func([]byte)) {
	const piece = 1 << 20
	for ; len(data) > piece; data = data[piece:] {
		work(data[:piece])
		p.checkLimits()
	}
	work(data)
	if len(data) > piece/64 {
		p.checkLimits()
	}
}

func (p *Interpreter) fillRandom(args []uint64) int64 {
	p.inPieces(p.bytes(args[0], args[1]), func(piece []byte) { rand.Read(piece) })
	return 0
}

func (p *Interpreter) environmentSizes(args []uint64) int64 {
	p.put32(args[0], strings.Count(environment, "\x00"))
	p.put32(args[1], len(environment))
	return 0
}

func (p *Interpreter) copyEnvironment(args []uint64) int64 {
	pointer, address := args[0], args[1]
	for variable := range strings.SplitSeq(strings.TrimSuffix(environment, "\x00"), "\x00") {
		p.put32(pointer, int(address))
		pointer, address = pointer+4, address+uint64(p.putString(address, variable))
	}
	return 0
}

func (p *Interpreter) open(args []uint64) int64 {
	const accessMode, readOnly = 3, 0
	if !p.isLibrary(args[1]) || args[2]&accessMode != readOnly {
		return -errnoAccess
	}
	for descriptor := int32(channelDescriptor + 1); descriptor < maxDescriptors; descriptor++ {
		if p.libraryFiles[descriptor] == nil {
			p.libraryFiles[descriptor] = io.NewSectionReader(p.engine.bundle.library.Outer())
			return int64(descriptor)
		}
	}
	return -errnoTooManyFiles
}

const (
	modeReadOnlyFile = 0o100444
	modeDevice       = 0o020666
)

func (p *Interpreter) statPath(args []uint64) int64 {
	if !p.isLibrary(args[0]) {
		return -errnoNoEntry
	}
	return p.putStat(args[1], modeReadOnlyFile, p.engine.bundle.library.Size())
}

func (p *Interpreter) statDescriptor(args []uint64) int64 {
	if uint32(args[0]) <= channelDescriptor {
		return p.putStat(args[1], modeDevice, 0)
	}
	if file := p.libraryFiles[int32(args[0])]; file != nil {
		return p.putStat(args[1], modeReadOnlyFile, file.Size())
	}
	return -errnoBadDescriptor
}

func (p *Interpreter) putStat(address uint64, mode int, size int64) int64 {
	const statSize, modeAt, linksAt, sizeAt, blockSizeAt = 96, 4, 8, 24, 32
	clear(p.bytes(address, statSize))
	p.put32(address+modeAt, mode)
	p.put32(address+linksAt, 1)
	p.put64(address+sizeAt, size)
	p.put32(address+blockSizeAt, 4096)
	return 0
}

func (p *Interpreter) seek(args []uint64) int64 {
	const errnoNotSeekable = 70
	file := p.libraryFiles[int32(args[0])]
	if file == nil {
		return errnoNotSeekable
	}
	position, err := file.Seek(int64(args[1]), int(int32(args[2])))
	if err != nil {
		return errnoInvalid
	}
	p.put64(args[3], position)
	return 0
}

// vectors returns the buffers of a read or a write.
func (p *Interpreter) vectors(args []uint64) [][]byte {
	buffers := make([][]byte, min(uint32(args[2]), maxVectors))
	for i := range buffers {
		entry := args[1] + 8*uint64(i)
		buffers[i] = p.bytes(uint64(p.get32(entry)), uint64(p.get32(entry+4)))
	}
	return buffers
}

func (p *Interpreter) read(args []uint64) int64 {
	descriptor, total := int32(args[0]), 0
	for _, buffer := range p.vectors(args) {
		switch file := p.libraryFiles[descriptor]; {
		case descriptor == channelDescriptor:
			count := copy(buffer, p.answer)
			p.answer, total = p.answer[count:], total+count
		case file != nil:
			count, _ := file.Read(buffer)
			total += count
			p.checkLimits()
		case descriptor != stdinDescriptor:
			return errnoBadDescriptor
		}
	}
	p.put32(args[3], total)
	return 0
}

func (p *Interpreter) write(args []uint64) int64 {
	total := 0
	switch int32(args[0]) {
	case channelDescriptor:
		p.answer = p.serve(p.vectors(args))
		total = len(p.answer)
	case stdoutDescriptor, stderrDescriptor:
		for _, buffer := range p.vectors(args) {
			p.inPieces(buffer, p.print)
			total += len(buffer)
		}
	default:
		return errnoBadDescriptor
	}
	p.put32(args[3], total)
	return 0
}

func (p *Interpreter) print(text []byte) {
	if p.printedTotal += len(text); p.printedTotal > protocol.MaxOutput {
		p.end(limit("Print a summary.", "the script printed more than %d MiB", protocol.MaxOutput>>20))
	}
	p.printed = append(p.printed, text...)
	if len(p.printed) >= printBuffer && p.job.Send != nil {
		p.job.Send(protocol.Frame{Kind: protocol.Stdout, Payload: p.printed})
		p.printed = p.printed[:0]
	}
}
