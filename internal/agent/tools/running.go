package tools

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/running"
)

const (
	cancelCall = "cancel_call"
	// maxScriptShown keeps a list of many long scripts small.
	maxScriptShown = 2 << 10
)

// RunningWork is a call, a script or a source's own work, as the owner sees it.
type RunningWork struct {
	ID       string           `json:"id"`
	Tool     string           `json:"tool"`
	Category catalog.Category `json:"category,omitzero"`
	// State is running or awaiting_approval.
	State    string    `json:"state"`
	Started  time.Time `json:"started"`
	Progress string    `json:"progress,omitzero"`
	// RemoteApproval is set while a team's hub waits for one, and says how to get it.
	RemoteApproval string `json:"remote_approval,omitzero"`
	// Parent is the id of the script that made the call.
	Parent       string          `json:"parent,omitzero"`
	audit.Origin `json:",embed"` //nolint:staticcheck // it does not know this option of JSON v2
	// Arguments and Code are without secrets, as in the log.
	Arguments jsontext.Value `json:"arguments,omitzero"`
	Code      string         `json:"code,omitzero"`
}

// Running lists everything that is under way in the hub, the oldest first.
func (s *Service) Running() (list []RunningWork) {
	for _, item := range s.Gate.Running.List() {
		list = append(list, s.describeWork(item))
	}
	return list
}

// Cancel ends any running work, by its id or the start of that. By is as for [catalog.Cancellation].
func (s *Service) Cancel(id, by string) (RunningWork, error) {
	item, err := s.Gate.Running.Find(id)
	if err != nil {
		return RunningWork{}, err
	}
	return s.describeWork(item), s.Gate.Running.Cancel(item, by)
}

func (s *Service) describeWork(item running.Item) RunningWork {
	log := s.Gate.Running.Audit
	work := RunningWork{
		ID: item.ID, Tool: display.Shorten(item.Tool, 200), Category: item.Category, State: "running", Started: item.Started,
		Progress: progressOf(item), Parent: item.Parent, Origin: audit.OriginOf(&item.Caller),
	}
	if s.Gate.Approvals.BlockingApproval(item.ID).ID != "" {
		work.State = string(failure.AwaitingApproval)
	} else if asked := s.remote.blocking(item.ID); asked != nil {
		work.State = string(failure.AwaitingApproval)
		work.RemoteApproval = asked.Tool + " waits for approval on the team's hub. " + asked.HowToApprove
	}
	if item.Tool == execute {
		work.Code = log.CleanCode(gjson.GetBytes(item.Arguments, "code").Str, maxScriptShown)
	} else {
		work.Arguments = log.CleanArguments(item.Tool, item.Category, item.Arguments)
	}
	return work
}

func progressOf(item running.Item) string {
	var parts []string
	if item.Total > 0 {
		parts = append(parts, fmt.Sprintf("%.6g of %.6g", item.Done, item.Total))
	}
	if item.Message != "" {
		parts = append(parts, display.Shorten(item.Message, 200))
	}
	return strings.Join(parts, ": ")
}

// workOf lists the running work that an agent may see and cancel.
func (s *Service) workOf(caller *catalog.Caller) []running.Item {
	return slices.DeleteFunc(s.Gate.Running.List(), func(item running.Item) bool {
		source, _, isQualified := strings.Cut(item.Tool, catalog.Separator)
		return !item.BelongsTo(caller) || isQualified && !caller.Reaches(source) && item.Category != catalog.Scripted
	})
}

type cancelArguments struct {
	ID string `json:"id" jsonschema:"from awaiting_approval or still_running, or from pending in vantage_status"`
}

type cancelAnswer struct {
	Cancelled bool   `json:"cancelled"`
	NeverRan  bool   `json:"never_ran,omitzero"`
	Next      string `json:"next"`
}

func (s *Service) cancelTool() *catalog.Tool {
	return catalog.NewTool(cancelCall, "", "End a call, script or render of yours that is running or awaits approval.", s.cancel)
}

func (s *Service) cancel(ctx context.Context, call *catalog.Call, in cancelArguments) (any, error) {
	own := s.workOf(call.Caller)
	at := slices.IndexFunc(own, func(item running.Item) bool { return item.ID == in.ID })
	if at < 0 {
		if !s.Calls.Knows(call.Caller.Agent, in.ID) {
			return nil, failure.New(failure.InvalidArguments, "id: you have no call %q", display.Shorten(in.ID, 80)).
				WithNext("vantage_status lists your calls under pending.")
		}
		return cancelAnswer{Next: "It had already ended. For its result: " + howToCall(call.Caller, ReadResult, in.ID)}, nil
	}
	neverRan := own[at].Tool != execute && s.Gate.Approvals.Withdraw(in.ID)
	by := "by its agent"
	if own[at].Caller.Agent != call.Caller.Agent {
		by = "by another agent, " + cmp.Or(call.Caller.Client, "which gave no name")
	}
	if err := s.Gate.Running.Cancel(own[at], by); err != nil {
		return nil, failure.New(failure.OutcomeUnknown, "%v", err)
	}
	// Collecting the answer makes a repeat of the call a new one.
	answer, _ := s.Calls.Collect(ctx, call.Caller.Agent, in.ID, s.Settings().Limits.Wait.Duration)
	switch {
	case neverRan:
		return cancelAnswer{Cancelled: true, NeverRan: true, Next: "It awaited approval, and did not run."}, nil
	case answer != nil && !gjson.GetBytes(answer, "isError").Bool():
		return cancelAnswer{Next: "It ended before it could be cancelled. For its result: " + howToCall(call.Caller, ReadResult, in.ID)}, nil
	case answer != nil && (own[at].Tool == execute || own[at].Category == catalog.Scripted):
		return cancelAnswer{Cancelled: true, Next: "The calls that it had made are not undone. To see them: " + howToCall(call.Caller, ReadResult, in.ID)}, nil
	}
	return cancelAnswer{Cancelled: true, Next: "What it had already done is not undone."}, nil
}

// howToCall spells out a call of read_result or cancel_call, as the caller's surface lets it be made.
func howToCall(caller *catalog.Caller, tool, id string) string {
	if caller.ListsReadResult {
		return fmt.Sprintf(`%s {"id":%q}`, tool, id)
	}
	return fmt.Sprintf(`call_tool {"name":%q,"arguments":{"id":%q}}`, tool, id)
}
