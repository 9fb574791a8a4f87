package main

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/corpus"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// A chat counts what one task costs an agent and its owner. No model plays the agent: each side makes the fewest
// calls that we could find for it.
type chat struct {
	*run
	client *testkit.Client

	calls, approvals, listBytes, callBytes int
}

func (r *run) newChat(client *testkit.Client) *chat {
	list := client.Request("tools/list", nil).Get("result").Raw + client.Greeting.Get("instructions").Raw
	return &chat{run: r, client: client, listBytes: len(list)}
}

func (c *chat) count(arguments any, call *testkit.Pending) string {
	answer := call.Wait()
	if answer.IsError() {
		c.Fatalf("%s", answer.Text())
	}
	c.calls++
	c.callBytes += len(testkit.JSON(arguments)) + len(answer.Text())
	return answer.Text()
}

func (c *chat) read(tool string, arguments any) string {
	return c.count(arguments, c.client.BeginCall(tool, arguments))
}

// write counts an approval, as a client that asks before each write needs one.
func (c *chat) write(tool string, arguments any) {
	c.approvals++
	c.read(tool, arguments)
}

// approved makes a call through the hub, which the owner approves once, for a span.
func (c *chat) approved(hub *testkit.Product, span, tool string, arguments any) string {
	call := c.client.BeginCall(tool, arguments)
	hub.AsOwner("approve", hub.AwaitApproval().Get("id").Str, "--for", span)
	c.approvals++
	return c.count(arguments, call)
}

func (c *chat) search(query string) { c.read("search_tools", object{"query": query}) }

func report(task string, with, without *chat) {
	pair := func(ours, theirs int) string { return fmt.Sprint(ours, " / ", theirs) }
	row(task, pair(with.calls, without.calls), pair(with.approvals, without.approvals),
		pair(with.listBytes, without.listBytes), pair(with.callBytes, without.callBytes))
}

func tasks(r *run) {
	heading("Task, with the hub / without", "Calls", "Approvals", "Bytes of tool list", "Bytes of arguments and results")
	fileTasks(r)
	triageTask(r)
}

func fileTasks(r *run) {
	hub, folder := testkit.NewProduct(r), r.TempDir()
	todos, err := corpus.WriteTree(folder)
	r.check(err)
	server := []string{testkit.Need(r, "node/bin/node"), testkit.Need(r, "servers/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"), folder}
	hub.Run(append([]string{"add", "files", "--"}, server...)...)
	begin := func() (with, without *chat) {
		direct := hub.Command(server[0], server[1:]...)
		direct.Stderr = io.Discard
		return r.newChat(hub.Connect()), r.newChat(testkit.Start(r, direct).Greet(withSessions, "bench"))
	}
	paths := slices.Sorted(maps.Keys(todos))

	with, without := begin()
	file := object{"path": paths[0]}
	edit := func(text string) object {
		line, _, _ := strings.Cut(text, "\n")
		return object{"path": paths[0], "edits": []object{{"oldText": line, "newText": line + " (checked)"}}}
	}
	with.search("read and edit a text file")
	text := with.read("call_tool", object{"name": "files__read_text_file", "arguments": file})
	with.approved(hub, "once", "call_tool", object{"name": "files__edit_file", "arguments": edit(text)})
	without.write("edit_file", edit(without.read("read_text_file", file)))
	report("Change one line of a file", with, without)

	with, without = begin()
	code, err := os.ReadFile(filepath.Join(testkit.Root(), "examples", "todo_report.py"))
	r.check(err)
	with.search("directory tree, read and write a text file")
	with.approved(hub, "once", "execute", object{"code": string(code)})
	written, err := os.ReadFile(filepath.Join(folder, "TODO.md"))
	r.check(err)
	without.read("directory_tree", object{"path": "."})
	without.read("read_multiple_files", object{"paths": paths})
	without.write("write_file", object{"path": "TODO.md", "content": string(written)})
	report(fmt.Sprintf("Report the TODO lines of %d files", len(paths)), with, without)
}

const triage = `closed = 0
for issue in await call_tool("gitea__issueListIssues", {"owner": "owner", "repo": "with", "limit": 50}):
    if "version 1." in issue["body"]:
        await call_tool("gitea__issueEditIssue", {"owner": "owner", "repo": "with", "index": issue["number"], "state": "closed"})
        closed += 1
closed`

// triageTask has no real server for its side without the hub. A second hub stands in for one that lists every
// operation as a tool, passes results on whole, and asks nothing.
func triageTask(r *run) {
	gitea := testkit.StartGitea(r)
	for _, repository := range []string{"with", "without"} {
		gitea.NewRepository(r, repository)
		for i := range 50 {
			issue := testkit.JSON(object{"title": fmt.Sprint("The export fails for order ", i), "body": fmt.Sprintf("It happens each time in version %d.%d.", i%5+1, i)})
			made := testkit.Fetch(r, http.MethodPost, gitea.URL+"/api/v1/repos/owner/"+repository+"/issues", issue, "Authorization: token "+gitea.Token, "Content-Type: application/json")
			if made.Status != http.StatusCreated {
				r.Fatalf("Gitea made no issue: %s", made.Body)
			}
		}
	}
	api := fmt.Sprintf("[apis.gitea]\nspec = '%s/swagger.v1.json'\nbearer = '%s'\n", gitea.URL, gitea.Token)
	hub, plain := testkit.NewProduct(r), testkit.NewProduct(r)
	hub.Configure("%s", api)
	plain.Configure("surface = 'direct'\npolicy.preset = 'trusted'\nlimits.result_bytes = 10_000_000\n%s", api)
	with, without := r.newChat(hub.Connect()), r.newChat(plain.Connect("--only", "gitea"))

	with.search("list a repository's issues")
	with.search("close an issue")
	closed := with.approved(hub, "script", "execute", object{"code": triage})
	issues := without.read("gitea__issueListIssues", object{"owner": "owner", "repo": "without", "limit": 50})
	for _, issue := range gjson.Parse(issues).Array() {
		if strings.Contains(issue.Get("body").Str, "version 1.") {
			without.write("gitea__issueEditIssue", object{"owner": "owner", "repo": "without", "index": issue.Get("number").Int(), "state": "closed"})
		}
	}
	if gjson.Get(closed, "result").Int() != 10 || without.approvals != 10 {
		r.Fatalf("the script gave %s, and %d issues were closed without it", closed, without.approvals)
	}
	report("Close the 10 of 50 Gitea issues that are about an old version", with, without)
}
