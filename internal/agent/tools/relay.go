package tools

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory"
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
		description, decision := entry.Description, config.Allow
		if entry != s.own["vantage_status"] {
			decision = view.Decision(entry)
			if entry.Source.Info.Name == memory.Name { // The person's hub has the same tools, for a memory of its own.
				description = "In the team's shared memory, not the user's own: " + description
			}
		}
		tools = append(tools, listedTool{
			Name: entry.Public, Title: entry.Title, Description: description, InputSchema: entry.InputSchema,
			Meta: map[string]string{catalog.CategoryKey: string(entry.Category), catalog.DecisionKey: string(decision)},
		})
	}
	return tools
}

// TeamMemoryHint tells an agent of the memory on each team's hub that it can search. It is empty if there is none.
func TeamMemoryHint(view gate.View) string {
	var searches []string
	for _, src := range view.Sources() {
		if len(src.Entries) == 0 || src.Entries[0].TeamDecision == "" {
			continue
		}
		if search, err := view.Resolve(src.Info.Name + catalog.Separator + "vant_search"); err == nil {
			searches = append(searches, search.Public)
		}
	}
	if searches == nil {
		return ""
	}
	return "vant_search has only the user's own notes; search the team's with " + display.Shorten(strings.Join(searches, " and "), 100) + "."
}

var calledSource = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(?:call_tool|pages)\(\s*["'](([\w-]+?)__[\w.-]*)`)
})

// checkRelayedScript refuses a script that calls a source which the team's hub lacks. Its agent also sees the tools of the person's own hub.
func checkRelayedScript(view gate.View, code string) error {
	sources := view.Sources()
	for _, called := range calledSource().FindAllStringSubmatch(code, -1) {
		if called[2] != catalog.SavedSource && !slices.ContainsFunc(sources, func(src *catalog.SourceTools) bool { return src.Info.Name == called[2] }) {
			return failure.New(failure.InvalidArguments, "the script was not saved: it would run on the team's hub, which has no tool named %.200q", called[1]).
				WithNext("Call only the team's tools, or save the script on the user's own hub, where it can call those of both.")
		}
	}
	return nil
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
