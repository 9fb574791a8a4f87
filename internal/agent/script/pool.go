// Package script is Code Mode: it runs agents' Python scripts, whose only way out is call_tool.
//
// This package is the hub's side. Scripts run in one worker process (package worker), each in a fresh
// WebAssembly instance of CPython (package python), so that no script can take the hub down.
package script

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/protocol"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/pyodide"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/python"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

// CacheVariable names the environment variable that moves the engine's cache out of the home.
const CacheVariable = "VANTAGE_PYTHON_CACHE"

const (
	// MaxCode is the size of the longest script.
	MaxCode = 4 << 20

	// maxScripts counts all that have not ended. The worker decides which of them run.
	maxScripts = 1040
	idleTime   = 5 * time.Minute
)

// Limits bound one script. Zero means the default.
type Limits struct {
	// Agent names who sent the script. One agent's scripts leave room for those of others.
	Agent string
	// Depth counts the scripts that wait for this one.
	Depth int64

	CPU    time.Duration // 60 s; waiting does not count
	Total  time.Duration // one hour
	Memory int64         // 512 MiB, on top of three times the results that the script received
}

// A CallFunc makes one of a script's calls. It returns promptly once the context ends.
type CallFunc func(ctx context.Context, name string, arguments jsontext.Value) (*catalog.Result, error)

// A Pool runs scripts. It starts its worker when one is needed, and ends it when it has been idle.
type Pool struct {
	cache    string
	spool    *spool.Dir
	idleTime time.Duration

	active   atomic.Int32  // scripts that run or wait for their turn
	starting chan struct{} // holds a token while a worker is started, which may take a download

	mu      sync.Mutex
	current *process
	users   int
	idle    *time.Timer
	closed  bool
}

// CacheFolder is where Pyodide and the compiled engine are kept.
func CacheFolder(dir home.Dir) string {
	return cmp.Or(os.Getenv(CacheVariable), dir.Path("python"))
}

// NewPool returns a pool that keeps its engine in the cache folder, and large output in the spool.
func NewPool(cache string, spool *spool.Dir) *Pool {
	return &Pool{cache: cache, spool: spool, idleTime: idleTime, starting: make(chan struct{}, 1)}
}

// Run runs a script. Its answer has the members result, stdout and calls, and the pictures that it showed. Run returns after the
// script's calls have, and fails with a *failure.Error, or with the context's cause if that ended.
// A cause that is a failure gains the evidence of what the script had done.
func (p *Pool) Run(ctx context.Context, code string, limits Limits, call CallFunc) (*catalog.Result, error) {
	return p.RunMain(ctx, code, nil, limits, call)
}

// RunMain is Run for a saved script, whose result is what its main returns for the arguments. Without arguments it is Run.
func (p *Pool) RunMain(ctx context.Context, code string, arguments jsontext.Value, limits Limits, call CallFunc) (*catalog.Result, error) {
	if len(code) > MaxCode {
		return nil, failure.New(failure.TooLarge, "the script is longer than %d MiB", MaxCode>>20).
			WithNext("Let the script get its data from a tool.")
	}
	defer p.active.Add(-1)
	if p.active.Add(1) > maxScripts {
		return nil, failure.New(failure.Busy, "%d scripts are already running or waiting", maxScripts).
			WithNext("Try again when some have finished.")
	}
	worker, err := p.acquire(ctx)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	defer p.release()

	total := cmp.Or(limits.Total, time.Hour)
	timed, cancel := context.WithTimeout(ctx, total)
	defer cancel()
	s := newScript(timed, worker, p.spool, call)
	problem := s.run(protocol.Script{
		Agent: limits.Agent, Depth: limits.Depth, Code: code, Arguments: string(arguments), CPU: cmp.Or(limits.CPU, time.Minute), Memory: cmp.Or(limits.Memory, 512<<20),
	})
	defer s.discardOutput()
	switch {
	case problem == nil:
		return s.answer()
	case ctx.Err() != nil:
		reason, ok := errors.AsType[*failure.Error](context.Cause(ctx))
		if !ok {
			return nil, context.Cause(ctx)
		}
		problem = &protocol.Problem{Token: reason.Token, Message: reason.Message, Hint: reason.Next}
	case errors.Is(timed.Err(), context.DeadlineExceeded):
		problem = &protocol.Problem{Token: failure.ScriptLimit, Message: "the script ran for longer than " + total.String(), Hint: "Split the work."}
	case problem.Token == failure.SourceUnavailable:
		p.discardWorker(worker) // the next script tries again
	}
	return nil, s.explain(problem)
}

// PrepareAfterUpgrade builds this release's engine if the cache holds only those of others, so that no agent's
// script waits for that. Where no engine was ever built, it does nothing.
func (p *Pool) PrepareAfterUpgrade(ctx context.Context) {
	if !python.ClaimUpgrade(p.cache) {
		return
	}
	if _, err := p.Run(ctx, "", Limits{}, nil); err != nil && ctx.Err() == nil {
		slog.Warn("cannot prepare Python", "error", err)
	}
	p.endIfIdle()
}

// acquire returns the worker, which is not idle until release is called.
func (p *Pool) acquire(ctx context.Context) (*process, error) {
	select {
	case p.starting <- struct{}{}:
		defer func() { <-p.starting }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current == nil || p.current.hasEnded() {
		p.mu.Unlock()
		err := pyodide.Obtain(ctx, p.cache)
		p.mu.Lock()
		if err != nil {
			return nil, err
		}
		if p.closed {
			return nil, failure.New(failure.SourceUnavailable, "the hub is stopping")
		}
		if p.current, err = startProcess(p.cache, p.spool.Path()); err != nil {
			return nil, failure.New(failure.SourceUnavailable, "the script worker could not be started: %v", err).
				WithNext("Whoever runs the hub can restart it; on their own machine, with `vantage-mcp stop`.")
		}
	}
	p.users++
	return p.current, nil
}

func (p *Pool) release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.users--
	if p.idle == nil {
		p.idle = time.AfterFunc(p.idleTime, panics.Guard(p.endIfIdle, nil))
	}
	p.idle.Reset(p.idleTime)
}

func (p *Pool) endIfIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.users == 0 && p.current != nil {
		p.current.kill()
		p.current = nil
	}
}

// discardWorker ends a worker that cannot start interpreters, unless other scripts are still using it.
func (p *Pool) discardWorker(worker *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.users == 1 && p.current == worker {
		worker.kill()
		p.current = nil
	}
}

// Close ends the worker, and with it any script that still runs.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	if p.current != nil {
		p.current.kill()
		<-p.current.ended
	}
}
