package e2e

import (
	"fmt"
	"testing"
)

func TestTheConsoleReachesEveryNoteVersionAndBranch(t *testing.T) {
	w := newWorkplace(t)
	w.set("gone", "worth keeping")
	w.agent().Must("vant_delete_memory", `{"file":"gone"}`)
	for _, text := range []string{"first idea", "second idea"} {
		w.agent().Must("vant_set_memory", map[string]string{"file": "idea", "content": text, "branch": "side"})
	}
	for version := range 110 {
		w.set("diary", fmt.Sprint("version ", version))
	}
	tab := signedIn(w.Product)
	tab.Click("nav a", "Memory")

	tab.Click(".notes button", "diary")
	tab.Await(`document.querySelectorAll(".reader details").length === 100`)
	tab.Click("button", "Show earlier versions")
	tab.Await(`document.querySelectorAll(".reader details").length >= 110`)
	wantNoText(t, tab.Text(), "Show earlier versions")
	tab.Click(".reader details:last-of-type summary", "")
	tab.Click("button", "Restore this version")
	tab.AwaitText("Restored.")
	wantEqual(t, "the earliest version", w.get("diary"), "version 0")

	tab.Click(".notes button", "Deleted")
	tab.Click("button", "Restore this note")
	tab.AwaitText("worth keeping")
	wantEqual(t, "the deleted note", w.get("gone"), "worth keeping")

	tab.Eval(`{ const picker = document.querySelector("[aria-label=Branch]"); picker.value = "agents/side"; picker.dispatchEvent(new Event("change")) }`)
	tab.AwaitText("1 note on agents/side")
	tab.Click(".notes button", "idea")
	tab.Click(".reader details:last-of-type summary", "")
	tab.Click("button", "Restore this version")
	tab.Await(`document.querySelector(".reader > .code").innerText.includes("first idea")`)
	wantEqual(t, "the branch's note on main", w.get("idea"), "")
	wantText(t, w.Run("log"), "restored", "diary on main to ", "gone on main to its last version", "idea on agents/side to ")

	tab.Click(".notes button", "Latest changes")
	tab.Click("input.search", "")
	tab.Type("zeppelin")
	tab.Await(`document.querySelector(".shelves").innerText.trim() === "No note matches."`)

	w.git("branch", "-D", "agents/side")
	tab.AwaitText("2 notes on main")
}
