package session

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
)

// promptGet is the operation by which policy decides on a source's prompts.
func promptGet() *catalog.Tool { return &catalog.Tool{Name: "prompts/get", Category: catalog.Reads} }

func (p *peer) listPrompts(ctx context.Context) (mcp.Result, error) {
	servers := p.session.service.freshServers(ctx, &p.caller, promptGet())
	p.session.promptList.note(servers, prompts())
	return listResult(prompts().member, prompts().listed(servers))
}

func (s *Service) findPrompt(ctx context.Context, caller *catalog.Caller, name string) (listedItem, error) {
	found, ok := prompts().find(s.servers(caller, promptGet()), name)
	if !ok {
		found, ok = prompts().find(s.freshServers(ctx, caller, promptGet()), name)
	}
	if !ok {
		return found, invalidParams("there is no prompt named %.200q; prompts/list names them", name)
	}
	return found, nil
}

func (p *peer) getPrompt(params *mcp.GetPromptParams) (mcp.Result, error) {
	subject := func() string { return fmt.Sprintf("prompt %q %q", params.Name, params.Arguments) }
	return p.answer(round{subject: subject, state: params.RequestState, responses: params.InputResponses}, "", func(ctx context.Context) (jsontext.Value, error) {
		found, err := p.session.service.findPrompt(ctx, &p.caller, params.Name)
		if err != nil {
			return nil, err
		}
		return p.forward(ctx, found.from, promptGet().Name, map[string]any{"name": found.own, "arguments": params.Arguments})
	})
}
