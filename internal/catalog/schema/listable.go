package schema

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
)

// Listable returns an input schema without the forms for which clients refuse a tool, or a
// whole list: a root that is not of type object, true or false for a property, an array without items,
// and draft 4's flags. All else keeps its order and digits, so every $ref still resolves.
func Listable(input jsontext.Value) jsontext.Value {
	root := gjson.ParseBytes(input)
	if !root.IsObject() {
		return jsontext.Value(`{"type":"object"}`)
	}
	schema := jsontext.Value(listable(root))
	if root.Get("type").Str != "object" {
		schema = rawjson.SetMember(schema, "type", jsontext.Value(`"object"`))
	}
	return schema
}

func listable(schema gjson.Result) string {
	if schema.Type == gjson.False {
		return `{"not":{}}`
	}
	if !schema.IsObject() {
		return "{}"
	}
	var members []string
	for key, value := range schema.ForEach {
		text := value.Raw
		switch key.Str {
		case "properties", "patternProperties", "$defs", "definitions":
			if !value.IsObject() {
				continue
			}
			var named []string
			for name, child := range value.ForEach {
				named = append(named, name.Raw+":"+listable(child))
			}
			text = "{" + strings.Join(named, ",") + "}"
		case "items", "additionalProperties", "anyOf", "oneOf", "allOf", "prefixItems":
			if value.IsObject() {
				text = listable(value)
			} else if value.IsArray() {
				var children []string
				for _, child := range value.Array() {
					children = append(children, listable(child))
				}
				text = "[" + strings.Join(children, ",") + "]"
			}
		case "x-mcp-header": // it is for the hub's requests to the server; listed, it would bind the hub's own clients
			continue
		case "required":
			if !value.IsArray() || len(rawjson.StringsOf(value)) != len(value.Array()) {
				continue
			}
		case "exclusiveMinimum", "exclusiveMaximum":
			if value.IsBool() {
				if text = schema.Get(strings.ToLower(strings.TrimPrefix(key.Str, "exclusive"))).Raw; text == "" || !value.Bool() {
					continue
				}
			}
		}
		members = append(members, key.Raw+":"+text)
	}
	if slices.Contains(rawjson.StringsOf(schema.Get("type")), "array") && !schema.Get("items").Exists() {
		members = append(members, `"items":{}`)
	}
	return "{" + strings.Join(members, ",") + "}"
}
