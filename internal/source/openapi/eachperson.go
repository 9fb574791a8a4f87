package openapi

import (
	"context"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
)

// eachPerson is an API with login = "each" on a team's hub. Everybody has the same tools, and a state of their own.
type eachPerson struct{ *API }

// Source returns the API as the hub lists it.
func (a *API) Source() catalog.Source {
	if a.settings.Login == config.EachLogin {
		return eachPerson{a}
	}
	return a
}

func (e eachPerson) ListingFor(caller *catalog.Caller) catalog.Listing {
	listing := e.Listing()
	if account := e.oauthClient().Of(caller.Principal); listing.State == catalog.Running && account.Revision() == "" {
		listing.State, listing.Problem, listing.Next = catalog.NeedsLogin, account.LoginNeeded("").Error(), account.Advice()
	}
	return listing
}

func (e eachPerson) ReadyFor(ctx context.Context, _ *catalog.Caller) error { return e.Ready(ctx) }
func (e eachPerson) LoadFor(*catalog.Caller)                               {}
func (e eachPerson) RootsChanged(*catalog.Caller)                          {}
