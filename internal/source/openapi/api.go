// Package openapi makes any app with an OpenAPI description a source, with a tool for each operation.
//
// Package spec converts the description. This one keeps it current and cached (api.go, load.go), holds
// the owner's credentials (access.go, hidden.go), and makes the calls (request.go, route.go, call.go, reply.go).
package openapi

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source"
	"github.com/vantage-mcp/vantage-mcp/internal/source/openapi/spec"
	"github.com/vantage-mcp/vantage-mcp/internal/system/webclient"
)

const (
	// cachePatience bounds how long a keychain that asks its user can hold up the hub's start.
	cachePatience = 200 * time.Millisecond
	maxProblem    = 4000
)

// An API is one [apis.NAME] table as a source.
type API struct {
	source.Options
	name     string
	settings config.API
	client   *http.Client
	// single opens a connection for each request, so that net/http never repeats one.
	single  *http.Client
	open    context.Context // ends at Close
	close   context.CancelFunc
	asks    chan chan struct{} // for a look at the description; each is closed after it
	retries chan struct{}
	ended   chan struct{}

	mu          sync.Mutex
	offer       *offer // nil until the tools are known
	loadProblem string
	callProblem string // since the last answer
}

// An offer is the tools of one version of the description.
type offer struct {
	*access
	tools      []*catalog.Tool
	operations []spec.Operation
	about      string
	leftOut    string
}

// New returns an API that loads its tools at once, from the cache if it can.
func New(name string, settings config.API, options source.Options) *API {
	a := &API{
		Options: options, name: name, settings: settings, client: webclient.New(), single: webclient.New(),
		asks: make(chan chan struct{}), retries: make(chan struct{}, 1), ended: make(chan struct{}),
	}
	a.Secrets.LearnSetting("", settings.Spec) // Listing shows it
	a.single.Transport.(*http.Transport).DisableKeepAlives = true
	a.open, a.close = context.WithCancel(options.Life)
	cacheTried := make(chan struct{})
	go a.follow(cacheTried)
	select {
	case <-cacheTried:
	case <-time.After(cachePatience):
	}
	return a
}

// Listing implements catalog.Source.
func (a *API) Listing() catalog.Listing {
	a.mu.Lock()
	defer a.mu.Unlock()
	listing := catalog.Listing{
		Name: a.name, State: catalog.Loading, Problem: cmp.Or(a.callProblem, a.loadProblem),
		Unprefixed: a.settings.Prefix != nil && !*a.settings.Prefix, ConsentFlag: a.settings.ConsentFlag,
		ReachesFiles: true, // the app may run on this machine
		Command:      a.Secrets.Redact(a.settings.Spec),
	}
	if o := a.offer; o != nil {
		listing.State, listing.Tools, listing.Instructions, listing.Identity = catalog.Running, o.tools, o.about, o.identity
		listing.Problem = strings.Trim(listing.Problem+"; "+o.leftOut, "; ")
	}
	if a.callProblem != "" || a.offer == nil && a.loadProblem != "" {
		listing.State = catalog.Failed
	}
	if a.callProblem != "" {
		listing.Next = fmt.Sprintf("See that the app is running, and that [apis.%s] in %s has its address. The next call tries it again.", a.name, config.FileName)
	} else if a.loadProblem != "" {
		listing.Next = fmt.Sprintf("Mend what that names, or [apis.%s] in %s. The description is read again by itself.", a.name, config.FileName)
	}
	return listing
}

// Retry implements catalog.Retrier. Only a call can show that the app answers again, so a failed call is forgotten.
func (a *API) Retry() {
	a.report(&a.callProblem, nil)
	select {
	case a.retries <- struct{}{}:
	default:
	}
}

// Ready implements catalog.Source. It proves the description and the credentials' presence, and calls no operation.
func (a *API) Ready(ctx context.Context) error {
	looked := make(chan struct{})
	select {
	case a.asks <- looked:
	case <-a.ended:
		return catalog.ErrStale
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	select {
	case <-looked:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.offer == nil {
		return a.unavailable(a.loadProblem)
	}
	return nil
}

// Close lets the calls that are running finish.
func (a *API) Close() error {
	a.close()
	<-a.ended
	a.client.CloseIdleConnections()
	return nil
}

func (a *API) unavailable(problem string) *failure.Error {
	return failure.New(failure.SourceUnavailable, "the API %s is not available: %s", a.name, problem).
		WithNext("Try again later. If it keeps failing, tell the user.")
}

// report sets or clears one of the API's problems.
func (a *API) report(problem *string, err error) {
	var text string
	if err != nil && !errors.Is(err, context.Canceled) {
		text = display.Shorten(a.Secrets.Redact(strings.ReplaceAll(err.Error(), "\n", "; ")), maxProblem)
	}
	a.mu.Lock()
	changed := *problem != text
	*problem = text
	a.mu.Unlock()
	if changed {
		if a.Catalog.Changed(); text != "" {
			slog.Warn("an API failed", "api", a.name, "cause", text)
		}
	}
}

// publish replaces the tools.
func (a *API) publish(description *spec.Description, owner *access) error {
	owner, err := owner.completed(description)
	if err != nil {
		return err
	}
	next := &offer{access: owner, about: description.About, operations: description.Operations}
	leftOut := slices.Clone(description.LeftOut)
	for i := range next.operations {
		operation := &next.operations[i]
		base, err := owner.baseOf(operation.Server)
		if err != nil {
			leftOut = append(leftOut, fmt.Sprintf("%s (%v)", operation.Name, err))
			continue
		}
		tool := &catalog.Tool{Name: operation.Name, Description: operation.Description, InputSchema: operation.Schema, Category: operation.Category}
		if category, ok := a.settings.Categories.Of(tool.Name); ok {
			tool.Category, tool.CategoryIsOwners = category, true
		}
		e := &endpoint{API: a, offer: next, Operation: operation, base: base}
		tool.Prepare, tool.Run = e.prepare, e.run
		next.tools = append(next.tools, tool)
	}
	if len(leftOut) > 0 {
		next.leftOut = display.Shorten(fmt.Sprintf("%d left out: %s", len(leftOut), strings.Join(leftOut, ", ")), maxProblem)
		slog.Warn("operations are left out", "api", a.name, "operations", display.Shorten(strings.Join(leftOut, ", "), 1<<18))
	}
	if len(next.tools) == 0 {
		return errors.New("none of its operations is usable; " + next.leftOut)
	}
	a.Catalog.ReportTools(catalog.ToolList{Source: a.name, Identity: next.identity, Tools: next.tools})
	a.Catalog.Publish(func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.offer = next
	})
	return nil
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
