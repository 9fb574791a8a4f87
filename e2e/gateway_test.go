// Package e2e tests the built program as its users meet it.
package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// withRealServers returns a product with the reference servers, and the folder that one of them serves.
func withRealServers(t *testing.T) (*testkit.Product, string) {
	p := testkit.NewProduct(t)
	folder := filepath.Dir(p.WriteFile("data/notes.md", "The harbour opens at nine.\n"))
	p.Add("files", testkit.ReferenceServer(t, "filesystem", folder)...)
	p.Add("everything", testkit.ReferenceServer(t, "everything", "stdio")...)
	return p, folder
}

func TestMainJobThroughTheInspector(t *testing.T) {
	t.Parallel()
	p, folder := withRealServers(t)
	p.Configure("%s%s", announced, configText(p))
	p.Env = append(p.Env, "MCP_INSPECTOR_SECRET_STORE=memory")
	settings := p.WriteFile("inspector.json", fmt.Sprintf(`{"mcpServers":{"vantage":{"command":%q,"args":["--stdio"],"env":{"VANTAGE_HOME":%q}}}}`, p.Program, p.Home))
	inspector := testkit.Need(t, "clients/node_modules/.bin/mcp-inspector")
	begin := func(tool string, arguments ...string) <-chan testkit.Answer {
		command := p.Command(inspector, "--cli", "--config", settings, "--server", "vantage", "--method", "tools/call", "--tool-name", tool)
		for _, argument := range arguments {
			command.Args = append(command.Args, "--tool-arg", argument)
		}
		answer := make(chan testkit.Answer, 1)
		go func() {
			outcome := testkit.Finish(command, "")
			if !gjson.Get(outcome.Stdout, "content").Exists() {
				t.Errorf("the inspector, calling %s: %+v", tool, outcome)
			}
			answer <- testkit.Answer{Result: gjson.Parse(outcome.Stdout)}
		}()
		return answer
	}

	status := <-begin("vantage_status")
	wantEqual(t, "the state of files", status.Get(`sources.#(name=="files").state`).Str, "idle")
	found := <-begin("search_tools", "query=read a text file")
	wantEqual(t, "the first hit", found.Get("tools.0.name").Str, "files__read_text_file")
	wantText(t, found.Get("tools.0.signature").Str, ") -> {content: string}")
	described := <-begin("describe_tools", `names=["files__write_file"]`)
	wantEqual(t, "the decision", described.Get("tools.0.decision").Str, "confirm")
	read := <-begin("call_tool", "name=files__read_text_file", `arguments={"path":"notes.md"}`)
	wantEqual(t, "the file", read.Text(), "The harbour opens at nine.\n")

	write := begin("call_tool", "name=files__write_file", `arguments={"path":"approved.txt","content":"yes"}`)
	id := p.AwaitApproval().Get("id").Str
	wantAbsent(t, filepath.Join(folder, "approved.txt"))
	p.AsOwner("approve", id)
	wantText(t, (<-write).Text(), "Successfully wrote")
	content, _ := os.ReadFile(filepath.Join(folder, "approved.txt"))
	wantEqual(t, "the written file", string(content), "yes")
	wantText(t, p.Try(testkit.Passphrase, "approve", id).Stderr, "no longer waits. You approved this call.")

	write = begin("call_tool", "name=files__write_file", `arguments={"path":"denied.txt","content":"no"}`)
	p.AsOwner("deny", p.AwaitApproval().Get("id").Str, "--reason", "not that file")
	denied := <-write
	wantEqual(t, "the token", denied.Token(), "denied_by_owner")
	wantText(t, denied.Text(), "not that file")
	wantAbsent(t, filepath.Join(folder, "denied.txt"))
	wantEqual(t, "writes that started", strings.Count(p.Run("log", "--json"), `"event":"started"`), 1)
}

func TestRealClientsConnect(t *testing.T) {
	t.Parallel()
	p, _ := withRealServers(t)
	agents := p.PrepareAgents()
	p.Output(agents.Claude, "mcp", "add", "-s", "user", "vantage", "--", p.Program, "--stdio")
	wantText(t, p.Output(agents.Claude, "mcp", "list"), "Connected")
	if tools := p.ToolsInClaude(agents.Claude, "vantage"); len(tools) != 5 || !slices.Contains(tools, "search_tools") {
		t.Errorf("Claude Code kept the tools %q", tools)
	}
	p.Output(agents.Gemini, "mcp", "add", "-s", "user", "vantage", p.Program, "--", "--stdio")
	wantText(t, p.Output(agents.Gemini, "mcp", "list"), "- Connected")
	p.Output(agents.Codex, "mcp", "add", "vantage", "--", p.Program, "--stdio")
	answer := p.CallThroughCodex(agents.Codex, "vantage", "call_tool", `{"name":"files__read_text_file","arguments":{"path":"notes.md"}}`)
	wantEqual(t, "the file through Codex", answer.Text(), "The harbour opens at nine.\n")
	wantEqual(t, "hubs", len(p.Hubs()), 1)
}

func TestEveryRevision(t *testing.T) {
	t.Parallel()
	p, _ := withRealServers(t)
	for _, revision := range []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"} {
		c := p.Stdio().Greet(revision, "test")
		stateless := revision == "2026-07-28"
		if !stateless {
			wantEqual(t, "the revision", c.Greeting.Get("protocolVersion").Str, revision)
		}
		list := c.Request("tools/list", nil).Get("result")
		wantEqual(t, revision+" cacheScope", list.Get("cacheScope").Str == "private", stateless)
		sum := c.Must("get-sum", `{"a":2,"b":3}`)
		wantText(t, sum.Text(), "5")
		wantEqual(t, revision+" resultType", sum.Result.Get("resultType").Str == "complete", stateless)
		links := c.Must("get-resource-links", `{"count":1}`).Result.Get("content.1.type").Str
		wantEqual(t, revision+" keeps a link", links == "resource_link", revision >= "2025-06-18")
		wantText(t, c.Request("resources/read", `{"uri":"vantage://tools/catalog"}`).Get("result.contents.0.text").Str, "files__write_file")

	}
}

func TestBrowsingAndWrappingSayWhereTheyEnd(t *testing.T) {
	t.Parallel()
	_, _, c := withFake(t, "")
	wantText(t, c.Must("search_tools", `{"source":"app","limit":2}`).Get("next").Str, "limit")
	wantEqual(t, "the hint after a whole list", c.Must("search_tools", `{"source":"app","limit":100}`).Get("next").Str, "")
	wrapped := func(times int) string {
		return strings.Repeat(`{"name":"call_tool","arguments":`, times) + `{"name":"app__echo","arguments":{"text":"inside"}}` + strings.Repeat("}", times)
	}
	wantText(t, c.Must("call_tool", wrapped(2)).Text(), "inside")
	c.Fails("invalid_arguments", "call_tool", wrapped(100))
}
