// Package tools is what an agent can call: the few meta tools that stand in front of the catalog, such as
// search_tools and execute, and the tool list of each surface. Every call of a source's tool goes on to the gate.
//
// Start at [Service.Answer], which every door calls for an agent.
package tools

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/results"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/script"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/usage"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/config/project"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/approval"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/running"
	"github.com/vantage-mcp/vantage-mcp/internal/system/meaning"
)

// Options is what a Service needs.
type Options struct {
	// Project, if set, says how the caller's project stands.
	Project func(*catalog.Caller) *project.Status

	Gate     *gate.Gate
	Catalog  *catalog.Catalog
	Store    *results.Store
	Usage    *usage.Ledger
	Calls    *results.Calls
	Scripts  *script.Pool
	Settings func() *config.Config
	// Problem says what is wrong with the config file, if anything.
	Problem func() string
	// Console returns the address of the owner's console.
	Console func() string
	// Model and ToolVectors, if set, let search go by meaning too.
	Model       *meaning.Model
	ToolVectors *meaning.Collection
}

// A Service serves all clients of a hub.
type Service struct {
	Options
	own     map[string]*catalog.Entry // the meta tools
	hot     hotSet
	picture atomic.Pointer[Picture]
	remote  remoteApprovals

	mu         sync.Mutex
	instructed map[[2]string]bool // by agent and source
}

// New returns the one Service of a hub.
func New(options Options) *Service {
	s := &Service{Options: options, own: map[string]*catalog.Entry{}, instructed: map[[2]string]bool{}}
	for _, tool := range append(s.codeTools(), s.statusTool(), s.searchTool(), s.describeTool(), callTool(), s.executeTool(), s.readResultTool(), s.cancelTool()) {
		s.own[tool.Name] = catalog.Standalone(tool)
	}
	return s
}

// Invoke runs any tool for a program: it waits for as long as that takes, and gives the whole result.
func (s *Service) Invoke(ctx context.Context, request gate.Request) (*catalog.Result, error) {
	request, err := s.unwrap(request)
	if err != nil {
		return nil, err
	}
	entry := s.own[request.Name]
	if entry == nil {
		result, err := s.Gate.Call(ctx, request)
		if !isSavedScript(request.Name) { // What a script shows need not be the scene.
			s.keepPicture(result)
		}
		if err == nil && result != nil && !result.IsError {
			s.Usage.Succeeded(request.Caller, request.Name)
		}
		s.learnAnswer(request, result)
		return result, err
	}
	if s.isBlocked(request.Caller, request.Name) {
		return nil, failure.New(failure.DeniedByPolicy, "the hub's policy blocks %s", request.Name)
	}
	arguments, err := entry.CheckArguments(request.Arguments)
	if err != nil {
		return nil, err
	}
	if request.Name == execute {
		var listed *running.Call
		ctx, listed = s.Gate.Running.Begin(ctx, catalog.Work{ID: request.ID, Tool: execute, Caller: *request.Caller, Arguments: arguments})
		defer listed.End()
	}
	return entry.Call(ctx, &catalog.Call{Caller: request.Caller, Arguments: arguments, Progress: request.Progress})
}

// IsOwnTool reports whether a name is that of a meta tool, which belongs to no source.
func (s *Service) IsOwnTool(name string) bool { return s.own[name] != nil }

// isBlocked lets the owner, a role or a project switch off one of the meta tools, such as execute, by its exact name.
func (s *Service) isBlocked(caller *catalog.Caller, name string) bool {
	isName := func(blocked string) bool { return strings.EqualFold(blocked, name) }
	// The access of a token whose role is gone does not have the owner's list.
	return slices.ContainsFunc(s.Gate.AccessOf(caller).Blocked, isName) || slices.ContainsFunc(s.Settings().Policy.Blocked, isName)
}

// An Answer is an MCP result for an agent.
type Answer struct {
	Result jsontext.Value
	// PendingID is set if the result says that the call goes on, and is the id by which to collect it.
	PendingID string
	// Done, if set, is closed when the call that goes on has ended.
	Done <-chan struct{}
}

// Answer runs any tool for an agent: a large result is stored, and a slow call answers "not yet" and goes on.
func (s *Service) Answer(ctx context.Context, request gate.Request) Answer {
	agent := request.Caller.Agent
	request, err := s.unwrap(request)
	if err != nil {
		return Answer{Result: s.Store.Present(agent, nil, err)}
	}
	if request.Name == ReadResult {
		return s.answerRead(ctx, request)
	}
	outcome := s.Calls.Run(ctx, results.Job{
		Agent:       agent,
		Fingerprint: func() string { return s.Fingerprint(request) },
		Work:        func(ctx context.Context, id string) jsontext.Value { return s.work(ctx, id, request) },
		Withdraw:    s.Gate.Approvals.Withdraw,
	}, s.patience(request.Caller))
	if outcome.Answer == nil {
		return Answer{s.Store.Present(agent, nil, s.notYet(request.Caller, outcome.ID, outcome.Early)), outcome.ID, outcome.Done}
	}
	return Answer{Result: outcome.Answer}
}

// answerRead is Answer for read_result, which does its own waiting, and whose answer is never too large.
func (s *Service) answerRead(ctx context.Context, request gate.Request) Answer {
	switch result, err := s.Invoke(ctx, request); {
	case err != nil:
		return Answer{Result: s.Store.Present(request.Caller.Agent, nil, err), PendingID: failure.From(err).ID}
	case result.Object != nil:
		s.Usage.AddSavings(-sizeOf(result))
		return Answer{Result: results.Plain(result.Object)}
	default:
		return Answer{Result: result.Wire}
	}
}

