// Package catalog defines the nouns that every door and source shares (Tool, Source, Caller, Call,
// Result), and gives tools their public names.
// Its packages schema and toolsearch validate arguments and search for tools. It holds no policy: see package gate.
package catalog

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog/schema"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/shape"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

// A Category says what kind of effect a call has. Policy is set per category.
type Category string

const (
	Reads       Category = "reads"
	Navigation  Category = "navigation"
	Memory      Category = "memory"
	Writes      Category = "writes"
	Destructive Category = "destructive"
	Money       Category = "money"
	AIMetered   Category = "ai_metered"
	// Scripted is the category of a saved script. It is not among the Categories, because policy decides on each of the script's calls instead.
	Scripted Category = "script"
)

// Categories lists every category, the harmless ones first.
var Categories = []Category{Reads, Navigation, Memory, Writes, Destructive, Money, AIMetered}

// SearchCategories lists those by which tools can be looked for.
var SearchCategories = append(slices.Clip(Categories), Scripted)

// A Tool is one operation of a source. It does not change once it is listed.
type Tool struct {
	Name        string // as its source knows it
	Title       string
	Description string
	InputSchema jsontext.Value
	Leniency    schema.Leniency
	// Returns sketches the value that a script gets; zero if the source does not say.
	Returns  shape.Sketch
	Category Category
	// CategoryIsOwners is set if the category comes from the owner's settings, and not from the source.
	CategoryIsOwners bool
	// Outlives is set if a call starts work that goes on without its agent, and ends early only if [WasCancelled].
	// limits.call_timeout does not apply, and any agent of the same principal and project may cancel the call.
	Outlives bool
	// TeamDecision is what a team's hub usually decides on the tool. It is empty unless the tool is such a hub's.
	TeamDecision string
	// Version, if set, changes whenever the tool does something else than before, which its description need not show.
	Version string

	// Prepare, if set, sees a call once its arguments are valid and before policy does. It may set
	// the call's Category and Attachment and make paths in its Arguments absolute, and must have no other effect.
	Prepare func(context.Context, *Call) error
	// Run does the work, after the gate has let the call through. It returns promptly once the
	// context ends. Its errors should be *failure.Error.
	Run func(context.Context, *Call) (*Result, error)
}

const maxSummary = 160

// Summary is the first sentence of the description.
func (t *Tool) Summary() string {
	text := strings.TrimSpace(cmp.Or(t.Description, t.Title))
	text, _, _ = strings.Cut(display.Shorten(text, 4*maxSummary), "\n\n")
	text = strings.Join(strings.Fields(text), " ")
	const shortestSentence = 20 // so that "e.g. " and "Deprecated. " do not end it
	if len(text) > shortestSentence {
		if end := strings.Index(text[shortestSentence:], ". "); end >= 0 {
			text = text[:shortestSentence+end+1]
		}
	}
	return display.Shorten(text, maxSummary)
}

// Call runs the tool, and turns a panic into an error of this call.
func (t *Tool) Call(ctx context.Context, call *Call) (result *Result, err error) {
	panicked := panics.Catch(func() { result, err = t.Run(ctx, call) })
	return result, cmp.Or(panicked, err)
}

// ErrStale is what Run returns, having done nothing, when the source turns out to define the tool
// differently now. The gate then starts over with the new definition.
var ErrStale = errors.New("the tool's definition has changed")

// ErrNotRun marks the error of a call that was cancelled before it was allowed, and so had no effect.
var ErrNotRun = errors.New("the call did not run")

// A Call is one use of a tool.
type Call struct {
	Caller    *Caller
	Arguments jsontext.Value // an object that fits the tool's schema
	Category  Category       // the tool's, unless Prepare changed it
	// Attachment is text that Prepare read on the call's behalf, such as a file that will be run.
	// The owner sees it beside the arguments, and Run uses it instead of reading again.
	Attachment string
	// GivesUpWork is set by Prepare if the call throws away or replaces work. Only a grant for its own tool covers such a call.
	GivesUpWork bool
	// StillAllowed, if set, is for a source to ask after a long wait, such as for its process to start.
	StillAllowed func() error
	// Progress, if set, tells the caller how far the call has come. Total is 0 when unknown.
	Progress func(done, total float64, message string)
}
