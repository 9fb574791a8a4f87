// Package approval holds the calls that wait for the owner, and the grants that spare a call the wait.
package approval

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

const (
	maxPending      = 100
	maxPendingBytes = 512 << 20
)

// An Approval is a call that waits for the owner.
type Approval struct {
	ID         string           `json:"id"`
	Tool       string           `json:"tool"`
	Category   catalog.Category `json:"category"`
	Agent      string           `json:"agent"`
	Client     string           `json:"client,omitzero"`
	Folder     string           `json:"folder,omitzero"`
	Arguments  jsontext.Value   `json:"arguments"`
	Attachment string           `json:"attachment,omitzero"`
	Script     string           `json:"script,omitzero"`
	Expires    time.Time        `json:"expires"`
	// Parent is the id by which the agent knows the script that made the call.
	Parent string `json:"parent,omitzero"`
	// Behind counts the same script's later calls of the tool. Each is shown once those before it are decided.
	Behind int `json:"behind,omitzero"`
	// Source and Summary are of the tool as this agent's own process lists it.
	Source  string `json:"source"`
	Summary string `json:"summary,omitzero"`
}

type pending struct {
	Approval
	entry   *catalog.Entry
	call    *catalog.Call
	verdict chan verdict
}

type verdict struct {
	by  string
	err error
	// forOwner becomes the Why of the call's Ending.
	forOwner string
}

// Queue is the queue of calls that wait for the owner, with the owner's grants. It lives in
// memory, so after a restart nothing that was pending runs. It does not check who is deciding: see package owner.
type Queue struct {
	// OnWait, if set, runs beside each call that waits. Its context ends with the wait.
	OnWait func(ctx context.Context, approval Approval, source string, caller *catalog.Caller)

	catalog *catalog.Catalog
	audit   *audit.Log
	recheck Recheck
	// starts has a channel, by its id, for each approved call whose approver waits to hear that it runs.
	starts sync.Map

	mu      sync.Mutex
	queue   []*pending
	endings []Ending
	grants  grants
	changes chan struct{}
}

// A Recheck returns the tool of a waiting call as it is now, or the reason why no approval could run the call any more.
type Recheck func(*catalog.Entry, *catalog.Call) (*catalog.Entry, error)

// NewQueue returns an empty queue, with the grants that are stored in the home.
func NewQueue(dir home.Dir, tools *catalog.Catalog, log *audit.Log, recheck Recheck) *Queue {
	queue := &Queue{catalog: tools, audit: log, recheck: recheck, grants: loadGrants(dir), changes: make(chan struct{})}
	tools.Observe(queue.lapseChanged)
	return queue
}

// NextChange returns a channel that is closed when the queue or the grants next change.
func (a *Queue) NextChange() <-chan struct{} {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.changes
}

func (a *Queue) changed() {
	close(a.changes)
	a.changes = make(chan struct{})
}

type parentKey struct{}

// WithParent returns a context for the calls that are made on behalf of the call with that id, as a script's are.
func WithParent(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, parentKey{}, id)
}

// BlockingApproval returns an approval that the call, or one within it, waits for. Its ID is empty if there is none.
func (a *Queue) BlockingApproval(id string) Approval {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, p := range a.queue {
		if p.ID == id || p.Parent == id {
			return p.Approval
		}
	}
	return Approval{}
}

