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

// cachedLists holds the lists other than tools: prompts, resources and templates. Many clients ask for them as they
// connect, which would otherwise start every server.
type cachedLists struct {
	PromptsAndResources *catalog.PromptsAndResources `json:"extras"`
}

func otherListsCache(dir home.Dir, name string) source.Cache[cachedLists] {
	return source.CacheOf[cachedLists](dir, "extras", name)
}

// PromptsAndResources implements catalog.Proxy.
func (inst *instance) PromptsAndResources(*catalog.Caller) *catalog.PromptsAndResources {
	inst.mu.Lock()
	defer inst.mu.Unlock()
	return inst.otherLists
}

// RefreshPromptsAndResources implements catalog.Proxy. It starts the server only if they were never listed.
func (inst *instance) RefreshPromptsAndResources(ctx context.Context, _ *catalog.Caller) {
	inst.mu.Lock()
	live, unknown := inst.session, inst.otherLists == nil && inst.problem.cause == ""
	inst.mu.Unlock()
	if live == nil && unknown {
		live, _ = inst.connect(ctx)
	}
	if live == nil {
		return
	}
	if live.hasCapability("resources") && !live.hasCapability("resources.listChanged") || live.hasCapability("prompts") && !live.hasCapability("prompts.listChanged") {
		live.otherListsStale.Store(true) // the server sends no notification when they change
	}
	select {
	case <-inst.refreshOtherLists(live):
	case <-ctx.Done():
	}
}

// refreshOtherLists lists the prompts and resources if they are stale, and again if they change meanwhile. Only one
// such run is under way at a time, and it goes on even if nobody waits for it.
func (inst *instance) refreshOtherLists(live *session) (done <-chan struct{}) {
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
			stale := live.otherListsStale.Swap(false) && live.endCause == nil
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
			inst.fetchOtherLists(live)
		}
	})()
	return finished
}

func (inst *instance) fetchOtherLists(live *session) {
	ctx, cancel := context.WithTimeout(inst.open, defaultStartTimeout)
	defer cancel()
	known := inst.PromptsAndResources(nil)
	// Completion had no capability before 2025-03-26.
	next := &catalog.PromptsAndResources{Readable: live.hasCapability("resources"), Completes: live.hasCapability("completions") || live.serverDetails.revision < "2025-03-26"}
	list := func(offered bool, method, member string, before []jsontext.Value) []jsontext.Value {
		if !offered {
			return nil
		}
		items, err := live.list(ctx, method, member)
		if refusal, ok := errors.AsType[*jsonrpc.Error](err); err == nil || ok && refusal.Code == jsonrpc.CodeMethodNotFound {
			return items
		}
		slog.Warn("a server's list stays as it was", "server", inst.name, "method", method, "error", err)
		return before
	}
	before := cmp.Or(known, &catalog.PromptsAndResources{})
	next.Prompts = list(live.hasCapability("prompts"), "prompts/list", "prompts", before.Prompts)
	next.Resources = list(next.Readable, "resources/list", "resources", before.Resources)
	next.Templates = list(next.Readable, "resources/templates/list", "resourceTemplates", before.Templates)
	if !live.usable() || known != nil && sameLists(next, known) {
		return
	}
	inst.mu.Lock()
	inst.otherLists = next
	inst.mu.Unlock()
	inst.Catalog.Changed()
	if inst.listsForAll() {
		otherListsCache(inst.Home, inst.Key(inst.name)).Store(inst.baseListing.Identity, cachedLists{next})
	}
}

func sameLists(a, b *catalog.PromptsAndResources) bool {
	same := func(a, b []jsontext.Value) bool {
		return slices.EqualFunc(a, b, func(a, b jsontext.Value) bool { return bytes.Equal(a, b) })
	}
	return a.Readable == b.Readable && a.Completes == b.Completes && same(a.Prompts, b.Prompts) && same(a.Resources, b.Resources) && same(a.Templates, b.Templates)
}

// Request implements catalog.Proxy.
func (inst *instance) Request(ctx context.Context, method string, call *catalog.Call) (*catalog.Result, error) {
	inst.calls.Add(1)
	defer inst.calls.Add(-1)
	result, err := inst.send(ctx, nil, method, call.Arguments, requestOptions{caller: call.Caller, progress: call.Progress})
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
