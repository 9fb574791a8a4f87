package hub

import (
	"context"
	"log/slog"
	"net"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/system/lifetime"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

const (
	// noticeTime is the least time for which a draining replica still serves, so that a balancer can see that it is not ready.
	noticeTime = 2 * time.Second
	// handOverTime is for the principals whose calls had to be ended.
	handOverTime = 5 * time.Second
)

// stop ends one person's hub at once, and a replica when it has drained. It returns how long that may take.
func (h *hub) stop(reason string) time.Duration {
	if h.Team == nil {
		h.lifetime.Stop(reason)
		return 0
	}
	h.replica.draining.Do(func() {
		panics.Go(func() {
			defer h.lifetime.Stop(reason)
			h.drain()
		}, nil)
	})
	return h.settings.Load().Team.DrainTime() + handOverTime
}

// drain hands this replica's principals to the others, and waits for the calls that pass through it.
func (h *hub) drain() {
	began, bound := time.Now(), h.settings.Load().Team.DrainTime()
	slog.Info("the replica is draining", "at_most", bound.String())
	ctx, cancel := context.WithTimeout(h.life, bound+handOverTime)
	defer cancel()
	defer time.AfterFunc(bound, func() {
		slog.Warn("the time to drain is over, so the calls that still run or wait are ended")
		h.replica.endCalls(failure.New(failure.OutcomeUnknown, "the hub was restarted during the call").
			WithNext("Check whether it took effect before you repeat it. A call that still awaited approval did not run."))
	}).Stop()

	h.web.BeginDrain()
	h.Team.Replicas.BeginDrain(ctx)
	lastCall := began.Add(bound - bound/6)
	h.http.HandOverAll(ctx, lastCall)
	time.Sleep(noticeTime - time.Since(began))
	h.web.StopListening()
	h.http.AwaitCalls(ctx)
	h.http.HandOverAll(ctx, lastCall) // a replica that drains too may have handed some over meanwhile
}

// serveForwarder serves a forwarder that came by HTTP. When makeWay ends, the forwarder is told what it is told when a
// newer hub takes over: once it has no call open, it connects again and sends what was not begun.
func (h *hub) serveForwarder(makeWay context.Context, conn net.Conn, proved catalog.Caller) {
	h.work.Add(1)
	defer h.work.Done()
	server := *h.socket
	if h.Team != nil {
		life, end := context.WithCancel(h.life)
		defer end()
		server.Life, server.Lifetime = life, lifetime.New()
		defer context.AfterFunc(makeWay, func() {
			server.Lifetime.MakeWay()
			select {
			case <-server.Lifetime.Over:
				end()
			case <-life.Done():
			}
		})()
	}
	server.Serve(conn, proved)
}
