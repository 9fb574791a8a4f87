package hub

import "github.com/vantage-mcp/vantage-mcp/internal/door/console"

// consoleTeam returns what the console needs to serve a team, or nil on one person's hub.
func (h *hub) consoleTeam() *console.Team {
	if h.Team == nil {
		return nil
	}
	return &console.Team{Replicas: h.Team.Replicas, SignIn: h.signIn, People: h.people, Logins: h.logins}
}
