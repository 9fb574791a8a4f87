package mcphttp

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/results"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
	"github.com/vantage-mcp/vantage-mcp/internal/system/postgres"
	"github.com/vantage-mcp/vantage-mcp/internal/system/replicas"
)

const (
	// holdTime is how long new calls wait for their principal's earlier ones to end, so that it can move. Then they run here.
	holdTime  = 2 * time.Second
	drainPoll = 20 * time.Millisecond
)

// belongings is what a principal takes along to its next home.
type belongings struct {
	Principal string                  `json:"principal"`
	Sessions  map[string]sessionSetup `json:"sessions"`
	Answers   []results.Uncollected   `json:"answers"`
}

// HandOverAll gives each principal of this replica to another, as soon as none of its calls runs.
// From lastCall on no new call starts here, and at the end of ctx it gives up.
func (d *Door) HandOverAll(ctx context.Context, lastCall time.Time) {
	for found := true; found && ctx.Err() == nil; { // one may have been handed to this replica meanwhile
		found = false
		var moving sync.WaitGroup
		for _, p := range d.Replica.all() {
			p.mu.Lock()
			if p.isHere() || p.adopted != nil {
				found = true
				moving.Go(panics.Guard(func() { d.handOver(ctx, p, lastCall) }, nil))
			}
			p.mu.Unlock()
		}
		moving.Wait()
	}
}

func (d *Door) handOver(ctx context.Context, p *principalState, lastCall time.Time) {
	for moved := false; !moved && pause(ctx, drainPoll); {
		switch {
		case time.Now().After(lastCall):
			moved = d.holdAndMove(ctx, p)
		case !d.Sessions.Calls.HasUnfinished(agentsOf(p.name)): // holding other calls would not bring a slow one to its end
			briefly, cancel := context.WithTimeout(ctx, holdTime)
			moved = d.holdAndMove(briefly, p)
			cancel()
		}
	}
}

// holdAndMove makes new calls wait, and moves the principal if its other calls end before ctx does.
func (d *Door) holdAndMove(ctx context.Context, p *principalState) (moved bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if stay := p.stay; stay != nil {
		stay.hold = make(chan struct{})
		defer func() {
			close(stay.hold)
			stay.hold = nil
		}()
	}
	for !d.isQuiet(p) {
		if p.stay != nil {
			p.stay.reconnectForwarders()
		}
		p.mu.Unlock()
		goOn := pause(ctx, drainPoll)
		if p.mu.Lock(); !goOn {
			return false
		}
	}
	if err := d.move(context.WithoutCancel(ctx), p); err != nil && !errors.Is(err, replicas.ErrNoHome) {
		slog.Warn("a principal's sessions could not be handed over", "principal", p.name, "error", err)
	}
	return true
}

// isQuiet reports whether nothing of the principal runs here. The caller holds its lock.
func (d *Door) isQuiet(p *principalState) bool {
	return (p.stay == nil || p.stay.running == 0) && !d.Sessions.Calls.HasUnfinished(agentsOf(p.name)) && !d.Replica.IsRunning(p.name)
}

// agentsOf returns what the ids of all the principal's agents start with.
func agentsOf(principal string) string { return catalog.Principal{Name: principal}.AgentID("") }

// move ends the principal's stay, whether or not another replica takes it. The caller holds its lock.
func (d *Door) move(ctx context.Context, p *principalState) error {
	ctx, cancel := context.WithTimeout(ctx, postgres.Patience)
	defer cancel()
	team := d.Replica
	taken := belongings{p.name, d.clients.setupsOf(p.name), d.Sessions.Calls.Export(agentsOf(p.name))}
	maps.Copy(taken.Sessions, p.adopted)
	successor, err := team.Set.Successor(ctx)
	if err == nil {
		_, err = team.adopt.Ask(ctx, successor, taken)
	}
	if err == nil {
		err = team.Set.HandOver(ctx, p.name, successor)
	}
	if err != nil {
		p.release(context.WithoutCancel(ctx)) //nolint:errcheck // giving up the lease releases it too
	}
	p.endStay()
	p.home, p.adopted = "", nil
	return err
}

// adopt takes in what a principal brings, just before the database names this replica as its home.
func (d *Door) adopt(_ context.Context, brought belongings) (struct{}, error) {
	p := d.Replica.find(brought.Principal)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.adopted = brought.Sessions
	d.Sessions.Calls.Import(brought.Answers)
	return struct{}{}, nil
}

// AwaitCalls returns when no request awaits an answer on this replica, or at the end of ctx. The forwarders that reach
// their home through this replica are asked to reconnect, so the replica must have stopped listening.
func (d *Door) AwaitCalls(ctx context.Context) {
	team := d.Replica
	for _, p := range team.all() {
		team.mu.Lock()
		hasForwarders := p.forwarders > 0
		team.mu.Unlock()
		if hasForwarders {
			panics.Go(func() { team.reconnect.AskAll(ctx, p.name) }, nil)
		}
	}
	// The first pause is for the requests on connections that were only just accepted.
	for pause(ctx, 10*drainPoll) && team.calls.Load() > 0 {
	}
}

func (team *Replica) reconnectForwarders(_ context.Context, principal string) (struct{}, error) {
	p := team.find(principal)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stay != nil {
		p.stay.reconnectForwarders()
	}
	return struct{}{}, nil
}

// reconnectForwarders ends each forwarder's connection once it has no call open. The forwarder loses nothing by that.
func (s *stay) reconnectForwarders() {
	s.askMakeWay()
	s.makeWay, s.askMakeWay = context.WithCancel(context.Background())
}
