package tools

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/config/project"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/system/buildinfo"
	"github.com/vantage-mcp/vantage-mcp/internal/system/meaning"
)

const maxWarnings = 5

// Status is the answer of vantage_status.
type Status struct {
	Version string          `json:"version"`
	Preset  config.Preset   `json:"preset"`
	Console string          `json:"console,omitzero"`
	Project *project.Status `json:"project,omitzero"`
	Tools   int             `json:"tools"`
	Sources []SourceStatus  `json:"sources"`
	Pending []PendingCall   `json:"pending"`
	Search  meaning.Status  `json:"search"`
	// Principal and Role are set for a named token.
	Principal string `json:"principal,omitzero"`
	Role      string `json:"role,omitzero"`
	// ConfigError is set while the last good settings stand in for a broken file.
	ConfigError string `json:"config_error,omitzero"`
	// RulesWithoutEffect is only for the command line.
	RulesWithoutEffect []string `json:"rules_without_effect,omitzero"`
	// Reports has a member for each built-in source that has more to say.
	Reports map[string]any `json:",embed"` //nolint:staticcheck // it does not know this option of JSON v2
}

// SourceStatus is one source in a Status.
type SourceStatus struct {
	Name     string        `json:"name"`
	State    catalog.State `json:"state"`
	Tools    int           `json:"tools"`
	Project  bool          `json:"project,omitzero"` // it is the project's own
	Error    string        `json:"error,omitzero"`
	Warnings []string      `json:"warnings,omitzero"`
	Repairs  []string      `json:"repairs,omitzero"`
	Sandbox  string        `json:"sandbox,omitzero"`
	// These tell the owner how to mend a source that has failed.
	Next    string `json:"next,omitzero"`
	Command string `json:"command,omitzero"`
	Log     string `json:"log,omitzero"`
}

// PendingCall is one of the caller's calls that waits for the owner, or whose result it has not collected.
// In the state "background" it is work of the project, such as a render, that the caller can cancel but not collect.
type PendingCall struct {
	ID       string `json:"id"`
	State    string `json:"state"`
	Tool     string `json:"tool,omitzero"`
	Progress string `json:"progress,omitzero"`
}

func (s *Service) statusTool() *catalog.Tool {
	return catalog.NewTool("vantage_status", catalog.Reads,
		"What is connected: each source's state and tool count, the policy preset, and your calls that are pending.", s.status)
}

func (s *Service) status(ctx context.Context, call *catalog.Call, _ struct{}) (any, error) {
	s.Gate.AwaitLoading(ctx, call.Caller, 2*time.Second)
	view := s.Gate.View(call.Caller)
	principal := call.Caller.Principal
	status := Status{
		Version: buildinfo.Version(), Preset: s.Gate.AccessOf(call.Caller).Preset, Console: s.Console(), Principal: principal.Name, Role: principal.Role,
		Pending: s.pending(call.Caller), Search: s.Model.Status(), Reports: map[string]any{},
	}
	if principal.IsOwner() {
		status.ConfigError = s.Problem()
		if connection := call.Caller.Connection; connection.Local && connection.ID == "" {
			status.RulesWithoutEffect = s.Gate.RulesWithoutEffect(call.Caller)
		}
	}
	if s.Project != nil {
		status.Project = s.Project(call.Caller)
	}
	for _, src := range view.Sources() {
		listing, visible := src.ListingFor(call.Caller), view.Filter(src.Entries)
		source := SourceStatus{Name: listing.Name, State: listing.State, Tools: len(visible), Error: cmp.Or(listing.Problem, s.Gate.Paused(src, call.Caller))}
		source.Repairs, source.Sandbox, source.Project = listing.Repairs, listing.Sandbox, src.Project != nil
		if listing.State == catalog.Failed || listing.State == catalog.NeedsLogin {
			if source.Next = listing.Next; principal.IsOwner() {
				source.Command, source.Log = listing.Command, listing.LogFile
			} else if listing.State == catalog.Failed { // the advice names files of the hub's machine
				source.Next = "Tell whoever runs the hub."
			}
		}
		for _, entry := range visible {
			if warning := entry.Warning(); warning != "" && len(source.Warnings) < maxWarnings {
				source.Warnings = append(source.Warnings, entry.Public+": "+warning)
			}
		}
		status.Sources, status.Tools = append(status.Sources, source), status.Tools+source.Tools
		if reporter, ok := src.Source.(catalog.StatusReporter); ok && view.MayRead(src) {
			status.Reports[listing.Name] = reporter.Report(ctx, call.Caller)
		}
	}
	return status, nil
}

func (s *Service) pending(caller *catalog.Caller) (calls []PendingCall) {
	agent := caller.Agent
	uncollected := s.Calls.Uncollected(agent)
	for _, approval := range s.Gate.Approvals.Pending() {
		if approval.Agent == agent {
			calls = append(calls, PendingCall{ID: cmp.Or(approval.Parent, approval.ID), State: string(failure.AwaitingApproval), Tool: approval.Tool})
			delete(uncollected, approval.ID)
			delete(uncollected, approval.Parent)
		}
	}
	for _, item := range s.workOf(caller) {
		call := PendingCall{ID: item.ID, State: string(failure.StillRunning), Tool: s.publicName(caller, item.Tool), Progress: progressOf(item)}
		if s.remote.blocking(item.ID) != nil {
			call.State = string(failure.AwaitingApproval)
		}
		if _, isOwn := uncollected[item.ID]; isOwn {
			delete(uncollected, item.ID)
			calls = append(calls, call)
		} else if item.Outlives && s.Gate.Approvals.BlockingApproval(item.ID).ID == "" {
			call.State = "background"
			calls = append(calls, call)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(uncollected)) {
		call := PendingCall{ID: id, State: string(failure.StillRunning)}
		if uncollected[id] {
			call.State = "finished"
		}
		calls = append(calls, call)
	}
	for i, call := range calls {
		if asked := s.remote.blocking(call.ID); asked != nil {
			calls[i].State, calls[i].Tool = string(failure.AwaitingApproval), asked.Tool
		}
	}
	return calls
}

func (s *Service) publicName(caller *catalog.Caller, name string) string {
	if entry, err := s.Gate.View(caller).Resolve(name); err == nil {
		return entry.Public
	}
	return name
}
