package vant_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func equal(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// inVantFolder starts the server in a folder laid out as Vant installs it.
func inVantFolder(t *testing.T, settings string) (*testkit.Product, testkit.Vant, string) {
	p, folder := testkit.NewProduct(t), t.TempDir()
	for file, content := range map[string]string{
		"config.ini": "=== Vant ===\r\nMCP_PORT=0\r\n" + settings, "lib/x.js": "", "bin/mcp.js": "",
		"models/public/identity.md": "# Me\n", "models/public/meta.json": `{"version": 1}`,
	} {
		if err := home.WriteFile(filepath.Join(folder, file), []byte(content)); err != nil {
			t.Fatal(err)
		}
	}
	command := p.Command(p.Program, "--server")
	command.Dir = folder
	return p, p.Serve(command), folder
}

func TestWireContract(t *testing.T) {
	p, v, folder := inVantFolder(t, "MCP_MAX_INPUT_SIZE=1000")
	call := func(name, arguments string) string {
		return fmt.Sprintf(`{"id":"x","method":"tools/call","params":{"name":%q,"arguments":%s}}`, name, arguments)
	}
	for _, c := range []struct {
		method, path, body string
		headers            []string
		status             int
		want               string // the start of the body
	}{
		{"GET", "/health", "", []string{"X-API-Key", ""}, 200, `{"model":true,"config":true,"lib":true,"bin":true}`},
		{"GET", "/tools", "", []string{"X-API-Key", ""}, 401, `{"error":"Unauthorized - provide X-API-Key header"}`},
		{"POST", "/call", call("vant_health", "{}"), []string{"X-API-Key", "wrong"}, 401, `{"error":"Unauthorized`},
		{"OPTIONS", "/any", "", []string{"X-API-Key", "", "Origin", "http://localhost:3000"}, 204, ""},
		{"GET", "/health", "", []string{"Host", "rebound.example"}, 403, `{"error":"Forbidden`},
		{"GET", "/health", "", []string{"Host", "LocalHost:1"}, 200, `{"model"`},
		{"GET", "/health", "", []string{"Host", "[::1]:1"}, 200, `{"model"`},
		{"GET", "/tools", "", []string{"Origin", "http://localhost.example"}, 403, `{"error":"Forbidden`},
		{"GET", "/tools", "", []string{"Origin", "null"}, 403, `{"error":"Forbidden`},
		{"GET", "/tools?x", "", nil, 404, ""},
		{"GET", "/call", "", nil, 404, ""},
		{"POST", "/call", "{", nil, 400, `{"error":{"message":`},
		{"POST", "/call", "null", nil, 400, `{"error":{"message":`},
		{"POST", "/call", `{"method":"ping"}`, nil, 200, `{"result":{"error":"Unknown method: ping"`},
		{"POST", "/call", `{"id":12345678901234567890,"method":"tools/list"}`, nil, 200, `{"id":12345678901234567890,"result":{"tools":[{`},
		{"POST", "/call", call("vant_get_memory", "null"), nil, 200, `{"id":"x","result":{"identity":"# Me\n","meta":{"version":1}}}`},
		{"POST", "/call", call("vantage_status", "{}"), nil, 200, `{"id":"x","result":{"error":"Unknown tool: vantage_status"`},
		{"POST", "/call", call("vant_set_memory", `{"file":"x"}`), nil, 200, `{"id":"x","result":{"error":"content is required"`},
		{"POST", "/call", call("vant_set_memory", `{"file":"../x","content":"x"}`), nil, 200, `{"id":"x","result":{"error":"Security check failed: Path traversal detected`},
		{"POST", "/call", call("vant_lock", `{"action":"steal"}`), nil, 200, `{"id":"x","result":{"error":"Unknown action"`},
		{"POST", "/call", call("vant_get_memory", `{"x":"`+strings.Repeat("x", 1000)+`"}`), nil, 200, `{"id":"x","result":{"error":"Input too large: max 1000 bytes"`},
		{"POST", "/call", call("vant_get_memory", `{"x":"`+strings.Repeat("x", 5<<20)+`"}`), nil, 200, `{"id":"x","result":{"error":"Input too large`},
		{"POST", "/call", call("vant_commit", `{"unknown":1}`), nil, 200, `{"id":"x","result":{"committed":true,"message":"Agent update"`},
	} {
		if status, body := v.Send(c.method, c.path, c.body, c.headers...); status != c.status || !strings.HasPrefix(body, c.want) || c.want == "" && body != "" {
			t.Errorf("%s %s %.100s %v: got %d %.300s", c.method, c.path, c.body, c.headers, status, body)
		}
	}
	_, tools := v.Send(http.MethodGet, "/tools", "")
	if names := gjson.Get(tools, "tools.#.name").Raw; !strings.HasPrefix(names, `["vant_get_memory","vant_set_memory","vant_list_branches","vant_create_branch","vant_switch_branch","vant_commit","vant_sync","vant_lock","vant_health",`) {
		t.Errorf("the tools are %s", names)
	}
	equal(t, v.Must("vant_protection", nil).Get("[maxInputSize,circuit.failures]").Raw, "[1000,0]")
	equal(t, testkit.Finish(p.Command("git", "-C", folder, "ls-files"), "").Stdout, "models/public/identity.md\nmodels/public/meta.json\n")

	// Each agent has its branch, also after the hub was stopped or killed.
	v.As("a").Must("vant_switch_branch", `{"name":"a"}`)
	p.Run("stop")
	equal(t, v.As("a").Must("vant_list_branches", nil).Raw, `{"branches":["* agents/a","main"]}`)
	if err := p.Hub().Kill(); err != nil {
		t.Fatal(err)
	}
	testkit.Await(t, "another hub", func() bool { return v.Call("vant_list_branches", nil).Raw == `{"branches":["agents/a","* main"]}` })

	p.Configure("[policy]\npreset = 'read-only'")
	equal(t, v.Call("vant_set_memory", `{"file":"x","content":"x"}`).Get("token").Str, "denied_by_policy")
}

func TestKeys(t *testing.T) {
	status := func(v testkit.Vant, key string) string {
		code, _ := v.Send(http.MethodGet, "/tools", "", "X-API-Key", key)
		return fmt.Sprint(code)
	}
	_, open, _ := inVantFolder(t, "MCP_REQUIRE_API_KEY=false")
	_, keyed, _ := inVantFolder(t, "MCP_REQUIRE_API_KEY=false\nMCP_API_KEY='sesame' # ours")
	equal(t, status(open, "")+status(keyed, "")+status(keyed, keyed.Key)+status(keyed, "sesame"), "200401401200")

	p := testkit.NewProduct(t)
	v := p.Vant()
	rotated := strings.TrimSpace(p.Run("token", "--rotate"))
	equal(t, status(v, v.Key)+status(v, rotated), "401200")
	taken := p.Try("", "--server", "--port", v.URL[strings.LastIndex(v.URL, ":")+1:])
	if taken.Status == 0 || !strings.Contains(taken.Stderr, "--port") {
		t.Errorf("a taken port gives %+v", taken)
	}
}

func TestATimedOutCallIsWithdrawn(t *testing.T) {
	p, v, folder := inVantFolder(t, "MCP_TIMEOUT=300")
	p.Configure("[policy]\nmemory = 'confirm'")
	equal(t, v.Call("vant_set_memory", `{"file":"x","content":"x"}`).Get("error").Str, "Timeout: 300ms")
	testkit.Await(t, "no pending approval", func() bool { return !gjson.Get(p.Run("approvals", "--json"), "pending.0").Exists() })
	if _, err := os.Stat(filepath.Join(folder, "models", "public", "x.md")); err == nil {
		t.Error("the note was written")
	}
}

// These are the requests that Vant's documentation makes, from the same three clients.
func TestCurlNodeAndPython(t *testing.T) {
	p := testkit.NewProduct(t)
	v := p.Vant()
	address := strings.Replace(v.URL, "127.0.0.1", "localhost", 1) + "/call"
	run := func(program string, arguments ...string) string {
		t.Helper()
		outcome := testkit.Finish(p.Command(program, arguments...), "")
		if outcome.Status != 0 {
			t.Fatalf("%s: %+v", program, outcome)
		}
		return strings.TrimSpace(outcome.Stdout)
	}
	remote := t.TempDir()
	run("git", "init", "-q", "--bare", remote)
	run("git", "-C", remote, "config", "receive.autogc", "false") // which would outlive the push
	p.Run("memory", "connect", remote)
	for _, c := range [][3]string{
		{`"vant_set_memory", "arguments": {"file": "lessons", "content": "# Lessons\n\n- Test first", "commit": true}`, "[file,written,committed]", `["models/public/lessons.md",true,true]`},
		{`"vant_get_memory"`, "@this", `{"lessons":"# Lessons\n\n- Test first"}`},
		{`"vant_get_memory", "arguments": {"files": ["identity", "lessons"]}`, "@keys", `["lessons"]`},
		{`"vant_create_branch", "arguments": {"name": "experiment-1"}`, "{branch,created}", `{"branch":"experiment-1","created":true}`},
		{`"vant_switch_branch", "arguments": {"name": "agent-1"}`, "[branch,switched]", `["agent-1",true]`},
		{`"vant_list_branches"`, "branches.0", `"* agents/agent-1"`},
		{`"vant_commit", "arguments": {"message": "Learned"}`, "[committed,message]", `[true,"Learned"]`},
		{`"vant_sync", "arguments": {"direction": "push"}`, "[synced,direction]", `[true,"push"]`},
		{`"vant_lock", "arguments": {"action": "acquire", "agentId": "agent-1"}`, "[acquired,token]", `[true,true]`},
		{`"vant_lock", "arguments": {"action": "release", "agentId": "agent-1"}`, "@this", `{"released":true}`},
	} {
		body := run(testkit.Need(t, "curl"), "-s", "-X", "POST", address, "-H", "Content-Type: application/json", "-H", "X-API-Key: "+v.Key,
			"-d", "{\n \"jsonrpc\": \"2.0\", \"method\": \"tools/call\",\n \"params\": {\"name\": "+c[0]+"},\n \"id\": 1\n}")
		equal(t, gjson.Get(body, "result").Get(c[1]).Raw, c[2])
	}
	equal(t, run(testkit.Need(t, "node/bin/node"), "--input-type=module", "-e", `
		const [url, key] = process.argv.slice(1)
		const params = { name: 'vant_set_memory', arguments: { file: 'goals', content: '# Goals\n\nFinish!', commit: true } }
		const response = await fetch(url, { method: 'POST', headers: { 'X-API-Key': key }, body: JSON.stringify({ method: 'tools/call', params, id: 1 }) })
		console.log((await response.json()).result.committed)`, address, v.Key), "true")
	equal(t, run(testkit.Need(t, "/usr/bin/python3"), "-c", `import requests, sys
body = {"method": "tools/call", "params": {"name": "vant_get_memory", "arguments": {}}, "id": 1}
print(requests.post(sys.argv[1], json=body, headers={"X-API-Key": sys.argv[2]}).json()["result"]["goals"])`, address, v.Key), "# Goals\n\nFinish!")
}
