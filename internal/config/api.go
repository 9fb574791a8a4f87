package config

import (
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/system/network"
)

// API is one [apis.NAME] table: an app with an OpenAPI description.
type API struct {
	Spec    string `toml:"spec"`     // a URL, or a file; a relative path starts at the home
	BaseURL string `toml:"base_url"` // by default the description's first server

	Headers map[string]string `toml:"headers"`
	Query   map[string]string `toml:"query"`
	Bearer  string            `toml:"bearer"`
	Basic   string            `toml:"basic"`   // USER:PASSWORD
	APIKey  string            `toml:"api_key"` // goes where the description says
	OAuth   OAuth             `toml:"oauth"`
	Login   Login             `toml:"login"`
	Network network.Settings  `toml:"network"`

	Prefix       *bool      `toml:"prefix"`
	Validate     *bool      `toml:"validate"`
	Categories   Categories `toml:"categories"`
	ConsentFlag  string     `toml:"consent_flag"`
	StallTimeout Duration   `toml:"stall_timeout"`
}

// SpecIsURL reports whether the description is fetched, rather than read from a file.
func (a API) SpecIsURL() bool {
	return strings.Contains(a.Spec, "://") || strings.HasPrefix(a.Spec, "${secret:")
}

// UserIsKey reports whether basic authentication with this password is the kind that has a key for its user, as in KEY: and KEY:X.
func UserIsKey(password string) bool { return len(password) <= 1 }

// SetsAuthorization reports whether the owner gives the Authorization header, so that no login can.
func (a API) SetsAuthorization() bool { return a.Bearer+a.Basic != "" || setsAuthorization(a.Headers) }

func setsAuthorization(headers map[string]string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(headers)), func(name string) bool { return strings.EqualFold(name, "Authorization") })
}

func (a API) check() (key []string, err error) {
	switch {
	case a.Spec == "":
		return nil, errors.New("needs a spec: the file or URL of an OpenAPI description")
	case a.SpecIsURL() && checkAddress(a.Spec) != nil:
		return []string{"spec"}, errors.New("must be a file's path, or an address that starts with http:// or https://")
	case a.BaseURL != "" && checkAddress(a.BaseURL) != nil:
		return []string{"base_url"}, checkAddress(a.BaseURL)
	case a.Bearer != "" && a.Basic != "", a.Bearer+a.Basic != "" && setsAuthorization(a.Headers):
		return nil, errors.New("takes only one of bearer, basic and an Authorization header")
	case a.OAuth.IsSet() && a.SetsAuthorization():
		return []string{"oauth"}, errors.New("replaces bearer, basic and an Authorization header; remove that first")
	case a.Basic != "" && !strings.Contains(a.Basic, ":"):
		return []string{"basic"}, errors.New(`must be "USER:PASSWORD"`)
	}
	if key, err := a.Network.Check(); err != nil {
		return []string{"network", key}, err
	}
	return a.OAuth.check()
}

// checkAddress accepts any address that refers to a secret, since its value is only known later.
func checkAddress(text string) error {
	if strings.Contains(text, "${") {
		return nil
	}
	_, err := ParseAddress(text)
	return err
}

// ParseAddress parses an absolute HTTP or HTTPS URL. Its error does not quote the text, which may hold a secret.
func ParseAddress(text string) (*url.URL, error) {
	address, err := url.Parse(text)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("must be an address that starts with http:// or https://")
	}
	return address, nil
}
