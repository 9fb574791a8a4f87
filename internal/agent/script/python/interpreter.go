package python

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
	"strings"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/protocol"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
)

// A script that is out of CPU time gets this much more, to say which line it is on.
const interruptGrace = 100 * time.Millisecond

// errEnded unwinds the guest's stack once the script's last frame has been sent.
var errEnded = errors.New("the script has ended")

// A Job is a script to run, with the channels that connect it to the hub.
type Job struct {
	protocol.Script
	// Stopped is closed when the script has to end.
	Stopped <-chan struct{}
	// Replies gives one frame for each Call that was sent, and before it perhaps one of Pictures.
	Replies <-chan protocol.Frame
	// Send has finished with the payloads when it returns.
	Send  func(...protocol.Frame)
	Share Share
}

// A Share is a script's part of the worker's memory budget. While the script waits, others may use most of it.
type Share interface {
	// Pause says that the script waits, and how many bytes it holds.
	Pause(held int64)
	// Resume returns when the script may run, or reports false if it was stopped first.
	Resume(stopped <-chan struct{}) bool
}

// An Interpreter runs one script. It is used by one goroutine at a time.
type Interpreter struct {
	engine   *Engine
	context  context.Context // holds this interpreter, so that the functions which the module imports can find it
	instance api.Module
	memory   api.Memory
	runCode  api.Function

	precompiler *precompiler // only while the image is made

	job   Job
	ended bool

	cpuBefore      time.Duration // used before the last wait
	threadTimeThen time.Duration // at the end of the last wait
	interrupted    bool

	received         int64 // the size of all results, as Python holds them
	grown            int64 // how much memory it has on top of the image
	wasRefusedMemory bool

	zone *time.Location // what the script has as local time

	printed      []byte // not sent yet
	printedTotal int
	shown        protocol.PictureTally
	libraryFiles map[int32]*io.SectionReader
	answer       []byte // to the last request

	lastCall      uint32
	inFlight      map[uint32]int // the size of each call's arguments
	argumentBytes int
	large         *largeValue // the last reply, while Python builds it
	largeCall     uint32
}

type interpreterKey struct{}

