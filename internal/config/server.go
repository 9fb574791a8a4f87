package config

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vantage-mcp/vantage-mcp/internal/system/network"
)

// Server is one [servers.NAME] table: a command or a URL.
type Server struct {
	Command  string            `toml:"command"`
	Args     []string          `toml:"args"`
	Env      map[string]string `toml:"env"`
	UnsetEnv []string          `toml:"unset_env"`
	Cwd      string            `toml:"cwd"`
	URL      string            `toml:"url"`
	Headers  map[string]string `toml:"headers"`
	Sandbox  *Sandbox          `toml:"sandbox"`
	OAuth    OAuth             `toml:"oauth"`
	Login    Login             `toml:"login"`
	Network  network.Settings  `toml:"network"`

	// Unconfined turns off the sandbox that a command has by default on a team's hub.
	Unconfined bool `toml:"unconfined"`
	Gate       Gate `toml:"gate"`

	Scope Scope `toml:"scope"`
	// These, and a Cwd of ClientFolder, do not go with Shared.
	ClientEnv []string `toml:"client_env"`
	Roots     bool     `toml:"roots"`

	Prefix       *bool      `toml:"prefix"`
	Categories   Categories `toml:"categories"`
	ConsentFlag  string     `toml:"consent_flag"`
	Validate     *bool      `toml:"validate"`
	StartTimeout Duration   `toml:"start_timeout"`
}

// A Scope says who shares a server's process or session. Empty means PerConnection.
type Scope string

const (
	Shared        Scope = "shared"
	PerConnection Scope = "connection"
)

// IsShared reports whether all agents use one process or session of the server.
func (s Server) IsShared() bool { return s.Scope == Shared }

// A Gate says who asks the user about a server's calls. Empty means LocalGate.
type Gate string

// With RemoteGate the server is a team's hub, which asks by itself. This hub then only denies.
const (
	LocalGate  Gate = "local"
	RemoteGate Gate = "remote"
)

func (g *Gate) UnmarshalText(text []byte) error { return oneOf(g, text, LocalGate, RemoteGate) }

// ClientFolder, as a server's cwd, stands for the working folder of each client.
const ClientFolder = "client"

func (s *Scope) UnmarshalText(text []byte) error { return oneOf(s, text, Shared, PerConnection) }

func (s Server) check() (key []string, err error) {
	switch {
	case (s.Command == "") == (s.URL == ""):
		return nil, errors.New("needs either a command or a url")
	case s.URL == "" && len(s.Headers) > 0:
		return []string{"headers"}, errors.New("goes with a url; a command takes env")
	case s.URL != "" && (len(s.Args) > 0 || len(s.Env)+len(s.UnsetEnv) > 0 || s.Cwd != ""):
		return []string{"url"}, errors.New("args, env and cwd go with a command; a url takes headers")
	case s.URL != "" && checkAddress(s.URL) != nil:
		return []string{"url"}, checkAddress(s.URL)
	}
	if key, err := s.Network.Check(); err != nil {
		return []string{"network", key}, err
	}
	if key, err := s.OAuth.check(); err != nil {
		return key, err
	}
	if err := s.checkSandbox(); err != nil {
		return []string{"sandbox"}, err
	}
	access, err := s.checkAccess()
	return []string{access}, err
}

// checkAccess covers the keys that say who reaches a server, and as whom.
func (s Server) checkAccess() (key string, err error) {
	unshared := errors.New(`does not go with scope = "shared", as a shared server serves all clients at once`)
	switch {
	case s.URL == "" && s.OAuth.IsSet():
		return "oauth", errors.New("goes with a url")
	case s.URL == "" && s.Gate == RemoteGate:
		return "gate", errors.New(`"remote" goes with the url of a team's hub`)
	case s.Unconfined && (s.URL != "" || s.Sandbox != nil):
		return "unconfined", errors.New("goes with a command that has no sandbox key")
	case s.URL != "" && len(s.ClientEnv) > 0:
		return "client_env", errors.New("goes with a command")
	case slices.ContainsFunc(s.ClientEnv, isMalformedVariable):
		return "client_env", errors.New(`takes the names of variables, as in ["DISPLAY"]; "NAME=OTHER" for the client's OTHER as NAME; or "*" for all`)
	case !s.IsShared():
	case s.Cwd == ClientFolder:
		return "cwd", fmt.Errorf(`%q %w; for a folder of that name, write "./client"`, ClientFolder, unshared)
	case len(s.ClientEnv) > 0:
		return "client_env", unshared
	case s.Roots:
		return "roots", unshared
	}
	return "", nil
}
