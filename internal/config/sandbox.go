package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Sandbox lists all that a server's process may use, besides the system's programs and a private cache.
type Sandbox struct {
	Read    []string `toml:"read"`
	Write   []string `toml:"write"`
	Network bool     `toml:"network"`
}

// String says what the sandbox allows, and is empty for none.
func (s *Sandbox) String() string {
	if s == nil {
		return ""
	}
	parts := []string{"no network"}
	if s.Network {
		parts[0] = "the network"
	}
	if len(s.Read) > 0 {
		parts = append(parts, "reads "+strings.Join(s.Read, ", "))
	}
	if len(s.Write) > 0 {
		parts = append(parts, "writes "+strings.Join(s.Write, ", "))
	}
	return strings.Join(parts, "; ")
}

func (s Server) checkSandbox() error {
	if s.Sandbox == nil {
		return nil
	} else if s.URL != "" {
		return errors.New("goes with a command, as the hub does not start a server that has a url")
	}
	for _, path := range slices.Concat(s.Sandbox.Read, s.Sandbox.Write) {
		rest, inProject := strings.CutPrefix(path, ProjectVariable)
		switch {
		case path == "" || strings.Contains(rest, "${") || strings.Contains(rest, "*") || inProject && rest != "" && rest[0] != '/':
			return fmt.Errorf("%q is not a file or folder; a path has no wildcard, and may start with ~ or %s", path, ProjectVariable)
		case inProject && s.IsShared():
			return fmt.Errorf(`%s does not go with scope = "shared", as a shared server serves all projects at once`, ProjectVariable)
		}
	}
	return nil
}
