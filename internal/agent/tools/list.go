package tools

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog/schema"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
)

// directPatience is long because some clients never list again, and within the 30 s that they allow.
const directPatience = 20 * time.Second

// ownTools names the meta tools that each surface lists.
func ownTools(surface config.Surface) []string {
	switch surface {
	case config.Direct:
		return []string{"vantage_status", ReadResult, cancelCall}
	case config.Code:
		return []string{"execute", "tags", "search", "get_schema", ReadResult, cancelCall}
	default:
		return []string{"vantage_status", "search_tools", "describe_tools", "call_tool", "execute"}
	}
}

// A listedTool has no outputSchema, which a stored or waiting answer would break.
type listedTool struct {
	Name        string            `json:"name"`
	Title       string            `json:"title,omitzero"`
	Description string            `json:"description"`
	InputSchema jsontext.Value    `json:"inputSchema"`
	Annotations annotations       `json:"annotations,omitzero"`
	Meta        map[string]string `json:"_meta,omitzero"`
}

type annotations struct {
	ReadOnly    bool `json:"readOnlyHint,omitzero"`
	Destructive bool `json:"destructiveHint,omitzero"`
}

func listed(entry *catalog.Entry) listedTool {
	hints := annotations{ReadOnly: entry.Category == catalog.Reads, Destructive: entry.Category == catalog.Destructive}
	return listedTool{entry.ListedName, entry.Title, entry.Description, schema.Listable(entry.InputSchema), hints, nil}
}

// ListsReadResult reports whether a surface lists read_result and cancel_call. On the others they are called through call_tool.
func ListsReadResult(surface config.Surface) bool {
	return slices.Contains(ownTools(surface), ReadResult)
}

// A cachedList is the list of one view, surface and set of sources, under one version of the hot set.
type cachedList struct {
	hotVersion int64
	list       jsontext.Value
}

// List returns the result of tools/list. It has one page, as some clients read no more.
func (s *Service) List(caller *catalog.Caller, surface config.Surface) (jsontext.Value, error) {
	s.refreshListedScripts(caller, surface)
	view, key, hotVersion := s.Gate.View(caller), fmt.Sprint(surface, caller.Only), s.hot.version.Load()
	if cached, found := view.Lists.Load(key); found && cached.(cachedList).hotVersion == hotVersion {
		return cached.(cachedList).list, nil
	}
	list, err := rawjson.Marshal(map[string]any{"tools": s.listedTools(caller, view, surface)})
	if err == nil {
		view.Lists.Store(key, cachedList{hotVersion, list})
	}
	return list, err
}

func (s *Service) listedTools(caller *catalog.Caller, view gate.View, surface config.Surface) (tools []listedTool) {
	if surface == RelaySurface {
		return s.relayedTools(caller, view)
	}
	for _, name := range slices.DeleteFunc(ownTools(surface), func(name string) bool { return s.isBlocked(caller, name) }) {
		tool := listed(s.own[name])
		// Every agent pays for these bytes, and the hub refuses unknown arguments anyway.
		tool.InputSchema = rawjson.SetMember(tool.InputSchema, "additionalProperties", nil)
		if name == "search_tools" || name == "search" {
			tool.Description += searchHint(view)
		} else if name == execute && whyNoSaving(view) == "" {
			tool.Description += saveHint
		}
		tools = append(tools, tool)
	}
	var entries []*catalog.Entry
	switch surface {
	case config.Direct:
		entries = view.Tools()
	case config.Code:
		entries = sceneTools(view)
	}
	for _, entry := range entries {
		tools = append(tools, listed(entry))
	}
	return append(tools, s.shortcuts(view, entries)...)
}

// AwaitList waits for the sources that are still loading, if the surface lists their tools.
func (s *Service) AwaitList(ctx context.Context, caller *catalog.Caller, surface config.Surface) {
	if surface == config.Direct || surface == RelaySurface {
		s.Gate.AwaitLoading(ctx, caller, directPatience)
	}
}
