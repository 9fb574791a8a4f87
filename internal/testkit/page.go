package testkit

import (
	"fmt"
	"time"

	"github.com/tidwall/gjson"
)

// A Page is what a test does to a web page in any browser.
type Page struct {
	driver
	t T
}

// A driver is what each browser's own protocol provides.
type driver interface {
	// Eval returns the value of a JavaScript expression, or of its promise. It is empty if that throws.
	Eval(expression string) gjson.Result
	// ClickAt presses and releases the mouse button. A count of 2 makes it the second click of a double click.
	ClickAt(x, y float64, count int)
	// Type presses a key for each character. A line break is Enter.
	Type(text string)
	// errors lists what the page has thrown.
	errors() []string
}

func quote(text string) string { return string(gjson.AppendJSONString(nil, text)) }

// Await waits until a JavaScript expression is true, or any other value that is not false.
func (p *Page) Await(expression string) (value gjson.Result) {
	p.t.Helper()
	for deadline := time.Now().Add(Patience); ; time.Sleep(10 * time.Millisecond) {
		if value = p.Eval(expression); value.Bool() || value.Type == gjson.JSON {
			return value
		}
		if problems := p.errors(); time.Now().After(deadline) || len(problems) > 0 {
			p.t.Fatalf("gave up waiting for %s\n%s\nThe page shows:\n%.3000s", expression, problems, p.Text())
		}
	}
}

// Text is what the page shows.
func (p *Page) Text() string { return p.Eval("document.body.innerText").Str }

// AwaitText waits until the page shows a text.
func (p *Page) AwaitText(text string) {
	p.t.Helper()
	p.Await("document.body.innerText.includes(" + quote(text) + ")")
}

// Click waits for an element that matches the selector and shows the text, clicks it with the mouse, and returns where.
// If the page moves it meanwhile, the stray click is swallowed. Then, or if the page refuses the click as too early, another is made.
func (p *Page) Click(selector, text string) (x, y float64) {
	p.t.Helper()
	Await(p.t, "a click to reach "+selector+" "+text, func() bool {
		place := p.Await(fmt.Sprintf(`(() => {
			const element = [...document.querySelectorAll(%s)].find((e) => e.checkVisibility() && e.innerText.includes(%s));
			element.scrollIntoView({block: "center"});
			const box = element.getBoundingClientRect(), x = box.x + box.width / 2, y = box.y + box.height / 2;
			if (!element.contains(document.elementFromPoint(x, y))) return false;
			window.clickGuard = new AbortController();
			addEventListener("click", (event) => {
				if (element.contains(event.target)) return clickGuard.abort();
				event.preventDefault();
				event.stopPropagation();
			}, {capture: true, signal: clickGuard.signal});
			return {x, y};
		})()`, quote(selector), quote(text)))
		x, y = place.Get("x").Num, place.Get("y").Num
		p.ClickAt(x, y, 1)
		// A page that the click has loaded anew has no guard.
		return p.Await(`(() => {
			const landed = window.clickGuard?.signal.aborted ?? true;
			window.clickGuard?.abort();
			return {landed};
		})()`).Get("landed").Bool()
	})
	return x, y
}

// DoubleClick is Click, followed by a second click in the same place once settled is true, whatever is there by then.
func (p *Page) DoubleClick(selector, text, settled string) {
	p.t.Helper()
	x, y := p.Click(selector, text)
	p.Await(settled)
	p.ClickAt(x, y, 2)
}

// SignIn gives the console the owner's passphrase.
func (p *Page) SignIn() {
	p.t.Helper()
	p.Await(`document.activeElement.type === "password"`)
	p.Type(Passphrase + "\n")
	p.Await(`!!document.querySelector("nav")`)
}
