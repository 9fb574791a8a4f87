package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// The oracle in this file extends randomPolicy to principals, projects, arguments and grants. It never looks at
// the disk: each path is listed with the folder that it really leads to.

// An oraclePath is an argument, below the user's folder unless it is relative.
type oraclePath struct {
	text string
	// writtenIn is the folder that it seems to be in, and leadsTo the one that it is in. Both are empty for a relative path.
	writtenIn, leadsTo string
	isProtected        bool
}

var oraclePaths = []oraclePath{
	{"shop/a.txt", "shop", "shop", false}, {"shop/new/b.txt", "shop", "shop", false}, {"blog/a.txt", "blog", "blog", false},
	{"shop/../blog/a.txt", "blog", "blog", false}, {"shop/link/a.txt", "shop", "blog", false}, {"shop-old/a.txt", "shop-old", "shop-old", false},
	{"shop/.git/config", "shop", "shop", true}, {"a.txt", "", "", false},
}

// An oracleRule is about the argument "paths". Its folder is "shop", "blog" or "${project}".
type oracleRule struct{ tool, folder, decision string }

// allows and restricts are given the caller's project, which is empty for none.
func (r oracleRule) allows(project string, paths []oraclePath) bool {
	folder := strings.Replace(r.folder, "${project}", project, 1)
	return folder != "" && !slices.ContainsFunc(paths, func(path oraclePath) bool { return path.leadsTo != folder || path.isProtected })
}

func (r oracleRule) restricts(project string, paths []oraclePath) (surely, maybe bool) {
	folder := strings.Replace(r.folder, "${project}", project, 1)
	for _, path := range paths {
		maybe = maybe || folder == "" || path.leadsTo == ""
		surely = surely || folder != "" && (path.leadsTo == folder || path.writtenIn == folder)
	}
	return surely, maybe && !surely
}

func (r oracleRule) pattern(user string) string {
	if r.folder == "${project}" {
		return "${project}/**"
	}
	return filepath.Join(user, r.folder) + "/**"
}

// An oracleTable is [policy], a role, or a project's policy.
type oracleTable struct {
	preset, writes string
	rules          []oracleRule
}

func (o oracleTable) text(name, user string) string {
	text := "[" + name + "]\n"
	for key, value := range map[string]string{"preset": o.preset, "writes": o.writes} {
		if value != "" {
			text += fmt.Sprintf("%s = %q\n", key, value)
		}
	}
	for _, rule := range o.rules {
		argument := "paths"
		if rule.decision == "deny" { // a restriction holds for every path, whichever argument it names
			argument = "file"
		}
		text += fmt.Sprintf("[[%s.rules]]\ntool = %q\nwhere = { %s = %q }\ndecision = %q\n", name, rule.tool, argument, rule.pattern(user), rule.decision)
	}
	return text
}

func (o oracleTable) over(base oracleTable) oracleTable {
	return oracleTable{cmp.Or(o.preset, base.preset), cmp.Or(o.writes, base.writes), slices.Concat(base.rules, o.rules)}
}

// oracleDecisions are in order of strictness. "doubt" asks, and no grant covers it.
var oracleDecisions = []string{"", "allow", "confirm", "doubt", "deny"}

func strictest(a, b string) string {
	return oracleDecisions[max(slices.Index(oracleDecisions, a), slices.Index(oracleDecisions, b))]
}

func (o oracleTable) decide(tool probe, project string, paths []oraclePath) string {
	usual := map[string]string{"read-only writes": "deny", "read-only destructive": "deny", "trusted writes": "allow"}[o.preset+" "+tool.category]
	switch tool.category {
	case "reads":
		usual = "allow"
	case "writes":
		usual = cmp.Or(o.writes, usual)
	}
	ruled, atLeast := "", ""
	for _, rule := range o.rules {
		switch surely, maybe := rule.restricts(project, paths); {
		case rule.tool != "app__*" && rule.tool != tool.qualified():
		case rule.decision == "allow" && rule.allows(project, paths), rule.decision != "allow" && surely:
			ruled = strictest(ruled, rule.decision)
		case rule.decision != "allow" && maybe:
			atLeast = strictest(atLeast, strings.Replace(rule.decision, "deny", "doubt", 1))
		}
	}
	return strictest(cmp.Or(ruled, usual, "confirm"), atLeast)
}

// An oracleCaller is a client with what the door should have found out about it.
type oracleCaller struct {
	token, project string
	call           func(tool, arguments string) testkit.Answer
}

type oracleGrant struct {
	to   *oracleCaller
	span string
	// Its tool is "app__*" for the whole source, and its folder is empty if it is not narrowed.
	oracleRule
	everywhere bool
}

func (g oracleGrant) covers(caller *oracleCaller, tool probe, paths []oraclePath) bool {
	return g.to.token == caller.token && (g.everywhere || g.to.project == caller.project) && (g.span != "session" || g.to == caller) &&
		(g.tool == "app__*" || g.tool == tool.qualified()) && (g.folder == "" || g.allows(caller.project, paths))
}

