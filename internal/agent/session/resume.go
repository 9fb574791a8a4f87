package session

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

// A State is what a client has set up in a session. The stdio door keeps it, so that the session can outlive a hub.
type State struct {
	Initialize jsontext.Value `json:"initialize,omitzero"` // its params, if the client sent one
	Revision   string         `json:"revision,omitzero"`   // that was agreed then
	ListDigest []byte         `json:"list_digest,omitzero"`

	ListedOthers  bool     `json:"listed_extras,omitzero"` // it has listed prompts or resources
	LogLevel      string   `json:"log_level,omitzero"`
	Subscriptions []string `json:"subscriptions,omitzero"`
}

// ListDigest identifies the tools in a result of tools/list.
func ListDigest(result jsontext.Value) []byte {
	sum := sha256.Sum256([]byte(gjson.GetBytes(result, "tools").Raw))
	return sum[:]
}

// Serve speaks MCP over a stream until the client leaves. It first restores what the client set up with an earlier hub.
func (s *Session) Serve(transport mcp.Transport, earlier State) error {
	var options mcp.ServerSessionOptions
	if earlier.Initialize != nil {
		options.State = &mcp.ServerSessionState{InitializedParams: &mcp.InitializedParams{}, NegotiatedProtocolVersion: earlier.Revision}
		json.Unmarshal(earlier.Initialize, &options.State.InitializeParams) //nolint:errcheck // an earlier hub accepted them
		if greeting := options.State.InitializeParams; greeting != nil && greeting.Capabilities != nil {
			// The SDK fills this in only when it reads initialize itself.
			json.Unmarshal([]byte(gjson.GetBytes(earlier.Initialize, "capabilities.roots").Raw), &greeting.Capabilities.RootsV2) //nolint:errcheck // it has none
		}
	}
	if earlier.LogLevel != "" {
		s.logLevel.Store(&earlier.LogLevel)
	}
	connected, err := s.Connect(s.life, transport, &options)
	if err != nil {
		return err
	}
	if earlier.ListDigest != nil && !bytes.Equal(earlier.ListDigest, ListDigest(s.watchTools())) {
		s.announceTools()
	}
	if earlier.ListedOthers { // whether they have changed between the two hubs is unknown
		s.watchPromptsAndResources()
		s.announcePrompts()
		s.announceResources()
	}
	for _, uri := range earlier.Subscriptions {
		if held := s.subscriptions.add(quietPeer(s.life, s, &mcp.SubscribeRequest{Session: connected}), uri); held != nil {
			held.mu.Lock()
			held.hadGap = true
			held.mu.Unlock()
		}
	}
	s.subscriptions.each(func(held *subscription) { held.watch(s.life) }) //nolint:errcheck // the next change of the catalog tries again
	return connected.Wait()
}

// WatchLists makes the session announce changes from now on. A stateless client lists in one request, and listens in another.
func (s *Session) WatchLists() {
	s.watchPromptsAndResources()
	s.watchTools()
}

// watchTools records that the client has the current tools, and returns them.
func (s *Session) watchTools() jsontext.Value {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastList, _ = s.service.List(&s.caller, s.currentSurface())
	return s.lastList
}
