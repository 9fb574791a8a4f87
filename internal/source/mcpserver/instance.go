// Package mcpserver makes any MCP server a source, over stdio, streamable HTTP or HTTP+SSE.
//
// An instance (instance.go) starts a server when it is first needed, and starts it again after a failure (start.go).
// Each run is a session (session.go), which matches answers to requests over a transport (stdio.go, http.go).
// A shared server has one instance; any other has one for each client (perclient.go), and a probe that only
// lists its tools (probe.go). On a team's hub each person may have all of that (eachperson.go). To follow a call, start in call.go.
//
// Messages stay raw JSON, so that they pass exactly and can be streamed.
package mcpserver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"gopkg.in/natefinch/lumberjack.v2"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/source"
	"github.com/vantage-mcp/vantage-mcp/internal/source/oauth"
	"github.com/vantage-mcp/vantage-mcp/internal/system/network"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

// MaxStarting is the capacity for Options.Starting.
const MaxStarting = 16

// Options is what all servers of a hub share.
type Options struct {
	source.Options
	// Starting bounds how many servers start in the background at one time.
	Starting chan struct{}
	// MaxProcesses, if set, says how many processes of one server a principal may have.
	MaxProcesses func() int

	// These are set only for a server with login = "each".
	people *eachPerson
	person catalog.Principal
}

// An instance runs a configured server, with at most one session at a time.
type instance struct {
	Options
	name        string
	settings    config.Server
	baseListing catalog.Listing
	logFile     *lumberjack.Logger
	network     network.Network
	tokens      *oauth.TokenSource
	open        context.Context // ends at Close
	close       context.CancelFunc

	writeLock chan struct{} // full while a call that is not a read holds it
	calls     atomic.Int32  // the requests that are running, or that wait for the server to start

	// These are set only if the server is not shared.
	group           *perClient
	client          *client // nil for the group's probe
	clientVariables map[string]string

	mu            sync.Mutex
	toolSet       *toolSet // nil until the tools are known
	otherLists    *catalog.PromptsAndResources
	subscriptions map[string][]*subscription // by URI
	session       *session
	starting      chan struct{} // closed when the start that is under way ends
	previous      *session      // the last one that ended, whose process may not have exited yet
	// callPause keeps calls from starting a failing server over and over. retryPause spaces the tries
	// in the background, which must not make a call wait once the owner has mended the server.
	callPause, retryPause source.Backoff
	retry                 *time.Timer
	problem               problem
	sessionsEnded         int
}

// New returns the source for a [servers.NAME] table.
func New(name string, settings config.Server, options Options) catalog.Source {
	if settings.Login == config.EachLogin {
		return newEachPerson(name, settings, options)
	} else if !settings.IsShared() {
		return newPerClient(name, settings, options)
	}
	inst := newInstance(options.Life, name, settings, options)
	inst.begin()
	return inst
}

// newInstance returns an instance that is closed when the parent context ends. It starts nothing.
func newInstance(parent context.Context, name string, settings config.Server, options Options) *instance {
	inst := &instance{Options: options, name: name, settings: settings.In(options.Worktree), subscriptions: map[string][]*subscription{}, writeLock: make(chan struct{}, 1)}
	inst.callPause = source.Backoff{First: 125 * time.Millisecond, Longest: 30 * time.Second}
	inst.retryPause = source.Backoff{First: 500 * time.Millisecond, Longest: 5 * time.Minute}
	inst.open, inst.close = context.WithCancel(parent)
	inst.logFile = &lumberjack.Logger{Filename: options.Home.Path("logs", "servers", options.Key(name)+".log"), MaxSize: 1, MaxBackups: 1}
	inst.network = options.Network.With(settings.Network)
	inst.tokens = oauth.NewTokenSource(oauth.Client{Account: inst.account(), Settings: settings.OAuth, Network: inst.network}, options.Work)
	inst.baseListing = catalog.Listing{
		Name:           name,
		Unprefixed:     settings.Prefix != nil && !*settings.Prefix,
		Identity:       identity(settings, options.Secrets), // as written, so that all worktrees of a project share grants
		RemoteGate:     settings.Gate == config.RemoteGate,
		ConsentFlag:    settings.ConsentFlag,
		SkipValidation: settings.Validate != nil && !*settings.Validate,
		ReachesFiles:   true, // one behind a URL may run on this machine too
		Folders:        foldersOf(inst.settings, options.Home),
	}
	inst.baseListing.Sandbox = settings.Sandbox.String()
	inst.learnSecrets()
	inst.baseListing.Command = inst.Secrets.Redact(commandLine(inst.settings))
	if settings.URL == "" {
		inst.baseListing.LogFile = inst.logFile.Filename
	}
	return inst
}

