package mcpserver

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog/schema"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/source"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

const (
	maxListed   = 50_000
	maxToolName = 256
	cacheAge    = 24 * time.Hour
)

// An offer is what a server listed.
type offer struct {
	tools        []*catalog.Tool
	byName       map[string]*catalog.Tool
	instructions string
	problem      string
}

// A toolList is what is cached of an offer.
type toolList struct {
	Listed       time.Time        `json:"listed"`
	Instructions string           `json:"instructions"`
	Tools        []jsontext.Value `json:"tools"`
}

func toolCache(dir home.Dir, name string) source.Cache[toolList] {
	return source.CacheOf[toolList](dir, "servers", name)
}

// Forget removes what is cached of a server, so that it is started and asked again.
func Forget(dir home.Dir, name string) {
	toolCache(dir, name).Forget()
	extrasCache(dir, name).Forget()
}

func (s *Server) loadCache() (fresh bool) {
	list, found := toolCache(s.Home, s.name).Load(s.fixed.Identity)
	if !found {
		return false
	}
	s.publish(list, true)
	stored, _ := extrasCache(s.Home, s.name).Load(s.fixed.Identity)
	s.extras = stored.PromptsAndResources
	return len(list.Tools) > 0 && time.Since(list.Listed).Abs() < cacheAge
}

// list returns the items on every page of a list.
func (s *session) list(ctx context.Context, method, member string) (items []jsontext.Value, err error) {
	cursors, size := map[string]bool{}, 0
	for params := jsontext.Value("{}"); ; {
		page, err := s.request(ctx, method, params, requestOptions{})
		if err != nil {
			return nil, err
		}
		page.Release()
		for _, item := range gjson.GetBytes(page.Wire, member).Array() {
			items = append(items, jsontext.Value(item.Raw))
		}
		cursor := gjson.GetBytes(page.Wire, "nextCursor").Str
		switch size += len(page.Wire); {
		case len(items) > maxListed:
			return nil, fmt.Errorf("it lists more than %d %s", maxListed, member)
		case cursor == "":
			return items, nil
		case cursors[cursor] || size > wire.MaxMessage:
			return nil, fmt.Errorf("its list of %s does not end", member)
		}
		cursors[cursor], params = true, rawjson.SetMember(params, "cursor", wire.Quote(cursor))
	}
}

// refresh lists the server's tools.
func (s *Server) refresh(ctx context.Context, live *session) error {
	tools, err := live.list(ctx, "tools/list", "tools")
	// A server that never said that it has tools may refuse.
	if _, refused := errors.AsType[*jsonrpc.Error](err); err != nil && (!refused || live.offers("tools")) {
		return fmt.Errorf("listing its tools: %w", err)
	}
	list := toolList{Listed: time.Now(), Instructions: s.Secrets.Redact(live.instructions), Tools: s.redactDescriptions(tools)}
	s.publish(list, false)
	if s.client == nil { // an instance's may be its client's own
		toolCache(s.Home, s.name).Store(s.fixed.Identity, list)
	}
	return nil
}

// publish keeps each tool that has not changed, so that calls which are on their way to it go through.
func (s *Server) publish(list toolList, cached bool) {
	s.mu.Lock()
	previous := cmp.Or(s.offer, &offer{})
	s.mu.Unlock()
	next := &offer{byName: make(map[string]*catalog.Tool, len(list.Tools)), instructions: list.Instructions}
	for i, listed := range list.Tools {
		if isForAppsOnly(listed) {
			continue
		}
		tool := s.parseTool(listed)
		if tool.Name == "" || len(tool.Name) > maxToolName {
			next.problem = fmt.Sprintf("tool number %d of its list is left out, as it has no usable name", i+1)
			continue
		}
		if old := previous.byName[tool.Name]; old != nil && old.Title == tool.Title && old.Returns == tool.Returns && old.Definition() == tool.Definition() {
			tool = old
		}
		if next.tools = append(next.tools, tool); next.byName[tool.Name] == nil {
			next.byName[tool.Name] = tool
		}
	}
	if slices.Equal(next.tools, previous.tools) {
		next.tools = previous.tools
	}
	s.Catalog.ReportTools(catalog.ToolList{Source: s.name, Identity: s.fixed.Identity, Tools: next.tools, Cached: cached})
	s.Catalog.Publish(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.offer = next
	})
}

func (s *Server) parseTool(listed jsontext.Value) *catalog.Tool {
	fields := gjson.ParseBytes(listed).Map()
	tool := &catalog.Tool{
		Name:        strings.Clone(fields["name"].Str),
		Title:       strings.Clone(cmp.Or(fields["title"].Str, fields["annotations"].Get("title").Str)),
		Description: strings.Clone(fields["description"].Str),
		InputSchema: jsontext.Value(`{"type":"object"}`),
	}
	if schema := fields["inputSchema"]; schema.Type != gjson.Null {
		// In one form whether it came from the server or the cache, or its grants would lapse.
		tool.InputSchema = jsontext.Value(schema.Raw)
		tool.InputSchema.Format(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) //nolint:errcheck // it was scanned
	}
	tool.Returns = schema.TypeOf(jsontext.Value(fields["outputSchema"].Raw))
	if tool.Category, tool.CategoryIsOwners = s.settings.Categories.Of(tool.Name); !tool.CategoryIsOwners {
		tool.Category = categorize(fields["annotations"], fields["_meta"])
	}
	if isHarmless(tool.Category) {
		tool.Prepare = raiseIfSaving(tool.InputSchema)
	}
	mirrors := bytes.Contains(tool.InputSchema, []byte(headerAnnotation))
	tool.Run = func(ctx context.Context, call *catalog.Call) (*catalog.Result, error) {
		options := requestOptions{caller: call.Caller, progress: call.Progress}
		if mirrors {
			options.header = mirroredHeaders(tool.InputSchema, call.Arguments)
		}
		return s.call(ctx, tool, call, options)
	}
	return tool
}
