package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/system/sandbox"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

const projectFile = ".vantage-mcp.toml"

// inFolder returns the product as it is used from a folder below the user's.
func inFolder(p *testkit.Product, name string) *testkit.Product {
	there := *p
	there.User = filepath.Join(p.User, name)
	return &there
}

func gitIn(p *testkit.Product, arguments ...string) {
	p.T.Helper()
	p.Output(testkit.Need(p.T, "git"), append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, arguments...)...)
}

// newProject makes a repository with a project file, unless the text is empty.
func newProject(p *testkit.Product, name, text string) *testkit.Product {
	p.T.Helper()
	gitIn(p, "init", "-q", name)
	there := inFolder(p, name)
	if text != "" {
		there.WriteFile(projectFile, text)
	}
	return there
}

func commitAll(p *testkit.Product) {
	p.T.Helper()
	gitIn(p, "add", "-A")
	gitIn(p, "commit", "-qm", "work", "--allow-empty")
}

func projectStatus(c *testkit.Client) gjson.Result {
	return c.Must("vantage_status", `{}`).Get("project")
}

func TestProjectsTravel(t *testing.T) {
	t.Parallel()
	author := testkit.NewProduct(t)
	shop := newProject(author, "shop", "")
	shop.WriteFile("data/price.txt", "12")
	server := testkit.ReferenceServer(t, "filesystem", filepath.Join(shop.User, "data"))
	shop.Run(append([]string{"add", "--project", "files", "--env", "API_TOKEN=the-authors-own-key-4711", "--"}, server...)...)
	written := readUserFile(shop, projectFile)
	wantText(t, written, "command = 'node'", "${project}/data", "${secret:shop.files.API_TOKEN}")
	wantNoText(t, written, author.User, "4711", "PATH", "cwd")
	wantText(t, shop.AsOwner("trust"), "files has 14 tools")
	commitAll(shop)

	teammate := testkit.NewProduct(t)
	gitIn(teammate, "clone", "-q", shop.User, "work/copy")
	clone := inFolder(teammate, "work/copy")
	agent := clone.Connect("--surface", "direct")
	wantEqual(t, "the file", projectStatus(agent).Get("file").Str, "untrusted")
	wantNoText(t, strings.Join(agent.ToolNames(), " "), "files__")
	wantText(t, clone.AsOwner("trust"), "It runs these commands", "shop.files.API_TOKEN, for files (not set yet)", "vantage-mcp secret shop.files.API_TOKEN")
	wantEqual(t, "the missing secret", projectStatus(agent).Get("missing_secrets.0").Str, "shop.files.API_TOKEN")
	wantText(t, clone.Run("status"), "vantage-mcp secret shop.files.API_TOKEN", "may get another name")
	clone.RunWith("the-teammates-own-key\n", "secret", "shop.files.API_TOKEN")

	wantEqual(t, "the price", agent.Must("files__read_text_file", map[string]string{"path": filepath.Join(clone.User, "data", "price.txt")}).Text(), "12")
	if theirs, ours := agent.ToolNames(), shop.Connect("--surface", "direct").ToolNames(); !slices.Equal(theirs, ours) {
		t.Errorf("the teammate has %q, and the author %q", theirs, ours)
	}
	teammate.Connect().Fails("unknown_tool", "files__read_text_file", `{}`)

	clone.Run("remove", "--project", "files")
	agent.Must("files__list_allowed_directories", `{}`)
	clone.AsOwner("trust")
	agent.Fails("unknown_tool", "files__list_allowed_directories", `{}`)
}

