package vant

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

const (
	maxQueued = 256
	maxAgents = 10_000 // beyond this, the counts start afresh
)

// protection is Vant's limits on calls: the rate, the circuit breaker and the number in flight.
// It goes by the monotonic clock, so that setting the time back cannot shut an agent out.
type protection struct {
	settings Settings
	slots    chan struct{}
	queued   atomic.Int32

	mutex  sync.Mutex
	agents map[string]*agentLimits
}

// agentLimits counts one agent's calls, and its failures for each tool. So neither another agent nor
// an unreachable remote keeps anyone from their notes.
type agentLimits struct {
	rates    []rateLimit
	failures map[string][]time.Time
}

type rateLimit struct {
	*rate.Limiter
	period string
}

func newProtection(settings Settings) *protection {
	return &protection{settings: settings, slots: make(chan struct{}, settings.MaxConcurrent), agents: map[string]*agentLimits{}}
}

// limitsOf returns an agent's counts, without the failures that are too old. The caller holds the mutex.
func (p *protection) limitsOf(agent string) *agentLimits {
	a := p.agents[agent]
	if a == nil {
		if len(p.agents) >= maxAgents {
			clear(p.agents)
		}
		a = &agentLimits{failures: map[string][]time.Time{}}
		allow := func(calls int, period time.Duration, name string) {
			if calls > 0 {
				a.rates = append(a.rates, rateLimit{rate.NewLimiter(rate.Limit(float64(calls)/period.Seconds()), calls), name})
			}
		}
		allow(p.settings.PerSecond, time.Second, "second")
		allow(p.settings.PerMinute, time.Minute, "minute")
		allow(p.settings.PerHour, time.Hour, "hour")
		p.agents[agent] = a
	}
	for tool, times := range a.failures {
		a.failures[tool] = slices.DeleteFunc(times, func(at time.Time) bool { return time.Since(at) >= p.settings.BreakerWindow })
	}
	return a
}

func (p *protection) check(agent, tool string) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	a := p.limitsOf(agent)
	if len(a.failures[tool]) >= p.settings.BreakerThreshold {
		return failure.New(failure.SourceUnavailable, "Circuit open: too many failures. Wait and retry.")
	}
	// A refused call uses up nothing, or retrying against the hour's limit would empty the others too.
	for _, allowed := range a.rates {
		if allowed.Tokens() < 1 {
			return failure.New(failure.Busy, "Rate limit exceeded: max %d requests per %s", allowed.Burst(), allowed.period)
		}
	}
	for _, allowed := range a.rates {
		allowed.Allow()
	}
	return nil
}

// admit waits for a free slot. The caller passes the call's error to done.
func (p *protection) admit(ctx context.Context, agent, tool string) (done func(error), err error) {
	if err := p.check(agent, tool); err != nil {
		return nil, err
	}
	if !p.takeSlot(ctx) {
		return nil, failure.New(failure.Busy, "Server busy: max %d concurrent requests", p.settings.MaxConcurrent)
	}
	return func(err error) {
		<-p.slots
		// A caller's own mistake, or its leaving, is not a failure of the server.
		if ctx.Err() == nil && (failure.Is(err, failure.SourceUnavailable) || failure.Is(err, failure.OutcomeUnknown)) {
			p.mutex.Lock()
			defer p.mutex.Unlock()
			a := p.limitsOf(agent)
			a.failures[tool] = append(a.failures[tool], time.Now())
		}
	}, nil
}

func (p *protection) takeSlot(ctx context.Context) bool {
	defer p.queued.Add(-1)
	if int(p.queued.Add(1)) > maxQueued+cap(p.slots)-len(p.slots) {
		return false
	}
	timeout := time.NewTimer(p.settings.Timeout)
	defer timeout.Stop()
	select {
	case p.slots <- struct{}{}:
		return true
	case <-timeout.C:
	case <-ctx.Done():
	}
	return false
}

// report is the answer of vant_protection.
func (p *protection) report(agent string) map[string]any {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	failures := 0
	for _, times := range p.limitsOf(agent).failures {
		failures = max(failures, len(times))
	}
	return map[string]any{
		"activeRequests": len(p.slots), "maxConcurrent": p.settings.MaxConcurrent,
		"maxInputSize": p.settings.MaxInputBytes, "defaultTimeout": p.settings.Timeout.Milliseconds(),
		"circuit": map[string]any{
			"open": failures >= p.settings.BreakerThreshold, "failures": failures,
			"threshold": p.settings.BreakerThreshold, "windowMs": p.settings.BreakerWindow.Milliseconds(),
		},
	}
}
