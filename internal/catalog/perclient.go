package catalog

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

// A PerClient source has a process or session for each client, and so may have other tools for each.
type PerClient interface {
	ListingFor(*Caller) Listing
	ReadyFor(context.Context, *Caller) error
	// LoadFor begins to load the caller's tools, if they cannot be known otherwise. It never blocks.
	LoadFor(*Caller)
	// RootsChanged tells the caller's own process that the client's roots have changed.
	RootsChanged(*Caller)
}

// ListingFor is Listing as it is for one caller.
func (s *SourceTools) ListingFor(caller *Caller) Listing {
	if perClient, ok := s.Source.(PerClient); ok {
		return perClient.ListingFor(caller)
	}
	return s.Listing()
}

// ReadyFor is Ready for one caller.
func (s *SourceTools) ReadyFor(ctx context.Context, caller *Caller) error {
	if perClient, ok := s.Source.(PerClient); ok {
		return perClient.ReadyFor(ctx, caller)
	}
	return s.Ready(ctx)
}

// keepUnusedVariant is how long a variant that nobody asks for outlasts changes of the catalog.
const keepUnusedVariant = time.Minute

// A variant is a snapshot with the tools that some callers have from their own processes or logins.
type variant struct {
	*Snapshot
	lastUsed atomic.Pointer[time.Time]
}

// For returns the snapshot with the tools of the caller's own processes. Mostly that is s itself.
// All who have the same tools share it, so it holds nothing else of the caller's: ask ListingFor for that.
func (s *Snapshot) For(caller *Caller) *Snapshot {
	var own map[int][]*Tool
	var key []byte
	for _, i := range s.perClient {
		if tools := s.Sources[i].ListingFor(caller).Tools; !isSameSlice(tools, s.Sources[i].Info.Tools) {
			if own == nil {
				own = map[int][]*Tool{}
			}
			own[i], key = tools, fmt.Appendf(key, "%d %p ", i, tools)
		}
	}
	if own == nil {
		return s
	}
	known, found := s.variants.Load(string(key))
	if !found {
		known, _ = s.variants.LoadOrStore(string(key), &variant{Snapshot: s.withTools(own)})
	}
	known.(*variant).lastUsed.Store(new(time.Now()))
	return known.(*variant).Snapshot
}

// withTools returns a snapshot in which the sources at some indexes have other tools.
func (s *Snapshot) withTools(own map[int][]*Tool) *Snapshot {
	all := make([]*SourceTools, len(s.Sources))
	for i, src := range s.Sources {
		all[i] = &SourceTools{Source: src.Source, Info: src.Info, Project: src.Project, key: src.key}
		if tools, differs := own[i]; differs {
			all[i].Info.Tools = tools
		}
	}
	return newSnapshot(all, s, s.past)
}

// dropUnusedVariants keeps the others, or each person's arrival would cost everybody a new snapshot and search index.
func (s *Snapshot) dropUnusedVariants() {
	for key, known := range s.variants.Range {
		if used := known.(*variant).lastUsed.Load(); used != nil && time.Since(*used) > keepUnusedVariant {
			s.variants.Delete(key)
		}
	}
}

func isSameSlice(a, b []*Tool) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

// LoginTool is all that a server lists on a team's hub for a person who has yet to log in to it.
const LoginTool = "log_in"

// LacksTools reports whether the source's real tools are not known, or not to this caller.
func (s *SourceTools) LacksTools() bool {
	return len(s.Entries) == 0 || len(s.Entries) == 1 && s.Entries[0].Name == LoginTool
}
