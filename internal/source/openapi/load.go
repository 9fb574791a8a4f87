package openapi

import (
	"context"
	"fmt"
	"maps"
	"os"
	"runtime/debug"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/source"
	"github.com/vantage-mcp/vantage-mcp/internal/source/openapi/spec"
	"github.com/vantage-mcp/vantage-mcp/internal/system/buildinfo"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

const (
	fileInterval = 2 * time.Second // between two checks of a description
	urlInterval  = time.Hour
	// When an agent calls an unknown tool the description is fetched again, but not more often than this.
	shortestInterval = 5 * time.Second
	loadTimeout      = time.Minute
	// After converting a description of this size, the hub returns the memory to the system at once.
	largeDescription = 256 << 10
)

// A cachedDescription is the content of an API's cache file.
type cachedDescription struct {
	Revision    revision         `json:"revision"`
	Description spec.Description `json:"description"`
}

func cacheOf(dir home.Dir, name string) source.Cache[cachedDescription] {
	return source.CacheOf[cachedDescription](dir, "apis", name)
}

// Forget removes what is cached of an API, so that its description is read again.
func Forget(dir home.Dir, name string) { cacheOf(dir, name).Forget() }

// A loader is the state of the one goroutine that reads an API's description.
type loader struct {
	*API
	access    *access
	revision  revision  // of the description that was last converted
	lastError error     // from that conversion
	fetched   time.Time // when the description was last fetched from its URL
	backoff   source.Backoff
}

// watch keeps the tools up to date until the API is closed.
func (a *API) watch(cacheTried chan<- struct{}) {
	defer close(a.stopped)
	l := loader{API: a, backoff: source.Backoff{First: time.Second, Longest: time.Minute}}
	panics.Catch(func() { l.initialize() }) //nolint:errcheck // the first check reports it
	close(cacheTried)
	for next := time.After(0); ; {
		select {
		case <-next:
			next = time.After(l.check())
		case <-a.retries:
			l.backoff.Reset()
			next = time.After(l.check())
		case asked := <-a.checkRequests:
			if time.Since(l.fetched) > shortestInterval {
				next = time.After(l.check())
			}
			close(asked)
		case <-a.ctx.Done():
			return
		}
	}
}

// check refreshes the tools, and returns the time to wait before the next check.
func (l *loader) check() time.Duration {
	var err error
	if panicked := panics.Catch(func() { err = l.refresh(l.ctx) }); panicked != nil {
		err = panicked
	}
	l.setProblem(&l.loadProblem, err)
	if err != nil && (l.settings.SpecIsURL() || l.access == nil) { // a locked keychain may ask its user each time
		return l.backoff.Fail()
	}
	if l.backoff.Reset(); !l.settings.SpecIsURL() {
		return fileInterval
	}
	l.fetched = time.Now()
	return urlInterval
}

// initialize reads the secrets and publishes the cached tools. Once it has succeeded, it does nothing.
func (l *loader) initialize() (err error) {
	if l.access == nil {
		if l.access, err = newAccess(l.settings, l.Secrets, l.usesLogin); err == nil {
			l.loadCache()
		}
	}
	return err
}

// refresh publishes the description if it has changed. After an error the last good tools stay.
func (l *loader) refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, loadTimeout, fmt.Errorf("it took longer than %v", loadTimeout))
	defer cancel()
	if err := l.initialize(); err != nil {
		return err
	}
	if l.revision != nil && !l.settings.SpecIsURL() && l.revision.filesAreUnchanged() {
		return l.lastError
	}
	r := reader{loader: l, revision: revision{}}
	input, err := r.readMain(ctx)
	if err != nil {
		return fmt.Errorf("cannot read its description: %w", err)
	}
	if len(input.Text) > largeDescription || len(l.revision) > 1 {
		defer time.AfterFunc(time.Second/4, debug.FreeOSMemory) // after the callers who wait have been served
	}
	// Only converting it shows whether a description of several files at a URL has changed.
	if !maps.Equal(r.revision, l.revision) {
		l.lastError = l.convert(ctx, input, r.revision)
		l.revision = r.revision
	}
	return l.lastError
}

// cacheKey is a digest of the program's version and of the settings that affect the tools. A cache file with another key
// is ignored.
func (l *loader) cacheKey() string {
	return digest(fmt.Appendf(nil, "%q %d %q %v", buildinfo.Version(), buildinfo.Current().Size, l.settings.Spec, l.access.convertOptions))
}

func (l *loader) loadCache() {
	file, found := cacheOf(l.Home, l.Key(l.name)).Load(l.cacheKey())
	if !found {
		return
	}
	// The cached tools of a file that has changed are not listed. Those of a URL are listed while it is fetched again.
	if _, err := os.Stat(l.mainPath()); !l.settings.SpecIsURL() && err == nil && !file.Revision.filesAreUnchanged() {
		return
	}
	if l.publish(&file.Description, l.access) == nil {
		l.revision = file.Revision
	}
}

// convert publishes the tools of a description. Reading its other files adds them to the revision.
func (l *loader) convert(ctx context.Context, input spec.Input, read revision) error {
	description, err := spec.Convert(ctx, input, l.access.convertOptions)
	if err != nil {
		return fmt.Errorf("cannot use its description: %w", err)
	}
	if l.lastError == nil && maps.Equal(read, l.revision) {
		return nil
	}
	if l.settings.SpecIsURL() && l.access.redactor != nil {
		l.access.redactor.redactDescription(description)
	}
	// The operations point into the description's text. Encoding and decoding them frees that text, and gives the tools
	// exactly the definitions that they will have when they come from the cache.
	encoded, err := rawjson.Marshal(cachedDescription{read, *description})
	if err != nil {
		return err
	}
	var file cachedDescription
	if err := json.Unmarshal(encoded, &file, jsontext.AllowInvalidUTF8(true)); err != nil {
		return err
	}
	if err := l.publish(&file.Description, l.access); err != nil {
		return err
	}
	cacheOf(l.Home, l.Key(l.name)).Store(l.cacheKey(), file)
	return nil
}
