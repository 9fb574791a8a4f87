package session

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/tools"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/uritemplate"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
)

const (
	catalogURI = "vantage://tools/catalog"
	// codeNoResource is the error for an unknown resource before the stateless revision.
	codeNoResource = -32002
)

// uncached is uncachedMembers for the results that the SDK makes.
var uncached = mcp.Cacheable{CacheScope: "private"}

func (s *Service) ownResources(caller *catalog.Caller) (items []jsontext.Value) {
	all := []catalog.Resource{{
		URI: catalogURI, Name: "catalog", MIMEType: "application/json", Description: "Every tool with its summary and category. Searching is cheaper.",
	}}
	for _, src := range s.Gate.View(caller).SourcesAllowing(catalog.ResourceRead()) {
		if provider, ok := src.Source.(catalog.ResourceProvider); ok {
			all = append(all, provider.Resources()...)
		}
	}
	for _, r := range all {
		item, _ := rawjson.Marshal(map[string]string{"uri": r.URI, "name": r.Name, "description": r.Description, "mimeType": r.MIMEType})
		items = append(items, item)
	}
	return items
}

func (p *peer) listResources(ctx context.Context, of listKind) (mcp.Result, error) {
	servers := p.session.service.freshServers(ctx, &p.caller, catalog.ResourceRead())
	p.session.resourceList.note(servers, resources(), templates())
	items := of.listed(servers)
	if of.key == resources().key {
		items = append(p.session.service.ownResources(&p.caller), items...)
	}
	return listResult(of.member, items)
}

func (p *peer) readResource(params *mcp.ReadResourceParams) (mcp.Result, error) {
	r := round{subject: func() string { return "resource " + params.URI }, state: params.RequestState, responses: params.InputResponses}
	return p.answer(r, uncachedMembers, func(ctx context.Context) (result jsontext.Value, err error) {
		if isOwnURI(params.URI) && !strings.HasPrefix(params.URI, serversRoot) {
			result, err = p.session.service.readOwnResource(ctx, &p.caller, params.URI)
		} else {
			result, err = p.readServersResource(ctx, params.URI)
		}
		if errors.Is(err, catalog.ErrNoResource) {
			return nil, mcp.ResourceNotFoundError(params.URI)
		}
		return result, err
	})
}

func (s *Service) readOwnResource(ctx context.Context, caller *catalog.Caller, uri string) (jsontext.Value, error) {
	document := func(mimeType, text string) (jsontext.Value, error) {
		return rawjson.Marshal(map[string][]map[string]string{"contents": {{"uri": uri, "mimeType": mimeType, "text": text}}})
	}
	if uri == catalogURI {
		s.Gate.AwaitLoading(ctx, caller, tools.LoadingPatience)
		var all tools.Found
		for _, entry := range s.Gate.View(caller).Tools() {
			all.Tools = append(all.Tools, tools.Hit{Name: entry.Public, Summary: entry.Summary(), Category: entry.Category})
			all.Total++
		}
		text, err := rawjson.Marshal(all)
		if err != nil {
			return nil, err
		}
		return document("application/json", string(text))
	}
	for _, src := range s.Gate.View(caller).SourcesAllowing(catalog.ResourceRead()) {
		provider, ok := src.Source.(catalog.ResourceProvider)
		if !ok {
			continue
		}
		var mimeType, text string
		read := catalog.ResourceRead()
		read.Run = func(ctx context.Context, _ *catalog.Call) (result *catalog.Result, err error) {
			mimeType, text, err = provider.ReadResource(ctx, caller, uri)
			return &catalog.Result{}, err
		}
		arguments, _ := rawjson.Marshal(map[string]string{"uri": uri})
		if _, err := s.Gate.CallUnlisted(ctx, gate.Request{Caller: caller, Arguments: arguments}, src, read); err == nil {
			return document(mimeType, text)
		} else if !errors.Is(err, catalog.ErrNoResource) {
			return nil, err
		}
	}
	return nil, catalog.ErrNoResource
}

