// Package owner is what only the owner may do, whether from the command line or the console.
//
// All of it is a method of [Seat], and a seat is had only for the passphrase, or for a session that began with it.
// The one exception is opt-in: [Desk.AskInClient].
package owner

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/vantage-mcp/vantage-mcp/internal/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
	"github.com/vantage-mcp/vantage-mcp/internal/secrets"
)

// A Desk is where the owner decides. It runs in the hub.
type Desk struct {
	Passphrase  *Passphrase
	Approvals   *gate.Approvals
	Definitions *Definitions
	Secrets     *secrets.Store
	Audit       *audit.Log
	// Reload returns once the hub has applied the config and the secrets as they are on disk.
	Reload func() error

	accepting sync.Mutex // one invitation at a time
	lastEdit  atomic.Pointer[edit]
}

// A Seat is the desk, for someone who has proved to be the owner.
type Seat struct{ desk *Desk }

// Unlock gives a seat for the passphrase.
func (d *Desk) Unlock(passphrase string) (*Seat, error) {
	if err := d.Passphrase.Check(passphrase); err != nil {
		return nil, err
	}
	return &Seat{d}, nil
}

// Waiting is what there is to decide on or to revoke. Seeing it takes no passphrase.
type Waiting struct {
	Pending []gate.Approval `json:"pending"`
	Grants  []gate.Grant    `json:"grants"`
	// Ended tells what became of the calls that waited last.
	Ended []gate.Ending `json:"ended,omitzero"`
}

// Waiting lists the calls that wait, and the grants without the definitions that they cover.
func (d *Desk) Waiting() Waiting {
	waiting := Waiting{d.Approvals.Pending(), d.Approvals.Grants(), d.Approvals.Endings()}
	for i := range waiting.Grants {
		waiting.Grants[i].Identity, waiting.Grants[i].Definitions = "", nil
	}
	return waiting
}

// A Decision approves or denies one waiting call.
type Decision struct {
	Passphrase  string    `json:"passphrase"`
	ID          string    `json:"id"`
	Approve     bool      `json:"approve"`
	Span        gate.Span `json:"span,omitzero"`
	WholeSource bool      `json:"whole_source,omitzero"`
	Reason      string    `json:"reason,omitzero"`
	// WholeScript makes a denial end the script that made the call.
	WholeScript bool `json:"whole_script,omitzero"`
}

// Decide is [Seat.Decide] for a decision that carries the passphrase.
func (d *Desk) Decide(decision Decision) (gate.Approval, error) {
	seat, err := d.Unlock(decision.Passphrase)
	if err != nil {
		return gate.Approval{}, err
	}
	return seat.Decide(decision)
}

// Decide returns the call that was decided on.
func (s *Seat) Decide(decision Decision) (gate.Approval, error) {
	if decision.Approve {
		return s.desk.Approvals.Approve(decision.ID, cmp.Or(decision.Span, gate.Once), decision.WholeSource)
	}
	if decision.WholeScript {
		return s.desk.Approvals.DenyScript(decision.ID, decision.Reason)
	}
	return s.desk.Approvals.Deny(decision.ID, decision.Reason)
}

// A Revocation ends one grant.
type Revocation struct {
	Passphrase string `json:"passphrase"`
	ID         string `json:"id"`
}

// Revoke is [Seat.Revoke] for a request that carries the passphrase.
func (d *Desk) Revoke(revocation Revocation) error {
	seat, err := d.Unlock(revocation.Passphrase)
	if err != nil {
		return err
	}
	return seat.Revoke(revocation.ID)
}

// Revoke ends a grant.
func (s *Seat) Revoke(id string) error { return s.desk.Approvals.Revoke(id) }

// Token returns the bearer token. If it rotates, the old one is refused by the time that Token returns.
func (s *Seat) Token(rotate bool) (string, error) {
	token, err := s.desk.Secrets.Token(rotate)
	if err == nil && rotate {
		s.desk.Audit.Note(audit.Record{Event: audit.Configured, Tool: "token rotated", By: "owner"})
		s.desk.Reload() //nolint:errcheck // a broken config does not keep the old token alive
	}
	return token, err
}