// Await returns what allowed the call. A verdict is given by whoever takes it off the queue, so exactly once.
func (a *Queue) Await(ctx context.Context, record audit.Record, entry *catalog.Entry, call *catalog.Call, ttl time.Duration) (by string, err error) {
	p := &pending{entry: entry, call: call, verdict: make(chan verdict, 1), Approval: Approval{
		ID: record.ID, Tool: entry.Public, Category: call.Category, Arguments: call.Arguments, Attachment: call.Attachment,
		Source: entry.Source.Info.Name, Summary: entry.Summary(), Agent: call.Caller.Agent, Client: call.Caller.Client, Folder: call.Caller.Folder,
		Expires: time.Now().Add(ttl).Round(0), // by the wall clock too, as timers stand still while the machine sleeps
	}}
	if call.Caller.Script != nil {
		p.Parent, _ = ctx.Value(parentKey{}).(string)
		p.Script = call.Caller.Script.Code
	}
	if by, err := a.enqueue(p); by != "" || err != nil {
		return by, err
	}
	record.Event = audit.Asked
	a.audit.WriteLater(record)
	if a.OnWait != nil {
		waiting, end := context.WithCancel(ctx)
		defer end()
		panics.Go(func() { a.OnWait(waiting, p.Approval, p.Source, call.Caller) }, func(error) {}) // the call still waits in the console
	}

	expiry := time.NewTimer(ttl)
	defer expiry.Stop()
	for {
		changed := a.catalog.NextChange() // a change of the settings counts as one
		a.locked(func() { a.dropIfObsolete(p) })
		select {
		case given := <-p.verdict:
			return given.by, given.err
		case <-changed:
			continue
		case <-expiry.C:
			a.locked(func() { a.settle(p, p.expired()) })
		case <-ctx.Done():
			a.locked(func() { a.settle(p, p.cancelled(context.Cause(ctx))) })
		}
		given := <-p.verdict
		return given.by, given.err
	}
}

func (a *Queue) locked(work func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	work()
}

func (p *pending) expired() verdict {
	return verdict{
		err: failure.New(failure.ApprovalExpired, "the owner did not decide on %s in time, so it did not run", p.Tool).
			WithNext("Ask the user to be ready to approve it, then call it again."),
		forOwner: "This call expired before you decided, so it did not run.",
	}
}

func (p *pending) cancelled(cause error) verdict {
	if failure.Is(cause, failure.OutcomeUnknown) { // here it is known
		return verdict{
			err:      failure.New(failure.ApprovalExpired, "the hub stopped before the owner decided on %s, so it did not run", p.Tool).WithNext("Call it again."),
			forOwner: "The hub stopped, so this call did not run.",
		}
	}
	return verdict{err: cause, forOwner: "The agent withdrew this call or left, so it did not run."}
}

func (a *Queue) enqueue(p *pending) (by string, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if grant := a.grants.covering(p.entry, p.call); grant != nil {
		return "grant " + grant.ID, nil
	}
	size := len(p.Arguments)
	for _, other := range a.queue {
		size += len(other.Arguments)
	}
	longer := slices.Concat(a.queue, []*pending{p})
	if len(shown(longer)) > maxPending || size > maxPendingBytes {
		return "", failure.New(failure.Busy, "%d calls already wait for the owner, and no more can", len(a.queue)).
			WithNext("Ask the user to decide on them with `vantage-mcp approvals`, then try again.")
	}
	a.queue = longer
	a.changed()
	return "", nil
}

func (a *Queue) settle(p *pending, given verdict) {
	if at := slices.Index(a.queue, p); at >= 0 {
		a.queue = slices.Delete(a.queue, at, at+1)
		a.endings = append(a.endings[max(0, len(a.endings)+1-maxEndings):], Ending{p.ID, p.Parent, p.Tool, given.forOwner})
		p.verdict <- given
		a.changed()
	}
}

// Pending lists the calls that are before the owner, the oldest first.
func (a *Queue) Pending() []Approval {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.expire()
	return shown(a.queue)
}

// shown leaves out the calls that wait their turn, so that a script which gathers writes asks one question at a time.
func shown(queue []*pending) []Approval {
	approvals, first := []Approval{}, map[[2]string]int{}
	for _, p := range queue {
		if script := p.call.Caller.Script; script != nil {
			line := [2]string{script.ID, p.Tool}
			if at, ok := first[line]; ok {
				approvals[at].Behind++
				continue
			}
			first[line] = len(approvals)
		}
		approvals = append(approvals, p.Approval)
	}
	return approvals
}

func (a *Queue) expire() {
	for _, p := range slices.Clone(a.queue) {
		if time.Now().After(p.Expires) {
			a.settle(p, p.expired())
		}
	}
}

// dropIfObsolete ends the wait of a call that no approval could run any more. The caller holds a.mu.
func (a *Queue) dropIfObsolete(p *pending) {
	switch _, err := a.recheck(p.entry, p.call); {
	case failure.Is(err, failure.DeniedByPolicy):
		a.settle(p, verdict{err: err, forOwner: "Your policy now denies this call, so it did not run."})
	case err != nil:
		a.settle(p, verdict{err: err, forOwner: "The tool was changed or removed while this call waited, so it did not run."})
	}
}
