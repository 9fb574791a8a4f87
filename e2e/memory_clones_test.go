package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

const notesFolder = "models/public/"

// A workplace is one person's machine: a home, their settings for git, and a brain in which they also work by hand.
type workplace struct {
	*testkit.Product
	t      *testing.T
	folder string // the brain
	client *testkit.Client
}

func newWorkplace(t *testing.T) *workplace {
	t.Helper()
	testkit.Need(t, "git")
	w := &workplace{Product: testkit.NewProduct(t), t: t}
	w.Env = append(w.Env, "GIT_CONFIG_NOSYSTEM=1")
	w.folder = filepath.Join(w.Home, "brain")
	w.must(os.MkdirAll(w.folder, 0o700))
	w.must(os.WriteFile(filepath.Join(w.User, ".gitconfig"), []byte("[user]\nname = The Owner\nemail = owner@example.com\n[init]\ndefaultBranch = main\n"), 0o600))
	return w
}

// cloneOf returns a workplace whose brain the owner has cloned. No hub runs there yet.
func cloneOf(t *testing.T, remote string, flags ...string) *workplace {
	t.Helper()
	w := newWorkplace(t)
	w.git(append(append([]string{"clone"}, flags...), remote, ".")...)
	return w
}

// remoteWith returns a workplace with no hub that has pushed the files to a new remote, and that remote.
func remoteWith(t *testing.T, files map[string]string) (*workplace, string) {
	t.Helper()
	w, remote := newWorkplace(t), t.TempDir()
	w.git("init", "--bare", remote)
	w.git("clone", remote, ".")
	w.publish(files)
	return w, remote
}

// publish writes files by hand, and commits and pushes everything with plain git.
func (w *workplace) publish(files map[string]string) {
	w.t.Helper()
	for path, content := range files {
		w.save(path, content)
	}
	w.git("add", "--all")
	w.git("commit", "--allow-empty", "-m", "By hand")
	w.git("push", "origin", "HEAD:main")
}

// share connects memory to a remote. It then syncs only when told to, so that it never races the owner's git.
func (w *workplace) share(remote string) *workplace {
	w.t.Helper()
	w.Configure("[memory]\nauto_sync = false\n")
	w.Run("memory", "connect", remote)
	return w
}

func (w *workplace) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *workplace) tryGit(stdin string, arguments ...string) testkit.Outcome {
	return testkit.Finish(w.Command("git", append([]string{"-C", w.folder, "-c", "maintenance.auto=false"}, arguments...)...), stdin)
}

func (w *workplace) gitWith(stdin string, arguments ...string) string {
	w.t.Helper()
	outcome := w.tryGit(stdin, arguments...)
	if outcome.Status != 0 {
		w.t.Fatalf("git %q: %s%s", arguments, outcome.Stdout, outcome.Stderr)
	}
	return strings.TrimSuffix(outcome.Stdout, "\n")
}

func (w *workplace) git(arguments ...string) string {
	w.t.Helper()
	return w.gitWith("", arguments...)
}

// everythingIn returns all objects of a repository, reachable or not. That includes the names of files.
func (w *workplace) everythingIn(repository string) string {
	w.t.Helper()
	return w.git("-C", repository, "cat-file", "--batch-all-objects", "--batch")
}

// sealWithFilter gives the owner the filter "seal". As with encryption, its output cannot be merged by lines.
func (w *workplace) sealWithFilter() {
	w.t.Helper()
	for name, value := range map[string]string{"clean": "base64", "smudge": "base64 -d", "required": "true"} {
		w.git("config", "--global", "filter.seal."+name, value)
	}
}

// save writes a file of the brain, as the owner's editor does.
func (w *workplace) save(path, content string) {
	w.t.Helper()
	path = filepath.Join(w.folder, path)
	w.must(os.MkdirAll(filepath.Dir(path), 0o777))
	w.must(os.WriteFile(path, []byte(content), 0o666))
}

// onDisk returns a file of the brain, which is empty if there is none.
func (w *workplace) onDisk(path string) string {
	content, _ := os.ReadFile(filepath.Join(w.folder, path))
	return string(content)
}

func (w *workplace) agent() *testkit.Client {
	w.t.Helper()
	if w.client == nil {
		w.client = w.Stdio().Greet("2025-11-25", "scribe")
	}
	return w.client
}

func (w *workplace) set(name, content string) testkit.Answer {
	w.t.Helper()
	return w.agent().Must("vant_set_memory", map[string]string{"file": name, "content": content})
}

func (w *workplace) get(name string) string {
	w.t.Helper()
	return w.agent().Must("vant_get_memory", map[string]any{"files": []string{name}}).Get("@this").Map()[name].String()
}

func (w *workplace) sync() testkit.Answer {
	w.t.Helper()
	return w.agent().Must("vant_sync", nil)
}

// memoryTroubles is the status without the titles of notes, so that a name in it is a report about that note.
func (w *workplace) memoryTroubles() string {
	w.t.Helper()
	status := w.agent().Must("vantage_status", nil).Get("memory")
	return strings.Replace(status.Raw, status.Get("titles").Raw, "", 1)
}
