package mcpserver

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

const (
	// maxSharedLists bounds the distinct lists of tools that are remembered, so that people with the same list share it.
	maxSharedLists = 8
	// What is known of a person's tools is dropped once they have been away for this long.
	personIsAwayAfter = time.Hour
)

// An eachPerson is the source for a server with login = "each" on a team's hub. Every person who has logged in gets
// a whole perClient of their own, so tokens, sessions, connections, lists and failures are never shared.
type eachPerson struct {
	// nobody never starts. It stands for everybody who has no login, and lists only the tool that gives them their link.
	nobody   *instance
	loginAid []*catalog.Tool

	mu     sync.Mutex
	people map[string]*person

	listsMu sync.Mutex
	lists   []*toolSet
}

type person struct {
	*perClient
	revision string // of their login
	lastUsed time.Time
}

func newEachPerson(name string, settings config.Server, options Options) *eachPerson {
	e := &eachPerson{people: map[string]*person{}}
	options.people = e
	e.nobody = newInstance(options.Life, name, settings, options)
	e.loginAid = []*catalog.Tool{catalog.NewTool(catalog.LoginTool, catalog.Reads,
		fmt.Sprintf("Get the link at which the user logs in to %s. Its other tools appear after that.", name), e.giveLink)}
	options.Work.Go(panics.Guard(e.closeUnused, nil))
	return e
}

func (e *eachPerson) giveLink(_ context.Context, call *catalog.Call, _ struct{}) (any, error) {
	account := e.nobody.account().Of(call.Caller.Principal)
	if !account.CanLogIn() {
		return nil, e.nobody.loginRefusal(account, account.LoginNeeded(""))
	}
	return map[string]string{"link": account.Link(), "next": "Give the user the link. Once they have logged in, search for the tool that you need."}, nil
}

// of returns the caller's own part of the source, which it makes at first use and again after a new login.
func (e *eachPerson) of(caller *catalog.Caller) (*perClient, error) {
	account := e.nobody.account().Of(caller.Principal)
	e.mu.Lock()
	defer e.mu.Unlock()
	revision, own := account.Revision(), e.people[account.Person]
	if own != nil && own.revision != revision {
		e.remove(account.Person)
		own = nil
	}
	switch {
	case e.nobody.open.Err() != nil:
		return nil, catalog.ErrStale
	case revision == "":
		return nil, e.nobody.loginRefusal(account, account.LoginNeeded(""))
	case own == nil:
		options := e.nobody.Options
		options.person = caller.Principal
		own = &person{perClient: newPerClient(e.nobody.name, e.nobody.settings, options), revision: revision}
		e.people[account.Person] = own
	}
	own.lastUsed = time.Now()
	return own.perClient, nil
}

// remove ends a person's sessions once their running calls have finished. The caller holds the lock.
func (e *eachPerson) remove(name string) {
	own := e.people[name]
	delete(e.people, name)
	own.probe.close()
	e.nobody.Work.Go(panics.Guard(func() { own.Close() }, nil))
}

// closeUnused drops, for as long as the source is open, the people who are away or whose login is gone.
func (e *eachPerson) closeUnused() {
	for waitFor(e.nobody.open.Done(), time.Minute); e.nobody.open.Err() == nil; waitFor(e.nobody.open.Done(), time.Minute) {
		e.removeIf(func(own *person) bool {
			return own.probe.account().Revision() != own.revision || own.size.Load() == 0 && time.Since(own.lastUsed) > personIsAwayAfter
		})
	}
}

func (e *eachPerson) removeIf(isOver func(*person) bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for name, own := range e.people {
		if isOver(own) {
			e.remove(name)
		}
	}
}

// sharedLists returns lists that people have got. A tool of one is reused only for a person whom the server gave the very same.
func (e *eachPerson) sharedLists() []*toolSet {
	if e == nil {
		return nil
	}
	e.listsMu.Lock()
	defer e.listsMu.Unlock()
	return slices.Clone(e.lists)
}

func (e *eachPerson) shareList(list *toolSet) {
	if e == nil {
		return
	}
	e.listsMu.Lock()
	defer e.listsMu.Unlock()
	e.lists = slices.DeleteFunc(e.lists, func(known *toolSet) bool { return slices.Equal(known.tools, list.tools) })
	e.lists = slices.Insert(e.lists[:min(len(e.lists), maxSharedLists-1)], 0, list)
}

// Listing holds nothing of any one person's.
func (e *eachPerson) Listing() catalog.Listing {
	listing := e.nobody.baseListing
	listing.State, listing.Tools = catalog.Idle, e.loginAid
	return listing
}

func (e *eachPerson) ListingFor(caller *catalog.Caller) catalog.Listing {
	if own, err := e.of(caller); err == nil {
		listing := own.ListingFor(caller)
		if listing.State == catalog.NeedsLogin && len(listing.Tools) == 0 {
			listing.Tools = e.loginAid
		}
		return listing
	}
	listing, account := e.Listing(), e.nobody.account().Of(caller.Principal)
	listing.State, listing.Problem, listing.Next = catalog.NeedsLogin, account.LoginNeeded("").Error(), account.Advice()
	return listing
}

// Ready has nothing to prove, since only a person's login reaches the server.
func (e *eachPerson) Ready(context.Context) error { return nil }

func (e *eachPerson) ReadyFor(ctx context.Context, caller *catalog.Caller) error {
	own, err := e.of(caller)
	if err != nil {
		return err
	}
	return own.ReadyFor(ctx, caller)
}

// LoadFor has nothing to add, since a person's tools begin to load when they are first looked at.
func (e *eachPerson) LoadFor(*catalog.Caller) {}

func (e *eachPerson) RootsChanged(caller *catalog.Caller) {
	if own, err := e.of(caller); err == nil {
		own.RootsChanged(caller)
	}
}

func (e *eachPerson) PromptsAndResources(caller *catalog.Caller) *catalog.PromptsAndResources {
	if own, err := e.of(caller); err == nil {
		return own.PromptsAndResources(caller)
	}
	return nil
}

func (e *eachPerson) RefreshPromptsAndResources(ctx context.Context, caller *catalog.Caller) {
	if own, err := e.of(caller); err == nil {
		own.RefreshPromptsAndResources(ctx, caller)
	}
}

func (e *eachPerson) Request(ctx context.Context, method string, call *catalog.Call) (*catalog.Result, error) {
	own, err := e.of(call.Caller)
	if err != nil {
		return nil, err
	}
	return own.Request(ctx, method, call)
}

func (e *eachPerson) Watch(ctx context.Context, caller *catalog.Caller, uri string, updated func()) (stop func(), err error) {
	own, err := e.of(caller)
	if err != nil {
		return func() {}, err
	}
	return own.Watch(ctx, caller, uri, updated)
}

func (e *eachPerson) Retry() {
	e.mu.Lock()
	people := slices.Collect(maps.Values(e.people))
	e.mu.Unlock()
	for _, own := range people {
		own.Retry()
	}
}

func (e *eachPerson) Close() error {
	e.nobody.close()
	e.removeIf(func(*person) bool { return true })
	return nil
}
