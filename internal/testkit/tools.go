// Package testkit is what tests and benchmarks share: the real programs that scripts/test installs,
// the built binary in a scratch home, and a plain MCP client.
package testkit

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
)

// ToolsDir is where the scripts in scripts/setup install.
func ToolsDir() string {
	if dir := os.Getenv("VANTAGE_TEST_TOOLS"); dir != "" {
		return dir
	}
	user, _ := os.UserHomeDir()
	return filepath.Join(user, ".cache", "vantage-mcp-test")
}

// Need returns the path of a real component: a file below ToolsDir, or else a program on PATH.
// If it is missing, the test fails in CI and is skipped elsewhere. Under -short the test is always skipped.
func Need(t T, name string) string {
	t.Helper()
	SkipIfShort(t, "needs "+name)
	path := filepath.Join(ToolsDir(), filepath.FromSlash(name))
	if _, err := os.Stat(path); err == nil {
		return path
	}
	path, err := exec.LookPath(name)
	if err == nil {
		return path
	}
	if os.Getenv("CI") != "" {
		t.Fatalf("%s is missing; scripts/test installs it", name)
	}
	t.Skipf("%s is missing; scripts/test installs it", name)
	return ""
}

// HasRaceDetector reports whether this test was built with -race, which takes a C compiler.
func HasRaceDetector() bool {
	build, _ := debug.ReadBuildInfo()
	return slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// SkipIfShort skips a test under `go test -short`, which runs only the tests that are quick and need nothing
// installed. The reason says what the test does, as in "needs git". Outside a test, as in bench, it does nothing.
func SkipIfShort(t T, reason string) {
	t.Helper()
	if testing.Testing() && testing.Short() {
		t.Skipf("not run under -short, because it %s", reason)
	}
}
