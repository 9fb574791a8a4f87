// Package running knows what is under way in a hub, and cancels it: calls, scripts, and the work of sources that outlives a call.
package running

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
)

const (
	shortestPrefix = 4
	// stopTimeout is only a safeguard, since a tool returns promptly once its context has ended.
	stopTimeout = 15 * time.Second
)

// An Item is one piece of running work.
type Item struct {
	catalog.Work
	Category catalog.Category
	// Parent is the id of the script that made the call.
	Parent string
	// Outlives is set for work that goes on without its agent. It belongs to the principal and the project.
	Outlives bool

	// end is set for a call or a script, whose cancellation has a cause.
	end func(cause error)
}

// BelongsTo reports whether an agent may see and cancel the work.
func (i Item) BelongsTo(caller *catalog.Caller) bool {
	return i.Caller.Agent == caller.Agent || i.Outlives && i.Caller.SharesWorkWith(caller)
}

// A Registry is safe for concurrent use.
type Registry struct {
	Catalog *catalog.Catalog
	Audit   *audit.Log

	mu    sync.Mutex
	calls map[*Call]struct{}
}

// A Call is the registry's entry for a call or a script.
type Call struct {
	registry *Registry
	item     Item // guarded by the registry's mutex
	ended    chan struct{}
}

type parentKey struct{}

// Begin lists a call or a script until its End is called. The work must run under the returned context.
func (r *Registry) Begin(ctx context.Context, work catalog.Work) (context.Context, *Call) {
	call := &Call{registry: r, item: Item{Work: work}, ended: make(chan struct{})}
	call.item.Parent, _ = ctx.Value(parentKey{}).(string)
	ctx, call.item.end = context.WithCancelCause(context.WithValue(ctx, parentKey{}, work.ID))
	call.item.Started, call.item.Cancel = time.Now(), call.awaitEnd
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.calls == nil {
		r.calls = map[*Call]struct{}{}
	}
	r.calls[call] = struct{}{}
	return ctx, call
}

// End takes the call off the list.
func (c *Call) End() {
	c.registry.mu.Lock()
	defer c.registry.mu.Unlock()
	delete(c.registry.calls, c)
	c.item.end(nil)
	close(c.ended)
}

func (c *Call) awaitEnd() error {
	select {
	case <-c.ended:
		return nil
	case <-time.After(stopTimeout):
		return fmt.Errorf("it was told to stop, but has not done so within %v", stopTimeout)
	}
}

// Resolved says which tool the call turned out to be, and from then on notes the progress that the tool reports.
func (c *Call) Resolved(entry *catalog.Entry, call *catalog.Call) {
	c.registry.mu.Lock()
	defer c.registry.mu.Unlock()
	c.item.Tool, c.item.Category, c.item.Arguments, c.item.Outlives = entry.Qualified, call.Category, call.Arguments, entry.Outlives
	forward := call.Progress
	if forward == nil && !entry.Source.Info.Builtin {
		return // a server is asked for progress only if the client has asked
	}
	call.Progress = func(done, total float64, message string) {
		c.registry.mu.Lock()
		c.item.Done, c.item.Total, c.item.Message = done, total, message
		c.registry.mu.Unlock()
		if forward != nil {
			forward(done, total, message)
		}
	}
}

// List returns everything that is under way, the oldest first.
func (r *Registry) List() (items []Item) {
	r.mu.Lock()
	for call := range r.calls {
		items = append(items, call.item)
	}
	r.mu.Unlock()
	for _, src := range r.Catalog.Snapshot().Sources {
		if lister, ok := src.Source.(catalog.WorkLister); ok {
			for _, work := range lister.Work() {
				work.Tool = src.Info.Name + catalog.Separator + work.Tool
				items = append(items, Item{Work: work, Category: catalog.Writes, Outlives: true})
			}
		}
	}
	slices.SortFunc(items, func(a, b Item) int { return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.ID, b.ID)) })
	return items
}

// Find returns the work whose id is the given one, or is the only one to start with it.
func (r *Registry) Find(id string) (Item, error) {
	var found []Item
	for _, item := range r.List() {
		if item.ID == id {
			return item, nil
		} else if len(id) >= shortestPrefix && strings.HasPrefix(item.ID, id) {
			found = append(found, item)
		}
	}
	switch len(found) {
	case 0:
		return Item{}, fmt.Errorf("nothing with the id %q is running; it may have ended, and `vantage-mcp running` lists what has not", id)
	case 1:
		return found[0], nil
	}
	return Item{}, errors.New("several ids start like this; give more of the one that you mean")
}

// Cancel ends the work, and returns once it has stopped. By is as for [catalog.Cancellation].
func (r *Registry) Cancel(item Item, by string) error {
	cause := catalog.Cancellation(by)
	if item.end != nil {
		item.end(cause)
		return item.Cancel() // the gate logs how a call ends
	}
	if err := item.Cancel(); err != nil {
		return err
	}
	record := audit.ForCall(item.ID, &item.Caller)
	record.Event, record.Tool, record.Category, record.Arguments, record.Reason = audit.Cancelled, item.Tool, item.Category, item.Arguments, cause.Error()
	r.Audit.WriteLater(record)
	return nil
}
