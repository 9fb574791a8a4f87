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
	// maxSilentClients bounds the instances of clients whose leaving the hub cannot notice, such as those on HTTP.
	// Past it, the instance that has been unused for longest is closed.
	maxSilentClients = 64
	maxInstances     = 1024
	// The instance of such a client is closed once it has been unused for this long.
	abandonedAfter = 30 * time.Minute
)

// A perClient is the source for a server that is not shared. It has an instance for each client that uses it.
type perClient struct {
	// probe runs just long enough to learn the tools, so that a client that never calls them costs no
	// process. It never runs if the server needs a client's folder or variables.
	probe *instance

	size         atomic.Int32 // len(instances), for code that holds an instance's lock and so must not take mu
	sessionsOnly atomic.Bool  // the server is known not to speak the stateless revision

	mu        sync.Mutex
	instances map[string]*instance
	// firstSessionsEnded is where a new instance's count of sessionsEnded starts. It is above that of every instance that
	// has ended, so that a grant for one of their sessions never holds again.
	firstSessionsEnded int
	compared           map[[sha256.Size]byte]bool // the pairs of lists for which the probe has run again
}

// A client is the one that an instance serves.
type client struct {
	catalog.Connection
	principal string
	latest    atomic.Pointer[catalog.Caller] // of its last request
	lastUsed  atomic.Pointer[time.Time]      // by the monotonic clock, so that neither sleep nor a reset ends an instance
}

func newPerClient(name string, settings config.Server, options Options) *perClient {
	p := &perClient{probe: newInstance(options.Life, name, settings, options), instances: map[string]*instance{}, compared: map[[sha256.Size]byte]bool{}}
	p.probe.group = p
	if !p.needsClient() {
		p.probe.begin()
	}
	return p
}

func (p *perClient) needsClient() bool {
	return p.probe.settings.Cwd == config.ClientFolder || len(p.probe.settings.ClientEnv) > 0
}

// variablesOf returns those of the client's variables that the server may have.
func (p *perClient) variablesOf(caller *catalog.Caller) map[string]string {
	return p.probe.settings.VariablesFrom(caller.Environment)
}

func (p *perClient) keyOf(caller *catalog.Caller) string {
	if len(p.probe.settings.ClientEnv) == 0 {
		return caller.ClientKey()
	}
	return caller.ClientKey() + fmt.Sprintf("%q", p.variablesOf(caller))
}

// current returns the caller's instance, or else the probe.
func (p *perClient) current(caller *catalog.Caller) *instance {
	p.mu.Lock()
	defer p.mu.Unlock()
	if inst := p.instances[p.keyOf(caller)]; inst != nil {
		return inst
	}
	return p.probe
}

// instanceFor returns the caller's instance, which need not be running.
func (p *perClient) instanceFor(caller *catalog.Caller) (*instance, error) {
	key := p.keyOf(caller)
	p.mu.Lock()
	defer p.mu.Unlock()
	inst := p.instances[key]
	switch life := caller.Connection.Life; {
	case inst != nil:
	case p.probe.open.Err() != nil:
		return nil, catalog.ErrStale
	case life != nil && life.Err() != nil:
		return nil, failure.New(failure.SourceUnavailable, "the client has left, and its own process of %s with it", p.probe.name)
	case !p.makeRoom(caller):
		return nil, failure.New(failure.Busy, "the server %s already runs for too many clients", p.probe.name).
			WithNext(`Tell the user, who can close a client or give the server scope = "shared".`)
	default:
		inst = p.newClientInstance(caller)
		p.instances[key] = inst
		p.size.Add(1)
		p.probe.Work.Go(inst.guard(func() { p.closeWhenClientLeaves(key, inst) }))
	}
	inst.client.latest.Store(caller)
	inst.client.lastUsed.Store(new(time.Now()))
	return inst, nil
}

func (p *perClient) newClientInstance(caller *catalog.Caller) *instance {
	probe, settings := p.probe, p.probe.settings
	if settings.Cwd == config.ClientFolder && filepath.IsAbs(caller.Folder) {
		settings.Cwd = caller.Folder
	}
	inst := newInstance(probe.open, probe.name, settings, probe.Options)
	inst.group, inst.logFile, inst.tokens, inst.baseListing.Identity = p, probe.logFile, probe.tokens, probe.baseListing.Identity
	inst.client, inst.clientVariables = &client{Connection: caller.Connection, principal: caller.Principal.Name}, p.variablesOf(caller)
	inst.sessionsEnded = p.firstSessionsEnded
	inst.client.lastUsed.Store(new(time.Now()))
	for name, value := range inst.clientVariables {
		inst.Secrets.LearnCredentials(name, value)
	}
	probe.mu.Lock()
	defer probe.mu.Unlock()
	inst.toolSet, inst.otherLists = probe.toolSet, probe.otherLists
	return inst
}

// closeWhenClientLeaves ends an instance when its client has left.
func (p *perClient) closeWhenClientLeaves(key string, inst *instance) {
	var left <-chan struct{}
	if life := inst.client.Life; life != nil {
		left = life.Done()
	}
	ticker := time.NewTicker(time.Minute)
	defer ticker.Stop()
	for over := false; !over; {
		select {
		case <-ticker.C:
			over = inst.unusedFor() > abandonedAfter
		case <-left:
			over = true
		case <-inst.open.Done():
			over = true
		}
	}
	if inst.Listing().State == catalog.Failed && !p.needsClient() {
		p.probe.startInBackground(checkOnly) // so that status goes on showing the failure, if it lasts
	}
	defer inst.Catalog.Changed()
	defer inst.Close()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.instances[key] == inst {
		p.remove(key)
	}
}

