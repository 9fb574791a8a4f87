package hub

import (
	"context"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory"
)

// serveVant serves a connection of --server. It calls admitted once the visit no longer counts as a call.
func (h *hub) serveVant(v *visit, admitted func()) {
	v.Caller.Only, v.Caller.Client = []string{memory.Name}, "Vant API"
	source := h.memory()
	if v.reply(source.Folder(&v.Caller), source.Open(h.life, &v.Caller)) != nil {
		return
	}
	admitted()
	ctx, cancel := context.WithCancel(h.life)
	defer cancel()
	calls := make(chan socket.VantCall)
	go func() {
		defer cancel()
		for {
			var call socket.VantCall
			if line, _, err := v.Lines.Next(); err != nil || json.Unmarshal(line, &call, socket.Lenient()) != nil {
				return
			}
			select {
			case calls <- call:
			case <-ctx.Done():
				return
			}
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return
		case call := <-calls:
			if !h.lifetime.beginCall() {
				socket.WriteLine(v, socket.VantAnswer{Leaving: true}) //nolint:errcheck // the visit ends anyway
				return
			}
			var answer socket.VantAnswer
			var err error
			if answer.Result, err = h.answerVant(ctx, v.Caller, call); err != nil {
				answer = socket.VantAnswer{Error: failure.From(err)}
			}
			err = socket.WriteLine(v, answer)
			if h.lifetime.endCall(); err != nil {
				return
			}
		}
	}
}

func (h *hub) answerVant(ctx context.Context, caller catalog.Caller, call socket.VantCall) (jsontext.Value, error) {
	// The prefix keeps an HTTP client from passing for an agent of another door.
	caller.Agent = memory.VantAgentPrefix + call.Agent
	caller.Connection.Anonymous = call.Agent == ""
	if call.List {
		var tools []map[string]any
		for _, entry := range h.gate.View(&caller).Tools() {
			tools = append(tools, map[string]any{"name": entry.Public, "description": entry.Description, "inputSchema": entry.InputSchema})
		}
		return rawjson.Marshal(map[string]any{"tools": tools})
	}
	result, err := h.gate.Call(ctx, gate.Request{Caller: &caller, Name: call.Name, Arguments: call.Arguments})
	if err != nil {
		return nil, err
	}
	return result.Object, nil
}
