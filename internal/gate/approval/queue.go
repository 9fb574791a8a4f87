// Package approval holds the calls that wait for the owner, and the grants that spare a call the wait.
package approval

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/policy"
	"github.com/vantage-mcp/vantage-mcp/internal/system/deadline"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

// These limits are for each principal, so that none can use up another's.
const (
	maxPending      = 100
	maxPendingBytes = 512 << 20
)

// An Approval is a call that waits for the owner.
type Approval struct {
	ID       string           `json:"id"`
	Tool     string           `json:"tool"`
	Category catalog.Category `json:"category"`
	audit.Origin
	Arguments  jsontext.Value `json:"arguments"`
	Attachment string         `json:"attachment,omitzero"`
	Script     string         `json:"script,omitzero"`
	Expires    time.Time      `json:"expires"`
	// RelatedScripts are the other saved scripts that a grant to this one would trust: those that called it, and those that they or it call.
	RelatedScripts []catalog.SavedScript `json:"related_scripts,omitzero"`
	// Parent is the id by which the agent knows the script that made the call.
	Parent string `json:"parent,omitzero"`
	// Behind counts the same script's later calls of the tool. Each is shown once those before it are decided.
	Behind int `json:"behind,omitzero"`
	// Source and Summary are of the tool as this agent's own process lists it.
	Source  string `json:"source"`
	Summary string `json:"summary,omitzero"`
	// SourceKey is the catalog's key for the source.
	SourceKey string `json:"-"`
	// Offer is the narrow grant to propose. If there is none, Unnarrowed says why, as a clause.
	Offer      *Offer `json:"offer,omitzero"`
	Unnarrowed string `json:"unnarrowed,omitzero"`
	// Warning is a sentence on what the arguments may not show.
	Warning string `json:"warning,omitzero"`
	// Spans are those for which the call can be granted.
	Spans []Span `json:"spans"`
	// ScriptChanged is set if the call waits although an earlier version of its saved script had a grant for it.
	ScriptChanged bool `json:"script_changed,omitzero"`
	// Granted is set only in the answer to an approval that gave a grant.
	Granted *Grant `json:"granted,omitzero"`
}

// Link returns the address of the call's card in the console at an address.
func (a Approval) Link(console string) string {
	return console + "/#approvals?call=" + url.QueryEscape(a.ID)
}

// A pending is an Approval with what the queue needs to decide and end it.
type pending struct {
	Approval
	entry   *catalog.Entry
	call    *catalog.Call
	expiry  deadline.Deadline
	outcome chan outcome
	// scriptLimit is set if a saved script made the call.
	scriptLimit *ScriptLimit
}

// An outcome is how the wait of a call ended.
type outcome struct {
	by  string // what allowed the call, or who denied it
	err error  // why it may not run
	// forOwner becomes the Why of the call's Ending.
	forOwner string
}

// Queue is the queue of calls that wait for the owner, with the owner's grants. It lives in
// memory, so after a restart nothing that was pending runs. It does not check who is deciding: see package owner.
type Queue struct {
	// OnWait, if set, runs beside each call that waits. Its context ends with the wait.
	OnWait func(ctx context.Context, approval Approval, source string, caller *catalog.Caller)
	// ApprovesOwn, if set, reports whether a caller's role lets its people approve their own calls.
	ApprovesOwn func(*catalog.Caller) bool
	// BeyondAuthor, if set, returns the saved script behind a call whose author could not make the call unasked, or nil.
	BeyondAuthor func(*catalog.Entry, *catalog.Call) *catalog.Script

	catalog *catalog.Catalog
	audit   *audit.Log
	recheck Recheck
	// starts has a channel, by its id, for each approved call whose approver waits to hear that it runs.
	starts sync.Map
	trails trails

	mu      sync.Mutex
	waiting []*pending
	endings []Ending
	grants  grantStore
	changes chan struct{}
}

// A Recheck returns the tool of a waiting call as it is now with the verdict on the call, or the reason why no approval could run the call any more.
type Recheck func(*catalog.Entry, *catalog.Call) (*catalog.Entry, policy.Verdict, error)

