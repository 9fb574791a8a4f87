package catalog

import (
	"context"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"
)

// A Connection identifies one client, even if several share an agent's id. The command line has none.
type Connection struct {
	ID string
	// Life, if set, ends when the client is known to have left.
	Life context.Context
	// TokenValid, if set, ends when the token that let the client in is replaced. Its calls end with it, even those that outlive Life.
	TokenValid context.Context
	// DetectsDisconnect is set if Life always ends when the client leaves. Over HTTP, a client can leave unnoticed.
	DetectsDisconnect bool
	// Local means that it is a stdio client that came by the socket, and not by the token.
	Local bool
	// Anonymous means that several clients, which cannot be told apart, have this ID.
	Anonymous bool
	// Stay is set on a team's hub. It is new each time that the client's principal comes to this replica.
	Stay string
}

// ClientKey tells apart the clients that each get their own process of a server. The command line counts as one
// client for each folder, and clients that give no id as one for each name.
func (c *Caller) ClientKey() string {
	switch {
	case c.Connection.ID == "":
		return c.Agent + " in " + c.Folder
	case c.Connection.Anonymous:
		return c.Connection.ID + " named " + c.Client
	}
	return c.Connection.ID
}

// A Peer is the MCP client behind a request, as a server may address it.
type Peer interface {
	// Stateless reports whether it speaks revision 2026-07-28 or later.
	Stateless() bool
	// Capabilities is an object with those of sampling, elicitation and roots that it declared.
	Capabilities() jsontext.Value
	// LogLevel is empty if it wants no log messages.
	LogLevel() string
	// Ask returns an answer for each question, under the same key.
	Ask(ctx context.Context, source string, questions map[string]Question) (map[string]jsontext.Value, error)
	// Tell sends a notification, or drops it. It never blocks.
	Tell(source, method string, params jsontext.Value)
	// Refuse makes the request fail with an error that is meant for the client program, not its model.
	Refuse(*jsonrpc.Error)
}

// A Question is a server's request for sampling, elicitation or roots.
type Question struct {
	Method string         `json:"method"`
	Params jsontext.Value `json:"params,omitzero"`
}

// Severity ranks MCP's log levels from 0, the most verbose. It is -1 for any other word.
func Severity(level string) int {
	return slices.Index([]string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}, level)
}

// A Proxy is a source that passes on the resources, prompts and completions of an MCP server.
type Proxy interface {
	// PromptsAndResources returns the lists without blocking. The pointer is the same until they change, and nil while they are unknown.
	PromptsAndResources(*Caller) *PromptsAndResources
	// RefreshPromptsAndResources lists them again if they may be out of date, and waits for that until ctx ends.
	RefreshPromptsAndResources(context.Context, *Caller)
	// Request sends the call's arguments as the params of a method. A refusal wraps a *jsonrpc.Error.
	Request(ctx context.Context, method string, call *Call) (*Result, error)
	// Watch calls updated, which must not block, at each change of a resource. Even after an error
	// it goes on trying, until stop is called.
	Watch(ctx context.Context, caller *Caller, uri string, updated func()) (stop func(), err error)
}

// PromptsAndResources is what a server lists besides tools, each item as it came.
type PromptsAndResources struct {
	Prompts   []jsontext.Value `json:"prompts"`
	Resources []jsontext.Value `json:"resources"`
	Templates []jsontext.Value `json:"templates"`
	// Readable is set if it serves resources, listed or not.
	Readable  bool `json:"readable"`
	Completes bool `json:"completes"`

	indexed sync.Once
	uris    map[string]bool
}

// Lists reports whether one of the resources has the URI.
func (e *PromptsAndResources) Lists(uri string) bool {
	e.indexed.Do(func() {
		e.uris = make(map[string]bool, len(e.Resources))
		for _, resource := range e.Resources {
			e.uris[gjson.GetBytes(resource, "uri").Str] = true
		}
	})
	return e.uris[uri]
}