// work runs a call to its end, which may come after its agent's request has been answered.
func (s *Service) work(ctx context.Context, id string, request gate.Request) jsontext.Value {
	request.ID = id
	if tokenValid := request.Caller.Connection.TokenValid; tokenValid != nil {
		var cancel context.CancelCauseFunc
		ctx, cancel = context.WithCancelCause(ctx)
		defer context.AfterFunc(tokenValid, func() { cancel(context.Cause(tokenValid)) })()
	}
	ctx, release := s.remote.follow(ctx, id, request.Caller)
	defer release()
	result, err := s.Invoke(approval.WithParent(ctx, id), request)
	return s.present(request, result, err)
}

// CollectedID returns the id of the call that a request collects, or nothing unless it is a call of read_result.
func (s *Service) CollectedID(request gate.Request) string {
	if inner, err := s.unwrap(request); err == nil && inner.Name == ReadResult {
		return gjson.GetBytes(inner.Arguments, "id").Str
	}
	return ""
}

// Fingerprint is the same for the same call, whichever name it uses and in whatever order its arguments come.
func (s *Service) Fingerprint(request gate.Request) string {
	if s.IsRelay(request.Caller) { // a person's hub has joined its agent's repeats already, so each call from it is a new one
		return catalog.NewID()
	}
	name, arguments := request.Name, request.Arguments.Clone()
	if found := s.Catalog.SnapshotIn(request.Caller.Project).For(request.Caller).Find(name); len(found) == 1 && s.own[name] == nil {
		name = found[0].Qualified
	}
	if arguments.Kind() != jsontext.KindBeginObject {
		arguments = jsontext.Value("{}")
	}
	arguments.Format(jsontext.ReorderRawObjects(true)) //nolint:errcheck // what is not valid is compared as it is
	if request.Caller.Connection.Anonymous {           // clients that share an id have a process each, so their calls are not the same
		name += "\n" + request.Caller.Client
	}
	return fmt.Sprintf("%x %q %q %q %s", sha256.Sum256(arguments), request.Caller.Brain, request.Caller.Only, request.Caller.Folder, name)
}

// notYet says that a call goes on. Unannounced means that it awaits an approval of which the owner could not be told.
func (s *Service) notYet(caller *catalog.Caller, id string, unannounced bool) error {
	if s.IsRelay(caller) {
		return s.relayedNotYet(caller, id)
	}
	waiting := failure.New(failure.StillRunning, "the call is still running")
	collect, end := howToCall(caller, ReadResult, id), howToCall(caller, cancelCall, id)
	waiting.ID, waiting.Next = id, "Do not start it again. To end it: "+end+". To wait for its result: "+collect
	if asked := s.Gate.Approvals.BlockingApproval(id); asked.ID != "" {
		waiting.Token, waiting.Message = failure.AwaitingApproval, asked.Tool+" waits for approval, and runs once that is given"
		if asked.Parent != "" {
			waiting.Message = "the script's call of " + waiting.Message
			waiting.Evidence = map[string]string{"arguments": display.Shorten(string(asked.Arguments), 200)}
		}
		if asked.ScriptChanged {
			waiting.Message += "; its grant lapsed when the script, or one that it calls, was changed"
		}
		waiting.Next = fmt.Sprintf("%s To withdraw it: %s. To wait for the result: %s", s.howToApprove(caller, asked, unannounced), end, collect)
	} else if asked := s.remote.blocking(id); asked != nil {
		waiting.Token, waiting.Message = failure.AwaitingApproval, asked.Tool+" waits for approval on the team's hub, and runs once that is given"
		waiting.Next = fmt.Sprintf("%s To withdraw it: %s. To wait for the result: %s", asked.HowToApprove, end, collect)
	}
	if s.MayIdle(caller, id) {
		waiting.Next = "It goes on waiting while you are idle, so you may end your turn and collect the result later. " + waiting.Next
	} else if !caller.Connection.DetectsDisconnect {
		waiting.Next = fmt.Sprintf("Keep waiting: after %v with no request from you, a script ends and an unapproved call is withdrawn. ", results.Grace) + waiting.Next
	}
	return waiting
}

// MayIdle reports whether the call waits for an approval on a team's hub. That may take a second person many minutes,
// during which an agent makes no request. A command and a person's hub keep asking, so their silence means that they are gone.
func (s *Service) MayIdle(caller *catalog.Caller, id string) bool {
	if caller.Peer == nil || s.IsRelay(caller) {
		return false
	}
	return s.remote.blocking(id) != nil || s.Settings().Team != nil && s.Gate.Approvals.BlockingApproval(id).ID != ""
}

// howToApprove tells an agent how its call gets to someone who may approve it.
func (s *Service) howToApprove(caller *catalog.Caller, asked approval.Approval, unannounced bool) (how string) {
	if settings := s.Settings(); settings.Team != nil {
		if unannounced {
			how = "No approver has the console open, so tell the user before you wait. "
		}
		return how + fmt.Sprintf("It can be approved by %s. Give the user the link to its card (%s).", owner.WhoApproves(settings, caller.Principal), asked.Link(s.Console()))
	}
	span := string(approval.ForHour)
	if asked.Offer != nil {
		span = string(asked.Spans[0]) + " --offered"
	} else if asked.Parent != "" {
		span = string(approval.ForScript)
	}
	if unannounced {
		how = "Nobody has been notified, so tell the user before you wait. "
	}
	how += fmt.Sprintf("Ask the user to approve it at %s, or to run `vantage-mcp approve %s` in their own terminal", s.Console(), asked.ID)
	if asked.SavedScript != "" {
		return how + fmt.Sprintf(". Adding `--for %s` allows such calls until this run ends. "+
			"Adding `--for always --script` allows this saved script's calls of this tool in later runs too, until its code changes.", span)
	}
	return how + fmt.Sprintf(" (with `--for %s` if more such calls follow).", span)
}
