package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// The agent here knows no tool's name: it takes each from a search.
func TestAgentFindsItsWayInGitea(t *testing.T) {
	t.Parallel()
	gitea, p := testkit.StartGitea(t), racing(t)
	p.Configure("[policy]\npreset = \"trusted\"\n")
	wantText(t, p.Run("add", "gitea", "--openapi", gitea.URL+"/swagger.v1.json", "--header", "Authorization: token "+gitea.Token), "467 tools")
	c := p.Connect()
	wantEqual(t, "listed tools", len(c.ToolNames()), 5)
	wantEqual(t, "left out", c.Must("vantage_status", nil).Get(`sources.#(name=="gitea").error`).Str, "")
	find := func(query, summary string, parameters ...string) string {
		t.Helper()
		found := c.Must("search_tools", map[string]any{"query": query, "limit": 5})
		hit := found.Get(fmt.Sprintf("tools.#(summary%%%q)", summary))
		if !hit.Exists() {
			t.Fatalf("%q finds %s", query, found.Get("tools.#.summary"))
		}
		wantText(t, hit.Get("signature").Str, parameters...)
		return hit.Get("name").Str
	}
	call := func(name, arguments string) testkit.Answer {
		t.Helper()
		return c.Must("call_tool", `{"name":"`+name+`","arguments":`+arguments+"}")
	}

	created := call(find("create a repository", "Create a repository", "name"), `{"name":"plans"}`)
	wantEqual(t, "repository", created.Get("full_name").Str, "owner/plans")

	filed := c.Must("execute", map[string]string{"code": fmt.Sprintf(
		`[(await call_tool(%q, {"owner": "owner", "repo": "plans", "title": f"Task {n}", "body": "Soon"}))["number"] for n in range(12)][-1]`,
		find("create an issue", "Create an issue.*", "title", "body"))})
	wantEqual(t, "last issue", filed.Get("result").Int(), 12)

	attached := call(find("attach a file to an issue", "Create an issue attachment", "attachment: {filename"),
		`{"owner":"owner","repo":"plans","index":1,"attachment":{"filename":"plan.zip","base64":"AP8BAg=="}}`)
	download, err := http.Get(attached.Get("browser_download_url").Str)
	if err != nil {
		t.Fatal(err)
	}
	defer download.Body.Close()
	content, _ := io.ReadAll(download.Body)
	wantEqual(t, "attachment", attached.Get("name").Str+string(content), "plan.zip\x00\xff\x01\x02")

	list, seen := find("list the issues of a repository", "List a repository's issues", "page", "limit", "-> {", " number, ", " title, ", "}[]"), 0
	for page, more := 1, true; more; page++ {
		answer := call(list, fmt.Sprintf(`{"owner":"owner","repo":"plans","limit":5,"page":%d}`, page))
		seen, more = seen+int(answer.Get("#").Int()), strings.Contains(answer.Result.Get("content.1.text").Str, "next")
	}
	wantEqual(t, "issues on all pages", seen, 12)

	issue, returns := call(list, `{"owner":"owner","repo":"plans"}`).Get("0"), returnsOf(c, list)
	for name := range issue.ForEach {
		wantText(t, returns, name.Str+": ")
	}

	deleting := c.BeginCall("call_tool", `{"name":"`+find("delete a repository", "Delete a repository")+`","arguments":{"owner":"owner","repo":"plans"}}`)
	p.AsOwner("deny", p.AwaitApproval().Get("id").Str)
	wantEqual(t, "deleting", deleting.Wait().Token(), "denied_by_owner")
	wantEqual(t, "afterwards", call(list, `{"owner":"owner","repo":"plans"}`).Get("#").Int(), 12)
}
