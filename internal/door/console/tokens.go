package console

import (
	"maps"
	"slices"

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
	for _, name := range slices.Sorted(maps.Keys(settings.Roles)) {
		access := settings.AccessOf(name)
		view.Roles = append(view.Roles, roleView{name, access.Preset, access.Sources})
	}
	return view
}

func (c *Console) addToken(auth *owner.Authenticated, request owner.TokenRequest) (any, error) {
	defer c.Tools.Catalog.Changed() // so that every open page is drawn anew
	return auth.AddToken(request, c.Tools.Settings())
}

func (c *Console) revokeToken(auth *owner.Authenticated, name string) (any, error) {
	defer c.Tools.Catalog.Changed()
	return nil, auth.RevokeToken(name)
}
