// Package tools is what MCP clients see: the few tools that stand in front of the catalog, the
// tool lists, and the server that speaks for them. Every call of a source's tool goes to the gate.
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

	"github.com/vantage-mcp/vantage-mcp/internal/agent/results"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/script"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/usage"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/approval"
)

// Options is what a surface stands on.
type Options struct {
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
}

// A Surface serves all clients of a hub.
type Surface struct {
	Options
	own     map[string]*catalog.Entry
	crew    crew
	hot     hotSet
	picture atomic.Pointer[Picture]

	pauses, slowConversations sync.Map // by conversationKey

	mu      sync.Mutex
	briefed map[[2]string]bool // by agent and source
	lists   listCache
}

// New returns the surface of a hub.
func New(options Options) *Surface {
	s := &Surface{Options: options, crew: crew{idle: make(chan func())}, own: map[string]*catalog.Entry{}, briefed: map[[2]string]bool{}}
	for _, tool := range append(s.codeTools(), s.statusTool(), s.searchTool(), s.describeTool(), callTool(), s.executeTool(), s.readResultTool()) {
		s.own[tool.Name] = catalog.Standalone(tool)
	}
	return s
}

// Invoke runs any tool for a program: it waits for as long as that takes, and gives the whole result.
func (s *Surface) Invoke(ctx context.Context, request gate.Request) (*catalog.Result, error) {
	request, err := s.unwrap(request)
	if err != nil {
		return nil, err
	}
	entry := s.own[request.Name]
	if entry == nil {
		result, err := s.Gate.Call(ctx, request)
		s.keepPicture(result)
		return result, err
	}
	if s.isBlocked(request.Name) {
		return nil, failure.New(failure.DeniedByPolicy, "the owner has blocked %s", request.Name)
	}
	arguments, err := entry.CheckArguments(request.Arguments)
	if err != nil {
		return nil, err
	}
	return entry.Call(ctx, &catalog.Call{Caller: request.Caller, Arguments: arguments, Progress: request.Progress})
}

// isBlocked lets the owner switch off one of the surface's own tools, such as execute, by its exact name.
func (s *Surface) isBlocked(name string) bool {
	return slices.ContainsFunc(s.Settings().Policy.Blocked, func(blocked string) bool { return strings.EqualFold(blocked, name) })
}

// Answer runs any tool for an agent, and gives an MCP result: a large one is stored, and a slow call answers "not yet".
func (s *Surface) Answer(ctx context.Context, request gate.Request) jsontext.Value {
	return awaitDelivery(&s.crew, func(deliver func(jsontext.Value)) { s.serve(ctx, request, deliver) })
}

func awaitDelivery[Answer any](workers *crew, serve func(deliver func(Answer))) Answer {
	delivered := make(chan Answer, 1)
	workers.run(func() { serve(func(answer Answer) { delivered <- answer }) })
	return <-delivered
}

// serve is Answer in the caller's goroutine: it delivers one answer, and returns when the call has ended.
func (s *Surface) serve(ctx context.Context, request gate.Request, deliver func(jsontext.Value)) {
	agent := request.Caller.Agent
	request, err := s.unwrap(request)
	switch {
	case err != nil:
		deliver(s.Store.Present(agent, nil, err))
	case request.Name == readResult: // it does its own waiting, and its answer already fits
		if result, err := s.Invoke(ctx, request); err != nil {
			deliver(s.Store.Present(agent, nil, err))
		} else if result.Object != nil {
			s.Usage.Spare(-sizeOf(result))
			deliver(results.Plain(result.Object))
		} else {
			deliver(result.Wire)
		}
	default:
		s.Calls.Run(ctx, s.job(request, deliver), s.Settings().Limits.Wait.Duration)
	}
}

func (s *Surface) job(request gate.Request, deliver func(jsontext.Value)) results.Job {
	agent := request.Caller.Agent
	return results.Job{
		Agent:    agent,
		Identity: func() string { return s.identity(request) },
		Work: func(ctx context.Context, id string) jsontext.Value {
			request := request
			request.ID = id
			if permit := request.Caller.Connection.TokenValid; permit != nil {
				var cancel context.CancelCauseFunc
				ctx, cancel = context.WithCancelCause(ctx)
				defer context.AfterFunc(permit, func() { cancel(context.Cause(permit)) })()
			}
			result, err := s.Invoke(approval.WithParent(ctx, id), request)
			return s.present(request, result, err)
		},
		Withdraw: s.Gate.Approvals.Withdraw,
		Deliver: func(answer jsontext.Value, id string) {
			if answer == nil {
				answer = s.Store.Present(agent, nil, s.notYet(request.Caller, id))
			}
			deliver(answer)
		},
	}
}

// identity is the same for the same call, whichever name it uses and in whatever order its arguments come.
func (s *Surface) identity(request gate.Request) string {
	name, arguments := request.Name, request.Arguments.Clone()
	if found := s.Catalog.Snapshot().For(request.Caller).Find(name); len(found) == 1 && s.own[name] == nil {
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

func (s *Surface) notYet(caller *catalog.Caller, id string) error {
	waiting := failure.New(failure.StillRunning, "the call is still running")
	collect := fmt.Sprintf(`call_tool {"name":"read_result","arguments":{"id":%q}}`, id)
	if caller.ListsReadResult {
		collect = fmt.Sprintf(`read_result {"id":%q}`, id)
	}
	waiting.ID, waiting.Next = id, "Do not start it again. To wait for its result: "+collect
	if asked := s.Gate.Approvals.BlockingApproval(id); asked.ID != "" {
		waiting.Token, waiting.Message = failure.AwaitingApproval, asked.Tool+" waits for the owner's approval, and runs once that is given"
		span := approval.ForHour
		if asked.Parent != "" {
			span, waiting.Message = approval.ForScript, "the script's call of "+waiting.Message
			waiting.Evidence = map[string]string{"arguments": display.Shorten(string(asked.Arguments), 200)}
		}
		waiting.Next = fmt.Sprintf("Ask the user to approve it at %s, or to run `vantage-mcp approve %s` in their own terminal (with `--for %s` if more such calls follow). "+
			"To wait for the result: %s", s.Console(), asked.ID, span, collect)
	}
	if !caller.Connection.DetectsDisconnect {
		waiting.Next = fmt.Sprintf("Keep waiting: after %v with no request from you, a script ends and an unapproved call is withdrawn. ", results.Grace) + waiting.Next
	}
	return waiting
}
