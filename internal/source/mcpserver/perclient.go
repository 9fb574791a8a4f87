package mcpserver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

const (
	// maxUnwatched bounds the instances of clients that can leave without a word; past it, the idlest one ends.
	maxUnwatched = 64
	maxInstances = 1024
	// An instance whose client may have left without a word ends after this long unused.
	abandonedAfter = 30 * time.Minute
)

// A perClient is a server that is not shared: it runs a Server, an instance, for each client that uses it.
type perClient struct {
	// lister runs just long enough to learn the tools, so that a client that never calls them costs no
	// process. It never runs if the server needs a client's folder or variables.
	lister *Server

	size         atomic.Int32 // of instances, for those who cannot take the lock
	sessionsOnly atomic.Bool  // it has been found not to speak the stateless revision

	mu        sync.Mutex
	instances map[string]*Server
	// firstCount is where a new instance's count of sessionsEnded starts. It is above that of every instance that
	// has ended, so that a grant for one of their sessions never holds again.
	firstCount int
	compared   map[[sha256.Size]byte]bool // the lists for which the lister has run again
}

// A client is whom an instance serves.
type client struct {
	catalog.Connection
	latest   atomic.Pointer[catalog.Caller] // of its last request
	lastUsed atomic.Pointer[time.Time]      // by the monotonic clock, so that neither sleep nor a reset ends an instance
}

func newPerClient(name string, settings config.Server, options Options) *perClient {
	p := &perClient{lister: newServer(name, settings, options), instances: map[string]*Server{}, compared: map[[sha256.Size]byte]bool{}}
	p.lister.group = p
	if !p.needsClient() {
		p.lister.begin()
	}
	return p
}

func (p *perClient) needsClient() bool {
	return p.lister.settings.Cwd == config.ClientFolder || len(p.lister.settings.ClientEnv) > 0
}

// variablesOf returns those of the client's variables that the server may have.
func (p *perClient) variablesOf(caller *catalog.Caller) map[string]string {
	return p.lister.settings.VariablesFrom(caller.Environment)
}

func (p *perClient) keyOf(caller *catalog.Caller) string {
	if len(p.lister.settings.ClientEnv) == 0 {
		return caller.ClientKey()
	}
	return caller.ClientKey() + fmt.Sprintf("%q", p.variablesOf(caller))
}

// current returns the caller's instance, or else the lister.
func (p *perClient) current(caller *catalog.Caller) *Server {
	p.mu.Lock()
	defer p.mu.Unlock()
	if instance := p.instances[p.keyOf(caller)]; instance != nil {
		return instance
	}
	return p.lister
}

// instance returns the caller's instance, which need not be running.
func (p *perClient) instance(caller *catalog.Caller) (*Server, error) {
	key := p.keyOf(caller)
	p.mu.Lock()
	defer p.mu.Unlock()
	instance := p.instances[key]
	switch life := caller.Connection.Life; {
	case instance != nil:
	case p.lister.open.Err() != nil:
		return nil, catalog.ErrStale
	case life != nil && life.Err() != nil:
		return nil, failure.New(failure.SourceUnavailable, "the client has left, and its own process of %s with it", p.lister.name)
	case !p.makeRoom(caller):
		return nil, failure.New(failure.Busy, "the server %s already runs for %d clients", p.lister.name, len(p.instances)).
			WithNext(`Tell the user, who can close a client or give the server scope = "shared".`)
	default:
		instance = p.newInstance(caller)
		p.instances[key] = instance
		p.size.Add(1)
		p.lister.Work.Go(instance.guard(func() { p.accompany(key, instance) }))
	}
	instance.client.latest.Store(caller)
	instance.client.lastUsed.Store(new(time.Now()))
	return instance, nil
}

func (p *perClient) newInstance(caller *catalog.Caller) *Server {
	lister, settings := p.lister, p.lister.settings
	if settings.Cwd == config.ClientFolder && filepath.IsAbs(caller.Folder) {
		settings.Cwd = caller.Folder
	}
	s := newServer(lister.name, settings, lister.Options)
	s.group, s.logFile, s.tokens, s.fixed.Identity = p, lister.logFile, lister.tokens, lister.fixed.Identity
	s.client, s.clientVariables = &client{Connection: caller.Connection}, p.variablesOf(caller)
	s.sessionsEnded = p.firstCount
	s.client.lastUsed.Store(new(time.Now()))
	for name, value := range s.clientVariables {
		s.Secrets.LearnCredentials(name, value)
	}
	lister.mu.Lock()
	defer lister.mu.Unlock()
	s.offer, s.extras = lister.offer, lister.extras
	return s
}

// accompany ends an instance when its client has left.
func (p *perClient) accompany(key string, instance *Server) {
	var left <-chan struct{}
	if life := instance.client.Life; life != nil {
		left = life.Done()
	}
	ticker := time.NewTicker(time.Minute)
	defer ticker.Stop()
	for over := false; !over; {
		select {
		case <-ticker.C:
			over = instance.unusedFor() > abandonedAfter
		case <-left:
			over = true
		case <-instance.open.Done():
			over = true
		case <-p.lister.open.Done():
			over = true
		}
	}
	if instance.Listing().State == catalog.Failed && !p.needsClient() {
		p.lister.startUnasked(checkOnly) // so that the owner still sees the failure, if it lasts
	}
	defer instance.Catalog.Changed()
	defer instance.Close()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.instances[key] == instance {
		p.remove(key)
	}
}

