package hub

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/door/mcphttp"
	"github.com/vantage-mcp/vantage-mcp/internal/door/teamweb"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/running"
	"github.com/vantage-mcp/vantage-mcp/internal/system/replicas"
)

// replica is the state that a hub has only as one of a team's.
type replica struct {
	counts   counts
	draining sync.Once
	// endCalls ends the calls, but not the hub, which can then still tell their agents.
	endCalls context.CancelCauseFunc
}

// prepareReplica makes the web server and the link, so that the other parts can mount their routes. Both stay closed.
func (h *hub) prepareReplica() (err error) {
	if h.Team == nil {
		return nil
	}
	collectLessOften()
	h.web = teamweb.New(teamweb.Options{Settings: h.Team.Settings, Ready: h.readiness, Metrics: h.writeMetrics, Answered: h.replica.counts.answers.Add})
	h.Team.Replicas, err = replicas.New(h.Team.DB, h.Team.Key)
	return err
}

// openReplica joins the other replicas and starts to serve. Leave must be called after the log is closed.
func (h *hub) openReplica(ctx context.Context) (leave func(), err error) {
	if h.Team == nil {
		return func() {}, nil
	}
	h.tools.Calls.Life, h.replica.endCalls = context.WithCancelCause(h.life)
	h.gate.MayRun, h.gate.OnEnd = h.checkLease, h.replica.counts.countCall
	h.confineSocket()
	h.web.Handle("/", h.http.Routes())
	if err := h.web.Listen(); err != nil {
		return func() {}, err
	}
	if err := h.Team.Replicas.Join(ctx, h.Team.Settings.Link); err != nil {
		h.web.Close()
		return func() {}, err
	}
	h.web.Serve()
	h.work.Go(h.forgetIdlePrincipals)
	h.work.Go(func() {
		<-h.life.Done()
		h.web.Close()
	})
	return h.Team.Replicas.Leave, nil
}

// checkLease refuses a call of a principal that may have moved to another replica, as it has if this one was paused for long.
func (h *hub) checkLease(caller *catalog.Caller) error {
	if err := h.Team.Replicas.CheckLease(); err != nil {
		return err
	}
	if valid := caller.Connection.TokenValid; valid != nil { // it has ended if the lease is a new one
		return context.Cause(valid)
	}
	return nil
}

func (h *hub) forgetIdlePrincipals() {
	for {
		select {
		case <-h.life.Done():
			return
		case <-time.After(min(time.Minute, max(tick, h.teamLimits().Idle.Duration))):
			h.http.ForgetIdle(h.life)
		}
	}
}

func (h *hub) teamLimits() config.TeamLimits { return h.settings.Load().Team.Limits.WithDefaults() }

func (h *hub) readiness() error {
	switch {
	case h.Team.Replicas.IsDraining():
		return errors.New("the replica is draining")
	case !h.Team.Replicas.ReachesDatabase():
		return errors.New("the database does not answer")
	case h.audit.Backlog().Trouble != nil:
		return errors.New("the audit log cannot be written")
	}
	return nil
}

// logHandler writes text for one person, and JSON for the operator of a team's hub.
func (h *hub) logHandler(to io.Writer, options *slog.HandlerOptions) slog.Handler {
	if h.Team == nil {
		return slog.NewTextHandler(to, options)
	}
	return slog.NewJSONHandler(to, options).WithAttrs([]slog.Attr{slog.String("replica", h.Team.DB.Replica)})
}

func (h *hub) doorReplica() *mcphttp.Replica {
	if h.Team == nil {
		return nil
	}
	return &mcphttp.Replica{
		URL: h.Team.Settings.Origin(), Set: h.Team.Replicas, Limits: h.teamLimits, Count: h.replica.counts.requests.Add,
		IsRunning: func(principal string) bool {
			return slices.ContainsFunc(h.gate.Running.List(), func(item running.Item) bool { return item.Caller.Principal.Name == principal })
		},
	}
}
