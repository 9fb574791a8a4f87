package console

import (
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
)

// tokensView has the named tokens, and the roles that a new one can have.
type tokensView struct {
	Tokens  []owner.Token `json:"tokens"`
	Roles   []roleView    `json:"roles"`
	Problem string        `json:"problem,omitzero"`
}

type roleView struct {
	Name    string        `json:"name"`
	Preset  config.Preset `json:"preset"`
	Sources []string      `json:"sources,omitzero"` // absent if it has them all
}

func (c *Console) tokens(settings *config.Config) (view tokensView) {
	var err error
	if view.Tokens, err = c.Owner.Tokens.List(); err != nil {
		view.Problem = err.Error()
	}
	view.Roles = viewRoles(settings)
	return view
}

func viewRoles(settings *config.Config) (views []roleView) {
	for _, name := range settings.RoleNames() {
		access := settings.AccessOf(name)
		views = append(views, roleView{name, access.Preset, access.Sources})
	}
	return views
}

func (c *Console) showTokens(request) (any, error) { return c.tokens(c.Tools.Settings()), nil }

func (c *Console) addToken(auth *owner.Authenticated, request owner.TokenRequest) (any, error) {
	defer c.Tools.Catalog.Changed() // so that every open page is drawn anew
	return auth.AddToken(request, c.Tools.Settings())
}

func (c *Console) revokeToken(auth *owner.Authenticated, name string) (any, error) {
	defer c.Tools.Catalog.Changed()
	return nil, auth.RevokeToken(name)
}