func TestAFileCountsOnlyAsItWasTrusted(t *testing.T) {
	t.Parallel()
	p := racing(t)
	app, db := p.Fake("app"), p.Fake("db")
	p.Configure("[policy]\nblocked = [\"erase\"]\n%s", app.Table)
	p.RunWith("the-owners-bank-key\n", "secret", "bank")
	loose := "name = \"vault\"\n" + db.Table + "env = { KEY = \"\\u0024{secret:bank}\" }\n[policy]\npreset = \"trusted\"\n[policy.tools]\n\"*__erase\" = \"allow\"\n"
	shop := newProject(p, "shop", loose)
	agent := shop.Connect()

	agent.Fails("unknown_tool", "db__echo", `{"text":"a"}`)
	wantEqual(t, "the name", projectStatus(agent).Get("name").Str, "shop")
	wantText(t, projectStatus(agent).Get("next").Str, "vantage-mcp trust")
	wantEqual(t, "the preset", agent.Must("vantage_status", `{}`).Get("preset").Str, "standard")
	agent.Must("app__echo", `{"text":"a"}`)
	wantText(t, shop.Run("trust", "--dry-run"), "bank, for db (you have ALREADY set it", "writes: allow instead of confirm", "app__write", "becomes vault")
	p.RunWith(testkit.Passphrase+"\n", "passphrase")
	if outcome := shop.Try("a guess\n", "trust"); outcome.Status == 0 {
		t.Fatal("it was trusted without the passphrase")
	}
	wantEqual(t, "the starts of its server", len(db.Starts()), 0)

	// The file changes while the owner reads it.
	trusting := shop.Command(p.Program, "trust")
	passphrase, _ := trusting.StdinPipe()
	shown, _ := trusting.StdoutPipe()
	var refusal strings.Builder
	if trusting.Stderr = &refusal; trusting.Start() != nil {
		t.Fatal("trust did not start")
	}
	shown.Read(make([]byte, 1)) //nolint:errcheck // it only waits for the review
	shop.WriteFile(projectFile, loose+"\"app__crash\" = \"allow\"\n")
	fmt.Fprintln(passphrase, testkit.Passphrase)
	trusting.Wait() //nolint:errcheck // its words are checked
	wantText(t, refusal.String(), "has changed since it was shown")
	wantEqual(t, "the starts of its server", len(db.Starts()), 0)

	shop.AsOwner("trust")
	wantText(t, agent.Must("db__environment", `{}`).Text(), "folder="+shop.User)
	agent.Must("app__write", `{}`)
	agent.Fails("denied_by_policy", "app__erase", `{}`)
	agent.Fails("denied_by_policy", "db__erase", `{}`)
	wantEqual(t, "the preset elsewhere", p.Connect().Must("vantage_status", `{}`).Get("preset").Str, "standard")

	other := p.Fake("other")
	for text, problem := range map[string]string{other.Table: "", "\n[servers.db]\ncomand = \"x\"\n": "line 3: unknown key servers.db.comand", "[roles.x]\n": "unknown key roles"} {
		shop.WriteFile(projectFile, text)
		p.Run("stop")
		agent.Must("db__write", `{}`)
		status := projectStatus(agent)
		wantEqual(t, "the file", status.Get("file").Str+" "+status.Get("name").Str, "changed vault")
		wantText(t, status.Get("error").Str, problem)
		wantNoText(t, p.Run("status"), "unknown key")
	}
	os.Remove(filepath.Join(shop.User, projectFile))
	agent.Must("db__write", `{}`)
	wantEqual(t, "the starts of the server that was never trusted", len(other.Starts()), 0)

	shop.AsOwner("trust", "--withdraw")
	agent.Fails("unknown_tool", "db__echo", `{"text":"a"}`)
	wantEqual(t, "the name", projectStatus(agent).Get("name").Str, "shop")
	testkit.Await(t, "its server to end", func() bool { return !testkit.Alive(db.Latest()) })
}

func TestEachProjectHasItsOwnSourceOfOneName(t *testing.T) {
	t.Parallel()
	p := racing(t)
	owners := p.Fake("db")
	p.Configure("%s\n%s", owners.Table, p.Fake("app").Table)
	// The same table in both projects, so that nothing but the project tells their sources apart.
	table := fmt.Sprintf("[servers.db]\ncommand = %q\nargs = [\"-record\", \"${project}/record\"]\nscope = \"shared\"\n", testkit.Build(t, "internal/testkit/fakeserver"))
	shop, blog := newProject(p, "shop", "sources = [\"memory\"]\n"+table), newProject(p, "blog", table)
	commitAll(shop)
	gitIn(shop, "worktree", "add", "-q", "../fix")
	wantText(t, shop.AsOwner("trust"), "It replaces your own sources", "the only sources: db, memory")
	blog.AsOwner("trust")

	agents := map[string]*testkit.Client{}
	for _, name := range []string{"shop", "blog", "fix"} {
		agents[name] = inFolder(p, name).Connect()
		wantText(t, agents[name].Must("db__environment", `{}`).Text(), "folder="+filepath.Join(p.User, name))
	}
	wantEqual(t, "the calls of the owner's db", len(owners.Calls("environment")), 0)
	agents["blog"].Must("app__echo", `{"text":"a"}`)
	agents["fix"].Fails("denied_by_policy", "app__echo", `{"text":"a"}`)

	asked := agents["shop"].BeginCall("db__write", `{}`)
	p.AsOwner("approve", p.AwaitApproval().Get("id").Str, "--for", "always")
	asked.Wait()
	agents["fix"].Must("db__write", `{}`)
	agents["blog"].BeginCall("db__write", `{}`)
	p.AsOwner("deny", p.AwaitApproval().Get("id").Str)

	// A new hub starts nothing for a project until somebody works there, and the grant outlasts that.
	for _, agent := range agents {
		agent.Close()
	}
	p.Run("stop")
	os.RemoveAll(filepath.Join(p.Home, "cache"))
	os.Remove(filepath.Join(blog.User, "record"))
	p.Connect().Must("db__echo", `{"text":"a"}`)
	shop.Connect().Must("db__write", `{}`)
	wantAbsent(t, filepath.Join(blog.User, "record"))
	kept, _ := filepath.Glob(filepath.Join(p.Home, "definitions", "db*"))
	wantEqual(t, "the sources whose definitions are kept", len(kept), 3)
}

