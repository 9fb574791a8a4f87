// Package failure defines the error that every failed call returns, whichever way the call came in.
package failure

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Token names a kind of failure. Programs match on it, so tokens never change.
type Token string

const (
	UnknownTool       Token = "unknown_tool"
	AmbiguousTool     Token = "ambiguous_tool"
	InvalidArguments  Token = "invalid_arguments"
	DeniedByPolicy    Token = "denied_by_policy"
	DeniedByOwner     Token = "denied_by_owner"
	ApprovalExpired   Token = "approval_expired"
	AwaitingApproval  Token = "awaiting_approval"
	StillRunning      Token = "still_running"
	SourceUnavailable Token = "source_unavailable"
	OutcomeUnknown    Token = "outcome_unknown"
	TooLarge          Token = "too_large"
	Busy              Token = "busy"
	ScriptError       Token = "script_error"
	ScriptLimit       Token = "script_limit"
	Cancelled         Token = "cancelled"
	Conflict          Token = "conflict"
	Locked            Token = "locked"
	BridgeUnavailable Token = "BridgeUnavailable"
	BridgePipeBusy    Token = "BridgePipeBusy"
	// ToolFailed is a failure that a tool reported in its own words.
	ToolFailed Token = "tool_error"
)

// An Error tells an agent what went wrong and what to do about it.
type Error struct {
	Token     Token  `json:"token"`
	Message   string `json:"message"`
	Evidence  any    `json:"evidence,omitzero"`
	Next      string `json:"next,omitzero"`
	Reference string `json:"reference,omitzero"`
	ID        string `json:"id,omitzero"`

	// SourceFault marks a failure that no caller provoked. Only these open a source's circuit breaker.
	SourceFault bool `json:"-"`
}

// New returns a failure with a formatted message.
func New(token Token, format string, args ...any) *Error {
	return &Error{Token: token, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// WithNext sets the step that the caller should take, and returns e.
func (e *Error) WithNext(format string, args ...any) *Error {
	e.Next = fmt.Sprintf(format, args...)
	return e
}

// WithEvidence attaches facts that are sent as JSON, and returns e.
func (e *Error) WithEvidence(evidence any) *Error {
	e.Evidence = evidence
	return e
}

// AsSourceFault sets SourceFault, and returns e.
func (e *Error) AsSourceFault() *Error {
	e.SourceFault = true
	return e
}

// From returns the failure inside err. Any other error becomes source_unavailable.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return New(SourceUnavailable, "%v", err)
}

// Is reports whether err is a failure with the token.
func Is(err error, token Token) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Token == token
}

// Envelope returns {"error": e}.
func (e *Error) Envelope() jsontext.Value {
	envelope, err := json.Marshal(map[string]*Error{"error": e}, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		bare := *e
		bare.Evidence = err.Error()
		return bare.Envelope()
	}
	return envelope
}
