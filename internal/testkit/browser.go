package testkit

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

// A Browser is headless Chromium with a scratch profile. It is driven through its DevTools pipe, so it
// opens no port, and it can reach no host but this machine.
type Browser struct {
	T  T
	in *os.File

	mu       sync.Mutex
	lastID   int
	waiting  map[int64]chan gjson.Result
	problems []string
}

// NewBrowser starts a browser. The test fails if a page throws, or breaks its content policy.
func (p *Product) NewBrowser() *Browser {
	t := p.T
	t.Helper()
	profile := filepath.Join(t.TempDir(), "profile")
	command := p.Command(Need(t, "chromium"), "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--remote-debugging-pipe",
		"--user-data-dir="+profile, "--password-store=basic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-breakpad", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--hide-scrollbars", "about:blank")
	commands, in, _ := os.Pipe()
	out, answers, _ := os.Pipe()
	command.ExtraFiles = []*os.File{commands, answers}
	if err := command.Start(); err != nil {
		t.Fatalf("%v", err)
	}
	commands.Close()
	answers.Close()
	b := &Browser{T: t, in: in, waiting: map[int64]chan gjson.Result{}}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		b.read(out)
	}()
	t.Cleanup(func() {
		in.Close()     // which ends it
		command.Wait() //nolint:errcheck // its work was checked
		<-ended
		Await(t, "the browser to let go of its profile", func() bool { return os.RemoveAll(profile) == nil })
		if len(b.problems) > 0 {
			t.Fatalf("the page had errors:\n%s", strings.Join(b.problems, "\n"))
		}
	})
	return b
}

func (b *Browser) read(out *os.File) {
	defer out.Close()
	for messages := bufio.NewReader(out); ; {
		text, err := messages.ReadString(0)
		if err != nil {
			return
		}
		message := gjson.Parse(text)
		b.mu.Lock()
		if answer := b.waiting[message.Get("id").Int()]; answer != nil {
			answer <- message
		} else if message.Get("method").Str == "Runtime.exceptionThrown" || message.Get("params.entry.source").Str == "security" {
			b.problems = append(b.problems, message.Get("params").Raw)
		}
		b.mu.Unlock()
	}
}

func (b *Browser) send(session, method, params string) gjson.Result {
	b.T.Helper()
	answer := make(chan gjson.Result, 1)
	b.mu.Lock()
	b.lastID++
	b.waiting[int64(b.lastID)] = answer
	fmt.Fprintf(b.in, `{"id":%d,"sessionId":%q,"method":%q,"params":%s}`+"\x00", b.lastID, session, method, params)
	b.mu.Unlock()
	select {
	case message := <-answer:
		return message.Get("result")
	case <-time.After(Patience):
		b.T.Fatalf("the browser did not answer %s", method)
		return gjson.Result{}
	}
}

// A Tab is one page of a browser.
type Tab struct {
	*Browser
	session string
}

// Open opens a new tab.
func (b *Browser) Open(url string) *Tab {
	b.T.Helper()
	target := b.send("", "Target.createTarget", `{"url":"about:blank"}`).Get("targetId").Raw
	tab := &Tab{b, b.send("", "Target.attachToTarget", `{"flatten":true,"targetId":`+target+"}").Get("sessionId").Str}
	tab.Send("Runtime.enable", "{}")
	tab.Send("Log.enable", "{}")
	tab.Resize(1200, 800)
	tab.Send("Page.navigate", `{"url":`+quote(url)+"}")
	return tab
}

func quote(text string) string { return string(gjson.AppendJSONString(nil, text)) }

// Send makes a DevTools request.
func (t *Tab) Send(method, params string) gjson.Result { return t.send(t.session, method, params) }

// Resize sets the size of the window.
func (t *Tab) Resize(width, height int) {
	t.Send("Emulation.setDeviceMetricsOverride", fmt.Sprintf(`{"width":%d,"height":%d,"deviceScaleFactor":1,"mobile":false}`, width, height))
}

// Eval returns the value of a JavaScript expression, or of its promise. It is empty if that throws.
func (t *Tab) Eval(expression string) gjson.Result {
	return t.Send("Runtime.evaluate", `{"awaitPromise":true,"returnByValue":true,"expression":`+quote(expression)+"}").Get("result.value")
}

// Await waits until a JavaScript expression is true, or any other value that is not false.
func (t *Tab) Await(expression string) (value gjson.Result) {
	t.T.Helper()
	for deadline := time.Now().Add(Patience); ; time.Sleep(10 * time.Millisecond) {
		if value = t.Eval(expression); value.Bool() || value.Type == gjson.JSON {
			return value
		}
		t.mu.Lock()
		problems := slices.Clone(t.problems)
		t.mu.Unlock()
		if time.Now().After(deadline) || len(problems) > 0 {
			t.T.Fatalf("gave up waiting for %s\n%s\nThe page shows:\n%.3000s", expression, problems, t.Text())
		}
	}
}

// Text is what the page shows.
func (t *Tab) Text() string { return t.Eval("document.body.innerText").Str }

// AwaitText waits until the page shows a text.
func (t *Tab) AwaitText(text string) {
	t.T.Helper()
	t.Await("document.body.innerText.includes(" + quote(text) + ")")
}

// Click waits for an element that matches the selector and shows the text, and clicks it with the mouse.
// If the page moves it meanwhile, the stray click is swallowed. Then, or if the page refuses the click as too early, another is made.
func (t *Tab) Click(selector, text string) {
	t.T.Helper()
	Await(t.T, "a click to reach "+selector+" "+text, func() bool {
		place := t.Await(fmt.Sprintf(`(() => {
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
		for _, kind := range []string{"mousePressed", "mouseReleased"} {
			t.Send("Input.dispatchMouseEvent", fmt.Sprintf(`{"type":%q,"button":"left","clickCount":1,"x":%s,"y":%s}`, kind, place.Get("x").Raw, place.Get("y").Raw))
		}
		// A page that the click has loaded anew has no guard.
		return t.Await(`(() => {
			const landed = window.clickGuard?.signal.aborted ?? true;
			window.clickGuard?.abort();
			return {landed};
		})()`).Get("landed").Bool()
	})
}

// Type presses a key for each character. A line break is Enter.
func (t *Tab) Type(text string) {
	for _, character := range text {
		key := fmt.Sprintf(`"key":%s,"text":%[1]s`, quote(string(character)))
		if character == '\n' {
			key = `"key":"Enter","text":"\r","windowsVirtualKeyCode":13`
		}
		t.Send("Input.dispatchKeyEvent", `{"type":"keyDown",`+key+"}")
	}
}

// SignIn gives the console the owner's passphrase.
func (t *Tab) SignIn() *Tab {
	t.T.Helper()
	t.Await(`document.activeElement.type === "password"`)
	t.Type(Passphrase + "\n")
	t.Await(`!!document.querySelector("nav")`)
	return t
}

// Screenshot returns the window as a PNG.
func (t *Tab) Screenshot() []byte {
	picture, _ := base64.StdEncoding.DecodeString(t.Send("Page.captureScreenshot", "{}").Get("data").Str)
	return picture
}
