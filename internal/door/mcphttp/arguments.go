package mcphttp

import (
	"bytes"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

// The SDK decodes a call five times on its way to the handler, which also gets the request's headers.
// So long arguments travel among those, under a name that HTTP does not allow and no client can send.
const (
	argumentsHeader = "(arguments)"
	longArguments   = 1 << 10
)

// setArgumentsAside returns the body of a tools/call without its arguments, if they are long.
func setArgumentsAside(header http.Header, body []byte, params jsontext.Value) []byte {
	if len(params) < longArguments {
		return body
	}
	var arguments jsontext.Value
	for name, value := range wire.Members(params) {
		if name == "arguments" {
			arguments = value
		}
	}
	if len(arguments) < longArguments || arguments.Kind() != jsontext.KindBeginObject {
		return body
	}
	before, after, _ := bytes.Cut(body, arguments)
	if bytes.Contains(after, arguments) { // the first may be a copy in another member
		return body
	}
	header[argumentsHeader] = []string{string(arguments)}
	return slices.Concat(before, []byte("{}"), after)
}

// restoreArguments undoes setArgumentsAside.
func restoreArguments(request mcp.Request) {
	if call, ok := request.(*mcp.CallToolRequest); ok && call.Extra != nil {
		if aside := call.Extra.Header[argumentsHeader]; aside != nil {
			call.Params.Arguments = []byte(aside[0])
		}
	}
}
