package results

import (
	"context"
	"sync"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

// Grace is how long an agent may be gone before its scripts end and its calls that await approval are withdrawn.
const Grace = 30 * time.Second

// watchEvery is how often a slow call looks whether anyone still wants it.
const watchEvery = 500 * time.Millisecond

// A presence knows which agents, and which calls, someone is attending or has attended within the Grace.
type presence struct {
	mu     sync.Mutex
	recent map[string]*attendance // by the id of the agent or call
}

type attendance struct {
	open   int
	ended  time.Time // when the latest connection or request ended
	expiry *time.Timer
}

func (p *presence) attend(id string) (leave func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.recent == nil {
		p.recent = map[string]*attendance{}
	}
	a := p.recent[id]
	if a == nil {
		a = &attendance{expiry: time.AfterFunc(Grace, func() { p.expire(id) })}
		p.recent[id] = a
	}
	a.open++
	return sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		a.open--
		a.ended = time.Now()
		a.expiry.Reset(Grace)
	})
}

func (p *presence) expire(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if a := p.recent[id]; a != nil && a.open == 0 && time.Since(a.ended) >= Grace {
		delete(p.recent, id)
	}
}

func (p *presence) has(id string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.recent[id] != nil
}

// Attend records that the agent is there until leave is called. A door calls it for each open connection or request.
//
// The command line does not, because all commands share one agent id. Each of its calls is attended
// only while a command waits for that call.
func (c *Calls) Attend(agent string) (leave func()) { return c.presence.attend(agent) }

// KeepWhile lets the agent's slow call outlast any silence of the agent, until its session ends.
func (c *Calls) KeepWhile(session context.Context, agent, id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if slow := c.uncollected[agent][id]; slow != nil {
		slow.keptWhile.Store(&session)
	}
}

func (c *Calls) isWanted(running *call) bool {
	session := running.keptWhile.Load()
	return session != nil && (*session).Err() == nil || c.presence.has(running.agent) || c.presence.has(running.id)
}

type abandonedKey struct{}

// WhenAbandoned calls end once the agent of the job that has this context has been gone for the Grace.
// A job that does not ask for this runs to its end, and its result is kept.
func WhenAbandoned(ctx context.Context, end func()) (stop func() bool) {
	abandoned, ok := ctx.Value(abandonedKey{}).(context.Context)
	if !ok {
		abandoned = context.Background()
	}
	return context.AfterFunc(abandoned, end)
}

// watch gives up on a call whenever nobody has attended it for the Grace. It goes on until the call
// has ended, since a call may ask for approval late, as when its server was slow to start.
func (c *Calls) watch(running *call, giveUp func()) (stop func() bool) {
	return time.AfterFunc(watchEvery, panics.Guard(func() {
		for {
			if !c.isWanted(running) {
				giveUp()
			}
			if await(c.Life, running.done, watchEvery) || c.Life.Err() != nil {
				return
			}
		}
	}, nil)).Stop
}

func withdrawnAsAbandoned() *failure.Error {
	return failure.New(failure.ApprovalExpired, "its agent was gone for %v before anyone decided, so the call was withdrawn and did not run", Grace).
		WithNext("Call it again, and keep waiting for it with read_result while the user decides.")
}
