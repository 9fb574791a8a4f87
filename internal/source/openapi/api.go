// Package openapi makes any app with an OpenAPI description a source, with a tool for each operation.
//
// Package spec converts the description into operations. This package keeps them current and cached (api.go, load.go),
// holds the owner's credentials (access.go, login.go, redact.go), and makes the calls: request.go builds a request, call.go sends
// it, and reply.go turns the response into a result.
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
	"github.com/vantage-mcp/vantage-mcp/internal/source/oauth"
	"github.com/vantage-mcp/vantage-mcp/internal/source/openapi/spec"
	"github.com/vantage-mcp/vantage-mcp/internal/system/webclient"
)

const (
	// cacheTimeout limits how long New waits for the cached tools. Loading them needs the secrets, and a keychain may first
	// ask its user, which must not hold up the hub's start.
	cacheTimeout = 200 * time.Millisecond
	maxProblem   = 4000
)

// An API is one [apis.NAME] table as a source.
type API struct {
	source.Options
	name      string
	settings  config.API
	usesLogin bool
	client    *http.Client
	// noReuseClient opens a new connection for each request. That keeps net/http from repeating a request, which it does
	// when a reused connection breaks.
	noReuseClient *http.Client
	ctx           context.Context // ends at Close
	cancel        context.CancelFunc
	checkRequests chan chan struct{} // each channel is closed once the description has been checked
	retries       chan struct{}
	stopped       chan struct{}

	mu           sync.Mutex
	toolSet      *toolSet // nil until the tools are known
	loadProblem  problem
	callProblem  problem           // why the last call got no reply, until one gets a reply
	loginProblem problem           // why the app last refused the login, until a call with it succeeds
	logins       map[string]*login // by person, which is empty unless each has their own
}

// A problem is something that status reports. It is zero if all is well.
type problem struct {
	text   string
	advice string // on the network settings, if one of them may help
}

// A toolSet holds the tools made from one revision of the description.
type toolSet struct {
	*access
	loginResource *oauth.Resource // nil unless the API uses OAuth
	offersLogin   bool            // the description has an OAuth flow
	tools         []*catalog.Tool
	routes        []*route
	repairs       []string
	about         string
	leftOut       string
}

// New returns an API that loads its tools at once, from the cache if it can.
func New(name string, settings config.API, options source.Options) *API {
	a := newAPI(name, settings, options)
	a.ctx, a.cancel = context.WithCancel(options.Life)
	cacheTried := make(chan struct{})
	go a.watch(cacheTried)
	select {
	case <-cacheTried:
	case <-time.After(cacheTimeout):
	}
	return a
}

// newAPI returns an API that has not begun to read its description.
func newAPI(name string, settings config.API, options source.Options) *API {
	options.Network = options.Network.With(settings.Network)
	a := &API{
		Options: options, name: name, settings: settings, client: webclient.New(webclient.Options{Network: options.Network}),
		noReuseClient: webclient.New(webclient.Options{Network: options.Network, NoReuse: true}),
		checkRequests: make(chan chan struct{}), retries: make(chan struct{}, 1), stopped: make(chan struct{}), logins: map[string]*login{},
	}
	a.Secrets.LearnSetting("", settings.Spec) // Listing shows it
	hasLogin := a.oauthClient().Revision() != ""
	a.usesLogin = !settings.SetsAuthorization() && (settings.OAuth.IsSet() || hasLogin || settings.Login != "")
	if a.usesLogin && !hasLogin && settings.OAuth.Grant != config.ClientCredentials && settings.Login != config.EachLogin {
		a.loginProblem.text = a.oauthClient().LoginNeeded("").Error()
	}
	return a
}

// Listing implements catalog.Source.
func (a *API) Listing() catalog.Listing {
	a.mu.Lock()
	defer a.mu.Unlock()
	listing := catalog.Listing{
		Name: a.name, State: catalog.Loading, Problem: cmp.Or(a.callProblem, a.loginProblem, a.loadProblem).text,
		Unprefixed: a.settings.Prefix != nil && !*a.settings.Prefix, ConsentFlag: a.settings.ConsentFlag,
		SkipValidation: a.settings.Validate != nil && !*a.settings.Validate,
		ReachesFiles:   true, // the app may run on this machine
		Command:        a.Secrets.Redact(a.settings.Spec),
	}
	if set := a.toolSet; set != nil {
		listing.State, listing.Tools, listing.Instructions, listing.Identity = catalog.Running, set.tools, set.about, set.identity
		listing.Repairs = set.repairs
		listing.Problem = strings.Trim(listing.Problem+"; "+set.leftOut, "; ")
	}
	switch {
	case a.callProblem.text != "":
		listing.State, listing.Next = catalog.Failed, cmp.Or(a.callProblem.advice,
			fmt.Sprintf("See that the app is running, and that [apis.%s] in %s has its address. The next call tries it again.", a.name, a.SettingsFile()))
	case a.loginProblem.text != "":
		listing.State, listing.Next = catalog.NeedsLogin, a.oauthClient().Advice()
	case a.loadProblem.text != "":
		listing.Next = cmp.Or(a.loadProblem.advice, fmt.Sprintf("Mend what that names, or [apis.%s] in %s. The description is read again by itself.", a.name, a.SettingsFile()))
		if a.toolSet == nil {
			listing.State = catalog.Failed
		}
	}
	return listing
}

