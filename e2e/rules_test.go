package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// placedTools are a fake server's tools whose arguments name a place.
const placedTools = `[{"name":"save","inputSchema":{"type":"object","properties":{"path":{"type":"string"}}}},
	{"name":"copy","inputSchema":{"type":"object","properties":{"source":{"type":"string"},"destination":{"type":"string"}}}}]`

func newRepository(p *testkit.Product, name string) (folder string) {
	return newProject(p, name, "").User
}

// workingIn returns the product as it is used from a folder.
func workingIn(p *testkit.Product, folder string) *testkit.Product {
	name, _ := filepath.Rel(p.User, folder)
	return inFolder(p, name)
}

// withPlacedTools returns a product with the server app, and a project. In the settings, USER stands for the user's folder.
func withPlacedTools(t *testing.T, settings string) (p *testkit.Product, shop string) {
	p = testkit.NewProduct(t)
	p.Configure("%s\n%s", strings.ReplaceAll(settings, "USER", p.User), p.Fake("app", "-tools", p.WriteFile("tools.json", placedTools)).Table)
	return p, newRepository(p, "shop")
}

func TestExplainNamesTheLineOrTheGrant(t *testing.T) {
	t.Parallel()
	p, shop := withPlacedTools(t, `[policy]
blocked = ["erase"]
[[policy.rules]]
tool = "app__save"
where = { path = "${project}/docs/**" }
decision = "allow"
[[policy.rules]]
tool = "app__*"
where = { path = "USER/keys" }
decision = "deny"
[policy.tools]
"app__big" = "deny"
[roles.ci]
preset = "read-only"
sources = ["app"]`)
	p.AsOwner("token", "add", "bot", "--role", "ci")
	explain := func(words ...string) string { return workingIn(p, shop).Run(append([]string{"explain"}, words...)...) }
	save := func(path string) string { return testkit.JSON(object{"path": path}) }
	file := filepath.Join(p.Home, "config.toml")
	wantText(t, explain("app__save", save(shop+"/docs/a")), "allow: app__save [writes], for your agents in shop", "By "+file+", line 3: allow app__save where path=${project}/docs/**")
	wantText(t, explain("save", save(p.User+"/keys/a")), "deny:", "By "+file+", line 7")
	wantText(t, explain("app__save", save("a")), "confirm:", "cannot be told whether the argument path", "line 7")
	wantText(t, explain("app__save"), "confirm:", "the default preset", "Another rule for the tool: "+file+", line 3")
	wantText(t, explain("app__save", save(file)), "deny:", "home folder of vantage-mcp")
	wantText(t, explain("app__save", `{"path":7}`), "would be refused", "path")
	wantText(t, explain("app__erase"), "deny:", `line 2: policy.blocked has "erase"`)
	wantText(t, explain("app__big"), "deny:", "line 12")
	wantText(t, explain("app__write", "--token", "bot"), "deny:", "for the token bot", `line 14: roles.ci.preset = "read-only"`)
	wantText(t, explain("vant_get_memory", "--token", "bot"), "deny:", "line 15")
	wantText(t, p.Try("", "explain", "app__sav").Stderr, "did you mean app__save")

	agent := &worker{Client: workingIn(p, shop).Connect(), t: t, p: p}
	agent.do("app__save", object{"path": shop + "/a"})
	grant := gjson.Get(p.Run("approvals", "--json"), "grants.0.id").Str
	wantText(t, explain("app__copy", testkit.JSON(object{"source": shop + "/a", "destination": shop + "/b"})), "allow:", "By the grant "+grant)
	wantText(t, p.Run("explain", "app__save", save(shop+"/a")), "confirm:", "outside projects")

	p.WriteFile("shop/.vantage-mcp.toml", "# ours\n[policy]\nwrites = 'deny'\n")
	workingIn(p, shop).AsOwner("trust")
	wantText(t, explain("app__copy"), "deny:", filepath.Join(shop, ".vantage-mcp.toml")+`, line 3: policy.writes = "deny"`)
	wantText(t, agent.Fails("denied_by_policy", "app__save", object{"path": shop + "/a"}).Raw, "only with path=${project}/docs/**")
	found := agent.Must("search_tools", object{"source": "app", "limit": 50}).Text()
	wantText(t, found, "app__save")
	wantNoText(t, found, "app__copy")
}