// remove ends an instance. The caller holds the lock.
func (p *perClient) remove(key string) {
	p.instances[key].close()
	p.firstSessionsEnded = max(p.firstSessionsEnded, p.instances[key].Listing().SessionsEnded) + 1
	delete(p.instances, key)
	p.size.Add(-1)
}

// unusedFor is 0 while the instance's client is known to be there.
func (inst *instance) unusedFor() time.Duration {
	inst.mu.Lock()
	defer inst.mu.Unlock()
	if inst.client.DetectsDisconnect || len(inst.subscriptions) > 0 || inst.calls.Load() > 0 {
		inst.client.lastUsed.Store(new(time.Now())) // the time counts from the end of a long call or subscription
		return 0
	}
	return time.Since(*inst.client.lastUsed.Load())
}

// makeRoom reports whether there may be one more instance, after ending the one that has been unused for
// longest if need be. Each principal has limits of its own, so that none can end another's processes.
// The caller holds the lock.
func (p *perClient) makeRoom(caller *catalog.Caller) bool {
	var oldest string
	var longest time.Duration
	total, silent := 0, 0
	for key, inst := range p.instances {
		if inst.client.principal != caller.Principal.Name {
			continue
		}
		if total++; !inst.client.DetectsDisconnect {
			silent++
		}
		if unused := inst.unusedFor(); unused > longest {
			oldest, longest = key, unused
		}
	}
	limit := maxInstances
	if p.probe.MaxProcesses != nil {
		limit = p.probe.MaxProcesses()
	}
	if total < limit && (caller.Connection.DetectsDisconnect || silent < maxSilentClients) {
		return true
	}
	if longest > 0 {
		p.remove(oldest)
	}
	return longest > 0
}

func (p *perClient) allInstances() []*instance {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Values(p.instances))
}

// Listing is the owner's view: the probe's tools, with the state of the clients' own instances.
func (p *perClient) Listing() catalog.Listing {
	listing := p.probe.Listing()
	if p.needsClient() {
		listing.State = catalog.Idle
	}
	var running, failed catalog.Listing
	for _, inst := range p.allInstances() {
		switch own := inst.Listing(); own.State {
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
	inst := p.current(caller)
	if inst != p.probe {
		return inst.Listing()
	}
	listing := inst.Listing()
	// The command line has no connection id. It is where the owner looks, so it shows every client's failure, as the
	// console does. An agent is not told what another agent's process said.
	if caller.Connection.ID == "" && caller.Principal.IsOwner() && listing.State != catalog.Loading {
		listing = p.Listing()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	listing.SessionsEnded = p.firstSessionsEnded
	return listing
}

func (p *perClient) Retry() {
	for _, inst := range append(p.allInstances(), p.probe) {
		inst.Retry()
	}
}

func (p *perClient) Ready(ctx context.Context) error {
	if p.needsClient() {
		return nil
	}
	return p.probe.Ready(ctx)
}

func (p *perClient) ReadyFor(ctx context.Context, caller *catalog.Caller) error {
	if caller.Peer == nil && !p.needsClient() && p.current(caller) == p.probe {
		return p.Ready(ctx)
	}
	inst, err := p.instanceFor(caller)
	if err != nil {
		return err
	}
	live, err := inst.connect(ctx)
	if err == nil && caller.Peer == nil && caller.Connection.ID != "" {
		// The client has not declared its capabilities yet, so its first request should get a new session.
		inst.drainIfUnused(live)
	}
	return err
}

func (p *perClient) LoadFor(caller *catalog.Caller) {
	if p.needsClient() && p.current(caller) == p.probe {
		if inst, err := p.instanceFor(caller); err == nil {
			inst.startInBackground(keepRunning)
		}
	}
}

func (p *perClient) RootsChanged(caller *catalog.Caller) {
	if inst := p.current(caller); inst != p.probe {
		inst.rootsChanged()
	}
}

func (p *perClient) PromptsAndResources(caller *catalog.Caller) *catalog.PromptsAndResources {
	return p.current(caller).PromptsAndResources(caller)
}

func (p *perClient) RefreshPromptsAndResources(ctx context.Context, caller *catalog.Caller) {
	p.LoadFor(caller)
	if inst := p.current(caller); inst != p.probe || !p.needsClient() {
		inst.RefreshPromptsAndResources(ctx, caller)
	}
}

func (p *perClient) Request(ctx context.Context, method string, call *catalog.Call) (*catalog.Result, error) {
	inst, err := p.instanceFor(call.Caller)
	if err != nil {
		return nil, err
	}
	return inst.Request(ctx, method, call)
}

func (p *perClient) Watch(ctx context.Context, caller *catalog.Caller, uri string, updated func()) (stop func(), err error) {
	inst, err := p.instanceFor(caller)
	if err != nil {
		return func() {}, err
	}
	return inst.Watch(ctx, caller, uri, updated)
}

func (p *perClient) Close() error {
	p.probe.close() // this ends the context of each instance too
	for _, inst := range p.allInstances() {
		inst.Close()
	}
	return p.probe.Close()
}
