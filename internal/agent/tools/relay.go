package tools

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
)

// uncachedMembers keep clients and proxies from sharing or keeping what depends on the caller and the policy.
const uncachedMembers = `,"ttlMs":0,"cacheScope":"private"`

// A supplier is a server whose resources or prompts a caller may know of.
type supplier struct {
	*catalog.SourceTools
	relay  catalog.Proxy
	extras *catalog.PromptsAndResources
}

// suppliers returns the servers in which policy does not deny the stand-in, with their lists as now known.
func (s *Surface) suppliers(caller *catalog.Caller, standIn *catalog.Tool) (found []supplier) {
	for _, src := range s.Gate.View(caller).SourcesAllowing(standIn) {
		if relay, ok := src.Source.(catalog.Proxy); ok {
			extras := relay.PromptsAndResources(caller)
			if extras == nil {
				extras = &catalog.PromptsAndResources{}
			}
			found = append(found, supplier{src, relay, extras})
		}
	}
	return found
}

// freshSuppliers is suppliers after a short wait for the lists that are unknown or out of date.
func (s *Surface) freshSuppliers(ctx context.Context, caller *catalog.Caller, standIn *catalog.Tool) []supplier {
	ctx, cancel := context.WithTimeout(ctx, min(loadingPatience, s.Settings().Limits.Wait.Duration))
	defer cancel()
	var refreshing sync.WaitGroup
	for _, from := range s.suppliers(caller, standIn) {
		refreshing.Go(func() { from.relay.RefreshPromptsAndResources(ctx, caller) })
	}
	refreshing.Wait()
	return s.suppliers(caller, standIn)
}

// relay takes a request through the gate to a server, as one of its reads.
func (p *peer) relay(ctx context.Context, to supplier, method string, params any) (jsontext.Value, error) {
	arguments, err := rawjson.Marshal(params)
	if err != nil {
		return nil, err
	}
	standIn := &catalog.Tool{Name: method, Category: catalog.Reads, Run: func(ctx context.Context, call *catalog.Call) (*catalog.Result, error) {
		return to.relay.Request(ctx, method, call)
	}}
	result, err := p.server.surface.Gate.CallUnlisted(ctx, gate.Request{Caller: &p.caller, Arguments: arguments, Progress: p.progress()}, to.SourceTools, standIn)
	if err != nil {
		return nil, err
	}
	return result.Wire, nil
}

// answer serves a read or a prompt, during which the server may ask the client.
func (p *peer) answer(r round, stateless string, work func(context.Context) (jsontext.Value, error)) (mcp.Result, error) {
	job := func(ctx context.Context, deliver func(reply)) {
		result, err := work(ctx)
		deliver(reply{rawResult{json: result, stateless: stateless}, asRPCError(err)})
	}
	var given reply
	if p.mayConverse(r.state) {
		given = p.converse(r, job)
	} else {
		job(p.first.ctx, func(r reply) { given = r })
		p.first.close()
	}
	return given.toSDK()
}

func (r reply) toSDK() (mcp.Result, error) {
	if r.err != nil {
		return nil, r.err
	}
	return &r.rawResult, nil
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

// complete asks no approval for each key that is typed: where reads need one, there are no suggestions.
func (p *peer) complete(ctx context.Context, params *mcp.CompleteParams) (mcp.Result, error) {
	if params.Ref == nil || params.Argument.Name == "" {
		return nil, invalidParams("a completion needs a ref and an argument")
	}
	s, reference, standIn := p.server.surface, *params.Ref, promptGet()
	var found offered
	var err error
	if reference.Type == "ref/prompt" {
		found, err = s.findPrompt(ctx, &p.caller, reference.Name)
		reference.Name = found.own
	} else {
		found, err = s.findTemplate(ctx, &p.caller, reference.URI)
		reference.URI, standIn = found.own, catalog.ResourceRead()
	}
	if err != nil {
		return nil, err
	}
	view, completion := s.Gate.View(&p.caller), &catalog.Tool{Name: "completion/complete", Category: catalog.Reads}
	if !found.from.extras.Completes || !view.Allows(found.from.UnlistedEntry(standIn)) || !view.Allows(found.from.UnlistedEntry(completion)) {
		return &mcp.CompleteResult{Completion: mcp.CompletionResultDetails{Values: []string{}}}, nil
	}
	result, err := p.relay(ctx, found.from, completion.Name, &mcp.CompleteParams{Ref: &reference, Argument: params.Argument, Context: params.Context})
	return reply{rawResult{json: result}, asRPCError(err)}.toSDK()
}
