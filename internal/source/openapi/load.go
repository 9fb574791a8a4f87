package openapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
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
	"github.com/vantage-mcp/vantage-mcp/internal/system/webclient"
)

const (
	fileInterval = 2 * time.Second // between looks at a description
	urlInterval  = time.Hour
	// A description that was fetched this recently is not fetched again for a tool that it lacks.
	shortestInterval = 5 * time.Second
	loadTimeout      = time.Minute
	// After a description of this size, the memory that it took is given back at once.
	largeDescription = 256 << 10
)

// A conversion is what is cached of an API.
type conversion struct {
	// Edition changes with the description.
	Edition     string           `json:"edition"`
	Description spec.Description `json:"description"`
}

func cacheOf(dir home.Dir, name string) source.Cache[conversion] {
	return source.CacheOf[conversion](dir, "apis", name)
}

// Forget removes what is cached of an API, so that its description is read again.
func Forget(dir home.Dir, name string) { cacheOf(dir, name).Forget() }

// A loader is the state of the one goroutine that reads an API's description.
type loader struct {
	*API
	owner   *access
	edition string    // that was last tried
	outcome error     // of that
	fetched time.Time // from a URL, with success
	backoff source.Backoff
}

// follow keeps the tools up to date until the API is closed.
func (a *API) follow(cacheTried chan<- struct{}) {
	defer close(a.ended)
	l := loader{API: a, backoff: source.Backoff{First: time.Second, Longest: time.Minute}}
	panics.Catch(func() { l.begin() }) //nolint:errcheck // look reports it
	close(cacheTried)
	for next := time.After(0); ; {
		select {
		case <-next:
			next = time.After(l.look())
		case <-a.retries:
			l.backoff.Reset()
			next = time.After(l.look())
		case asked := <-a.asks:
			if time.Since(l.fetched) > shortestInterval {
				next = time.After(l.look())
			}
			close(asked)
		case <-a.open.Done():
			return
		}
	}
}

// look refreshes the tools, and returns how long the next look can wait.
func (l *loader) look() time.Duration {
	var err error
	if panicked := panics.Catch(func() { err = l.refresh(l.open) }); panicked != nil {
		err = panicked
	}
	l.report(&l.loadProblem, err)
	if err != nil && (l.settings.SpecIsURL() || l.owner == nil) { // a locked keychain may ask its user each time
		return l.backoff.Fail()
	}
	if l.backoff.Reset(); !l.settings.SpecIsURL() {
		return fileInterval
	}
	l.fetched = time.Now()
	return urlInterval
}

// begin reads the secrets and publishes what is cached, unless that is done.
func (l *loader) begin() (err error) {
	if l.owner == nil {
		if l.owner, err = newAccess(l.settings, l.Secrets); err == nil {
			l.loadCache()
		}
	}
	return err
}

// refresh publishes the description if it has changed. After an error the last good tools stay.
func (l *loader) refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, loadTimeout, fmt.Errorf("it took longer than %v", loadTimeout))
	defer cancel()
	if err := l.begin(); err != nil {
		return err
	}
	edition, text, err := l.read(ctx)
	if err != nil {
		return fmt.Errorf("cannot read its description: %w", err)
	}
	if edition != l.edition {
		l.edition, l.outcome = edition, l.convert(ctx, edition, text)
	}
	if len(text) > largeDescription {
		time.AfterFunc(time.Second/4, debug.FreeOSMemory) // after the callers who wait have been served
	}
	return l.outcome
}

// madeWith is a digest of the program's version and of the settings that shape the tools.
func (l *loader) madeWith() string {
	return digest(fmt.Appendf(nil, "%q %d %q %v", buildinfo.Version(), buildinfo.Current().Size, l.settings.Spec, l.owner.shaping))
}

func (l *loader) loadCache() {
	file, found := cacheOf(l.Home, l.name).Load(l.madeWith())
	if !found {
		return
	}
	// A file that has changed is converted before anything is listed; a URL is fetched behind the cached tools.
	if edition, err := l.fileEdition(); !l.settings.SpecIsURL() && err == nil && edition != file.Edition {
		return
	}
	if l.publish(&file.Description, l.owner) == nil {
		l.edition = file.Edition
	}
}

func (l *loader) convert(ctx context.Context, edition string, text []byte) error {
	description, err := spec.Convert(ctx, text, l.owner.shaping)
	if err != nil {
		return fmt.Errorf("cannot use its description: %w", err)
	}
	if l.settings.SpecIsURL() && l.owner.hidden != nil {
		l.owner.hidden.fromDescription(description)
	}
	// Going through the cache's form lets go of the text, and gives tools the same definition either way.
	encoded, err := rawjson.Marshal(conversion{edition, *description})
	if err != nil {
		return err
	}
	var file conversion
	if err := json.Unmarshal(encoded, &file, jsontext.AllowInvalidUTF8(true)); err != nil {
		return err
	}
	if err := l.publish(&file.Description, l.owner); err != nil {
		return err
	}
	cacheOf(l.Home, l.name).Store(l.madeWith(), file)
	return nil
}

func (l *loader) path() string { return home.Absolute(l.settings.Spec, string(l.Home)) }

func (l *loader) fileEdition() (string, error) {
	info, err := os.Stat(l.path())
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a file", l.path())
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano()), nil
}

// read returns no text for a file that is as it was.
func (l *loader) read(ctx context.Context) (edition string, text []byte, err error) {
	if l.settings.SpecIsURL() {
		text, err = l.fetch(ctx)
		return fmt.Sprint(len(text), crc32.ChecksumIEEE(text)), text, err
	}
	if edition, err = l.fileEdition(); err != nil || edition == l.edition {
		return edition, nil, err
	}
	file, err := os.Open(l.path())
	if err != nil {
		return "", nil, err
	}
	defer file.Close()
	size, _ := file.Seek(0, io.SeekEnd)
	text, err = readDescription(io.NewSectionReader(file, 0, size), size)
	return edition, text, err
}

// fetch sends the credentials only if the description is on the origin of base_url.
func (l *loader) fetch(ctx context.Context) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, l.owner.specURL.String(), nil)
	if err != nil {
		return nil, webclient.Cause(err)
	}
	client := &http.Client{Transport: l.client.Transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if next.Header.Del("Referer"); len(via) > 5 { // the address may hold a key
			return http.ErrUseLastResponse
		}
		return nil
	}}
	signedIn := l.owner.base != nil && webclient.SameOrigin(l.owner.base, request.URL) && l.owner.hasCredentials()
	if signedIn {
		l.owner.sign(request)
		client = l.client
	}
	request.Header.Set("Accept", "application/json, application/yaml;q=0.9, */*;q=0.5")
	response, err := client.Do(request)
	if err != nil {
		return nil, webclient.Cause(err)
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case !signedIn && (status == http.StatusUnauthorized || status == http.StatusForbidden):
		return nil, fmt.Errorf("HTTP %s; credentials go with the request only if base_url is on the same host", response.Status)
	case status != http.StatusOK:
		return nil, errors.New("HTTP " + response.Status)
	}
	return readDescription(response.Body, response.ContentLength)
}

func readDescription(stream io.Reader, size int64) ([]byte, error) {
	var text bytes.Buffer
	var err error
	if size <= spec.MaxBytes {
		text.Grow(int(size) + bytes.MinRead)
		size, err = text.ReadFrom(io.LimitReader(stream, spec.MaxBytes+1))
	}
	if size > spec.MaxBytes {
		return nil, fmt.Errorf("it is larger than %d MiB", spec.MaxBytes>>20)
	}
	return text.Bytes(), err
}
