// Package home locates the folder that holds all state, and writes files in it safely.
package home

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/natefinch/atomic"
	"github.com/rogpeppe/go-internal/robustio"
	"github.com/tidwall/gjson"
)

// Variable names the environment variable that moves the home.
const Variable = "VANTAGE_HOME"

// DefaultName is the name of the home in the user's folder, unless the variable is set.
const DefaultName = ".vantage-mcp"

// A Dir is the absolute path of a home.
type Dir string

// Find returns $VANTAGE_HOME, or else ~/.vantage-mcp. It creates nothing.
func Find() (Dir, error) {
	path := os.Getenv(Variable)
	if path == "" {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("%w; set %s to a folder for vantage-mcp's state", err, Variable)
		}
		path = filepath.Join(user, DefaultName)
	}
	path, err := filepath.Abs(path)
	return Dir(path), err
}

// Create makes the home if it is missing, and closes it to other users.
func (d Dir) Create() error {
	err := os.MkdirAll(string(d), 0o700)
	if err == nil {
		err = os.Chmod(string(d), 0o700)
	}
	if err != nil {
		return fmt.Errorf("cannot use the home folder: %w; set %s to a folder that you own", err, Variable)
	}
	return nil
}

// Path returns the path of a file in the home.
func (d Dir) Path(elements ...string) string {
	return filepath.Join(append([]string{string(d)}, elements...)...)
}

// Absolute resolves a path of the config, which may start with ~, against a folder.
func Absolute(path, folder string) string {
	if rest, ok := strings.CutPrefix(path, "~"); ok && (rest == "" || os.IsPathSeparator(rest[0])) {
		folder, _ = os.UserHomeDir()
		return filepath.Join(folder, rest)
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(folder, path)
}

// WriteFile replaces a file so that a crash leaves the old content or the new. A new file is owner-only.
func WriteFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// Windows replaces no file that is open, and the hub reads its settings five times a second.
	for deadline := time.Now().Add(2 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		if err := atomic.WriteFile(path, bytes.NewReader(data)); err == nil || runtime.GOOS != "windows" || time.Now().After(deadline) {
			return err
		}
	}
}

// ReadJSON reads a state file: an object whose "version" member must be the given one.
// For a missing file the error is fs.ErrNotExist.
func ReadJSON(path string, version int64, into any) error {
	data, err := robustio.ReadFile(path)
	if err != nil {
		return err
	}
	if gjson.GetBytes(data, "version").Int() > version {
		return fmt.Errorf("%s was written by a newer vantage-mcp; use that one", path)
	}
	if err := json.Unmarshal(data, into, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)); err != nil {
		return fmt.Errorf("%s is damaged (%w); restore it from a backup, or delete it", path, err)
	}
	return nil
}

// WriteJSON is the reverse of ReadJSON.
func WriteJSON(path string, state any) error {
	data, err := json.Marshal(state, json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err != nil {
		return err
	}
	return WriteFile(path, data)
}
