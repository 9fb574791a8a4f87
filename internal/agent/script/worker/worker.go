// Package worker is the process in which scripts run. It has no environment and none of the hub's
// settings, and it ends when its stdin does.
package worker

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"sync"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/protocol"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/python"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
	"github.com/vantage-mcp/vantage-mcp/internal/system/sandbox"
)

// Argument, followed by the cache folder and the folder of large results, makes the binary a worker.
const Argument = "--script-worker"

type worker struct {
	out    *protocol.Writer
	budget *budget
	spares spares

	mu      sync.Mutex
	scripts map[uint32]*script
}

type script struct {
	stop    context.CancelFunc
	replies chan protocol.Frame
}

// Serve runs the scripts that arrive on stdin. When it returns, the process should exit.
func Serve(cache, results string) {
	confine(cache, results)
	w := &worker{
		out: protocol.NewWriter(os.Stdout), budget: newBudget(), spares: startSpares(cache), scripts: map[uint32]*script{},
	}
	_ = protocol.Receive(os.Stdin, math.MaxUint32, w.handle)
}

// confine is a second wall behind WebAssembly's. Scripts need no such wall to be safe, so they also run where the system has none.
func confine(cache, results string) {
	timeZones := []string{"/etc/localtime", "/usr/share/zoneinfo", "/usr/share/lib/zoneinfo", "/etc/zoneinfo"}
	err := sandbox.Restrict(sandbox.Policy{Read: append(timeZones, results), Write: []string{cache}})
	if err != nil && !errors.Is(err, sandbox.ErrUnavailable) {
		fmt.Fprintln(os.Stderr, "the worker is not confined:", err)
	}
}

func (w *worker) handle(frame protocol.Frame) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch running := w.scripts[frame.Script]; {
	case frame.Kind == protocol.Start:
		start, err := protocol.DecodeScript(frame.Payload)
		if err != nil {
			return err
		}
		ctx, stop := context.WithCancel(context.Background())
		running = &script{stop, make(chan protocol.Frame, 2*protocol.MaxCalls)}
		w.scripts[frame.Script] = running
		go w.run(frame.Script, python.Job{Script: start, Stopped: ctx.Done(), Replies: running.replies})
	case running == nil:
	case frame.Kind == protocol.Stop:
		running.stop()
	default:
		running.replies <- frame // there is room for the pictures and the value of every call in flight
	}
	return nil
}

func (w *worker) run(number uint32, job python.Job) {
	job.Send = func(frames ...protocol.Frame) {
		for i := range frames {
			frames[i].Script = number
		}
		w.out.Send(frames...)
	}
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.scripts, number)
	}()
	share := w.budget.newShare(job.Agent)
	share.overdraft = job.Depth * runningCost
	defer share.release()
	job.Share = share
	var problem *protocol.Problem
	if err := panics.Catch(func() { problem = w.interpret(job) }); err != nil {
		problem = &protocol.Problem{Token: failure.ScriptError, Message: err.Error()}
	}
	if problem != nil {
		payload, _ := rawjson.Marshal(problem)
		job.Send(protocol.Frame{Kind: protocol.End, Payload: payload})
	}
}

// interpret runs the script to its last frame, or returns why it cannot start.
func (w *worker) interpret(job python.Job) *protocol.Problem {
	if !job.Share.Resume(job.Stopped) {
		return python.Stopped()
	}
	interpreter, problem := w.spares.take(job.Stopped)
	if problem != nil {
		return problem
	}
	defer interpreter.Close()
	interpreter.Run(job)
	return nil
}
