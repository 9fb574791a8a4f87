package scene

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/bridge"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// FindBlender returns the configured program, or else the Blender on PATH or in its usual folder.
func FindBlender(configured string) (string, error) {
	if configured != "" {
		if strings.HasSuffix(configured, ".app") {
			configured = filepath.Join(configured, "Contents", "MacOS", "Blender")
		}
		return configuredProgram(configured)
	}
	candidates := []string{"blender"}
	for _, pattern := range usualBlenders() {
		found, _ := filepath.Glob(pattern)
		// The newest first: "Blender 4.10" is after "Blender 4.9".
		slices.SortFunc(found, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(b, a)) })
		candidates = append(candidates, found...)
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", bridge.Unavailable(bridge.ProcessLink, "Blender is neither on PATH nor in its usual folder").
		WithNext("The owner can install Blender 3.4 or later, or set program under [scene] in config.toml.")
}

func configuredProgram(configured string) (string, error) {
	path, err := exec.LookPath(home.Absolute(configured, ""))
	if err != nil {
		return "", bridge.Unavailable(bridge.ProcessLink, "cannot run the scene's program: %v", err).
			WithNext("The owner can correct program under [scene] in config.toml.")
	}
	return filepath.Abs(path)
}

func usualBlenders() []string {
	user, _ := os.UserHomeDir()
	switch runtime.GOOS {
	case "windows":
		return []string{
			filepath.Join(cmp.Or(os.Getenv("ProgramFiles"), `C:\Program Files`), "Blender Foundation", "Blender*", "blender.exe"),
			filepath.Join(cmp.Or(os.Getenv("ProgramFiles(x86)"), `C:\Program Files (x86)`), "Steam", "steamapps", "common", "Blender", "blender.exe"),
		}
	case "darwin":
		return []string{"/Applications/Blender*.app/Contents/MacOS/Blender", user + "/Applications/Blender*.app/Contents/MacOS/Blender"}
	}
	return []string{"/usr/bin/blender", "/usr/local/bin/blender", "/snap/bin/blender", "/opt/blender*/blender", user + "/blender*/blender"}
}

// BlenderCommand prepares a run of Blender in the user's own environment.
func BlenderCommand(ctx context.Context, program string, arguments ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, program, arguments...)
	// A distribution's Blender takes the first Python on PATH for its own, and then misses its modules.
	folder := filepath.Dir(program)
	if real, err := filepath.EvalSymlinks(program); err == nil {
		folder = filepath.Dir(real)
	}
	command.Env = append(os.Environ(), "PATH="+folder+string(os.PathListSeparator)+os.Getenv("PATH"))
	return command
}
