package script

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/protocol"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/worker"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

// A process is a running worker.
type process struct {
	command *exec.Cmd
	out     *protocol.Writer
	ended   chan struct{} // closed after the last frame was handled
	reason  string        // why it ended

	mu         sync.Mutex
	lastScript uint32
	scripts    map[uint32]*script
}

func startProcess(cache, results string) (*process, error) {
	binary, err := os.Executable()
	if runtime.GOOS == "linux" {
		binary, err = "/proc/self/exe", nil // still this release, after an upgrade has replaced the file
	}
	if err != nil {
		return nil, err
	}
	if cache, err = filepath.Abs(cache); err != nil {
		return nil, err
	}
	command := exec.Command(binary, worker.Argument, cache, results)
	command.Args[0] = os.Args[0]
	command.Env = []string{}
	if zone, ok := os.LookupEnv("TZ"); ok {
		command.Env = append(command.Env, "TZ="+zone)
	}
	hideWindow(command)
	var stderr prefixBuffer
	command.Stderr = &stderr
	stdin, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	p := &process{command: command, out: protocol.NewWriter(stdin), ended: make(chan struct{}), scripts: map[uint32]*script{}}
	go p.receive(stdout, &stderr)
	return p, nil
}

func (p *process) receive(stdout io.Reader, stderr *prefixBuffer) {
	err := protocol.Receive(stdout, protocol.MaxWorkerFrame, p.handle)
	p.kill()
	exit := p.command.Wait()
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = cmp.Or(exit, err)
	}
	p.reason = err.Error()
	if len(*stderr) > 0 {
		slog.Warn("the script worker failed", "stderr", string(*stderr))
		firstLine, _, _ := bytes.Cut(*stderr, []byte("\n"))
		p.reason += ": " + string(firstLine)
	}
	close(p.ended)
}

// handle passes a frame to its script. An error means that the worker has broken the protocol.
func (p *process) handle(frame protocol.Frame) (err error) {
	p.mu.Lock()
	addressed := p.scripts[frame.Script]
	if frame.Kind == protocol.End {
		delete(p.scripts, frame.Script)
	}
	p.mu.Unlock()
	if addressed == nil {
		return nil
	}
	panics.Guard(func() { err = addressed.handle(frame) }, addressed.failAfterPanic)()
	return err
}

// register returns the number by which frames name the script.
func (p *process) register(s *script) uint32 {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastScript++
	p.scripts[p.lastScript] = s
	return p.lastScript
}

func (p *process) kill() { _ = p.command.Process.Kill() }

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// A prefixBuffer keeps the start of what is written to it.
type prefixBuffer []byte

func (h *prefixBuffer) Write(data []byte) (int, error) {
	const size = 8 << 10
	*h = append(*h, data[:min(len(data), size-len(*h))]...)
	return len(data), nil
}
