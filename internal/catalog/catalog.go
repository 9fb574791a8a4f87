package catalog

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// A Catalog follows a changing set of sources. The zero value is empty.
type Catalog struct {
	current   atomic.Pointer[Snapshot] // nil after a change
	observers []func(ToolList)
	// worktrees is replaced, never changed. A worktree's snapshot is made anew only when it is asked for
	// after a change, so that the number of projects adds nothing to the cost of a call.
	worktrees   atomic.Pointer[map[Worktree]*worktree]
	changeCount atomic.Int64

	mu      sync.Mutex
	sources []Source
	last    *Snapshot
	changes chan struct{}
	// past is by SourceKey. It is replaced, never changed, since snapshots share it.
	past map[string]PastCategories
}

// SetSources replaces the sources.
func (c *Catalog) SetSources(sources []Source) {
	c.mu.Lock()
	c.sources = sources
	c.mu.Unlock()
	c.Changed()
}

// Changed is what a source calls after its Listing changed in anything but its tools.
func (c *Catalog) Changed() { c.Publish(func() {}) }

// Publish runs change, in which a source replaces its tools, under the catalog's lock. Anyone who then sees
// the new tools in the source's Listing also finds them in the next Snapshot. The caller must hold no lock that Listing takes.
func (c *Catalog) Publish(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current.Store(nil)
	c.changeCount.Add(1)
	change()
	if c.changes != nil {
		close(c.changes)
		c.changes = nil
	}
}

// NextChange returns a channel that is closed at the next change.
func (c *Catalog) NextChange() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.changes == nil {
		c.changes = make(chan struct{})
	}
	return c.changes
}

// Snapshot returns the tools of the owner's sources as they are now. It is the same pointer until they change.
func (c *Catalog) Snapshot() *Snapshot {
	if snapshot := c.current.Load(); snapshot != nil {
		return snapshot
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last = c.renew(c.last, listAll(c.sources))
	c.current.Store(c.last)
	return c.last
}

func listAll(sources []Source) []*SourceTools {
	all := make([]*SourceTools, len(sources))
	for i, source := range sources {
		all[i] = &SourceTools{Source: source, Info: source.Listing()}
	}
	return all
}

// renew returns a snapshot of the sources, which is the previous one if their tools are the same. The caller holds the lock.
func (c *Catalog) renew(previous *Snapshot, all []*SourceTools) *Snapshot {
	if previous == nil || !slices.EqualFunc(all, previous.Sources, func(a, b *SourceTools) bool {
		return a.Source == b.Source && slices.Equal(a.Info.Tools, b.Info.Tools) && maps.EqualFunc(c.past[a.Key()], previous.past[a.Key()], slices.Equal)
	}) {
		return newSnapshot(all, previous, c.past)
	}
	previous.dropUnusedVariants()
	return previous
}

// AwaitLoading waits until none of the wanted sources is loading, and returns those that still are when ctx ends.
func (c *Catalog) AwaitLoading(ctx context.Context, caller *Caller, wanted func(*SourceTools) bool) (loading []string) {
	for {
		changed := c.NextChange()
		loading = nil
		for _, src := range c.SnapshotIn(caller.Project).Sources {
			if src.ListingFor(caller).State != Loading || !wanted(src) {
				continue
			}
			if perClient, ok := src.Source.(PerClient); ok {
				if !caller.Reaches(src.Info.Name) {
					continue
				}
				perClient.LoadFor(caller)
			}
			loading = append(loading, src.Info.Name)
		}
		if loading == nil {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return loading
		}
	}
}
