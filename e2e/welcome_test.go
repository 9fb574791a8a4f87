package e2e

import (
	"path/filepath"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// The gate keeps agents' file tools out of the home alone.
func TestNoFirstTimeLinkIsPutOutsideTheHome(t *testing.T) {
	p := testkit.NewProduct(t)
	noted := fakeDesktop(t, p)
	p.WriteFile("snap/file", "")
	p.Configure("[limits]\nwait = '100ms'\n%s", p.Fake("app").Table)
	client := p.Stdio().Greet("2025-11-25", "agent")
	testkit.Await(t, "the server", func() bool { return !client.Call("app__echo", `{"text":"up"}`).IsError() })
	park(t, func() testkit.Answer { return client.Call("app__write", nil) })
	testkit.Await(t, "the browser", func() bool { return len(noted("xdg-open")) > 0 })
	wantEqual(t, "the opener's arguments", noted("xdg-open")[0], p.URL()+"/\n")
	wantText(t, p.Try("", "console").Stderr, "vantage-mcp passphrase")
	wantAbsent(t, filepath.Join(p.User, "vantage-mcp-welcome.html"))
}

func TestTheFirstTimeFormOutlastsAReloadAndAStoppedHub(t *testing.T) {
	p := testkit.NewProduct(t)
	fakeDesktop(t, p)
	p.Configure("port = %d", vacantAddress(t).Port)
	p.Run("console")
	tab := p.NewBrowser().Open("file://" + filepath.Join(p.Home, "welcome.html"))
	tab.AwaitText("Welcome to Vantage")
	tab.Eval("window.isOld = true; location.reload()")
	tab.Await(`!window.isOld && document.activeElement.type === "password"`)
	wantText(t, tab.Text(), "Welcome to Vantage")

	p.Run("stop")
	tab.Type(testkit.Passphrase)
	tab.Click("label", "Once more")
	tab.Type(testkit.Passphrase + "\n")
	tab.AwaitText("The hub is not running")
	p.Run("console", "--no-browser")
	tab.Click("button", "Set passphrase")
	tab.AwaitText("Nothing is waiting")
	wantEqual(t, "what the tab still stores", tab.Eval("sessionStorage.length").Raw, "0")
}
