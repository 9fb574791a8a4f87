package spec

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"regexp"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

const (
	maxFiles      = 10_000
	parallelReads = 8
)

// ErrOutside is the error of a reference to a file that does not belong to the description.
var ErrOutside = errors.New("is outside the description's own folder or origin")

// ErrTooLong is the error of a description whose files together pass MaxBytes.
var ErrTooLong = fmt.Errorf("it is larger than %d MiB", MaxBytes>>20)

// An Input is a description's main file, with the way to the files that it refers to.
type Input struct {
	Text []byte
	// Location is the main file's URL, against which references are resolved.
	Location *url.URL
	// Read returns another file. It fails with ErrOutside for one that it must not read, and with
	// fs.ErrNotExist for one that is missing. It is called from several goroutines.
	Read func(context.Context, *url.URL) ([]byte, error)
}

// A file is one that a reference names, or the reason why it cannot be used.
type file struct {
	value gjson.Result
	err   error
	// unreadable is set if the reason may pass, as a server's error may.
	unreadable bool
}

// These match a "$ref" member in JSON text, and capture its value. They cannot match inside a string, where quotes are escaped.
var (
	anyRef  = regexp.MustCompile(`"\$ref"\s*:\s*("(?:[^"\\]|\\.)*")`)
	fileRef = regexp.MustCompile(`"\$ref"\s*:\s*("[^"#](?:[^"\\]|\\.)*")`)
)

// A fileLoader reads every file that a description refers to, directly or through other files.
//
// A JSON value does not know which file it came from. So the references in each file are rewritten as
// the main file would write them, and from then on one reference means the same thing everywhere.
type fileLoader struct {
	Input

	mu       sync.Mutex
	files    map[string]*file // by the name that a canonical reference gives them
	bytes    int
	repaired []string // the files that needed repairYAML
}

// canonical returns a reference of the file at base as the main file would write it, always in the same way.
func (l *fileLoader) canonical(base *url.URL, ref string) (name, pointer string) {
	name, pointer, _ = strings.Cut(ref, "#")
	target, err := base.Parse(name)
	if err != nil {
		return name, pointer
	}
	folder := l.Location.ResolveReference(&url.URL{Path: "./"}).String()
	if name = target.String(); name == l.Location.String() {
		return "", pointer
	} else if relative, inside := strings.CutPrefix(name, folder); inside {
		return "./" + relative, pointer
	}
	return name, pointer
}

// loadAll reads the files level by level, several at a time, since a description at a URL may have thousands.
func (l *fileLoader) loadAll(ctx context.Context, mainFile string) error {
	for texts := []string{mainFile}; len(texts) > 0; {
		var level []*file
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(parallelReads)
		for _, text := range texts {
			for _, match := range fileRef.FindAllStringSubmatch(text, -1) {
				name, _ := l.canonical(l.Location, gjson.Parse(match[1]).Str)
				if name == "" || l.files[name] != nil || len(l.files) > maxFiles {
					continue
				}
				next := new(file)
				l.files[name], level = next, append(level, next)
				group.Go(func() error { return l.load(ctx, name, next) })
			}
		}
		if err := group.Wait(); err != nil {
			return err
		}
		if len(l.files) > maxFiles {
			return fmt.Errorf("it refers to more than %d files", maxFiles)
		}
		texts = nil
		for _, loaded := range level {
			texts = append(texts, loaded.value.Raw)
		}
	}
	return nil
}

// load returns an error only if the whole description must be refused. A fault of this one file is kept in it.
func (l *fileLoader) load(ctx context.Context, name string, into *file) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	location, err := l.Location.Parse(name)
	if err != nil {
		into.err = errNowhere
		return nil
	}
	text, err := l.Read(ctx, location)
	switch {
	case errors.Is(err, ErrTooLong):
		return err
	case errors.Is(err, ErrOutside):
		into.err = ErrOutside
		return nil
	case errors.Is(err, fs.ErrNotExist):
		into.err = errNowhere
		return nil
	case err != nil:
		into.err, into.unreadable = fmt.Errorf("cannot be read: %w", err), true
		return nil
	}
	converted, repaired, err := ToJSON(text)
	if tooLarge := l.count(max(len(text), len(converted))); tooLarge != nil {
		return tooLarge
	}
	if err != nil {
		into.err = fmt.Errorf("names a file that is neither JSON nor YAML: %s", display.Shorten(err.Error(), 120))
		return nil
	}
	if repaired {
		l.mu.Lock()
		l.repaired = append(l.repaired, display.Shorten(name, 120))
		l.mu.Unlock()
	}
	into.value = gjson.Parse(anyRef.ReplaceAllStringFunc(string(converted), func(member string) string {
		name, pointer := l.canonical(location, gjson.Parse(member[strings.IndexByte(member, ':')+1:]).Str)
		rewritten := `"$ref":` + string(wire.Quote(name+"#"+pointer))
		if err = l.count(len(rewritten) - len(member)); err != nil {
			return member
		}
		return rewritten
	}))
	return err
}

// count adds to the size of all files together, and fails once that is past the limit.
func (l *fileLoader) count(bytes int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.bytes += max(0, bytes); l.bytes > MaxBytes {
		return ErrTooLong
	}
	return nil
}
