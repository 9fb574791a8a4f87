package mcphttp

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/system/replicas"
)

const (
	// homePatience is how long a request waits for a home that does not take it. A dead one's lease lapses within it.
	homePatience = 2 * replicas.LeaseTime
	homeRetry    = 250 * time.Millisecond
)

// A Replica is what the door needs to be one of several, and what it knows of the team's principals.
//
// Sessions, waiting calls and results are in the memory of one replica, the principal's home. [Door.atHome] serves a
// request if this is the home, and otherwise forwards it there.
type Replica struct {
	// URL is the address of the team's hub.
	URL    string
	Set    *replicas.Set
	Limits func() config.TeamLimits
	// IsRunning reports whether a call of the principal is in the gate.
	IsRunning func(principal string) bool
	// Count is told of each request that is forwarded, lost on the way, or refused by a limit.
	Count func(event string)

	adopt     *replicas.Question[belongings, struct{}]
	reconnect *replicas.Question[string, struct{}]
	// calls counts the requests that a drain waits for, whichever replica serves them.
	calls atomic.Int64

	mu         sync.Mutex
	principals map[string]*principalState
}

// joinReplicas lets the other replicas forward requests to this door, and hand principals over to it.
func (d *Door) joinReplicas() {
	team := d.Replica
	team.principals = map[string]*principalState{}
	d.clients.limit = func() int { return team.Limits().Sessions }
	team.adopt = replicas.NewQuestion(team.Set, "adopt", d.adopt)
	team.reconnect = replicas.NewQuestion(team.Set, "reconnect", team.reconnectForwarders)
	team.Set.Handle(forwardedPrefix+"/", http.StripPrefix(forwardedPrefix, d.routes))
}

// atHome has a request served by its principal's home, which on one person's hub is always here.
func (d *Door) atHome(w http.ResponseWriter, r request, from bearer, serve func(bearer)) {
	team := d.Replica
	if team == nil {
		serve(from)
		return
	}
	p, closed, err := team.open(from.principal.Name, r)
	if err != nil {
		team.refuseAsBusy(w, r, time.Second, err)
		return
	}
	defer closed()
	var giveUp time.Time
	for tries := 0; ; tries++ {
		home, leave, err := p.enter(r)
		if leave != nil {
			defer leave()
		}
		switch forwarded, expired := replicas.CameByLink(r.Request); {
		case err != nil:
			refuseAsUnavailable(w, r, err)
			return
		case leave != nil && !expired:
			team.serveHere(w, r, p, from, serve)
			return
		case forwarded: // a request is forwarded only once
			p.forgetHome(home)
			replicas.Decline(w)
			return
		}
		if err = d.forward(w, r, home); err == nil {
			return
		}
		if p.forgetHome(home); tries == 0 {
			giveUp = time.Now().Add(homePatience)
		} else if !pause(r.Context(), homeRetry) || time.Now().After(giveUp) {
			refuseAsUnavailable(w, r, err)
			return
		}
	}
}

func (team *Replica) serveHere(w http.ResponseWriter, r request, p *principalState, from bearer, serve func(bearer)) {
	if wait, err := p.takeRate(r.count()); err != nil {
		team.refuseAsBusy(w, r, wait, err)
		return
	}
	from, stay := p.narrow(from)
	serve(from)
	if cause := context.Cause(stay); cause != nil && r.awaitsAnswer() {
		answerAsLost(w, r, cause)
	}
}

// refuseAsUnavailable answers a request with which no replica has done anything.
func refuseAsUnavailable(w http.ResponseWriter, r request, cause error) {
	if r.Context().Err() != nil {
		return
	}
	reason := "the hub's database does not answer"
	switch {
	case errors.Is(cause, replicas.ErrNoHome):
		reason = "no replica of the hub takes calls just now"
	case errors.Is(cause, replicas.ErrNotTaken):
		reason = "the replica of the hub that serves you cannot be reached"
		slog.Warn("a principal's home cannot be reached; check team.link and the firewall", "error", cause)
	}
	w.Header().Set("Retry-After", "5")
	w.Header().Set(catalog.NotTakenHeader, reason)
	answerWith(w, http.StatusServiceUnavailable, r.message.Fail(failure.New(failure.SourceUnavailable, "nothing was done, because %s", reason).
		WithNext("Try again in a few seconds. If it goes on, tell the hub's operator.")))
}

// pause reports whether the time passed before ctx ended.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}
