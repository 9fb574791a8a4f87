package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// checkoutOf makes a repository in a folder, with a remote that is never contacted and that names the project.
func (w *workplace) checkoutOf(project, folder string) string {
	folder = filepath.Join(w.User, folder)
	w.must(os.MkdirAll(folder, 0o777))
	w.git("init", folder)
	w.git("-C", folder, "remote", "add", "origin", "https://git.example.com/team/"+project+".git")
	return folder
}

func (w *workplace) agentIn(folder string, flags ...string) *testkit.Client {
	command := w.Command(w.Program, append([]string{"--stdio"}, flags...)...)
	command.Dir = folder
	return testkit.Start(w.t, command).Greet("2025-11-25", "scribe")
}

func TestAProjectsNotesStayItsOwnOnEveryMachine(t *testing.T) {
	t.Parallel()
	a, remote := remoteWith(t, map[string]string{notesFolder + "projects/garden.md": "from before\n"})
	a.share(remote)
	shop := a.agentIn(a.checkoutOf("shop", "shop"))
	shop.Must("vant_set_memory", `{"file":"pricing","content":"unspeakable margins"}`)
	shop.Must("vant_set_memory", `{"file":"style","content":"for everyone","scope":"shared"}`)
	shop.Must("vant_sync", nil)

	b := newWorkplace(t).share(remote)
	sameProject, blog := b.agentIn(b.checkoutOf("shop", "elsewhere")), b.agentIn(b.checkoutOf("blog", "blog"))
	wantText(t, sameProject.Must("vant_search", `{"query":"margins"}`).Text(), "unspeakable", `"scope":"project"`)
	wantText(t, blog.Must("vant_get_memory", `{"files":["style","projects/garden"]}`).Text(), "for everyone", "from before")
	for tool, arguments := range map[string]string{
		"vant_search": `{"query":"margins"}`, "vant_get_memory": "{}", "vant_history": "{}", "vant_diff": `{"from":"HEAD~1"}`, "vantage_status": "{}",
	} {
		wantNoText(t, blog.Must(tool, arguments).Text(), "unspeakable", "pricing")
	}
	wantText(t, b.Run("call", "vant_search", `{"query":"margins"}`), "unspeakable")

	named := b.agentIn(filepath.Join(b.User, "blog"), "--brain", t.TempDir())
	wantEqual(t, "with --brain", named.Must("vant_set_memory", `{"file":"n","content":"x"}`).Get("file").Str, notesFolder+"n.md")
	wantEqual(t, "by the Vant API", b.Vant().Must("vant_set_memory", `{"file":"m","content":"x","scope":"project"}`).Get("file").Str, notesFolder+"m.md")
	b.Configure("[memory]\nscope = \"shared\"\nauto_sync = false\nremote = %q\n", remote)
	wantEqual(t, "with scopes off", blog.Must("vant_set_memory", `{"file":"o","content":"x"}`).Get("file").Str, notesFolder+"o.md")
}

func TestTheOwnerReachesEachScope(t *testing.T) {
	w := newWorkplace(t)
	folder := w.checkoutOf("shop", "shop")
	shop := w.agentIn(folder)
	shop.Must("vant_set_memory", `{"file":"plan","content":"the first of the shop"}`)
	shop.Must("vant_set_memory", `{"file":"plan","content":"the second of the shop"}`)
	w.set("plan", "for everyone")

	tab := signedIn(w.Product)
	tab.Click("nav a", "Memory")
	tab.Click(".notes button", "shop")
	tab.AwaitText("the second of the shop")
	tab.Eval(`{ const picker = document.querySelector("[aria-label=Scope]"); picker.selectedIndex = 2; picker.dispatchEvent(new Event("change")) }`)
	tab.AwaitText("1 note on main")
	tab.Click(".notes button", "plan")
	tab.Click(".reader details:last-of-type summary", "")
	tab.Click("button", "Restore this version")
	tab.AwaitText("Restored.")
	wantEqual(t, "both notes", shop.Must("vant_get_memory", nil).Get("plan").Str+", "+w.get("plan"), "the first of the shop, for everyone")

	forget := func(flags ...string) string {
		command := w.Command(w.Program, append([]string{"memory", "forget", "plan"}, flags...)...)
		command.Dir = folder
		return testkit.Finish(command, testkit.Passphrase+"\n").Stdout
	}
	wantText(t, forget(), "the project's note plan", "Versions erased: 3")
	wantText(t, forget("--scope", "shared"), "the shared note plan", "Versions erased: 1")
}