// NewQueue returns an empty queue, with the grants that are stored in the home.
func NewQueue(dir home.Dir, tools *catalog.Catalog, log *audit.Log, recheck Recheck) *Queue {
	queue := &Queue{catalog: tools, audit: log, recheck: recheck, grants: loadGrants(dir), changes: make(chan struct{})}
	tools.Observe(queue.lapseChanged)
	return queue
}

// NextChange returns a channel that is closed when the queue or the grants next change.
func (q *Queue) NextChange() <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.changes
}

func (q *Queue) changed() {
	close(q.changes)
	q.changes = make(chan struct{})
}

type parentKey struct{}

// WithParent returns a context for the calls that are made on behalf of the call with that id, as a script's are.
func WithParent(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, parentKey{}, id)
}

// BlockingApproval returns an approval that the call, or one within it, waits for. Its ID is empty if there is none.
func (q *Queue) BlockingApproval(id string) Approval {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, p := range q.waiting {
		if p.ID == id || p.Parent == id {
			return p.Approval
		}
	}
	return Approval{}
}

// Await waits until a grant or the owner allows the call, and returns which did. It fails if the call is
// denied, and then returns by whom, or if it expires or is cancelled.
func (q *Queue) Await(ctx context.Context, record audit.Record, entry *catalog.Entry, call *catalog.Call, ttl time.Duration) (by string, err error) {
	expiry := deadline.After(ttl)
	p := &pending{entry: entry, call: call, expiry: expiry, outcome: make(chan outcome, 1), Approval: Approval{
		ID: record.ID, Tool: entry.Public, Category: call.Category, Arguments: call.Arguments, Attachment: call.Attachment,
		Source: entry.Source.Info.Name, Summary: entry.Summary(), SourceKey: entry.Source.Key(),
		Origin: audit.OriginOf(call.Caller), Expires: expiry.Time(), Spans: spansFor(call.Caller),
	}}
	if call.Caller.Script != nil {
		p.Parent, _ = ctx.Value(parentKey{}).(string)
		p.describeScript(call.Caller.Script)
	}
	if by, err := q.enqueue(p); by != "" || err != nil {
		return by, err
	}
	record.Event = audit.Asked
	q.audit.WriteLater(record)
	if q.OnWait != nil {
		waiting, end := context.WithCancel(ctx)
		defer end()
		panics.Go(func() { q.OnWait(waiting, p.Approval, p.Source, call.Caller) }, func(error) {}) // the call still waits in the console
	}

	timeout := time.After(ttl)
	for {
		changed := q.catalog.NextChange() // a change of the settings counts as one
		q.locked(func() { q.dropIfObsolete(p) })
		select {
		case given := <-p.outcome:
			return given.by, given.err
		case <-changed:
		case <-timeout:
			q.locked(func() { q.settle(p, p.expired()) })
		case <-ctx.Done():
			q.locked(func() { q.settle(p, p.cancelled(context.Cause(ctx))) })
		}
	}
}

func (q *Queue) locked(work func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	work()
}

func (p *pending) expired() outcome {
	return outcome{
		err: failure.New(failure.ApprovalExpired, "nobody decided on %s in time, so it did not run", p.Tool).
			WithNext("Ask the user to be ready to approve it, then call it again."),
		forOwner: "This call expired before anyone decided, so it did not run.",
	}
}

func (p *pending) cancelled(cause error) outcome {
	if failure.Is(cause, failure.OutcomeUnknown) { // the hub is stopping, and this call is known not to have run
		return outcome{
			err:      failure.New(failure.ApprovalExpired, "the hub stopped before anyone decided on %s, so it did not run", p.Tool).WithNext("Call it again."),
			forOwner: "The hub stopped, so this call did not run.",
		}
	}
	if failure.Is(cause, failure.Cancelled) && !strings.HasSuffix(failure.From(cause).Message, catalog.ByItsClient) {
		return outcome{err: cause, forOwner: "This did not run: " + failure.From(cause).Message + "."}
	}
	return outcome{err: cause, forOwner: "The agent withdrew this call or left, so it did not run."}
}

