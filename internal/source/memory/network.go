package memory

import (
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// networkVariables say where the SSH agent and the proxy are. Some clients, such as Codex, start their servers without them.
var networkVariables = []string{
	"SSH_AUTH_SOCK", "HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "all_proxy", "no_proxy",
}

// networkSettings remembers these variables from the clients and commands that have them, so that
// a sync does not depend on who started the hub.
type networkSettings struct {
	home home.Dir

	mutex sync.Mutex
	seen  map[string]string // since the hub started
}

type savedNetwork struct {
	Version   int               `json:"version"`
	Variables map[string]string `json:"variables"`
}

func networkFile(dir home.Dir) string { return dir.Path(Name, "network.json") }

func networkVariablesIn(environment []string) map[string]string {
	found := map[string]string{}
	for _, variable := range environment {
		if name, value, _ := strings.Cut(variable, "="); value != "" && slices.Contains(networkVariables, name) {
			found[name] = value
		}
	}
	return found
}

// SaveNetwork makes the SSH agent and the proxy of an environment those that a home's syncs use.
func SaveNetwork(dir home.Dir, environment []string) error {
	return home.WriteJSON(networkFile(dir), savedNetwork{1, networkVariablesIn(environment)})
}

func (n *networkSettings) saved() map[string]string {
	saved := savedNetwork{Variables: map[string]string{}}
	_ = home.ReadJSON(networkFile(n.home), 1, &saved) // the next client that has the variables replaces a damaged file
	return saved.Variables
}

// learn takes the variables of a visitor, and with save keeps them for later hubs.
func (n *networkSettings) learn(environment []string, save bool) error {
	found := networkVariablesIn(environment)
	if len(found) == 0 {
		return nil
	}
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if !save {
		n.seen = found
		return nil
	}
	before := n.saved()
	after := maps.Clone(before)
	if maps.Copy(after, found); maps.Equal(before, after) {
		return nil
	}
	return home.WriteJSON(networkFile(n.home), savedNetwork{1, after})
}

// variables returns what git should have on top of the hub's own environment.
func (n *networkSettings) variables() (variables []string) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	values := n.saved()
	maps.Copy(values, n.seen)
	for name, value := range values {
		if _, err := os.Stat(value); name != "SSH_AUTH_SOCK" || err == nil { // an agent's socket goes with its login
			variables = append(variables, name+"="+value)
		}
	}
	return variables
}
