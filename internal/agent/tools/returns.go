package tools

import (
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/shape"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
	"github.com/vantage-mcp/vantage-mcp/internal/source/openapi/spec"
)

// returns sketches what a script gets from a tool: what the tool says itself, and what else the caller's principal last got.
func (s *Service) returns(caller *catalog.Caller, entry *catalog.Entry) shape.Sketch {
	return entry.Returns.Or(s.Usage.Answers.Outline(caller.Principal, entry).AsLastSeen())
}

// learnAnswer notes what a call gave. An API's reply with its headers is left out, because it is not the usual value.
func (s *Service) learnAnswer(request gate.Request, result *catalog.Result) {
	if result == nil || gjson.GetBytes(request.Arguments, spec.WithHeaders).Bool() {
		return
	}
	if entry, err := s.Gate.View(request.Caller).Resolve(request.Name); err == nil {
		s.Usage.Answers.Note(request.Caller.Principal, entry, request.Arguments, result)
	}
}
