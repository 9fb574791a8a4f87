package tools

import (
	"context"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/approval"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory"
	"github.com/vantage-mcp/vantage-mcp/internal/source/saved"
)

const (
	// maxSavedDepth is the longest chain of saved scripts that call one another.
	maxSavedDepth = 10
	// maxSavedAtDepth is how many saved scripts run at once at each depth below one script of an agent. A script
	// waits only for deeper ones, so this cannot deadlock, and one that fans out without end soon meets maxSavedDepth.
	maxSavedAtDepth = 8
)

// saveHint ends the description of execute for those who may save.
const saveHint = " To keep a script as a tool that search finds, call the tool save_script(name, code); the code defines `async def main(typed args)` with a docstring."

// whyNoSaving is empty if the caller may save scripts. One that policy keeps from writing notes by that tool's name may not.
func whyNoSaving(view gate.View) string {
	for _, name := range []string{memory.SaveScript, "vant_set_memory"} {
		if _, err := view.Resolve(name); err != nil {
			return "the owner's policy does not allow " + name
		}
	}
	return view.WhyNoSavedScripts()
}

// turns holds a token for each saved script that runs at a depth below one script of an agent.
type turns [maxSavedDepth]chan struct{}

type turnsKey struct{}

func withTurns(ctx context.Context) context.Context {
	var all turns
	for depth := range all {
		all[depth] = make(chan struct{}, maxSavedAtDepth)
	}
	return context.WithValue(ctx, turnsKey{}, all)
}

// RunSaved runs a saved script's main for a call of its tool.
func (s *Service) RunSaved(ctx context.Context, call *catalog.Call, run *catalog.SavedRun) (*catalog.Result, error) {
	chain := call.Caller.Script.SavedChain()
	if len(chain) == maxSavedDepth {
		err := failure.New(failure.ScriptLimit, "saved scripts call one another more than %d deep: %s", maxSavedDepth, strings.Join(append(call.Caller.Script.SavedNames(), run.Name), " > ")).
			WithNext("A script probably calls itself without end; use a loop instead. %s", saved.HowToMend(run.Name))
		chain[0].End(err) // A script could catch the error and call again, at every depth.
		return nil, err
	}
	if all, isNested := ctx.Value(turnsKey{}).(turns); isNested {
		select {
		case all[len(chain)] <- struct{}{}:
			defer func() { <-all[len(chain)] }()
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	result, err := s.runScript(ctx, call.Caller, catalog.Script{Code: run.Code, Saved: run}, call.Arguments)
	if failure.Is(err, failure.ScriptError) { // Its line is one of a script that the agent may never have seen.
		named := *failure.From(err)
		named.Message = run.Name + ", " + named.Message
		if !strings.Contains(named.Next, memory.SaveScript) {
			named.Next = strings.TrimSpace(named.Next + " Check your arguments first, and change the script only if the fault is its own. " + saved.HowToMend(run.Name))
		}
		return nil, &named
	}
	return result, err
}

// CheckScript implements memory.ScriptRunner.
func (s *Service) CheckScript(ctx context.Context, caller *catalog.Caller, code string) error {
	if cause := whyNoSaving(s.Gate.View(caller)); cause != "" {
		return failure.New(failure.DeniedByPolicy, "scripts cannot be saved here, because %s", cause).WithNext("Tell the user.")
	}
	if s.IsRelay(caller) {
		if err := checkRelayedScript(s.Gate.View(caller), code); err != nil {
			return err
		}
	}
	err := s.Scripts.Check(ctx, code, s.scriptLimits(caller))
	if failure.Is(err, failure.ScriptError) {
		cause := failure.From(err)
		return failure.New(failure.InvalidArguments, "the script was not saved: %s", cause.Message).
			WithEvidence(cause.Evidence).WithNext("%s", strings.TrimSpace(cause.Next+" Mend it and save it again."))
	}
	return err
}

// ScriptChanged implements memory.ScriptRunner.
func (s *Service) ScriptChanged(ctx context.Context, caller *catalog.Caller) (lapsed []string) {
	before := s.Gate.Approvals.Grants()
	s.Gate.GlanceAtSavedScripts(ctx, caller)
	s.Catalog.Changed() // Clients in other projects may list the script too.
	for _, grant := range s.Gate.Approvals.Grants() {
		if grant.Moved && grant.Script != nil && grant.Principal == caller.Principal.Name &&
			slices.ContainsFunc(before, func(old approval.Grant) bool { return old.ID == grant.ID && !old.Moved }) {
			lapsed = append(lapsed, grant.Tools()+" for "+grant.Script.String())
		}
	}
	return lapsed
}

// refreshListedScripts reads the caller's saved scripts if its tool list shows any.
func (s *Service) refreshListedScripts(caller *catalog.Caller, surface config.Surface) {
	if surface == config.Direct || slices.ContainsFunc(s.Settings().Pinned, isSavedScript) {
		ctx, cancel := context.WithTimeout(context.Background(), LoadingPatience)
		defer cancel()
		s.Gate.GlanceAtSavedScripts(ctx, caller)
	}
}

func isSavedScript(tool string) bool { return strings.HasPrefix(tool, saved.Prefix) }
