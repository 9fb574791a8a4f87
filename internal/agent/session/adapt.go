package session

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

// adapt rewrites the parts of a tool's result that the client is known to reject, and leaves every other result as it is.
func adapt(result jsontext.Value, client, revision string) jsontext.Value {
	if revision < "2025-06-18" {
		result = spellOutNewBlocks(result, revision)
	}
	isGemini := strings.HasPrefix(client, "gemini-cli")
	value := gjson.GetBytes(result, catalog.StructuredPart)
	switch {
	case value.IsObject(), value.Exists() && revision >= wire.StatelessRevision:
		return result
	case value.Type == gjson.Null && isGemini:
		// Gemini CLI copies JSON in the first text block to structuredContent, and then refuses what is not an object.
		if text := gjson.GetBytes(result, `content.#(type=="text").text`).Str; gjson.Valid(text) && !gjson.Parse(text).IsObject() {
			return rawjson.SetMember(result, catalog.StructuredPart, wrapped(text))
		}
	}
	switch {
	case !value.Exists():
		return result
	case value.Type == gjson.Null:
		return rawjson.SetMember(result, catalog.StructuredPart, nil)
	}
	return rawjson.SetMember(result, catalog.StructuredPart, wrapped(value.Raw))
}

func wrapped(value string) jsontext.Value { return jsontext.Value(`{"result":` + value + `}`) }

// spellOutNewBlocks turns the blocks that came after the client's revision into ones that it knows.
func spellOutNewBlocks(result jsontext.Value, revision string) jsontext.Value {
	var blocks [][]byte
	changed := false
	for _, block := range gjson.GetBytes(result, "content").Array() {
		text := []byte(block.Raw)
		switch kind := block.Get("type").Str; {
		case kind == "resource_link":
			text, changed = slices.Concat([]byte(`{"type":"text","text":`), wire.Quote(block.Raw), []byte("}")), true
		case kind == "audio" && revision < "2025-03-26":
			text, changed = slices.Concat([]byte(`{"type":"resource","resource":{"uri":"vantage://audio","mimeType":`),
				wire.Quote(block.Get("mimeType").Str), []byte(`,"blob":`), wire.Quote(block.Get("data").Str), []byte("}}")), true
		}
		blocks = append(blocks, text)
	}
	if !changed {
		return result
	}
	return rawjson.SetMember(result, "content", slices.Concat([]byte("["), bytes.Join(blocks, []byte(",")), []byte("]")))
}
