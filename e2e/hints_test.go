package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// A changing is a product with a server, app, whose tool "act" a test redefines.
type changing struct {
	*testkit.Product
	t      *testing.T
	fake   testkit.Fake
	client *testkit.Client
	edits  int
}

const (
	hintsDestructive = `"annotations":{"destructiveHint":true}`
	hintsReadOnly    = `"annotations":{"readOnlyHint":true}`
)

// inEachScope runs a test with a process for each agent, and with one for all. The tool starts with the members.
func inEachScope(t *testing.T, policy, members string, test func(*testing.T, *changing)) {
	t.Parallel()
	for _, scope := range []string{"connection", "shared"} {
		t.Run(scope, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProduct(t)
			s := &changing{Product: p, t: t, fake: p.Fake("app", "-tools", p.WriteFile("tools.json", `[{"name":"act",`+members+"}]"))}
			s.fake.Table += fmt.Sprintf("scope = %q\n", scope)
			p.Configure("[limits]\nwait = '1s'\n[policy]\n%s\n%s", policy, s.fake.Table)
			s.client = p.Connect("--require", "app")
			s.client.Must("app__echo", `{"text":"up"}`)
			test(t, s)
		})
	}
}

// redefine returns once the agent's server has listed the tool with these members. Without any, the tool is gone.
func (s *changing) redefine(members string) {
	s.t.Helper()
	s.edits++
	marker := fmt.Sprint("edit", s.edits)
	if members != "" {
		members = `,{"name":"act",` + members + "}"
	}
	s.WriteFile("tools.json", `[{"name":"`+marker+`",`+hintsReadOnly+"}"+members+"]")
	s.client.Must("app__announce", nil)
	testkit.Await(s.t, "the new list", func() bool {
		return s.client.Must("describe_tools", `{"names":["`+marker+`"]}`).Get("tools.#").Int() == 1
	})
}

// outcome calls the tool, and returns "ran", the category in which the owner is asked, or the token of its failure.
func (s *changing) outcome() string {
	s.t.Helper()
	s.edits++
	answer := s.client.Call("app__act", map[string]int{"n": s.edits})
	for answer.Token() == "still_running" {
		answer = s.client.Call("app__act", map[string]int{"n": s.edits})
	}
	switch {
	case answer.Token() == "awaiting_approval":
		return gjson.Get(s.Run("approvals", "--json"), fmt.Sprintf("pending.#(arguments.n==%d).category", s.edits)).Str
	case answer.IsError():
		return answer.Token()
	}
	return "ran"
}

func (s *changing) grant() {
	s.t.Helper()
	s.outcome()
	s.AsOwner("approve", gjson.Get(s.Run("approvals", "--json"), fmt.Sprintf("pending.#(arguments.n==%d).id", s.edits)).Str, "--for", "always")
	wantEqual(s.t, "with a grant", s.outcome(), "ran")
}

func TestHintsAreReadAsTheSpecificationSays(t *testing.T) {
	t.Parallel()
	cases := [][2]string{
		{`"annotations":{"readOnlyHint":false}`, "destructive"},
		{`"annotations":{"openWorldHint":false}`, "destructive"},
		{`"annotations":{"readOnlyHint":"true","destructiveHint":"false"}`, "destructive"},
		{`"annotations":{"readOnlyHint":false,"destructiveHint":null}`, "destructive"},
		{`"annotations":{"readOnlyHint":false,"destructiveHint":false}`, "writes"},
		{`"annotations":{"title":"No hints"}`, "writes"},
		{`"description":"No annotations"`, "writes"},
		{hintsReadOnly + `,"_meta":{"ui":{"visibility":["app","model"]}}`, "reads"},
		{hintsReadOnly + `,"_meta":{"ui":{"resourceUri":"ui://view"}}`, "reads"},
		{hintsReadOnly + `,"_meta":{"ui":{"visibility":["app"]}}`, ""},
		{hintsReadOnly + `,"_meta":{"openai/visibility":"private"}`, ""},
	}
	var tools []string
	for i, c := range cases {
		tools = append(tools, fmt.Sprintf(`{"name":"tool%c",%s}`, 'a'+i, c[0]))
	}
	p := testkit.NewProduct(t)
	p.Configure("%s", p.Fake("app", "-tools", p.WriteFile("tools.json", "["+strings.Join(tools, ",")+"]")).Table)
	client := p.Connect("--surface", "direct", "--require", "app")
	for i, c := range cases {
		name := fmt.Sprintf("app__tool%c", 'a'+i)
		wantEqual(t, c[0], client.Must("describe_tools", `{"names":["`+name+`"]}`).Get("tools.0.category").Str, c[1])
		if c[1] == "" {
			client.Fails("unknown_tool", name, nil)
			wantNoText(t, client.Request("tools/list", nil).Raw+client.Must("search_tools", `{"limit":100}`).Text(), name)
		}
	}
}

