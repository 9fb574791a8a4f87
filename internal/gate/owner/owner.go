// Package owner is what only the owner may do, whether from the command line or the console. On a team's hub,
// its people take the owner's place, each with the [Rights] of their roles.
//
// Each such action is a method of [Authenticated], which a caller gets only for the passphrase, for a session that began with it,
// or for a person whom a door has signed in.
// The one exception is opt-in: [Service.AskInClient].
package owner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/approval"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/identity"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

// A Service authenticates the owner, and holds what the owner's actions need. It runs in the hub.
type Service struct {
	Passphrase  *Passphrase
	Approvals   *approval.Queue
	Definitions *Definitions
	Projects    *Projects
	Tokens      Tokens
	People      *identity.Directory // nil for one person's hub
	Secrets     *secrets.Store
	Audit       *audit.Log
	Settings    func() *config.Config
	// Reload returns once the hub has applied the config and the secrets as they are on disk.
	Reload func() error

	accepting sync.Mutex // one invitation at a time
	lastEdit  atomic.Pointer[edit]
}

// Authenticated has the actions of someone who has proved who they are.
type Authenticated struct {
	Viewer
	service *Service
}

// As returns the actions of a viewer who has been verified, by this replica or by another.
func (s *Service) As(viewer Viewer) *Authenticated { return &Authenticated{viewer, s} }

// Rights returns what the viewer may see and decide now.
func (a *Authenticated) Rights() Rights { return a.RightsUnder(a.service.Settings()) }

// By is how the log names the viewer.
func (v Viewer) By() string { return cmp.Or(v.Name, approval.ByOwner) }

// Unlock checks the passphrase, and returns the owner's actions.
func (s *Service) Unlock(passphrase string) (*Authenticated, error) {
	if err := s.Passphrase.Check(passphrase); err != nil {
		return nil, err
	}
	return &Authenticated{service: s}, nil
}

// Waiting is what there is to decide on or to revoke. Seeing it takes no passphrase.
type Waiting struct {
	Pending []approval.Approval `json:"pending"`
	Grants  []approval.Grant    `json:"grants"`
	// Ended tells what became of the calls that waited last.
	Ended []approval.Ending `json:"ended,omitzero"`
}

// Waiting lists the calls that wait, and the grants without the definitions that they cover.
func (s *Service) Waiting() Waiting {
	waiting := Waiting{s.Approvals.Pending(), s.Approvals.Grants(), s.Approvals.Endings()}
	for i := range waiting.Grants {
		waiting.Grants[i].Identity, waiting.Grants[i].Definitions = "", nil
	}
	return waiting
}

// A Decision approves or denies one waiting call.
type Decision struct {
	Passphrase string `json:"passphrase"`
	ID         string `json:"id"`
	Approve    bool   `json:"approve"`
	approval.Terms
	Reason string `json:"reason,omitzero"`
	// WholeScript makes a denial end the script that made the call.
	WholeScript bool `json:"whole_script,omitzero"`
}

// Decide is [Authenticated.Decide] for a decision that carries the passphrase.
func (s *Service) Decide(decision Decision) (approval.Approval, error) {
	auth, err := s.Unlock(decision.Passphrase)
	if err != nil {
		return approval.Approval{}, err
	}
	return auth.Decide(decision)
}

// Endings lists what became of the calls that waited last, as far as the viewer may know of them.
func (a *Authenticated) Endings() []approval.Ending {
	rights := a.Rights()
	return slices.DeleteFunc(a.service.Approvals.Endings(), func(ending approval.Ending) bool { return !rights.Sees(ending.Principal, ending.Role) })
}

// Decide returns the call that was decided on. To a viewer who may not see a call, it does not exist.
func (a *Authenticated) Decide(decision Decision) (approval.Approval, error) {
	queue, rights := a.service.Approvals, a.Rights()
	switch asked := queue.BlockingApproval(decision.ID); {
	case asked.ID == "" || !rights.Sees(asked.Principal, asked.Role):
		return approval.Approval{}, approval.NotWaiting(a.Endings(), decision.ID)
	case decision.Approve && !rights.MayApprove(asked.Principal, asked.Role):
		return approval.Approval{}, errors.New("your role does not let you approve your own calls; send the link to this card to an approver")
	case decision.Approve:
		return queue.Approve(decision.ID, decision.Terms, a.By())
	case decision.WholeScript:
		return queue.DenyScript(decision.ID, decision.Reason, a.By())
	}
	return queue.Deny(decision.ID, decision.Reason, a.By())
}

// A Revocation ends one grant.
type Revocation struct {
	Passphrase string `json:"passphrase"`
	ID         string `json:"id"`
}

// Revoke is [Authenticated.Revoke] for a request that carries the passphrase.
func (s *Service) Revoke(revocation Revocation) error {
	auth, err := s.Unlock(revocation.Passphrase)
	if err != nil {
		return err
	}
	return auth.Revoke(revocation.ID)
}

// Grants lists the grants that the viewer may see.
func (a *Authenticated) Grants() []approval.Grant {
	rights := a.Rights()
	return slices.DeleteFunc(a.service.Approvals.Grants(), func(grant approval.Grant) bool { return !rights.Sees(grant.Principal, grant.Role) })
}

// Revoke ends a grant.
func (a *Authenticated) Revoke(id string) error {
	if !a.IsAdmin() && !slices.ContainsFunc(a.Grants(), func(grant approval.Grant) bool { return grant.ID == id }) {
		return fmt.Errorf("no grant has the id %q; it may have ended", id)
	}
	return a.service.Approvals.Revoke(id, a.By())
}

// Token returns the bearer token. If it rotates, the old one is refused by the time that Token returns.
func (a *Authenticated) Token(rotate bool) (string, error) {
	token, err := a.service.Secrets.Token(rotate)
	if err == nil && rotate {
		a.service.Audit.WriteLater(audit.Record{Event: audit.Configured, Tool: "token rotated", By: "owner"})
		a.service.Reload() //nolint:errcheck // a broken config does not keep the old token alive
	}
	return token, err
}
