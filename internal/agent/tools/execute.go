package tools

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/results"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/script"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
)

const execute = "execute"

const executeDescription = "Run Python for multi-step work (loops, filtering, polling, large results): only what it returns or prints reaches you. " +
	"`await call_tool(name, params)` gives a tool's structured result as a dict, else its text; a failure raises ToolError (.token). " +
	"`async for item in pages(name, params)` reads a paged list. `show(value)` adds a tool's picture to the answer. " +
	"Top-level await and return work, and asyncio.gather runs calls in parallel. Standard library only; no files or network; nothing is kept between runs."

type executeArguments struct {
	Code string `json:"code"`
}

// executeTool has no category: each of a script's calls has its own.
func (s *Service) executeTool() *catalog.Tool {
	return catalog.NewTool(execute, "", executeDescription, s.execute)
}

func (s *Service) execute(ctx context.Context, call *catalog.Call, in executeArguments) (any, error) {
	if call.Caller.Script != nil {
		// It would escape the limits of one script, and could wait for ever for a turn.
		return nil, failure.New(failure.InvalidArguments, "a script cannot call execute").WithNext("Put the code in a function of this script.")
	}
	return s.runScript(ctx, call.Caller, catalog.Script{Code: in.Code}, nil)
}

// runScript runs a script whose calls are those of its caller. Arguments are for a saved script's main.
func (s *Service) runScript(ctx context.Context, from *catalog.Caller, started catalog.Script, arguments jsontext.Value) (*catalog.Result, error) {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	started.ID, started.End, started.Parent = catalog.NewID(), end, from.Script
	caller := *from
	caller.Script = &started
	defer s.Gate.Approvals.EndScript(&caller)
	defer s.Gate.Running.Audit.EndScript(&caller)
	if started.Parent == nil { // The scripts that it calls end with it.
		ctx = withTurns(ctx)
		defer results.WhenAbandoned(ctx, func() {
			end(failure.New(failure.ScriptLimit, "the script was ended because its agent was gone for %v", results.Grace).
				WithNext("The calls that it made are not undone. Run what is left, and keep waiting for it with read_result."))
		})()
	}
	var read atomic.Int64
	result, err := s.Scripts.RunMain(ctx, started.Code, arguments, s.scriptLimits(from), func(ctx context.Context, name string, arguments jsontext.Value) (*catalog.Result, error) {
		result, err := s.Invoke(ctx, gate.Request{Caller: &caller, Name: name, Arguments: arguments})
		if name != ReadResult { // a stored result has been counted
			read.Add(sizeOf(result))
		}
		if err == nil {
			s.addPaging(&caller, name, result)
		}
		return result, err
	})
	s.countSavings(read.Load(), sizeOf(result))
	return result, err
}

// scriptLimits returns the limits of a script that the caller starts.
func (s *Service) scriptLimits(caller *catalog.Caller) script.Limits {
	// A named token has one share of the worker, because it can make up any number of agents.
	limits := script.Limits{Agent: cmp.Or(caller.Principal.Name, caller.Agent), CPU: s.Settings().Limits.ScriptCPU.Duration}
	for outer := caller.Script; outer != nil; outer = outer.Parent {
		limits.Depth++
	}
	return limits
}

// addPaging adds what the tool itself tells of a list's pages: its parameters, and whether calling it again is harmless.
func (s *Service) addPaging(caller *catalog.Caller, name string, result *catalog.Result) {
	if entry, err := s.Gate.View(caller).Resolve(name); err == nil && !entry.Source.Info.Builtin && entry.Category != catalog.Scripted {
		result.Paging = cmp.Or(result.Paging, new(catalog.Paging))
		result.Paging.Tool = entry.Tool
	}
}
