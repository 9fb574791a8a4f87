package mcpserver

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"
)

const (
	// A server whose list differs at each start is not listed again and again.
	maxCompared = 64
	// A lister that hangs holds up a client's own start no longer than this.
	listerPatience = 10 * time.Second
)

func (s *Server) isLister() bool { return s.group != nil && s.client == nil }

// awaitListed waits until the lister is done and its process gone.
func (s *Server) awaitListed(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, listerPatience)
	defer cancel()
	for {
		changed := s.Catalog.NextChange()
		s.mu.Lock()
		// After a failure the lister only checks on the server, and may hang again.
		busy := s.session != nil || s.starting != nil && s.problem.cause == ""
		s.mu.Unlock()
		if !busy {
			s.awaitExit()
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// compareLists runs the lister again if an instance has started with other tools than the lister knows. An instance's
// list may be meant for its client alone, so it is never cached or shown to others; but the server may have been updated.
func (p *perClient) compareLists(instance *Server) {
	if p.needsClient() {
		return
	}
	p.lister.Retry() // if it has failed, the server works again
	own, known := instance.Listing().Tools, p.lister.Listing().Tools
	if slices.Equal(own, known) {
		return
	}
	digest := sha256.New()
	for _, tool := range slices.Concat(own, known) {
		fmt.Fprintln(digest, tool.Definition())
	}
	key := [sha256.Size]byte(digest.Sum(nil))
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.compared[key] && len(p.compared) < maxCompared {
		p.compared[key] = true
		p.lister.startUnasked(checkOnly)
	}
}
