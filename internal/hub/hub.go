// Package hub is the one long-running process of a home. It wires the sources, the gate and the doors together.
//
// Start at [Run]. sources.go turns the config into sources, doors.go opens the doors, and
// reload.go follows the config file.
package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"gopkg.in/natefinch/lumberjack.v2"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/results"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/script"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/tools"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/usage"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/config/project"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/door/mcphttp"
	"github.com/vantage-mcp/vantage-mcp/internal/door/signin"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/door/teamweb"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/identity"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
	"github.com/vantage-mcp/vantage-mcp/internal/source/mcpserver"
	"github.com/vantage-mcp/vantage-mcp/internal/source/oauth"
	"github.com/vantage-mcp/vantage-mcp/internal/system/buildinfo"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/lifetime"
	"github.com/vantage-mcp/vantage-mcp/internal/system/localsock"
	"github.com/vantage-mcp/vantage-mcp/internal/system/meaning"
	"github.com/vantage-mcp/vantage-mcp/internal/system/network"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

const tick = 200 * time.Millisecond

// ErrRunning means that the home already has a hub.
var ErrRunning = errors.New("a hub is already running for this home; `vantage-mcp stop` stops it")

// Options say how a hub was started.
type Options struct {
	Home home.Dir
	// Auto hubs were started by a client. They exit when idle, and make way for a newer binary.
	Auto bool
	// Team is nil for one person's hub.
	Team *Team
	// Log gets a copy of the log.
	Log io.Writer
	// Listening is called once clients are served.
	Listening func()
}

type hub struct {
	Options
	// life ends every call and every source.
	life     context.Context
	work     sync.WaitGroup // what must end before the hub does
	lifetime *lifetime.Lifetime

	settings atomic.Pointer[config.Config]
	secrets  *secrets.Store
	projects *project.Registry
	audit    *audit.Log
	usage    *usage.Ledger
	model    *meaning.Model
	store    *results.Store
	catalog  catalog.Catalog
	gate     *gate.Gate
	tools    *tools.Service
	owner    *owner.Service
	socket   *socket.Server
	http     *mcphttp.Door
	web      *teamweb.Server     // nil for one person's hub
	signIn   *signin.Server      // likewise
	people   *identity.Directory // likewise
	replica  replica

	logins *oauth.TeamLogins // nil for one person's hub

	reloader    reloader
	starting    chan struct{}
	network     network.Network
	toolVectors *meaning.Collection
}

// Run serves until ctx ends, or the hub is stopped, idle or replaced.
func Run(ctx context.Context, options Options) error {
	buildinfo.Current() // before an upgrade replaces the file
	if err := options.Home.Create(); err != nil {
		return err
	}
	lock, err := takeLock(ctx, options.Home)
	if err != nil {
		return err
	}
	defer lock.Close()

	life, end := context.WithCancelCause(context.Background())
	h := &hub{Options: options, life: life, lifetime: lifetime.New(), secrets: secrets.New(options.Home), starting: make(chan struct{}, mcpserver.MaxStarting)}
	h.network = network.New(h.Home, h.secrets)
	h.model = meaning.NewModel(life, h.Home.Path("search"))
	h.toolVectors = h.model.Collection(h.Home.Path("search", "tools.vectors"))
	defer h.startLog().Close()
	leaveTeam := func() {}
	defer func() {
		end(failure.New(failure.OutcomeUnknown, "the hub stopped during the call"))
		h.closeSources()
		h.work.Wait()
		h.audit.Close()
		h.usage.Close()
		h.toolVectors.Close()
		leaveTeam()
	}()
	if err := h.wire(); err != nil {
		slog.Error("the hub cannot start", "error", err)
		return err
	}
	listener, err := localsock.Listen(h.Home.Path(socket.SocketFile))
	if err != nil {
		return err
	}
	defer os.Remove(h.Home.Path(socket.SocketFile))
	defer listener.Close()
	if leaveTeam, err = h.openReplica(ctx); err != nil {
		return err
	}
	h.work.Go(func() { h.accept(listener) })
	h.work.Go(h.maintainLog)
	slog.Info("the hub is listening", "version", buildinfo.Version(), "pid", os.Getpid(), "home", h.Home)
	options.Listening()

	h.runChores(ctx)
	slog.Info("the hub is exiting", "reason", h.lifetime.Reason)
	return nil
}

