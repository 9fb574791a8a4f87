//go:build unix && !embed_pyodide

package pyodide

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// useNPM makes the shell command the only npm on PATH.
func useNPM(t *testing.T, command string) {
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "npm"), []byte("#!/bin/sh\nPATH=/bin:/usr/bin\n"+command), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", folder)
}

func TestObtainFetchesOnceAndReplacesADamagedArchive(t *testing.T) {
	useNPM(t, "cp '"+testkit.Need(t, "python/"+Archive)+"' .")
	cache := t.TempDir()
	if err := os.WriteFile(filepath.Join(cache, Archive), []byte("half a download"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := Obtain(t.Context(), cache); err != nil {
		t.Fatal(err)
	}
	useNPM(t, "exit 1")
	if err := Obtain(t.Context(), cache); err != nil {
		t.Fatal(err)
	}
	if module, library, err := Unpack(cache); err != nil || len(module) == 0 || len(library) == 0 {
		t.Errorf("got %d and %d bytes, %v", len(module), len(library), err)
	}
}

func TestObtainSaysWhatToDo(t *testing.T) {
	for command, cause := range map[string]string{"echo other > " + Archive: "has SHA-256", "echo no network; exit 1": "no network"} {
		useNPM(t, command)
		cache := t.TempDir()
		problem := failure.From(Obtain(t.Context(), cache))
		if !strings.Contains(problem.Message, cause) || !strings.Contains(problem.Next, filepath.Join(cache, Archive)) {
			t.Errorf("got %s", problem.Envelope())
		}
		if kept, _ := os.ReadDir(cache); len(kept) > 0 {
			t.Errorf("%v was kept", kept)
		}
	}
}
