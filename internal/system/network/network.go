// Package network says which proxy, certificate authorities and SSH agent the hub and its child processes use.
//
// Variables alone cannot say that, because a hub has those of whichever client started it, and some clients pass
// on almost none. So each of the three comes from the first of: the owner's Settings, the variables that were
// remembered from clients and commands (remember.go), and the variables of this process.
package network

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/http/httpproxy"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

// None, as a proxy or an SSH agent, means that none is used whatever the variables say.
const None = "none"

const (
	agentVariable = "SSH_AUTH_SOCK"
	loopbackHosts = "localhost,127.0.0.1,::1"
)

var (
	proxyURLVariables = []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"}
	proxyVariables    = append(slices.Clip(proxyURLVariables), "NO_PROXY", "no_proxy", "NODE_USE_ENV_PROXY")
)

// Settings is the [network] table, or the network key of one source.
type Settings struct {
	Proxy    string `toml:"proxy"`
	NoProxy  string `toml:"no_proxy"`
	CAFile   string `toml:"ca_file"`
	SSHAgent string `toml:"ssh_agent"`
}

// Or fills in from a fallback what the settings leave open.
func (s Settings) Or(fallback Settings) Settings {
	return Settings{cmp.Or(s.Proxy, fallback.Proxy), cmp.Or(s.NoProxy, fallback.NoProxy), cmp.Or(s.CAFile, fallback.CAFile), cmp.Or(s.SSHAgent, fallback.SSHAgent)}
}

// Check returns the key that is wrong, if any.
func (s Settings) Check() (key string, err error) {
	isPath := func(path string) bool { return path == "" || filepath.IsAbs(path) || strings.HasPrefix(path, "~") }
	switch {
	case s.Proxy != "" && s.Proxy != None && !strings.Contains(s.Proxy, "${") && parseProxy(s.Proxy) == nil:
		return "proxy", errors.New(`must be an address such as "http://proxy.example.com:3128" or "socks5://127.0.0.1:1080", or "none"`)
	case !isPath(s.CAFile):
		return "ca_file", errors.New("must be the full path of a file with certificates in PEM format")
	case s.SSHAgent != None && !isPath(s.SSHAgent):
		return "ssh_agent", errors.New(`must be the full path of the agent's socket, or "none"`)
	}
	return "", nil
}

// parseProxy returns nil unless the text is a proxy's address. As for curl, the scheme may be left out.
func parseProxy(text string) *url.URL {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	address, err := url.Parse(text)
	if err != nil || address.Hostname() == "" || defaultPorts[address.Scheme] == "" {
		return nil
	}
	return address
}

var defaultPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}

// A Network resolves one set of Settings. The zero value knows only the variables of this process.
type Network struct {
	settings Settings
	store    *store
}

// A store is what all Networks of one home share.
type store struct {
	home    home.Dir
	secrets *secrets.Store

	saving   sync.Mutex
	expanded sync.Map // texts with their secrets filled in, so that not every request asks the keychain
	checks   sync.Map // a *proxyCheck for each remembered proxy
}

// New returns the network of a home, without any settings.
func New(dir home.Dir, secrets *secrets.Store) Network {
	return Network{store: &store{home: dir, secrets: secrets}}
}

// With returns the network with settings that go before those that it has.
func (n Network) With(settings Settings) Network { return Network{settings.Or(n.settings), n.store} }

// Variables returns NAME=value for what a child process needs. An empty value turns off what it would inherit.
func (n Network) Variables() ([]string, error) {
	variables, err := n.variables()
	if err == nil && n.settings.CAFile != "" {
		err = n.addCAFile(variables)
	}
	if err != nil {
		return nil, err
	}
	var list []string
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		list = append(list, name+"="+variables[name])
	}
	return list, nil
}

// A Route is what an HTTP client of this process needs. It is comparable, so that a client notices a change.
type Route struct {
	Proxy httpproxy.Config
	// authorities and ownAuthorities name files of certificates: those from variables, as a path list, and the owner's ca_file.
	authorities, ownAuthorities string
}

// Route returns the proxy and the certificate authorities as they are now.
func (n Network) Route() (Route, error) {
	v, err := n.variables()
	all := cmp.Or(v["ALL_PROXY"], v["all_proxy"])
	return Route{
		Proxy: httpproxy.Config{
			HTTPSProxy: cmp.Or(v["HTTPS_PROXY"], v["https_proxy"], all),
			HTTPProxy:  cmp.Or(v["HTTP_PROXY"], v["http_proxy"], all),
			NoProxy:    cmp.Or(v["NO_PROXY"], v["no_proxy"]),
		},
		authorities: authorityFiles(v), ownAuthorities: expandHome(n.settings.CAFile),
	}, err
}

// variables applies all settings but ca_file.
func (n Network) variables() (map[string]string, error) {
	variables := n.unconfigured()
	if proxy := n.settings.Proxy; proxy != "" {
		address, err := n.proxyAddress()
		if err != nil {
			return nil, err
		}
		for _, name := range proxyURLVariables {
			variables[name] = address
		}
		if proxy != None {
			variables["NODE_USE_ENV_PROXY"] = "1" // Node's fetch ignores the proxy without it
		}
	}
	if n.settings.Proxy != "" || n.settings.NoProxy != "" {
		variables["NO_PROXY"] = strings.TrimSuffix(loopbackHosts+","+n.settings.NoProxy, ",")
		variables["no_proxy"] = variables["NO_PROXY"]
	}
	if agent := n.settings.SSHAgent; agent == None {
		variables[agentVariable] = ""
	} else if agent != "" {
		variables[agentVariable] = expandHome(agent)
	}
	return variables, nil
}

func (n Network) proxyAddress() (string, error) {
	if n.settings.Proxy == None {
		return "", nil
	}
	text, err := n.store.expand(n.settings.Proxy)
	if err != nil {
		return "", err
	}
	if address := parseProxy(text); address != nil {
		return address.String(), nil
	}
	return "", errors.New("the proxy in its network settings is not an address")
}

func (s *store) expand(text string) (string, error) {
	if s == nil {
		return text, nil
	}
	key := text + s.secrets.Revisions(text)
	if known, ok := s.expanded.Load(key); ok {
		return known.(string), nil
	}
	value, err := s.secrets.Expand(text)
	if err == nil {
		s.secrets.LearnCredentials("proxy", value)
		s.expanded.Store(key, value)
	}
	return value, err
}

func expandHome(path string) string {
	if path == "" {
		return ""
	}
	return home.Absolute(path, "")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