// NewInterpreter returns a fresh interpreter.
func (e *Engine) NewInterpreter() (*Interpreter, error) {
	memory, err := newRegion(e.bundle)
	if err != nil {
		return nil, fmt.Errorf("reserving memory: %w", err)
	}
	p := &Interpreter{engine: e, zone: time.Local, libraryFiles: map[int32]*io.SectionReader{}, inFlight: map[uint32]int{}}
	p.job.CPU, p.job.Memory = math.MaxInt64, maxMemory // until there is a script
	p.context = context.WithValue(context.Background(), interpreterKey{}, p)
	anonymous := wazero.NewModuleConfig().WithName("").WithStartFunctions()
	if p.instance, err = e.runtime.InstantiateModule(experimental.WithMemoryAllocator(p.context, memory), e.module, anonymous); err != nil {
		memory.Free()
		return nil, err
	}
	p.memory, p.runCode = p.instance.Memory(), p.instance.ExportedFunction("PyRun_SimpleString")
	// The heap may reach past the image, by zeros that were left out of it.
	p.growMemory(uint64(e.bundle.image.Size()) + growthStep)
	// The stack's bounds are globals, which the image does not hold.
	if _, err := p.call("emscripten_stack_init"); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Close frees the interpreter's memory.
func (p *Interpreter) Close() {
	p.large.close()
	_ = p.instance.Close(p.context)
}

func (p *Interpreter) call(name string, arguments ...uint64) ([]uint64, error) {
	return p.instance.ExportedFunction(name).Call(p.context, arguments...)
}

func (p *Interpreter) evaluate(code string) error {
	address, err := p.call("malloc", uint64(len(code)+1))
	if err != nil {
		return err
	}
	p.memory.WriteString(uint32(address[0]), code+"\x00")
	status, err := p.runCode.Call(p.context, address[0])
	if err == nil && int32(status[0]) != 0 {
		return errors.New("an exception was not handled")
	}
	return err
}

// Run runs the job. Whatever the script does, the last frame sent is End.
func (p *Interpreter) Run(job Job) {
	p.job = job
	p.resumeClock()
	defer runtime.UnlockOSThread()
	err := p.evaluate(entryPoint("run"))
	if !p.ended {
		p.sendEnd(p.explainCrash(err))
	}
}

func (p *Interpreter) explainCrash(err error) *protocol.Problem {
	reason, _, _ := strings.Cut(fmt.Sprint(err), "\n")
	switch {
	case p.interrupted:
		return p.outOfCPU()
	case p.wasRefusedMemory:
		return p.outOfMemory()
	case strings.Contains(reason, "stack overflow"):
		return limit("Use a loop instead of recursion.", "the script nested its calls too deeply")
	}
	return &protocol.Problem{Token: failure.ScriptError, Message: "the interpreter stopped: " + strings.TrimSuffix(reason, " (recovered by wazero)")}
}

func limit(hint, format string, args ...any) *protocol.Problem {
	return &protocol.Problem{Token: failure.ScriptLimit, Message: fmt.Sprintf(format, args...), Hint: hint}
}

func (p *Interpreter) outOfCPU() *protocol.Problem {
	return limit("Look for an endless loop, or split the work. Waiting for calls and asyncio.sleep cost nothing.",
		"the script used its %v of CPU time", p.job.CPU)
}

func (p *Interpreter) outOfMemory() *protocol.Problem {
	return limit("Work on one piece at a time, and keep only what the answer needs.",
		"the script needed more than its %d MiB of memory", p.memoryLimit()>>20)
}

// end ends the script from inside an imported function, with a problem or else the frames of its result.
func (p *Interpreter) end(problem *protocol.Problem, result ...protocol.Frame) {
	p.sendEnd(problem, result...)
	panic(errEnded)
}

func (p *Interpreter) sendEnd(problem *protocol.Problem, result ...protocol.Frame) {
	last := protocol.Frame{Kind: protocol.End}
	if problem != nil {
		last.Payload, _ = rawjson.Marshal(problem)
	}
	if len(p.printed) > 0 {
		result = append(result, protocol.Frame{Kind: protocol.Stdout, Payload: p.printed})
	}
	// Windows cannot remove a file that is open, and End lets the hub remove them.
	p.large.close()
	p.job.Send(append(result, last)...)
	p.ended = true
}

// resumeClock starts counting CPU time. It is the thread's, so other scripts and a busy machine do not add to it.
func (p *Interpreter) resumeClock() {
	runtime.LockOSThread()
	p.threadTimeThen = threadTime()
}

// pauseClock stops counting CPU time, and unlocks the thread for as long as the script waits.
func (p *Interpreter) pauseClock() {
	p.cpuBefore = p.cpuUsed()
	runtime.UnlockOSThread()
}

func (p *Interpreter) cpuUsed() time.Duration { return p.cpuBefore + threadTime() - p.threadTimeThen }

// checkLimits ends a script that was stopped or is out of time. Anything that can take long calls it now and then.
func (p *Interpreter) checkLimits() {
	select {
	case <-p.job.Stopped:
		p.end(Stopped())
	default:
	}
	switch over := p.cpuUsed() - p.job.CPU; {
	case over > interruptGrace:
		p.end(p.outOfCPU())
	case over > 0 && !p.interrupted:
		p.interrupted = true
		// The interrupted function may keep its variables just below the stack pointer.
		const redZone = 1024
		stack := p.instance.ExportedGlobal("__stack_pointer").(api.MutableGlobal)
		stack.Set(stack.Get() - redZone)
		_, _ = p.call("PyErr_SetInterrupt")
		stack.Set(stack.Get() + redZone)
	}
}

// Stopped is the problem of a script that the hub stopped. The hub knows why.
func Stopped() *protocol.Problem { return limit("", "the script was stopped") }

// bytes is a view of the guest's memory. A range outside it ends the script.
func (p *Interpreter) bytes(address, size uint64) []byte {
	view, ok := p.memory.Read(uint32(address), uint32(size))
	if !ok {
		panic(errors.New("it used an address outside its memory"))
	}
	return view
}
