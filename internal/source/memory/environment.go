package memory

import (
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// Some clients, such as Codex, start their servers without these variables.
var (
	// networkVariables say where the SSH agent and the proxy are.
	networkVariables = []string{"SSH_AUTH_SOCK", "HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "all_proxy", "no_proxy"}
	// settingsVariables say where git's settings are, with the owner's identity, ignore rules and filters.
	settingsVariables = []string{"XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"}
)

// gitEnvironment remembers these variables from the clients and commands that have them, so that
// what git does is the same whoever started the hub.
type gitEnvironment struct {
	home home.Dir

	mutex sync.Mutex
	seen  map[string]string // network variables, while there is no remote to save them for
}

type savedEnvironment struct {
	Version   int               `json:"version"`
	Variables map[string]string `json:"variables"`
}

func environmentFile(dir home.Dir) string { return dir.Path(Name, "environment.json") }

func variablesIn(environment []string, names ...string) map[string]string {
	found := map[string]string{}
	for _, variable := range environment {
		if name, value, _ := strings.Cut(variable, "="); value != "" && slices.Contains(names, name) {
			found[name] = value
		}
	}
	return found
}

// SaveEnvironment makes the SSH agent, the proxy and the git settings of an environment those that a home's memory uses.
func SaveEnvironment(dir home.Dir, environment []string) error {
	return home.WriteJSON(environmentFile(dir), savedEnvironment{1, variablesIn(environment, slices.Concat(networkVariables, settingsVariables)...)})
}

func (e *gitEnvironment) saved() map[string]string {
	saved := savedEnvironment{Variables: map[string]string{}}
	_ = home.ReadJSON(environmentFile(e.home), 1, &saved) // the next client that has the variables replaces a damaged file
	return saved.Variables
}

// learn takes the variables of a visitor. The place of git's settings is learnt only once, so that a
// client with another cannot make git overlook the owner's ignore rules.
func (e *gitEnvironment) learn(environment []string, hasRemote bool) error {
	network, after := variablesIn(environment, networkVariables...), variablesIn(environment, settingsVariables...)
	if len(network)+len(after) == 0 {
		return nil
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	before := e.saved()
	if slices.ContainsFunc(settingsVariables, func(name string) bool { return before[name] != "" }) {
		clear(after)
	}
	if maps.Copy(after, before); hasRemote {
		maps.Copy(after, network)
	} else if len(network) > 0 {
		e.seen = network
	}
	if maps.Equal(before, after) {
		return nil
	}
	return home.WriteJSON(environmentFile(e.home), savedEnvironment{1, after})
}

// variables returns what git should have on top of the hub's own environment.
func (e *gitEnvironment) variables() (variables []string) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	values := e.saved()
	maps.Copy(values, e.seen)
	for name, value := range values {
		if _, err := os.Stat(value); name != "SSH_AUTH_SOCK" || err == nil { // an agent's socket goes with its login
			variables = append(variables, name+"="+value)
		}
	}
	return variables
}
