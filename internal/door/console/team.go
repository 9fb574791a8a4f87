package console

import (
	"errors"
	"net/http"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/door/signin"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/identity"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
	"github.com/vantage-mcp/vantage-mcp/internal/source/oauth"
	"github.com/vantage-mcp/vantage-mcp/internal/system/replicas"
)

const maxPeople = 50

// Team is what the console stands on when it serves a team.
type Team struct {
	Replicas *replicas.Set
	SignIn   *signin.Server
	People   *identity.Directory
	Logins   *oauth.TeamLogins
}

// viewerOf returns the person whom a browser is signed in as.
func (t *Team) viewerOf(r *http.Request) (owner.Viewer, error) {
	access, err := t.SignIn.Person(r)
	// A viewer without a name would be the owner.
	if errors.Is(err, identity.ErrRefused) || err == nil && !access.Principal.IsPerson() {
		return owner.Viewer{}, owner.ErrSignedOut
	}
	viewer := owner.Viewer{Name: access.Principal.Name, Role: strings.ToLower(access.Principal.Role)}
	for _, role := range access.Roles {
		viewer.Roles = append(viewer.Roles, strings.ToLower(role))
	}
	return viewer, err
}

// A viewerView tells the page whom it serves.
type viewerView struct {
	owner.Viewer
	IsAdmin  bool     `json:"is_admin"`
	Oversees []string `json:"oversees"`
	// Approvers says who approves the viewer's own calls.
	Approvers string `json:"approvers"`
}

func (c *Console) viewViewer(rights owner.Rights) *viewerView {
	return &viewerView{rights.Viewer, rights.IsAdmin(), rights.Oversees, owner.WhoApproves(c.Tools.Settings(), catalog.Principal{Name: rights.Name, Role: rights.Role})}
}

func (c *Console) showPeople(r request) (any, error) {
	people, err := c.Team.People.People(r.Context(), strings.TrimSpace(r.FormValue("query")), maxPeople+1)
	return map[string]any{"people": people[:min(len(people), maxPeople)], "has_more": len(people) > maxPeople}, err
}

func revokePerson(auth *owner.Authenticated, name string) (any, error) {
	if strings.EqualFold(name, auth.Name) {
		return nil, errors.New("you could not let yourself in again, so another admin must revoke your access")
	}
	return nil, auth.RevokePerson(name)
}

func readmitPerson(auth *owner.Authenticated, name string) (any, error) {
	return nil, auth.Readmit(name)
}
