package catalog

import (
	"context"
	"fmt"
	"slices"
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

// For returns the snapshot with the tools of the caller's own processes. Mostly that is s itself.
func (s *Snapshot) For(caller *Caller) *Snapshot {
	var own map[int]Listing
	var key []byte
	for _, i := range s.perClient {
		if listing := s.Sources[i].ListingFor(caller); !isSameSlice(listing.Tools, s.Sources[i].Info.Tools) {
			if own == nil {
				own = map[int]Listing{}
			}
			own[i], key = listing, fmt.Appendf(key, "%d %p ", i, listing.Tools)
		}
	}
	if own == nil {
		return s
	}
	if known, ok := s.variants.Load(string(key)); ok {
		return known.(*Snapshot)
	}
	all := slices.Clone(s.Sources)
	for i, src := range all {
		listing, differs := own[i]
		if !differs {
			listing = src.Info
		}
		all[i] = &SourceTools{Source: src.Source, Info: listing, Project: src.Project, key: src.key}
	}
	variant, _ := s.variants.LoadOrStore(string(key), newSnapshot(all, s, s.past))
	return variant.(*Snapshot)
}

func isSameSlice(a, b []*Tool) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

// LoginTool is all that a server lists on a team's hub for a person who has yet to log in to it.
const LoginTool = "log_in"

// LacksTools reports whether the source's real tools are not known, or not to this caller.
func (s *SourceTools) LacksTools() bool {
	return len(s.Entries) == 0 || len(s.Entries) == 1 && s.Entries[0].Name == LoginTool
}