// Retry implements catalog.Retrier. Only a call can show that the app answers again, so a failed call is forgotten.
func (a *API) Retry() {
	a.setProblem(&a.callProblem, nil)
	select {
	case a.retries <- struct{}{}:
	default:
	}
}

// Ready implements catalog.Source. It checks that the description loads and that the secrets exist. It calls no
// operation, so it does not prove that the app accepts the credentials.
func (a *API) Ready(ctx context.Context) error {
	checked := make(chan struct{})
	select {
	case a.checkRequests <- checked:
	case <-a.stopped:
		return catalog.ErrStale
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	select {
	case <-checked:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.toolSet == nil {
		return a.unavailable(strings.TrimSuffix(a.loadProblem.text+". "+a.loadProblem.advice, ". "))
	}
	return nil
}

// Close stops watching the description. Calls that are running may finish.
func (a *API) Close() error {
	a.cancel()
	<-a.stopped
	a.client.CloseIdleConnections()
	return nil
}

func (a *API) unavailable(cause string) *failure.Error {
	return failure.New(failure.SourceUnavailable, "the API %s is not available: %s", a.name, cause).
		WithNext("Try again later. If it keeps failing, tell the user.")
}

// setProblem sets one of the API's problems from err, or clears it if err is nil.
func (a *API) setProblem(which *problem, err error) {
	var next problem
	if err != nil && !errors.Is(err, context.Canceled) {
		next = problem{display.Shorten(a.Secrets.Redact(strings.ReplaceAll(err.Error(), "\n", "; ")), maxProblem), webclient.Advice(err)}
	}
	a.mu.Lock()
	changed := *which != next
	*which = next
	a.mu.Unlock()
	if changed {
		if a.Catalog.Changed(); next.text != "" {
			slog.Warn("an API failed", "api", a.name, "cause", next.text)
		}
	}
}

// publish makes a tool of each operation, and lists these in place of the API's earlier tools.
func (a *API) publish(description *spec.Description, configured *access) error {
	access, err := configured.withDescription(description)
	if err != nil {
		return err
	}
	next := &toolSet{access: access, about: description.About, repairs: description.Repairs}
	next.offersLogin = description.Login.ByUser.TokenURL+description.Login.ByClient.TokenURL+description.Login.DiscoveryURL != ""
	if a.usesLogin {
		next.loginResource = new(a.resourceOf(access, description.Login))
	}
	leftOut := slices.Clone(description.LeftOut)
	for i := range description.Operations {
		operation := &description.Operations[i]
		next.routes = append(next.routes, newRoute(operation))
		base, err := access.baseOf(operation.Server)
		if err != nil {
			leftOut = append(leftOut, fmt.Sprintf("%s (%v)", operation.Name, err))
			continue
		}
		tool := &catalog.Tool{Name: operation.Name, Description: operation.Description, InputSchema: operation.Schema, Returns: operation.Returns, Category: operation.Category}
		if category, ok := a.settings.Categories.Of(tool.Name); ok {
			tool.Category, tool.CategoryIsOwners = category, true
		}
		e := &endpoint{API: a, toolSet: next, Operation: operation, base: base}
		tool.Leniency, tool.Prepare, tool.Run = e.leniency(), e.prepare, e.run
		next.tools = append(next.tools, tool)
	}
	if len(leftOut) > 0 {
		next.leftOut = display.Shorten(fmt.Sprintf("%d left out: %s", len(leftOut), strings.Join(leftOut, ", ")), maxProblem)
		slog.Warn("operations are left out", "api", a.name, "operations", display.Shorten(strings.Join(leftOut, ", "), 1<<18))
	}
	if len(next.tools) == 0 {
		return errors.New("none of its operations is usable; " + next.leftOut)
	}
	a.Catalog.ReportTools(catalog.ToolList{Source: a.Key(a.name), Identity: next.identity, Tools: next.tools})
	a.Catalog.Publish(func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.toolSet = next
	})
	return nil
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
