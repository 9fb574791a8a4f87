package audit

import (
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
)

// A Record is one line of the log.
type Record struct {
	Time     time.Time        `json:"time"`
	Event    string           `json:"event"`
	ID       string           `json:"id,omitzero"`
	Tool     string           `json:"tool,omitzero"`
	Category catalog.Category `json:"category,omitzero"`
	Agent    string           `json:"agent,omitzero"`
	Client   string           `json:"client,omitzero"`
	Folder   string           `json:"folder,omitzero"` // where the client works
	// Principal is empty for the owner.
	Principal string `json:"principal,omitzero"`
	Role      string `json:"role,omitzero"`
	Project   string `json:"project,omitzero"`
	// Script is the id of the script that made the call, and of the record that has the script's Code.
	Script string `json:"script,omitzero"`
	// SavedScript and ScriptAuthor are as in an [Origin].
	SavedScript  string `json:"saved_script,omitzero"`
	ScriptAuthor string `json:"script_author,omitzero"`
	// By is what let the call through: policy, owner, the name of a person, or grant and its id. For a denial, it is who gave that.
	By string `json:"by,omitzero"`
	// Reason says who cancelled the call, or what else ended it.
	Reason string `json:"reason,omitzero"`
	// Arguments may be given as the call has them. The log keeps what [Log.CleanArguments] returns.
	Arguments    jsontext.Value `json:"arguments,omitzero"`
	Code         string         `json:"code,omitzero"`
	Milliseconds int64          `json:"ms,omitzero"`

	isClean bool // Arguments are already as the log keeps them
}

// ForCall returns a record that says who makes a call.
func ForCall(id string, caller *catalog.Caller) Record {
	from := OriginOf(caller)
	record := Record{ID: id, Agent: from.Agent, Client: from.Client, Folder: from.Folder, Principal: from.Principal, Role: from.Role, Project: from.Project}
	if caller.Script != nil {
		record.Script, record.SavedScript, record.ScriptAuthor = caller.Script.ID, from.SavedScript, from.ScriptAuthor
	}
	return record
}

// Who names the caller for the owner.
func (r Record) Who() string {
	return Origin{Agent: r.Agent, Client: r.Client, Principal: r.Principal}.Who()
}

// An Origin is who makes a call, and where.
type Origin struct {
	Agent  string `json:"agent"`
	Client string `json:"client,omitzero"`
	Folder string `json:"folder,omitzero"`
	// Principal and Role are empty for the owner.
	Principal string `json:"principal,omitzero"`
	Role      string `json:"role,omitzero"`
	Project   string `json:"project,omitzero"`
	// SavedScript names the saved script that makes the call, after those that called it, as in "saved__triage > saved__label".
	SavedScript string `json:"saved_script,omitzero"`
	// ScriptAuthor names who last changed those scripts. It leaves out the owner.
	ScriptAuthor string `json:"script_author,omitzero"`
}

// WithAuthor returns a saved script's name as people are shown it.
func WithAuthor(savedScript, author string) string {
	if author == "" {
		return savedScript
	}
	return savedScript + " (last changed by " + author + ")"
}

// OriginOf returns what the owner is shown of a caller.
func OriginOf(caller *catalog.Caller) Origin {
	origin := Origin{Agent: caller.Agent, Client: caller.Client, Folder: caller.Folder, Principal: caller.Principal.Name, Role: caller.Principal.Role}
	origin.SavedScript = strings.Join(caller.Script.SavedNames(), " > ")
	origin.ScriptAuthor = strings.Join(caller.Script.SavedAuthors(), ", ")
	if caller.Project != nil {
		origin.Project = caller.Project.Name
	}
	return origin
}

// Who names the caller for the owner. The start of an agent's id tells two agents of one client apart.
func (o Origin) Who() string {
	who := o.claimedID()
	if !strings.Contains(who, ":") { // an id with a prefix may have been chosen, and differ only at its end
		who = fmt.Sprintf("%.5s", who)
	}
	if o.Client != "" && who != "" {
		who = " (" + who + ")"
	}
	if who = o.Client + who; o.Principal != "" {
		who += " as " + o.Principal
	}
	return who
}

// claimedID is the agent's id without its principal.
func (o Origin) claimedID() string {
	return strings.TrimPrefix(o.Agent, catalog.Principal{Name: o.Principal}.AgentID(""))
}
