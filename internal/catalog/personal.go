package catalog

import (
	"context"
	"fmt"
	"slices"
)

// A Personal source has a process or session for each client, and so may have other tools for each.
type Personal interface {
	ListingFor(*Caller) Listing
	ReadyFor(context.Context, *Caller) error
	// LoadFor begins to load the caller's tools, if they cannot be known otherwise. It never blocks.
	LoadFor(*Caller)
	// RootsChanged passes on the client's notice.
	RootsChanged(*Caller)
}

// ListingFor is Listing as it is for one caller.
func (s *Shelf) ListingFor(caller *Caller) Listing {
	if personal, ok := s.Source.(Personal); ok {
		return personal.ListingFor(caller)
	}
	return s.Listing()
}

// ReadyFor is Ready for one caller.
func (s *Shelf) ReadyFor(ctx context.Context, caller *Caller) error {
	if personal, ok := s.Source.(Personal); ok {
		return personal.ReadyFor(ctx, caller)
	}
	return s.Ready(ctx)
}

// HasPersonal reports whether any source is Personal.
func (s *Snapshot) HasPersonal() bool { return s.personal != nil }

// For returns the snapshot with the tools of the caller's own processes. Mostly that is s itself.
func (s *Snapshot) For(caller *Caller) *Snapshot {
	var own map[int]Listing
	var key []byte
	for _, i := range s.personal {
		if listing := s.Shelves[i].ListingFor(caller); !isSameSlice(listing.Tools, s.Shelves[i].Listed.Tools) {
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
	shelves := slices.Clone(s.Shelves)
	for i, shelf := range shelves {
		listing, differs := own[i]
		if !differs {
			listing = shelf.Listed
		}
		shelves[i] = &Shelf{Source: shelf.Source, Listed: listing}
	}
	variant, _ := s.variants.LoadOrStore(string(key), newSnapshot(shelves, s, s.past))
	return variant.(*Snapshot)
}

func isSameSlice(a, b []*Tool) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }
