// Package socket is how the program's other processes reach the hub, and start it if none runs.
//
// A visitor connects to the socket in the home and sends one line, a [Hello] that names a door. The hub
// sends an empty line at once, to show that it lives, and then a [Reply]. For most doors that is all; through DoorMCP, MCP follows.
package socket

import (
	"crypto/sha256"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/system/buildinfo"
)

// Files in the home.
const (
	SocketFile = "hub.sock"
	// LockFile is held by the hub for as long as it lives.
	LockFile = "hub.lock"
)

// A Door is something that a visitor can ask for.
type Door string

const (
	DoorMCP       Door = "mcp"       // Session, then MCP
	DoorTool      Door = "tool"      // ToolCall, for its MCP result
	DoorApprovals Door = "approvals" // for owner.Waiting
	DoorDecide    Door = "decide"    // owner.Decision, for the approval.Approval
	DoorRevoke    Door = "revoke"    // owner.Revocation
	DoorChanges   Door = "changes"   // the names of sources, or none for all; for a list of owner.SourceChanges
	DoorSeen      Door = "seen"      // owner.Acceptance
	DoorForget    Door = "forget"    // NoteToForget, for brain.Forgotten
	DoorProve     Door = "prove"     // the name of a source, for its number of tools once it is ready
	DoorSync      Door = "sync"      // returns once the config is reloaded and the audit log flushed
	DoorRecord    Door = "record"    // an audit.Record of what a command changed
	DoorAddress   Door = "address"   // for the URL of the HTTP door
	DoorStop      Door = "stop"
)

// A Hello opens a visit.
type Hello struct {
	Door   Door            `json:"door"`
	Build  buildinfo.Build `json:"build"`
	Caller catalog.Caller  `json:"caller,omitzero"`
	Body   jsontext.Value  `json:"body,omitzero"`
	// Environment is the visitor's, for servers with client_env. It goes only by the socket.
	Environment []string `json:"environment,omitzero"`
}

// A Reply answers a Hello.
type Reply struct {
	Error string `json:"error,omitzero"`
	// Leaving means that the hub did nothing and is exiting: start another.
	Leaving bool           `json:"leaving,omitzero"`
	Body    jsontext.Value `json:"body,omitzero"`
}

// A Session is the body for DoorMCP.
type Session struct {
	Surface config.Surface `json:"surface,omitzero"`
	Require []string       `json:"require,omitzero"`

	// Resumed is set when the client has been served before, by this hub or another.
	Resumed    bool           `json:"resumed,omitzero"`
	Initialize jsontext.Value `json:"initialize,omitzero"` // its params, if the client sent one
	Revision   string         `json:"revision,omitzero"`   // that was agreed then
	ListDigest []byte         `json:"list_digest,omitzero"`

	ListedExtras  bool     `json:"listed_extras,omitzero"` // it has listed prompts or resources
	LogLevel      string   `json:"log_level,omitzero"`
	Subscriptions []string `json:"subscriptions,omitzero"`
}

// ListDigest identifies the tools in a result of tools/list.
func ListDigest(result jsontext.Value) []byte {
	sum := sha256.Sum256([]byte(gjson.GetBytes(result, "tools").Raw))
	return sum[:]
}

// A NoteToForget is the body for DoorForget.
type NoteToForget struct {
	Passphrase string `json:"passphrase"`
	Name       string `json:"name"`
}

// A ToolCall is the body for DoorTool.
type ToolCall struct {
	Name      string         `json:"name"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
}

// MethodFarewell is the last notification of a hub that exits in good order. No client ever sees it.
const MethodFarewell = "vantage/farewell"

// A Farewell is the params of MethodFarewell.
type Farewell struct {
	// Successor is set if a newer binary takes over. No request that is still unanswered was begun then.
	Successor *buildinfo.Build `json:"successor,omitzero"`
}
