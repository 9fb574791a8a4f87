// Package spool keeps large values on disk, within a cap, so that they never have to fit in memory.
//
// A value is written once through a [Writer] and is then a [File]. A File belongs to whoever holds it,
// who either removes it or hands it to [Dir.Keep], which makes it findable by a key until it expires.
// Each principal has a share of the room (holders.go), so that one cannot push out what another has stored.
package spool

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

const (
	// MaxValue is the size of the largest value.
	MaxValue = 2 << 30
	// DefaultCap bounds all files together.
	DefaultCap = 8 << 30
	// DefaultLifetime is how long a kept file can be found.
	DefaultLifetime = 24 * time.Hour

	partialPrefix = "partial-"
)

// A Kind says how a file's bytes are read.
type Kind string

const (
	Text Kind = "text" // UTF-8 text, not quoted
	JSON Kind = "json" // one JSON value
)

// A Dir is a folder of values.
type Dir struct {
	path string

	mu       sync.Mutex
	cap      int64
	lifetime time.Duration
	used     int64
	kept     map[string]*File   // by key
	holders  map[string]*holder // by holderName
}

// Open takes over the folder at path, with the files that were kept in it.
func Open(path string) (*Dir, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	d := &Dir{path: path, cap: DefaultCap, lifetime: DefaultLifetime, kept: map[string]*File{}, holders: map[string]*holder{}}
	var found []*File
	for _, entry := range entries {
		file := &File{Path: filepath.Join(path, entry.Name()), dir: d}
		key, kind, isKept := strings.Cut(entry.Name(), ".")
		info, err := entry.Info()
		if err != nil || !isKept {
			os.Remove(file.Path)
			continue
		}
		file.key, file.Kind, file.Bytes, file.keptAt = key, Kind(kind), info.Size(), info.ModTime()
		found = append(found, file)
		d.used += file.Bytes
	}
	slices.SortFunc(found, func(a, b *File) int { return a.keptAt.Compare(b.keptAt) })
	for _, file := range found {
		holder := file.key[:strings.Index(file.key, "-")+1]
		file.key = file.key[len(holder):]
		d.add(holder, file)
	}
	return d, nil
}

// Path is the folder that holds the files.
func (d *Dir) Path() string { return d.path }

// SetLimits changes the cap and the lifetime.
func (d *Dir) SetLimits(capBytes int64, lifetime time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.cap, d.lifetime = capBytes, lifetime
}

// Keep takes the file over for a principal, which is empty for the owner. It lets Find return it until it expires or its room is needed.
func (d *Dir) Keep(principal, key string, file *File) error {
	key = digest(key)
	path := filepath.Join(d.path, holderName(principal)+key+"."+string(file.Kind))
	if err := os.Rename(file.Path, path); err != nil {
		return fmt.Errorf("cannot store the result: %w", err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	// Round(0) drops the monotonic reading, which stands still while the machine sleeps.
	file.Path, file.key, file.keptAt = path, key, time.Now().Round(0)
	d.keepWithinShare(d.add(holderName(principal), file), principal == "")
	return nil
}

// Find returns the file kept under key, or nil.
func (d *Dir) Find(key string) *File {
	key = digest(key)
	d.mu.Lock()
	defer d.mu.Unlock()
	if file := d.kept[key]; file != nil && !d.hasExpired(file) {
		return file
	}
	return nil
}

// Expire removes the kept files that are past their lifetime, or beyond a cap that was lowered.
func (d *Dir) Expire() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.expire()
	d.makeRoom(0)
}

// reserve makes room for more bytes of a value that has size bytes so far.
func (d *Dir) reserve(size, more int64) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if limit := min(MaxValue, d.cap); size+more > limit {
		return failure.New(failure.TooLarge, "the result is larger than the limit of %d bytes", limit).
			WithNext("Ask the tool for less: a filter, a page or a range.")
	}
	d.makeRoom(more)
	if d.used+more > d.cap {
		return failure.New(failure.Busy, "results in progress fill the %d MiB of disk that results may use", d.cap>>20).
			WithNext("Try again when other large calls have finished.")
	}
	d.used += more
	return nil
}

func (d *Dir) release(size int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.used -= size
}

func digest(key string) string {
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:16])
}
