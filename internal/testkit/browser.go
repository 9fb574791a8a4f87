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

// AcceptAnyCertificate lets the browser open the address of a test's own TLS server.
func (b *Browser) AcceptAnyCertificate() {
	b.send("", "Security.setIgnoreCertificateErrors", `{"ignore":true}`)
}

// A Tab is one page of a browser.
type Tab struct {
	*Browser
	*Page
	session string
}

// Open opens a new tab.
func (b *Browser) Open(url string) *Tab {
	b.T.Helper()
	target := b.send("", "Target.createTarget", `{"url":"about:blank"}`).Get("targetId").Raw
	tab := &Tab{Browser: b, session: b.send("", "Target.attachToTarget", `{"flatten":true,"targetId":`+target+"}").Get("sessionId").Str}
	tab.Page = &Page{tab, b.T}
	tab.Send("Runtime.enable", "{}")
	tab.Send("Log.enable", "{}")
	tab.Resize(1200, 800)
	tab.Send("Page.navigate", `{"url":`+quote(url)+"}")
	return tab
}

// Send makes a DevTools request.
func (t *Tab) Send(method, params string) gjson.Result { return t.send(t.session, method, params) }

// Resize sets the size of the window.
func (t *Tab) Resize(width, height int) {
	t.Send("Emulation.setDeviceMetricsOverride", fmt.Sprintf(`{"width":%d,"height":%d,"deviceScaleFactor":1,"mobile":false}`, width, height))
}

// Eval implements driver.
func (t *Tab) Eval(expression string) gjson.Result {
	return t.Send("Runtime.evaluate", `{"awaitPromise":true,"returnByValue":true,"expression":`+quote(expression)+"}").Get("result.value")
}

// ClickAt implements driver.
func (t *Tab) ClickAt(x, y float64, count int) {
	t.Send("Input.dispatchMouseEvent", fmt.Sprintf(`{"type":"mouseMoved","x":%v,"y":%v}`, x, y))
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		t.Send("Input.dispatchMouseEvent", fmt.Sprintf(`{"type":%q,"button":"left","clickCount":%d,"x":%v,"y":%v}`, kind, count, x, y))
	}
}

// Type implements driver.
func (t *Tab) Type(text string) {
	for _, character := range text {
		key := fmt.Sprintf(`"key":%s,"text":%[1]s`, quote(string(character)))
		if character == '\n' {
			key = `"key":"Enter","text":"\r","windowsVirtualKeyCode":13`
		}
		t.Send("Input.dispatchKeyEvent", `{"type":"keyDown",`+key+"}")
	}
}

func (t *Tab) errors() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.problems)
}

// SignIn is [Page.SignIn], and returns the tab.
func (t *Tab) SignIn() *Tab {
	t.T.Helper()
	t.Page.SignIn()
	return t
}

// Screenshot returns the window as a PNG.
func (t *Tab) Screenshot() []byte {
	picture, _ := base64.StdEncoding.DecodeString(t.Send("Page.captureScreenshot", "{}").Get("data").Str)
	return picture
}
