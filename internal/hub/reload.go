package hub

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

// settleTime is how long a change must stand, so that most saves are over before they are looked at.
const settleTime = 30 * time.Millisecond

// A reloader remembers what the settings and the sources were last made from.
type reloader struct {
	problem atomic.Pointer[string]

	mu     sync.Mutex
	seen   files
	config config.Follower
	// unfinished is set while the file may be part of a save. That can end without a change to its content.
	unfinished bool
	sources    map[string]*configured
	worktrees  map[catalog.Worktree]*worktree
}

// files are compared by content, which unlike a watch follows links and works on every file system.
type files struct {
	config, secrets []byte
	err             error
}

func (h *hub) readFiles() (f files) {
	f.config, f.err = config.Read(h.Home)
	f.secrets, _ = os.ReadFile(h.Home.Path(secrets.FileName))
	return f
}

func (f files) equal(other files) bool {
	return bytes.Equal(f.config, other.config) && bytes.Equal(f.secrets, other.secrets) && (f.err == nil) == (other.err == nil)
}

// reload applies the config file if it has changed. With an error, the last good settings stay.
func (h *hub) reload() error {
	r := &h.reloader
	r.mu.Lock()
	defer r.mu.Unlock()
	now, starting := h.readFiles(), h.settings.Load() == nil
	changed := !now.equal(r.seen)
	switch {
	case starting:
		r.config.Home = h.Home
	case h.life.Err() != nil || !changed && !r.unfinished:
		return nil
	case changed:
		h.http.RefreshToken() // even while the config is being edited
		if time.Sleep(settleTime); !now.equal(h.readFiles()) {
			return nil
		}
	}
	settings, err := r.config.Load()
	if settings != nil {
		if wrongKind := h.checkKind(settings); wrongKind != nil {
			settings, err = nil, wrongKind
		}
	}
	r.seen, r.unfinished = now, errors.Is(err, config.ErrUnfinished)
	if err == nil {
		r.problem.Store(nil)
		h.apply(settings)
		return nil
	}
	if problem := h.secrets.Redact(err.Error()); problem != h.configProblem() {
		r.problem.Store(&problem)
		slog.Warn("the config file is not applied", "error", err)
	}
	switch {
	case starting && settings != nil:
		h.apply(settings)
		return nil
	case !starting && changed:
		h.apply(h.settings.Load()) // a secret may have changed too
	}
	return err
}

// apply puts settings in force. The caller holds the reloader's lock.
func (h *hub) apply(settings *config.Config) {
	h.secrets.Names() //nolint:errcheck // so that every stored value is known to the redactor
	h.warnOfRestart(h.settings.Swap(settings), settings)
	h.store.Dir.SetLimits(settings.Limits.StoredBytes, settings.Limits.StoredTTL.Duration)
	h.applySearch(settings)
	h.applySources(settings)
	h.gate.Approvals.LapseMoved()
	h.tools.ReviewHotSet()
	if h.Team == nil {
		h.http.Listen(settings.Port)
	}
}

func (h *hub) configProblem() string {
	if problem := h.reloader.problem.Load(); problem != nil {
		return *problem
	}
	return ""
}
