package approval

import (
	"errors"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
)

const shortestPrefix = 4

func isMeantBy(given, id, parent string) bool {
	return len(given) >= shortestPrefix && (strings.HasPrefix(id, strings.ToLower(given)) || parent == given)
}

// Pick returns the calls whose id is or starts with the given one, or whose script has it.
func Pick(approvals []Approval, id string) []Approval {
	return slices.DeleteFunc(slices.Clone(approvals), func(approval Approval) bool { return !isMeantBy(id, approval.ID, approval.Parent) })
}

func (a *Queue) find(id string) (*pending, error) {
	a.expire()
	if at := slices.IndexFunc(a.queue, func(p *pending) bool { return p.ID == id }); at >= 0 {
		p := a.queue[at]
		if a.dropIfObsolete(p); slices.Contains(a.queue, p) {
			return p, nil
		}
	}
	return nil, NotWaiting(a.endings, id)
}

// Approve lets a call run. With a span other than Once it also grants the tool, or its whole source,
// which releases the other waiting calls that the grant covers. It returns once the call has started, or fails with why it has not.
func (a *Queue) Approve(id string, span Span, wholeSource bool) (Approval, error) {
	started := make(chan error, 1)
	approval, err := a.approve(id, span, wholeSource, started)
	if err != nil {
		return Approval{}, err
	}
	return approval, a.awaitStart(id, started)
}

func (a *Queue) approve(id string, span Span, wholeSource bool, started chan error) (Approval, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	p, err := a.find(id)
	if err != nil {
		return Approval{}, err
	}
	if span != Once || wholeSource {
		grant, err := a.grants.add(p, span, wholeSource)
		if err != nil {
			return Approval{}, err
		}
		a.audit.WriteLater(audit.Record{Event: audit.Granted, ID: grant.ID, Tool: grant.Covers, By: "owner, for " + string(span)})
		for _, other := range slices.Clone(a.queue) {
			if other != p && grant.covers(other.entry, other.call) {
				a.settle(other, verdict{by: "grant " + grant.ID, forOwner: "Your grant for " + grant.Covers + " approved this call."})
			}
		}
	}
	a.starts.Store(id, started)
	a.settle(p, verdict{by: "owner", forOwner: "You approved this call."})
	return p.Approval, nil
}

// ApproveInClient lets a call run once, for an answer that its own client brought.
func (a *Queue) ApproveInClient(id string) error {
	_, err := a.decide(id, func(*pending) verdict {
		return verdict{by: "owner, in the client", forOwner: "You approved this call in its client."}
	})
	return err
}

// Deny refuses a call. The agent is told the reason, if there is one.
func (a *Queue) Deny(id, reason string) (Approval, error) {
	return a.decide(id, func(p *pending) verdict {
		return verdict{err: deniedByOwner("this call of "+p.Tool, reason), forOwner: "You denied this call."}
	})
}

// DenyScript refuses a call and ends the script that made it, with all its other waiting calls.
func (a *Queue) DenyScript(id, reason string) (Approval, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	p, err := a.find(id)
	if err != nil {
		return Approval{}, err
	}
	script := p.call.Caller.Script
	if script == nil {
		return Approval{}, errors.New("this call is not part of a script; deny it by itself")
	}
	what := "this script at its call of " + p.Tool
	script.End(deniedByOwner(what, reason)) // first, or the script could catch the denial and go on
	for _, other := range slices.Clone(a.queue) {
		if other.call.Caller.Script == script {
			a.settle(other, verdict{err: deniedByOwner(what, reason), forOwner: "You denied this call and stopped its script."})
		}
	}
	return p.Approval, nil
}

func deniedByOwner(what, reason string) error {
	refusal := failure.New(failure.DeniedByOwner, "the owner denied %s", what).
		WithNext("Do not repeat this call. Follow the owner's reason if there is one; otherwise ask the user what they want instead.")
	if reason != "" {
		refusal.Message += ": " + reason
	}
	return refusal
}

// Withdraw takes a call back for its agent, and reports whether it was still waiting.
func (a *Queue) Withdraw(id string) bool {
	_, err := a.decide(id, func(p *pending) verdict {
		return p.cancelled(failure.New(failure.ApprovalExpired, "the call of %s was cancelled, so it did not run", p.Tool))
	})
	return err == nil
}

func (a *Queue) decide(id string, verdictOn func(*pending) verdict) (Approval, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	p, err := a.find(id)
	if err != nil {
		return Approval{}, err
	}
	a.settle(p, verdictOn(p))
	return p.Approval, nil
}