func (q *Queue) enqueue(p *pending) (by string, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	r := q.requestFor(p.entry, p.call)
	doubt := q.doubtAbout(p)
	if grant := q.grants.covering(r); grant != nil && doubt == nil {
		grant.use(r)
		return "grant " + grant.ID, nil
	}
	own := slices.DeleteFunc(slices.Concat(q.waiting, []*pending{p}), func(other *pending) bool { return other.Principal != p.Principal })
	size := 0
	for _, other := range own {
		size += len(other.Arguments)
	}
	if len(shown(own)) > maxPending || size > maxPendingBytes {
		next := "Ask the user to decide on them with `vantage-mcp approvals`, then try again."
		if p.Principal != "" {
			next = "Wait until they are decided in the console, or withdraw some with cancel_call, then try again."
		}
		return "", failure.New(failure.Busy, "%d calls already wait for approval, and no more can", len(own)-1).WithNext("%s", next)
	}
	if err = doubt; err == nil {
		p.Offer, err = r.offer()
	}
	if err != nil {
		p.Unnarrowed, p.Warning = err.Error(), r.warning()
	}
	if p.ScriptChanged = q.wasGrantedToEarlierCode(p, r); p.ScriptChanged {
		p.Warning = strings.TrimSpace(p.Warning + " This script had a grant for this call, but its code has changed since.")
	}
	if script := r.beyondAuthor; script != nil {
		p.Warning = strings.TrimSpace(fmt.Sprintf("%s %s last changed %s, and may not make this call unasked. Only a grant to this saved script covers such calls.",
			p.Warning, script.Saved.Author.Name, script.Saved.Name))
	}
	q.waiting = append(q.waiting, p)
	q.changed()
	return "", nil
}

// doubtAbout returns why no grant may cover a call, if a rule that denies might apply to it.
func (q *Queue) doubtAbout(p *pending) error {
	if _, verdict, _ := q.recheck(p.entry, p.call); verdict.Doubt != "" {
		return fmt.Errorf("its argument %s may fall under the rule “%s”, so no grant covers it", verdict.Doubt, verdict.Rule)
	}
	return nil
}

// settle ends the wait of a call. Only the first outcome counts, since that takes the call off the queue.
func (q *Queue) settle(p *pending, given outcome) {
	if at := slices.Index(q.waiting, p); at >= 0 {
		q.waiting = slices.Delete(q.waiting, at, at+1)
		q.addEnding(Ending{p.ID, p.Parent, p.Tool, p.Principal, p.Role, given.forOwner})
		p.outcome <- given
		q.changed()
	}
}

// Pending lists the calls that the owner can decide now, the oldest first.
func (q *Queue) Pending() []Approval {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.expire()
	return shown(q.waiting)
}

// shown returns the calls that the owner sees. Of a script's calls of one tool it has only the first,
// so that a script which makes many at once asks one question at a time.
func shown(queue []*pending) []Approval {
	approvals, first := []Approval{}, map[[3]string]int{}
	for _, p := range queue {
		if script := p.call.Caller.Script; script != nil {
			line := [3]string{script.Root().ID, p.SavedScript, p.Tool}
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

func (q *Queue) expire() {
	for _, p := range slices.Clone(q.waiting) {
		if p.expiry.Passed() {
			q.settle(p, p.expired())
		}
	}
}

// dropIfObsolete ends the wait of a call that no approval could run any more. The caller holds q.mu.
func (q *Queue) dropIfObsolete(p *pending) {
	switch _, _, err := q.recheck(p.entry, p.call); {
	case failure.Is(err, failure.DeniedByPolicy):
		q.settle(p, outcome{err: err, forOwner: "The policy now denies this call, so it did not run."})
	case err != nil:
		q.settle(p, outcome{err: err, forOwner: "The tool was changed or removed while this call waited, so it did not run."})
	}
}