// begin loads the cached tools. If there are none, or they are old, it starts the server to list them.
func (inst *instance) begin() {
	if fresh := inst.loadCache(); !fresh {
		inst.startInBackground(keepRunning)
	} else if inst.settings.URL != "" && inst.account().Revision() != "" {
		inst.Work.Go(inst.guard(inst.checkLogin))
	}
}

// identity is a digest of what the server is. It includes the secrets in the arguments and the URL, because those may
// say which account or database the server acts on.
func identity(settings config.Server, store *secrets.Store) string {
	text := fmt.Appendf(nil, "%q %q %q %q %q", settings.Command, settings.Args, settings.Cwd, settings.Env, settings.URL)
	text = append(text, store.Revisions(fmt.Sprint(settings.Args, settings.URL))...)
	// Stored grants hold this digest, so it stays as it is for a table that names none of these keys.
	if settings.Scope == config.PerConnection || len(settings.ClientEnv) > 0 || settings.Roots {
		text = fmt.Appendf(text, " %q %t", settings.ClientEnv, settings.Roots)
	}
	if settings.Login != "" {
		text = fmt.Appendf(text, " %q", settings.Login)
	}
	if settings.Sandbox != nil {
		text = fmt.Appendf(text, " %q", settings.Sandbox)
	}
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// Listing implements catalog.Source.
func (inst *instance) Listing() catalog.Listing {
	inst.mu.Lock()
	defer inst.mu.Unlock()
	listing := inst.baseListing
	listing.Problem, listing.Next, listing.SessionsEnded = inst.problem.cause, inst.problem.next, inst.sessionsEnded
	switch {
	case inst.session != nil:
		listing.State = catalog.Running
		if refusal := inst.session.wantsLogin.Load(); refusal != nil {
			listing.Problem = (*refusal).Error()
		}
	case inst.problem.needsLogin:
		listing.State = catalog.NeedsLogin
	case inst.problem.cause != "":
		listing.State = catalog.Failed
	case inst.toolSet == nil:
		listing.State = catalog.Loading
	default:
		listing.State = catalog.Idle
	}
	if inst.toolSet != nil {
		listing.Tools, listing.Instructions = inst.toolSet.tools, inst.toolSet.instructions
		listing.Problem = cmp.Or(listing.Problem, inst.toolSet.problem)
		listing.Repairs = inst.toolSet.repairs
	}
	if inst.session != nil {
		listing.Repairs = inst.session.notedRepairs()
	}
	return listing
}

// Ready implements catalog.Source.
func (inst *instance) Ready(ctx context.Context) error {
	_, err := inst.connect(ctx)
	return err
}

// Close lets the calls that are running finish, unless the hub is ending too. If there are none, it waits for the process.
func (inst *instance) Close() error {
	inst.close()
	if live := inst.currentSession(); live != nil && live.drain(errClosed) {
		<-live.closed
	}
	return nil
}

func (inst *instance) currentSession() *session {
	inst.mu.Lock()
	defer inst.mu.Unlock()
	return inst.session
}

// update changes the server's state under its lock, and tells the catalog.
func (inst *instance) update(change func()) {
	defer inst.Catalog.Changed()
	inst.mu.Lock()
	defer inst.mu.Unlock()
	change()
}