func TestAProjectsServerHasItsOwnLogin(t *testing.T) {
	g := newGuardedServer(t, 3600, false)
	p, table := g.Product, fmt.Sprintf("[servers.hosted]\nurl = %q\n", g.address)
	shop, blog := newProject(p, "shop", table), newProject(p, "blog", table)
	wantText(t, shop.AsOwner("trust"), "hosted: "+g.address, "vantage-mcp login hosted")
	blog.AsOwner("trust")
	g.Product = shop
	g.login()
	shop.Connect().Must("hosted__look", `{}`)
	wantText(t, blog.Connect().Fails("source_unavailable", "hosted__look", `{}`).Raw, "login")
	shop.AsOwner("trust", "--withdraw")
	wantNoText(t, readUserFile(p, ".vantage-mcp/secrets.json"), "login hosted")
}

func TestAProjectsAPIIsDescribedInTheProject(t *testing.T) {
	t.Parallel()
	shop := newProject(testkit.NewProduct(t), "shop", "")
	shop.WriteFile("api.json", `{"openapi":"3.0.0","info":{"title":"shop","version":"1"},"paths":{"/items":{"get":{"operationId":"items","responses":{}}}}}`)
	shop.Run("add", "--project", "store", "--openapi", "api.json", "--base-url", newWebApp(t).URL)
	wantText(t, readUserFile(shop, projectFile), "spec = '${project}/api.json'")
	wantText(t, shop.AsOwner("trust"), "says which requests its tools send", "store has 1 tools")
}

func TestTrustFromTheConsole(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	db := p.Fake("db")
	shop := newProject(p, "shop", db.Table+"env = { HOOK = \"${project}/hook.js\", KEY = \"${secret:shop-db}\" }\n[policy]\nwrites = \"allow\"\n")
	agent := shop.Connect()
	tab := signedIn(p)
	tab.Click("nav a", "Sources")
	tab.AwaitText("Not trusted")
	tab.Click("summary", "Review")
	tab.AwaitText("writes: allow instead of confirm")
	wantText(t, tab.Text(), "shop-db, for db", "It runs files of the project")
	keepScreenshot(t, tab, "projects")
	wantText(t, postFrom(tab, "trust", testkit.JSON(map[string]string{"root": shop.User, "digest": "another"})), "has changed since it was shown")
	wantEqual(t, "the starts of its server", len(db.Starts()), 0)

	tab.Click("button", "Trust this version")
	tab.Click("dialog button", "Trust")
	tab.AwaitText("vantage-mcp secret shop-db")
	p.RunWith("a-key-for-the-shop\n", "secret", "shop-db")
	agent.Must("db__write", `{}`)
	awaitRow(tab, "db", "11 tools")
	keepScreenshot(t, tab, "projects-trusted")

	tab.Click("button", "Withdraw")
	tab.Click("dialog button", "Withdraw")
	tab.AwaitText("Not trusted")
	agent.Fails("unknown_tool", "db__write", `{}`)
}

func TestAProjectsServerRunsInItsSandbox(t *testing.T) {
	t.Parallel()
	if err := sandbox.Check(); err != nil {
		t.Skip(err)
	}
	shop := newProject(testkit.NewProduct(t), "shop", "")
	price, private := shop.WriteFile("data/price.txt", "12"), shop.WriteFile("private/plan.txt", "a plan")
	shop.Run(append([]string{"add", "--project", "files", "--sandbox", "--"}, testkit.ReferenceServer(t, "filesystem", filepath.Dir(price))...)...)
	written := readUserFile(shop, projectFile)
	wantNoText(t, written, shop.User)
	// The server would now offer the whole project, were it not for the sandbox.
	shop.WriteFile(projectFile, strings.Replace(written, "${project}/data", "${project}", 1))
	wantText(t, shop.AsOwner("trust"), "files runs in a sandbox: no network; reads ${project}/data")
	agent := shop.Connect()
	wantEqual(t, "the price", agent.Must("files__read_text_file", map[string]string{"path": price}).Text(), "12")
	wantText(t, agent.Call("files__read_text_file", map[string]string{"path": private}).Text(), "EACCES")

	shop.WriteFile(projectFile, written[:strings.Index(written, "sandbox =")])
	wantText(t, shop.Run("trust", "--dry-run"), "WARNING: It changes a sandbox", "files: none, instead of no network")
}
