package socket

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

// MethodVant is for --server. The reply is the folder of the client's brain. After it, the client
// sends one VantCall at a time, each on a line, and reads its VantAnswer. Leaving withdraws the call.
const MethodVant Method = "vant"

// A VantCall asks for the list of the memory tools, or calls one.
type VantCall struct {
	List      bool           `json:"list,omitzero"`
	Agent     string         `json:"agent,omitzero"` // as the HTTP client named itself
	Name      string         `json:"name,omitzero"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
}

// A VantAnswer holds a whole result, however large, or else says why there is none.
type VantAnswer struct {
	Result jsontext.Value `json:"result,omitzero"`
	Error  *failure.Error `json:"error,omitzero"`
	// Leaving means that the hub did nothing and is exiting.
	Leaving bool `json:"leaving,omitzero"`
}
