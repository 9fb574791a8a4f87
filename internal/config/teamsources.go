package config

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/sandbox"
)

// A Login says whose OAuth login a team's hub uses at a source. Empty means that it uses none.
type Login string

const (
	EachLogin   Login = "each"
	SharedLogin Login = "shared"
)

func (l *Login) UnmarshalText(text []byte) error { return oneOf(l, text, EachLogin, SharedLogin) }

// orDefault never chooses SharedLogin, with which every member would act as whoever made that login.
func (l Login) orDefault(settings OAuth) Login {
	if l == "" && settings.IsSet() && settings.Grant != ClientCredentials {
		return EachLogin
	}
	return l
}

// LoginOf returns the login key of the server or API with that name.
func (c *Config) LoginOf(source string) Login {
	if api, isAPI := c.APIs[source]; isAPI {
		return api.Login
	}
	return c.Servers[source].Login
}

// checkLogins refuses a login key that could not work as written.
func (c *Config) checkLogins() (path []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(c.Servers)) {
		server := c.Servers[name]
		switch err = c.checkLogin(server.Login, server.OAuth, setsAuthorization(server.Headers)); {
		case err != nil:
		case server.Login != "" && server.URL == "":
			err = errors.New("goes with a url; a command has no OAuth login")
		case c.Team != nil && server.IsShared() && server.Login.orDefault(server.OAuth) == EachLogin:
			err = errors.New(`"each" does not go with scope = "shared", as one session cannot act as several people; remove scope, or set login = "shared"`)
		}
		if err != nil {
			return []string{"servers", name, "login"}, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.APIs)) {
		api := c.APIs[name]
		if err := c.checkLogin(api.Login, api.OAuth, api.SetsAuthorization()); err != nil {
			return []string{"apis", name, "login"}, err
		}
	}
	return nil, nil
}

func (c *Config) checkLogin(login Login, settings OAuth, hasKey bool) error {
	if c.Team == nil && login != "" {
		return errors.New("is for a team's hub; on your own hub all your agents use the login that `vantage-mcp login` makes")
	}
	switch login = login.orDefault(settings); {
	case c.Team == nil || login == "":
	case hasKey:
		return errors.New("does not go with an Authorization header, bearer or basic, with which everybody would act as that key; remove one of the two")
	case login == EachLogin && settings.Grant == ClientCredentials:
		return errors.New(`"each" does not go with the grant client_credentials, which has no person; remove one of the two`)
	case login == EachLogin && (settings.CallbackPort != 0 || settings.CallbackURL != ""):
		return errors.New(`"each" does not go with oauth.callback_port or oauth.callback_url, as people's browsers come back to team.url; remove that key`)
	}
	return nil
}

// fillInTeamDefaults gives the sources of a team's hub the defaults that differ from those of one person's.
func (c *Config) fillInTeamDefaults() {
	if c.Team == nil {
		return
	}
	for name, server := range c.Servers {
		server.Login = server.Login.orDefault(server.OAuth)
		if server.Command != "" && server.Sandbox == nil && !server.Unconfined {
			server.Sandbox = &Sandbox{Read: server.pathsInArguments()}
		}
		c.Servers[name] = server
	}
	for name, api := range c.APIs {
		api.Login = api.Login.orDefault(api.OAuth)
		c.APIs[name] = api
	}
}

// pathsInArguments returns what `add --sandbox` would let the server read.
func (s Server) pathsInArguments() (paths []string) {
	for _, path := range s.Args {
		if s.Cwd != "" && path != "" {
			path = home.Absolute(path, home.Absolute(s.Cwd, ""))
		}
		if _, err := os.Stat(path); err == nil && filepath.IsAbs(path) && sandbox.NodeModules(path) == "" {
			paths = append(paths, path)
		}
	}
	return paths
}
