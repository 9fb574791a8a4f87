package install

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vantage-mcp/vantage-mcp/internal/setup/clientfile"
	"github.com/vantage-mcp/vantage-mcp/internal/system/buildinfo"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// ChooseProgram chooses the path that clients run. A program in a place that gets cleared is copied
// into the home first, which copied reports.
func (s *Setup) ChooseProgram() (copied bool, err error) {
	running, err := os.Executable()
	if err != nil {
		return false, err
	}
	if s.Program = running; !isTemporary(running, s.Home) {
		// A package manager's link outlasts the versioned file that it leads to.
		if link, err := exec.LookPath(buildinfo.Name); err == nil && clientfile.SameFile(link, running) && !isTemporary(link, s.Home) {
			s.Program = link
		}
		return false, nil
	}
	if s.Program = s.Home.Path("bin", buildinfo.Name); runtime.GOOS == "windows" {
		s.Program += ".exe"
	}
	content, err := os.ReadFile(running)
	if old, _ := os.ReadFile(s.Program); err != nil || bytes.Equal(old, content) {
		return false, err
	}
	if s.DryRun {
		return true, nil
	}
	if err := s.Home.Create(); err != nil {
		return false, err
	}
	if runtime.GOOS == "windows" { // a running program can be renamed, but not replaced
		os.Remove(s.Program + ".old")
		os.Rename(s.Program, s.Program+".old") //nolint:errcheck // there may be none yet
	}
	if err := home.WriteFile(s.Program, content); err != nil {
		return false, err
	}
	return true, os.Chmod(s.Program, 0o700)
}

// isTemporary reports whether a program is in a folder that gets cleared, such as /tmp or Downloads.
func isTemporary(program string, dir home.Dir) bool {
	cache, _ := os.UserCacheDir()
	temporary := []string{os.TempDir(), "/tmp", "/var/tmp", "/dev/shm", filepath.Join(clientfile.UserHome(), "Downloads")}
	if runtime.GOOS != "windows" { // there it also holds installed programs
		temporary = append(temporary, cache)
	}
	for folder := filepath.Dir(program); folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		is := func(other string) bool { return clientfile.SameFile(folder, other) }
		if slices.ContainsFunc(temporary, is) || strings.HasPrefix(filepath.Base(folder), "go-build") || filepath.Base(folder) == "AppTranslocation" {
			return true
		}
		if is(string(dir)) || is(clientfile.UserHome()) {
			break
		}
	}
	return false
}

// TestConnection starts the program as a client would, and returns how many tools it lists. It checks the
// names in --require, but does not wait for those sources: a 3D host may well be closed now.
func TestConnection(ctx context.Context, setup Setup) (tools int, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	required, arguments := takeFlag(setup.arguments(nil), "require")
	if only, _ := takeFlag(arguments, "only"); len(only) > 0 {
		for _, name := range required {
			if !slices.Contains(only, name) {
				return 0, fmt.Errorf("--require names %s, which --only leaves out", name)
			}
		}
	} else if len(required) > 0 {
		if _, err := listTools(ctx, setup, []string{stdioFlag, "--only", strings.Join(required, ",")}); err != nil {
			return 0, err
		}
	}
	return listTools(ctx, setup, arguments)
}

func listTools(ctx context.Context, setup Setup, arguments []string) (int, error) {
	var stderr bytes.Buffer
	command := exec.Command(setup.Program, arguments...)
	command.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "VANTAGE_") })
	for name, value := range setup.environment() {
		command.Env = append(command.Env, name+"="+value)
	}
	command.Stderr, command.WaitDelay = &stderr, time.Second
	client := mcp.NewClient(&mcp.Implementation{Name: "install", Version: buildinfo.Version()}, nil)
	session, err := client.Connect(ctx, &mcp.CommandTransport{Command: command}, nil)
	if err == nil {
		var list *mcp.ListToolsResult
		list, err = session.ListTools(ctx, nil)
		if session.Close(); err == nil {
			return len(list.Tools), nil
		}
	}
	if said := strings.TrimSpace(stderr.String()); said != "" {
		err = fmt.Errorf("%s", strings.TrimPrefix(said, buildinfo.Name+": "))
	}
	return 0, fmt.Errorf("a client could not connect: %w", err)
}
