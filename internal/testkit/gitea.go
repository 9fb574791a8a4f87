package testkit

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// A Gitea is a real git server on loopback, with one administrator and nothing else.
type Gitea struct {
	URL   string // without a final slash
	User  string
	Token string // has every scope
}

const giteaSettings = `RUN_MODE = prod
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
PROTOCOL = http+unix
HTTP_ADDR = %s
ROOT_URL = %s/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[log]
LEVEL = Warn
`

// StartGitea starts a server that ends with the test.
func StartGitea(t T) *Gitea {
	t.Helper()
	program, folder := Need(t, "gitea/bin/gitea"), t.TempDir()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() { listener.Close() })
	// Gitea cannot say which free port it took, and one that is chosen for it may go to another test first.
	short, err := os.MkdirTemp("", "gitea")
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() { os.RemoveAll(short) })
	socket := filepath.Join(short, "socket")
	go passConnections(listener, socket)
	g := &Gitea{URL: "http://" + listener.Addr().String(), User: "owner"}
	settings := filepath.Join(folder, "app.ini")
	if err := os.WriteFile(settings, fmt.Appendf(nil, giteaSettings, socket, g.URL), 0o600); err != nil {
		t.Fatalf("%v", err)
	}
	command := func(arguments ...string) *exec.Cmd {
		c := exec.Command(program, append([]string{"--config", settings, "--work-path", folder}, arguments...)...)
		// The git that was installed with Gitea comes first, as serving SHA-256 takes 2.42 or later.
		path := filepath.Dir(program) + string(filepath.ListSeparator) + os.Getenv("PATH")
		c.Dir, c.Env = folder, []string{"PATH=" + path, "HOME=" + folder, "GITEA_WORK_DIR=" + folder}
		return c
	}
	run := func(arguments ...string) string {
		output, err := command(arguments...).CombinedOutput()
		if err != nil {
			t.Fatalf("gitea %v: %v\n%s", arguments, err, output)
		}
		return string(output)
	}
	run("migrate")
	run("admin", "user", "create", "--admin", "--username", g.User, "--random-password", "--email", "owner@example.com", "--must-change-password=false")
	// On a busy machine, warnings of slow queries come before or after the token.
	output := run("admin", "user", "generate-access-token", "--username", g.User, "--scopes", "all", "--raw")
	if g.Token = regexp.MustCompile(`(?m)^[0-9a-f]{40}$`).FindString(output); g.Token == "" {
		t.Fatalf("gitea gave no token:\n%s", output)
	}

	var log bytes.Buffer
	server := command("web")
	server.Stdout, server.Stderr, server.WaitDelay = &log, &log, time.Second
	if err := server.Start(); err != nil {
		t.Fatalf("%v", err)
	}
	ended := make(chan struct{})
	go func() { _ = server.Wait(); close(ended) }()
	t.Cleanup(func() { _ = server.Process.Kill(); <-ended })
	for deadline := time.After(2 * time.Minute); ; {
		if response, err := http.Get(g.URL + "/api/healthz"); err == nil {
			response.Body.Close()
			return g
		}
		select {
		case <-ended:
			t.Fatalf("gitea ended:\n%s", &log)
		case <-deadline:
			t.Fatalf("gitea did not start")
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// passConnections joins each connection to a Unix socket, until the listener is closed.
func passConnections(listener net.Listener, socket string) {
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
	}
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("unix", socket)
		if err != nil {
			client.Close()
			continue
		}
		go pass(client, server)
		go pass(server, client)
	}
}

// NewRepository makes an empty private repository, and returns a URL for git that holds the credentials.
func (g *Gitea) NewRepository(t T, name string) string {
	t.Helper()
	return g.NewRepositoryOf(t, name, "sha1")
}

// NewRepositoryOf is NewRepository for an object format: sha1 or sha256.
func (g *Gitea) NewRepositoryOf(t T, name, format string) string {
	t.Helper()
	request := fmt.Sprintf(`{"name":%q,"private":true,"object_format_name":%q}`, name, format)
	signedIn := strings.Replace(g.URL, "://", "://"+g.User+":"+g.Token+"@", 1)
	response, err := http.Post(signedIn+"/api/v1/user/repos", "application/json", strings.NewReader(request))
	if err != nil {
		t.Fatalf("%v", err)
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusCreated {
		t.Fatalf("gitea made no repository: %s: %s", response.Status, body)
	}
	return signedIn + "/" + g.User + "/" + name + ".git"
}