func TestTheGateAgreesWithAnOracleOnWhoWhereAndWhat(t *testing.T) {
	t.Parallel()
	p, random := testkit.NewProduct(t), rand.New(rand.NewPCG(15, 15))
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	tools := []probe{probes[0], probes[2], probes[3]}
	newTable := func(presets ...string) oracleTable {
		table := oracleTable{preset: pick(presets...), writes: pick("", "", "allow", "confirm", "deny")}
		for range random.IntN(3) {
			table.rules = append(table.rules, oracleRule{
				pick("app__*", tools[random.IntN(3)].qualified()), pick("shop", "blog", "${project}"), pick("allow", "allow", "confirm", "deny"),
			})
		}
		return table
	}
	var listed []string
	for _, tool := range tools {
		listed = append(listed, fmt.Sprintf(`{"name":%q,"_meta":{"vantage/category":%q}}`, tool.name, tool.category))
	}
	fake := p.Fake("app", "-tools", p.WriteFile("tools.json", "["+strings.Join(listed, ",")+"]"))
	p.Configure("%s[roles.ci]\n", fake.Table)
	shop, blog := newRepository(p, "shop"), newRepository(p, "blog")
	if err := os.Symlink(blog, filepath.Join(shop, "link")); err != nil {
		t.Skip(err)
	}
	ofShop := oracleTable{rules: []oracleRule{{"app__put_gamma", "${project}", "allow"}, {"app__purge_delta", "blog", "deny"}}}
	p.WriteFile("shop/.vantage-mcp.toml", ofShop.text("policy", p.User))
	p.WriteFile("blog/.vantage-mcp.toml", "[policy]\npreset = 'trusted'\ndestructive = 'allow'\n") // which is never trusted
	workingIn(p, shop).AsOwner("trust")

	bot := (&webHub{Product: p, t: t, url: p.URL()}).as("bot", "ci")
	session := bot.session()
	callers := []*oracleCaller{{token: "bot", call: func(tool, arguments string) testkit.Answer { return bot.call(tool, arguments, session) }}}
	for _, project := range []string{"shop", "shop", "blog", ""} {
		client := inFolder(p, project).Connect()
		callers = append(callers, &oracleCaller{project: project, call: func(tool, arguments string) testkit.Answer {
			return testkit.Answer{Result: client.BeginCall(tool, arguments).Response().Get("result")}
		}})
	}

	var grants []oracleGrant
	seen, ran := map[string]int{}, 0
	for round := range 24 {
		owners, role := newTable("read-only", "standard", "standard", "trusted"), newTable("", "read-only", "standard")
		settings := owners.text("policy", p.User) + role.text("roles.ci", p.User)
		p.Configure("%s%s", settings, fake.Table)
		for step := range 25 {
			caller, tool := callers[random.IntN(len(callers))], tools[random.IntN(3)]
			var paths []oraclePath
			var texts []string
			for range 1 + random.IntN(4)/3 {
				path := oraclePaths[random.IntN(len(oraclePaths))]
				if paths, texts = append(paths, path), append(texts, p.User+"/"+path.text); path.leadsTo == "" {
					texts[len(texts)-1] = path.text
				}
			}
			want := owners.decide(tool, caller.project, paths)
			switch {
			case caller.project == "shop":
				want = ofShop.over(owners).decide(tool, "shop", paths)
			case caller.token != "" && role.preset != "":
				want = strictest(role.over(owners).decide(tool, "", paths), role.decide(tool, "", paths))
			case caller.token != "":
				want = role.over(owners).decide(tool, "", paths)
			}
			if want == "confirm" && slices.ContainsFunc(grants, func(grant oracleGrant) bool { return grant.covers(caller, tool, paths) }) {
				want = "granted"
			}
			seen[want]++
			answer := caller.call(tool.qualified(), testkit.JSON(map[string]any{"paths": texts, "n": 100*round + step}))
			if token := map[string]string{"confirm": "awaiting_approval", "doubt": "awaiting_approval", "deny": "denied_by_policy"}[want]; answer.Token() != token {
				t.Fatalf("%s on %q by %+v: want %s, got %s\nunder\n%s\nwith %+v", tool.name, texts, *caller, want, answer.Text(), settings, grants)
			}
			switch id := answer.Get("error.id").Str; {
			case answer.Token() == "":
				ran++
			case want == "confirm" && random.IntN(8) == 0:
				grant := oracleGrant{to: caller, span: pick("session", "always"), oracleRule: oracleRule{tool: pick(tool.qualified(), tool.qualified(), "app__*")}}
				grant.everywhere = grant.span == "always" && random.IntN(3) == 0
				flags := []string{"approve", id, "--for", grant.span, fmt.Sprint("--everywhere=", grant.everywhere), fmt.Sprint("--source=", grant.tool == "app__*")}
				if narrow := (oracleRule{folder: pick("shop", "blog", "${project}")}); narrow.allows(caller.project, paths) {
					grant.folder, flags = narrow.folder, append(flags, "--where", "paths="+narrow.pattern(p.User))
				}
				p.AsOwner(flags...)
				caller.call("read_result", fmt.Sprintf(`{"id":%q}`, id))
				grants, ran = append(grants, grant), ran+1
			case want != "deny":
				caller.call("cancel_call", fmt.Sprintf(`{"id":%q}`, id))
			}
		}
	}
	wantEqual(t, "calls that reached the server", len(fake.Received("method", "tools/call")), ran)
	wantEqual(t, "grants", gjson.Get(p.Run("approvals", "--json"), "grants.#").Int(), int64(len(grants)))
	for _, decision := range []string{"allow", "confirm", "doubt", "deny", "granted"} {
		wantEqual(t, fmt.Sprintf("%s came up ten times in %v", decision, seen), seen[decision] >= 10, true)
	}
}
