package openapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/source/openapi/spec"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
	"github.com/vantage-mcp/vantage-mcp/internal/system/webclient"
)

const maxRedirects = 5

// A revision tells one state of a description from another. It has the size and time of each of its files by path or,
// for a description at a URL, the digest of each of its files by the digest of that file's address.
type revision map[string]string

// stampOf returns what a revision holds for a file, or "" if the file is missing.
func stampOf(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano(), info.Mode())
}

func (r revision) filesAreUnchanged() bool {
	for path, stamp := range r {
		if stampOf(path) != stamp {
			return false
		}
	}
	return true
}

// A reader reads the files of a description once, and keeps every $ref within the main file's folder or origin.
type reader struct {
	*loader
	main *url.URL // without a user or a query, which may hold a key

	mu       sync.Mutex
	revision revision // of what has been read
}

func (l *loader) mainPath() string {
	return home.Absolute(l.settings.In(l.Worktree).Spec, string(l.Home))
}

func (r *reader) record(name, stamp string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.revision[name] = stamp
}

func (r *reader) readMain(ctx context.Context) (input spec.Input, err error) {
	if r.settings.SpecIsURL() {
		var final *url.URL
		if input.Text, final, err = r.fetch(ctx, r.access.specURL, true); err != nil {
			return input, err
		}
		r.main = &url.URL{Scheme: final.Scheme, Host: final.Host, Path: final.Path, RawPath: final.RawPath}
		input.Location, input.Read = r.main, r.fetchReferenced
		return input, nil
	}
	path := r.mainPath()
	r.main = &url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
	r.record(path, stampOf(path))
	input.Location, input.Read = r.main, r.readReferenced
	input.Text, err = readFile(os.DirFS(filepath.Dir(path)), filepath.Base(path))
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		pathErr.Path = path
	}
	return input, err
}

// readReferenced reads a file in the main file's folder or below it. A description may lie among private files,
// so hidden ones and the hub's secrets do not count as its own.
func (r *reader) readReferenced(_ context.Context, location *url.URL) ([]byte, error) {
	name, inside := strings.CutPrefix(location.Path, strings.TrimSuffix(path.Dir(r.main.Path), "/")+"/")
	local, err := filepath.Localize(name)
	if location.Scheme != "file" || location.Host != "" || !inside || err != nil || strings.Contains("/"+name, "/.") {
		return nil, spec.ErrOutside
	}
	folder := filepath.Dir(r.mainPath())
	full := filepath.Join(folder, local)
	r.record(full, stampOf(full))
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	info, err := root.Stat(local)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	// A link that leads out of the folder fails here.
	if private, _ := os.Stat(r.Home.Path(secrets.FileName)); err != nil || !info.Mode().IsRegular() || os.SameFile(info, private) {
		return nil, spec.ErrOutside
	}
	return readFile(root.FS(), name)
}

func readFile(folder fs.FS, name string) ([]byte, error) {
	info, err := fs.Stat(folder, name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() { // opening a pipe would block
		return nil, &fs.PathError{Op: "read", Path: name, Err: errors.New("is not a file")}
	}
	file, err := folder.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readLimited(file, info.Size())
}

// fetchReferenced downloads a file from the main file's origin.
func (r *reader) fetchReferenced(ctx context.Context, location *url.URL) ([]byte, error) {
	if !webclient.SameOrigin(location, r.main) {
		return nil, spec.ErrOutside
	}
	address := *location
	if address.User = nil; webclient.SameOrigin(location, r.access.specURL) {
		address.User = r.access.specURL.User
	}
	text, _, err := r.fetch(ctx, &address, false)
	if err != nil {
		r.record(digest([]byte(location.String())), "")
	}
	return text, err
}

// fetch downloads one file, and returns the address that it came from in the end. It sends the credentials only to the
// origin of base_url. Only the main file may be redirected to another origin, and only without them.
func (r *reader) fetch(ctx context.Context, address *url.URL, isMain bool) (text []byte, final *url.URL, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, nil, webclient.Cause(err)
	}
	client := *r.client
	signedIn := r.access.base != nil && webclient.SameOrigin(r.access.base, address) && r.access.hasCredentials()
	if signedIn {
		r.access.addCredentials(request)
	} else if isMain {
		client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
			if next.Header.Del("Referer"); len(via) > maxRedirects { // the address may hold a key
				return http.ErrUseLastResponse
			}
			return nil
		}
	}
	request.Header.Set("Accept", "application/json, application/yaml;q=0.9, */*;q=0.5")
	response, err := client.Do(request)
	// How to log in is usually in the description, so a token is only tried where the description itself needs one.
	if err == nil && signedIn && r.usesLogin && (response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden) {
		response.Body.Close()
		if r.settings.Login == config.EachLogin {
			return nil, nil, errors.New(`it is behind the login, and with login = "each" the hub has none of its own; save it as a file, and name that in spec`)
		}
		login := r.loginFor(catalog.Principal{}, new(r.resourceOf(r.access, spec.Login{})))
		if response, _, err = login.send(&client, request); err == nil {
			if problem := login.Explain(ctx, login.resource, response); problem != nil {
				response.Body.Close()
				return nil, nil, problem
			}
		}
	}
	if err != nil {
		return nil, nil, webclient.Cause(err)
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case !signedIn && (status == http.StatusUnauthorized || status == http.StatusForbidden):
		return nil, nil, fmt.Errorf("HTTP %s; credentials go with the request only if base_url is on the same host", response.Status)
	case !isMain && (status == http.StatusNotFound || status == http.StatusGone):
		return nil, nil, fs.ErrNotExist
	case !isMain && response.Header.Get("Location") != "":
		return nil, nil, spec.ErrOutside
	case status != http.StatusOK:
		return nil, nil, errors.New("HTTP " + response.Status)
	}
	if text, err = readLimited(response.Body, response.ContentLength); err == nil {
		r.record(digest([]byte(address.String())), digest(text))
	}
	return text, response.Request.URL, err
}

// readLimited reads a stream whose size is known, or is -1.
func readLimited(stream io.Reader, size int64) ([]byte, error) {
	var text bytes.Buffer
	var err error
	if size <= spec.MaxBytes {
		text.Grow(int(size) + bytes.MinRead)
		size, err = text.ReadFrom(io.LimitReader(stream, spec.MaxBytes+1))
	}
	if size > spec.MaxBytes {
		return nil, spec.ErrTooLong
	}
	return text.Bytes(), err
}
