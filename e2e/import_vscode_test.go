package e2e

import (
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestImportStartsAServerAsVSCodeWould(t *testing.T) {
	if t.Parallel(); runtime.GOOS != "linux" {
		t.Skip("it writes VS Code's settings where Linux has them")
	}
	p := testkit.NewProduct(t)
	const file = ".config/Code/User/mcp.json"
	p.Output("cp", testkit.Build(t, "internal/testkit/fakeserver"), filepath.Dir(p.WriteFile("work/keep", ""))+"/server")
	p.WriteFile(file, `{"servers": {"app": {
  "command": "~/work/server", "args": ["-record", "~/record"], "cwd": "~/work", "env": {"PATH": "/more/bin", "UNWANTED": null, "LANG": null}
}}}`)
	p.Run("import")

	// VS Code fills in the variables of the entry that import has left it.
	command := p.Command(p.Program, "--stdio")
	command.Env = append(command.Env, "PATH=/client/bin", "UNWANTED=1", "WANTED=1")
	for name, value := range gjson.Get(readUserFile(p, file), "servers.*.env").Map() {
		command.Env = append(command.Env, name+"="+strings.ReplaceAll(value.Str, "${env:PATH}", "/client/bin"))
	}
	seen := testkit.Start(t, command).Greet("2025-11-25", "vscode").Must("app__environment", nil).Text()
	wantText(t, seen, "PATH=/client/bin:/more/bin\n", "folder="+filepath.Join(p.User, "work"), "\nWANTED=1")
	wantNoText(t, seen, "UNWANTED", "LANG=")
	wantText(t, readUserFile(p, "record"), "tools/call")
}
