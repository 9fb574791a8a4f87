package e2e

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// A realServer is a package from npm or PyPI. Its harmless tools are those that it marks as read-only, and those in harmless.
type realServer struct {
	script   string // below the folder of the installed tools, for a package from npm
	words    string // its arguments; for a package from PyPI, its command too
	prepare  string // a tool that is called first, with the path in values
	harmless string
	skipped  string            // read-only tools that leave this machine, take long, or answer differently each time
	values   map[string]string // JSON for the parameters that need more than any value of their type
}

var realServers = map[string]realServer{
	"filesystem": {script: "servers/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js", words: "FOLDER", skipped: "get_file_info",
		values: map[string]string{"path": `"FOLDER/note.txt"`, "paths": `["FOLDER/note.txt"]`}},
	"everything": {script: "servers/node_modules/@modelcontextprotocol/server-everything/dist/index.js", harmless: "echo get-sum",
		skipped: "get-env gzip-file-as-resource trigger-long-running-operation"},
	"graph":    {script: "more-servers/node_modules/@modelcontextprotocol/server-memory/dist/index.js", harmless: "read_graph search_nodes open_nodes"},
	"thinking": {script: "more-servers/node_modules/@modelcontextprotocol/server-sequential-thinking/dist/index.js", harmless: "sequentialthinking"},
	"time-mcp": {script: "more-servers/node_modules/.bin/time-mcp", harmless: "days_in_month convert_time get_week_year", skipped: "current_time relative_time get_timestamp",
		values: map[string]string{"sourceTimezone": `"UTC"`, "targetTimezone": `"Asia/Tokyo"`, "time": `"2020-01-01 12:00:00"`}},
	"git-mcp":          {script: "stateful/node_modules/.bin/git-mcp-server", prepare: "git_set_working_dir", values: map[string]string{"path": `"FOLDER"`, "object": `"HEAD"`, "filePath": `"note.txt"`}},
	"mcp-server-git":   {words: "mcp-server-git", values: map[string]string{"repo_path": `"FOLDER"`, "target": `"HEAD"`, "revision": `"HEAD"`, "branch_type": `"local"`}},
	"mcp-server-fetch": {words: "mcp-server-fetch --allow-private-ips", harmless: "fetch", values: map[string]string{"url": `"PAGE"`}},
	"mcp-server-time": {words: "mcp-server-time --local-timezone UTC", harmless: "get_current_time convert_time",
		values: map[string]string{"timezone": `"UTC"`, "source_timezone": `"UTC"`, "target_timezone": `"Asia/Tokyo"`, "time": `"12:00"`}},
	"mcp-server-calculator": {words: "mcp-server-calculator", harmless: "calculate", values: map[string]string{"expression": `"6*7"`}},
	"mcp-server-sqlite":     {words: "mcp-server-sqlite --db-path data.db", harmless: "read_query list_tables describe_table", values: map[string]string{"query": `"SELECT 42"`}},
	"excel-mcp-server":      {words: "excel-mcp-server stdio", prepare: "create_workbook", skipped: "export_workbook", values: map[string]string{"path": `"FOLDER/book.xlsx"`, "sheet": `"Sheet1"`}},
	"fastmcp":               {words: "python TESTDATA/fastmcp_server.py"},
}

// command returns how the server is started. One from PyPI is run by uvx, from the cache that scripts/test has filled.
func (s realServer) command(t *testing.T, name string) []string {
	if s.script != "" {
		return append([]string{testkit.Node(t), testkit.Need(t, s.script)}, strings.Fields(s.words)...)
	}
	packages, _ := os.ReadFile(filepath.Join("testdata", "python-servers.txt"))
	from := regexp.MustCompile(`(?m)^` + name + `==.*`).Find(packages)
	uvx := []string{testkit.Need(t, "uv/bin/uvx"), "--offline", "--cache-dir", testkit.Need(t, "uv/cache"), "--python", testkit.Need(t, "uv/bin/python"), "--from"}
	return slices.Concat(uvx, strings.Fields(string(from)), strings.Fields(s.words))
}

