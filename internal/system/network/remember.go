package network

import (
	"cmp"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// Each group of variables is taken whole from one environment, so that one client's proxy never meets another's exceptions.
var (
	agentVariables = []string{agentVariable}
	groups         = [][]string{proxyVariables, authorityVariables, agentVariables}
)

const rememberedVersion = 1

type rememberedFile struct {
	Version   int               `json:"version"`
	Variables map[string]string `json:"variables"`
}

func (s *store) path() string { return s.home.Path("network.json") }

func pick(environment []string, names []string) map[string]string {
	found := map[string]string{}
	for _, variable := range environment {
		if name, value, _ := strings.Cut(variable, "="); value != "" && slices.Contains(names, name) {
			found[name] = value
		}
	}
	return found
}

// Learn remembers the proxy, authorities and SSH agent of an MCP client. What the client lacks stays as it was.
func (n Network) Learn(environment []string) error { return n.store.save(environment, groups, false) }

// LearnSSHAgent is Learn for a command that an agent may have run. Such a command often has the proxy and the
// certificate authority of that agent's sandbox, through which no other agent's requests should go.
func (n Network) LearnSSHAgent(environment []string) error {
	return n.store.save(environment, [][]string{agentVariables}, false)
}

// Replace remembers exactly what an environment has. It is for the commands with which the owner sets things up.
func (n Network) Replace(environment []string) error { return n.store.save(environment, groups, true) }

func (s *store) save(environment []string, groups [][]string, forgetAbsent bool) error {
	if len(environment) == 0 && !forgetAbsent {
		return nil
	}
	s.saving.Lock()
	defer s.saving.Unlock()
	before := s.load()
	after := maps.Clone(before)
	for _, group := range groups {
		found := pick(environment, group)
		if namesNothing := len(found) == 0 || group[0] == proxyVariables[0] && proxyIn(found) == ""; namesNothing && !forgetAbsent {
			continue
		}
		maps.DeleteFunc(after, func(name, _ string) bool { return slices.Contains(group, name) })
		maps.Copy(after, found)
	}
	if maps.Equal(before, after) {
		return nil
	}
	for _, name := range proxyURLVariables {
		// An address with a password goes to the secret store. Its name tells the letter cases apart by a suffix.
		secret := "network." + strings.ToLower(name)
		if name == strings.ToUpper(name) {
			secret += ".upper"
		}
		var err error
		if strings.Contains(after[name], "@") {
			_, err = s.secrets.Set(secret, after[name])
			after[name] = "${secret:" + secret + "}"
		} else if s.secrets.Revision(secret) != "" {
			err = s.secrets.Delete(secret)
		}
		if err != nil {
			return err
		}
	}
	return home.WriteJSON(s.path(), rememberedFile{rememberedVersion, after})
}

// load leaves out what cannot be read. The next client that has the variables replaces it.
func (s *store) load() map[string]string {
	variables := map[string]string{}
	var file rememberedFile
	if s == nil || home.ReadJSON(s.path(), rememberedVersion, &file) != nil {
		return variables
	}
	for name, text := range file.Variables {
		if !strings.HasPrefix(text, "${secret:network.") { // any other reference came from a client, and is only text
			variables[name] = text
		} else if value, err := s.expand(text); err == nil {
			variables[name] = value
		}
	}
	return variables
}

func proxyIn(variables map[string]string) (address string) {
	for _, name := range proxyURLVariables {
		address = cmp.Or(address, variables[name])
	}
	return address
}

// unconfigured returns the variables that hold without any settings. What was remembered may be gone by now: an SSH
// agent ends with its login, and a laptop leaves the network that had the proxy.
func (n Network) unconfigured() map[string]string {
	remembered, variables := n.store.load(), map[string]string{}
	maps.DeleteFunc(remembered, func(name, value string) bool { return !slices.Contains(proxyVariables, name) && !exists(value) })
	if proxy := proxyIn(remembered); proxy == "" || n.settings.Proxy != "" || !n.store.answers(proxy) {
		maps.DeleteFunc(remembered, func(name, _ string) bool { return slices.Contains(proxyVariables, name) })
	}
	for _, group := range groups {
		if !slices.ContainsFunc(group, func(name string) bool { return remembered[name] != "" }) {
			maps.Copy(variables, pick(os.Environ(), group))
		}
	}
	maps.Copy(variables, remembered)
	return variables
}

type proxyCheck struct {
	sync.Mutex
	at       time.Time
	answered bool
}

// answers reports whether a proxy accepted a connection in the last half minute, and tries if that is not known.
func (s *store) answers(proxy string) bool {
	stored, _ := s.checks.LoadOrStore(proxy, new(proxyCheck))
	check := stored.(*proxyCheck)
	check.Lock()
	defer check.Unlock()
	if address := parseProxy(proxy); address != nil && time.Since(check.at) > 30*time.Second {
		conn, err := net.DialTimeout("tcp", net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), defaultPorts[address.Scheme])), 2*time.Second)
		if check.at, check.answered = time.Now(), err == nil; err == nil {
			conn.Close()
		}
	}
	return check.answered
}