// remove ends an instance. The caller holds the lock.
func (p *perClient) remove(key string) {
	p.instances[key].close()
	p.firstCount = max(p.firstCount, p.instances[key].Listing().SessionsEnded) + 1
	delete(p.instances, key)
	p.size.Add(-1)
}

// unusedFor is 0 while the instance's client is known to be there.
func (s *Server) unusedFor() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client.DetectsDisconnect || len(s.watches) > 0 || s.calls.Load() > 0 {
		s.client.lastUsed.Store(new(time.Now())) // the time counts from the end of a long call or subscription
		return 0
	}
	return time.Since(*s.client.lastUsed.Load())
}

// makeRoom reports whether there may be one more instance, after ending the one that has been unused for
// longest if need be. The caller holds the lock.
func (p *perClient) makeRoom(caller *catalog.Caller) bool {
	var oldest string
	var longest time.Duration
	unwatched := 0
	for key, instance := range p.instances {
		if !instance.client.DetectsDisconnect {
			unwatched++
		}
		if unused := instance.unusedFor(); unused > longest {
			oldest, longest = key, unused
		}
	}
	if len(p.instances) < maxInstances && (caller.Connection.DetectsDisconnect || unwatched < maxUnwatched) {
		return true
	}
	if longest > 0 {
		p.remove(oldest)
	}
	return longest > 0
}

func (p *perClient) all() []*Server {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Values(p.instances))
}

// Listing is the owner's view: the lister's tools, with the state of the clients' own processes.
func (p *perClient) Listing() catalog.Listing {
	listing := p.lister.Listing()
	if p.needsClient() {
		listing.State = catalog.Idle
	}
	var running, failed catalog.Listing
	for _, instance := range p.all() {
		switch own := instance.Listing(); own.State {
		case catalog.Running:
			running = own
		case catalog.Failed, catalog.NeedsLogin:
			failed = own
		}
	}
	if state := cmp.Or(running.State, failed.State); state != "" {
		listing.State, listing.Problem, listing.Next = state, cmp.Or(failed.Problem, running.Problem), failed.Next
	}
	return listing
}

func (p *perClient) ListingFor(caller *catalog.Caller) catalog.Listing {
	server := p.current(caller)
	if server != p.lister {
		return server.Listing()
	}
	listing := server.Listing()
	// The command line is where the owner looks, so it shows what the console does. An agent is not told what
	// another's process said.
	if caller.Connection.ID == "" && listing.State != catalog.Loading {
		listing = p.Listing()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	listing.SessionsEnded = p.firstCount
	return listing
}

func (p *perClient) Retry() {
	for _, server := range append(p.all(), p.lister) {
		server.Retry()
	}
}

func (p *perClient) Ready(ctx context.Context) error {
	if p.needsClient() {
		return nil
	}
	return p.lister.Ready(ctx)
}

func (p *perClient) ReadyFor(ctx context.Context, caller *catalog.Caller) error {
	if caller.Peer == nil && !p.needsClient() && p.current(caller) == p.lister {
		return p.Ready(ctx)
	}
	instance, err := p.instance(caller)
	if err != nil {
		return err
	}
	live, err := instance.connect(ctx)
	if err == nil && caller.Peer == nil && caller.Connection.ID != "" {
		live.retire(errRetired) // the client has yet to say what it can answer
	}
	return err
}

func (p *perClient) LoadFor(caller *catalog.Caller) {
	if p.needsClient() && p.current(caller) == p.lister {
		if instance, err := p.instance(caller); err == nil {
			instance.startUnasked(keepRunning)
		}
	}
}

func (p *perClient) RootsChanged(caller *catalog.Caller) {
	if instance := p.current(caller); instance != p.lister {
		instance.rootsChanged()
	}
}

func (p *perClient) PromptsAndResources(caller *catalog.Caller) *catalog.PromptsAndResources {
	return p.current(caller).PromptsAndResources(caller)
}

func (p *perClient) RefreshPromptsAndResources(ctx context.Context, caller *catalog.Caller) {
	p.LoadFor(caller)
	if server := p.current(caller); server != p.lister || !p.needsClient() {
		server.RefreshPromptsAndResources(ctx, caller)
	}
}

func (p *perClient) Request(ctx context.Context, method string, call *catalog.Call) (*catalog.Result, error) {
	instance, err := p.instance(call.Caller)
	if err != nil {
		return nil, err
	}
	return instance.Request(ctx, method, call)
}

func (p *perClient) Watch(ctx context.Context, caller *catalog.Caller, uri string, updated func()) (stop func(), err error) {
	instance, err := p.instance(caller)
	if err != nil {
		return func() {}, err
	}
	return instance.Watch(ctx, caller, uri, updated)
}

func (p *perClient) Close() error {
	p.lister.close() // each instance follows
	for _, instance := range p.all() {
		instance.Close()
	}
	return p.lister.Close()
}
