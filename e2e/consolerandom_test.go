package e2e

import (
	_ "embed"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

var consoleSeed = flag.Uint64("console-seed", 1, "the seed of the hasty owner's clicks and keys")

//go:embed testdata/witness.js
var witness string

// A hastyOwner looks at the console, and then clicks or types, though the page may have changed since.
type hastyOwner struct {
	*rand.Rand
	tab *testkit.Tab
}

// act has meanwhile change the page between the look and the deed.
func (o hastyOwner) act(targets string, meanwhile func()) {
	o.wait([]int{0, 550, 550}[o.IntN(3)])
	place := o.tab.Eval(fmt.Sprintf("witness.look(%q, %v)", targets, o.Float64()))
	x, y := place.Get("x").Num, place.Get("y").Num
	meanwhile()
	o.wait(o.IntN(150))
	switch o.IntN(8) {
	case 0, 1:
		o.tab.ClickAt(x, y, 1)
	case 2, 3, 4:
		o.tab.ClickAt(x, y, 1)
		o.wait(o.IntN(300))
		o.tab.ClickAt(x, y, 2)
	case 5:
		o.tab.Type([]string{"a", "a", "aa", "j", "k", "d", "ja"}[o.IntN(7)])
	case 6:
		o.tab.Type([]string{"a bad idea", "again", "just ask", "not a draft\n", "\n"}[o.IntN(5)])
	case 7:
		o.tab.Eval(fmt.Sprintf("scrollBy(0, %d)", o.IntN(800)-400))
	}
}

func (o hastyOwner) wait(milliseconds int) {
	o.tab.Eval(fmt.Sprintf("new Promise((resolve) => setTimeout(resolve, %d))", milliseconds))
}

func TestAHastyOwnerDoesOnlyWhatTheyMeant(t *testing.T) {
	p, fake, client := withFake(t, "")
	session, url := p.ConsoleSession(), p.URL()
	tab := p.NewBrowser().Open(url).SignIn()
	tab.Send("Page.enable", "{}")
	tab.Send("Page.addScriptToEvaluateOnNewDocument", testkit.JSON(map[string]string{"source": witness}))
	tab.Send("Page.reload", "{}")
	tab.Await(`!!window.witness && !!document.querySelector("nav")`)
	owner := hastyOwner{rand.New(rand.NewPCG(*consoleSeed, 0)), tab}
	counted := func(what string) int64 { return tab.Eval("witness." + what).Int() }

	var calls []*testkit.Pending
	for step := 0; step < 30 || step < 300 && counted("decisions") < 4; step++ {
		tab.Eval(`document.querySelector(".approve")?.closest("article").scrollIntoView({block: "nearest"})`)
		owner.act(".approval button, .approval:not(.ended) input", func() {
			if len(calls) > 1 && owner.IntN(3) == 0 {
				calls[0].Cancel()
				calls = calls[1:]
			}
			if len(calls) < 4 {
				text := fmt.Sprint("call ", step, strings.Repeat("\nline", []int{0, 0, 0, 60}[owner.IntN(4)]))
				calls = append(calls, client.BeginCall("app__write", map[string]string{"text": text}))
			}
		})
	}
	hesitate(tab.Page)
	approved := tab.Eval("witness.approved").Value().([]any)
	for _, call := range fake.Calls("write") {
		if name, _, _ := strings.Cut(call.Get("params.arguments.text").Str, "\n"); !slices.Contains(approved, any(name)) {
			t.Errorf("%s ran, and only these were approved: %v", name, approved)
		}
	}

	// Here a second console changes the rules meanwhile.
	tab.Eval(`location.hash = "permissions"`)
	for step := 0; step < 20 || step < 200 && counted("changes") < 3; step++ {
		tab.Eval(`document.querySelector("dialog") || scrollTo(0, 1e6)`)
		owner.act("main .row button, dialog button, .offer button", func() {
			rule := fmt.Sprintf(`{"path":["policy","tools","app__%c*"],"value":%s}`, 'a'+owner.IntN(4), []string{`"allow"`, `"confirm"`, "null"}[owner.IntN(3)])
			wantEqual(t, "a change of a rule", testkit.Fetch(t, "POST", url+"/api/configure", rule, session...).Status, 200)
		})
	}
	wantEqual(t, "what the owner did not mean", tab.Eval("witness.faults").Raw, "[]")
	if counted("decisions") < 4 || counted("changes") < 3 {
		t.Errorf("the owner got too little done for the test to tell: %s", tab.Eval("JSON.stringify(witness)").Str)
	}
	t.Logf("%d decisions and %d changes of policy", counted("decisions"), counted("changes"))
}
