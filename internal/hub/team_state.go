package hub

import (
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// OpenLog returns the team's audit log or, if there is no team, the one in the home's files.
func (t *Team) OpenLog(dir home.Dir, redact func(string) string) *audit.Log {
	if t == nil {
		return audit.Open(dir, redact)
	}
	return audit.OpenDatabase(t.DB, dir, redact)
}

// shareState moves a replica's grants and accepted definitions from its home to the database.
func (h *hub) shareState() error {
	if h.Team == nil {
		return nil
	}
	h.secrets.RevisionKey = h.Team.Key.Derive("secret revisions")
	if err := h.gate.Approvals.Share(h.life, h.Team.DB, h.Team.Replicas); err != nil {
		return err
	}
	return h.owner.Definitions.Share(h.life, h.Team.DB)
}

// maintainLog needs the settings to be loaded.
func (h *hub) maintainLog() {
	h.audit.Maintain(h.life, func() time.Duration {
		if team := h.settings.Load().Team; team != nil {
			return team.KeepLog.Duration
		}
		return 0
	})
}
