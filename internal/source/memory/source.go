// Package memory is the built-in source of the vant_* tools: notes in a git repository that many
// agents share. This package is the tools' names, arguments and answers; package brain does the work.
package memory

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/brain"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/meaning"
	"github.com/vantage-mcp/vantage-mcp/internal/system/network"
)

// Name is the source's name.
const Name = "memory"

// VantAgentPrefix opens the agent of each call that came by the Vant API.
const VantAgentPrefix = "vant:"

const reportedTitles = 30

// Options configures the source.
type Options struct {
	Home home.Dir
	Settings
	// FindKey describes a secret in a text, which keeps a note out of commits. If nil, none is found.
	FindKey func(text string) (kind string, found bool)
	// Network gives git its proxy, certificate authorities and SSH agent.
	Network network.Network
	// Runner runs saved scripts. If it is nil, none can be saved.
	Runner ScriptRunner
	// MaySearch, if set, says whether policy lets a caller search the notes without asking.
	MaySearch func(*catalog.Caller) bool
	// TeamHint, if set, returns a sentence on the memory of a team that the caller can search too, or nothing.
	TeamHint func(*catalog.Caller) string
	// Model, if set, lets search go by meaning too.
	Model *meaning.Model
	Log   *slog.Logger // nil discards
	// Team is nil for one person's hub.
	Team *brain.Team
}

// Settings apply to the default brain. One that a caller names is never shared by itself.
type Settings struct {
	Path     string // absolute, below ~/ or relative to the home; "brain" if empty
	Remote   string
	AutoSync bool
	Scope    config.MemoryScope
}

// A Source opens each brain when it is first used.
type Source struct {
	home      home.Dir
	settings  Settings
	log       *slog.Logger
	findKey   func(string) (string, bool)
	network   network.Network
	runner    ScriptRunner
	maySearch func(*catalog.Caller) bool
	teamHint  func(*catalog.Caller) string
	model     *meaning.Model
	team      *brain.Team
	tools     func() []*catalog.Tool

	lifetime context.Context
	stop     context.CancelFunc
	calls    sync.WaitGroup

	mutex  sync.Mutex
	brains map[string]*openBrain // by folder, as named and as resolved
}

type openBrain struct {
	*brain.Brain
	folder string // with links resolved
}

// New returns the source. It touches no file yet.
func New(options Options) *Source {
	s := &Source{home: options.Home, log: cmp.Or(options.Log, slog.New(slog.DiscardHandler)), settings: options.Settings, network: options.Network, model: options.Model, brains: map[string]*openBrain{}}
	if s.findKey = options.FindKey; s.findKey == nil {
		s.findKey = func(string) (string, bool) { return "", false }
	}
	if s.team = options.Team; s.team != nil {
		s.settings.AutoSync = true
	}
	s.runner, s.maySearch = options.Runner, options.MaySearch
	s.teamHint = options.TeamHint
	s.tools = sync.OnceValue(s.offeredTools)
	s.lifetime, s.stop = context.WithCancel(context.Background())
	return s
}

// Listing implements catalog.Source.
func (s *Source) Listing() catalog.Listing {
	return catalog.Listing{
		Name: Name, State: catalog.Running, Builtin: true, Tools: s.tools(), Problem: s.problem(),
		SearchHint:      "memory, notes kept across sessions and agents: recall with vant_search(query) or vant_get_memory(files?: string[]); remember with vant_set_memory(file, content, append?: boolean)",
		HubInstructions: "Memory outlasts this session: check vant_search before a task, and save what you learn with vant_set_memory.",
		Instructions:    "Other agents write notes too: read one before you rewrite it, or use append. In a project a new note is that project's, unless scope is shared.",
	}
}

// Ready opens the default brain.
func (s *Source) Ready(ctx context.Context) error { return s.Open(ctx, &catalog.Caller{}) }

// Open opens a caller's brain, and first makes it if need be.
func (s *Source) Open(ctx context.Context, caller *catalog.Caller) error {
	return s.use(ctx, caller, func(context.Context, *brain.Brain) error { return nil })
}

// Close ends running calls and background work.
func (s *Source) Close() error {
	s.mutex.Lock()
	s.stop()
	s.mutex.Unlock()
	s.calls.Wait()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for name, b := range s.brains {
		if name == b.folder {
			b.Close()
		}
	}
	clear(s.brains)
	return nil
}

// Connected tells the source that an agent has arrived, so that it fetches what other machines wrote.
// It does not wait for the network.
func (s *Source) Connected(caller *catalog.Caller) {
	if err := s.learnGitSettings(caller.Environment); err != nil {
		s.log.Warn("cannot save the variables that memory's git needs", "error", err)
	}
	if s.settings.Remote == "" || !s.settings.AutoSync || len(caller.Only) > 0 && !slices.Contains(caller.Only, Name) {
		return
	}
	err := s.use(context.Background(), caller, func(_ context.Context, b *brain.Brain) error {
		b.FetchSoon()
		return nil
	})
	if err != nil {
		s.log.Warn("cannot open the brain", "error", err)
	}
}

// Left tells the source that an agent has gone, so that it commits what the agent wrote.
func (s *Source) Left(caller *catalog.Caller) {
	s.mutex.Lock()
	opened := s.brains[s.Folder(caller)] != nil
	s.mutex.Unlock()
	if opened && s.exists(caller) {
		_ = s.use(context.Background(), caller, func(ctx context.Context, b *brain.Brain) error { // a closing brain commits by itself
			b.CommitWritesOf(ctx, brain.Caller{Caller: caller})
			return nil
		})
	}
}

