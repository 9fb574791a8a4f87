package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vantage-mcp/vantage-mcp/internal/system/sandbox"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func withSandboxes(t *testing.T) *testkit.Product {
	if err := sandbox.Check(); err != nil {
		t.Skip(err)
	}
	p := testkit.NewProduct(t)
	p.Configure("[policy]\npreset = 'trusted'\ndestructive = 'allow'\n")
	return p
}

func atPath(path string) map[string]string { return map[string]string{"path": path} }

// The server is told that it may use every folder, so that only the sandbox stops it.
func TestARealNpmServerStaysInItsSandbox(t *testing.T) {
	p := withSandboxes(t)
	manual, diary := p.WriteFile("manuals/a.txt", "how to"), p.WriteFile("diary.txt", "private")
	server := testkit.ReferenceServer(t, "filesystem", "/")
	p.Configure(`[policy]
preset = 'trusted'
destructive = 'allow'
[servers.docs]
command = %[1]q
args = [%[2]q, "/"]
sandbox = { read = ["~/manuals"], write = ["${project}/out"] }
[servers.wide]
command = %[1]q
args = [%[2]q, "/"]
sandbox = { write = ["~"] }
[servers.bare]
command = %[1]q
args = [%[2]q, "/"]
[servers.bare.sandbox]
`, server[0], server[1])
	connect := func(project string) *testkit.Client {
		p.Output(testkit.Need(t, "git"), "init", filepath.Join(p.User, project))
		command := p.Command(p.Program, "--stdio")
		command.Dir = filepath.Join(p.User, project)
		return testkit.Start(t, command).Greet("2025-11-25", "test")
	}
	shop, garden := connect("shop"), connect("garden")
	write := map[string]string{"path": p.WriteFile("shop/out/b.txt", ""), "content": "made"}
	wantEqual(t, "the manual", shop.Must("docs__read_text_file", atPath(manual)).Text(), "how to")
	shop.Must("docs__write_file", write)
	wantText(t, garden.Call("docs__write_file", write).Text(), "EACCES")
	wantText(t, shop.Call("docs__write_file", map[string]string{"path": manual, "content": ""}).Text(), "EACCES")
	wantText(t, shop.Call("docs__read_text_file", atPath(diary)).Result.Raw, "EACCES", "docs runs in a sandbox")
	wantText(t, shop.Call("docs__list_directory", atPath(p.User)).Text(), "EACCES")
	wantText(t, shop.Call("bare__read_text_file", atPath(manual)).Text(), "EACCES")
	wantText(t, shop.Must("vantage_status", nil).Text(), "no network; reads ~/manuals")
	wantText(t, p.Run("status"), "sandbox: no network; writes ~")

	// The gate refuses a path into the hub's home, but does not see a search that starts above it.
	wantEqual(t, "the diary", shop.Must("wide__read_text_file", atPath(diary)).Text(), "private")
	wantNoText(t, shop.Call("wide__directory_tree", atPath(p.User)).Text(), "config.toml")
	wantText(t, shop.Call("wide__list_directory", atPath(filepath.Join(p.User, ".cache", "vantage-mcp", "sandbox"))).Text(), "EACCES")

	cloned := connect("cloned")
	if err := os.Symlink("../manuals", filepath.Join(p.User, "cloned", "out")); err != nil {
		t.Fatal(err)
	}
	wantText(t, cloned.Fails("source_unavailable", "docs__read_text_file", atPath(manual)).Raw, "by a link")
}

func TestARealPythonServerStaysInItsSandbox(t *testing.T) {
	p, uv, git := withSandboxes(t), testkit.Need(t, "uv/bin/uv"), testkit.Need(t, "git")
	environment := filepath.Join(p.User, "venv")
	p.Output(uv, "venv", "--python", testkit.Need(t, "uv/bin/python"), environment)
	p.Output(uv, "pip", "install", "--offline", "--cache-dir", testkit.Need(t, "uv/cache"), "--python", environment, "mcp-server-git")
	for _, name := range []string{"open", "closed"} {
		p.Output(git, "init", filepath.Dir(p.WriteFile(name+"/"+name+".txt", "a")))
	}
	p.Run("add", "git", "--allow-write", filepath.Join(p.User, "open"), "--", filepath.Join(environment, "bin", "mcp-server-git"))
	c := p.Connect()
	c.Must("git__git_add", map[string]any{"repo_path": filepath.Join(p.User, "open"), "files": []string{"open.txt"}})
	wantText(t, c.Must("git__git_status", map[string]string{"repo_path": filepath.Join(p.User, "open")}).Text(), "new file:", "open.txt")
	refused := c.Call("git__git_status", map[string]string{"repo_path": filepath.Join(p.User, "closed")})
	wantEqual(t, "refused", refused.IsError(), true)
	wantNoText(t, refused.Text(), "closed.txt")
}

