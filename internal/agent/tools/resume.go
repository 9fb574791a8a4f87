package tools

import (
	"bytes"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
)

// ResumeExtras restores what a client set up with an earlier hub. What changed between the two is unknown, so all is announced.
func (s *Server) ResumeExtras(session *mcp.ServerSession, earlier socket.Session) {
	if earlier.LogLevel != "" {
		s.logLevel.Store(&earlier.LogLevel)
	}
	if earlier.ListedExtras {
		s.watchExtras()
		s.announcePrompts()
		s.announceResources()
	}
	for _, uri := range earlier.Subscriptions {
		if held := s.subscriptions.add(briefPeer(s.life, s, &mcp.SubscribeRequest{Session: session}), uri); held != nil {
			held.mu.Lock()
			held.hadGap = true
			held.mu.Unlock()
		}
	}
	s.subscriptions.each(func(held *subscription) { held.watch(s.life) }) //nolint:errcheck // the next change of the catalog tries again
}

// Resume tells the server which list its client has from an earlier hub, by the SHA-256 of the result's tools.
func (s *Server) Resume(listDigest []byte) {
	list, _ := s.surface.toolList(&s.caller, s.currentKind())
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lastList = list; !bytes.Equal(listDigest, socket.ListDigest(list)) {
		s.announce()
	}
}

// WatchList has the server announce changes from now on, to a client that has listed the tools by another.
func (s *Server) WatchList() {
	s.watchExtras()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastList, _ = s.surface.toolList(&s.caller, s.currentKind())
}