func (p *peer) readServersResource(ctx context.Context, uri string) (jsontext.Value, error) {
	place, err := p.session.service.locate(ctx, &p.caller, uri)
	if err != nil {
		return nil, err
	}
	unfound := catalog.ErrNoResource
	for _, from := range place.servers {
		result, err := p.forward(ctx, from, catalog.ResourceRead().Name, map[string]string{"uri": place.uri})
		refusal, refused := errors.AsType[*jsonrpc.Error](err)
		switch {
		case err == nil:
			return renameContents(result, strings.TrimSuffix(uri, place.uri)), nil
		case !refused && isServersTrouble(err): // the next one may have it
			unfound = err
		case !refused, place.certain && refusal.Code != codeNoResource:
			return nil, err
		}
	}
	return nil, unfound
}

func isServersTrouble(err error) bool {
	token := failure.From(err).Token
	return token == failure.OutcomeUnknown || token == failure.SourceUnavailable || token == failure.Busy
}

// renameContents gives each content's URI the prefix by which the resource was asked for.
func renameContents(result jsontext.Value, prefix string) jsontext.Value {
	if prefix == "" {
		return result
	}
	// A content may be large, so the prefix goes in after each URI's opening quote, in one copy of the whole.
	quoted := wire.Quote(prefix)
	var pieces [][]byte
	from := 0
	for _, uri := range gjson.GetBytes(result, "contents.#.uri").Array() {
		if uri.Type == gjson.String && uri.Index > from {
			pieces, from = append(pieces, result[from:uri.Index+1]), uri.Index+1
		}
	}
	return bytes.Join(append(pieces, result[from:]), quoted[1:len(quoted)-1])
}

func (s *Service) findTemplate(ctx context.Context, caller *catalog.Caller, uri string) (listedItem, error) {
	if found, ok := templates().find(s.servers(caller, catalog.ResourceRead()), uri); ok {
		return found, nil
	}
	place, err := s.locate(ctx, caller, uri)
	if err != nil || !place.certain {
		return listedItem{}, invalidParams("there is no resource template %.200q; resources/templates/list names them", uri)
	}
	return listedItem{from: place.servers[0], own: place.uri}, nil
}

// A location is where a resource is: in one server or, unless that is certain, perhaps in one of several.
type location struct {
	uri     string // as the servers know it
	servers []serverItems
	certain bool
}

func (s *Service) locate(ctx context.Context, caller *catalog.Caller, uri string) (location, error) {
	servers := s.servers(caller, catalog.ResourceRead())
	if rest, ok := strings.CutPrefix(uri, serversRoot); ok {
		name, own, _ := strings.Cut(rest, "/")
		named := slices.DeleteFunc(servers, func(from serverItems) bool { return from.Info.Name != name })
		return location{own, named, len(named) == 1}, nil
	}
	owners := ownersOf(uri, servers)
	if owners == nil {
		servers = s.freshServers(ctx, caller, catalog.ResourceRead())
		owners = ownersOf(uri, servers)
	}
	if len(owners) > 1 {
		var choices []string
		for _, from := range owners {
			choices = append(choices, resources().qualified(from, display.Shorten(uri, 200)))
		}
		return location{}, invalidParams("several servers have this resource; use %s", strings.Join(choices, " or "))
	}
	if owners != nil {
		return location{uri, owners, true}, nil
	}
	// A tool's result may link to a resource that its server does not list. No server is started to look for one.
	return location{uri: uri, servers: slices.DeleteFunc(servers, func(from serverItems) bool {
		return !from.lists.Readable || from.ListingFor(caller).State != catalog.Running
	})}, nil
}

// ownersOf returns the servers that list the URI, or else those with a template for it.
func ownersOf(uri string, servers []serverItems) (owners []serverItems) {
	for _, from := range servers {
		if from.lists.Lists(uri) {
			owners = append(owners, from)
		}
	}
	if owners != nil {
		return owners
	}
	for _, from := range servers {
		if slices.ContainsFunc(from.lists.Templates, func(item jsontext.Value) bool {
			return uritemplate.Fits(uri, gjson.GetBytes(item, "uriTemplate").Str)
		}) {
			owners = append(owners, from)
		}
	}
	return owners
}
