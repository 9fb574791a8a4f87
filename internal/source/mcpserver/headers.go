package mcpserver

import (
	"encoding/base64"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

// headerAnnotation marks a parameter that the stateless revision repeats in a header.
const headerAnnotation = "x-mcp-header"

// addStatelessHeaders repeats parts of a request in headers, as the stateless revision demands.
func addStatelessHeaders(header http.Header, message wire.Message, mirrored http.Header) {
	maps.Copy(header, mirrored)
	header.Set("Mcp-Method", message.Method)
	member := "name"
	if message.Method == "resources/read" {
		member = "uri"
	}
	if name := gjson.GetBytes(message.Params, member); name.Exists() {
		header.Set("Mcp-Name", headerValue(name.Str))
	}
}

func mirroredHeaders(schema, arguments jsontext.Value) http.Header {
	header := http.Header{}
	var collect func(schema, value gjson.Result)
	collect = func(schema, value gjson.Result) {
		if name := schema.Get(headerAnnotation).Str; name != "" {
			if value.Type == gjson.Number {
				header.Set("Mcp-Param-"+name, strconv.FormatInt(value.Int(), 10))
			} else if value.Type == gjson.String || value.IsBool() {
				header.Set("Mcp-Param-"+name, headerValue(value.String()))
			}
		}
		for name, property := range schema.Get("properties").ForEach {
			collect(property, value.Get(gjson.Escape(name.Str)))
		}
	}
	collect(gjson.ParseBytes(schema), gjson.ParseBytes(arguments))
	return header
}

// headerValue encodes what a header cannot hold as it is.
func headerValue(text string) string {
	const opening, closing = "=?base64?", "?="
	if text != strings.TrimSpace(text) || strings.HasPrefix(text, opening) || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return opening + base64.StdEncoding.EncodeToString([]byte(text)) + closing
	}
	return text
}
