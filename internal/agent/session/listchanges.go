package session

import (
	"bytes"
	"context"
	"crypto/sha256"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
)

// A knownList is the list of prompts, or of resources and templates, that a client has.
type knownList struct {
	mu     sync.Mutex
	digest *[sha256.Size]byte // nil until it has one
}

func digestOf(servers []serverItems, kinds []listKind) *[sha256.Size]byte {
	sum := sha256.New()
	for _, k := range kinds {
		for _, item := range k.listed(servers) {
			sum.Write(item)
		}
	}
	return (*[sha256.Size]byte)(sum.Sum(nil))
}

func (l *knownList) note(servers []serverItems, kinds ...listKind) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.digest = digestOf(servers, kinds)
}

// changed reports whether the client's list is out of date. It records the new list as the client's, so that it is told only once.
func (l *knownList) changed(servers func() []serverItems, kinds ...listKind) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := l.digest
	if before == nil {
		return false
	}
	l.digest = digestOf(servers(), kinds)
	return *l.digest != *before
}

// watchPromptsAndResources records that the client has the current prompts and resources, so that it is told when they change.
func (s *Session) watchPromptsAndResources() {
	s.promptList.note(s.service.servers(&s.caller, promptGet()), prompts())
	s.resourceList.note(s.service.servers(&s.caller, catalog.ResourceRead()), resources(), templates())
}

// followPromptsAndResources tells the client of changed prompts and resources, and renews the subscriptions whose server was configured anew.
func (s *Session) followPromptsAndResources() {
	if s.promptList.changed(func() []serverItems { return s.service.servers(&s.caller, promptGet()) }, prompts()) {
		s.announcePrompts()
	}
	if s.resourceList.changed(func() []serverItems { return s.service.servers(&s.caller, catalog.ResourceRead()) }, resources(), templates()) {
		s.announceResources()
	}
	s.subscriptions.each(func(held *subscription) { held.watch(s.life) }) //nolint:errcheck // the next change tries again
}

// Like announceTools, these add an item that is never listed, only to make the SDK send list_changed.
func (s *Session) announcePrompts()   { s.AddPrompt(&mcp.Prompt{Name: "changed"}, nil) }
func (s *Session) announceResources() { s.AddResource(&mcp.Resource{URI: "vantage://changed"}, nil) }

// announceChanges follows the catalog and the policy for as long as the session lasts, and then cleans up after it.
func (s *Session) announceChanges(ctx context.Context, changed <-chan struct{}) {
	for {
		select {
		case <-changed:
		case <-ctx.Done():
			s.subscriptions.each((*subscription).end)
			s.outbox.close()
			return
		}
		time.Sleep(20 * time.Millisecond) // changes come in bursts
		changed = s.service.Catalog.NextChange()
		s.followPromptsAndResources()
		s.followTools()
	}
}

// followTools tells the client if the tools that it has listed are no longer the current ones.
func (s *Session) followTools() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lastList == nil {
		return
	}
	if list, err := s.service.List(&s.caller, s.currentSurface()); err == nil && !bytes.Equal(list, s.lastList) {
		s.lastList = list
		s.announceTools()
	}
}

// announceTools sends list_changed as the client's revision has it. The SDK does that only when a tool
// is added, and this one is never listed or called.
func (s *Session) announceTools() {
	s.AddTool(&mcp.Tool{Name: "changed", InputSchema: map[string]any{"type": "object"}}, nil)
}
