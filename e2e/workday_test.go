package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

type object = map[string]any

// A worker is an agent whose owner takes the offered grant whenever a call asks.
type worker struct {
	*testkit.Client
	t *testing.T
	p *testkit.Product
	// offers has the label of each grant that was given.
	offers []string
}

// try returns the first answer to a call, which is awaiting_approval at once if it asks.
func (w *worker) try(tool string, arguments object) testkit.Answer {
	return testkit.Answer{Result: w.BeginCall(tool, arguments).Response().Get("result")}
}

func (w *worker) do(tool string, arguments object) testkit.Answer {
	w.t.Helper()
	answer := w.try(tool, arguments)
	if id := answer.Get("error.id").Str; answer.Token() == "awaiting_approval" {
		w.offers = append(w.offers, w.p.AwaitApproval().Get("offer.label").Str)
		w.p.AsOwner("approve", id, "--for", "hour", "--offered")
		return w.Must("read_result", object{"id": id})
	}
	if answer.IsError() {
		w.t.Fatalf("%s: %s", tool, answer.Text())
	}
	return answer
}

// asks checks that a call waits for the owner, withdraws it, and returns its approval.
func (w *worker) asks(tool string, arguments object) gjson.Result {
	w.t.Helper()
	answer := w.try(tool, arguments)
	if answer.Token() != "awaiting_approval" {
		w.t.Fatalf("%s with %v did not ask: %s", tool, arguments, answer.Text())
	}
	defer w.Must("cancel_call", object{"id": answer.Get("error.id").Str})
	return w.p.AwaitApproval()
}

