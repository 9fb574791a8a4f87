package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// as returns the hub as a new named token reaches it.
func (h *webHub) as(name, role string, flags ...string) *webHub {
	h.t.Helper()
	bot := *h
	bot.token = strings.TrimSuffix(h.AsOwner(append([]string{"token", "add", name, "--role", role}, flags...)...), "\n")
	return &bot
}

func (h *webHub) call(tool, arguments string, headers ...string) testkit.Answer {
	h.t.Helper()
	return httpAnswer(h.post(httpCall(tool, arguments), headers...))
}

func TestARoleDecidesForItsTokenOnEveryDoor(t *testing.T) {
	t.Parallel()
	const roles = `
[policy]
writes = "allow"
blocked = ["environment"]
[policy.tools]
"app__erase" = "allow"
"app__big" = "deny"
[roles.CI]
preset = "read-only"
sources = ["app"]
[roles.CI.tools]
"app__create_invoice_area0" = "allow"
"app__environment" = "allow"
[roles.helper]
destructive = "deny"
blocked = ["execute"]
`
	h := newWebHub(t, roles)
	bot, helper := h.as("nightly", "ci"), h.as("helper", "helper")
	bridged := h.bridged(h.url, bot.token).Connect()
	for tool, want := range map[string]string{
		"app__arguments": "", "app__create_invoice_area0": "", "app__write": "denied_by_policy", "app__erase": "denied_by_policy",
		"app__big": "denied_by_policy", "app__environment": "denied_by_policy", "vant_get_memory": "denied_by_policy", "vantage_snapshot": "denied_by_policy",
	} {
		wantEqual(t, tool+" by HTTP", bot.call(tool, `{"invoice_id":"1"}`).Token(), want)
		wantEqual(t, tool+" by a forwarder", bridged.Call(tool, `{"invoice_id":"1"}`).Token(), want)
	}
	wantText(t, bot.call("execute", `{"code":"await call_tool('app__write', {})"}`).Text(), "does not allow")
	wantNoText(t, bot.call("search_tools", `{"query":"store something memory","limit":100}`).Text(), "app__write", "vant_")
	wantEqual(t, "a role without a preset inherits", helper.call("app__write", "{}").Token(), "")
	wantEqual(t, "the owner's own token", h.call("app__erase", "{}").Token(), "")
	wantEqual(t, "a script that the role blocks", helper.call("execute", `{"code":"1"}`).Token(), "denied_by_policy")
	wantNoText(t, strings.Join(h.bridged(h.url, helper.token).Connect().ToolNames(), " "), "execute")
	wantText(t, strings.Join(bridged.ToolNames(), " "), "execute")
	for _, flag := range []string{"--only", "--require"} {
		refused := h.bridged(h.url, bot.token).Try(httpInitialize+"\n", "--stdio", flag, "memory")
		wantText(t, refused.Stdout+refused.Stderr, "no source named", "app")
		wantNoText(t, refused.Stdout+refused.Stderr, "scene")
	}

	h.set("")
	wantEqual(t, "a script once its role is gone", helper.call("execute", `{"code":"1"}`).Token(), "denied_by_policy")
	wantEqual(t, "once its role is gone", bot.call("app__arguments", "{}").Token(), "denied_by_policy")
	wantText(t, h.Run("token", "list"), "nightly", "can do nothing")
}

func TestAPrincipalSeesNothingOfAnothers(t *testing.T) {
	t.Parallel()
	h := newWebHub(t, "[limits]\nwait = '2s'\n[roles.bot]")
	one, two := h.as("one", "bot"), h.as("two", "bot")
	const same = "X-Agent-Id: worker"
	for _, holder := range []*webHub{h, one} {
		waiting := park(t, func() testkit.Answer { return holder.call("app__write", `{"private":"plan"}`, same) })
		var stored string
		testkit.Await(t, "a stored result", func() bool {
			stored = holder.call("app__big", `{"bytes":100000}`, same).Get("stored.id").Str
			return stored != ""
		})
		for _, id := range []string{waiting, stored} {
			wantEqual(t, "reading another's", two.call("read_result", `{"id":"`+id+`"}`, same).Token(), "invalid_arguments")
		}
		wantEqual(t, "another's session", two.post(httpCall("app__arguments", "{}"), holder.session()).Status, 404)
	}
	seenBy := func(client *webHub) int64 {
		return testkit.Fetch(t, "GET", h.url+"/approvals", "", "Authorization: Bearer "+client.token).JSON().Get("pending.#").Int()
	}
	wantEqual(t, "the waiting calls that each sees", [3]int64{seenBy(h), seenBy(one), seenBy(two)}, [3]int64{2, 1, 0})
}

func TestATokenEndsWhenRevokedOrExpired(t *testing.T) {
	t.Parallel()
	h := newWebHub(t, "[limits]\nwait = '50ms'\n[roles.bot]")
	bot, kept := h.as("bot", "bot"), h.as("kept", "bot", "--expires", "30d")
	park(t, func() testkit.Answer { return bot.call("app__write", "{}") })
	h.AsOwner("token", "revoke", "BOT")
	h.awaitNonePending()
	wantEqual(t, "a revoked token", bot.post(httpInitialize).Status, 401)

	brief := h.as("brief", "bot", "--expires", "1s")
	testkit.Await(t, "the token to expire", func() bool { return brief.post(httpInitialize).Status == 401 })
	h.Run("stop")
	bot.url = h.URL()
	kept.url = bot.url
	wantEqual(t, "after a restart", [2]int{bot.post(httpInitialize).Status, kept.post(httpInitialize).Status}, [2]int{401, 200})
	wantEqual(t, "the list", gjson.Get(h.Run("token", "list", "--json"), "tokens.#.name|@ugly").Raw, `["kept"]`)
	stored, _ := os.ReadFile(filepath.Join(h.Home, "tokens.json"))
	wantNoText(t, string(stored)+h.Run("log", "--json"), kept.token)

	for _, mistake := range [][2]string{
		{"token add kept --role bot", "already named"}, {"token add x --role boss", `no role "boss"`}, {"token add x", "needs a role"},
		{"token add a/b --role bot", "cannot be a name"}, {"token add x --role bot --expires soon", "30d"}, {"token revoke x", "token list"},
	} {
		wantText(t, h.Try(testkit.Passphrase+"\n", strings.Fields(mistake[0])...).Stderr, mistake[1])
	}
	wantEqual(t, "a token for a wrong passphrase", h.Try("guess\n", "token", "add", "x", "--role", "bot").Stdout, "")
}

func TestTokensAreMadeAndRevokedInTheConsole(t *testing.T) {
	t.Parallel()
	p, _, tab := consoleWithFake(t, "Permissions", "[roles.ci]\npreset = 'read-only'\nsources = ['app']")
	tab.Click(`input[aria-label="Name of a new token"]`, "")
	tab.Type("nightly")
	tab.Click("button", "Make token")
	awaitRow(tab, "nightly", "ci (read-only; app)")
	tab.AwaitText("not shown again")
	bot := &webHub{Product: p, t: t, url: p.URL(), token: tab.Eval(`document.querySelector('[data-key^="The new token"] code')?.innerText`).Str}
	wantEqual(t, "a write", bot.call("app__write", "{}").Token(), "denied_by_policy")
	keepScreenshot(t, tab, "tokens")
	tab.Click(inRow("nightly"), "Revoke")
	tab.Click("dialog button", "Revoke")
	testkit.Await(t, "the token to end", func() bool { return bot.post(httpInitialize).Status == 401 })
}
