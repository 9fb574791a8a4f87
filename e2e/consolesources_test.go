package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestAFailedSourceSaysWhatToDo(t *testing.T) {
	p := testkit.NewProduct(t)
	folder, description, refusing := filepath.Join(p.User, "project"), filepath.Join(p.User, "shop.json"), vacantAddress(t)
	p.Configure("[servers.files]\ncommand = %q\nargs = [%q, %q]\n[servers.script]\ncommand = %[1]q\nargs = ['missing.js']\n"+
		"[servers.remote]\nurl = 'http://%[4]s/mcp'\n[apis.shop]\nspec = %[5]q\n",
		testkit.Node(t), testkit.ReferenceServer(t, "filesystem")[1], folder, refusing, description)
	tab := signedIn(p)
	tab.Click("nav a", "Sources")
	for name, facts := range map[string][]string{
		"script": {"Cannot find module", "Command", "missing.js", "Log", "script.log"},
		"remote": {"refused", "Address", refusing.String()},
		"files":  {folder},
		"shop":   {"shop.json"},
	} {
		awaitRow(tab, name, "Try again")
		trouble := tab.Await(fmt.Sprintf(`({text: document.querySelector("[data-key=%s] + .facts").innerText})`, name)).Get("text").Str
		wantText(t, trouble, append(facts, "Cause", "What to do")...)
	}
	keepScreenshot(t, tab, "failed-sources")

	tab.Click(inRow("script"), "Try again")
	tab.AwaitText("Trying script again")
	if err := os.Mkdir(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	api := `{"openapi":"3.0.0","info":{"title":"Shop","version":"1"},"servers":[{"url":"http://` + refusing.String() + `"}],"paths":{"/items":{"get":{"responses":{}}}}}`
	if err := home.WriteFile(description, []byte(api)); err != nil {
		t.Fatal(err)
	}
	// The hub also tries again by itself, so either button may be gone before it is pressed.
	for _, name := range []string{"files", "shop"} {
		wantEqual(t, "trying again", postFrom(tab, "retry", fmt.Sprintf("%q", name)), "ok")
		tab.Await(fmt.Sprintf(`/(Ready|Idle).*\s[1-9]\d* tool/s.test(document.querySelector("[data-key=%s]").innerText)`, name))
	}
}

func TestTheOwnerChoosesAmongOpenHosts(t *testing.T) {
	p := testkit.NewBlenderProduct(t)
	tab := signedIn(p)
	tab.Click("nav a", "Sources")
	tab.AwaitText("No 3D application is open")
	client := p.Connect()
	first := client.Must("vantage_start", nil).Get("host").Raw
	second := client.Must("vantage_start", `{"new":true}`).Get("host").Raw
	client.Must("vantage_save_scene_as", map[string]string{"path": filepath.Join(p.User, "garden.blend")})
	client.Close()
	p.Run("stop")

	tab = tab.Open(p.URL() + "/#sources").SignIn() // the new hub has another port
	tab.AwaitText("garden.blend")
	pictureOf := func(host string) {
		t.Helper()
		const taken = `document.querySelector(".scene time")?.dateTime`
		before := tab.Eval(taken).Str
		tab.Click(fmt.Sprintf(`[data-key$="process %s"] button`, host), "Take a picture")
		tab.Await(fmt.Sprintf(`(%s ?? "") !== %q && document.querySelector(".scene img").naturalWidth > 0`, taken, before))
	}
	pictureOf(first)
	keepScreenshot(t, tab, "hosts")
	p.Connect().Must("vantage_quit", `{"host":`+first+"}")
	tab.Await(fmt.Sprintf(`!document.body.innerText.includes("process %s")`, first))
	pictureOf(second)
}