// minimalValue returns the least that fits a schema.
func (s realServer) minimalValue(schema, root gjson.Result) string {
	if reference, ok := strings.CutPrefix(schema.Get("$ref").Str, "#/"); ok {
		schema = root.Get(strings.ReplaceAll(reference, "/", "."))
	}
	switch kind := schema.Get("type").String(); {
	case schema.Get("enum").Exists():
		return schema.Get("enum.0").Raw
	case schema.Get("anyOf").Exists():
		return s.minimalValue(schema.Get("anyOf.0"), root)
	case kind == "object":
		var members []string
		for _, name := range schema.Get("required").Array() {
			value, isGiven := s.values[name.Str]
			if !isGiven {
				value = s.minimalValue(schema.Get("properties."+gjson.Escape(name.Str)), root)
			}
			members = append(members, name.Raw+":"+value)
		}
		return "{" + strings.Join(members, ",") + "}"
	case kind == "array":
		return "[" + s.minimalValue(schema.Get("items"), root) + "]"
	case kind == "integer", kind == "number":
		return "1"
	case strings.Contains(kind, "boolean"):
		return "false"
	}
	return `"a"`
}

// clockTime matches what differs between two answers that are a moment apart.
var clockTime = regexp.MustCompile(`(\d{4}-\d\d-\d\dT)?\d?\d:\d\d:\d\d`)

func TestRealServersAnswerTheSameThroughTheHub(t *testing.T) {
	t.Parallel()
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "# A page on this machine") }))
	t.Cleanup(page.Close)
	for _, name := range slices.Sorted(maps.Keys(realServers)) {
		t.Run(name, func(t *testing.T) {
			server, p := realServers[name], testkit.NewProduct(t)
			words := server.command(t, name)
			folder := filepath.Dir(p.WriteFile("work/note.txt", "naïve ☃\n"))
			p.Output("sh", "-c", "cd work && git init -q && git add . && git -c user.name=Test -c user.email=test@example.com commit -qm First")
			fill := strings.NewReplacer("FOLDER", folder, "PAGE", page.URL, "TESTDATA", filepath.Join(testkit.Root(), "e2e", "testdata")).Replace
			for i := range words {
				words[i] = fill(words[i])
			}
			// The servers have no need of the network, and FastMCP would look there for a newer version of itself.
			p.Env = append(p.Env, "FASTMCP_CHECK_FOR_UPDATES=off")
			p.Configure("[policy]\npreset = 'trusted'\ndestructive = 'allow'\n[servers.real]\ncommand = %q\nargs = %s\ncwd = %q\nscope = 'shared'\nenv.FASTMCP_CHECK_FOR_UPDATES = 'off'",
				words[0], testkit.JSON(words[1:]), folder)
			command := p.Command(words[0], words[1:]...)
			command.Dir, command.Stderr = folder, io.Discard
			hub, direct := p.Connect(), testkit.Start(t, command).Greet("2025-11-25", "test")
			if server.prepare != "" {
				arguments := `{"path":` + fill(server.values["path"]) + "}"
				direct.Must(server.prepare, arguments)
				hub.Call("real__"+server.prepare, arguments) // this may fail, if the first call has made a file for both
			}
			calls, successes := 0, 0
			for _, tool := range direct.Request("tools/list", "{}").Get("result.tools").Array() {
				isIn := func(names string) bool { return slices.Contains(strings.Fields(names), tool.Get("name").Str) }
				if !tool.Get("annotations.readOnlyHint").Bool() && !isIn(server.harmless) || isIn(server.skipped) {
					continue
				}
				for _, arguments := range slices.Compact([]string{"{}", fill(server.minimalValue(tool.Get("inputSchema"), tool.Get("inputSchema")))}) {
					if calls++; wantSameOutcome(t, direct, hub, tool.Get("name").Str, arguments) {
						successes++
					}
				}
			}
			if t.Logf("%d calls, of which %d succeed", calls, successes); successes == 0 {
				t.Error("no call succeeded, so nothing was compared")
			}
		})
	}
}

// wantSameOutcome reports whether the call succeeded. Of a failure only the fact is compared, since the hub
// refuses bad arguments in its own words.
func wantSameOutcome(t *testing.T, direct, hub *testkit.Client, tool, arguments string) bool {
	t.Helper()
	want := direct.Request("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments))
	got := hub.Call("real__"+tool, arguments)
	failed := want.Get("error").Exists() || want.Get("result.isError").Bool()
	if failed != got.IsError() || !failed && clockTime.ReplaceAllString(got.Result.Raw, "") != clockTime.ReplaceAllString(want.Get("result").Raw, "") {
		t.Errorf("%s %s\ndirectly:        %.600s\nthrough the hub: %.600s", tool, arguments, want.Raw, got.Result.Raw)
	}
	return !failed
}
