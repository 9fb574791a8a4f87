package hub

import (
	"net/http"

	"github.com/vantage-mcp/vantage-mcp/internal/door/signin"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/identity"
	"github.com/vantage-mcp/vantage-mcp/internal/system/network"
	"github.com/vantage-mcp/vantage-mcp/internal/system/webclient"
)

// wireSignIn gives a replica the team's people and named tokens, in place of the tokens of its own home.
func (h *hub) wireSignIn() {
	if h.Team == nil {
		return
	}
	address := h.Team.Settings.Origin()
	currentNetwork := func() network.Network { return h.network.With(h.settings.Load().Network) }
	h.people = identity.New(identity.Options{
		DB: h.Team.DB, Key: h.Team.Key, Settings: h.settings.Load, Forget: h.gate.Approvals.DropPrincipal,
		Provider: &identity.Provider{
			Settings: h.settings.Load, Expand: h.secrets.Expand, Callback: address + signin.CallbackPath,
			Client: func() *http.Client { return webclient.New(webclient.Options{Network: currentNetwork()}) },
		},
	})
	h.owner.Tokens, h.owner.People = h.people, h.people
	h.work.Go(func() { h.people.Run(h.life) })
	h.signIn = signin.New(signin.Options{URL: address, People: h.people, Audit: h.audit, Network: currentNetwork})
	for pattern, handler := range h.signIn.Routes() {
		h.web.Handle(pattern, handler)
	}
}
