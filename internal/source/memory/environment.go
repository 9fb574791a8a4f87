package memory

import (
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// gitSettings remembers the variables that say where git's settings are, with the owner's identity, ignore
// rules and filters. Some clients, such as Codex, start the hub without them.
type gitSettings struct {
	Version   int      `json:"version"`
	Variables []string `json:"variables"` // as NAME=value
}

func gitSettingsFile(dir home.Dir) string { return dir.Path(Name, "git-settings.json") }

func gitSettingsIn(environment []string) []string {
	return slices.DeleteFunc(slices.Clone(environment), func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		return value == "" || name != "XDG_CONFIG_HOME" && name != "GIT_CONFIG_GLOBAL"
	})
}

// RememberGitSettings makes a home's memory use the git settings of an environment.
func RememberGitSettings(dir home.Dir, environment []string) error {
	return home.WriteJSON(gitSettingsFile(dir), gitSettings{1, gitSettingsIn(environment)})
}

func (s *Source) rememberedGitSettings() []string {
	var saved gitSettings
	_ = home.ReadJSON(gitSettingsFile(s.home), 1, &saved) // The next client that has the variables replaces a damaged file.
	return saved.Variables
}

// learnGitSettings remembers only the first client that has the variables, so that a client with
// others cannot make git overlook the owner's ignore rules.
func (s *Source) learnGitSettings(environment []string) error {
	if len(gitSettingsIn(environment)) == 0 || len(s.rememberedGitSettings()) > 0 {
		return nil
	}
	return RememberGitSettings(s.home, environment)
}
