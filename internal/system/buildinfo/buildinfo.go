// Package buildinfo says which build of the program is running.
package buildinfo

import (
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"golang.org/x/mod/semver"
)

// Name is the name of the program, also toward MCP clients and servers.
const Name = "vantage-mcp"

// version is set by the linker in a release.
var version string

// Version is a semantic version, without the v.
func Version() string {
	if version == "" {
		if info, ok := debug.ReadBuildInfo(); ok && semver.IsValid(info.Main.Version) {
			return info.Main.Version[1:]
		}
		return "0.0.0-dev"
	}
	return strings.TrimPrefix(version, "v")
}

// A Build identifies a binary.
type Build struct {
	Version  string    `json:"version"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified"`
}

// Current is the binary as it was when it was first asked for.
var Current = sync.OnceValue(func() Build {
	build := Build{Version: Version()}
	program, _ := os.Executable()
	if info, err := os.Stat(program); err == nil {
		build.Size, build.Modified = info.Size(), info.ModTime()
	}
	return build
})

// IsNewerThan compares versions. Of two builds from source with one version, the later is newer, unless it is a copy.
func (b Build) IsNewerThan(other Build) bool {
	if order := semver.Compare("v"+b.Version, "v"+other.Version); order != 0 {
		return order > 0
	}
	return b.Size != other.Size && b.Modified.After(other.Modified)
}
