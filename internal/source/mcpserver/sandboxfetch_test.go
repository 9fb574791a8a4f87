package mcpserver

import (
	"strings"
	"testing"
)

func TestADownloadGetsNoneOfTheServersArguments(t *testing.T) {
	for command, want := range map[string]string{
		"npx -y @a/server@1.2 --key private": "-y --package=@a/server@1.2 node --version",
		"npx -p a --package=b -- run x":      "-p a --package=b node --version",
		"npx --registry r a":                 "--registry r --package=a node --version",
		"uvx -p 3.12 --with mcp<2 a==1 -p x": "-p 3.12 --with mcp<2 --from=a==1 python --version",
		"uvx --from a run":                   "--from a python --version",
		"uvx --from":                         "",
	} {
		words := strings.Fields(command)
		if got, _ := runners[words[0]].fetchArguments(words[1:]); strings.Join(got, " ") != want {
			t.Errorf("%s: got %q", command, got)
		}
	}
}
