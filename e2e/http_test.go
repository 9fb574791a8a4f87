package e2e

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// A webHub is a running hub with the test server as the source "app".
type webHub struct {
	*testkit.Product
	t                  *testing.T
	server, url, token string
}

func newWebHub(t *testing.T, settings string) *webHub {
	t.Helper()
	h := &webHub{Product: testkit.NewProduct(t), t: t, server: testkit.Build(t, "internal/testkit/fakeserver")}
	h.set(settings)
	h.url, h.token = h.URL(), h.Token()
	return h
}

func (h *webHub) set(settings string) {
	h.Configure("%s\n[servers.app]\ncommand = %q\nargs = ['-filler', '60', '-tools', 'tools.json']\ncwd = %q\n", settings, h.server, h.User)
}

func (h *webHub) post(body string, headers ...string) testkit.Response {
	h.t.Helper()
	usual := []string{"Authorization: Bearer " + h.token, "Content-Type: application/json", "Accept: application/json, text/event-stream"}
	return testkit.Fetch(h.t, "POST", h.url+"/mcp", body, append(usual, headers...)...)
}

const httpInitialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-03-26","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`

// session returns the header of a new session.
func (h *webHub) session(headers ...string) string {
	return "Mcp-Session-Id: " + h.post(httpInitialize, headers...).Header.Get("Mcp-Session-Id")
}

func httpCall(name, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, name, arguments)
}

func httpAnswer(response testkit.Response) testkit.Answer {
	return testkit.Answer{Result: response.JSON().Get("result")}
}

// sdkClient connects the SDK's client, and counts the list_changed that it gets.
func (h *webHub) sdkClient(revision string) (*mcp.ClientSession, *atomic.Int32) {
	h.t.Helper()
	changes := new(atomic.Int32)
	client := mcp.NewClient(&mcp.Implementation{Name: "sdk", Version: "1"}, &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changes.Add(1) },
	})
	transport := &mcp.StreamableClientTransport{Endpoint: h.url + "/mcp", HTTPClient: &http.Client{Transport: testkit.Bearer(h.token)}, MaxRetries: -1}
	session, err := client.Connect(h.t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	if err != nil {
		h.t.Fatal(err)
	}
	h.t.Cleanup(func() { session.Close() })
	return session, changes
}

func (h *webHub) awaitNonePending() {
	h.t.Helper()
	testkit.Await(h.t, "an empty queue", func() bool { return !gjson.Get(h.Run("approvals", "--json"), "pending.0").Exists() })
}

func TestHTTPServesEveryRevision(t *testing.T) {
	t.Parallel()
	h := newWebHub(t, "")
	for _, revision := range []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"} {
		h.set(announced)
		session, changes := h.sdkClient(revision)
		if got := session.InitializeResult().ProtocolVersion; got != revision {
			t.Errorf("asked for %s, got %s", revision, got)
		}
		if list, err := session.ListTools(t.Context(), nil); err != nil || len(list.Tools) != 5 {
			t.Fatalf("%s: %v, %v", revision, list, err)
		}
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "app__echo", Arguments: map[string]any{"text": revision}})
		if err != nil || result.Content[0].(*mcp.TextContent).Text != revision {
			t.Fatalf("%s: %v, %v", revision, result, err)
		}
		surfaces := []string{"direct", "code"}
		testkit.Await(t, "list_changed in "+revision, func() bool { // the client opens its stream in the background
			slices.Reverse(surfaces)
			h.set(fmt.Sprintf("surface = %q\n%s", surfaces[0], announced))
			return changes.Load() > 0
		})

		ctx, cancel := context.WithCancel(t.Context())
		go session.CallTool(ctx, &mcp.CallToolParams{Name: "app__write"}) //nolint:errcheck // it is cancelled
		if client := h.AwaitApproval().Get("client").Str; client != "sdk" {
			t.Errorf("%s: the client is %q", revision, client)
		}
		cancel()
		h.awaitNonePending()
	}
}

func TestHTTPPassesLongArgumentsByteForByte(t *testing.T) {
	t.Parallel()
	h := newWebHub(t, "")
	session, text := h.session(), strings.Repeat(`caf\u00e9 \"é\"\n`, 500)
	long := `{"n":1.50,"text":"` + text + `"}`
	for _, params := range []string{
		`"name":"app__arguments","arguments":` + long,
		`"arguments":` + long + `,"name":"app__arguments"`,
		`"_meta":{"copy":` + long + `},"name":"app__arguments","arguments":` + long,
		`"name":"call_tool","arguments":{"name":"app__arguments","arguments":` + long + "}",
	} {
		if got := httpAnswer(h.post(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{`+params+"}}", session)).Text(); got != long {
			t.Errorf("%.60s: the server got %.200s", params, got)
		}
	}
	if token := httpAnswer(h.post(httpCall("app__echo", `{"note":"`+text+`"}`), session)).Token(); token != "invalid_arguments" {
		t.Errorf("long arguments that do not fit gave %q", token)
	}
	stateless, _ := h.sdkClient("2026-07-28")
	result, err := stateless.CallTool(t.Context(), &mcp.CallToolParams{Name: "app__echo", Arguments: map[string]any{"text": text}})
	if err != nil || result.Content[0].(*mcp.TextContent).Text != text {
		t.Errorf("without a session: %v, %v", result, err)
	}
}

func TestHTTPRefusals(t *testing.T) {
	t.Parallel()
	h := newWebHub(t, "")
	session, ping := h.session(), `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	for _, c := range []struct {
		body, header string
		status       int
	}{
		{ping, session, 200},
		{"\uFEFF" + ping + "\r\n", session, 200},
		{"[" + ping + "]", session, 200},
		{ping, "Origin: " + h.url, 200},
		{ping, "Host: LocalHost:9", 200},
		{ping, "Authorization: bearer " + h.token, 200},
		{ping, "Authorization: ", 401},
		{ping, "Authorization: Bearer ", 401},
		{ping, "Authorization: Bearer " + h.token[:len(h.token)-1], 401},
		{ping, "Origin: http://127.0.0.1:9", 403},
		{ping, "Origin: null", 403},
		{ping, "Host: 127.0.0.1.example.invalid", 403},
		{ping, "Mcp-Session-Id: forgotten", 404},
		{httpInitialize, "Mcp-Session-Id: forgotten", 200},
		{ping, "X-Agent-Id: " + strings.Repeat("a", 101), 400},
		{`{"jsonrpc":`, session, 400},
		{"", session, 400},
		{strings.Repeat("[", 100_000), session, 400},
		{`{"jsonrpc":"2.0","id":1,"method":"ping","params":` + strings.Repeat("[", 300) + strings.Repeat("]", 300) + "}", session, 400},
	} {
		if got := h.post(c.body, c.header); got.Status != c.status {
			t.Errorf("%.60s with %.60s: status %d, want %d: %.200s", c.body, c.header, got.Status, c.status, got.Body)
		}
	}
	deep := httpCall("app__arguments", `{"a":`+strings.Repeat("[", 300)+strings.Repeat("]", 300)+"}")
	if got := h.post(deep, session); httpAnswer(got).Token() != "too_large" {
		t.Errorf("a deep call: %+v", got)
	}
	if got := h.post(strings.Repeat(" ", 64<<20+1), session, "Expect: 100-continue"); got.Status != 413 || !strings.Contains(got.Body, "too_large") {
		t.Errorf("a huge call: %+v", got)
	}
	large := strings.Repeat("x", 5<<20)
	if got := httpAnswer(h.post(httpCall("app__echo", `{"text":"`+large+`"}`), session)); got.Get("stored.bytes").Int() != 5<<20 {
		t.Errorf("a large call: %.300s", got.Text())
	}
	if got := h.post(httpCall("app__arguments", `{"id":725653563933458432}`), session); strings.Count(got.Body, "725653563933458432") != 2 {
		t.Errorf("digits were lost: %s", got.Body)
	}
	if got := testkit.Fetch(t, "DELETE", h.url+"/mcp", "", "Authorization: Bearer "+h.token, session); got.Status != 204 || h.post(ping, session).Status != 404 {
		t.Errorf("the session outlived DELETE: %+v", got)
	}
}

func TestHTTPHeadersMustMatchTheBody(t *testing.T) {
	t.Parallel()
	h := newWebHub(t, "surface = 'direct'")
	h.WriteFile("tools.json", `[{"name":"query","annotations":{"readOnlyHint":true},"inputSchema":{"type":"object","properties":`+
		`{"place":{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}}}}]`)
	h.Run("call", "app__announce")
	stateless := func(method, params string, headers ...string) testkit.Response {
		const meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
		return h.post(fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{%s%s}}`, method, params, meta),
			append([]string{"Mcp-Protocol-Version: 2026-07-28", "Mcp-Method: " + method}, headers...)...)
	}
	testkit.Await(t, "the tool", func() bool { return strings.Contains(stateless("tools/list", "").Body, `"region"`) })
	// No listed tool asks for an Mcp-Param header, so there is none to check.
	wantNoText(t, stateless("tools/list", "").Body, "x-mcp-header")
	const call = `"name":"app__query","arguments":{"place":{"region":"west"}},`
	answered := stateless("tools/call", call, "Mcp-Name: app__query")
	wantEqual(t, answered.Body, answered.Status == 200 && !httpAnswer(answered).IsError(), true)
	for _, headers := range [][]string{nil, {"Mcp-Name: app__echo"}, {"Mcp-Name: app__query", "Mcp-Method: tools/list"}} {
		refused := stateless("tools/call", call, headers...)
		wantEqual(t, fmt.Sprint(headers), fmt.Sprint(refused.Status, refused.JSON().Get("error.code").Int()), "400 -32020")
	}
}

func TestHTTPAgentsKeepTheirOwnCalls(t *testing.T) {
	t.Parallel()
	h := newWebHub(t, "[limits]\nwait = '50ms'")
	owns := func(id string, headers ...string) bool {
		return httpAnswer(h.post(httpCall("read_result", `{"id":"`+id+`"}`), headers...)).Token() == "awaiting_approval"
	}
	begin := func(headers ...string) string {
		return park(t, func() testkit.Answer { return httpAnswer(h.post(httpCall("app__write", "{}"), headers...)) })
	}
	session := h.session()
	if id := begin(session); !owns(id, session) || owns(id, h.session()) || owns(id) {
		t.Error("a session is not its own agent")
	}
	if id := begin(h.session("X-Agent-Id: ada")); !owns(id, h.session("X-Agent-Id: ada")) || !owns(id, "X-Agent-Id: ada") || owns(id, "X-Agent-Id: bo") {
		t.Error("X-Agent-Id does not name the agent")
	}
	id := h.Connect().Call("app__write", nil).Get("error.id").Str
	bearer := "Authorization: Bearer " + h.token
	agent := testkit.Fetch(t, "GET", h.url+"/approvals", "", bearer).JSON().Get(`pending.#(id=="` + id + `").agent`).Str
	if agent == "" || owns(id, "X-Agent-Id: "+agent) {
		t.Errorf("an HTTP client can pose as the stdio agent %q", agent)
	}
	for _, method := range []string{"POST", "PUT", "PATCH", "DELETE"} {
		for _, path := range []string{"/approvals", "/approvals/" + id, "/approvals/" + id + "/approve"} {
			if got := testkit.Fetch(t, method, h.url+path, "{}", bearer); got.Status != 405 {
				t.Errorf("%s %s: %d", method, path, got.Status)
			}
		}
	}
	if got := testkit.Fetch(t, "GET", h.url+"/approvals", ""); got.Status != 401 {
		t.Errorf("approvals without the token: %d", got.Status)
	}
}

func TestRotationCutsOffTheOldToken(t *testing.T) {
	t.Parallel()
	h := newWebHub(t, "")
	session, _ := h.sdkClient("2025-11-25")
	go session.CallTool(t.Context(), &mcp.CallToolParams{Name: "app__write"}) //nolint:errcheck // it is cut off
	h.AwaitApproval()
	bridged := h.bridged(h.url, h.token).Connect()
	bridged.Must("app__echo", `{"text":"a"}`)

	next := strings.TrimSpace(h.Run("token", "--rotate"))
	if got := h.post(httpInitialize); got.Status != 401 {
		t.Errorf("the old token: %d", got.Status)
	}
	h.awaitNonePending()
	testkit.Await(t, "the forwarder to be refused", func() bool {
		answer := bridged.Call("app__echo", `{"text":"a"}`)
		if !answer.IsError() {
			t.Fatal("the forwarder's connection outlived its token")
		}
		return strings.Contains(answer.Text(), "token rejected")
	})
	if h.token = next; h.post(httpInitialize).Status != 200 {
		t.Error("the new token is refused")
	}
}

// bridged returns the program in another home, set to forward to a URL.
func (h *webHub) bridged(url, token string) *testkit.Product {
	p := testkit.NewProduct(h.t)
	p.Env = append(p.Env, "VANTAGE_BRIDGE_URL="+url, "VANTAGE_BRIDGE_TOKEN="+token)
	return p
}

func TestStdioForwardsToTheHTTPDoor(t *testing.T) {
	t.Parallel()
	h := newWebHub(t, "")
	far := h.bridged(h.url+"/mcp/", h.token+"\n")
	for _, revision := range []string{"2025-06-18", "2026-07-28"} {
		client := far.Stdio("--surface", "direct", "--only", "app", "--require", "app").Greet(revision, "far")
		if !slices.Contains(client.ToolNames(), "app__echo") || client.Must("app__echo", `{"text":"hi"}`).Text() != "hi" {
			t.Errorf("%s: no echo", revision)
		}
	}
	if len(far.Hubs()) > 0 {
		t.Error("the forwarder started a hub")
	}

	other, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	go http.Serve(other, http.NotFoundHandler()) //nolint:errcheck // it ends with the listener
	refused := func(want, url, token string, flags ...string) {
		t.Helper()
		if got := h.bridged(url, token).Try("", append(flags, "--stdio")...); got.Status != 1 || !strings.Contains(got.Stderr, want) || got.Stdout != "" {
			t.Errorf("want %q, got %+v", want, got)
		}
	}
	refused("token rejected", h.url, "wrong")
	refused("not reachable", "http://"+other.Addr().String(), h.token)
	refused("VANTAGE_BRIDGE_TOKEN is not", h.url, "")
	refused("must be an address", "nonsense", h.token)
	refused("--brain", h.url, h.token, "--brain", "elsewhere")
	refused("not reachable", "http://"+vacantAddress(t).String(), h.token)
}

func TestTheDoorTakesTheNextFreePort(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	port := taken.Addr().(*net.TCPAddr).Port
	h := newWebHub(t, "")
	h.set(fmt.Sprint("port = ", port))
	var got int
	h.url = h.URL()
	if _, err := fmt.Sscanf(h.url, "http://127.0.0.1:%d", &got); err != nil || got <= port || got > port+100 || h.post(httpInitialize).Status != 200 {
		t.Errorf("with port %d taken, the door is at %s", port, h.url)
	}
}

func TestRealClientsConnectByHTTP(t *testing.T) {
	t.Parallel()
	h := newWebHub(t, "pinned = ['app__tree']")
	h.WriteFile("tools.json", `[{"name":"tree","inputSchema":{"anyOf":[{"$ref":"#/$defs/node"}],"$defs":{"node":{"properties":`+
		`{"children":{"type":"array"},"parent":{"$ref":"#/$defs/node"},"any":true,"size":{"minimum":0,"exclusiveMinimum":true}}}}}}]`)
	h.Run("call", "app__announce")
	agents, url, header := h.PrepareAgents(), h.url+"/mcp", "Authorization: Bearer "+h.token
	h.Output(agents.Claude, "mcp", "add", "-s", "user", "--transport", "http", "vantage", url, "--header", header)
	if tools := h.ToolsInClaude(agents.Claude, "vantage"); !slices.Contains(tools, "app__tree") {
		t.Errorf("Claude Code kept the tools %q", tools)
	}
	h.Output(agents.Gemini, "mcp", "add", "-s", "user", "--transport", "http", "vantage", url, "--header", header)
	wantText(t, h.Output(agents.Gemini, "mcp", "list"), "- Connected")
	h.Env = append(h.Env, "TOKEN="+h.token)
	h.Output(agents.Codex, "mcp", "add", "vantage", "--url", url, "--bearer-token-env-var", "TOKEN")
	wantEqual(t, "a call by Codex", h.CallThroughCodex(agents.Codex, "vantage", "call_tool", `{"name":"app__echo","arguments":{"text":"hi"}}`).Text(), "hi")
}