func TestTheOwnerIsToldWhenSettingsAreNotInForce(t *testing.T) {
	t.Parallel()
	rule := func(tool, patterns string) string {
		return fmt.Sprintf("[[policy.rules]]\ntool = %q\nwhere = { %s }\ndecision = 'deny'\n", tool, patterns)
	}
	p, shop := withPlacedTools(t, rule("ap__*", "path = '/a'")+rule("app__save", "colour = 'red'")+rule("app__copy", "file = '.env'"))
	explain := []string{"explain", "app__copy", testkit.JSON(object{"source": shop + "/.env", "destination": shop + "/a"})}
	wantText(t, p.Run(explain...), "deny:", "line 9")
	for _, said := range []string{p.Run(explain...), p.Run("status")} {
		wantText(t, said, "no effect: deny ap__* where path=/a (it matches no tool)", "app__save has no argument colour")
		wantNoText(t, said, "no effect: deny app__copy", "last good settings")
	}
	wantNoText(t, p.Connect().Must("vantage_status", object{}).Text(), "colour")

	p.Configure("[policy\n")
	wantText(t, p.Run(explain...), "deny:", "The last good settings are in use", "config.toml")
}

func TestNoWideGrantCoversACallThatMayGiveUpWork(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	var tools []string
	for _, name := range []string{"save", "switch", "checkout", "restore", "rebase", "reset", "stash"} {
		tools = append(tools, fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object","properties":{"path":{},"force":{},"mode":{}}}}`, name))
	}
	p.Configure("%s", p.Fake("app", "-tools", p.WriteFile("tools.json", "["+strings.Join(tools, ",")+"]")).Table)
	for _, flag := range []string{"--offered", "--source"} {
		folder := newRepository(p, "shop"+flag)
		agent := &worker{Client: workingIn(p, folder).Connect(), t: t, p: p}
		p.AsOwner("approve", agent.try("app__save", object{"path": folder}).Get("error.id").Str, "--for", "hour", flag)
		agent.Must("app__switch", object{"path": folder, "force": false})
		agent.asks("app__switch", object{"path": folder, "force": true})
		agent.asks("app__save", object{"path": folder, "mode": "abort"})
		for _, name := range []string{"checkout", "restore", "rebase", "reset", "stash"} {
			wantText(t, agent.asks("app__"+name, object{"path": folder}).Get("unnarrowed").Str, "may give up work")
		}
	}
	wantText(t, p.Run("approvals"), "2 tools of app with every path in", "app__*")
}

func TestApproveRefusesTermsThatDoNotFitTheCall(t *testing.T) {
	t.Parallel()
	p, shop := withPlacedTools(t, "")
	p.RunWith(testkit.Passphrase+"\n", "passphrase")
	command := p.Command(p.Program, "call", "app__save", testkit.JSON(object{"path": shop + "/a"}))
	ended := make(chan testkit.Outcome)
	go func() { ended <- testkit.Finish(command, "") }()
	id := p.AwaitApproval().Get("id").Str
	wantText(t, p.Run("approvals"), "Offered: All changes under this repository, "+shop, "--for hour --offered", "It covers save, copy")
	for flags, want := range map[string]string{
		"--for session":                         "cannot be told apart",
		"--where path=/a/**":                    "say which with --for",
		"--for hour --where path":               "write NAME=PATTERN",
		"--for hour --where path=/**":           "single quotes",
		"--for hour --where pth=*":              "does not match",
		"--for hour --where path=https://a.b*/": "cannot be the pattern",
		"--for hour --offered --source":         "either",
	} {
		wantText(t, p.Try(testkit.Passphrase+"\n", append([]string{"approve", id}, strings.Fields(flags)...)...).Stderr, want)
	}
	p.AsOwner("approve", id, "--for", "always", "--everywhere", "--where", "path="+shop+"/**")
	wantEqual(t, "the call's exit status", (<-ended).Status, 0)
	wantText(t, p.Run("approvals"), "app__save with path="+shop+"/**", "your agents, everywhere")
}

func TestStoredGrantsKeepTheirReach(t *testing.T) {
	t.Parallel()
	p, shop := withPlacedTools(t, "[roles.ci]")
	agent := &worker{Client: workingIn(p, shop).Connect(), t: t, p: p}
	agent.do("app__save", object{"path": shop + "/a"})
	p.AsOwner("approve", agent.try("app__write", nil).Get("error.id").Str, "--for", "always")
	agent.Close()
	p.Run("stop")
	stored, _ := os.ReadFile(filepath.Join(p.Home, "grants.json"))
	wantEqual(t, "a version that earlier releases refuse", gjson.GetBytes(stored, "version").Int(), 2)
	elsewhere := &worker{Client: workingIn(p, newRepository(p, "blog")).Connect(), t: t, p: p}
	workingIn(p, shop).Connect().Must("app__save", object{"path": shop + "/b"})
	elsewhere.asks("app__save", object{"path": shop + "/b"})
	elsewhere.asks("app__write", nil)
	elsewhere.Close()
	p.Run("stop")

	// An earlier release stored only these members.
	earlier := gjson.GetBytes(stored, "grants.1.{id,covers,span,given,source,category,identity,definitions}").Raw
	p.WriteFile(".vantage-mcp/grants.json", fmt.Sprintf(`{"version":1,"grants":[%s]}`, earlier))
	inFolder(p, "blog").Connect().Must("app__write", nil)
	p.Connect().Must("app__write", nil)

	web := &webHub{Product: p, t: t, url: p.URL()}
	waiting := web.as("bot", "ci").call("app__write", "{}")
	wantEqual(t, "a named token's call", waiting.Token(), "awaiting_approval")
	p.AsOwner("approve", waiting.Get("error.id").Str, "--for", "always")
	p.AsOwner("token", "revoke", "bot")
	wantEqual(t, "the call of a new token with that name", web.as("bot", "ci").call("app__write", `{"n":2}`).Token(), "awaiting_approval")
}

func TestTheConsoleOffersTheNarrowGrantFirstAndEditsRules(t *testing.T) {
	t.Parallel()
	p, shop := withPlacedTools(t, "# mine")
	before := configText(p)
	agent := &worker{Client: workingIn(p, shop).Connect(), t: t, p: p}
	tab := signedIn(p)
	waiting := agent.BeginCall("app__save", object{"path": shop + "/a"})
	tab.AwaitText("in the project shop")
	tab.Click("button", "stop asking")
	tab.AwaitText("It covers 2 tools: save, copy.")
	keepScreenshot(t, tab, "offer")
	tab.Click("button", "For this agent")
	wantEqual(t, "the call", waiting.Wait().Token(), "")
	agent.Must("app__copy", object{"source": shop + "/a", "destination": shop + "/b"})
	agent.BeginCall("app__copy", object{"source": shop + "/a", "destination": "b"})
	tab.AwaitText("You approved this call.")
	tab.AwaitText(`The path "b" is relative.`)
	tab.Click("button", "stop asking")
	tab.AwaitText("This call cannot be narrowed")

	tab.Click("nav a", "Permissions")
	tab.AwaitText("in shop (" + shop + "), with every path in ${project}/**")
	add := func(pattern string) {
		tab.Eval(fmt.Sprintf(`document.querySelectorAll(".rule-on-arguments input").forEach((input, i) => (input.value = ["app__save", "path", %q][i]));
			document.querySelector(".rule-on-arguments select").value = "allow"`, pattern))
		tab.Click(".rule-on-arguments button", "Add")
	}
	add("${home}/**")
	tab.AwaitText("the only variable is ${project}")
	add("${project}/docs/**")
	tab.Click("dialog button", "Add the rule")
	tab.AwaitText("Decides on 1 tool")
	keepScreenshot(t, tab, "rules")
	workingIn(p, shop).Connect().Must("app__save", object{"path": shop + "/docs/a"})
	tab.Click(".row button", "Remove")
	tab.AwaitText("Removed the rule")
	wantEqual(t, "the config", configText(p), before)

	agent.Close()
	tab.AwaitText("You have given no grants.")
}
