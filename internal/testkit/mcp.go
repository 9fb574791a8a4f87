package testkit

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// Node returns the path of the Node.js that the real servers and clients run on.
func Node(t T) string { return Need(t, "node/bin/node") }

// ReferenceServer returns the command of @modelcontextprotocol/server-NAME.
func ReferenceServer(t T, name string, arguments ...string) []string {
	t.Helper()
	return append([]string{Node(t), Need(t, "servers/node_modules/@modelcontextprotocol/server-"+name+"/dist/index.js")}, arguments...)
}

// Add adds a stdio server.
func (p *Product) Add(name string, command ...string) {
	p.T.Helper()
	p.Run(append([]string{"add", name, "--"}, command...)...)
}

// WriteFile writes a file below the scratch user's folder, and returns its path.
func (p *Product) WriteFile(name, content string) string {
	p.T.Helper()
	path := filepath.Join(p.User, filepath.FromSlash(name))
	if err := home.WriteFile(path, []byte(content)); err != nil {
		p.T.Fatalf("%v", err)
	}
	return path
}

// Agents holds the paths of the real clients.
type Agents struct{ Claude, Codex, Gemini string }

// PrepareAgents gives the real clients settings in the scratch home: offline, without telemetry, trusting its folder.
func (p *Product) PrepareAgents() Agents {
	p.T.Helper()
	p.WriteFile(".claude/settings.json", `{"env":{"DISABLE_TELEMETRY":"1","DISABLE_AUTOUPDATER":"1","CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC":"1"}}`)
	p.WriteFile(".claude.json", fmt.Sprintf(`{"projects":{%q:{"hasTrustDialogAccepted":true}}}`, p.User))
	p.WriteFile(".codex/config.toml", "check_for_update_on_startup = false\n\n[analytics]\nenabled = false\n")
	p.WriteFile(".gemini/settings.json", `{"general":{"enableAutoUpdate":false},"privacy":{"usageStatisticsEnabled":false}}`)
	p.WriteFile(".gemini/trustedFolders.json", fmt.Sprintf(`{%q:"TRUST_FOLDER"}`, p.User))
	platform := runtime.GOOS + "-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	return Agents{
		Claude: Need(p.T, "clients/node_modules/@anthropic-ai/claude-code-"+platform+"/claude"),
		Codex:  Need(p.T, "clients/node_modules/.bin/codex"),
		Gemini: Need(p.T, "clients/node_modules/.bin/gemini"),
	}
}

// Output runs any program, which must succeed, and returns all that it printed.
func (p *Product) Output(program string, arguments ...string) string {
	p.T.Helper()
	outcome := Finish(p.Command(program, arguments...), "")
	if outcome.Status != 0 {
		p.T.Fatalf("%s %q: status %d\n%s%s", filepath.Base(program), arguments, outcome.Status, outcome.Stdout, outcome.Stderr)
	}
	return outcome.Stdout + outcome.Stderr
}

// CallThroughCodex makes Codex call a tool of one of its MCP servers, with no model involved.
func (p *Product) CallThroughCodex(codex, server, tool string, arguments any) Answer {
	p.T.Helper()
	client := Start(p.T, quiet(p.Command(codex, "app-server")))
	defer client.Leave()
	client.Request("initialize", `{"clientInfo":{"name":"test","version":"1"}}`)
	client.Send(`{"method":"initialized"}`)
	thread := client.Request("thread/start", `{"ephemeral":true}`).Get("result.thread.id").Raw
	return client.Begin("mcpServer/tool/call", fmt.Sprintf(`{"threadId":%s,"server":%q,"tool":%q,"arguments":%s}`, thread, server, tool, JSON(arguments))).Wait()
}

// ToolsInClaude returns the tools of one of its MCP servers that Claude Code kept, with no model involved.
func (p *Product) ToolsInClaude(claude, server string) (names []string) {
	p.T.Helper()
	client := Start(p.T, quiet(p.Command(claude, "-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose")))
	defer client.Leave()
	asked := 0
	Await(p.T, "Claude Code to connect", func() bool {
		asked++
		client.Send(fmt.Sprintf(`{"type":"control_request","request_id":"%d","request":{"subtype":"mcp_status"}}`, asked))
		status := client.AwaitOther("response.request_id", fmt.Sprint(asked))
		for _, name := range status.Get(fmt.Sprintf(`response.response.mcpServers.#(name==%q).tools.#.name`, server)).Array() {
			names = append(names, name.Str)
		}
		return names != nil
	})
	return names
}

func quiet(command *exec.Cmd) *exec.Cmd {
	command.Stderr = io.Discard
	return command
}

// Leave closes the input, as a client that exits does, and waits for the process to end.
func (c *Client) Leave() {
	c.in.Close()
	select {
	case <-c.ended:
	case <-time.After(15 * time.Second):
	}
	c.Close()
}

// A Fake is a fakeserver that records what it receives.
type Fake struct {
	// Table is its [servers.NAME] table, which more keys may follow.
	Table  string
	record string
}

// Fake returns a server for the config, with fakeserver's flags.
func (p *Product) Fake(name string, flags ...string) Fake {
	p.T.Helper()
	record := filepath.Join(p.User, name+".record")
	return Fake{fmt.Sprintf("[servers.%s]\ncommand = %q\nargs = %s\n", name, Build(p.T, "internal/testkit/fakeserver"), JSON(append(flags, "-record", record))), record}
}

// Received returns the messages in which the gjson path has that value, or any value if that is "".
func (f Fake) Received(path, value string) (messages []gjson.Result) {
	record, _ := os.ReadFile(f.record)
	for line := range strings.Lines(string(record)) {
		if found := gjson.Get(line, path); found.Exists() && (value == "" || found.String() == value) {
			messages = append(messages, gjson.Parse(line))
		}
	}
	return messages
}

// Calls returns the calls of one tool that the server received.
func (f Fake) Calls(tool string) []gjson.Result { return f.Received("params.name", tool) }

// Starts returns the process id of each of its runs.
func (f Fake) Starts() (pids []int) {
	for _, start := range f.Received("started", "") {
		pids = append(pids, int(start.Get("started").Int()))
	}
	return pids
}

// Latest returns the process id of its latest run.
func (f Fake) Latest() int {
	pids := f.Starts()
	return pids[len(pids)-1]
}

// Alive reports whether a process runs. A zombie does not.
func Alive(pid int) bool {
	state, err := exec.Command("ps", "-o", "stat=", "-p", fmt.Sprint(pid)).Output()
	return err == nil && !strings.HasPrefix(strings.TrimSpace(string(state)), "Z")
}
