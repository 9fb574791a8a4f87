package testkit

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"
)

// firefoxPreferences keep it from finding any host by name.
const firefoxPreferences = `user_pref("network.dns.disabled", true);
user_pref("network.proxy.type", 0);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
`

// firefox drives one tab over WebDriver BiDi, a request at a time.
type firefox struct {
	t        T
	socket   *websocket.Conn
	tab      string
	lastID   int64
	problems []string
}

// OpenInFirefox shows a page in headless Firefox with a scratch profile. The test fails if the page throws.
func (p *Product) OpenInFirefox(url string) *Page {
	t := p.T
	t.Helper()
	profile := t.TempDir()
	if err := os.WriteFile(filepath.Join(profile, "user.js"), []byte(firefoxPreferences), 0o600); err != nil {
		t.Fatalf("%v", err)
	}
	command := p.Command(Need(t, "firefox-esr"), "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0")
	if err := command.Start(); err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() {
		command.Process.Kill() //nolint:errcheck // it may have ended
		command.Wait()         //nolint:errcheck // it was killed
		Await(t, "Firefox to let go of its profile", func() bool { return os.RemoveAll(profile) == nil })
	})
	f := &firefox{t: t}
	Await(t, "Firefox to listen", func() bool {
		written, _ := os.ReadFile(filepath.Join(profile, "WebDriverBiDiServer.json"))
		if port := gjson.GetBytes(written, "ws_port"); port.Exists() {
			f.socket, _, _ = websocket.Dial(context.Background(), "ws://127.0.0.1:"+port.Raw+"/session", nil) //nolint:bodyclose // Dial closes it
		}
		return f.socket != nil
	})
	t.Cleanup(func() {
		f.socket.CloseNow() //nolint:errcheck // its work was checked
		if len(f.problems) > 0 {
			t.Fatalf("the page had errors:\n%s", strings.Join(f.problems, "\n"))
		}
	})
	f.socket.SetReadLimit(-1)
	f.send("session.new", `{"capabilities":{}}`)
	f.tab = f.send("browsingContext.create", `{"type":"tab"}`).Get("context").Raw
	f.send("session.subscribe", `{"events":["log.entryAdded"],"contexts":[`+f.tab+"]}")
	f.send("browsingContext.setViewport", `{"context":`+f.tab+`,"viewport":{"width":1200,"height":800}}`)
	f.send("browsingContext.navigate", `{"context":`+f.tab+`,"wait":"complete","url":`+quote(url)+"}")
	return &Page{f, t}
}

func (f *firefox) send(method, params string) gjson.Result {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	f.lastID++
	err := f.socket.Write(ctx, websocket.MessageText, fmt.Appendf(nil, `{"id":%d,"method":%q,"params":%s}`, f.lastID, method, params))
	for err == nil {
		var text []byte
		_, text, err = f.socket.Read(ctx)
		switch message := gjson.ParseBytes(text); {
		case message.Get("type").Str == "error":
			err = fmt.Errorf("it refused: %s", message.Get("message").Str)
		case message.Get("id").Int() == f.lastID:
			return message.Get("result")
		case message.Get("params.type").Str == "javascript" && message.Get("params.level").Str == "error":
			f.problems = append(f.problems, message.Get("params").Raw)
		}
	}
	f.t.Fatalf("Firefox, %s: %v", method, err)
	return gjson.Result{}
}

// Eval has the page write the value as JSON, which is simpler to read than the protocol's own form.
func (f *firefox) Eval(expression string) gjson.Result {
	target := `{"awaitPromise":true,"target":{"context":` + f.tab + "}"
	value := f.send("script.evaluate", target+`,"expression":`+quote("(async () => JSON.stringify(await ("+expression+")))()")+"}")
	return gjson.Parse(value.Get("result.value").Str)
}

// ClickAt leaves the count to Firefox, which tells a double click by its time and place.
func (f *firefox) ClickAt(x, y float64, _ int) {
	f.perform("pointer", fmt.Sprintf(`{"type":"pointerMove","x":%.0f,"y":%.0f},{"type":"pointerDown","button":0},{"type":"pointerUp","button":0}`, x, y))
}

func (f *firefox) Type(text string) {
	const enter = "\ue006"
	var actions []string
	for _, character := range strings.ReplaceAll(text, "\n", enter) {
		actions = append(actions, fmt.Sprintf(`{"type":"keyDown","value":%s},{"type":"keyUp","value":%[1]s}`, quote(string(character))))
	}
	f.perform("key", strings.Join(actions, ","))
}

func (f *firefox) perform(device, actions string) {
	f.send("input.performActions", fmt.Sprintf(`{"context":%s,"actions":[{"type":%q,"id":%[2]q,"actions":[%s]}]}`, f.tab, device, actions))
}

func (f *firefox) errors() []string { return f.problems }
