package scene

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

const maxScriptBytes = 8 << 20

// A step looks at a call before policy does, so that the owner is not asked about one that cannot run.
type step func(*catalog.Call) error

func prepared(tool *catalog.Tool, steps ...step) *catalog.Tool {
	tool.Prepare = func(_ context.Context, call *catalog.Call) error {
		for _, step := range steps {
			if err := step(call); err != nil {
				return err
			}
		}
		return nil
	}
	return tool
}

func destructiveIf(flag string) step {
	return func(call *catalog.Call) error {
		if gjson.GetBytes(call.Arguments, flag).Bool() {
			call.Category = catalog.Destructive
		}
		return nil
	}
}

func listingReads(call *catalog.Call) error {
	if gjson.GetBytes(call.Arguments, "action").Str == "list" {
		call.Category = catalog.Reads
	}
	return nil
}

func inRange(argument string, low, high float64) step {
	return func(call *catalog.Call) error {
		if value := gjson.GetBytes(call.Arguments, argument); value.Exists() && (value.Num < low || value.Num > high) {
			return failure.New(failure.InvalidArguments, "%s must be from %.0f to %.0f, not %s", argument, low, high, value.Raw)
		}
		return nil
	}
}

// absolute gives a path the meaning that it has for the agent, since the host has another working folder.
// The gate and the owner then judge the path that will be used.
func absolute(argument string) step {
	return func(call *catalog.Call) error {
		given := gjson.GetBytes(call.Arguments, argument).Str
		if given == "" {
			return nil
		}
		if strings.ContainsRune(given, 0) {
			return failure.New(failure.InvalidArguments, "%q is not a path", given)
		}
		path := home.Absolute(given, call.Caller.Folder)
		if !filepath.IsAbs(path) {
			return failure.New(failure.InvalidArguments, "%q is relative, and your client named no folder", given).WithNext("Give an absolute path.")
		}
		var err error
		call.Arguments, err = sjson.SetBytes(call.Arguments, argument, filepath.Clean(path))
		return err
	}
}

// vacantPath spares the owner a question. The host checks again, for each file that it writes.
func vacantPath(call *catalog.Call) error {
	path := gjson.GetBytes(call.Arguments, "path").Str
	if _, err := regularFile(path); err == nil && !gjson.GetBytes(call.Arguments, "overwrite").Bool() {
		return failure.New(failure.Conflict, "%s exists already", path).WithNext("Choose another path, or pass overwrite=true.")
	}
	return nil
}

// attachScript reads a script now, so that what the owner approves is what runs.
func attachScript(call *catalog.Call) error {
	path := gjson.GetBytes(call.Arguments, "path").Str
	size, err := regularFile(path)
	if err != nil {
		return err
	}
	if size > maxScriptBytes {
		return failure.New(failure.TooLarge, "%s has %d bytes, and a script may have %d MiB", path, size, maxScriptBytes>>20)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return failure.New(failure.InvalidArguments, "%v", err)
	}
	if call.Attachment = string(text); !utf8.Valid(text) || strings.ContainsRune(call.Attachment, 0) {
		return failure.New(failure.InvalidArguments, "%s is not UTF-8 text", path).WithNext("Save it as UTF-8.")
	}
	return nil
}

// regularFile returns the size of a file that an argument names.
func regularFile(path string) (int64, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return 0, failure.New(failure.InvalidArguments, "there is no file %s", path)
	case err != nil:
		return 0, failure.New(failure.InvalidArguments, "%v", err)
	case !info.Mode().IsRegular():
		return 0, failure.New(failure.InvalidArguments, "%s is not a file", path)
	}
	return info.Size(), nil
}
