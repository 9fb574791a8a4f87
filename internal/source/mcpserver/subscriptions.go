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

const subscribeTimeout = 30 * time.Second

// A subscription belongs to one client. The server gets only one for each URI, however many clients have subscribed.
type subscription struct {
	caller  *catalog.Caller
	updated func()
	begun   atomic.Bool
}

// Watch implements catalog.Proxy. The server is kept running for as long as it has a subscription.
func (inst *instance) Watch(ctx context.Context, caller *catalog.Caller, uri string, updated func()) (stop func(), err error) {
	added := &subscription{caller: caller, updated: updated}
	defer added.begun.Store(true)
	inst.mu.Lock()
	inst.subscriptions[uri] = append(inst.subscriptions[uri], added)
	inst.mu.Unlock()
	stop = func() {
		inst.mu.Lock()
		defer inst.mu.Unlock()
		if inst.subscriptions[uri] = slices.DeleteFunc(inst.subscriptions[uri], func(w *subscription) bool { return w == added }); len(inst.subscriptions[uri]) == 0 {
			delete(inst.subscriptions, uri)
		}
		if live := inst.session; live != nil {
			go live.guard(func() { inst.syncSubscription(live, uri, caller) })() //nolint:errcheck // what it still sends is dropped
		}
	}
	live, err := inst.connect(ctx)
	if err != nil {
		return stop, err
	}
	if err := inst.syncSubscription(live, uri, caller); err != nil {
		return stop, inst.explain(ctx, live, "the subscription", err)
	}
	return stop, nil
}

// syncSubscription subscribes to a URI at the server if any client wants it, and unsubscribes if none does.
// What the server logs meanwhile goes to the caller.
func (inst *instance) syncSubscription(live *session, uri string, caller *catalog.Caller) error {
	live.subscribedMu.Lock()
	defer live.subscribedMu.Unlock()
	inst.mu.Lock()
	wanted := len(inst.subscriptions[uri]) > 0
	inst.mu.Unlock()
	ctx, cancel := context.WithTimeout(live.accepting, subscribeTimeout)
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
	if !s.isStateless() {
		params := rawjson.SetMember(nil, "uri", wire.Quote(uri))
		_, err := s.request(ctx, "resources/subscribe", params, requestOptions{caller: caller})
		return func(ctx context.Context, caller *catalog.Caller) {
			s.request(ctx, "resources/unsubscribe", params, requestOptions{caller: caller}) //nolint:errcheck // what it still sends is dropped
		}, err
	}
	if !s.hasCapability("resources.subscribe") {
		return nil, fmt.Errorf("%w: %w that it offers no subscriptions", errNotTaken, errRefused)
	}
	listening, stop := context.WithCancel(s.accepting)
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

// listen keeps a subscriptions/listen stream open. It sends begun, which may be nil, the outcome of opening it.
func (s *session) listen(ctx context.Context, params jsontext.Value, begun chan<- error) {
	report := func(err error) {
		select {
		case begun <- err:
		default:
		}
	}
	for ctx.Err() == nil {
		_, err := s.request(ctx, "subscriptions/listen", params, requestOptions{acknowledged: func() { report(nil) }})
		report(err)
		if _, refused := errors.AsType[*jsonrpc.Error](err); refused {
			return
		}
		waitFor(ctx.Done(), 2*time.Second)
	}
}

// resubscribe gives a new session the subscriptions of the last. A change may have been missed between them.
func (inst *instance) resubscribe(live *session) {
	callers := map[string]*catalog.Caller{} // by URI
	inst.mu.Lock()
	for uri, subscriptions := range inst.subscriptions {
		if at := slices.IndexFunc(subscriptions, func(w *subscription) bool { return w.begun.Load() }); at >= 0 {
			callers[uri] = subscriptions[at].caller
		}
	}
	inst.mu.Unlock()
	for uri, caller := range callers {
		if inst.syncSubscription(live, uri, caller) == nil {
			inst.updated(uri)
		}
	}
}

// updated notifies the clients that have subscribed to the URI, or to a folder above it.
func (inst *instance) updated(uri string) {
	var told []*subscription
	inst.mu.Lock()
	for subscribed, subscriptions := range inst.subscriptions {
		if uri == subscribed || strings.HasPrefix(uri, strings.TrimSuffix(subscribed, "/")+"/") {
			told = append(told, subscriptions...)
		}
	}
	inst.mu.Unlock()
	for _, w := range told {
		w.updated()
	}
}
