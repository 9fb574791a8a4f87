// Package gate is the one path of every call, whatever door it came by: resolve the name, validate
// the arguments, apply policy, ask the owner, apply limits, audit, run.
package gate

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/config/project"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/approval"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/running"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

const byPolicy = "policy"

// A Gate is safe for concurrent use.
type Gate struct {
	Approvals *approval.Queue
	Running   *running.Registry
	// Projects knows what the owner has trusted in each project. It may be nil.
	Projects *project.Registry
	// MayRun, if set, has the last word before a call that is not a read goes to its source.
	MayRun func(*catalog.Caller) error
	// OnEnd, if set, is told how each call ended. The source is empty if no tool was found.
	OnEnd func(source string, record *audit.Record)
	// Saved gives each caller its saved scripts as tools. It may be nil.
	Saved SavedScripts

	catalog  *catalog.Catalog
	settings func() *config.Config
	audit    *audit.Log
	home     *homeGuard

	mu       sync.Mutex
	limiters map[string]*limiter // by the name of a source and, for a project's, its worktree
}

// New returns the gate in front of a catalog. Settings returns the same pointer until they change.
func New(dir home.Dir, tools *catalog.Catalog, settings func() *config.Config, log *audit.Log) (*Gate, error) {
	guard, err := newHomeGuard(dir)
	if err != nil {
		return nil, err
	}
	g := &Gate{catalog: tools, settings: settings, audit: log, home: guard, limiters: map[string]*limiter{}}
	g.Approvals = approval.NewQueue(dir, tools, log, g.recheck)
	g.Approvals.ApprovesOwn = func(caller *catalog.Caller) bool { return settings().AccessOf(caller.Principal.Role).ApprovesOwn() }
	g.Approvals.BeyondAuthor = g.beyondAuthor
	g.Running = &running.Registry{Catalog: tools, Audit: log}
	return g, nil
}

// A Request is a call as a door receives it.
type Request struct {
	ID        string // names the call to the owner; empty for a new one
	Caller    *catalog.Caller
	Name      string
	Arguments jsontext.Value
	Progress  func(done, total float64, message string)
}

// A pipeline takes one request through the steps of the gate, and fills in its audit record on the way.
type pipeline struct {
	*Gate
	Request
	find   func() (View, *catalog.Entry, error)
	record *audit.Record
	listed *running.Call
	source string
	// deniedBy is who denied the call, if someone did.
	deniedBy string
}

// Call runs a tool if policy or the owner allows it. It waits for as long as that takes.
func (g *Gate) Call(ctx context.Context, request Request) (*catalog.Result, error) {
	return g.handle(ctx, request, func() (View, *catalog.Entry, error) { return g.resolve(ctx, request.Caller, request.Name) })
}

// CallUnlisted is Call for what a source does besides its tools, such as reading a resource.
func (g *Gate) CallUnlisted(ctx context.Context, request Request, src *catalog.SourceTools, tool *catalog.Tool) (*catalog.Result, error) {
	entry := src.UnlistedEntry(tool)
	return g.handle(ctx, request, func() (View, *catalog.Entry, error) { return g.View(request.Caller), entry, nil })
}

