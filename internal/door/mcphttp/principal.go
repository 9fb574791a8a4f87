package mcphttp

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/system/postgres"
)

// A principalState is what one replica keeps for one principal.
type principalState struct {
	team *Replica
	name string
	rate *rate.Limiter

	// Guarded by the team's mutex. They count the requests that are open on this replica, whichever serves them.
	requests, streams, forwarders int
	lastUsed                      time.Time

	// mu is held while the home is looked up or changed, so that requests wait for the outcome.
	mu sync.Mutex
	// home is the id of the home replica, or empty if the database must be asked.
	home string
	// stay lasts for as long as this replica is the home. It is nil before that.
	stay *stay
	// adopted holds the sessions that an earlier home handed over and that have not been used since, by id.
	adopted map[string]sessionSetup
}

// A stay is the time for which a principal has this replica as its home. Its end ends the principal's sessions and calls.
type stay struct {
	context.Context
	end context.CancelCauseFunc
	id  string
	// narrowed has, for the lifetime of each token in use, one that also ends with the stay.
	narrowed map[context.Context]context.Context
	// running counts the requests that must end before the principal can move.
	running int
	// hold is set while new calls wait for the principal to move, and is closed when they may go on.
	hold chan struct{}
	// makeWay ends when the forwarders that are connected are to reconnect.
	makeWay    context.Context
	askMakeWay context.CancelFunc
}

// isHere reports whether this replica is the home. The caller holds the lock.
func (p *principalState) isHere() bool { return p.stay != nil && p.stay.Err() == nil }

// enter returns the principal's home. If that is this replica, the principal does not move until leave is called.
func (p *principalState) enter(r request) (home string, leave func(), err error) {
	deadline := time.Now().Add(postgres.Patience)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isHere() && p.stay.hold != nil && r.startsWork() {
		hold := p.stay.hold
		p.mu.Unlock()
		select {
		case <-hold:
		case <-r.Context().Done():
		}
		p.mu.Lock()
		deadline = time.Now().Add(postgres.Patience)
	}
	if p.home == "" || p.home == p.team.Set.ID && !p.isHere() {
		ctx, cancel := context.WithDeadline(context.WithoutCancel(r.Context()), deadline)
		defer cancel()
		if err := p.findHome(ctx); err != nil {
			return "", nil, err
		}
	}
	switch stay := p.stay; {
	case p.home != p.team.Set.ID:
		return p.home, nil, nil
	case r.isStream():
		return p.home, func() {}, nil
	default:
		stay.running++
		return p.home, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			stay.running--
		}, nil
	}
}

// findHome asks the database. The caller holds the lock.
func (p *principalState) findHome(ctx context.Context) (err error) {
	term := p.team.Set.Term() // taken first, since the answer holds only for this term
	switch p.home, err = p.team.Set.HomeOf(ctx, p.name); {
	case err != nil:
		return err
	case p.home != p.team.Set.ID:
		p.endStay()
	case !p.isHere():
		begun := &stay{id: catalog.NewID(), narrowed: map[context.Context]context.Context{}}
		begun.Context, begun.end = context.WithCancelCause(term)
		begun.makeWay, begun.askMakeWay = context.WithCancel(context.Background())
		p.stay = begun
	}
	return nil
}

// endStay ends all that the principal has here. The caller holds the lock.
func (p *principalState) endStay() {
	if p.stay != nil {
		p.stay.end(failure.New(failure.OutcomeUnknown, "another replica of the hub took over during the call").
			WithNext("Check whether the call took effect before you repeat it."))
	}
}

// forgetHome has the next request ask the database, unless that has happened since home was found.
func (p *principalState) forgetHome(home string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.home == home {
		p.home = ""
	}
}

// narrow returns the bearer of a request that has entered here. What it opens ends with the token or with the stay.
func (p *principalState) narrow(from bearer) (bearer, context.Context) {
	p.mu.Lock()
	defer p.mu.Unlock()
	stay, token := p.stay, from.valid
	if stay.narrowed[token] == nil {
		both, end := context.WithCancelCause(stay)
		stop := context.AfterFunc(token, func() { end(context.Cause(token)) })
		context.AfterFunc(both, func() {
			stop()
			p.mu.Lock()
			defer p.mu.Unlock()
			delete(stay.narrowed, token)
		})
		stay.narrowed[token] = both
	}
	from.valid, from.stay = stay.narrowed[token], stay.id
	return from, stay
}

// stateOf returns the state of a principal, and makes it if need be. The caller holds the team's lock.
func (team *Replica) stateOf(name string) *principalState {
	if team.principals[name] == nil {
		team.principals[name] = &principalState{team: team, name: name, rate: rate.NewLimiter(perMinute(team.Limits().RequestsPerMinute))}
	}
	team.principals[name].lastUsed = time.Now()
	return team.principals[name]
}

// find is stateOf for a caller that does not hold the lock.
func (team *Replica) find(name string) *principalState {
	team.mu.Lock()
	defer team.mu.Unlock()
	return team.stateOf(name)
}

func (team *Replica) all() []*principalState {
	team.mu.Lock()
	defer team.mu.Unlock()
	return slices.Collect(maps.Values(team.principals))
}

// ForgetIdle lets go of all that is kept for the principals who have had no request open for the time in the limits.
func (d *Door) ForgetIdle(ctx context.Context) {
	team := d.Replica
	isIdle := func(p *principalState) bool {
		return p.requests+p.streams == 0 && time.Since(p.lastUsed) > team.Limits().Idle.Duration
	}
	for _, p := range team.all() {
		p.mu.Lock()
		team.mu.Lock()
		idle := isIdle(p)
		team.mu.Unlock()
		if idle && d.isQuiet(p) && p.release(ctx) == nil {
			team.mu.Lock()
			if isIdle(p) {
				delete(team.principals, p.name)
			}
			team.mu.Unlock()
		}
		p.mu.Unlock()
	}
}

// release leaves the principal without a home, if that is here. The caller holds the lock.
func (p *principalState) release(ctx context.Context) error {
	if p.stay == nil && p.adopted == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, postgres.Patience)
	defer cancel()
	p.endStay()
	p.home, p.adopted = "", nil
	return p.team.Set.Release(ctx, p.name)
}

// Load says how much a replica has to do.
type Load struct{ Principals, Sessions, Requests, Streams int }

// Load counts the principals that this replica remembers, the clients that it serves, and what is open on it.
func (d *Door) Load() Load {
	team := d.Replica
	team.mu.Lock()
	defer team.mu.Unlock()
	load := Load{Principals: len(team.principals), Sessions: d.clients.count()}
	for _, p := range team.principals {
		load.Requests, load.Streams = load.Requests+p.requests, load.Streams+p.streams
	}
	return load
}
