package project

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
)

func (m *machine) trust(folder string) *Proposal {
	m.Helper()
	proposal := m.Propose(m.Find(folder))
	m.must(m.Trust(proposal, ""))
	return proposal
}

func TestOnlyTrustGivesAProjectAnothersName(t *testing.T) {
	m := newMachine(t)
	shop, clone, thief := m.repository("shop", shopRemote), m.repository("clone", shopRemote), m.repository("thief", "")
	m.wantName(shop, shopName)
	m.write("thief/"+config.ProjectFileName, `name = "`+strings.ToUpper(shopName)+`"`)
	m.wantName(thief, "thief")
	for _, folder := range []string{clone, thief} {
		if shown := m.trust(folder); !slices.Contains(shown.SharesWith, shop) || shown.State != Untrusted {
			t.Errorf("the owner was shown %+v", shown)
		}
		m.wantName(folder, shopName)
	}

	m.write("thief/"+config.ProjectFileName, `name = "vault"`)
	m.trust(thief)
	m.must(m.Withdraw(m.Find(thief)))
	m.wantName(thief, "thief")
	if later := m.Find(m.repository("vault", "")); later.Name == "vault" {
		t.Error("a folder got the name under which another project's notes are filed")
	}

	second := newMachine(t)
	second.wantName(second.repository("elsewhere", "git@example.com:acme/shop"), shopName)
}

func TestATrustedFolderStaysOneProject(t *testing.T) {
	m := newMachine(t)
	top := m.write("papers/"+config.ProjectFileName, "sources = []\r\n")
	m.trust(top)
	m.write("papers/"+config.ProjectFileName, "sources = []\n")
	if state := m.Propose(m.Find(top)).State; state != Trusted {
		t.Errorf("with other line ends it is %s", state)
	}
	m.must(os.Remove(Path(top)))
	m.Registry = Open(m.home)
	found := m.Find(m.write("papers/draft/"+config.ProjectFileName, ""))
	if found.Root != top || m.Propose(found).State != Changed || m.TrustOf(found).File.Sources == nil {
		t.Errorf("it is now %+v", found)
	}
}

func TestFilesThatCannotBeTrusted(t *testing.T) {
	m := newMachine(t)
	problems := map[string]string{
		m.write("large/"+config.ProjectFileName, strings.Repeat("#", maxFile+1)): "larger than 256 KiB",
		m.write("latin/"+config.ProjectFileName, "\n# caf\xe9"):                  "line 2",
		m.write("escape/"+config.ProjectFileName, "\n\nname = '../shop'"):        "line 3",
		m.write("memory/"+config.ProjectFileName, "[servers.memory]"):            "built-in",
		m.write("limits/"+config.ProjectFileName, "[limits]"):                    "unknown key limits",
		m.write("a$/"+config.ProjectFileName, ""):                                "rename the folder",
	}
	if linked := m.repository("linked", ""); os.Symlink(Path(m.path("limits")), Path(linked)) == nil {
		problems[linked] = "must be an ordinary file"
	}
	for folder, problem := range problems {
		if err := m.Trust(m.Propose(m.Find(folder)), ""); err == nil || !strings.Contains(err.Error(), problem) {
			t.Errorf("%s: %v", folder, err)
		}
	}
}

func TestADamagedRegistryIsKeptAndReported(t *testing.T) {
	m := newMachine(t)
	m.write(".vantage-mcp/"+registryFile, "{")
	m.Registry = Open(m.home)
	err := m.Trust(m.Propose(m.Find(m.write("shop/"+config.ProjectFileName, ""))), "")
	if text, _ := os.ReadFile(m.home.Path(registryFile)); err == nil || string(text) != "{" {
		t.Errorf("%v; the file holds %s", err, text)
	}
	if trust := m.TrustOf(m.Find(m.path("shop"))); trust == nil || trust.File.AccessOver(config.Default()).Reaches("memory") {
		t.Error("a project that may have been held to less has the owner's sources")
	}
	if m.TrustOf(m.Find(m.repository("plain", ""))) != nil {
		t.Error("a project without a file is held back")
	}
}

func TestWhereAServerRunsTheProjectsCode(t *testing.T) {
	root := resolve(t.TempDir(), "")
	for table, warns := range map[string]bool{
		`command = "./bin/server"`:                                      true,
		`command = "${project}/server"`:                                 true,
		`command = "x", args = ["--plugin=tools/hook.py"]`:              true,
		`command = "x", env = { PYTHONPATH = "${project}/lib" }`:        true,
		`command = "python3.12", args = ["-m", "server"]`:               true,
		`command = "uv", cwd = "~", args = ["--project", "${project}"]`: true,
		`command = "bin/server", sandbox = {}`:                          true,
		`command = "npx", cwd = "~", args = ["server"]`:                 false,
		`command = "npx", args = ["server"], sandbox = {}`:              false,
		`command = "x", args = ["${project}/dev.db", "https://a/b.js"]`: false,
		`url = "https://example.com/mcp"`:                               false,
	} {
		file, err := config.ParseProjectFile("", []byte("servers.a = {"+table+"}"))
		if err != nil {
			t.Fatal(err)
		}
		if how := CodeRunBy(file.Servers["a"], &catalog.Project{Root: root}); (how != "") != warns {
			t.Errorf("%s: %q", table, how)
		}
	}
}

func TestPortablePaths(t *testing.T) {
	root := resolve(t.TempDir(), "")
	for text, want := range map[string]string{
		root: "${project}", root + "/a.db": "${project}/a.db", "--db=" + root + "/a": "--db=${project}/a", "sqlite:///" + root + "/a": "sqlite:///${project}/a",
		root + "/a," + root + "/b": "${project}/a,${project}/b", root + "-old/a": root + "-old/a", "https://example.com" + root: "https://example.com" + root,
	} {
		if got := Portable(text, root); got != want {
			t.Errorf("%s became %s", text, got)
		}
	}
}

// FuzzProjectFile checks that the owner is shown every secret that a source would be given.
func FuzzProjectFile(f *testing.F) {
	f.Add("[servers.a]\ncommand = 'x'\nargs = [\"\\u0024{secret:a}\", '${project}']\n[apis.b]\nspec = 'b'\nquery.k = '${secret:b}'")
	f.Add("name = 'A'\n[[policy.rules]]\ntool = 'a__b'\nwhere.path = '${project}/**'\ndecision = 'allow'")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := config.ParseProjectFile("", []byte(text))
		if err != nil {
			return
		}
		worktree := &config.Worktree{Project: &catalog.Project{Root: "/work/shop"}}
		running := &config.ProjectFile{Servers: maps.Clone(file.Servers), APIs: maps.Clone(file.APIs)}
		for name, server := range file.Servers {
			running.Servers[name] = server.In(worktree)
		}
		for name, api := range file.APIs {
			running.APIs[name] = api.In(worktree)
		}
		for name := range SecretsOf(running) {
			if SecretsOf(file)[name] == nil {
				t.Errorf("the secret %s is not shown", name)
			}
		}
		if file.Name != "" && !config.IsProjectName(string(file.Name)) {
			t.Errorf("its name is %q", file.Name)
		}
	})
}
