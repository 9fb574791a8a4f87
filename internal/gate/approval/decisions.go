package approval

import (
	"errors"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
)

const shortestPrefix = 4

// ByOwner is how the log names the owner as the one who decided. A person of a team is named by their own name.
const ByOwner = "owner"

// subject names the one who decided, at the start of a sentence in the console. Only the owner is sure to be its reader.
func subject(by string) string {
	if by == ByOwner {
		return "You"
	}
	return by
}

func matchesID(given, id, parent string) bool {
	return len(given) >= shortestPrefix && (strings.HasPrefix(id, strings.ToLower(given)) || parent == given)
}

// Pick returns the calls whose id is or starts with the given one, or whose script has it.
func Pick(approvals []Approval, id string) []Approval {
	return slices.DeleteFunc(slices.Clone(approvals), func(approval Approval) bool { return !matchesID(id, approval.ID, approval.Parent) })
}

// decide runs action, under the lock, on the call with that id. It fails if the call no longer waits.
func (q *Queue) decide(id string, action func(*pending) error) (Approval, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.expire()
	if at := slices.IndexFunc(q.waiting, func(p *pending) bool { return p.ID == id }); at >= 0 {
		p := q.waiting[at]
		if q.dropIfObsolete(p); slices.Contains(q.waiting, p) {
			return p.Approval, action(p)
		}
	}
	return Approval{}, NotWaiting(q.endings, id)
}

// Approve lets a call run. The terms may also give a grant, which releases the other waiting calls that it covers.
// It returns once the call has started, or fails with why it has not.
func (q *Queue) Approve(id string, terms Terms, by string) (Approval, error) {
	started := make(chan error, 1)
	var granted *Grant
	approval, err := q.decide(id, func(p *pending) (err error) {
		if terms.Grants() {
			if granted, err = q.grant(p, terms, by); err != nil {
				return err
			}
		}
		q.starts.Store(id, started)
		q.settle(p, outcome{by: by, forOwner: subject(by) + " approved this call."})
		return nil
	})
	if err != nil {
		return Approval{}, err
	}
	approval.Granted = granted
	return approval, q.awaitStart(id, by, started)
}

// grant adds a grant for a waiting call, and releases the other waiting calls that it covers. It returns a copy.
func (q *Queue) grant(p *pending, terms Terms, by string) (*Grant, error) {
	grant, err := q.newGrant(p, terms, by)
	if err == nil {
		err = q.grants.add(grant)
	}
	if err != nil {
		return nil, err
	}
	record := audit.ForCall(grant.ID, p.call.Caller)
	record.Event, record.Tool, record.By, record.Reason = audit.Granted, grant.Covers, by+", for "+string(grant.Span), grant.Reach()
	q.audit.WriteLater(record)
	for _, other := range slices.Clone(q.waiting) {
		if r := q.requestFor(other.entry, other.call); other != p && grant.covers(r) && q.doubtAbout(other) == nil {
			grant.use(r)
			q.settle(other, outcome{by: "grant " + grant.ID, forOwner: "A grant for " + grant.Covers + " approved this call."})
		}
	}
	return new(*grant), nil
}

// ApproveInClient lets a call run once, because the user approved it in the agent's own client.
func (q *Queue) ApproveInClient(id string) error {
	_, err := q.decide(id, func(p *pending) error {
		q.settle(p, outcome{by: "owner, in the client", forOwner: "You approved this call in its client."})
		return nil
	})
	return err
}

// Deny refuses a call. The agent is told the reason, if there is one.
func (q *Queue) Deny(id, reason, by string) (Approval, error) {
	return q.decide(id, func(p *pending) error {
		q.settle(p, outcome{by: by, err: denial("this call of "+p.Tool, reason, by), forOwner: subject(by) + " denied this call."})
		return nil
	})
}

// DenyScript refuses a call and ends the script that made it, with all its other waiting calls.
func (q *Queue) DenyScript(id, reason, by string) (Approval, error) {
	return q.decide(id, func(p *pending) error {
		script := p.call.Caller.Script
		if script == nil {
			return errors.New("this call is not part of a script; deny it by itself")
		}
		what := "this script at its call of " + p.Tool
		script.Root().End(denial(what, reason, by)) // first, or the script could catch the denial and go on
		for _, other := range slices.Clone(q.waiting) {
			if its := other.call.Caller.Script; its != nil && its.Root() == script.Root() {
				q.settle(other, outcome{by: by, err: denial(what, reason, by), forOwner: subject(by) + " denied this call and stopped its script."})
			}
		}
		return nil
	})
}

func denial(what, reason, by string) error {
	if by == ByOwner {
		by = "the owner"
	}
	refusal := failure.New(failure.DeniedByOwner, "%s denied %s", by, what).
		WithNext("Do not repeat this call. Follow their reason if there is one; otherwise ask the user what they want instead.")
	if reason != "" {
		refusal.Message += ": " + reason
	}
	return refusal
}

// Withdraw takes a call back for its agent, and reports whether it was still waiting.
func (q *Queue) Withdraw(id string) bool {
	_, err := q.decide(id, func(p *pending) error {
		q.settle(p, p.cancelled(failure.New(failure.ApprovalExpired, "the call of %s was cancelled, so it did not run", p.Tool)))
		return nil
	})
	return err == nil
}

// DropPrincipal ends the grants and the waiting calls of a token that was revoked, so that a later token of that name inherits nothing.
func (q *Queue) DropPrincipal(name string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, p := range slices.Clone(q.waiting) {
		if p.Principal == name {
			q.settle(p, outcome{err: failure.New(failure.ApprovalExpired, "its access was revoked, so the call of %s did not run", p.Tool)})
		}
	}
	q.endings = slices.DeleteFunc(q.endings, func(ending Ending) bool { return ending.Principal == name })
	q.grants.drop(name, func(*Grant) bool { return true })
	q.changed()
}