// takeLock waits for a hub that is on its way out, but not for one that serves.
func takeLock(ctx context.Context, dir home.Dir) (*flock.Flock, error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	lock := flock.New(dir.Path(socket.LockFile))
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		if locked, err := lock.TryLock(); locked || err != nil {
			return lock, err
		}
		if conn, err := localsock.Dial(ctx, dir.Path(socket.SocketFile)); err == nil {
			conn.Close()
			return nil, ErrRunning
		}
	}
	return nil, fmt.Errorf("another process holds %s but does not answer; end the vantage-mcp hub process", lock.Path())
}

func (h *hub) startLog() io.Closer {
	file := &lumberjack.Logger{Filename: h.Home.Path("logs", "hub.log"), MaxSize: 5, MaxBackups: 1}
	slog.SetDefault(slog.New(h.logHandler(io.MultiWriter(h.Log, file), &slog.HandlerOptions{
		ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
			if kind := attr.Value.Kind(); attr.Key != slog.LevelKey && (kind == slog.KindString || kind == slog.KindAny) {
				attr.Value = slog.StringValue(display.Shorten(h.secrets.Redact(attr.Value.String()), 8<<10))
			}
			return attr
		},
	})))
	os.MkdirAll(h.Home.Path("logs"), 0o700) //nolint:errcheck // the hub works without a log
	if crashes, err := os.OpenFile(h.Home.Path("logs", "crash.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		debug.SetCrashOutput(crashes, debug.CrashOptions{}) //nolint:errcheck // as above
		crashes.Close()
	}
	return file
}

func (h *hub) wire() error {
	if err := h.prepareReplica(); err != nil {
		return err
	}
	h.audit = h.Team.OpenLog(h.Home, h.secrets.Redact)
	h.usage = usage.Open(h.Home)
	h.projects, h.reloader.worktrees = project.Open(h.Home), map[catalog.Worktree]*worktree{}
	dir, err := spool.Open(h.Home.Path("results"))
	if err != nil {
		return err
	}
	h.store = &results.Store{Dir: dir, Limit: func() int { return h.settings.Load().Limits.ResultBytes }}
	if h.gate, err = gate.New(h.Home, &h.catalog, h.settings.Load, h.audit); err != nil {
		return err
	}
	h.gate.Projects = h.projects
	h.owner = &owner.Service{
		Passphrase: &owner.Passphrase{Home: h.Home}, Approvals: h.gate.Approvals, Tokens: owner.LoadTokens(h.Home, h.gate.Approvals.DropPrincipal),
		Projects:    &owner.Projects{Registry: h.projects, Settings: h.settings.Load, Apply: h.applyTrust},
		Definitions: owner.NewDefinitions(h.Home, &h.catalog), Secrets: h.secrets, Audit: h.audit, Settings: h.settings.Load, Reload: h.reload,
	}
	scripts := script.NewPool(script.CacheFolder(h.Home), dir)
	context.AfterFunc(h.life, scripts.Close)
	panics.Go(func() { scripts.PrepareAfterUpgrade(h.life) }, nil)
	h.tools = tools.New(tools.Options{
		Gate: h.gate, Catalog: &h.catalog, Store: h.store, Scripts: scripts, Settings: h.settings.Load, Problem: h.configProblem,
		Console: func() string { return h.http.URL() }, Usage: h.usage, Model: h.model, ToolVectors: h.toolVectors, Project: h.projectStatus,
		Calls: &results.Calls{Life: h.life, Dir: dir, Hold: h.lifetime.Hold},
	})
	h.gate.Saved = h.savedScripts()
	h.catalog.Observe(h.owner.Definitions.Record)
	h.wireSignIn()
	if err := h.shareState(); err != nil {
		return err
	}
	if err := h.wireTeamSources(); err != nil {
		return err
	}
	h.wireDoors()
	return h.reload()
}

// runChores does what must be done regularly, until it is time to exit.
func (h *hub) runChores(ctx context.Context) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	var heap heapTrimmer
	review := time.Tick(usage.ReviewEvery)
	for told := ctx.Done(); ; {
		select {
		case <-review:
			h.tools.ReviewHotSet()
		case <-ticker.C:
		case <-told:
			told = nil
			h.stop("it was told to")
		case <-h.lifetime.Over:
			return
		}
		if _, err := os.Stat(h.Home.Path(socket.SocketFile)); errors.Is(err, os.ErrNotExist) {
			h.lifetime.Stop("its socket or its home was deleted")
			return
		}
		h.reload() //nolint:errcheck // logged, and shown in status
		h.store.Dir.Expire()
		h.closeLeftWorktrees()
		h.owner.Tokens.Expire()
		heap.tick()
		if h.Auto {
			h.lifetime.StopIfIdle(h.settings.Load().Limits.Idle.Duration)
		}
	}
}
