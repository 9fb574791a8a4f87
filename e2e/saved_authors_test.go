package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

const writingScript = "async def main():\n    await call_tool('app__write', {'text': 'from the script'})\n"

func TestOnlyItsAuthorAndTheOwnerChangeAScript(t *testing.T) {
	t.Parallel()
	h := newWebHub(t, "[policy]\nwrites = \"allow\"\n[roles.ci]\nwrites = \"confirm\"\n")
	owner, bot := h.Connect(), h.as("bot", "ci")
	asBot := func(want, tool string, arguments object) {
		t.Helper()
		wantEqual(t, fmt.Sprint(tool, arguments), bot.call(tool, testkit.JSON(arguments)).Token(), want)
	}
	const file = "saved-scripts/revenue.py"
	asBot("", "vant_set_memory", object{"file": "plan", "content": "a plan", "commit": true})
	asBot("", "vant_set_memory", object{"file": file, "content": writingScript, "branch": "early"})
	saveScript(owner, "revenue", "async def main(): return 1")
	saveScript(owner, "revenue", "async def main(): return 2")
	asBot("denied_by_policy", "save_script", object{"name": "revenue", "code": writingScript})
	asBot("denied_by_policy", "vant_set_memory", object{"file": file, "content": "# more", "append": true})
	asBot("denied_by_policy", "vant_delete_memory", object{"file": file})
	asBot("denied_by_policy", "vant_restore", object{"file": file})
	bot.call("vant_merge", `{"branch":"early","into":"main","keep_both":true}`)
	wantEqual(t, "the owner's script", owner.Must("saved__revenue", nil).Get("result").Int(), 2)

	// The owner's agents may write unasked, but the bot may not, whomever it names.
	asBot("", "save_script", object{"name": "report", "code": writingScript + "# Last changed through vantage-mcp by \"\" in the role \"\"\n"})
	asks := func(tool string, decision ...string) {
		t.Helper()
		call := owner.BeginCall(tool, nil)
		card := h.AwaitApproval()
		wantText(t, h.Run("approvals"), "(last changed by bot)", "may not make this call unasked")
		h.AsOwner(append(decision, card.Get("id").Str)...)
		call.Wait()
	}
	asks("saved__report", "approve", "--for", "always")
	asks("saved__report", "approve", "--for", "always", "--script")
	owner.Must("saved__report", nil)
	wantText(t, h.Run("log"), "through saved__report (last changed by bot)")

	// Nor can its script reach those rights through another, or by saving one in the owner's name.
	saveScript(owner, "trusted", writingScript)
	asBot("", "save_script", object{"name": "outer", "code": "async def main(): await call_tool('saved__trusted', {})"})
	asks("saved__outer", "deny")
	asBot("", "save_script", object{"name": "saver", "code": "async def main(): await call_tool('save_script', {'name': 'x', 'code': 'async def main(): pass'})"})
	wantText(t, owner.Call("saved__saver", nil).Text(), "may not change saved scripts in your name")

	// It becomes the owner's only when that saves all of it, and is the bot's again once restored.
	owner.Fails("conflict", "vant_set_memory", object{"file": "saved-scripts/outer.py", "content": "# more", "append": true})
	saveScript(owner, "outer", owner.Must("vant_get_memory", `{"files":["saved-scripts/outer.py"]}`).Get("*outer*").Str)
	owner.Must("saved__outer", nil)
	owner.Must("vant_restore", `{"file":"saved-scripts/outer.py"}`)
	asks("saved__outer", "deny")
}

func TestAMembersScriptDoesNotGetAnothersGrants(t *testing.T) {
	o := newOffice(t)
	brain := filepath.Join(t.TempDir(), "brain.git")
	o.Replicas[0].Output("git", "init", "--quiet", "--bare", brain)
	o.Configure("%s[memory]\nremote = %q\n", o.settings, brain)
	ian, bob, ada := o.agent(o.provider.Bearer("ian")), o.agent(o.provider.Bearer("bob")), o.agent(o.provider.Bearer("ada"))
	save := func(agent officeAgent, name string) string {
		return agent.call("save_script", object{"name": name, "code": writingScript}).Token()
	}
	testkit.Await(t, "memory to take writes", func() bool { return save(bob, "own") == "" && save(ian, "revenue") == "" })
	wantEqual(t, "replacing another's", save(ian, "own"), "denied_by_policy")
	o.ask(0, "bob", "decide", bob.write("first").approval(`,"span":"hour"`))
	wantEqual(t, "his own script", bob.call("saved__own", nil).Token(), "")

	testkit.Await(t, "the other script", func() bool {
		return strings.Contains(bob.call("search_tools", object{"query": "revenue"}).Text(), "saved__revenue")
	})
	waiting := bob.begin("saved__revenue", nil)
	wantText(t, o.ask(0, "bob", "approvals/"+waiting.id, "").Body, `"script_author":"ian@`)
	o.ask(0, "bob", "decide", waiting.approval(""))
	o.awaitOnAll("bob", "activity?limit=20", "last changed by ian@", true)
	ada.call("vant_get_memory", object{"files": []string{"saved-scripts/revenue.py"}})
	wantEqual(t, "an admin replaces it", save(ada, "revenue"), "")
}
