package hub

import (
	"context"
	"errors"
	"io"
	"log/slog"

	"github.com/vantage-mcp/vantage-mcp/internal/door/mcphttp"
	"github.com/vantage-mcp/vantage-mcp/internal/door/teamweb"
	"github.com/vantage-mcp/vantage-mcp/internal/system/replicas"
)

// prepareReplica makes the web server and the link, so that the other parts can mount their routes. Both stay closed.
func (h *hub) prepareReplica() (err error) {
	if h.Team == nil {
		return nil
	}
	h.web = teamweb.New(teamweb.Options{Settings: h.Team.Settings, Ready: h.readiness, Metrics: func(io.Writer) {}, Answered: func(int) {}})
	h.Team.Replicas, err = replicas.New(h.Team.DB, h.Team.Key)
	return err
}

// openReplica joins the other replicas and starts to serve. Leave must be called after the log is closed.
func (h *hub) openReplica(ctx context.Context) (leave func(), err error) {
	if h.Team == nil {
		return func() {}, nil
	}
	h.web.Handle("/", h.http.Routes())
	if err := h.web.Listen(); err != nil {
		return func() {}, err
	}
	if err := h.Team.Replicas.Join(ctx, h.Team.Settings.Link); err != nil {
		h.web.Close()
		return func() {}, err
	}
	h.web.Serve()
	h.work.Go(func() {
		<-h.life.Done()
		h.web.Close()
	})
	return h.Team.Replicas.Leave, nil
}

func (h *hub) readiness() error {
	switch {
	case h.Team.Replicas.IsDraining():
		return errors.New("the replica is draining")
	case !h.Team.Replicas.ReachesDatabase():
		return errors.New("the database does not answer")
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
	return &mcphttp.Replica{URL: h.Team.Settings.Origin()}
}
