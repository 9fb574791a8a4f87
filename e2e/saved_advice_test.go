package e2e

import (
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestEachAnswerAboutASavedScriptSaysWhatFollows(t *testing.T) {
	t.Parallel()
	p, shop := withPlacedTools(t, "[limits]\nwait = \"1s\"\n")
	c, here := workingIn(p, shop).Connect(), object{"folder": shop}
	const report = `async def main(folder: str, tool: str = "app__save"):
    await call_tool(tool, {"path": folder + "/report.txt"})
`
	wantText(t, c.Must("vant_search", `{"query":"report"}`).Get("next").Str, "This project has no notes yet")
	wantText(t, c.Must("execute", object{"code": report}).Get("stdout").Str, "main was defined, but not called")
	wantEqual(t, "a main that is called", c.Must("execute", object{"code": "def main(): pass\nmain()"}).Get("stdout").Str, "")
	wantNoText(t, saveScript(c, "report", report).Text(), "grant")
	wantText(t, c.Fails("invalid_arguments", "saved__report", object{"folder": shop, "dryrun": true}).Raw, "dryrun: there is no argument of this name")
	wantText(t, c.Fails("script_error", "saved__report", object{"folder": shop, "tool": "zzz"}).Get("next").Str, "Check your arguments first")

	awaitingApproval := func() (answer testkit.Answer) {
		testkit.Await(t, "the run to wait", func() bool {
			answer = c.BeginCall("saved__report", here).Wait()
			return answer.Token() == "awaiting_approval"
		})
		return answer
	}
	first := awaitingApproval()
	wantText(t, first.Text(), "`--for script --offered` allows such calls until this run ends", "--for always --script")
	wantNoText(t, first.Text(), "lapsed")
	wantText(t, p.AsOwner("approve", p.AwaitApproval().Get("id").Str, "--for", "always", "--script"),
		"Granted app__save with every path in ", "to saved__report", "until you revoke it, and lapses if the script changes")
	c.Must("saved__report", here)

	wantNoText(t, saveScript(c, "report", report).Text(), "grant")
	wantText(t, saveScript(c, "report", report+"# changed\n").Get("next").Str, "ended the grant of app__save for saved__report")
	wantText(t, awaitingApproval().Text(), "its grant lapsed")
	wantText(t, p.Run("approvals"), "its code has changed since")
}
