package session

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/tools"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

// uncachedMembers keep clients and proxies from sharing or keeping what depends on the caller and the policy.
const uncachedMembers = `,"ttlMs":0,"cacheScope":"private"`

// serverItems holds the prompts and resources of one server that a caller may know of.
type serverItems struct {
	*catalog.SourceTools
	proxy catalog.Proxy
	lists *catalog.PromptsAndResources
}

// servers returns the servers in which policy does not deny the operation, with their lists as now known.
func (s *Service) servers(caller *catalog.Caller, operation *catalog.Tool) (found []serverItems) {
	for _, src := range s.Gate.View(caller).SourcesAllowing(operation) {
		if proxy, ok := src.Source.(catalog.Proxy); ok {
			lists := proxy.PromptsAndResources(caller)
			if lists == nil {
				lists = &catalog.PromptsAndResources{}
			}
			found = append(found, serverItems{src, proxy, lists})
		}
	}
	return found
}

// freshServers is servers after a short wait for the lists that are unknown or out of date.
func (s *Service) freshServers(ctx context.Context, caller *catalog.Caller, operation *catalog.Tool) []serverItems {
	ctx, cancel := context.WithTimeout(ctx, min(tools.LoadingPatience, s.Settings().Limits.Wait.Duration))
	defer cancel()
	var refreshing sync.WaitGroup
	for _, from := range s.servers(caller, operation) {
		refreshing.Go(panics.Guard(func() { from.proxy.RefreshPromptsAndResources(ctx, caller) }, nil))
	}
	refreshing.Wait()
	return s.servers(caller, operation)
}

// forward takes a request through the gate to a server, as one of its reads.
func (p *peer) forward(ctx context.Context, to serverItems, method string, params any) (jsontext.Value, error) {
	arguments, err := rawjson.Marshal(params)
	if err != nil {
		return nil, err
	}
	operation := &catalog.Tool{Name: method, Category: catalog.Reads, Run: func(ctx context.Context, call *catalog.Call) (*catalog.Result, error) {
		return to.proxy.Request(ctx, method, call)
	}}
	result, err := p.session.service.Gate.CallUnlisted(ctx, gate.Request{Caller: &p.caller, Arguments: arguments, Progress: p.progress()}, to.SourceTools, operation)
	if err != nil {
		return nil, err
	}
	return result.Wire, nil
}

// answer serves a read of a resource or a prompt. Stateless holds the members that only that revision's result has.
func (p *peer) answer(r round, stateless string, work func(context.Context) (jsontext.Value, error)) (mcp.Result, error) {
	return p.serve(r, func(ctx context.Context) reply {
		result, err := work(ctx)
		return reply{rawResult: rawResult{json: result, stateless: stateless}, err: asRPCError(err)}
	})
}

// asRPCError keeps a server's own error, and gives any other the envelope of a failure.
func asRPCError(err error) error {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return refusal
	}
	return wire.Message{}.Fail(failure.From(err)).RPCError()
}

func invalidParams(format string, args ...any) error {
	return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: fmt.Sprintf(format, args...)}
}

// listResult has one page, as some clients read no more.
func listResult(member string, items []jsontext.Value) (mcp.Result, error) {
	result := fmt.Appendf(nil, `{%q:[`, member)
	for i, item := range items {
		if i > 0 {
			result = append(result, ',')
		}
		result = append(result, item...)
	}
	return &rawResult{json: append(result, "]}"...), stateless: uncachedMembers}, nil
}

// complete suggests values for an argument. It is called at each key press, so where reads need the owner's approval it suggests nothing.
func (p *peer) complete(ctx context.Context, params *mcp.CompleteParams) (mcp.Result, error) {
	if params.Ref == nil || params.Argument.Name == "" {
		return nil, invalidParams("a completion needs a ref and an argument")
	}
	s, reference, operation := p.session.service, *params.Ref, promptGet()
	var found listedItem
	var err error
	if reference.Type == "ref/prompt" {
		found, err = s.findPrompt(ctx, &p.caller, reference.Name)
		reference.Name = found.own
	} else {
		found, err = s.findTemplate(ctx, &p.caller, reference.URI)
		reference.URI, operation = found.own, catalog.ResourceRead()
	}
	if err != nil {
		return nil, err
	}
	view, completion := s.Gate.View(&p.caller), &catalog.Tool{Name: "completion/complete", Category: catalog.Reads}
	if !found.from.lists.Completes || !view.Allows(found.from.UnlistedEntry(operation)) || !view.Allows(found.from.UnlistedEntry(completion)) {
		return &mcp.CompleteResult{Completion: mcp.CompletionResultDetails{Values: []string{}}}, nil
	}
	result, err := p.forward(ctx, found.from, completion.Name, &mcp.CompleteParams{Ref: &reference, Argument: params.Argument, Context: params.Context})
	return reply{rawResult: rawResult{json: result}, err: asRPCError(err)}.toSDK()
}
