package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// stubbornScript goes on after a denial, and has calls of two tools waiting.
const stubbornScript = `import asyncio
await asyncio.gather(call_tool("app__erase", {}), *[call_tool("app__write", {"i": i}) for i in range(30)], return_exceptions=True)
await call_tool("app__echo", {"text": "went on"})`

func waitingCalls(p *testkit.Product) int64 {
	return gjson.Get(p.Run("approvals", "--json"), "pending.#").Int()
}

func TestTheApprovalFlow(t *testing.T) {
	for name, open := range map[string]func(*testkit.Product) *testkit.Page{
		"Chromium": func(p *testkit.Product) *testkit.Page { return p.NewBrowser().Open(p.URL()).Page },
		"Firefox":  func(p *testkit.Product) *testkit.Page { return p.OpenInFirefox(p.URL()) },
	} {
		t.Run(name, func(t *testing.T) {
			p, fake, client := withFake(t, "")
			p.RunWith(testkit.Passphrase+"\n", "passphrase")
			page := open(p)
			page.SignIn()
			ask := func(text string) *testkit.Pending {
				call := client.BeginCall("app__write", map[string]string{"text": text})
				page.AwaitText(text)
				return call
			}

			first, second, third := ask("by mouse"), ask("to be denied"), ask("by key")
			page.DoubleClick("button", "Approve once", `document.body.innerText.includes("You approved this call.")`)
			wantEqual(t, "the first call failed", first.Wait().IsError(), false)
			page.Type("jdnot today\n")
			wantText(t, second.Wait().Text(), "denied_by_owner", "not today")
			page.Await(`!document.activeElement.matches("input")`)
			page.Type("j")
			hesitate(page)
			page.Type("a")
			wantEqual(t, "the third call failed", third.Wait().IsError(), false)

			script := client.BeginCall("execute", map[string]string{"code": stubbornScript})
			page.AwaitText("and 29 more calls of it")
			page.Click("button", "Deny and stop the script")
			wantText(t, script.Wait().Text(), "denied_by_owner", "the owner denied this script")
			page.AwaitText("Nothing is waiting")
			wantNoText(t, fmt.Sprint(fake.Calls("echo")), "went on")
			wantEqual(t, "writes", len(fake.Calls("write")), 2)

			granted := ask("granted")
			page.Click("button", "stop asking")
			page.Click("button", "For an hour")
			wantEqual(t, "the granted call failed", granted.Wait().IsError(), false)
			client.Must("app__write", nil)
		})
	}
}

func TestADoubleClickIsOneAction(t *testing.T) {
	p, _, client := withFake(t, "[policy.tools]\n'app__a*' = 'allow'\n'app__b*' = 'allow'\n'app__c*' = 'allow'")
	tab := signedIn(p)
	sent := decisionsSent(tab.Page)
	for _, text := range []string{"first", "second", "long" + strings.Repeat("\nline", 200)} {
		client.BeginCall("app__write", map[string]string{"text": text})
		tab.AwaitText(text[:4])
	}
	const placeOfSecond = `[...document.querySelectorAll(".approval")].find((card) => card.innerText.includes("second")).offsetTop`
	before := tab.Eval(placeOfSecond).Raw
	tab.DoubleClick("button", "Deny", `document.title.startsWith("(2)")`)
	hesitate(tab.Page)
	hesitate(tab.Page)
	wantEqual(t, "where the next card is", tab.Eval(placeOfSecond).Raw, before)
	wantEqual(t, "decisions", sent(), 1)

	tab.Click("button", "Dismiss")
	tab.Click("button", "Deny")
	tab.Click("button", "Dismiss")
	tab.AwaitText("There is more of this call below")
	x, y := tab.Click("button", "stop asking")
	tab.AwaitText("For an hour")
	tab.ClickAt(x, y, 2)
	wantText(t, tab.Eval(fmt.Sprintf("document.elementFromPoint(%v, %v).innerText", x, y)).Str, "stop asking")
	wantEqual(t, "decisions", sent(), 2)

	tab.Type("2")
	tab.DoubleClick("button", "Remove", `!document.querySelector("main").innerText.includes("app__a*")`)
	hesitate(tab.Page)
	wantText(t, tab.Eval(`document.querySelector("main").innerText`).Str, "app__b*", "app__c*")
}

func TestAChangeOfThePageLeavesTheControlUnderThePointer(t *testing.T) {
	p, fake, _ := withFake(t, "[policy.tools]\n'app__z*' = 'confirm'")
	tab := signedIn(p)
	tab.Type("2")
	x, y := tab.Click(`[aria-label="app__z*"] button`, "Ask me")
	p.Configure("[policy.tools]\n'app__a*' = 'deny'\n'app__b*' = 'deny'\n'app__z*' = 'confirm'\n%s", fake.Table)
	tab.AwaitText("app__b*")
	wantEqual(t, "the rule under the pointer", tab.Eval(fmt.Sprintf(`document.elementFromPoint(%v, %v).closest(".choices").ariaLabel`, x, y)).Str, "app__z*")
	wantEqual(t, "the rule with the focus", tab.Eval(`document.activeElement.closest(".choices").ariaLabel`).Str, "app__z*")
}

