package mcpserver

import (
	"context"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog/schema"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
)

// categorize takes the category that the server declares for a tool, or else what its hints say.
//
// A server that gives any hint is read by the specification, in which a tool that is not read-only is destructive
// unless it says otherwise. A server that gives none has said nothing of any tool, even of those that only read,
// so they are plain writes: asked about by default, and free under the preset that the owner chooses for that.
func categorize(hints, meta gjson.Result) catalog.Category {
	isGiven := func(hint string) bool { return hints.Get(hint).Type != gjson.Null }
	switch declared := catalog.Category(meta.Get(catalog.CategoryKey).Str); {
	case slices.Contains(catalog.Categories, declared):
		return declared
	case hints.Get("readOnlyHint").Type == gjson.True: // the spec gives destructiveHint no meaning then
		return catalog.Reads
	case hints.Get("destructiveHint").Type == gjson.False:
		return catalog.Writes
	case slices.ContainsFunc([]string{"readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"}, isGiven):
		return catalog.Destructive
	}
	return catalog.Writes
}

// isForAppsOnly reports whether a tool is meant for the buttons of a server's own interface, and not for a model.
// MCP Apps says so with a visibility that lacks "model", and OpenAI's Apps SDK with one that is "private".
func isForAppsOnly(listed jsontext.Value) bool {
	meta := gjson.GetBytes(listed, "_meta")
	if visibility := meta.Get("ui.visibility"); visibility.Type != gjson.Null {
		return !slices.Contains(rawjson.StringsOf(visibility), "model")
	}
	return meta.Get("openai/visibility").Str == "private"
}

func isHarmless(category catalog.Category) bool {
	return category == catalog.Reads || category == catalog.Navigation
}

// raiseIfSaving returns a Prepare that makes a call a write if it gives an argument that saves a file.
func raiseIfSaving(input jsontext.Value) func(context.Context, *catalog.Call) error {
	saving := sync.OnceValue(func() schema.FileSaving { return schema.FileSavingOf(input) })
	return func(_ context.Context, call *catalog.Call) error {
		if saving().GivenIn(call.Arguments) {
			call.Category = catalog.Strictest(call.Category, catalog.Writes)
		}
		return nil
	}
}
