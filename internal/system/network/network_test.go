package network

import (
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

func newNetwork(t *testing.T) (Network, home.Dir) {
	for _, name := range slices.Concat(groups...) {
		t.Setenv(name, "")
	}
	t.Setenv("VANTAGE_KEYCHAIN", "off")
	dir := home.Dir(t.TempDir())
	return New(dir, secrets.New(dir)), dir
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

func wantVariables(t *testing.T, when string, n Network, stepErr error, want ...string) {
	t.Helper()
	if got, err := n.Variables(); stepErr != nil || err != nil || !slices.Equal(got, want) {
		t.Errorf("%s: got %q, %v, %v; want %q", when, got, stepErr, err, want)
	}
}

func TestVariablesAreRememberedFromThoseWhoHaveThem(t *testing.T) {
	n, dir := newNetwork(t)
	listener := listen(t)
	proxy, agent := "HTTPS_PROXY=http://me:hunter2-hunter2@"+listener.Addr().String(), "SSH_AUTH_SOCK="+string(dir)

	wantVariables(t, "from a client", n, n.Learn([]string{proxy, "NO_PROXY=a", "OTHER=1"}), proxy, "NO_PROXY=a")
	wantVariables(t, "after a client without a proxy", n, n.Learn([]string{"no_proxy=b"}), proxy, "NO_PROXY=a")
	wantVariables(t, "after a command in a sandbox", n, n.LearnSSHAgent([]string{"HTTPS_PROXY=127.0.0.1:1", agent}), proxy, "NO_PROXY=a", agent)
	wantVariables(t, "in the next hub", New(dir, secrets.New(dir)), nil, proxy, "NO_PROXY=a", agent)
	if saved, _ := os.ReadFile(n.store.path()); strings.Contains(string(saved), "hunter2") {
		t.Errorf("the password is in %s", saved)
	}

	listener.Close()
	wantVariables(t, "once the proxy is gone", New(dir, secrets.New(dir)), nil, agent)
	wantVariables(t, "after the owner's set-up", n, n.Replace([]string{"SSH_AUTH_SOCK=" + dir.Path("gone")}))
	if names, _ := n.store.secrets.Names(); len(names) > 0 {
		t.Errorf("the secrets %q are left", names)
	}
}

func TestASourcesSettingsGoBeforeTheHubsAndTheVariables(t *testing.T) {
	n, _ := newNetwork(t)
	t.Setenv("HTTPS_PROXY", "http://variable.test")
	hub := n.With(Settings{Proxy: "hub.test:3128", NoProxy: ".inside.test"})
	for want, n := range map[string]Network{
		"http://variable.test": n, "http://hub.test:3128": hub, "socks5://own.test": hub.With(Settings{Proxy: "socks5://own.test"}), "": hub.With(Settings{Proxy: None}),
	} {
		if route, err := n.Route(); err != nil || route.Proxy.HTTPSProxy != want {
			t.Errorf("got %+v, %v; want %q", route, err, want)
		}
	}
}
