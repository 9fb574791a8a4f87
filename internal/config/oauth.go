package config

import (
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"
)

// OAuth is the oauth key of a server or an API. Most servers need none of it.
type OAuth struct {
	ClientID     string     `toml:"client_id"`
	ClientSecret string     `toml:"client_secret"`
	Grant        OAuthGrant `toml:"grant"`
	Scopes       []string   `toml:"scopes"`
	CallbackPort uint16     `toml:"callback_port"`
	CallbackURL  string     `toml:"callback_url"`

	// These stand in for metadata that is missing or wrong.
	Issuer           string `toml:"issuer"`
	AuthorizationURL string `toml:"authorization_url"`
	TokenURL         string `toml:"token_url"`
	// Resource replaces the value of the resource parameter, which is left out if this is empty.
	Resource *string `toml:"resource"`
	// Parameters are added to the request for a login, or for a client's token. An empty value removes one.
	Parameters map[string]string `toml:"parameters"`
}

// An OAuthGrant says how tokens are obtained. Empty means AuthorizationCode.
type OAuthGrant string

const (
	AuthorizationCode OAuthGrant = "authorization_code"
	ClientCredentials OAuthGrant = "client_credentials"
)

func (g *OAuthGrant) UnmarshalText(text []byte) error {
	return oneOf(g, text, AuthorizationCode, ClientCredentials)
}

// IsSet reports whether the owner has written any of the keys.
func (o OAuth) IsSet() bool { return !reflect.ValueOf(o).IsZero() }

// flowParameters keep a login safe, or have keys of their own.
var flowParameters = []string{
	"client_id", "client_secret", "code_challenge", "code_challenge_method", "grant_type", "redirect_uri", "resource", "response_type", "scope", "state",
}

func (o OAuth) check() (key []string, err error) {
	for name, address := range map[string]string{"issuer": o.Issuer, "authorization_url": o.AuthorizationURL, "token_url": o.TokenURL} {
		if _, err := ParseAddress(address); address != "" && err != nil {
			return []string{"oauth", name}, err
		}
	}
	for name := range o.Parameters {
		if slices.Contains(flowParameters, name) {
			return []string{"oauth", "parameters"}, fmt.Errorf("cannot set %s, which is part of the login itself", name)
		}
	}
	switch {
	case o.ClientSecret != "" && o.ClientID == "":
		return []string{"oauth"}, errors.New("a client_secret needs its client_id")
	case o.Grant == ClientCredentials && o.ClientSecret == "":
		return []string{"oauth"}, errors.New("the grant client_credentials needs a client_id and a client_secret")
	case o.CallbackURL != "" && (o.CallbackPort != 0 || !isCallback(o.CallbackURL)):
		return []string{"oauth", "callback_url"}, errors.New(`must be an address on this machine such as "http://localhost:3118/callback", and replaces callback_port`)
	}
	return nil, nil
}

func isCallback(text string) bool {
	address, err := url.Parse(text)
	return err == nil && address.Scheme == "http" && !strings.ContainsAny(text, "?#@") && slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, address.Hostname())
}
