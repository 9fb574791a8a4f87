package hub

import (
	"context"
	"log/slog"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/door/sourcelogin"
	"github.com/vantage-mcp/vantage-mcp/internal/source/mcpserver"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/brain"
	"github.com/vantage-mcp/vantage-mcp/internal/source/oauth"
	"github.com/vantage-mcp/vantage-mcp/internal/source/openapi"
	"github.com/vantage-mcp/vantage-mcp/internal/system/child"
	"github.com/vantage-mcp/vantage-mcp/internal/system/postgres"
	"github.com/vantage-mcp/vantage-mcp/internal/system/teamkey"
)

// maxMemoryTurn is how long a replica waits for another's push to memory's remote before it tries its own.
const maxMemoryTurn = 15 * time.Second

// Logins returns the team's upstream logins. The key must be loaded.
func (t *Team) Logins(life context.Context) (*oauth.TeamLogins, error) {
	logins := &oauth.TeamLogins{DB: t.DB, Key: t.Key, Life: life, URL: t.Settings.Origin()}
	return logins, logins.Load(life)
}

// wireTeamSources prepares what the sources of a team's hub need, before any of them exists.
func (h *hub) wireTeamSources() (err error) {
	if h.Team == nil {
		return nil
	}
	// The variables that begin with PG can hold the database's address and password too.
	if err := child.Withhold(teamkey.Variable, "VANTAGE_DATABASE_URL", "PG"); err != nil {
		return err
	}
	if h.logins, err = h.Team.Logins(h.life); err != nil {
		return err
	}
	h.work.Go(func() { h.logins.Follow(h.applyLogins) })
	pages := sourcelogin.Pages{SignIn: h.signIn, Logins: h.logins, Settings: h.settings.Load, Target: h.loginTarget, Audit: h.audit}
	for pattern, handler := range pages.Routes() {
		h.web.Handle(pattern, handler)
	}
	return nil
}

// applyLogins makes a source anew if its shared login has changed, and has every session look at its tools again.
func (h *hub) applyLogins() {
	h.reloader.mu.Lock()
	defer h.reloader.mu.Unlock()
	if settings := h.settings.Load(); settings != nil && h.life.Err() == nil {
		h.applySources(settings)
	}
}

func (h *hub) loginTarget(ctx context.Context, settings *config.Config, name string) (oauth.Client, oauth.Resource, error) {
	options := h.sourceOptions(settings, nil)
	if api, isAPI := settings.APIs[name]; isAPI {
		return openapi.LoginTarget(ctx, name, api, options)
	}
	return mcpserver.LoginTarget(name, settings.Servers[name], options)
}

// teamMemory is nil for one person's hub.
func (h *hub) teamMemory() *brain.Team {
	if h.Team == nil {
		return nil
	}
	return &brain.Team{TakeTurn: h.takeMemoryTurn}
}

// takeMemoryTurn queues for a lock that ends with its transaction, and so with a replica that dies.
func (h *hub) takeMemoryTurn(ctx context.Context) (release func()) {
	waiting, cancel := context.WithTimeout(ctx, maxMemoryTurn)
	defer cancel()
	tx, err := h.Team.DB.Begin(waiting)
	if err != nil {
		return func() {}
	}
	if _, err := tx.Exec(waiting, `SELECT pg_advisory_xact_lock(hashtext('vantage-mcp memory'))`); err != nil {
		slog.Warn("a write to memory goes ahead without its turn", "error", err)
	}
	return func() {
		brief, cancel := context.WithTimeout(context.Background(), postgres.Patience)
		defer cancel()
		_ = tx.Rollback(brief) // a failure closes the connection, which frees the lock too
	}
}
