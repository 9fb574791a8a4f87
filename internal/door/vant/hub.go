package vant

import (
	"context"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory"
)

// ServeInHub is the hub's end of a connection from this door's own process: it passes each call to the gate.
func ServeInHub(r *socket.Request, g *gate.Gate, source *memory.Source) {
	r.Caller.Only, r.Caller.Client = []string{memory.Name}, "Vant API"
	if r.Reply(source.Folder(&r.Caller), source.Open(r.Context, &r.Caller)) != nil {
		return
	}
	r.StayOpen()
	ctx, cancel := context.WithCancel(r.Context)
	defer cancel()
	calls := make(chan socket.VantCall)
	go func() {
		defer cancel()
		for {
			var call socket.VantCall
			if line, _, err := r.Lines.Next(); err != nil || json.Unmarshal(line, &call, socket.Lenient()) != nil {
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
			if !r.Lifetime.BeginCall() {
				socket.WriteLine(r, socket.VantAnswer{Leaving: true}) //nolint:errcheck // the connection ends anyway
				return
			}
			var answer socket.VantAnswer
			var err error
			if answer.Result, err = answerInHub(ctx, g, r.Caller, call); err != nil {
				answer = socket.VantAnswer{Error: failure.From(err)}
			}
			err = socket.WriteLine(r, answer)
			if r.Lifetime.EndCall(); err != nil {
				return
			}
		}
	}
}

func answerInHub(ctx context.Context, g *gate.Gate, caller catalog.Caller, call socket.VantCall) (jsontext.Value, error) {
	// The prefix keeps an HTTP client from passing for an agent of another door.
	caller.Agent = memory.VantAgentPrefix + call.Agent
	caller.Connection = catalog.Connection{Anonymous: call.Agent == ""}
	if call.List {
		var tools []map[string]any
		for _, entry := range g.View(&caller).Tools() {
			if entry.Name == memory.SaveScript { // This API runs no scripts.
				continue
			}
			tools = append(tools, map[string]any{"name": entry.Public, "description": entry.Description, "inputSchema": withoutScope(entry.InputSchema)})
		}
		return rawjson.Marshal(map[string]any{"tools": tools})
	}
	result, err := g.Call(ctx, gate.Request{Caller: &caller, Name: call.Name, Arguments: call.Arguments})
	if err != nil {
		return nil, err
	}
	return result.Object, nil
}

// withoutScope takes the argument scope out of a tool's schema, because this API has no scopes.
func withoutScope(schema jsontext.Value) jsontext.Value {
	properties := gjson.GetBytes(schema, "properties")
	if !properties.Get("scope").Exists() {
		return schema
	}
	return rawjson.SetMember(schema, "properties", rawjson.DropMembers(jsontext.Value(properties.Raw), func(name string) bool { return name == "scope" }))
}
