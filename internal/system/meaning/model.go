// Package meaning lets a search compare texts by what they mean, with a small model that runs in the hub.
//
// A [Model] gets the model, loads it for a search and lets it go when idle. A [Collection] holds the vectors of
// the tools or of one brain: it makes them in the background, and keeps them in a file (store.go). Start at
// [Collection.Query]. Whenever that has no answer, the search goes by words alone.
package meaning

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/data/minilm"
	"github.com/vantage-mcp/vantage-mcp/internal/system/network"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
	"github.com/vantage-mcp/vantage-mcp/internal/system/pinned"
)

const (
	idleTime = 30 * time.Second
	// retryAfter keeps a machine that cannot get the model from trying at every search. It doubles with each
	// failure, since a home with no room would otherwise download the model once a minute.
	retryAfter = time.Minute
)

// Settings say whether the model is used, and where it comes from.
type Settings struct {
	Enabled bool
	// Folder, if set, has the published files, and nothing is downloaded.
	Folder  string
	Network network.Network
}

// A Model is shared by all collections of a hub. It does nothing until it is first needed.
type Model struct {
	life   context.Context
	folder string // in which the packed model is kept
	// waiting counts the texts that are being given vectors.
	waiting atomic.Int64

	mu       sync.Mutex
	settings Settings
	loaded   *minilm.Model
	idle     *time.Timer
	fetching chan struct{} // set during a download, and closed at its end
	problem  error
	failures int
	retryAt  time.Time
}

// NewModel returns a model that is switched off. Its download ends with life.
func NewModel(life context.Context, folder string) *Model {
	m := &Model{life: life, folder: folder}
	m.idle = time.AfterFunc(idleTime, m.unload)
	m.idle.Stop()
	return m
}

// Configure puts settings in force. What has failed is then tried again at the next search.
func (m *Model) Configure(settings Settings) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.settings, m.problem, m.failures, m.retryAt = settings, nil, 0, time.Time{}
}

// IsEnabled is false for a nil model.
func (m *Model) IsEnabled() bool {
	if m == nil {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.settings.Enabled
}

func (m *Model) unload() {
	m.mu.Lock()
	m.loaded = nil
	m.mu.Unlock()
	releasePages(embedded)
	debug.FreeOSMemory()
}

var errNotHere = errors.New("the model is not on this machine")

// get returns the model if it is on this machine. If not, it may start a download, and returns the channel that tells its end.
func (m *Model) get(mayFetch bool) (model *minilm.Model, fetching <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.settings.Enabled {
		return nil, nil
	}
	if m.loaded == nil && (m.fetching == nil || m.settings.Folder != "") && time.Now().After(m.retryAt) {
		switch packed, err := m.readPacked(); {
		case packed != nil: // It serves even if the home had no room for it.
			m.loaded, m.problem = minilm.Load(packed), nil
		case !errors.Is(err, errNotHere):
			m.fail(err)
		case mayFetch:
			m.startFetch()
		}
	}
	if m.loaded != nil {
		m.idle.Reset(idleTime)
	}
	return m.loaded, m.fetching
}

// fail needs the lock held.
func (m *Model) fail(err error) {
	m.problem, m.retryAt = err, time.Now().Add(retryAfter<<min(m.failures, 8))
	m.failures++
}

func (m *Model) readPacked() ([]byte, error) {
	if embedded != nil {
		return embedded, nil
	}
	return packedFile.Obtain(m.folder, func() ([]byte, error) {
		if m.settings.Folder == "" {
			return nil, errNotHere
		}
		return Pack(m.settings.Folder)
	})
}

// startFetch needs the lock held.
func (m *Model) startFetch() {
	slog.Info("downloading the model for search by meaning, once", "from", publisher())
	route, done := m.settings.Network, make(chan struct{})
	m.fetching, m.problem = done, nil
	finish := func(err error) {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.fetching = nil; err != nil {
			m.fail(err)
			slog.Warn("search goes by words, because its model could not be downloaded", "error", err)
		}
		close(done)
	}
	panics.Go(func() {
		_, err := packedFile.Obtain(m.folder, func() ([]byte, error) {
			return packFrom(func(file pinned.File) ([]byte, error) { return download(m.life, route, file) })
		})
		finish(err)
	}, finish)
}

// Status says how searches rank at the moment.
type Status struct {
	By string `json:"by"` // "words and meaning", or "words"
	// Waiting counts the texts that are found only by their words until their vectors are made.
	Waiting int64  `json:"waiting,omitzero"`
	Why     string `json:"why,omitzero"`
	Next    string `json:"next,omitzero"`
}

// Status loads nothing. A nil model is switched off.
func (m *Model) Status() Status {
	status := Status{By: "words", Why: "search by meaning is switched off"}
	if m == nil {
		return status
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	_, missing := os.Stat(filepath.Join(m.folder, packedFile.Name))
	switch {
	case !m.settings.Enabled:
	case m.loaded == nil && m.fetching != nil:
		status.Why = "the model is being downloaded from " + publisher()
	case m.problem != nil:
		status.Why = fmt.Sprintf("the model could not be had: %v", m.problem)
		status.Next = fmt.Sprintf("The owner can install a release build, which includes it, or save %s and %s from %s in a folder, and name that as model_folder under [search] in config.toml.",
			weightsFile.Name, vocabularyFile.Name, publisher())
	case missing != nil && m.loaded == nil && embedded == nil && m.settings.Folder == "":
		status.Why = "the first search downloads the model (91 MB) from " + publisher()
	default:
		return Status{By: "words and meaning", Waiting: m.waiting.Load()}
	}
	return status
}

// Similarity compares two texts on the spot. It downloads nothing, and is 0 if the model is nil or not on this machine.
func (m *Model) Similarity(one, other string) float32 {
	if m == nil {
		return 0
	}
	model, _ := m.get(false)
	if model == nil {
		return 0
	}
	first, second := model.Embed(one), model.Embed(other)
	return first.Query().Similarity(&second)
}
