package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/script"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/pyodide"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

const releaseVersion = "0.9.9"

// inCheckout runs a command of the developer's, in the developer's own environment.
func inCheckout(t *testing.T, variables []string, program string, arguments ...string) string {
	t.Helper()
	command := exec.Command(program, arguments...)
	command.Dir, command.Env = testkit.Root(), append(os.Environ(), variables...)
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, arguments, err, output)
	}
	return strings.TrimSpace(string(output))
}

// newcomer returns a user who has no engine yet. The program is to be put at a path below the user's folder.
func newcomer(t *testing.T, program string) *testkit.Product {
	p := testkit.NewProductOf(t, "")
	p.Program = filepath.Join(p.User, program)
	p.Env = slices.DeleteFunc(p.Env, func(variable string) bool { return strings.HasPrefix(variable, script.CacheVariable) })
	return p
}

// withNothingElse hides Python, Node, git and all other programs.
func withNothingElse(p *testkit.Product) *testkit.Product {
	bare := *p
	bare.Env = append(slices.Clone(p.Env), "PATH="+filepath.Join(p.User, "empty"))
	return &bare
}

const mainJob = `await call_tool("vant_set_memory", {"file": "harbour", "content": "Opens at nine."})
(await call_tool("vant_search", {"query": "harbour"}))["results"][0]["snippet"]`

func wantMainJob(t *testing.T, c *testkit.Client) {
	t.Helper()
	answer := c.Call("execute", map[string]string{"code": mainJob})
	for answer.Token() == "still_running" { // a busy machine takes long to compile the engine
		answer = c.Call("read_result", map[string]string{"id": answer.Get("error.id").Str})
	}
	wantText(t, answer.Text(), `"result":"Opens at nine.`)
}

func TestRelease(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "goreleaser/bin/goreleaser")
	inCheckout(t, []string{"VERSION=" + releaseVersion}, "scripts/release", "--host")
	dist := filepath.Join(testkit.Root(), "dist")
	artefact := func(t *testing.T, extension string) string {
		name := fmt.Sprintf("vantage-mcp_%s_%s_%s.%s", releaseVersion, runtime.GOOS, runtime.GOARCH, extension)
		content, _ := os.ReadFile(filepath.Join(dist, name))
		sums, _ := os.ReadFile(filepath.Join(dist, "checksums.txt"))
		wantText(t, string(sums), fmt.Sprintf("%x  %s", sha256.Sum256(content), name))
		return filepath.Join(dist, name)
	}

	t.Run("archive", func(t *testing.T) {
		p := newcomer(t, "vantage-mcp")
		p.Output("tar", "-xf", artefact(t, "tar.gz"))
		wantText(t, p.Run("--version"), releaseVersion)
		wantText(t, readUserFile(p, "THIRD_PARTY_NOTICES.txt"), "tetratelabs/wazero", "Microsoft/go-winio", "Mozilla Public License", "PYTHON SOFTWARE FOUNDATION", "all-MiniLM-L6-v2")
		wantText(t, readUserFile(p, "completions/vantage-mcp.bash"), "__complete")
		wantText(t, readUserFile(p, "docs/reference/tools.md"), "search_tools")
		wantText(t, p.Run("__complete", "install", ""), "claude-code")
		wantMainJob(t, withNothingElse(p).Connect())
		wantInstallConnects(t, p)
		p.Configure("[search]\nmeaning = true\n")
		c := p.Connect()
		wantText(t, searchStatus(c).Raw, "words and meaning") // so nothing is downloaded
		rememberFacts(c)
		awaitMeaning(t, c)
	})
	t.Run("deb", func(t *testing.T) {
		dpkg, p := testkit.Need(t, "dpkg"), newcomer(t, "root/usr/bin/vantage-mcp")
		p.WriteFile("root/var/lib/dpkg/status", "")
		p.Output(dpkg, "--root="+filepath.Join(p.User, "root"), "--log=dpkg.log", "--force-not-root", "--force-bad-path", "--install", artefact(t, "deb"))
		wantText(t, readUserFile(p, "root/usr/share/bash-completion/completions/vantage-mcp"), "__complete")
		wantMainJob(t, withNothingElse(p).Connect())
	})
	t.Run("bundle", func(t *testing.T) {
		tool, p := testkit.Need(t, "mcpb/node_modules/.bin/mcpb"), newcomer(t, "bundle/server/vantage-mcp")
		p.Output(tool, "unpack", artefact(t, "mcpb"), "bundle")
		p.Output(tool, "validate", "bundle/manifest.json")
		server := gjson.Get(readUserFile(p, "bundle/manifest.json"), "server.mcp_config")
		var arguments []string
		for _, argument := range server.Get("args").Array() {
			arguments = append(arguments, strings.ReplaceAll(argument.Str, "${__dirname}", filepath.Join(p.User, "bundle")))
		}
		p.Output("chmod", "a-x", p.Program) // as some builds of Claude Desktop unpack it
		wantMainJob(t, testkit.Start(t, withNothingElse(p).Command(server.Get("command").Str, arguments...)).Greet("2025-11-25", "test"))
	})
	t.Run("go install", testGoInstall)
}

// testGoInstall installs from a git URL, as a build that has to fetch the engine with npm.
func testGoInstall(t *testing.T) {
	const module = "github.com/vantage-mcp/vantage-mcp"
	p, scratch := newcomer(t, "go/bin/vantage-mcp"), t.TempDir()
	repository := filepath.Join(scratch, "repository")
	inCheckout(t, nil, "git", "init", "--bare", repository)
	for _, words := range []string{"add --all", "commit --message=All", "tag v" + releaseVersion} {
		inCheckout(t, []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_DIR=" + repository, "GIT_WORK_TREE=" + testkit.Root()},
			"git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, strings.Fields(words)...)...)
	}
	inCheckout(t, nil, "go", "mod", "download")
	inCheckout(t, []string{
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module, "GIT_ALLOW_PROTOCOL=file",
		"GOPROXY=file://" + inCheckout(t, nil, "go", "env", "GOMODCACHE") + "/cache/download", "GONOPROXY=github.com/vantage-mcp", "GOSUMDB=off",
		"GOMODCACHE=" + filepath.Join(scratch, "modules"), "GOBIN=" + filepath.Dir(p.Program),
		"GOFLAGS=-modcacherw -trimpath", "CGO_ENABLED=0", // as in the release, whose compiled packages then serve
	}, "go", "install", module+"/cmd/vantage-mcp@v"+releaseVersion)
	wantText(t, p.Run("--version"), releaseVersion)

	archive := testkit.Need(t, "python/"+pyodide.Archive)
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".tgz") {
			http.ServeFile(w, r, archive)
			return
		}
		fmt.Fprintf(w, `{"name":"pyodide","versions":{%q:{"name":"pyodide","version":%[1]q,"dist":{"tarball":"http://%s/pyodide.tgz"}}}}`, pyodide.Version, r.Host)
	}))
	defer registry.Close()
	p.Env = append(p.Env, "npm_config_registry="+registry.URL, "npm_config_update_notifier=false")
	wantMainJob(t, p.Connect())
}
