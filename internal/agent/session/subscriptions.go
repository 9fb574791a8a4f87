package session

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

const maxSubscriptions = 1000

// A subscription is a client's interest in a resource. It outlasts the server's process, its table in the config, and the hub.
type subscription struct {
	peer *peer
	uri  string

	holders int // listen requests; guarded by the mutex of subscriptions

	mu     sync.Mutex
	source catalog.Source // that is being watched
	pinned string         // the URI with its server's name, so that no other server inherits it
	stop   func()
	ended  bool
	hadGap bool // a change may have been missed
}

type subscriptionKey struct {
	session *mcp.ServerSession
	uri     string
}

type subscriptions struct {
	mu    sync.Mutex
	byKey map[subscriptionKey]*subscription
}

// add returns nil if there are too many.
func (all *subscriptions) add(p *peer, uri string) *subscription {
	all.mu.Lock()
	defer all.mu.Unlock()
	key := subscriptionKey{p.first.session, uri}
	if all.byKey[key] == nil {
		if len(all.byKey) >= maxSubscriptions {
			return nil
		}
		if all.byKey == nil {
			all.byKey = map[subscriptionKey]*subscription{}
		}
		all.byKey[key] = &subscription{peer: p, uri: uri}
	}
	added := all.byKey[key]
	if added.holders++; !p.Stateless() { // one unsubscribe undoes any number of subscribes
		added.holders = 1
	}
	return added
}

func (all *subscriptions) remove(session *mcp.ServerSession, uri string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	key := subscriptionKey{session, uri}
	if held := all.byKey[key]; held != nil {
		if held.holders--; held.holders == 0 {
			delete(all.byKey, key)
			panics.Go(held.end, nil)
		}
	}
}

func (all *subscriptions) each(do func(*subscription)) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, held := range all.byKey {
		panics.Go(func() { do(held) }, nil)
	}
}

func (s *Session) subscribe(ctx context.Context, request *mcp.SubscribeRequest) error {
	uri := request.Params.URI
	if isOwnURI(uri) && !strings.HasPrefix(uri, serversRoot) {
		return nil // changes to the hub's own resources are not announced
	}
	added := s.subscriptions.add(quietPeer(ctx, s, request), uri)
	if added == nil {
		return asRPCError(failure.New(failure.Busy, "this client already has %d subscriptions", maxSubscriptions))
	}
	err := added.watch(ctx)
	if err != nil {
		s.subscriptions.remove(request.Session, uri)
	}
	return asRPCError(err)
}

func (s *Session) unsubscribe(_ context.Context, request *mcp.UnsubscribeRequest) error {
	s.subscriptions.remove(request.Session, request.Params.URI)
	return nil
}

// watch begins to watch the resource, or does so again if its source was made anew.
func (sub *subscription) watch(ctx context.Context) error {
	sub.mu.Lock()
	defer sub.mu.Unlock()
	s, caller := sub.peer.session.service, &sub.peer.caller
	if sub.ended || slices.ContainsFunc(s.servers(caller, catalog.ResourceRead()), func(from serverItems) bool { return from.Source == sub.source }) {
		return nil
	}
	sub.release()
	place, err := s.locate(ctx, caller, cmp.Or(sub.pinned, sub.uri))
	if err != nil {
		return err
	}
	if len(place.servers) != 1 || sub.hadGap && !place.certain {
		return mcp.ResourceNotFoundError(sub.uri)
	}
	from, operation := place.servers[0], catalog.ResourceRead()
	sub.pinned = resources().qualified(from, place.uri)
	sub.source = from.Source // the owner is asked once, whatever the answer
	operation.Run = func(ctx context.Context, _ *catalog.Call) (_ *catalog.Result, err error) {
		sub.stop, err = from.proxy.Watch(ctx, caller, place.uri, func() { sub.announce(from.SourceTools) })
		return &catalog.Result{}, err
	}
	arguments, _ := rawjson.Marshal(map[string]any{"uri": place.uri, "subscribe": true})
	if _, err = s.Gate.CallUnlisted(ctx, gate.Request{Caller: caller, Arguments: arguments}, from.SourceTools, operation); err == nil && sub.hadGap {
		sub.announce(from.SourceTools)
	}
	return err
}

func (sub *subscription) release() {
	if sub.stop != nil {
		sub.stop()
		sub.hadGap = true
	}
	sub.source, sub.stop = nil, nil
}

func (sub *subscription) end() {
	sub.mu.Lock()
	defer sub.mu.Unlock()
	sub.ended = true
	sub.release()
}

func (sub *subscription) announce(src *catalog.SourceTools) {
	p := sub.peer
	p.session.outbox.post(func() {
		switch ctx := p.session.life; {
		case !p.session.service.Gate.View(&p.caller).Visible(src.UnlistedEntry(catalog.ResourceRead())):
		case p.Stateless():
			p.first.session.NotifyResourceUpdated(ctx, &mcp.ResourceUpdatedNotificationParams{URI: sub.uri}) //nolint:errcheck // the client has left
		default:
			p.session.send(ctx, p.first.session, "notifications/resources/updated", rawjson.SetMember(nil, "uri", wire.Quote(sub.uri))) //nolint:errcheck // as above
		}
	})
}
