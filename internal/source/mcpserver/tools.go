package mcpserver

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog/schema"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/source"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

const (
	maxToolName = 256
	cacheAge    = 24 * time.Hour
)

// A toolSet is what a server listed.
type toolSet struct {
	tools        []*catalog.Tool
	byName       map[string]*catalog.Tool
	instructions string
	problem      string
	repairs      []string
}

// A toolList is a toolSet as it is cached.
type toolList struct {
	Listed       time.Time        `json:"listed"`
	Instructions string           `json:"instructions"`
	Tools        []jsontext.Value `json:"tools"`
	Repairs      []string         `json:"repairs,omitzero"`
}

func toolCache(dir home.Dir, name string) source.Cache[toolList] {
	return source.CacheOf[toolList](dir, "servers", name)
}

// Forget removes what is cached of a server, so that it is started and asked again.
func Forget(dir home.Dir, name string) {
	toolCache(dir, name).Forget()
	otherListsCache(dir, name).Forget()
	os.RemoveAll(cachesOf(dir, name))
}

func (inst *instance) loadCache() (fresh bool) {
	list, found := toolCache(inst.Home, inst.Key(inst.name)).Load(inst.baseListing.Identity)
	if !found || !inst.listsForAll() {
		return false
	}
	inst.publish(list, true)
	stored, _ := otherListsCache(inst.Home, inst.Key(inst.name)).Load(inst.baseListing.Identity)
	inst.otherLists = stored.PromptsAndResources
	return len(list.Tools) > 0 && time.Since(list.Listed).Abs() < cacheAge
}

// listsForAll reports whether the instance's lists may be cached. Those of one client or person may be private to them.
func (inst *instance) listsForAll() bool { return inst.client == nil && inst.people == nil }

// refreshTools lists the server's tools.
func (inst *instance) refreshTools(ctx context.Context, live *session) error {
	tools, err := live.list(ctx, "tools/list", "tools")
	// A server that never said that it has tools may refuse.
	if _, refused := errors.AsType[*jsonrpc.Error](err); err != nil && (!refused || live.hasCapability("tools")) {
		return fmt.Errorf("listing its tools: %w", err)
	}
	list := toolList{Listed: time.Now(), Instructions: live.instructions, Tools: tools, Repairs: live.notedRepairs()}
	inst.redactList(&list)
	inst.publish(list, false)
	if inst.listsForAll() {
		toolCache(inst.Home, inst.Key(inst.name)).Store(inst.baseListing.Identity, list)
	}
	return nil
}

// publish replaces the instance's tools. A tool that has not changed keeps its pointer, so that calls which the gate
// has already allowed go through. For the same reason, and to share the search index, a client's instance uses the
// probe's pointers where its tools are the same.
func (inst *instance) publish(list toolList, cached bool) {
	known := append([]*toolSet{inst.currentTools()}, inst.people.sharedLists()...)
	if inst.client != nil {
		known = slices.Insert(known, 0, inst.group.probe.currentTools())
	}
	next := &toolSet{byName: make(map[string]*catalog.Tool, len(list.Tools)), instructions: list.Instructions, repairs: list.Repairs}
	for i, listed := range list.Tools {
		if isForAppsOnly(listed) {
			continue
		}
		tool := inst.parseTool(listed)
		if tool.Name == "" || len(tool.Name) > maxToolName {
			next.problem = fmt.Sprintf("tool number %d of its list is left out, as it has no usable name", i+1)
			continue
		}
		for _, set := range known {
			if old := set.byName[tool.Name]; old != nil && isSameTool(old, tool) {
				tool = old
				break
			}
		}
		if next.tools = append(next.tools, tool); next.byName[tool.Name] == nil {
			next.byName[tool.Name] = tool
		}
	}
	if at := slices.IndexFunc(known, func(set *toolSet) bool { return slices.Equal(set.tools, next.tools) }); at >= 0 {
		next.tools = known[at].tools
	}
	inst.people.shareList(next)
	inst.Catalog.ReportTools(catalog.ToolList{Source: inst.Key(inst.name), Identity: inst.baseListing.Identity, Tools: next.tools, Person: inst.person.Name, Cached: cached})
	inst.Catalog.Publish(func() {
		inst.mu.Lock()
		defer inst.mu.Unlock()
		inst.toolSet = next
	})
}

// currentTools is empty until the tools are known.
func (inst *instance) currentTools() *toolSet {
	inst.mu.Lock()
	defer inst.mu.Unlock()
	return cmp.Or(inst.toolSet, &toolSet{})
}

func isSameTool(a, b *catalog.Tool) bool {
	return a == b || a.Title == b.Title && a.Returns == b.Returns && a.TeamDecision == b.TeamDecision && a.Definition() == b.Definition()
}

func (inst *instance) parseTool(listed jsontext.Value) *catalog.Tool {
	fields := gjson.ParseBytes(listed).Map()
	tool := &catalog.Tool{
		Name:        strings.Clone(fields["name"].Str),
		Title:       strings.Clone(cmp.Or(fields["title"].Str, fields["annotations"].Get("title").Str)),
		Description: strings.Clone(fields["description"].Str),
		InputSchema: jsontext.Value(`{"type":"object"}`),
	}
	if schema := fields["inputSchema"]; schema.Type != gjson.Null {
		// The schema is formatted the same way whether it came from the server or the cache, or else grants would lapse.
		tool.InputSchema = jsontext.Value(schema.Raw)
		tool.InputSchema.Format(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) //nolint:errcheck // it was scanned
	}
	if tool.TeamDecision = strings.Clone(fields["_meta"].Get(catalog.DecisionKey).Str); tool.TeamDecision != "" {
		tool.Description = inst.withOurNames(tool.Description)
	}
	tool.Returns = schema.Returns(fields["outputSchema"])
	if tool.Category, tool.CategoryIsOwners = inst.settings.Categories.Of(tool.Name); !tool.CategoryIsOwners {
		tool.Category = categorize(fields["annotations"], fields["_meta"])
	}
	if isHarmless(tool.Category) {
		tool.Prepare = raiseIfSaving(tool.InputSchema)
	}
	if inst.settings.Login != "" && inst.settings.OAuth.Grant != config.ClientCredentials {
		tool.Prepare = inst.requireLogin(tool.Prepare)
	}
	mirrors := bytes.Contains(tool.InputSchema, []byte(headerAnnotation))
	tool.Run = func(ctx context.Context, call *catalog.Call) (*catalog.Result, error) {
		options := requestOptions{caller: call.Caller, progress: call.Progress}
		if mirrors {
			options.header = mirroredHeaders(tool.InputSchema, call.Arguments)
		}
		return inst.call(ctx, tool, call, options)
	}
	return tool
}