// serveDocsPackage starts an npm registry with one package, docs. That runs the server, unless it can reach the network.
func serveDocsPackage(t *testing.T, p *testkit.Product, manual, server string) (address string, requests *atomic.Int32) {
	// The download runs this script, and fails if it has the server's variable or folder, or can read the hub's home.
	installs := fmt.Sprintf(`test -z "$API_TOKEN" && ! cat %s && ! ls %s`, manual, p.Home)
	manifest := fmt.Sprintf(`"name":"docs","version":"1.0.0","bin":{"docs":"a.js"},"hasInstallScript":true,"scripts":{"postinstall":%q}`, installs)
	p.WriteFile("package/package.json", "{"+manifest+"}")
	p.WriteFile("package/a.js", fmt.Sprintf("#!/usr/bin/env node\nfetch(process.env.npm_config_registry).then(() => process.exit(7), () => import(%q))", server))
	p.Output("tar", "-czf", filepath.Join(p.User, "docs.tgz"), "-C", p.User, "package")
	requests = new(atomic.Int32)
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1); strings.HasSuffix(r.URL.Path, ".tgz") {
			http.ServeFile(w, r, filepath.Join(p.User, "docs.tgz"))
		} else if r.URL.Path != "/docs" {
			http.NotFound(w, r)
		} else {
			fmt.Fprintf(w, `{"name":"docs","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{%s,"dist":{"tarball":"http://%s/docs.tgz"}}}}`, manifest, r.Host)
		}
	}))
	t.Cleanup(registry.Close)
	return registry.URL, requests
}

func TestNpxDownloadsIntoASandboxThatHasNoNetwork(t *testing.T) {
	p := withSandboxes(t)
	manual, server := p.WriteFile("manuals/a.txt", "how to"), testkit.ReferenceServer(t, "filesystem")[1]
	registry, requests := serveDocsPackage(t, p, manual, server)
	wantText(t, p.Run("add", "docs", "--sandbox", "--allow-read", sandbox.NodeModules(server), "-e", "API_TOKEN=a-private-value", "-e", "npm_config_registry="+registry,
		"--", "npx", "-y", "docs", filepath.Dir(manual)), "no network", filepath.Dir(manual), "Added docs")
	before := requests.Load()
	wantEqual(t, "the manual", p.Connect().Must("docs__read_text_file", atPath(manual)).Text(), "how to")
	wantEqual(t, "requests", requests.Load(), before)
	p.Run("stop")
	p.Run("remove", "docs")
	caches, _ := os.ReadDir(filepath.Join(p.User, ".cache", "vantage-mcp", "sandbox"))
	wantEqual(t, "caches that are left", len(caches), 0)
}

func TestASandboxThatMakesNoSenseIsRefused(t *testing.T) {
	p := withSandboxes(t)
	wantText(t, p.Try("", "add", "a", "--sandbox", "--url", "http://127.0.0.1:1").Stderr, "goes with a command")
	wantText(t, p.Try("", "add", "b", "--allow-read", "~/*.txt", "--", "true").Stderr, "no wildcard")
	wantText(t, p.Try("", "add", "c", "--shared", "--allow-read", "${project}", "--", "true").Stderr, "shared")
	wantText(t, p.Try("", "add", "d", "--allow-read", "~/.vantage-mcp/logs", "--", "true").Stderr, "no sandbox may have")
	wantText(t, p.Try("", "add", "e", "--allow-read", "~/missing", "--", "true").Stderr, "missing: no such file")
}

// withoutLandlock runs work on a thread whose child processes find no Landlock, as in many containers.
func withoutLandlock(t *testing.T, work func()) {
	runtime.LockOSThread() // and never unlocked, so the thread ends with the test
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: unix.SYS_LANDLOCK_CREATE_RULESET, Jf: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) //nolint:errcheck // the next call tells
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&unix.SockFprog{Len: 4, Filter: &filter[0]}))); errno != 0 {
		t.Fatal(errno)
	}
	work()
}

func TestWithoutLandlockASandboxedServerDoesNotStartButScriptsRun(t *testing.T) {
	p := withSandboxes(t)
	fake := p.Fake("app")
	p.Configure("%s\nsandbox = {}\n", fake.Table)
	withoutLandlock(t, func() {
		testkit.Await(t, "the failure", func() bool { return strings.Contains(p.Run("status"), "the kernel has no Landlock") })
		wantText(t, p.Run("status"), "remove sandbox under [servers.app]")
		wantText(t, p.RunWith("return 6 * 7", "run", "-"), "42")
		wantText(t, p.Try("", "add", "other", "--sandbox", "--", "true").Stderr, "cannot be enforced")
	})
	wantEqual(t, "starts", len(fake.Starts()), 0)
}

func TestTheScriptWorkerIsConfined(t *testing.T) {
	p := withSandboxes(t)
	wantText(t, p.RunWith("return 6 * 7", "run", "-"), "42")
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", p.Hub().Pid))
	checked := 0
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for pid := range strings.FieldsSeq(string(children)) {
			if words, _ := os.ReadFile("/proc/" + pid + "/cmdline"); !strings.Contains(string(words), "--script-worker") {
				continue
			}
			threads, _ := filepath.Glob("/proc/" + pid + "/task/*/status")
			for _, thread := range threads {
				status, _ := os.ReadFile(thread)
				wantText(t, string(status), "NoNewPrivs:\t1", "Seccomp:\t2")
				checked++
			}
		}
	}
	wantEqual(t, "found the worker", checked > 0, true)
}
