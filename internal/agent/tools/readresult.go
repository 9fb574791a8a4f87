package tools

import (
	"cmp"
	"context"
	"math"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/results"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

// ReadResult names the tool that collects a slow call, or reads a stored result.
const ReadResult = "read_result"

type readArguments struct {
	ID      string `json:"id"`
	Offset  int64  `json:"offset,omitzero" jsonschema:"in bytes; negative counts from the end"`
	Length  int    `json:"length,omitzero" jsonschema:"in bytes"`
	Pattern string `json:"pattern,omitzero" jsonschema:"a regular expression; gives the matching lines"`
	Context int    `json:"context,omitzero" jsonschema:"lines to show around each match"`
}

func (s *Service) readResultTool() *catalog.Tool {
	return catalog.NewTool(ReadResult, catalog.Reads,
		"Wait for a call that answered awaiting_approval or still_running, or read part of a stored result.", s.readResult)
}

func (s *Service) readResult(ctx context.Context, call *catalog.Call, in readArguments) (any, error) {
	agent, inScript := call.Caller.Agent, call.Caller.Script != nil
	if in.Length < 0 {
		return nil, failure.New(failure.InvalidArguments, "length: must not be negative")
	}
	if file := s.Store.Find(agent, in.ID); file != nil {
		limit := s.Store.Limit()
		length := min(cmp.Or(in.Length, limit/2), limit)
		switch {
		case in.Pattern != "":
			return results.Search(ctx, file, in.Pattern, in.Context, in.Offset, length)
		case inScript && in.Offset == 0 && in.Length == 0:
			return &catalog.Result{Wire: jsontext.Value(`{"content":[]}`), Files: map[string]*spool.File{catalog.TextPart: file}}, nil
		case inScript:
			length = min(cmp.Or(in.Length, length), 64<<20)
		}
		return results.Read(file, in.Offset, length)
	}
	wait := s.patience(call.Caller)
	if inScript {
		wait = math.MaxInt64
	}
	answer, known := s.Calls.Collect(ctx, agent, in.ID, wait)
	switch {
	case !known && s.Settings().Team != nil && catalog.IsID(in.ID): // no replica knows which ids a dead one had given out
		return nil, failure.New(failure.OutcomeUnknown, "the hub no longer has a call or stored result %q of yours; it has expired, or was lost with a replica", in.ID).
			WithNext("Check whether the call took effect before you repeat it. A call that still awaited approval did not run. " +
				"An id that was meant for an approver or for another agent does not work here.")
	case !known:
		return nil, failure.New(failure.InvalidArguments, "id: you have no call or stored result %q", display.Shorten(in.ID, 80)).
			WithNext("If that is the id under error.id or stored.id, it has expired or the hub has restarted. After a restart a call that awaited approval never runs, " +
				"and one that was running may or may not have taken effect. An id that was meant for an approver does not work here.")
	case answer == nil:
		return nil, s.notYet(call.Caller, in.ID, false)
	}
	return &catalog.Result{Wire: answer, IsError: gjson.GetBytes(answer, "isError").Bool()}, nil
}
