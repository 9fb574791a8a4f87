package tools

import (
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
	"github.com/vantage-mcp/vantage-mcp/internal/system/buildinfo"
)

// RelaySurface is what a team's hub lists for a person's own hub, which has meta tools of its own.
const RelaySurface config.Surface = "relay"

// relayWait is short, so that the person's hub soon learns of an approval that is needed or given, and of progress.
const relayWait = time.Second

// IsRelay reports whether the caller is a person's own hub that passes on its agent's calls to this team's hub.
// That changes only the form of lists and answers, so it does not matter that any client can claim it.
func (s *Service) IsRelay(caller *catalog.Caller) bool {
	return caller.Client == buildinfo.Name && s.Settings().Team != nil
}

// patience is how long a request waits for a call before it answers that the call goes on.
func (s *Service) patience(caller *catalog.Caller) time.Duration {
	if s.IsRelay(caller) {
		return relayWait
	}
	return s.Settings().Limits.Wait.Duration
}

func (s *Service) relayedTools(caller *catalog.Caller, view gate.View) (tools []listedTool) {
	entries := view.Tools()
	if !s.isBlocked(caller, "vantage_status") {
		entries = append(entries, s.own["vantage_status"])
	}
	for _, entry := range entries {
		tools = append(tools, listedTool{
			Name: entry.Public, Title: entry.Title, Description: entry.Description, InputSchema: entry.InputSchema,
			Meta: map[string]catalog.Category{catalog.CategoryKey: entry.Category},
		})
	}
	return tools
}

// relayedNotYet is notYet for a person's hub, which words the answer for its agent itself.
func (s *Service) relayedNotYet(caller *catalog.Caller, id string) error {
	waiting, state := failure.New(failure.StillRunning, "the call is still running"), catalog.RemoteState{}
	if asked := s.Gate.Approvals.BlockingApproval(id); asked.ID != "" {
		waiting.Token, waiting.Message, state.HowToApprove = failure.AwaitingApproval, "the call waits for approval", s.howToApprove(caller, asked, false)
	}
	for _, item := range s.workOf(caller) {
		if item.ID == id {
			state.Done, state.Total, state.Message = item.Done, item.Total, item.Message
		}
	}
	waiting.ID = id
	return waiting.WithEvidence(state)
}
