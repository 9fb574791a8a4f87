package tools

import (
	"crypto/sha256"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
)

// A knownList is the list of prompts, or of resources and templates, that a client has.
type knownList struct {
	mu     sync.Mutex
	digest *[sha256.Size]byte // nil until it has one
}

func digestOf(suppliers []supplier, kinds []kind) *[sha256.Size]byte {
	sum := sha256.New()
	for _, k := range kinds {
		for _, item := range k.listed(suppliers) {
			sum.Write(item)
		}
	}
	return (*[sha256.Size]byte)(sum.Sum(nil))
}

func (l *knownList) note(suppliers []supplier, kinds ...kind) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.digest = digestOf(suppliers, kinds)
}

// changed reports whether the client has a list that is out of date, and takes it to be told.
func (l *knownList) changed(suppliers func() []supplier, kinds ...kind) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := l.digest
	if before == nil {
		return false
	}
	l.digest = digestOf(suppliers(), kinds)
	return *l.digest != *before
}

// watchExtras counts the client as having the lists as they are now.
func (s *Server) watchExtras() {
	s.promptList.note(s.surface.suppliers(&s.caller, promptGet()), prompts())
	s.resourceList.note(s.surface.suppliers(&s.caller, catalog.ResourceRead()), resources(), templates())
}

// followExtras runs after each change of the catalog or the policy.
func (s *Server) followExtras() {
	if s.promptList.changed(func() []supplier { return s.surface.suppliers(&s.caller, promptGet()) }, prompts()) {
		s.announcePrompts()
	}
	if s.resourceList.changed(func() []supplier { return s.surface.suppliers(&s.caller, catalog.ResourceRead()) }, resources(), templates()) {
		s.announceResources()
	}
	s.subscriptions.each(func(held *subscription) { held.watch(s.life) }) //nolint:errcheck // the next change tries again
}

// These work as announce does.
func (s *Server) announcePrompts()   { s.AddPrompt(&mcp.Prompt{Name: "changed"}, nil) }
func (s *Server) announceResources() { s.AddResource(&mcp.Resource{URI: "vantage://changed"}, nil) }
