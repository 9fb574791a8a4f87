package vant

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory"
)

const (
	envelopeBytes   = 64 << 10 // what a body may hold besides its arguments
	maxDiscardBytes = 64 << 20 // of a body that is too large; a client that is cut off sees no answer
	maxAgentIDBytes = 200
)

func (s *server) serveCall(w http.ResponseWriter, r *http.Request) {
	limit := s.MaxInputBytes + envelopeBytes
	body, err := io.ReadAll(io.LimitReader(r.Body, int64(limit)+1))
	if len(body) > limit {
		_, _ = io.CopyN(io.Discard, r.Body, maxDiscardBytes)
		var id jsontext.Value
		if found := gjson.GetBytes(body, "id"); jsontext.Value(found.Raw).IsValid() {
			id = jsontext.Value(found.Raw)
		}
		answer(w, id, nil, s.tooLarge())
		return
	}
	var request *struct {
		ID     jsontext.Value `json:"id"`
		Method string         `json:"method"`
		Params struct {
			Name      string         `json:"name"`
			Arguments jsontext.Value `json:"arguments"`
		} `json:"params"`
	}
	if body = bytes.TrimPrefix(body, []byte("\uFEFF")); err == nil {
		err = json.Unmarshal(body, &request, socket.Lenient())
	}
	if err == nil && request == nil {
		err = errors.New("the body is null, not an object")
	}
	if err != nil {
		reply(w, http.StatusBadRequest, encode(map[string]any{"id": nil, "error": map[string]string{"message": err.Error()}}))
		return
	}
	var result jsontext.Value
	switch request.Method {
	case "tools/list":
		result, err = s.hub.ask(r.Context(), socket.VantCall{List: true})
	case "tools/call":
		if err = wire.CheckCall(body); err == nil {
			result, err = s.call(r.Context(), socket.VantCall{Agent: r.Header.Get("X-Agent-Id"), Name: request.Params.Name, Arguments: request.Params.Arguments})
		}
	default:
		err = failure.New(failure.InvalidArguments, "Unknown method: %.200s", request.Method)
	}
	answer(w, request.ID, result, err)
}

// answer sends a result, or a failure in Vant's shape: its message is result.error.
func answer(w http.ResponseWriter, id, result jsontext.Value, err error) {
	if err != nil {
		cause := failure.From(err)
		result = encode(struct {
			Error    string        `json:"error"`
			Token    failure.Token `json:"token"`
			Evidence any           `json:"evidence,omitzero"`
			Next     string        `json:"next,omitzero"`
		}{cause.Message, cause.Token, cause.Evidence, cause.Next})
	}
	opening := []byte(`{"result":`)
	if id != nil {
		opening = []byte(`{"id":` + string(id) + `,"result":`)
	}
	reply(w, http.StatusOK, opening, result, []byte("}"))
}

func (s *server) tooLarge() error {
	return failure.New(failure.TooLarge, "Input too large: max %d bytes", s.MaxInputBytes)
}

func (s *server) call(ctx context.Context, call socket.VantCall) (result jsontext.Value, err error) {
	schema, known := s.schemas[call.Name]
	switch {
	case len(call.Agent) > maxAgentIDBytes:
		return nil, failure.New(failure.InvalidArguments, "X-Agent-Id too long: max %d bytes", maxAgentIDBytes)
	case call.Name == "vant_protection":
		return encode(s.report(call.Agent)), nil
	case !known:
		return nil, failure.New(failure.UnknownTool, "Unknown tool: %.200s", call.Name)
	case len(call.Arguments) > s.MaxInputBytes:
		return nil, s.tooLarge()
	}
	if call.Arguments, err = schema.adapt(call.Name, call.Arguments); err != nil {
		return nil, err
	}
	done, err := s.admit(ctx, call.Agent, call.Name)
	if err != nil {
		return nil, err
	}
	defer func() { done(err) }()
	limited, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	if result, err = s.hub.ask(limited, call); err != nil && errors.Is(limited.Err(), context.DeadlineExceeded) {
		err = failure.New(failure.OutcomeUnknown, "Timeout: %dms", s.Timeout.Milliseconds()).
			WithNext("Check whether the call took effect. If it waited for the owner's approval, it was withdrawn.")
	}
	return result, err
}

// A schema is as much of a tool's input schema as it takes to be as lenient as Vant.
type schema struct {
	Properties map[string]jsontext.Value `json:"properties"`
	Required   []string                  `json:"required"`
}

func schemas() map[string]schema {
	all := map[string]schema{}
	for _, tool := range memory.New(memory.Options{}).Listing().Tools {
		var s schema
		_ = json.Unmarshal(tool.InputSchema, &s) // it was generated
		delete(s.Properties, "scope")            // Vant has no scopes, and would ignore the argument.
		all[tool.Name] = s
	}
	return all
}

// adapt drops the arguments that Vant would ignore, and reports mistakes in the words that its clients know.
func (s schema) adapt(tool string, arguments jsontext.Value) (jsontext.Value, error) {
	if kind := arguments.Kind(); len(arguments) == 0 || kind == jsontext.KindNull {
		arguments = jsontext.Value("{}")
	} else if kind != jsontext.KindBeginObject {
		return nil, failure.New(failure.InvalidArguments, "arguments must be an object")
	}
	arguments = rawjson.DropMembers(arguments, func(name string) bool { return s.Properties[name] == nil })
	for _, name := range s.Required {
		switch value := gjson.GetBytes(arguments, name); {
		case tool == "vant_lock" && value.Str != "acquire" && value.Str != "release" && value.Str != "status":
			return nil, failure.New(failure.InvalidArguments, "Unknown action").WithNext("The actions are acquire, release and status.")
		case value.Type != gjson.Null:
		case tool == "vant_commit":
			arguments = rawjson.SetMember(arguments, name, jsontext.Value(`"Agent update"`))
		default:
			return nil, failure.New(failure.InvalidArguments, "%s is required", name)
		}
	}
	return arguments, nil
}
