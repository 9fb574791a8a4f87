package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// decisionsSent counts in the page, where a request is known the moment that it is made.
func decisionsSent(page *testkit.Page) func() int64 {
	page.Eval(`{ const send = fetch; window.sent = 0; window.fetch = (url, options) => (sent += url.endsWith("decide"), send(url, options)) }`)
	return func() int64 { return page.Eval("sent").Int() }
}

// hesitate lets more time pass in the page than any for which it ignores a key or a click.
func hesitate(page *testkit.Page) { page.Eval("new Promise((resolve) => setTimeout(resolve, 1100))") }

// chosenCard is an expression for the text of the card that has the focus.
const chosenCard = `document.activeElement.closest(".approval")?.innerText`

func TestTypingOnAfterACallHasEndedDecidesNothing(t *testing.T) {
	p, fake, client := withFake(t, "")
	tab := signedIn(p)
	sent := decisionsSent(tab.Page)
	var calls []*testkit.Pending
	for _, name := range []string{"first", "second", "third"} {
		calls = append(calls, client.BeginCall("app__write", map[string]string{"text": name}))
		tab.AwaitText(name)
	}
	typeOn := func() {
		for _, text := range []string{"a", "a", "dull job\n"} {
			hesitate(tab.Page)
			tab.Type(text)
		}
	}

	hesitate(tab.Page)
	tab.Type("dthis is ")
	calls[0].Cancel()
	tab.AwaitText("The agent withdrew this call")
	typeOn()
	wantEqual(t, "the reason", tab.Eval("document.activeElement.value").Str, "this is aadull job")

	tab.Click(".code", "second")
	calls[1].Cancel()
	tab.Await(chosenCard + `.includes("The agent withdrew this call")`)
	typeOn()
	wantText(t, tab.Eval(chosenCard).Str, "second")

	tab.Click(".code", "third")
	hesitate(tab.Page)
	// These keys come from within the page, so that a busy machine cannot put a pause between them.
	tab.Eval(`for (const key of "absolutely not") document.activeElement.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}))`)
	hesitate(tab.Page)
	wantEqual(t, "decisions", sent(), 0)
	wantEqual(t, "writes", len(fake.Calls("write")), 0)
}

func TestAKeyApprovesOnlyTheCardThatTheOwnerChoseAndSees(t *testing.T) {
	p, fake, client := withFake(t, "")
	tab := signedIn(p)
	sent := decisionsSent(tab.Page)
	for _, name := range []string{"first", "second"} {
		client.BeginCall("app__write", map[string]string{"text": name + strings.Repeat("\nline", 100)})
		tab.AwaitText(name)
	}
	press := func(key string) {
		hesitate(tab.Page)
		tab.Type(key)
	}
	press("a")
	tab.AwaitText("Press A again")
	tab.Eval("scrollTo(0, document.body.scrollHeight)")
	press("a")
	tab.AwaitText("That call was out of view")
	wantEqual(t, "decisions", sent(), 0)

	tab.Type("j")
	press("a")
	testkit.Await(t, "the call", func() bool { return len(fake.Calls("write")) > 0 })
	wantText(t, fmt.Sprint(fake.Calls("write")), "second")
	press("a")
	hesitate(tab.Page)
	wantEqual(t, "decisions after one press too many", sent(), 1)
}

func TestGrantingAndRevokingByKeyboardInANarrowWindow(t *testing.T) {
	p, _, client := withFake(t, "")
	tab := signedIn(p)
	tab.Resize(340, 600)
	tabTo := func(label string) {
		t.Helper()
		for presses := 0; tab.Eval("document.activeElement.innerText").Str != label; presses++ {
			if presses > 100 {
				t.Fatalf("Tab does not reach %q", label)
			}
			tab.Send("Input.dispatchKeyEvent", `{"type":"keyDown","key":"Tab","windowsVirtualKeyCode":9}`)
		}
	}
	pending := p.Stdio().Greet("2025-11-25", strings.Repeat("W", 300)).BeginCall("app__write", map[string]any{strings.Repeat("name", 50): "true", "b": true, "c": "12"})
	tab.AwaitText("Approve once")
	wantText(t, tab.Text(), `"true"`, `"12"`)
	hesitate(tab.Page)
	tab.Type("g")
	tabTo("For an hour")
	wantEqual(t, "what sticks out of the card", tab.Eval(`[...document.querySelectorAll(".approval *")].filter((e) => e.getBoundingClientRect().right > 340).length`).Raw, "0")
	tab.Type("\n")
	wantEqual(t, "granted", pending.Wait().IsError(), false)
	client.Must("app__write", nil)

	tab.Type("2")
	tab.AwaitText("Revoke")
	for range 2 { // on the page, and then in the question
		tabTo("Revoke")
		tab.Type("\n")
	}
	tab.AwaitText("You have given no grants.")
	client.BeginCall("execute", `{"code":"import asyncio\nawait asyncio.gather(*[call_tool('app__write', {'i': i}) for i in range(3)])"}`)
	tab.Type("1")
	tab.AwaitText("and 2 more calls of it from this script")
	p.Run("stop")
	tab.AwaitText("The hub is not running")
	wantNoText(t, tab.Text(), "Approve once")
}
