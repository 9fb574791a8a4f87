package memory

import (
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/brain"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

// allScopes is the scope of a read that wants both the project's and the shared notes.
const allScopes = "all"

// readScope and writeScope are embedded in the arguments of the tools that name or find notes.
type (
	readScope struct {
		Scope string `json:"scope,omitzero" enum:"project,shared,all" jsonschema:"default: this project's notes, then the shared ones"`
	}
	writeScope struct {
		Scope string `json:"scope,omitzero" enum:"project,shared" jsonschema:"default: where the note is; a new one is this project's. Use shared for what holds in every project"`
	}
)

func (r readScope) chosenScope() string  { return r.Scope }
func (w writeScope) chosenScope() string { return w.Scope }

// scoped decides which notes a call reaches. chosen is its argument scope, which may be empty.
func (s *Source) scoped(caller *catalog.Caller, chosen string) (brain.Caller, error) {
	scope := notes.Scope{Chosen: chosen != "", NoProject: chosen == notes.SharedScope, NoShared: chosen == notes.ProjectScope}
	scope.Off = s.settings.Scope == config.SharedNotes || caller.Brain != "" || strings.HasPrefix(caller.Agent, VantAgentPrefix)
	if !scope.Off && caller.Project != nil && caller.Project.Name != "" {
		scope.Project = notes.ProjectFolder(caller.Project.Name)
	} else if scope.AllProjects = caller.Principal.IsOwner(); scope.NoShared {
		cause := "you are not working in a project"
		if scope.Off {
			cause = "this memory has no scopes"
		}
		return brain.Caller{}, failure.New(failure.InvalidArguments, "%s, so no note is a project's", cause).WithNext("Leave scope out to use the shared notes.")
	}
	return brain.Caller{Caller: caller, Scope: scope}, nil
}
