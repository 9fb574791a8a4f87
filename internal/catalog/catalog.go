package catalog

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
)

// A Catalog follows a changing set of sources. The zero value is empty.
type Catalog struct {
	current   atomic.Pointer[Snapshot] // nil after a change
	observers []func(ToolList)

	mu      sync.Mutex
	sources []Source
	last    *Snapshot
	changes chan struct{}
	// past is by source. It is replaced, never changed, since snapshots share it.
	past        map[string]PastCategories
	pastChanged bool // since last was made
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

// Snapshot returns the tools as they are now. It is the same pointer until they change.
func (c *Catalog) Snapshot() *Snapshot {
	if snapshot := c.current.Load(); snapshot != nil {
		return snapshot
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	all := make([]*SourceTools, len(c.sources))
	for i, source := range c.sources {
		all[i] = &SourceTools{Source: source, Info: source.Listing()}
	}
	if c.last == nil || c.pastChanged || !slices.EqualFunc(all, c.last.Sources, sameTools) {
		c.last, c.pastChanged = newSnapshot(all, c.last, c.past), false
	}
	c.last.variants.Clear()
	c.current.Store(c.last)
	return c.last
}

func sameTools(a, b *SourceTools) bool {
	return a.Source == b.Source && slices.Equal(a.Info.Tools, b.Info.Tools)
}

// AwaitLoading waits until none of the wanted sources is loading, and returns those that still are when ctx ends.
func (c *Catalog) AwaitLoading(ctx context.Context, caller *Caller, wanted func(*SourceTools) bool) (loading []string) {
	for {
		changed := c.NextChange()
		loading = nil
		for _, src := range c.Snapshot().Sources {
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
