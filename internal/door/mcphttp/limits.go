package mcphttp

import (
	"bytes"
	"context"
	"math"
	"net"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/time/rate"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

func overLimit(what string, limit int, key string) error {
	return failure.New(failure.Busy, "nothing was done, because the hub allows each person or bot %d %s", limit, what).
		WithNext("Wait a moment and try again. The hub's operator can raise team.limits.%s.", key)
}

// open counts a request until closed is called, unless its principal has too many open on this replica.
func (team *Replica) open(name string, r request) (p *principalState, closed func(), err error) {
	limits := team.Limits()
	team.mu.Lock()
	defer team.mu.Unlock()
	p = team.stateOf(name)
	count := &p.requests
	switch {
	case r.isStream() || r.isBridge():
		if count = &p.streams; p.streams >= limits.Sessions {
			return nil, nil, overLimit("open streams", limits.Sessions, "sessions")
		}
	case p.requests >= limits.OpenRequests && r.startsWork(), p.requests >= 2*limits.OpenRequests:
		// The second half is for cancellations and for answers to a server's questions, which let other requests end.
		// A request that has not been read yet may be one of those.
		return nil, nil, overLimit("requests at a time", limits.OpenRequests, "open_requests")
	}
	change := func(by int) {
		if *count += by; r.isBridge() {
			p.forwarders += by
		}
		if !r.isStream() {
			team.calls.Add(int64(by))
		}
	}
	change(1)
	return p, func() {
		team.mu.Lock()
		defer team.mu.Unlock()
		change(-1)
		p.lastUsed = time.Now()
	}, nil
}

// readWithinLimit reads a request, or refuses it. On a team's hub the request counts as open while its body arrives, so that
// no principal can make the replica hold any number of bodies.
func (d *Door) readWithinLimit(w http.ResponseWriter, plain *http.Request, from bearer) (r request, isRead bool) {
	if team, unread := d.Replica, (request{Request: plain}); team != nil && plain.Method == http.MethodPost {
		_, closed, err := team.open(from.principal.Name, unread)
		if err != nil {
			team.refuseAsBusy(w, unread, time.Second, err)
			return unread, false
		}
		defer closed()
	}
	r, err := readRequest(w, plain)
	if err != nil {
		refuse(w, r.message, err)
	}
	return r, err == nil
}

// perMinute lets a whole minute's requests come at once.
func perMinute(requests int) (rate.Limit, int) { return rate.Limit(requests) / 60, requests }

// takeRate counts requests against the principal's rate, or says how long it is until they would be taken.
// Only the home counts, so the limit is the same however many replicas there are.
func (p *principalState) takeRate(requests int) (wait time.Duration, err error) {
	limit := p.team.Limits().RequestsPerMinute
	perSecond, burst := perMinute(limit)
	if p.rate.Burst() != burst {
		p.rate.SetLimit(perSecond)
		p.rate.SetBurst(burst)
	}
	if p.rate.AllowN(time.Now(), requests) {
		return 0, nil
	}
	seconds := (float64(requests) - p.rate.Tokens()) / float64(perSecond)
	return time.Duration(seconds * float64(time.Second)), overLimit("requests a minute", limit, "requests_per_minute")
}

func (team *Replica) refuseAsBusy(w http.ResponseWriter, r request, wait time.Duration, cause error) {
	team.Count("limited")
	w.Header().Set("Retry-After", strconv.Itoa(max(1, int(math.Ceil(wait.Seconds())))))
	writeMessage(w, http.StatusTooManyRequests, r.message.Fail(cause))
}

// A pacedConn holds a forwarder to its principal's rate. It has no status to refuse a message with, so it reads more slowly.
type pacedConn struct {
	net.Conn
	life context.Context
	rate *rate.Limiter
}

func (c pacedConn) Read(buffer []byte) (int, error) {
	read, err := c.Conn.Read(buffer)
	for range bytes.Count(buffer[:read], []byte("\n")) {
		if err := c.rate.Wait(c.life); err != nil {
			return 0, err
		}
	}
	return read, err
}