// handle runs the pipeline and logs how the call ended. If the tool turns out to have changed, it starts over once.
func (g *Gate) handle(ctx context.Context, request Request, find func() (View, *catalog.Entry, error)) (*catalog.Result, error) {
	if backlog := g.audit.Backlog(); backlog.IsFull {
		return nil, notRecorded("the call", cmp.Or(backlog.Trouble, fmt.Errorf("%w is too far behind", audit.ErrDatabase)))
	}
	if request.ID == "" {
		request.ID = catalog.NewID()
	}
	request.Caller = g.withCurrentName(request.Caller)
	record := audit.ForCall(request.ID, request.Caller)
	ctx, listed := g.Running.Begin(ctx, catalog.Work{ID: request.ID, Tool: request.Name, Caller: *request.Caller})
	defer listed.End()
	p := pipeline{Gate: g, Request: request, find: find, record: &record, listed: listed}
	result, err := p.attempt(ctx)
	if errors.Is(err, catalog.ErrStale) {
		result, err = p.attempt(ctx)
	}
	g.Approvals.ReportStart(request.ID, err)
	switch {
	case err == nil && result.IsError:
		record.Event = string(failure.ToolFailed)
	case err == nil:
		record.Event = audit.Succeeded
	case record.By == "" && failure.Is(err, failure.DeniedByOwner): // denying a whole script also ends the context
		record.Event, record.By = string(failure.DeniedByOwner), p.deniedBy
	case ctx.Err() != nil:
		if catalog.WasCancelled(ctx) {
			if record.Reason = context.Cause(ctx).Error(); !failure.Is(err, failure.Cancelled) {
				err = context.Cause(ctx)
			}
		}
		if record.Event = audit.Cancelled; record.By == "" {
			record.Event = audit.Withdrawn
			err = fmt.Errorf("%w: %w", catalog.ErrNotRun, err)
		}
	default:
		record.Event = string(failure.From(err).Token)
	}
	g.audit.WriteLater(record)
	if g.OnEnd != nil {
		g.OnEnd(p.source, &record)
	}
	return result, err
}

func (p *pipeline) attempt(ctx context.Context) (*catalog.Result, error) {
	p.record.By = ""
	view, entry, err := p.find()
	if err != nil {
		p.record.Tool = p.nameForLog(view)
		return nil, err
	}
	p.record.Tool, p.record.Category, p.source = entry.Qualified, entry.Category, entry.Source.Info.Name
	call, err := p.prepare(ctx, entry)
	if err != nil {
		return nil, err
	}
	p.record.Category = call.Category
	p.audit.SetArguments(p.record, call.Arguments)
	p.listed.Resolved(entry, call)
	switch p.decideFor(view, entry, call) {
	case config.Allow:
		p.record.By = byPolicy
	case config.Confirm:
		if entry, err = p.confirm(ctx, entry, call); err != nil {
			return nil, err
		}
	default:
		return nil, view.deniedCall(entry, call, view.decide(entry, call))
	}
	// A source may take long to start, and the policy may change meanwhile.
	call.StillAllowed = func() error {
		if err := p.checkMayRun(call); err != nil {
			return err
		}
		if p.AccessOf(p.Caller) == view.access {
			return nil
		}
		switch decision := p.decideFor(p.View(p.Caller), entry, call); {
		case decision == config.Deny:
			return denied(entry.Public)
		case decision == config.Confirm && p.record.By == byPolicy:
			return catalog.ErrStale // starting over asks the owner
		}
		return nil
	}
	return p.run(ctx, entry, call)
}

// nameForLog returns the name of a tool that was not found or is hidden. What the catalog knows of the
// name stays as it is. The rest is the agent's own text, which could hold a secret.
func (p *pipeline) nameForLog(view View) string {
	if len(view.snapshot.Find(p.Name)) > 0 {
		return p.Name
	}
	if source, tool, ok := strings.Cut(p.Name, catalog.Separator); ok && view.snapshot.Source(source) != nil {
		return source + catalog.Separator + p.audit.Redact(tool)
	}
	return p.audit.Redact(p.Name)
}

// prepare validates the arguments, and returns the exact call that policy and the owner will decide on.
func (p *pipeline) prepare(ctx context.Context, entry *catalog.Entry) (*catalog.Call, error) {
	arguments, err := checkWithoutConsent(entry, p.Arguments)
	if err != nil {
		return nil, err
	}
	if err := p.keepOutOfHome(entry, arguments); err != nil {
		return nil, err
	}
	call := &catalog.Call{Caller: p.Caller, Arguments: arguments, Category: entry.Category, Progress: p.Progress}
	if entry.Prepare != nil {
		panicked := panics.Catch(func() { err = entry.Prepare(ctx, call) })
		if err = cmp.Or(panicked, err); err == nil && !bytes.Equal(call.Arguments, arguments) {
			err = p.keepOutOfHome(entry, call.Arguments)
		}
	}
	return call, err
}

