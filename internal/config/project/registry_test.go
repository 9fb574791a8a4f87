package project

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// A machine is a scratch user's folder with a hub's home.
type machine struct {
	*testing.T
	*Registry
	user string
}

func newMachine(t *testing.T) *machine {
	if testing.Short() {
		t.Skip("needs git")
	}
	user := resolve(t.TempDir(), "")
	t.Setenv("HOME", user)
	t.Setenv("USERPROFILE", user)
	return &machine{T: t, Registry: Open(home.Dir(filepath.Join(user, home.DefaultName))), user: user}
}

func (m *machine) path(name string) string { return filepath.Join(m.user, name) }

func (m *machine) git(folder string, args ...string) {
	m.Helper()
	command := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "protocol.file.allow=always"}, args...)...)
	command.Dir, command.Env = folder, []string{"HOME=" + m.user, "GIT_CONFIG_NOSYSTEM=1", "PATH=" + os.Getenv("PATH")}
	if out, err := command.CombinedOutput(); err != nil {
		m.Fatalf("git %s: %v\n%s", args, err, out)
	}
}

func (m *machine) repository(name, remote string) string {
	m.Helper()
	m.git(m.user, "init", "-q", name)
	m.git(m.path(name), "commit", "-q", "--allow-empty", "-m", "first")
	if remote != "" {
		m.git(m.path(name), "remote", "add", "origin", remote)
	}
	// Two repositories may be made within one tick of the file system's clock.
	m.must(os.Chtimes(m.path(name+"/.git/description"), time.Time{}, time.Now()))
	return m.path(name)
}

func (m *machine) write(name, text string) string {
	m.Helper()
	m.must(home.WriteFile(m.path(name), []byte(text)))
	return filepath.Dir(m.path(name))
}

func (m *machine) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m *machine) wantName(folder, name string) {
	m.Helper()
	if found := m.Find(folder); found == nil || found.Name != name {
		m.Errorf("%s is in %+v, want %s", folder, found, name)
	}
}

const shopRemote, shopName = "https://example.com/acme/shop.git", "example.com+acme+shop"

func TestWhichFoldersAreProjects(t *testing.T) {
	m := newMachine(t)
	m.git(m.user, "init", "-q")
	m.write(config.ProjectFileName, "")
	for _, folder := range []string{"", "relative", m.user, m.write("downloads/a.txt", ""), filepath.Dir(m.user)} {
		if found := m.Find(folder); found != nil {
			t.Errorf("%q is in %+v", folder, found)
		}
	}
	shop := m.repository("shop", "")
	m.wantName(m.write("shop/web/"+config.ProjectFileName, `name = "other"`), "shop")
	m.write("Plain Folder/"+config.ProjectFileName, `name = "other"`)
	m.wantName(m.write("Plain Folder/deep/a.txt", ""), "plain-folder")

	m.git(shop, "worktree", "add", "-q", m.path("fix"))
	if main, fix := m.Find(shop), m.Find(m.path("fix")); main.ID != fix.ID || main.Name != fix.Name || fix.Root != m.path("fix") {
		t.Errorf("the worktree is %+v, and its repository %+v", fix, main)
	}
	m.git(shop, "submodule", "-q", "add", m.repository("library", ""), "library")
	m.git(m.path("shop/library"), "worktree", "add", "-q", m.path("library-fix"))
	if module, fix := m.Find(m.path("shop/library")), m.Find(m.path("library-fix")); module.ID != m.path("shop/library") || fix.ID != module.ID {
		t.Errorf("the submodule is %+v, and its worktree %+v", module, fix)
	}
}

func TestNoProjectPassesForAnother(t *testing.T) {
	m := newMachine(t)
	shop := m.Find(m.repository("shop", shopRemote))
	plain := m.Find(m.repository("plain", ""))
	m.git(shop.Root, "worktree", "add", "-q", m.path("fix"))
	folders := []string{
		m.repository("same-remote", shopRemote), m.repository("other/shop", "https://example.com/other/shop"),
		m.repository("other/plain", ""), m.repository("other/"+shopName, ""), m.repository("more/PLAIN", ""),
		m.write("pointer/.git", "gitdir: ../shop/.git\n"), m.write("worktree/.git", "gitdir: ../shop/.git/worktrees/fix\n"),
	}
	if linked := m.write("linked/a.txt", ""); os.Symlink(m.path("shop/.git"), filepath.Join(linked, ".git")) == nil {
		folders = append(folders, linked)
	}
	for _, folder := range folders {
		if found := m.Find(folder); found.ID != folder || found.Name == shop.Name || found.Name == plain.Name || !config.IsProjectName(found.Name) {
			t.Errorf("%s is %+v", folder, found)
		}
	}
}

func TestANameIsRemembered(t *testing.T) {
	m := newMachine(t)
	shop, plain := m.repository("shop", shopRemote), m.repository("plain", "")
	m.wantName(shop, shopName)
	m.wantName(plain, "plain")
	m.git(shop, "remote", "set-url", "origin", "https://example.org/moved/store")
	m.Registry = Open(m.home)
	m.wantName(shop, shopName)
	m.must(os.Rename(shop, m.path("store")))
	m.must(os.Rename(plain, m.path("renamed")))
	m.wantName(m.path("store"), shopName)
	m.wantName(m.path("renamed"), "plain")
}

func TestAnotherRepositoryInTheSameFolderIsAnotherProject(t *testing.T) {
	m := newMachine(t)
	first := m.Find(m.repository("review", shopRemote))
	m.must(os.RemoveAll(first.Root))
	if again := m.Find(m.repository("review", shopRemote)); *again != *first {
		t.Errorf("a fresh clone is %+v, not %+v", again, first)
	}
	m.must(os.RemoveAll(first.Root))
	if other := m.Find(m.repository("review", "https://example.com/other/shop")); other.ID == first.ID || other.Name == first.Name {
		t.Errorf("another repository is %+v", other)
	}
	first = m.Find(m.repository("local", ""))
	m.must(os.RemoveAll(first.Root))
	if other := m.Find(m.repository("local", "")); other.ID == first.ID || other.Name == first.Name {
		t.Errorf("another repository without a remote is %+v", other)
	}
}

func TestSpellingsOfARemote(t *testing.T) {
	for _, remote := range []string{shopRemote, "git@example.com:acme/shop.git", "ssh://git@example.com:22/Acme/Shop/", "https://me:secret@EXAMPLE.com/acme/shop"} {
		if name := nameFromRemote(remote); name != shopName {
			t.Errorf("%s is named %s", remote, name)
		}
	}
	seen := map[string]bool{shopName: true}
	for _, remote := range []string{"https://example.com/acme+shop", "https://example.com/acme-shop", "/example.com/acme/shop", "https://example.org/acme/shop", "https://example.com/acme/.shop"} {
		if name := nameFromRemote(remote); seen[name] {
			t.Errorf("%s shares the name %s", remote, name)
		} else {
			seen[name] = true
		}
	}
}

func FuzzNames(f *testing.F) {
	for _, seed := range []string{"", "..", "CON.txt", "a/../b", `C:\work\shop`, "商店", "trailing. ", shopRemote, strings.Repeat("é", 200)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{config.SafeNamePart(text), nameFromRemote(text)} {
			if !config.IsProjectName(name) || !filepath.IsLocal(name) || strings.ContainsAny(name, `/\:*?"<>| `) || name[0] == '.' || strings.HasSuffix(name, ".") {
				t.Errorf("%q gives %q", text, name)
			}
		}
	})
}
