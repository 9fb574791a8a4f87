// Package mcpserver makes any MCP server a source, over stdio, streamable HTTP or HTTP+SSE.
//
// A Server starts its process or connection when it is first needed (start.go), and speaks to it through a session.
// Messages stay raw JSON, so that they are exact and can be streamed. Unless the owner shares a server,
// there is a Server for each client (perclient.go).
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
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

// MaxStarting is the capacity for Options.Starting.
const MaxStarting = 16

// Options is what all servers of a hub share.
type Options struct {
	source.Options
	// Work counts the processes and connections that are left, of closed servers too.
	Work *sync.WaitGroup
	// Starting bounds how many servers start unasked at one time.
	Starting chan struct{}
}

// A Server is one [servers.NAME] table as a source.
type Server struct {
	Options
	name     string
	settings config.Server
	fixed    catalog.Listing
	logFile  *lumberjack.Logger
	tokens   *oauth.Keeper
	open     context.Context // ends at Close
	close    context.CancelFunc

	turn  chan struct{} // full while a write has its turn
	calls atomic.Int32  // that are running, or waiting for the server to start

	// Unless the server is shared:
	group           *perClient
	client          *client // nil for the group's lister
	clientVariables map[string]string

	mu       sync.Mutex
	offer    *offer // nil until the tools are known
	extras   *catalog.PromptsAndResources
	watches  map[string][]*watch // by URI
	session  *session
	starting chan struct{} // closed when the start that is under way ends
	previous *session      // the last one that ended, whose process may not have exited yet
	// callPause keeps calls from starting a failing server over and over. retryPause spaces the tries
	// in the background, which must not make a call wait once the owner has mended the server.
	callPause, retryPause source.Backoff
	retry                 *time.Timer
	problem               problem
	sessionsEnded         int
}

// New returns the source for a [servers.NAME] table.
func New(name string, settings config.Server, options Options) catalog.Source {
	if !settings.IsShared() {
		return newPerClient(name, settings, options)
	}
	s := newServer(name, settings, options)
	s.begin()
	return s
}

func newServer(name string, settings config.Server, options Options) *Server {
	s := &Server{Options: options, name: name, settings: settings, watches: map[string][]*watch{}, turn: make(chan struct{}, 1)}
	s.callPause = source.Backoff{First: 125 * time.Millisecond, Longest: 30 * time.Second}
	s.retryPause = source.Backoff{First: 500 * time.Millisecond, Longest: 5 * time.Minute}
	s.open, s.close = context.WithCancel(options.Life)
	s.logFile = &lumberjack.Logger{Filename: options.Home.Path("logs", "servers", name+".log"), MaxSize: 1, MaxBackups: 1}
	s.tokens = oauth.NewKeeper(s.account(), options.Work)
	s.fixed = catalog.Listing{
		Name:         name,
		Unprefixed:   settings.Prefix != nil && !*settings.Prefix,
		Identity:     identity(settings, options.Secrets),
		ConsentFlag:  settings.ConsentFlag,
		ReachesFiles: true, // one behind a URL may run on this machine too
		Folders:      foldersOf(settings, options.Home),
	}
	s.learnSecrets()
	s.fixed.Command = s.Secrets.Redact(commandLine(settings))
	if settings.URL == "" {
		s.fixed.LogFile = s.logFile.Filename
	}
	return s
}

// begin takes the cached tools. Without any, or with old ones, it starts the server to list them.
func (s *Server) begin() {
	if fresh := s.loadCache(); !fresh {
		s.startUnasked(keepRunning)
	} else if s.settings.URL != "" && s.account().Revision() != "" {
		s.Work.Go(s.guard(s.checkLogin))
	}
}

// identity changes with a secret in the arguments or the URL, which may be what the server acts on.
func identity(settings config.Server, store *secrets.Store) string {
	text := fmt.Appendf(nil, "%q %q %q %q %q", settings.Command, settings.Args, settings.Cwd, settings.Env, settings.URL)
	text = append(text, store.Revisions(fmt.Sprint(settings.Args, settings.URL))...)
	// Stored grants hold this digest, so it stays as it is for a table that names none of these keys.
	if settings.Scope == config.PerConnection || len(settings.ClientEnv) > 0 || settings.Roots {
		text = fmt.Appendf(text, " %q %t", settings.ClientEnv, settings.Roots)
	}
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// Listing implements catalog.Source.
func (s *Server) Listing() catalog.Listing {
	s.mu.Lock()
	defer s.mu.Unlock()
	listing := s.fixed
	listing.Problem, listing.Next, listing.SessionsEnded = s.problem.cause, s.problem.next, s.sessionsEnded
	switch {
	case s.session != nil:
		listing.State = catalog.Running
		if refusal := s.session.wantsLogin.Load(); refusal != nil {
			listing.Problem = (*refusal).Error()
		}
	case s.problem.needsLogin:
		listing.State = catalog.NeedsLogin
	case s.problem.cause != "":
		listing.State = catalog.Failed
	case s.offer == nil:
		listing.State = catalog.Loading
	default:
		listing.State = catalog.Idle
	}
	if s.offer != nil {
		listing.Tools, listing.Instructions = s.offer.tools, s.offer.instructions
		listing.Problem = cmp.Or(listing.Problem, s.offer.problem)
	}
	return listing
}

// Ready implements catalog.Source.
func (s *Server) Ready(ctx context.Context) error {
	_, err := s.connect(ctx)
	return err
}

// Close lets the calls that are running finish, unless the hub is ending too. If there are none, it waits for the process.
func (s *Server) Close() error {
	s.close()
	if live := s.currentSession(); live != nil && live.retire(errRetired) {
		<-live.closed
	}
	return nil
}

func (s *Server) currentSession() *session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.session
}

// update changes the server's state under its lock, and tells the catalog.
func (s *Server) update(change func()) {
	defer s.Catalog.Changed()
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}
