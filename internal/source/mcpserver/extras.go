package mcpserver

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/source"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// cachedExtras keeps a client that lists prompts and resources at its start from starting every server.
type cachedExtras struct {
	PromptsAndResources *catalog.PromptsAndResources `json:"extras"`
}

func extrasCache(dir home.Dir, name string) source.Cache[cachedExtras] {
	return source.CacheOf[cachedExtras](dir, "extras", name)
}

// PromptsAndResources implements catalog.Proxy.
func (s *Server) PromptsAndResources(*catalog.Caller) *catalog.PromptsAndResources {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.extras
}

// RefreshPromptsAndResources implements catalog.Proxy. It starts the server only if they were never listed.
func (s *Server) RefreshPromptsAndResources(ctx context.Context, _ *catalog.Caller) {
	s.mu.Lock()
	live, unknown := s.session, s.extras == nil && s.problem.cause == ""
	s.mu.Unlock()
	if live == nil && unknown {
		live, _ = s.connect(ctx)
	}
	if live == nil {
		return
	}
	if live.offers("resources") && !live.offers("resources.listChanged") || live.offers("prompts") && !live.offers("prompts.listChanged") {
		live.extrasStale.Store(true) // it would not say
	}
	select {
	case <-s.listExtras(live):
	case <-ctx.Done():
	}
}

// listExtras lists until the lists are not stale, one run at a time. It goes on if nobody waits.
func (s *Server) listExtras(live *session) (done <-chan struct{}) {
	live.mu.Lock()
	defer live.mu.Unlock()
	if live.listing != nil {
		return live.listing
	}
	finished := make(chan struct{})
	live.listing = finished
	go live.guard(func() {
		defer close(finished)
		for again := false; ; again = true {
			live.mu.Lock()
			stale := live.extrasStale.Swap(false) && live.ending == nil
			if !stale {
				live.listing = nil
			}
			live.mu.Unlock()
			if !stale {
				return
			}
			if again {
				time.Sleep(listInterval)
			}
			s.fetchExtras(live)
		}
	})()
	return finished
}

func (s *Server) fetchExtras(live *session) {
	ctx, cancel := context.WithTimeout(s.open, defaultStartTimeout)
	defer cancel()
	known := s.PromptsAndResources(nil)
	// Completion had no capability before 2025-03-26.
	next := &catalog.PromptsAndResources{Readable: live.offers("resources"), Completes: live.offers("completions") || live.greeting.revision < "2025-03-26"}
	list := func(offered bool, method, member string, before []jsontext.Value) []jsontext.Value {
		if !offered {
			return nil
		}
		items, err := live.list(ctx, method, member)
		if refusal, ok := errors.AsType[*jsonrpc.Error](err); err == nil || ok && refusal.Code == jsonrpc.CodeMethodNotFound {
			return items
		}
		slog.Warn("a server's list stays as it was", "server", s.name, "method", method, "error", err)
		return before
	}
	before := cmp.Or(known, &catalog.PromptsAndResources{})
	next.Prompts = list(live.offers("prompts"), "prompts/list", "prompts", before.Prompts)
	next.Resources = list(next.Readable, "resources/list", "resources", before.Resources)
	next.Templates = list(next.Readable, "resources/templates/list", "resourceTemplates", before.Templates)
	if !live.usable() || known != nil && isSame(next, known) {
		return
	}
	s.mu.Lock()
	s.extras = next
	s.mu.Unlock()
	s.Catalog.Changed()
	if s.client == nil { // an instance's may be its client's own
		extrasCache(s.Home, s.name).Store(s.fixed.Identity, cachedExtras{next})
	}
}

func isSame(a, b *catalog.PromptsAndResources) bool {
	same := func(a, b []jsontext.Value) bool {
		return slices.EqualFunc(a, b, func(a, b jsontext.Value) bool { return bytes.Equal(a, b) })
	}
	return a.Readable == b.Readable && a.Completes == b.Completes && same(a.Prompts, b.Prompts) && same(a.Resources, b.Resources) && same(a.Templates, b.Templates)
}

// Request implements catalog.Proxy.
func (s *Server) Request(ctx context.Context, method string, call *catalog.Call) (*catalog.Result, error) {
	result, err := s.send(ctx, nil, method, call.Arguments, requestOptions{caller: call.Caller, progress: call.Progress})
	if err != nil {
		return nil, err
	}
	result.Release()
	isCacheHint := func(name string) bool { return name == "ttlMs" || name == "cacheScope" }
	for name := range wire.Members(result.Wire) {
		if isCacheHint(name) { // only then is a large result copied
			result.Wire = rawjson.DropMembers(result.Wire, isCacheHint)
			break
		}
	}
	return result, nil
}
