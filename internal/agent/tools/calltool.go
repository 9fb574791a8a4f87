package tools

import (
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
)

// maxWraps bounds how often the same arguments are read.
const maxWraps = 8

type callArguments struct {
	Name      string         `json:"name"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
}

// callTool is never run: see unwrap.
func callTool() *catalog.Tool {
	return catalog.NewTool[callArguments]("call_tool", "",
		"Run a tool found by search_tools. A write may wait for approval. On awaiting_approval or still_running the call goes on: "+
			`collect it with name "read_result", arguments {"id": ...}, which also reads a large, stored result.`, nil)
}

// unwrap turns a call of call_tool into the call that it stands for.
func (s *Service) unwrap(request gate.Request) (_ gate.Request, err error) {
	for wraps := 0; request.Name == "call_tool"; wraps++ {
		if wraps == maxWraps {
			return request, failure.New(failure.InvalidArguments, "call_tool is wrapped in itself %d times", wraps).WithNext("Give it the name of the tool to run.")
		}
		if request.Name, request.Arguments, err = parseCall(s.own["call_tool"], request.Arguments); err != nil {
			return request, err
		}
	}
	return request, nil
}

// parseCall reads the arguments of call_tool, which is the entry. It leaves the inner tool's to be checked against that tool's schema.
func parseCall(entry *catalog.Entry, given jsontext.Value) (name string, arguments jsontext.Value, err error) {
	var call struct {
		Name      jsontext.Value `json:"name"`
		Arguments jsontext.Value `json:"arguments"`
		Params    jsontext.Value `json:"params"`    // what scripts call the arguments
		Confirmed jsontext.Value `json:"confirmed"` // means nothing here, but agents of other gateways send it
	}
	if given.Kind() != jsontext.KindBeginObject {
		return "", nil, entry.Invalid("name", "give an object with the name of the tool to run, and its arguments")
	}
	err = json.Unmarshal(given, &call, json.RejectUnknownMembers(true), jsontext.AllowInvalidUTF8(true))
	if unknown, ok := errors.AsType[*json.SemanticError](err); ok {
		return "", nil, entry.Invalid(unknown.JSONPointer.LastToken(), `there is no argument of this name; the tool's own go inside "arguments"`)
	} else if err != nil {
		return "", nil, entry.Invalid("", strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	if call.Name.Kind() != jsontext.KindString {
		return "", nil, entry.Invalid("name", "give the name of the tool to run, as a text")
	}
	switch arguments = call.Arguments; {
	case isAbsent(arguments):
		arguments = call.Params
	case !isAbsent(call.Params):
		return "", nil, entry.Invalid("params", `it is another name for "arguments"; give only one`)
	}
	if arguments.Kind() == jsontext.KindString { // some models write the object as a text
		if inner := jsontext.Value(strings.TrimSpace(wire.Key(arguments))); inner.Kind() == jsontext.KindBeginObject && inner.IsValid(jsontext.AllowInvalidUTF8(true)) {
			arguments = inner
		}
	}
	if !isAbsent(arguments) && arguments.Kind() != jsontext.KindBeginObject {
		return "", nil, entry.Invalid("arguments", "they must be a JSON object that gives each name once")
	}
	return wire.Key(call.Name), arguments, nil
}

func isAbsent(value jsontext.Value) bool { return value == nil || value.Kind() == jsontext.KindNull }
