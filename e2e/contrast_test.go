package e2e

import (
	_ "embed"
	"path/filepath"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

//go:embed testdata/contrast.js
var faintTexts string

// wantContrast checks every text that the page shows now, in both themes.
func wantContrast(t *testing.T, tab *testkit.Tab, what string) {
	t.Helper()
	for _, theme := range []string{"dark", "light"} {
		tab.Eval(`document.documentElement.dataset.theme = "` + theme + `"`)
		wantEqual(t, "faint texts of "+what+", "+theme, tab.Eval(faintTexts).Raw, "[]")
		keepScreenshot(t, tab, "contrast-"+what+"-"+theme)
	}
	tab.Eval(`document.documentElement.dataset.theme = "system"`)
}

// TestRareStatesHaveContrast shows what TestEveryPageFitsItsWindow, which checks each page's contrast too, does not.
func TestRareStatesHaveContrast(t *testing.T) {
	p, tools := testkit.NewProduct(t), filepath.Join(t.TempDir(), "tools.json")
	writeToolList(t, tools, "Sends a letter.")
	p.Configure("[policy.tools]\n'app__z*' = 'confirm'\n%s", p.Fake("app", "-tools", tools).Table)
	client := p.Connect()
	client.Must("app__echo", `{"text":"up"}`)
	p.RunWith(testkit.Passphrase+"\n", "passphrase")
	tab := p.NewBrowser().Open(p.URL())
	tab.Await(`document.activeElement.type === "password"`)
	tab.Type("a wrong one\n")
	tab.AwaitText("wrong passphrase")
	wantContrast(t, tab, "sign-in")
	tab.SignIn()

	writeToolList(t, tools, "Sends a letter, and a copy.")
	client.Must("app__announce", nil)
	tab.Await(`document.querySelector("nav [href='#permissions'] .count").innerText === "1"`)
	withdrawn := client.BeginCall("app__write", `{"text":"a\u200bb","count":12}`)
	tab.Click("input.reason", "")
	tab.Type("not this o")
	client.BeginCall("execute", map[string]string{"code": "# one letter\nawait call_tool('app__send', {})"})
	tab.AwaitText("+Sends a letter, and a copy.")
	withdrawn.Cancel()
	tab.AwaitText("The agent withdrew this call")
	wantContrast(t, tab, "cards")
	tab.Click("button", "stop asking")
	tab.Resize(380, 700)
	wantContrast(t, tab, "grants")
	tab.Resize(1200, 800)

	tab.Click("nav a", "Permissions")
	tab.Click("button", "Remove")
	tab.Await(`!!document.querySelector(".offer, dialog")`)
	wantContrast(t, tab, "removal")
	tab.Eval(`document.querySelector("dialog")?.close()`)
	tab.Click(".presets button", "Trusted")
	tab.Await(`!!document.querySelector("dialog")`)
	p.Run("stop")
	tab.AwaitText("The hub is not running")
	wantContrast(t, tab, "question")
	tab.Click("dialog button", "Switch to Trusted")
	tab.Await(`document.querySelector(".toast.failed").innerText.includes("The hub is not running")`)
	wantContrast(t, tab, "hub-stopped")
}
