package catalog

import (
	"cmp"
	"context"
	"errors"
)

// A Source offers tools. It changes them within [Catalog.Publish], and tells [Catalog.Changed] of the rest of its Listing.
type Source interface {
	// Listing describes the source as it is now. It never blocks, and starts nothing.
	Listing() Listing
	// Ready returns nil once the source has proved that it answers.
	Ready(context.Context) error
	// Close stops all of the source's work and waits for it.
	Close() error
}

// A State says whether a source can take calls.
type State string

const (
	Idle    State = "idle"    // not running; a call starts it
	Loading State = "loading" // its tools are not known yet
	Running State = "ready"
	Failed  State = "failed"
	// NeedsLogin is a failure that only `vantage-mcp login` mends.
	NeedsLogin State = "needs_login"
)

// A Listing is what a source offers at one moment.
type Listing struct {
	Name    string
	State   State
	Problem string // why it failed, or what is wrong with some of its tools
	// Next tells the owner what to do about the problem.
	Next string
	// Repairs names the flaws of the server or of its description that the hub works around.
	Repairs []string
	// Command is the command line or the address behind the source, without secrets. LogFile has what it printed.
	Command, LogFile string
	// Sandbox says what the source's process may use, if it is confined.
	Sandbox string
	// Tools is the same slice for as long as the tools do not change.
	Tools []*Tool
	// Instructions is the source's own advice. It goes with an agent's first search hits in the source.
	Instructions string

	// Builtin sources are part of the product. Their tools' names are reserved and carry no prefix.
	Builtin bool
	// PartOf, if set, names the source that this one belongs to. It exists for exactly the callers that reach that one.
	PartOf string
	// Unprefixed tools keep their own names.
	Unprefixed bool
	// SearchHint is one line of a built-in source for the description of search_tools, with its main signatures.
	SearchHint string
	// HubInstructions is what a built-in source adds to the server instructions.
	HubInstructions string

	// Identity is the command or URL behind the source. Grants lapse when it changes.
	Identity string
	// SessionsEnded counts how often the source's process, session or host has ended.
	SessionsEnded int
	// ReachesFiles is set if a path in an argument may be opened on this machine, relative to one of Folders.
	ReachesFiles bool
	Folders      []string
	// Offer, if set, is a grant that the source proposes for some of its tools.
	Offer *GrantOffer
	// ConsentFlag names an argument that only the owner's approval may set.
	ConsentFlag string
	// RemoteGate is the owner's gate = "remote": the source asks for approval by itself, so policy here only denies.
	RemoteGate bool
	// SkipValidation is the owner's validate = false: arguments are not checked against the tools' schemas.
	SkipValidation bool
}

// ReachedAs returns the name that a list of sources, such as a role's, must hold for this one to exist.
func (l *Listing) ReachedAs() string { return cmp.Or(l.PartOf, l.Name) }

// A Retrier is a source that pauses between tries after it has failed.
type Retrier interface {
	// Retry ends the pause and tries again in the background, because the owner may have mended the cause.
	Retry()
}

// A StatusReporter is a built-in source that adds a member, under its own name, to vantage_status.
type StatusReporter interface {
	Report(context.Context, *Caller) any
}

// A ResourceProvider is a source that also offers resources to read.
type ResourceProvider interface {
	// Resources lists the entry points. It never blocks.
	Resources() []Resource
	// ReadResource fails with ErrNoResource if the URI is not one of the source's.
	ReadResource(ctx context.Context, caller *Caller, uri string) (mimeType, text string, err error)
}

// A Resource is a document that a ResourceProvider lists.
type Resource struct {
	URI, Name, Description, MIMEType string
}

// ErrNoResource means that the next ResourceProvider should be asked.
var ErrNoResource = errors.New("no such resource")

// ResourceRead returns a placeholder tool for reading a resource, so that policy can decide on that as on any tool.
func ResourceRead() *Tool { return &Tool{Name: "resources/read", Category: Reads} }