func TestADaysWorkTakesOneNarrowApprovalForEachSource(t *testing.T) {
	t.Parallel()
	gitea, p := testkit.StartGitea(t), testkit.NewProduct(t)
	submitted := make(chan string, 1)
	form := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			submitted <- r.FormValue("name")
		}
		fmt.Fprint(w, `<title>Order</title><form method="post"><input name="name" id="name"><button id="send">Send</button></form>`)
	})
	site, otherSite := httptest.NewServer(form), httptest.NewServer(form)
	t.Cleanup(site.Close)
	t.Cleanup(otherSite.Close)
	p.WriteFile(".gitconfig", "[user]\nname = test\nemail = test@example.com\n")
	shop, blog := newRepository(p, "code/shop"), newRepository(p, "code/blog")
	gitea.NewRepository(t, "shop")
	gitea.NewRepository(t, "blog")
	for range 3 {
		testkit.Fetch(t, "POST", gitea.URL+"/api/v1/repos/owner/shop/issues", `{"title":"Task"}`, "Authorization: token "+gitea.Token, "Content-Type: application/json")
	}
	p.Configure("[roles.ci]\npreset = 'read-only'\n[roles.helper]\n")
	p.Add("files", testkit.ReferenceServer(t, "filesystem", filepath.Dir(shop))...)
	p.Add("git", npmServer(t, "stateful/node_modules/@cyanheads/git-mcp-server/dist/index.js")...)
	p.Add("web", npmServer(t, "stateful/node_modules/@playwright/mcp/cli.js", "--headless", "--no-sandbox", "--isolated", "--executable-path", testkit.Need(t, "chromium"),
		"--config", p.WriteFile("browser.json", `{"browser":{"launchOptions":{"args":["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]}}}`))...)
	p.Run("add", "gitea", "--openapi", gitea.URL+"/swagger.v1.json", "--header", "Authorization: token "+gitea.Token)
	first, second := &worker{Client: workingIn(p, shop).Connect(), t: t, p: p}, &worker{Client: workingIn(p, blog).Connect(), t: t, p: p}

	var changed []string
	first.do("files__create_directory", object{"path": shop + "/src"})
	for i := range 10 {
		path := fmt.Sprintf("%s/%sfile%d.js", shop, []string{"src/", ""}[i%2], i)
		first.do("files__write_file", object{"path": path, "content": "/* old */\n"})
		first.do("files__edit_file", object{"path": path, "edits": []object{{"oldText": "/* old */", "newText": "// see https://example.com/../x"}}})
		changed = append(changed, path)
	}
	first.do("files__move_file", object{"source": changed[1], "destination": shop + "/src/moved.js"})
	first.do("git__git_set_working_dir", object{"path": shop})
	first.do("git__git_add", object{"paths": []string{"."}})
	first.do("git__git_commit", object{"message": "Edit ten files"})
	label := first.do("gitea__issueCreateLabel", object{"owner": "owner", "repo": "shop", "name": "done", "color": "#00aa00"}).Get("id").Int()
	for issue := 1; issue <= 3; issue++ {
		wantText(t, first.do("gitea__issueAddLabel", object{"owner": "owner", "repo": "shop", "index": issue, "labels": []int64{label}}).Text(), "done")
	}
	first.do("web__browser_navigate", object{"url": site.URL + "/order"})
	first.do("web__browser_fill_form", object{"fields": []object{{"name": "Name", "type": "textbox", "target": "#name", "value": "/ten boxes"}}})
	first.do("web__browser_click", object{"element": "Send", "target": "#send"})
	first.do("vant_set_memory", object{"file": "plan", "content": "the shop opens on Monday"})
	wantEqual(t, "the form", <-submitted, "/ten boxes")
	wantEqual(t, "committed files", strings.Count(p.Output("git", "-C", shop, "ls-tree", "-r", "HEAD"), ".js"), 10)
	wantEqual(t, "approvals", strings.Join(first.offers, "; "), "All changes under this project; All changes under this project; "+
		"All issue and label changes in this repository, owner/shop; All changes on this host, "+site.URL)

	// Each grant ends where the work does.
	if err := os.Symlink(blog, shop+"/link"); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{blog + "/a", shop + "/../blog/a", shop + "/link/a", shop + "-old/a", "blog/a", shop + "/.git/config", shop + "/.mcp.json"} {
		first.asks("files__write_file", object{"path": path, "content": ""})
		first.asks("files__move_file", object{"source": changed[0], "destination": path})
	}
	wantText(t, first.asks("files__write_file", object{"path": "a", "content": ""}).Get("unnarrowed").Str, `only the server knows where the path "a" leads`)
	wantText(t, first.asks("files__write_file", object{"path": shop + "/.git/config", "content": ""}).Get("unnarrowed").Str, "can run code")
	first.asks("git__git_commit", object{"path": blog, "message": "x"})
	first.asks("git__git_reset", object{"mode": "hard", "confirmed": true})
	first.asks("git__git_push", object{})
	first.asks("git__git_checkout", object{"target": "main", "force": true})
	first.asks("git__git_checkout", object{"target": "."})
	first.asks("git__git_checkout", object{"target": "HEAD", "paths": []string{changed[0]}})
	first.asks("git__git_rebase", object{"mode": "abort"})
	first.asks("git__git_merge", object{"branch": "main", "abort": true})
	first.asks("git__git_commit", object{"message": "x", "noVerify": true})
	first.asks("git__git_branch", object{"mode": "delete", "branchName": "main"})
	first.asks("git__git_worktree", object{"mode": "add", "worktreePath": "../elsewhere"})
	first.asks("git__git_remote", object{"mode": "add", "name": "other", "url": otherSite.URL})
	first.asks("gitea__issueCreateLabel", object{"owner": "owner", "repo": "blog", "name": "done", "color": "#00aa00"})
	first.asks("gitea__repoAddCollaborator", object{"owner": "owner", "repo": "shop", "collaborator": "guest"})
	first.asks("gitea__issueDelete", object{"owner": "owner", "repo": "shop", "index": 1})
	first.asks("web__browser_file_upload", object{"paths": []string{blog + "/a"}})
	wantText(t, first.asks("web__browser_run_code_unsafe", object{"code": "async () => 1"}).Get("unnarrowed").Str, "code can act anywhere")
	// Once the owner has let a server go elsewhere, calls that name no place are no longer covered.
	for tool, arguments := range map[string]object{"git__git_set_working_dir": {"path": blog}, "web__browser_navigate": {"url": otherSite.URL}} {
		id := first.try(tool, arguments).Get("error.id").Str
		p.AsOwner("approve", id)
		first.Must("read_result", object{"id": id})
	}
	first.asks("git__git_commit", object{"message": "x"})
	first.asks("web__browser_click", object{"target": "#send"})

	// Neither an agent in another project nor a bot gains anything.
	web := &webHub{Product: p, t: t, url: p.URL()}
	bot, helper := web.as("bot", "ci"), web.as("helper", "helper")
	for tool, arguments := range map[string]object{
		"files__write_file":     {"path": changed[0], "content": ""},
		"git__git_commit":       {"path": shop, "message": "x"},
		"gitea__issueAddLabel":  {"owner": "owner", "repo": "shop", "index": 1, "labels": []int64{label}},
		"web__browser_navigate": {"url": site.URL},
	} {
		wantEqual(t, "the project on the card", second.asks(tool, arguments).Get("project").Str, "blog")
		wantEqual(t, tool+" by the bot", bot.call(tool, testkit.JSON(arguments)).Token(), "denied_by_policy")
		waiting := helper.call(tool, testkit.JSON(arguments))
		wantEqual(t, "the principal on the card", p.AwaitApproval().Get("principal").Str, "helper")
		p.AsOwner("deny", waiting.Get("error.id").Str)
	}
	second.asks("files__write_file", object{"path": blog + "/a", "content": ""})
	wantText(t, first.Must("vant_search", object{"query": "shop opens"}).Text(), "Monday")
	wantNoText(t, second.Call("vant_search", object{"query": "shop opens"}).Text()+second.Call("vant_get_memory", object{"file": "plan"}).Text(), "Monday")
	wantNoText(t, bot.call("vant_search", `{"query":"shop opens"}`).Text()+bot.call("vant_get_memory", `{"file":"plan"}`).Text(), "Monday")

	log := p.Run("log", "--changes", "--project", "shop", "--json", "-n", "1000")
	wantText(t, log, slices.Concat(changed, []string{"moved.js", "Edit ten files", `"index":3`, site.URL + "/order", "#name", "vant_set_memory"})...)
}
