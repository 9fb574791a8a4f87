package memory

import (
	"context"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/brain"
)

// defineTools lists Vant's nine tools first, in Vant's order.
func (s *Source) defineTools() []*catalog.Tool {
	return catalog.WithReturns([]*catalog.Tool{
		s.getTool(), s.setTool(), s.listBranchesTool(), s.createBranchTool(), s.switchBranchTool(),
		s.commitTool(), s.syncTool(), s.lockTool(), s.healthTool(),
		s.searchTool(), s.historyTool(), s.diffTool(), s.restoreTool(), s.mergeTool(), s.deleteTool(), s.saveScriptTool(),
	}, returns())
}

// A scopedCall is a call with the notes that its caller can reach.
type scopedCall struct {
	Caller   brain.Caller
	Category catalog.Category
}

// tool defines a tool that works on its caller's brain. If its arguments have a scope, that narrows what it reaches.
func tool[In any](s *Source, name string, category catalog.Category, description string, run func(context.Context, *brain.Brain, scopedCall, In) (any, error)) *catalog.Tool {
	return catalog.NewTool(name, category, description, func(ctx context.Context, call *catalog.Call, in In) (answer any, err error) {
		var chosen string
		if arguments, ok := any(in).(interface{ chosenScope() string }); ok {
			chosen = arguments.chosenScope()
		}
		caller, err := s.scoped(call.Caller, chosen)
		if err != nil {
			return nil, err
		}
		caller.CannotSearch = s.maySearch != nil && !s.maySearch(call.Caller)
		err = s.use(ctx, call.Caller, func(ctx context.Context, b *brain.Brain) (err error) {
			answer, err = run(ctx, b, scopedCall{caller, call.Category}, in)
			return err
		})
		if write, ok := answer.(interface{ IsScript() bool }); ok && write.IsScript() && s.runner != nil {
			lapsed := s.runner.ScriptChanged(ctx, call.Caller)
			if saved, ok := answer.(savedScript); ok {
				answer = saved.withLapsedGrants(lapsed)
			}
		}
		if err != nil && caller.Scope.Redact(err.Error()) != err.Error() && !failure.Is(err, failure.InvalidArguments) {
			err = failure.New(failure.From(err).Token, "%s", caller.Scope.Redact(err.Error()))
		}
		return answer, err
	})
}

// limitOr returns a limit between 1 and most, or usual if none was given.
func limitOr(limit, usual, most int) int {
	if limit <= 0 {
		return usual
	}
	return min(limit, most)
}
