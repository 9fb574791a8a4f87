// Package internal holds only the tests of the rules that all its packages follow.
package internal

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// layers lists the folders from the top down, which is the way that a call takes.
var layers = []string{"testkit", "cli", "hub", "door", "setup", "agent", "gate", "source", "config", "catalog", "system", "data"}

func layerOf(path string) int {
	folder, _, _ := strings.Cut(path, "/")
	return slices.Index(layers, folder)
}

func TestImportsRunOneWayAndEveryPackageSaysWhatItIs(t *testing.T) {
	documented := map[string]bool{}
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if path = filepath.ToSlash(path); err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly|parser.ParseComments)
		if err != nil {
			return err
		}
		if layerOf(path) < 0 {
			t.Errorf("%s is in no layer", path)
		}
		documented[filepath.Dir(path)] = documented[filepath.Dir(path)] || file.Doc != nil
		for _, spec := range file.Imports {
			_, imported, own := strings.Cut(strings.Trim(spec.Path.Value, `"`), "/vantage-mcp/internal/")
			if own && layerOf(imported) < layerOf(path) {
				t.Errorf("%s imports %s, which is in a layer above it", path, imported)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for folder, hasComment := range documented {
		if !hasComment {
			t.Errorf("%s has no package comment", folder)
		}
	}
}
