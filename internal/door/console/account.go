package console

import (
	"cmp"
	"errors"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
)

// These routes show a person of a team what is their own. None of them takes the name of a person.

func (c *Console) showClients(r request) (any, error) {
	return c.Team.People.Clients(r.Context(), r.auth.Name)
}

func (c *Console) endClient(r request) (any, error) {
	id, err := bodyOf[string](r)
	if err != nil {
		return nil, err
	}
	found, err := c.Team.People.EndSignIn(r.Context(), r.auth.Name, id)
	if err != nil || !found {
		return nil, cmp.Or(err, errors.New("that client is no longer signed in"))
	}
	c.Owner.Audit.WriteLater(audit.Record{Event: audit.Revoked, Tool: "the sign-in of a client", Principal: r.auth.Name, By: r.auth.By()})
	return nil, nil
}

func (r request) principal() catalog.Principal {
	return catalog.Principal{Name: r.auth.Name, Role: r.auth.Role}
}

func (c *Console) showLogins(r request) (any, error) {
	return c.Team.Logins.List(r.Context(), c.Tools.Settings(), r.principal())
}

func (c *Console) endLogin(r request) (any, error) {
	source, err := bodyOf[string](r)
	if err != nil {
		return nil, err
	}
	return nil, c.Team.Logins.SignOut(r.Context(), c.Tools.Settings(), r.principal(), source)
}
