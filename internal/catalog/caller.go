package catalog

import (
	"slices"
	"strings"
)

// A Caller is who makes a call. Each door builds one; it does not change afterwards.
type Caller struct {
	Agent  string   `json:"agent"`           // stable across reconnects and hub restarts
	Client string   `json:"client,omitzero"` // the name that the MCP client gave; not verified
	Folder string   `json:"folder,omitzero"` // the client's working folder
	Only   []string `json:"only,omitzero"`   // if set, the only sources that exist for this caller
	Brain  string   `json:"brain,omitzero"`  // an absolute path; empty for the default brain
	Script *Script  `json:"-"`               // set for calls made inside a script

	Principal Principal `json:"-"`
	Project   *Project  `json:"-"` // nil outside a project

	Connection  Connection `json:"-"`
	Peer        Peer       `json:"-"` // nil unless the request came by MCP
	Environment []string   `json:"-"` // the client's variables, for client_env alone
	// ListsReadResult means that the caller's surface has read_result, rather than call_tool, to collect a call with.
	ListsReadResult bool `json:"-"`
}

// Reaches reports whether a source exists for the caller.
func (c *Caller) Reaches(source string) bool {
	return len(c.Only) == 0 || slices.Contains(c.Only, source)
}

// A Principal is who stands behind a caller. The door proves it, and nothing that a client says can set it.
// The zero value is the owner: local clients, and those that have the hub's own token.
type Principal struct {
	Name string `json:"name"` // of a named token or, on a team's hub, of a person
	Role string `json:"role"`
	// TokenID tells a token from the earlier ones that had its name.
	TokenID string `json:"token_id,omitzero"`
}

// IsOwner reports whether the principal is the hub's owner.
func (p Principal) IsOwner() bool { return p.Name == "" }

// IsPerson reports whether the principal signed in to a team's hub. A person's name has an @, which a token's cannot.
func (p Principal) IsPerson() bool { return strings.Contains(p.Name, "@") }

// AgentID returns the id of one of the principal's agents. Whatever belongs to an agent is filed under this id,
// so no principal can reach another's by claiming the same id.
func (p Principal) AgentID(claimed string) string {
	if p.IsOwner() {
		return claimed
	}
	return PrincipalPrefix + p.Name + "/" + claimed
}

// PrincipalPrefix starts the id of each agent that is not the owner's.
const PrincipalPrefix = "token:"

// PrincipalOf returns the name of the principal in an [Principal.AgentID]. It is empty for the owner.
func PrincipalOf(agent string) string {
	rest, hasPrincipal := strings.CutPrefix(agent, PrincipalPrefix)
	if !hasPrincipal {
		return ""
	}
	name, _, _ := strings.Cut(rest, "/")
	return name
}

// A Project is where a caller works: a git repository, or a folder with a project file.
type Project struct {
	// ID is the same for all worktrees of one local repository. Grants and trust follow it. It is the main worktree's
	// folder, with a number after it if another repository was in that folder before.
	ID string `json:"id"`
	// Root is the top of the caller's own worktree, for which ${project} stands.
	Root string `json:"root"`
	// Name is how the project is shown. Its notes follow it.
	Name string `json:"name"`
}
