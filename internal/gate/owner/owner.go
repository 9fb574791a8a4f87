// Package owner is what only the owner may do, whether from the command line or the console.
//
// Each such action is a method of [Authenticated], which a caller gets only for the passphrase, or for a session that began with it.
// The one exception is opt-in: [Service.AskInClient].
package owner

import (
	"sync"
	"sync/atomic"

	"github.com/vantage-mcp/vantage-mcp/internal/gate/approval"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

// A Service authenticates the owner, and holds what the owner's actions need. It runs in the hub.
type Service struct {
	Passphrase  *Passphrase
	Approvals   *approval.Queue
	Definitions *Definitions
	Projects    *Projects
	Tokens      *Tokens
	Secrets     *secrets.Store
	Audit       *audit.Log
	// Reload returns once the hub has applied the config and the secrets as they are on disk.
	Reload func() error

	accepting sync.Mutex // one invitation at a time
	lastEdit  atomic.Pointer[edit]
}

// Authenticated has the actions of someone who has proved to be the owner.
type Authenticated struct{ service *Service }

// Unlock checks the passphrase, and returns the owner's actions.
func (s *Service) Unlock(passphrase string) (*Authenticated, error) {
	if err := s.Passphrase.Check(passphrase); err != nil {
		return nil, err
	}
	return &Authenticated{s}, nil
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

// Decide returns the call that was decided on.
func (a *Authenticated) Decide(decision Decision) (approval.Approval, error) {
	if decision.Approve {
		return a.service.Approvals.Approve(decision.ID, decision.Terms)
	}
	if decision.WholeScript {
		return a.service.Approvals.DenyScript(decision.ID, decision.Reason)
	}
	return a.service.Approvals.Deny(decision.ID, decision.Reason)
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

// Revoke ends a grant.
func (a *Authenticated) Revoke(id string) error { return a.service.Approvals.Revoke(id) }

// Token returns the bearer token. If it rotates, the old one is refused by the time that Token returns.
func (a *Authenticated) Token(rotate bool) (string, error) {
	token, err := a.service.Secrets.Token(rotate)
	if err == nil && rotate {
		a.service.Audit.WriteLater(audit.Record{Event: audit.Configured, Tool: "token rotated", By: "owner"})
		a.service.Reload() //nolint:errcheck // a broken config does not keep the old token alive
	}
	return token, err
}
