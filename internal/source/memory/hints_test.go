package memory

import (
	"fmt"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func (m *machine) says(text, want string) {
	m.Helper()
	if !strings.Contains(text, want) {
		m.Errorf("got %q, want %q in it", text, want)
	}
}

func TestAnswersSayWhatIsLeftOut(t *testing.T) {
	m := newMachine(t, Settings{})
	m.says(m.call("a", "search", args{"query": "tea"}).Get("next").Str, "no notes yet")
	m.set("a", "user", "Likes tea")
	m.equal(m.call("a", "get_memory", nil).Raw, `{"user":"Likes tea"}`)
	m.set("a", "projects/garden", "Leeks")
	m.says(m.call("a", "get_memory", nil).Map()[leftOutKey].Str, "projects/garden")
	hint := m.call("a", "get_memory", args{"files": []string{"user", "gardn", "zebra"}}).Map()[leftOutKey].Str
	m.equal(hint, `There is no note "gardn" (near: projects/garden). There is no note "zebra". `+howToList)
	m.refused(failure.InvalidArguments, "absolute", "a", "set_memory", args{"file": leftOutKey, "content": "x"})
	for _, tool := range []string{"history", "diff"} {
		m.says(m.call("a", tool, args{"file": "usr"}).Get("next").Str, "near: user")
	}
	m.byHand("found.md", "x")
	m.equal(m.call("a", "history", args{"file": "found"}).Raw, `{"branch":"main","revisions":[]}`)
	m.equal(m.call("a", "search", args{"query": "beverage"}).Get("titles").Raw, `["found","projects/garden","user"]`)
	m.equal(m.call("a", "search", args{"query": "tea"}).Get("@keys").Raw, `["results"]`)

	for i := range 40 {
		m.set("a", fmt.Sprint("many/", i), "x")
	}
	m.says(m.call("a", "get_memory", nil).Map()[leftOutKey].Str, "and 11 more")
	m.says(m.call("a", "search", args{"query": "beverage"}).Get("next").Str, "30 of 43")
	m.equal(m.call("a", "search", nil).Get("titles.#").Raw, "43")
}

func TestListingNotesCanBeFound(t *testing.T) {
	client := testkit.NewProduct(t).Connect()
	if hits := client.Must("search_tools", args{"query": "list all notes"}); hits.Get("tools.0.name").Str != "vant_search" {
		t.Errorf("got %s", hits.Text())
	}
}

func TestBranchAnswersSayWhatComesNext(t *testing.T) {
	m := newMachine(t, Settings{})
	created := m.call("a", "create_branch", args{"name": "try"})
	m.equal(created.Get("current").Str, "main")
	m.says(created.Get("next").Str, "vant_switch_branch")
	m.set("a", "n", "same\ntea\n")
	m.says(m.call("a", "merge", args{"branch": "try"}).Get("next").Str, "nothing to merge")

	m.call("b", "switch_branch", args{"name": "side"})
	m.equal(m.call("b", "create_branch", args{"name": "side"}).Raw, `{"branch":"side","created":false,"current":"agents/side"}`)
	m.set("a", "n", "same\ncoffee\n")
	m.set("b", "n", "same\ncocoa\n")
	evidence, _ := rawjson.Marshal(m.refused(failure.Conflict, "same lines", "a", "merge", args{"branch": "side"}))
	m.says(string(evidence), `"clashes":[{"file":"n","into":"coffee\n","branch":"cocoa\n"}]`)
	m.says(m.call("a", "merge", args{"branch": "side", "keep_both": true}).Get("next").Str, "<<<<<<<")
}

func TestTheDiffOfANoteIsItsLatestChange(t *testing.T) {
	m := newMachine(t, Settings{})
	diff := func() string { return m.call("a", "diff", args{"file": "user"}).Get("diff").Str }
	m.set("a", "user", "tea\n")
	m.says(diff(), "--- /dev/null")
	m.set("a", "user", "coffee\n")
	const correction = "--- a/models/public/user.md\n+++ b/models/public/user.md\n@@ -1 +1 @@\n-tea\n+coffee\n"
	m.equal(diff(), correction)
	m.call("a", "commit", args{"message": "All"})
	m.equal(diff(), correction)
	m.call("a", "delete_memory", args{"file": "user"})
	m.says(diff(), "+++ /dev/null\n@@ -1 +0,0 @@\n-coffee\n")
}
