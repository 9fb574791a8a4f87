package memory

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog/schema"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/pysignature"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/brain"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

// SaveScript is the name of the tool that saves a script.
const SaveScript = "save_script"

// A ScriptRunner is the part of the hub that runs saved scripts.
type ScriptRunner interface {
	// CheckScript says why the caller could not run the code. It runs none of it.
	CheckScript(ctx context.Context, caller *catalog.Caller, code string) error
	// ScriptChanged follows each write of a saved script's note. It names those of the caller's grants that the write has ended.
	ScriptChanged(context.Context, *catalog.Caller) (lapsed []string)
}

// Scripts returns the caller's saved scripts, and a name for the brain, branch and project that they come from.
// It makes no brain where there is none. The Vant API has no scripts.
func (s *Source) Scripts(ctx context.Context, caller *catalog.Caller, patience time.Duration) (place string, scripts []brain.Script, err error) {
	scoped, _ := s.scoped(caller, "") // Only a chosen scope can be refused.
	if strings.HasPrefix(caller.Agent, VantAgentPrefix) {
		return "", nil, nil
	}
	var branch string
	err = s.Browse(ctx, caller, func(ctx context.Context, b *brain.Brain) (err error) {
		branch, scripts, err = b.Scripts(ctx, scoped, patience)
		return err
	})
	place = fmt.Sprintf("%q %q %q", caller.Brain, branch, scoped.Scope.Project)
	if s.team != nil { // Each principal has its replica, and one that is behind must not end the grants of the others.
		place += caller.Principal.Name
	}
	return brain.Digest(place), scripts, err
}

type saveScriptArguments struct {
	Name string `json:"name" jsonschema:"letters, digits, _ and -; saving under a name again replaces that script"`
	Code string `json:"code" jsonschema:"Python as for execute, which defines async def main(...) and does not call it"`
	writeScope
}

type savedScript struct {
	Done      bool   `json:"saved"`
	Tool      string `json:"tool"`
	Signature string `json:"signature"`
	brain.Written
	Next string `json:"next"`
}

func (s savedScript) withLapsedGrants(lapsed []string) savedScript {
	if len(lapsed) > 0 {
		s.Next += " The change has ended the grant of " + strings.Join(lapsed, ", and of ") + ". Tell the user that the next run waits for approval again."
	}
	return s
}

func (s *Source) saveScriptTool() *catalog.Tool {
	return tool(s, SaveScript, catalog.Memory,
		"Save a Python script for reuse, as the tool saved__NAME that any agent can search for and call. "+
			"The code defines `async def main(...)`: its typed parameters become the tool's arguments, and its docstring the description, so say there what it is for. "+
			"A saved script is the note "+notes.ScriptFile("NAME")+": read it with vant_get_memory, and delete it with vant_delete_memory.", s.saveScript)
}

func (s *Source) saveScript(ctx context.Context, b *brain.Brain, call scopedCall, in saveScriptArguments) (any, error) {
	const prefix = catalog.SavedSource + catalog.Separator
	name := strings.TrimSuffix(strings.TrimPrefix(in.Name, prefix), ".py")
	if !notes.IsScriptName(name) {
		return nil, failure.New(failure.InvalidArguments, "name: %.100q cannot name a script", in.Name).WithNext("Use up to 64 letters, digits, _ and -, as in triage_issues.")
	}
	signature, err := pysignature.Parse(in.Code)
	if err != nil {
		return nil, failure.New(failure.InvalidArguments, "the script was not saved: %v", err).
			WithNext(`Mend it and save it again. A saved script looks like this: async def main(repo: str, limit: int = 10): """What it does.""" ...`)
	}
	if s.runner == nil || strings.HasPrefix(call.Caller.Agent, VantAgentPrefix) {
		return nil, failure.New(failure.InvalidArguments, "scripts cannot be saved through this API")
	}
	if err := s.runner.CheckScript(ctx, call.Caller.Caller, in.Code); err != nil {
		return nil, err
	}
	written, err := b.Set(ctx, call.Caller, brain.Target{Name: notes.ScriptFile(name)}, in.Code)
	if err != nil {
		return nil, err
	}
	answer := savedScript{true, prefix + name, prefix + name + "(" + schema.Parameters(signature.Schema) + ")", written, "Call it like any tool."}
	if own := call.Caller; own.Scope.Project != "" && own.Scope.NoProject {
		own.Scope.NoProject, own.Scope.NoShared = false, true
		if isHidden, _ := b.Has(ctx, own, notes.ScriptFile(name)); isHidden {
			answer.Next = "In this project, the project's own script of that name still hides this one."
		}
	}
	if written.Merged {
		answer.Next += " Others' changes were merged in, so read it again."
	}
	if signature.Description == "" {
		answer.Next += " Give main a docstring, or search finds it only by its name."
	}
	return answer, nil
}