func TestAClickOnACardThatBarelyShowsOnlyBringsItIntoView(t *testing.T) {
	p, _, client := withFake(t, "")
	tab := signedIn(p)
	sent := decisionsSent(tab.Page)
	for _, name := range []string{"first", "second"} {
		client.BeginCall("app__write", map[string]string{"text": name + strings.Repeat("\nline", 100)})
		tab.AwaitText(name)
	}
	const second = `document.querySelector(".approval:last-child")`
	tab.Eval(`scrollTo(0, ` + second + `.offsetTop - innerHeight + 90)`) // its buttons cover all that shows of it
	hesitate(tab.Page)
	place := tab.Eval(second + `.querySelector(".approve").getBoundingClientRect().toJSON()`)
	tab.ClickAt(place.Get("x").Num+10, place.Get("y").Num+10, 1)
	tab.AwaitText("That call was out of view")
	tab.Await(`Math.abs(` + second + `.getBoundingClientRect().top) < 1`)
	wantEqual(t, "decisions", sent(), 0)
}

func TestCardsFollowPolicyAndTools(t *testing.T) {
	tools := filepath.Join(t.TempDir(), "tools.json")
	describe := func(description string) { writeToolList(t, tools, description) }
	describe("Sends a letter.")
	p, fake, client := withFake(t, "", "-tools", tools)
	tab := signedIn(p)
	endsWith := func(change func(), token, told string) {
		t.Helper()
		call := client.BeginCall("app__send", nil)
		id := p.AwaitApproval().Get("id").Str
		tab.AwaitText("Approve once")
		change()
		tab.AwaitText(told)
		wantNoText(t, tab.Text(), "Approve once")
		wantEqual(t, "the agent's answer", call.Wait().Token(), token)
		late := p.Try(testkit.Passphrase, "approve", id)
		wantText(t, late.Stderr, told)
		wantEqual(t, "what approve prints", late.Stdout, "")
	}
	endsWith(func() {
		describe("Sends a letter, and a copy.")
		client.Must("app__announce", nil)
	}, "approval_expired", "The tool was changed or removed while this call waited")

	endsWith(func() {
		tab.AwaitText("+Sends a letter, and a copy.")
		other := tab.Open(p.URL() + "/#permissions")
		other.Click("button", "Mark as seen")
		other.Await(`!document.body.innerText.includes("Mark as seen")`)
		other.Send("Page.close", "{}")
		tab.Await(`!document.body.innerText.includes("This tool is not as it was")`)
		p.Configure("[policy]\npreset = 'read-only'\n%s", fake.Table)
	}, "denied_by_policy", "The policy now denies this call")
	wantEqual(t, "calls that ran", len(fake.Calls("send")), 0)
}

func TestACardThatFailsToLoadIsTriedAgain(t *testing.T) {
	p, _, client := withFake(t, "")
	tab := signedIn(p)
	tab.Send("Network.enable", "{}")
	tab.Send("Network.setBlockedURLs", `{"urls":["*/api/approvals/*"]}`)
	call := client.BeginCall("app__write", nil)
	tab.AwaitText("A call waits, but it could not be loaded")
	tab.Send("Network.setBlockedURLs", `{"urls":[]}`)
	tab.Click("button", "Approve once")
	wantEqual(t, "the call failed", call.Wait().IsError(), false)
}

func TestApproveFailsIfTheCallDoesNotStart(t *testing.T) {
	t.Parallel()
	p, fake, client := withFake(t, "")
	p.RunWith(testkit.Passphrase+"\n", "passphrase")
	call := client.BeginCall("app__write", nil)
	id := p.AwaitApproval().Get("id").Str
	for range 5 { // broken answers, after which the source is paused
		client.Fails("outcome_unknown", "app__reply", map[string]string{"line": `{"jsonrpc":"2.0","id":ID,"result":{"content":[}`})
	}
	wantText(t, p.Try(testkit.Passphrase, "approve", id).Stderr, "You approved this call, but it did not run", "paused")
	wantEqual(t, "the agent's answer", call.Wait().Token(), "source_unavailable")
	wantEqual(t, "writes", len(fake.Calls("write")), 0)
}

func TestAScriptIsRefusedWholeFromTheCommandLine(t *testing.T) {
	t.Parallel()
	p, fake, client := withFake(t, "")
	script := client.BeginCall("execute", map[string]string{"code": stubbornScript})
	testkit.Await(t, "calls of both tools", func() bool { return waitingCalls(p) == 2 })
	wantText(t, p.AsOwner("deny", p.AwaitApproval().Get("parent").Str, "--script", "--reason", "too many"), "stopped its script")
	wantText(t, script.Wait().Text(), "denied_by_owner", "too many")
	wantEqual(t, "waiting calls", waitingCalls(p), 0)
	wantNoText(t, fmt.Sprint(fake.Calls("echo"), fake.Calls("write"), fake.Calls("erase")), "went on", "write", "erase")

	client.BeginCall("app__write", nil)
	wantText(t, p.Try(testkit.Passphrase, "deny", p.AwaitApproval().Get("id").Str, "--script").Stderr, "not part of a script")
	wantEqual(t, "waiting calls", waitingCalls(p), 1)
}
