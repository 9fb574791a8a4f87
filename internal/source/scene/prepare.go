package scene

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// A prepareStep checks or completes a call before policy sees it, so that the owner is not asked about a call that cannot run.
type prepareStep func(*catalog.Call) error

// prepared makes the steps the tool's Prepare function.
func prepared(tool *catalog.Tool, steps ...prepareStep) *catalog.Tool {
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

// destructiveIf makes a call destructive, and one that gives up work, when its boolean argument is true.
func destructiveIf(flag string) prepareStep {
	return func(call *catalog.Call) error {
		if gjson.GetBytes(call.Arguments, flag).Bool() {
			call.Category, call.GivesUpWork = catalog.Destructive, true
		}
		return nil
	}
}

func inRange(argument string, low, high float64) prepareStep {
	return func(call *catalog.Call) error {
		if value := gjson.GetBytes(call.Arguments, argument); value.Exists() && (value.Num < low || value.Num > high) {
			return failure.New(failure.InvalidArguments, "%s must be from %.0f to %.0f, not %s", argument, low, high, value.Raw)
		}
		return nil
	}
}

// absolute resolves a path against the agent's folder, since the host has another working folder.
// The gate and the owner then judge the path that will be used.
func absolute(argument string) prepareStep {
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

// optionalFile checks an argument that is either empty or names a file.
func optionalFile(path string) error {
	if path == "" {
		return nil
	}
	_, err := regularFile(path)
	return err
}
