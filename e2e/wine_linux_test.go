package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/script"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/pyodide"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// windowsProgramVariable names a Windows build to try, such as one from a release, instead of a fresh one.
const windowsProgramVariable = "VANTAGE_TEST_WINDOWS_PROGRAM"

func TestWindowsBuildUnderWine(t *testing.T) {
	t.Parallel()
	wine, prefix := testkit.Need(t, "wine"), testkit.Need(t, "wine-prefix")
	built := t.TempDir()
	p := newcomer(t, "launch")
	packages, program := []string{"./internal/testkit/injob", "./internal/testkit/fakeserver"}, os.Getenv(windowsProgramVariable)
	if program == "" {
		packages, program = append(packages, "./cmd/vantage-mcp"), filepath.Join(built, "vantage-mcp.exe")
		p.Output("cp", testkit.Need(t, "python/"+pyodide.Archive), built)
		p.Env = append(p.Env, script.CacheVariable+"=Z:"+built)
	}
	forWindows := []string{"GOOS=windows", "GOARCH=amd64", "CGO_ENABLED=0"}
	inCheckout(t, forWindows, "go", append([]string{"build", "-o", built}, packages...)...)
	p.Env = append(p.Env, "WINEPREFIX="+prefix, "WINEDEBUG=-all", "CODEX_HOME=Z:"+filepath.Join(p.User, "codex"))
	p.Output("chmod", "+x", p.WriteFile("launch", fmt.Sprintf("#!/bin/sh\nVANTAGE_HOME=Z:$VANTAGE_HOME exec %q $CLIENT %q \"$@\"\n", wine, "Z:"+program)))
	inCheckout(t, forWindows, "go", "test", "-c", "-o", built, "./internal/system/home")
	wantText(t, p.Output(wine, filepath.Join(built, "home.test.exe")), "PASS")
	connect := func(flag string) *testkit.Client {
		command := p.Command(p.Program, "--stdio")
		command.Env = append(command.Env, "CLIENT="+filepath.Join(built, "injob.exe")+" "+flag)
		return testkit.Start(t, command).Greet("2025-11-25", "test")
	}

	first := connect("-breakaway")
	wantMainJob(t, first)
	first.Leave()
	wantText(t, p.Run("call", "vant_get_memory"), "Opens at nine.")
	wantEqual(t, "hubs, after the client that started one has gone", len(p.Hubs()), 1)

	p.Add("app", "Z:"+filepath.Join(built, "fakeserver.exe"))
	wantText(t, p.Run("call", "app__echo", `{"text":"from Windows"}`), "from Windows")
	wantBatchFilesToWork(t, p, "Z:"+filepath.Join(built, "fakeserver.exe"))
	// Wine has no git, so the note is written, and the answer says what a commit needs.
	wantText(t, p.Run("call", "vant_set_memory", `{"file":"harbour","content":"Opens at nine.","commit":true}`), "install git")
	wantText(t, p.Output("git", "-C", filepath.Join(p.Home, "brain"), "status", "--porcelain", "--untracked-files=all"), "?? models/public/harbour.md")

	wantText(t, p.Run("install", "codex"), "Connected")
	wantText(t, readUserFile(p, "codex/config.toml"), `vantage-mcp.exe`)
	wantEqual(t, "the hub runs", gjson.Get(p.Try("", "--diagnose").Stdout, "hub.running").Bool(), true)
	p.Run("uninstall", "codex")
	wantAbsent(t, filepath.Join(p.User, "codex"))

	// A job that lets nothing leave takes the hub along, and the other clients start the next.
	p.Run("stop")
	strict, other := connect(""), p.Connect()
	strict.Leave()
	testkit.Await(t, "the next hub", func() bool { return !other.Call("vant_get_memory", nil).IsError() })
	wantEqual(t, "hubs", len(p.Hubs()), 3)
}