// Forget erases a note from the private history of a caller's brain.
func (s *Source) Forget(ctx context.Context, caller *catalog.Caller, name, scope string) (forgotten brain.Forgotten, err error) {
	scoped, err := s.scoped(caller, scope)
	if err != nil {
		return forgotten, err
	}
	if !s.exists(caller) {
		return forgotten, fmt.Errorf("there is no brain in %s", s.Folder(caller))
	}
	err = s.use(ctx, caller, func(ctx context.Context, b *brain.Brain) (err error) {
		forgotten, err = b.Forget(ctx, scoped, name)
		return err
	})
	return forgotten, err
}

// A report is memory's part of the status.
type report struct {
	Path    string `json:"path,omitzero"`
	Project string `json:"project,omitzero"` // to which new notes belong
	brain.Overview
	Error string `json:"error,omitzero"`
}

// Report implements catalog.StatusReporter. It makes no brain where there is none.
func (s *Source) Report(ctx context.Context, caller *catalog.Caller) any {
	report := report{Path: s.Folder(caller), Overview: brain.Overview{Branch: "main"}}
	scoped, _ := s.scoped(caller, "") // Only a chosen scope can be refused.
	if scoped.Scope.Project != "" {
		report.Project = caller.Project.Name
	}
	if !s.exists(caller) {
		return s.reportFor(caller, report)
	}
	err := s.use(ctx, caller, func(ctx context.Context, b *brain.Brain) (err error) {
		report.Overview, err = b.Overview(ctx, scoped, reportedTitles)
		return err
	})
	if err != nil {
		report.Error = scoped.Scope.Redact(err.Error())
	}
	return s.reportFor(caller, report)
}

// Folder returns where a caller's brain is.
func (s *Source) Folder(caller *catalog.Caller) string {
	switch {
	case caller.Brain != "" && s.team == nil:
		return caller.Brain
	case strings.HasPrefix(filepath.ToSlash(s.settings.Path), "~/"):
		user, _ := os.UserHomeDir()
		return filepath.Join(user, s.settings.Path[2:])
	case filepath.IsAbs(s.settings.Path):
		return filepath.Clean(s.settings.Path)
	}
	return s.home.Path(cmp.Or(s.settings.Path, "brain"))
}

func (s *Source) exists(caller *catalog.Caller) bool {
	_, err := os.Stat(filepath.Join(s.Folder(caller), "models"))
	return err == nil || gitrepo.Exists(s.Folder(caller))
}

// use runs work on the caller's brain, and turns its error into a failure.
func (s *Source) use(ctx context.Context, caller *catalog.Caller, work func(context.Context, *brain.Brain) error) (err error) {
	defer func() { err = s.failureFor(caller, err) }()
	b, err := s.open(s.Folder(caller))
	if errors.Is(err, catalog.ErrStale) {
		return err
	} else if err != nil {
		return failure.New(failure.SourceUnavailable, "cannot open the brain: %v", err)
	}
	defer s.calls.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.lifetime, cancel)()
	if err = b.ReopenIfReplaced(ctx); err == nil {
		err = work(ctx, b)
	}
	if _, known := errors.AsType[*failure.Error](err); known || err == nil || ctx.Err() != nil {
		return err
	}
	switch {
	case errors.Is(err, gitrepo.ErrBusy):
		return failure.New(failure.Busy, "%v", err).WithNext("Try again in a moment.")
	case errors.Is(err, gitrepo.ErrUnmerged):
		return failure.New(failure.Conflict, "%v", err)
	case errors.Is(err, gitrepo.ErrNoGit):
		return failure.New(failure.SourceUnavailable, "%v", err).WithNext("Tell the owner. Notes can be read, written, searched and restored without git.")
	}
	// No fault here opens the source's breaker: a full disk or one damaged brain must not stop
	// reads, or the callers of other brains.
	return failure.New(failure.SourceUnavailable, "the brain failed: %v", err).WithNext("No note was damaged. Tell the owner, and try again once the cause is gone.")
}

// open counts a running call, unless it fails.
func (s *Source) open(name string) (*brain.Brain, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.lifetime.Err() != nil {
		return nil, catalog.ErrStale
	}
	b := s.brains[name]
	if b == nil || !gitrepo.Exists(b.folder) {
		if err := os.MkdirAll(name, 0o700); err != nil {
			return nil, err
		}
		folder, err := filepath.EvalSymlinks(name)
		if err != nil {
			return nil, err
		}
		if b = s.brains[folder]; b == nil {
			id, err := s.homeID()
			if err != nil {
				return nil, err
			}
			options := brain.Options{Folder: folder, StateFolder: s.home.Path(Name, brain.Digest(folder)), HomeID: id, Git: s.gitEnvironment(), FindKey: s.findKey, Model: s.model, Log: s.log}
			if usual, _ := filepath.EvalSymlinks(s.Folder(&catalog.Caller{})); folder == usual {
				options.Remote, options.AutoSync, options.Team = s.settings.Remote, s.settings.AutoSync, s.team
			}
			opened, err := brain.Open(options)
			if err != nil {
				return nil, err
			}
			b = &openBrain{Brain: opened, folder: folder}
		}
		s.brains[name], s.brains[folder] = b, b
	}
	s.calls.Add(1)
	return b.Brain, nil
}

func (s *Source) homeID() (string, error) {
	path := s.home.Path(Name, "id")
	id, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		id = []byte(rand.Text())
		err = home.WriteFile(path, id)
	}
	return string(id), err
}

func (s *Source) gitEnvironment() gitrepo.Environment {
	return gitrepo.Environment{Always: s.rememberedGitSettings, Online: s.network.Variables}
}

// CheckRemote reports why git cannot read from the remote of the default brain.
func (s *Source) CheckRemote(ctx context.Context, address string) error {
	return gitrepo.CheckRemote(ctx, s.Folder(&catalog.Caller{}), address, s.gitEnvironment())
}
