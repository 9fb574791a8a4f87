package mcpserver

import (
	"fmt"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// unmatchedGrace lets the requests that an error is not about get their own answers first.
const unmatchedGrace = 250 * time.Millisecond

// failUnmatched handles an error whose id is null, or is none of ours, on a stream that all requests share. A server
// sends one when it cannot read a request, and then never answers that request. It reports whether any may be meant.
func (s *session) failUnmatched(refusal *jsonrpc.Error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Many servers answer a notification as if it were a request that they do not know.
	if s.notifiedAfter != 0 && (refusal.Code == jsonrpc.CodeMethodNotFound || refusal.Code == jsonrpc.CodeInvalidRequest) {
		s.notifiedAfter = 0
		return false
	}
	var candidates []int64
	for id, request := range s.pending {
		if request.acknowledged == nil { // a subscription stays open by design
			candidates = append(candidates, id)
		}
	}
	if len(candidates) == 0 {
		return false
	}
	time.AfterFunc(unmatchedGrace, s.guard(func() {
		candidates = slices.DeleteFunc(candidates, func(id int64) bool { return s.pendingByID(id) == nil })
		var cause error = refusal
		if len(candidates) > 1 {
			cause = fmt.Errorf("it sent an error that names no request, most likely about this one: %s", refusal.Message)
		}
		slices.Sort(candidates)
		for _, id := range slices.Backward(candidates) { // such an error comes at once, so it is about the latest request
			if s.finish(id, outcome{err: cause}) {
				return
			}
		}
	}))
	return true
}
