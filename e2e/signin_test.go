package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestOnlyTheOwnerReachesTheConsolesRoutes(t *testing.T) {
	p, fake, client := withFake(t, "")
	url := p.URL()
	for _, form := range []string{`{}`, `{"passphrase":"chosen by an agent"}`, `{"invitation":"guessed","passphrase":"chosen by an agent"}`} {
		wantEqual(t, "signing in with "+form, testkit.Fetch(t, "POST", url+"/api/sign-in", form).Status, 403)
	}
	wantAbsent(t, filepath.Join(p.Home, "passphrase.json"))

	session := p.ConsoleSession()
	cookie, key := session[0], session[1]
	client.BeginCall("app__write", nil)
	approve := `{"approve":true,"id":` + p.AwaitApproval().Get("id").Raw + "}"

	// The routes are read from the source, so that a new one is covered too.
	source, _ := os.ReadFile(filepath.Join(testkit.Root(), "internal", "door", "console", "routes.go"))
	source = regexp.MustCompile(`(?s)if c.Team != nil \{.*?return mux`).ReplaceAll(source, nil) // a team's own routes have a test of their own
	routes := regexp.MustCompile(`"(GET|POST) (/api/\S+)":`).FindAllStringSubmatch(string(source), -1)
	wantEqual(t, "routes found", len(routes) >= 20, true)
	token := p.Token()
	for _, route := range routes {
		for _, headers := range [][]string{nil, {cookie}, {key}, {"Authorization: Bearer " + token}, {cookie, "X-Console-Key: " + token}} {
			wantEqual(t, route[0]+strings.Join(headers, " "), testkit.Fetch(t, route[1], url+route[2], approve, headers...).Status, 401)
		}
	}
	for _, foreign := range []string{"Origin: http://127.0.0.1:9", "Host: rebound.invalid"} {
		wantEqual(t, foreign, testkit.Fetch(t, "POST", url+"/api/decide", approve, cookie, key, foreign).Status, 403)
	}
	wantEqual(t, "a session as a token", testkit.Fetch(t, "GET", url+"/approvals", "", session...).Status, 401)
	wantEqual(t, "calls that ran", len(fake.Calls("write")), 0)
	for _, setting := range []string{
		`{"path":["servers","app","command"],"value":"sh"}`, `{"path":["approvals","notify_command"],"value":["sh"]}`,
		`{"path":["policy","preset"],"value":"anything"}`, `{"path":["policy","other"],"value":1}`, `{"path":[]}`, `[`,
	} {
		wantEqual(t, setting, testkit.Fetch(t, "POST", url+"/api/configure", setting, session...).Status, 400)
	}
	wantEqual(t, "the owner", testkit.Fetch(t, "POST", url+"/api/decide", approve, session...).Status, 200)

	page := testkit.Fetch(t, "GET", url, "")
	wantText(t, page.Header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
	wantEqual(t, "an OAuth look-up", testkit.Fetch(t, "GET", url+"/.well-known/oauth-protected-resource", "").Status, 404)
	stored, _ := os.ReadFile(filepath.Join(p.Home, "sessions.json"))
	wantNoText(t, string(stored), key[len(key)-20:], cookie[len(cookie)-20:])

	p.Run("stop")
	url = p.URL()
	wantEqual(t, "after a restart", testkit.Fetch(t, "GET", url+"/api/state", "", session...).Status, 200)
	p.RunWith(testkit.Passphrase+"\nanother passphrase\n", "passphrase")
	wantEqual(t, "after a new passphrase", testkit.Fetch(t, "GET", url+"/api/state", "", session...).Status, 401)
}

func TestSignInAttemptsAreLimited(t *testing.T) {
	p := testkit.NewProduct(t)
	p.ConsoleSession()
	url := p.URL()
	for attempts := 0; !strings.Contains(testkit.Fetch(t, "POST", url+"/api/sign-in", `{"passphrase":"a guess"}`).Body, "too many"); attempts++ {
		if attempts > 8 {
			t.Fatal("guessing is not limited")
		}
	}
}

func TestEachWaitingCallIsAnnounced(t *testing.T) {
	p := racing(t)
	noted := fakeDesktop(t, p)
	told := filepath.Join(p.User, "told")
	p.Configure("[limits]\nwait = '100ms'\n[approvals]\nnotify_command = ['sh', '-c', '(printenv VANTAGE_APPROVAL; cat) >> \"$0\"', %q]\n%s", told, p.Fake("app").Table)
	client := p.Stdio().Greet("2025-11-25", "<b>$(touch x)\u202e\n")
	url := p.URL()
	testkit.Await(t, "the server", func() bool { return !client.Call("app__echo", `{"text":"up"}`).IsError() })
	for i, text := range []string{"one secret", "another secret"} {
		var waiting testkit.Answer
		id := park(t, func() testkit.Answer {
			waiting = client.Call("app__write", map[string]string{"text": text})
			return waiting
		})
		wantText(t, waiting.Get("error.next").Str, url)
		testkit.Await(t, "its notification", func() bool { return len(noted("notify-send")) == i+1 })
		testkit.Await(t, "the notify command", func() bool {
			lines, _ := os.ReadFile(told)
			return strings.Contains(string(lines), id+"\n"+`<b>$(touch x)\u{202e}\n wants to run app__write (writes)`)
		})
	}
	testkit.Await(t, "the browser", func() bool { return len(noted("xdg-open")) > 0 })
	wantText(t, noted("notify-send")[0], `&lt;b&gt;$(touch x)\\u{202e}\\n wants`)
	wantNoText(t, strings.Join(noted("notify-send"), ""), "secret")
	wantEqual(t, "tabs opened", len(noted("xdg-open")), 1)
}

func TestTheFirstTimeLinkIsInNoProgramsArguments(t *testing.T) {
	p := testkit.NewProduct(t)
	noted := fakeDesktop(t, p)
	wantEqual(t, "what console prints", p.Run("console"), p.URL()+"\n")
	testkit.Await(t, "the browser", func() bool { return len(noted("xdg-open")) > 0 })
	page := filepath.Join(p.Home, "welcome.html")
	wantEqual(t, "the opener's arguments", noted("xdg-open")[0], page+"\n")
	form := `{"invitation":"` + invitationIn(t, page) + `","passphrase":"somebody else's"}`

	p.RunWith(testkit.Passphrase+"\n", "passphrase")
	wantAbsent(t, page)
	os.Remove(filepath.Join(p.Home, "passphrase.json"))
	wantEqual(t, "the link, after a passphrase was lost", testkit.Fetch(t, "POST", p.URL()+"/api/sign-in", form).Status, 403)
}

func TestConsoleWithoutADesktop(t *testing.T) {
	outcome := testkit.NewProduct(t).Try("", "console")
	wantText(t, outcome.Stdout, "http://127.0.0.1:")
	wantText(t, outcome.Stderr, "no desktop", "vantage-mcp passphrase")
	wantNoText(t, outcome.Stdout+outcome.Stderr, "setup")
}
