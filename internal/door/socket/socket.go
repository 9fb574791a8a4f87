// Package socket is the door for the program's other processes: the stdio forwarder, the Vant server and the commands.
// It has both ends: a [Client], which starts a hub if none runs, and the hub's [Server].
//
// A client connects to the socket in the home and sends one line, a [Hello] that names a method. The hub sends an empty
// line at once, to show that it lives, and then a [Reply]. For most methods that is all; after MethodMCP, MCP follows.
package socket

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/session"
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

// A Method is something that a client can ask for. Each comment names its body and, after "for", its reply.
type Method string

const (
	MethodMCP         Method = "mcp"          // Session, then MCP
	MethodTool        Method = "tool"         // ToolCall, for its MCP result
	MethodApprovals   Method = "approvals"    // for owner.Waiting
	MethodDecide      Method = "decide"       // owner.Decision, for the approval.Approval
	MethodRevoke      Method = "revoke"       // owner.Revocation
	MethodExplain     Method = "explain"      // CallToExplain, for its Explanation
	MethodChanges     Method = "changes"      // the names of sources, or none for all; for a list of owner.SourceChanges
	MethodSeen        Method = "seen"         // owner.Acceptance
	MethodReview      Method = "review"       // for the owner.Review of the caller's project
	MethodTrust       Method = "trust"        // owner.TrustDecision, for the project.Status
	MethodTrusted     Method = "trusted"      // for a TrustedFile
	MethodForget      Method = "forget"       // NoteToForget, for brain.Forgotten
	MethodReady       Method = "prove"        // the name of a source, for its number of tools once it is ready
	MethodSync        Method = "sync"         // returns once the config is reloaded and the audit log flushed
	MethodRecord      Method = "record"       // an audit.Record of what a command changed
	MethodAddress     Method = "address"      // for the URL of the HTTP door
	MethodRunning     Method = "running"      // for a list of tools.RunningWork
	MethodCancel      Method = "cancel"       // an id, for its tools.RunningWork
	MethodStop        Method = "stop"         // for the seconds that a replica may take to drain, or 0
	MethodTokens      Method = "tokens"       // for a list of owner.Token
	MethodAddToken    Method = "add token"    // owner.TokenRequest, for the token's value
	MethodRevokeToken Method = "revoke token" // owner.TokenRequest
)

// A Hello is the first line of a connection. Its JSON stays the same, because an older forwarder may reach a newer hub.
type Hello struct {
	Method Method          `json:"door"`
	Build  buildinfo.Build `json:"build"`
	Caller catalog.Caller  `json:"caller,omitzero"`
	Body   jsontext.Value  `json:"body,omitzero"`
	// Environment is the client's, for servers with client_env. It goes only by the socket.
	Environment []string `json:"environment,omitzero"`
}

// A Reply answers a Hello.
type Reply struct {
	Error string `json:"error,omitzero"`
	// Leaving means that the hub did nothing and is exiting: start another.
	Leaving bool           `json:"leaving,omitzero"`
	Body    jsontext.Value `json:"body,omitzero"`
}

// A Session is the body for MethodMCP.
type Session struct {
	Surface config.Surface `json:"surface,omitzero"`
	Require []string       `json:"require,omitzero"`

	// Resumed is set when the client has been served before, by this hub or another.
	Resumed       bool            `json:"resumed,omitzero"`
	session.State `json:",embed"` //nolint:staticcheck // it knows only an older version of this library
}

// A NoteToForget is the body for MethodForget.
type NoteToForget struct {
	Passphrase string `json:"passphrase"`
	Name       string `json:"name"`
	Scope      string `json:"scope,omitzero"`
}

// A TrustedFile is the reply to MethodTrusted: the caller's project, if it has one, and the version of its file that is in force.
type TrustedFile struct {
	Project *catalog.Project `json:"project,omitzero"`
	Text    string           `json:"text,omitzero"`
}

// A ToolCall is the body for MethodTool.
type ToolCall struct {
	Name      string         `json:"name"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
}

// FarewellNotification is the last notification of a hub that exits in good order. No client ever sees it.
const FarewellNotification = "vantage/farewell"

// A Farewell is the params of FarewellNotification.
type Farewell struct {
	// Successor is set if a newer binary takes over. No request that is still unanswered was begun then.
	Successor *buildinfo.Build `json:"successor,omitzero"`
}
