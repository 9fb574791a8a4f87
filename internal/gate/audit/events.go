package audit

import "github.com/vantage-mcp/vantage-mcp/internal/data/failure"

// The events of a call, besides the token of a failure.
const (
	Asked     = "asked"     // it waits for the owner
	Started   = "started"   // it is not a read, and is about to run
	Succeeded = "ok"        // it ran
	Withdrawn = "withdrawn" // the caller cancelled it before it ran
	Cancelled = "cancelled" // or while it ran
)

// ScriptText is the event of the record that has a script's text. It is no call, and follows the script's calls.
const ScriptText = "script"

// The events that are the owner's doing. The record's Tool says what was changed.
const (
	Granted     = "granted"
	Revoked     = "revoked"
	Configured  = "configured"
	Restored    = "restored" // a note, to an earlier version
	Installed   = "installed"
	Uninstalled = "uninstalled"
)

// A Kind is a group of events. The console's plot and its list both go by it, so that their numbers agree.
type Kind string

const (
	Waiting Kind = "waiting" // the call has not ended, and a later record says how it did
	Done    Kind = "done"
	Refused Kind = "refused" // by policy, by the owner or by time
	Failed  Kind = "failed"
	ByOwner Kind = "owner" // not a call
)

// KindOf returns the kind of an event, and nothing for one that only adds to other records.
func KindOf(event string) Kind {
	switch event {
	case "", ScriptText:
		return ""
	case Asked, Started:
		return Waiting
	case Succeeded:
		return Done
	case string(failure.DeniedByPolicy), string(failure.DeniedByOwner), string(failure.ApprovalExpired):
		return Refused
	case Granted, Revoked, Configured, Restored, Installed, Uninstalled:
		return ByOwner
	}
	return Failed
}