func TestHintsThatLoosenWaitForTheOwner(t *testing.T) {
	inEachScope(t, "preset = 'trusted'", hintsDestructive, func(t *testing.T, s *changing) {
		s.redefine(hintsReadOnly)
		wantEqual(t, "at once", s.outcome(), "destructive")
		wantText(t, s.client.Must("vantage_status", nil).Text(), "counts as destructive", "vantage-mcp changes")
		s.redefine("")
		s.redefine(`"_meta":{"vantage/category":"navigation"}`)
		wantEqual(t, "after it was gone for a while", s.outcome(), "destructive")
		s.redefine(hintsReadOnly)
		s.Run("stop")
		s.client.Must("app__echo", `{"text":"up"}`)
		wantEqual(t, "in the next hub", s.outcome(), "destructive")

		wantText(t, s.Run("changes"), "app__act", "-act (destructive)", "+act (reads)", "until you mark it as seen")
		wantText(t, s.Try("a guess\n", "changes", "--seen").Stderr, "passphrase")
		wantEqual(t, "without the passphrase", s.outcome(), "destructive")
		s.AsOwner("changes", "app", "--seen")
		wantEqual(t, "once it is seen", s.outcome(), "ran")
		s.Run("stop")
		s.client.Must("app__echo", `{"text":"up"}`)
		wantEqual(t, "in the hub after that", s.outcome(), "ran")

		s.redefine(hintsDestructive)
		s.redefine(hintsReadOnly)
		wantEqual(t, "after it was stricter for a while", s.outcome(), "destructive")
		s.Configure("%scategories = { act = 'reads' }\n", s.fake.Table)
		wantEqual(t, "in the owner's own category", s.outcome(), "ran")
	})
}

func TestAToolCannotLeaveADeniedCategoryForAHigherOne(t *testing.T) {
	inEachScope(t, "money = 'deny'\nai_metered = 'allow'", `"_meta":{"vantage/category":"money"}`, func(t *testing.T, s *changing) {
		s.redefine(`"_meta":{"vantage/category":"ai_metered"}`)
		wantEqual(t, "the call", s.outcome(), "denied_by_policy")
	})
}

func TestAChangeThatAnEarlierReleaseLeftUnseenIsHeld(t *testing.T) {
	inEachScope(t, "", hintsReadOnly, func(t *testing.T, s *changing) {
		s.Run("stop")
		known, _ := json.Marshal(map[string]any{"version": 1, "tools": map[string]string{"act": "act (destructive)\n\n{\"type\":\"object\"}"}})
		s.WriteFile(".vantage-mcp/definitions/app.json", string(known))
		wantText(t, s.Run("changes"), "-act (destructive)")
		wantEqual(t, "the call", s.outcome(), "destructive")
	})
}

func TestALapsedGrantStaysLapsed(t *testing.T) {
	const granted = `"description":"Send a draft."`
	inEachScope(t, "", granted, func(t *testing.T, s *changing) {
		s.grant()
		s.redefine(`"description":"Send everything."`)
		s.redefine(granted)
		wantEqual(t, "with the old definition back", s.outcome(), "writes")
		s.Run("stop")
		wantEqual(t, "in the next hub", s.outcome(), "writes")
		wantText(t, s.Run("approvals"), "lapsed for act")

		s.grant()
		wantNoText(t, s.Run("approvals"), "lapsed")
		s.Configure("[limits]\nwait = '1s'\n%senv = { OTHER = '1' }\n", s.fake.Table)
		s.Configure("%s[limits]\nwait = '1s'\n", s.fake.Table)
		s.Run("config", "accept")
		wantEqual(t, "with the old command back", s.outcome(), "writes")
	})
}

func TestPlaywrightSavesNoFileUnderReadOnly(t *testing.T) {
	t.Parallel()
	server := testkit.Need(t, "stateful/node_modules/@playwright/mcp/cli.js")
	p := testkit.NewProduct(t)
	table := fmt.Sprintf("[servers.web]\ncommand = %q\nargs = [%q, '--headless', '--isolated', '--no-sandbox', '--executable-path', %q, '--caps', 'pdf,storage']\n",
		testkit.Node(t), server, testkit.Need(t, "chromium"))
	p.Configure("[policy]\npreset = 'read-only'\n%s", table)
	source := p.WriteFile("src/m.py", "the owner's code")
	c := p.Connect("--require", "web")
	for _, tool := range []string{"snapshot", "take_screenshot", "console_messages", "network_requests", "pdf_save", "storage_state"} {
		arguments := map[string]any{"filename": "src/m.py"}
		// Playwright marks as required some arguments that have a default.
		schema := c.Must("describe_tools", `{"names":["web__browser_`+tool+`"]}`).Get("tools.0.inputSchema")
		for _, name := range schema.Get("required").Array() {
			arguments[name.Str] = schema.Get("properties." + name.Str + ".default").Value()
		}
		wantText(t, c.Fails("denied_by_policy", "web__browser_"+tool, arguments).Raw, "category writes")
	}
	c.Must("web__browser_snapshot", nil)
	c.Must("web__browser_cookie_list", `{"path":"/"}`)
	kept, _ := os.ReadFile(source)
	wantEqual(t, "the file", string(kept), "the owner's code")

	p.Configure("%s", table)
	call := c.BeginCall("web__browser_snapshot", `{"filename":"page.yml"}`)
	approval := p.AwaitApproval()
	wantEqual(t, "the category", approval.Get("category").Str, "writes")
	p.AsOwner("approve", approval.Get("id").Str)
	wantText(t, call.Wait().Text(), "page.yml")
	if _, err := os.Stat(filepath.Join(p.User, "page.yml")); err != nil {
		t.Error(err)
	}
}