func (p *pipeline) keepOutOfHome(entry *catalog.Entry, arguments jsontext.Value) error {
	listing := &entry.Source.Info
	if !listing.ReachesFiles {
		return nil
	}
	bases := p.home.baseDirsOf(listing.Folders)
	if listing.Builtin && p.Caller.Folder != "" {
		bases = append(bases, p.home.locate(p.Caller.Folder))
	}
	if p.home.reachedBy(arguments, bases) {
		return failure.New(failure.DeniedByPolicy, "an argument of %s is a path into the home folder of vantage-mcp, which no tool may touch", entry.Public)
	}
	return nil
}

// confirm returns the tool to run once a grant or the owner has allowed the call.
func (p *pipeline) confirm(ctx context.Context, entry *catalog.Entry, call *catalog.Call) (*catalog.Entry, error) {
	// Asking the owner is pointless while the source takes no calls.
	if err := p.limiter(entry.Source).checkPaused(p.Caller); err != nil {
		return nil, err
	}
	by, err := p.Approvals.Await(ctx, *p.record, entry, call, p.settings().Limits.ApprovalTTL.Duration)
	if err != nil {
		p.deniedBy = by
		return nil, err
	}
	p.record.By = by

	current, _, err := p.recheck(entry, call)
	if err != nil {
		return nil, err
	}
	call.Arguments = withConsent(current, call.Arguments)
	return current, nil
}

// notRecorded is the refusal of a call that the audit log cannot take.
func notRecorded(call string, cause error) error {
	next := "Ask the user to free disk space, or to make the home folder of vantage-mcp writable."
	if errors.Is(cause, audit.ErrDatabase) {
		next = "Try again in a minute. If it lasts, ask the user to tell the hub's operator."
	}
	return failure.New(failure.SourceUnavailable, "%s did not run, because the audit log cannot be written: %v", call, cause).WithNext("%s", next)
}

func (p *pipeline) checkMayRun(call *catalog.Call) error {
	if p.MayRun == nil || call.Category == catalog.Reads {
		return nil
	}
	return p.MayRun(p.Caller)
}

// run applies the limits, logs the start of any call that is not a read, and calls the tool.
func (p *pipeline) run(ctx context.Context, entry *catalog.Entry, call *catalog.Call) (result *catalog.Result, err error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	done, err := p.limiter(entry.Source).admit(p.Caller)
	if err != nil {
		return nil, err
	}
	defer func() { done(err) }()
	if call.Category != catalog.Reads {
		p.record.Event = audit.Started
		if err := p.audit.Write(*p.record); err != nil {
			p.record.Reason = "it did not run, because the log could not be written"
			return nil, notRecorded(entry.Public, err)
		}
	}
	if err := p.checkMayRun(call); err != nil {
		return nil, err
	}
	p.Approvals.ReportStart(p.ID, nil)
	timeout := p.settings().Limits.CallTimeout.Duration
	if entry.Outlives || entry.Category == catalog.Scripted { // a script has limits of its own
		timeout = math.MaxInt64
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	started, arrived := time.Now(), p.Approvals.NoteDestination(entry, call)
	result, err = entry.Call(limited, call)
	p.record.Milliseconds = time.Since(started).Milliseconds()
	if err == nil && !result.IsError {
		arrived()
	}
	if err != nil && limited.Err() != nil && ctx.Err() == nil && !failure.Is(err, failure.ApprovalExpired) {
		err = failure.New(failure.OutcomeUnknown, "%s did not answer within %v, and the call was cancelled", entry.Public, timeout).
			WithNext("Check whether it took effect before you repeat it. Whoever runs the hub can raise limits.call_timeout.").AsSourceFault()
	}
	return result, err
}
