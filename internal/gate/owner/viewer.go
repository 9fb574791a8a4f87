package owner

import (
	"errors"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
)

// A Viewer is who has signed in. The zero value is the owner of one person's hub, who may see and do everything.
type Viewer struct {
	// Name is that of a person on a team's hub.
	Name string `json:"name"`
	// Role is the one under which their own agents call, and Roles are all that they hold. Both are in lower case.
	Role  string   `json:"role"`
	Roles []string `json:"roles"`
}

// Rights say what a viewer may see and decide under one version of the config. Every page and action goes by them.
// A call, and whatever comes of it, is known here by the principal and the role that made it.
type Rights struct {
	Viewer
	// Oversees lists the roles that name one of the viewer's as approvers.
	Oversees []string
	settings *config.Config
}

// ErrNotAdmin refuses a person what only admins may see or do.
var ErrNotAdmin = errors.New("only an admin of this hub may see or do that")

// RightsUnder returns the viewer's rights under a config.
func (v Viewer) RightsUnder(settings *config.Config) Rights {
	rights := Rights{Viewer: v, settings: settings}
	for _, role := range settings.RoleNames() {
		if slices.ContainsFunc(settings.AccessOf(role).Approvers, v.holds) {
			rights.Oversees = append(rights.Oversees, role)
		}
	}
	return rights
}

func (v Viewer) holds(role string) bool { return slices.Contains(v.Roles, role) }

// IsOwner reports whether the viewer is the owner of one person's hub.
func (v Viewer) IsOwner() bool { return v.Name == "" }

// IsAdmin reports whether the viewer sees everything, and manages tokens and people.
func (v Viewer) IsAdmin() bool { return v.IsOwner() || v.holds(config.AdminRole) }

// Sees reports whether the viewer may know of a call, its record and its grant. Whoever sees one may also
// deny, cancel or revoke it, because that lets nothing run.
func (r Rights) Sees(principal, role string) bool {
	return r.IsAdmin() || principal == r.Name || slices.Contains(r.Oversees, strings.ToLower(role))
}

// Callers is Sees for a search of the log.
func (r Rights) Callers() *audit.Callers {
	if r.IsAdmin() {
		return nil
	}
	return &audit.Callers{Principals: []string{r.Name}, Roles: r.Oversees}
}

// MayApprove reports whether the viewer may let a call run, and give a grant for it. For their own calls only
// "self" counts, whichever other roles they hold. A bot is never a viewer, so its calls always go to people.
func (r Rights) MayApprove(principal, role string) bool {
	if principal == r.Name && !r.IsOwner() {
		// Their role may have changed since the call was made.
		return r.settings.AccessOf(role).ApprovesOwn() && r.settings.AccessOf(r.Role).ApprovesOwn()
	}
	return r.Sees(principal, role)
}

// IsExpectedToApprove reports whether a principal's calls are the viewer's to look after. An admin may approve anyone's,
// but is not expected to where the role has other approvers.
func (r Rights) IsExpectedToApprove(of catalog.Principal) bool {
	if !r.MayApprove(of.Name, of.Role) {
		return false
	}
	hasOthers := slices.ContainsFunc(r.settings.AccessOf(of.Role).Approvers, func(role string) bool { return role != config.Self || of.IsPerson() })
	return of.Name == r.Name || slices.Contains(r.Oversees, strings.ToLower(of.Role)) || !hasOthers
}

// WhoApproves says in words who may approve a principal's calls on a team's hub.
func WhoApproves(settings *config.Config, principal catalog.Principal) string {
	var who []string
	other := "someone"
	switch {
	case principal.IsPerson() && settings.AccessOf(principal.Role).ApprovesOwn():
		who = append(who, principal.Name)
	case principal.IsPerson():
		other = "someone else"
	}
	roles := slices.DeleteFunc(slices.Clone(settings.AccessOf(principal.Role).Approvers), func(role string) bool { return role == config.Self || role == config.AdminRole })
	return strings.Join(append(who, other+" with the role "+strings.Join(append(roles, config.AdminRole), " or ")), ", or ")
}
