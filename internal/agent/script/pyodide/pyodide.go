// Package pyodide gets the pinned release of Pyodide, whose WebAssembly build of CPython runs scripts.
// Pyodide is under the Mozilla Public License 2.0, and CPython under the PSF licence.
package pyodide

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/system/pinned"
)

// scripts/setup/pyodide.sh reads the version from here.
const (
	Version = "314.0.8"
	Archive = "pyodide-" + Version + ".tgz"

	fetchTimeout = 5 * time.Minute
)

var archiveFile = pinned.File{Name: Archive, SHA256: "9a52704e0ae5b07aaacb8e4fed9f1658e8024694a078695ea45ac79dee4cefcb"}

// IsEmbedded reports whether this binary holds the archive.
func IsEmbedded() bool { return embedded != nil }

// Obtain puts the archive in folder, unless it is there: from this binary if it holds one, or else with npm.
func Obtain(ctx context.Context, folder string) error {
	_, err := archiveFile.Obtain(folder, func() ([]byte, error) {
		if embedded != nil {
			return embedded, nil
		}
		return fetch(ctx)
	})
	if err != nil {
		return failure.New(failure.SourceUnavailable, "scripts need Pyodide %s, which could not be had: %v", Version, err).
			WithNext("Whoever runs the hub can install a release build, which includes it, or run `npm pack pyodide@%s` on any machine and save the file as %s. Other tools still work.", Version, filepath.Join(folder, Archive))
	}
	return nil
}

// fetch goes through npm, which knows the user's registry, proxy and credentials.
func fetch(ctx context.Context) ([]byte, error) {
	scratch, err := os.MkdirTemp("", "pyodide")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	npm := exec.CommandContext(ctx, "npm", "pack", "--ignore-scripts", "--loglevel=error", "pyodide@"+Version)
	npm.Dir, npm.WaitDelay = scratch, time.Second
	if output, err := npm.CombinedOutput(); err != nil {
		reason, _, _ := bytes.Cut(output, []byte("\n"))
		return nil, fmt.Errorf("npm pack: %w %s", err, reason)
	}
	return os.ReadFile(filepath.Join(scratch, Archive))
}

// Unpack returns the WebAssembly module and the zipped standard library from the archive in folder.
func Unpack(folder string) (module, library []byte, err error) {
	archive, err := archiveFile.Read(folder)
	if err != nil {
		return nil, nil, err
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, nil, err
	}
	for files := tar.NewReader(unzipped); ; {
		file, err := files.Next()
		switch {
		case errors.Is(err, io.EOF):
			return module, library, nil
		case err != nil:
		case file.Name == "package/pyodide.asm.wasm":
			module, err = io.ReadAll(files)
		case file.Name == "package/python_stdlib.zip":
			library, err = io.ReadAll(files)
		}
		if err != nil {
			return nil, nil, err
		}
	}
}
