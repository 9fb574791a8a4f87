// Package blender holds the bridge add-on for Blender, so that the binary can start or install it.
package blender

import (
	"bytes"
	"embed"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// Module is the add-on's name in Blender, and that of its folder.
const Module = "vantage_bridge"

// renderer is the folder of the script that a second Blender runs. It is not part of the add-on.
const renderer = "vantage_render"

//go:embed vantage_bridge/*.py vantage_bridge/core/*.py vantage_render/*.py
var files embed.FS

// Installer is the script that installs or removes the add-on, when Blender runs it from beside that.
//
//go:embed install.py
var Installer string

// Extract writes the add-on into parent, skipping files that are there already, and returns its folder.
func Extract(parent string) (string, error) {
	return filepath.Join(parent, Module), forEachDifferent(parent, Module, home.WriteFile)
}

// ExtractRenderer does the same for the script that renders, which is main.py in the folder that it returns.
func ExtractRenderer(parent string) (string, error) {
	return filepath.Join(parent, renderer), forEachDifferent(parent, renderer, home.WriteFile)
}

// IsCurrent reports whether an installed add-on has the files of this one.
func IsCurrent(folder string) bool {
	return forEachDifferent(filepath.Dir(folder), Module, func(string, []byte) error { return fs.ErrInvalid }) == nil
}

// forEachDifferent calls found for each of a module's files that is missing or different below parent, until that fails.
func forEachDifferent(parent, module string, found func(path string, want []byte) error) error {
	return fs.WalkDir(files, module, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		want, err := files.ReadFile(name)
		if err != nil {
			return err
		}
		path := filepath.Join(parent, filepath.FromSlash(name))
		if have, err := os.ReadFile(path); err == nil && bytes.Equal(have, want) {
			return nil
		}
		return found(path, want)
	})
}
