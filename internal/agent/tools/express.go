package tools

import (
	"context"
	"encoding/json"
	"maps"
	"sync"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

// An Express takes the ordinary tool calls of a stream past the SDK's dispatch, which decodes each
// three times and costs more than all the rest of a call. They reach the same handler. Whatever is
// unusual or wrong about a request, Express leaves to the SDK.
type Express struct {
	server  *Server
	ctx     context.Context
	session *mcp.ServerSession
	respond func(wire.Message)

	// What a stateless client says of itself is the same in each request, so it is decoded once.
	introduction [3]string
	introduced   mcp.Meta

	mu      sync.Mutex
	running map[wire.ID]context.CancelFunc
}

// NewExpress returns the express of a session. Its calls are cancelled when ctx ends.
func (s *Server) NewExpress(ctx context.Context, session *mcp.ServerSession, respond func(wire.Message)) *Express {
	return &Express{server: s, ctx: ctx, session: session, respond: respond, running: map[wire.ID]context.CancelFunc{}}
}

// Take reports whether it will answer a tools/call request. It is called from one goroutine.
func (e *Express) Take(id wire.ID, message wire.Message) bool {
	params, ok := e.ordinary(message.Params)
	if !ok || e.session.InitializeParams() == nil {
		return false
	}
	ctx, cancel := context.WithCancel(e.ctx)
	e.mu.Lock()
	e.running[id] = cancel
	e.mu.Unlock()
	e.server.surface.crew.run(func() {
		e.server.serveCall(ctx, &mcp.CallToolRequest{Session: e.session, Params: params}, func(r reply) {
			e.mu.Lock()
			delete(e.running, id)
			e.mu.Unlock()
			response := wire.Message{ID: message.ID, Result: r.json}
			if r.err != nil {
				response.Error, _ = json.Marshal(r.err)
			} else if params.Meta[mcp.MetaKeyProtocolVersion] != nil {
				response.Result = r.asStateless()
			}
			e.respond(response)
			cancel()
		})
	})
	return true
}

// Cancel takes the params of notifications/cancelled.
func (e *Express) Cancel(params jsontext.Value) {
	id := wire.IDOf(jsontext.Value(gjson.GetBytes(params, "requestId").Raw))
	e.mu.Lock()
	defer e.mu.Unlock()
	if cancel := e.running[id]; cancel != nil {
		cancel()
	}
}

func (e *Express) ordinary(raw jsontext.Value) (params *mcp.CallToolParamsRaw, ok bool) {
	params = new(mcp.CallToolParamsRaw)
	for name, value := range wire.Members(raw) {
		switch {
		case name == "name" && value.Kind() == jsontext.KindString:
			params.Name = wire.Key(value)
		case name == "arguments":
			params.Arguments = json.RawMessage(value)
		case name == "_meta" && value.Kind() == jsontext.KindBeginObject:
			if params.Meta, ok = e.meta(value); !ok {
				return nil, false
			}
		default:
			return nil, false
		}
	}
	return params, params.Name != ""
}

func (e *Express) meta(raw jsontext.Value) (meta mcp.Meta, ok bool) {
	var revision, client, capabilities jsontext.Value
	for name, value := range wire.Members(raw) {
		switch name {
		case mcp.MetaKeyProtocolVersion:
			revision = value
		case mcp.MetaKeyClientInfo:
			client = value
		case mcp.MetaKeyClientCapabilities:
			capabilities = value
		case mcp.MetaKeyLogLevel:
			return nil, false
		default:
			if meta == nil {
				meta = mcp.Meta{}
			}
			var decoded any
			if jsonv2.Unmarshal(value, &decoded) != nil {
				return nil, false
			}
			meta[name] = decoded
		}
	}
	if revision == nil {
		return meta, client == nil && capabilities == nil
	}
	if string(revision) != e.introduction[0] || string(client) != e.introduction[1] || string(capabilities) != e.introduction[2] {
		var info *mcp.Implementation
		var abilities map[string]any
		if string(revision) != `"`+wire.StatelessRevision+`"` || jsonv2.Unmarshal(client, &info) != nil || info == nil ||
			jsonv2.Unmarshal(capabilities, &abilities) != nil || abilities == nil || jsonv2.Unmarshal(capabilities, new(mcp.ClientCapabilities)) != nil {
			return nil, false
		}
		e.introduction = [...]string{string(revision), string(client), string(capabilities)}
		e.introduced = mcp.Meta{mcp.MetaKeyProtocolVersion: wire.StatelessRevision, mcp.MetaKeyClientInfo: info, mcp.MetaKeyClientCapabilities: abilities}
	}
	if meta == nil {
		return e.introduced, true
	}
	maps.Copy(meta, e.introduced)
	return meta, true
}
