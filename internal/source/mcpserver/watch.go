package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

const subscribePatience = 30 * time.Second

// A watch is one client's subscription. The server has one for each URI, however many clients watch it.
type watch struct {
	caller  *catalog.Caller
	updated func()
	begun   atomic.Bool
}

// Watch implements catalog.Proxy. The server is kept running for as long as anything is watched.
func (s *Server) Watch(ctx context.Context, caller *catalog.Caller, uri string, updated func()) (stop func(), err error) {
	added := &watch{caller: caller, updated: updated}
	defer added.begun.Store(true)
	s.mu.Lock()
	s.watches[uri] = append(s.watches[uri], added)
	s.mu.Unlock()
	stop = func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.watches[uri] = slices.DeleteFunc(s.watches[uri], func(w *watch) bool { return w == added }); len(s.watches[uri]) == 0 {
			delete(s.watches, uri)
		}
		if live := s.session; live != nil {
			go live.guard(func() { s.settleSubscription(live, uri, caller) })() //nolint:errcheck // what it still sends is dropped
		}
	}
	live, err := s.connect(ctx)
	if err != nil {
		return stop, err
	}
	if err := s.settleSubscription(live, uri, caller); err != nil {
		return stop, s.explain(ctx, live, "the subscription", err)
	}
	return stop, nil
}

// settleSubscription subscribes or unsubscribes, as the watches now call for. What the server logs of that is the caller's.
func (s *Server) settleSubscription(live *session, uri string, caller *catalog.Caller) error {
	live.subscribing.Lock()
	defer live.subscribing.Unlock()
	s.mu.Lock()
	wanted := len(s.watches[uri]) > 0
	s.mu.Unlock()
	ctx, cancel := context.WithTimeout(live.taking, subscribePatience)
	defer cancel()
	switch unsubscribe := live.subscribed[uri]; {
	case wanted && unsubscribe == nil:
		unsubscribe, err := live.subscribe(ctx, uri, caller)
		if err == nil {
			live.subscribed[uri] = unsubscribe
		}
		return err
	case !wanted && unsubscribe != nil:
		delete(live.subscribed, uri)
		unsubscribe(ctx, caller)
	}
	return nil
}

type unsubscriber func(context.Context, *catalog.Caller)

func (s *session) subscribe(ctx context.Context, uri string, caller *catalog.Caller) (_ unsubscriber, err error) {
	if s.meta == nil {
		params := rawjson.SetMember(nil, "uri", wire.Quote(uri))
		_, err := s.request(ctx, "resources/subscribe", params, requestOptions{caller: caller})
		return func(ctx context.Context, caller *catalog.Caller) {
			s.request(ctx, "resources/unsubscribe", params, requestOptions{caller: caller}) //nolint:errcheck // what it still sends is dropped
		}, err
	}
	if !s.offers("resources.subscribe") {
		return nil, fmt.Errorf("%w: %w that it offers no subscriptions", errNotTaken, errRefused)
	}
	listening, stop := context.WithCancel(s.taking)
	begun := make(chan error, 1)
	params := fmt.Appendf(nil, `{"notifications":{"resourceSubscriptions":[%s]}}`, wire.Quote(uri))
	go s.guard(func() { s.listen(listening, params, begun) })()
	select {
	case err = <-begun:
	case <-ctx.Done():
		err = errors.New("it did not acknowledge it")
	}
	if err != nil {
		stop()
	}
	return func(context.Context, *catalog.Caller) { stop() }, err
}

// listen keeps a stream of the stateless revision open, and tells begun, which may be nil, how its beginning went.
func (s *session) listen(ctx context.Context, params jsontext.Value, begun chan<- error) {
	tell := func(err error) {
		select {
		case begun <- err:
		default:
		}
	}
	for ctx.Err() == nil {
		_, err := s.request(ctx, "subscriptions/listen", params, requestOptions{acknowledged: func() { tell(nil) }})
		tell(err)
		if _, refused := errors.AsType[*jsonrpc.Error](err); refused {
			return
		}
		happens(ctx.Done(), 2*time.Second)
	}
}

// resubscribe gives a new session the subscriptions of the last. A change may have been missed between them.
func (s *Server) resubscribe(live *session) {
	callers := map[string]*catalog.Caller{} // by URI
	s.mu.Lock()
	for uri, watches := range s.watches {
		if at := slices.IndexFunc(watches, func(w *watch) bool { return w.begun.Load() }); at >= 0 {
			callers[uri] = watches[at].caller
		}
	}
	s.mu.Unlock()
	for uri, caller := range callers {
		if s.settleSubscription(live, uri, caller) == nil {
			s.updated(uri)
		}
	}
}

// updated tells those who watch a resource, or one that it lies below.
func (s *Server) updated(uri string) {
	var told []*watch
	s.mu.Lock()
	for watched, watches := range s.watches {
		if uri == watched || strings.HasPrefix(uri, strings.TrimSuffix(watched, "/")+"/") {
			told = append(told, watches...)
		}
	}
	s.mu.Unlock()
	for _, w := range told {
		w.updated()
	}
}
