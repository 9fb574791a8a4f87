package tools

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
)

// promptGet is the stand-in by which policy decides on a source's prompts.
func promptGet() *catalog.Tool { return &catalog.Tool{Name: "prompts/get", Category: catalog.Reads} }

func (p *peer) listPrompts(ctx context.Context) (mcp.Result, error) {
	suppliers := p.server.surface.freshSuppliers(ctx, &p.caller, promptGet())
	p.server.promptList.note(suppliers, prompts())
	return listResult(prompts().member, prompts().listed(suppliers))
}

func (s *Surface) findPrompt(ctx context.Context, caller *catalog.Caller, name string) (offered, error) {
	found, ok := prompts().find(s.suppliers(caller, promptGet()), name)
	if !ok {
		found, ok = prompts().find(s.freshSuppliers(ctx, caller, promptGet()), name)
	}
	if !ok {
		return found, invalidParams("there is no prompt named %.200q; prompts/list names them", name)
	}
	return found, nil
}

func (p *peer) getPrompt(params *mcp.GetPromptParams) (mcp.Result, error) {
	subject := func() string { return fmt.Sprintf("prompt %q %q", params.Name, params.Arguments) }
	return p.answer(round{subject: subject, state: params.RequestState, responses: params.InputResponses}, "", func(ctx context.Context) (jsontext.Value, error) {
		found, err := p.server.surface.findPrompt(ctx, &p.caller, params.Name)
		if err != nil {
			return nil, err
		}
		return p.relay(ctx, found.from, promptGet().Name, map[string]any{"name": found.own, "arguments": params.Arguments})
	})
}
