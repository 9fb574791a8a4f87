package worker

import (
	"cmp"
	"runtime/debug"
	"sync"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/protocol"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/python"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

// spares gives each script a new interpreter that was made ahead of time, since making one takes as long as a small script runs.
type spares chan spare

type spare struct {
	interpreter *python.Interpreter
	err         error
}

// startSpares loads the engine, and makes a new interpreter whenever one has been taken.
func startSpares(cache string) spares {
	load := sync.OnceValues(func() (*python.Engine, error) {
		// Loading leaves garbage, and an idle process would be slow to give it back.
		defer func() { time.AfterFunc(time.Second, debug.FreeOSMemory) }()
		return python.Open(cache)
	})
	prepare := func() (next spare) {
		panicked := panics.Catch(func() {
			var engine *python.Engine
			if engine, next.err = load(); next.err == nil {
				next.interpreter, next.err = engine.NewInterpreter()
			}
		})
		next.err = cmp.Or(panicked, next.err)
		return next
	}
	ready := make(spares)
	go func() {
		for {
			ready <- prepare()
		}
	}()
	return ready
}

func (s spares) take(stopped <-chan struct{}) (*python.Interpreter, *protocol.Problem) {
	select {
	case next := <-s:
		if next.err != nil {
			return nil, &protocol.Problem{Token: failure.SourceUnavailable, Message: "Python could not be started: " + next.err.Error()}
		}
		return next.interpreter, nil
	case <-stopped:
		return nil, python.Stopped()
	}
}
