package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

const (
	withSessions = "2025-11-25"
	stateless    = "2026-07-28"
)

// A library is a hosted server with a little of everything that is not a tool.
type library struct {
	*mcp.Server
	url           string
	restart       func() // forgets the sessions, and drops their streams
	subscriptions atomic.Int32
	requests      atomic.Int32
	down          atomic.Bool
	arrived       chan struct{} // by the tool wait
}

func newLibrary(t *testing.T, p *testkit.Product, name, revision string) *library {
	l := &library{arrived: make(chan struct{})}
	l.Server = mcp.NewServer(&mcp.Implementation{Name: name}, &mcp.ServerOptions{
		PageSize: 1, SupportedProtocolVersions: []string{revision},
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { l.subscriptions.Add(1); return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { l.subscriptions.Add(-1); return nil },
		CompletionHandler: func(_ context.Context, r *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
			return &mcp.CompleteResult{Completion: mcp.CompletionResultDetails{Values: []string{name + " " + r.Params.Ref.Name + r.Params.Ref.URI}}}, nil
		},
	})
	read := func(_ context.Context, r *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		text := name + " has " + r.Params.URI
		if strings.HasSuffix(r.Params.URI, "/huge") {
			text = strings.Repeat("é", 1<<20)
		} else if strings.HasSuffix(r.Params.URI, "/excessive") {
			text = strings.Repeat("x", 64<<20)
		}
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: text}}}, nil
	}
	for _, uri := range []string{"note://" + name, "note://common", "vantage://tools/catalog"} {
		l.AddResource(&mcp.Resource{Name: "note", URI: uri}, read)
	}
	l.AddResourceTemplate(&mcp.ResourceTemplate{Name: "page", URITemplate: name + "://pages/{id}"}, read)
	l.AddResourceTemplate(&mcp.ResourceTemplate{Name: "file", URITemplate: "file:///{+path}"}, read)
	l.addPrompt("greet")
	reads := &mcp.ToolAnnotations{ReadOnlyHint: true}
	mcp.AddTool(l.Server, &mcp.Tool{Name: "log", Annotations: reads}, func(ctx context.Context, r *mcp.CallToolRequest, in struct{ Text string }) (*mcp.CallToolResult, any, error) {
		for _, level := range []mcp.LoggingLevel{"debug", "error"} {
			r.Session.Log(ctx, &mcp.LoggingMessageParams{Level: level, Data: fmt.Sprint(level, " ", in.Text)}) //nolint:errcheck // the test looks for it
		}
		return nil, nil, nil
	})
	mcp.AddTool(l.Server, &mcp.Tool{Name: "wait", Annotations: reads}, func(context.Context, *mcp.CallToolRequest, any) (*mcp.CallToolResult, any, error) {
		l.arrived <- struct{}{}
		<-l.arrived
		return nil, nil, nil
	})
	// A write that asks two questions, one after the other.
	mcp.AddTool(l.Server, &mcp.Tool{Name: "interview"}, func(_ context.Context, r *mcp.CallToolRequest, _ any) (*mcp.CallToolResult, any, error) {
		heard := r.Params.RequestState
		if answer, ok := r.Params.InputResponses["word"].(*mcp.ElicitResult); ok {
			heard += fmt.Sprint(answer.Content["word"], ";")
		}
		if strings.Count(heard, ";") == 2 {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: heard}}}, nil, nil
		}
		schema := map[string]any{"type": "object", "properties": map[string]any{"word": map[string]any{"type": "string"}}}
		return &mcp.CallToolResult{RequestState: heard, InputRequests: mcp.InputRequestMap{"word": &mcp.ElicitParams{Message: "Which word?", RequestedSchema: schema}}}, nil, nil
	})
	var handler atomic.Pointer[mcp.StreamableHTTPHandler]
	forgetSessions := func() {
		handler.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return l.Server },
			&mcp.StreamableHTTPOptions{Stateless: revision == stateless, PropagateRequestCancellation: true}))
	}
	forgetSessions()
	hosted := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if l.requests.Add(1); l.down.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		handler.Load().ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		p.Try("", "stop")
		hosted.CloseClientConnections()
		hosted.Close()
	})
	l.url, l.restart = hosted.URL, func() {
		forgetSessions()
		hosted.CloseClientConnections()
	}
	return l
}

func (l *library) addPrompt(name string) {
	l.AddPrompt(&mcp.Prompt{Name: name, Arguments: []*mcp.PromptArgument{{Name: "who", Required: true}}},
		func(_ context.Context, r *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
			return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: "Hello, " + r.Params.Arguments["who"]}}}}, nil
		})
}

func (l *library) table(name string) string {
	return fmt.Sprintf("[servers.%s]\nurl = %q\n", name, l.url)
}

func (l *library) update(uri string) {
	l.ResourceUpdated(context.Background(), &mcp.ResourceUpdatedNotificationParams{URI: uri}) //nolint:errcheck // it returns none
}

// inEveryPairing runs a test for each revision of the client with each of the server.
func inEveryPairing(t *testing.T, test func(t *testing.T, client, server string)) {
	for _, client := range []string{withSessions, stateless} {
		for _, server := range []string{withSessions, stateless} {
			t.Run("client "+client+" server "+server, func(t *testing.T) {
				t.Parallel()
				test(t, client, server)
			})
		}
	}
}

func readText(c *testkit.Client, uri string) string {
	response := c.Request("resources/read", map[string]string{"uri": uri})
	return response.Get("result.contents.0.text").Str + response.Get("error.message").Str
}

// received returns the params of each notification or request with that method, as one text.
func received(c *testkit.Client, method string) (all string) {
	for _, message := range c.Others() {
		if message.Get("method").Str == method {
			all += message.Get("params").Raw + "\n"
		}
	}
	return all
}

func subscribe(c *testkit.Client, revision, uri string) (unsubscribe func()) {
	if revision == withSessions {
		if response := c.Request("resources/subscribe", map[string]string{"uri": uri}); !response.Get("result").Exists() {
			c.T.Fatalf("%s", response.Raw)
		}
		return func() { c.Request("resources/unsubscribe", map[string]string{"uri": uri}) }
	}
	before := received(c, "notifications/subscriptions/acknowledged")
	listening := c.Begin("subscriptions/listen", fmt.Sprintf(`{"notifications":{"promptsListChanged":true,"resourceSubscriptions":[%q]}}`, uri))
	testkit.Await(c.T, "the acknowledgement", func() bool { return received(c, "notifications/subscriptions/acknowledged") != before })
	return listening.Cancel
}

func TestResourcesAndPromptsPassThrough(t *testing.T) {
	inEveryPairing(t, func(t *testing.T, client, server string) {
		p := racing(t)
		one, two := newLibrary(t, p, "one", server), newLibrary(t, p, "two", server)
		p.Configure("%s%sprefix = false", one.table("one"), two.table("two"))
		c := p.Stdio().Greet(client, "test")

		uris := c.Request("resources/list", nil).Get("result.resources.#.uri").Raw
		wantText(t, uris, `"note://one"`, `"note://two"`, `"vantage://servers/one/note://common"`, `"vantage://servers/two/note://common"`)
		wantEqual(t, "who lists the hub's own URI", strings.Count(uris, `"vantage://tools/catalog"`), 1)
		wantEqual(t, "a listed resource", readText(c, "note://two"), "two has note://two")
		wantEqual(t, "a template's", readText(c, "one://pages/7"), "one has one://pages/7")
		wantEqual(t, "a large one", len(readText(c, "one://pages/huge")), 2<<20)
		wantText(t, readText(c, "note://common"), "several servers", "vantage://servers/two/note://common")
		wantText(t, c.Request("resources/read", `{"uri":"vantage://servers/two/note://common"}`).Get("result.contents.0").Raw,
			"two has note://common", `"vantage://servers/two/note://common"`)
		wantText(t, readText(c, "note://nobody"), "not found")
		wantText(t, readText(c, "vantage://servers/one/file://"+filepath.ToSlash(p.Home)+"/secrets.json"), "denied_by_policy")
		wantText(t, c.Request("resources/templates/list", nil).Raw, `"one://pages/{id}"`, `"vantage://servers/two/file:///{+path}"`)

		wantEqual(t, "prompts", c.Request("prompts/list", nil).Get("result.prompts.#.name").Raw, `["one__greet","greet"]`)
		wantText(t, c.Request("prompts/get", `{"name":"one__greet","arguments":{"who":"you"}}`).Raw, "Hello, you")
		wantEqual(t, "the server's own refusal", c.Request("prompts/get", `{"name":"greet"}`).Get("error.code").Int(), -32602)
		for reference, want := range map[string]string{
			`{"type":"ref/prompt","name":"one__greet"}`:                             "one greet",
			`{"type":"ref/resource","uri":"vantage://servers/two/file:///{+path}"}`: "two file:///{+path}",
		} {
			response := c.Request("completion/complete", `{"ref":`+reference+`,"argument":{"name":"who","value":""}}`)
			wantEqual(t, response.Raw, response.Get("result.completion.values.0").Str, want)
		}
		wantText(t, p.Run("log"), "one__prompts/get", "two__resources/read")

		p.Run("stop")
		before := one.requests.Load()
		wantText(t, p.Connect().Request("resources/list", nil).Raw, "note://one")
		wantEqual(t, "requests for a cached list", one.requests.Load(), before)
	})
}

func TestSubscriptionsReachTheirClientAlone(t *testing.T) {
	inEveryPairing(t, func(t *testing.T, client, server string) {
		p := racing(t)
		l := newLibrary(t, p, "one", server)
		p.Configure("%s", l.table("one")+shared)
		first, second, bystander := p.Stdio().Greet(client, "test"), p.Stdio().Greet(client, "test"), p.Connect()
		awaitUpdate := func(c *testkit.Client) {
			t.Helper()
			before := received(c, "notifications/resources/updated")
			testkit.Await(t, "an update", func() bool {
				l.update("note://one")
				return strings.Count(strings.TrimPrefix(received(c, "notifications/resources/updated"), before), "note://one") > 1 // the hub sends one after a gap
			})
		}
		first.Request("prompts/list", nil)
		endFirst, endSecond := subscribe(first, client, "note://one"), subscribe(second, client, "note://one")
		wantEqual(t, "the server's subscriptions", l.subscriptions.Load(), 1)
		awaitUpdate(second)
		endSecond()
		awaitUpdate(first)
		l.addPrompt("new")
		first.AwaitOther("method", "notifications/prompts/list_changed")
		wantText(t, first.Request("prompts/list", nil).Raw, "one__new")

		endFirst()
		testkit.Await(t, "the server to have no subscriber", func() bool { return l.subscriptions.Load() == 0 })

		subscribe(second, client, "note://one")
		p.Configure("%sstart_timeout = '59s'", l.table("one")) // so the source is made anew
		awaitUpdate(second)

		subscribe(first, client, "one://pages/1")
		p.Hub().Kill() //nolint:errcheck // the wait below tells
		testkit.Await(t, "the subscription to outlive the hub", func() bool {
			if len(p.Hubs()) > 1 {
				l.update("one://pages/1")
			}
			return strings.Count(received(first, "notifications/resources/updated"), "one://pages/1") > 1
		})
		wantEqual(t, "a bystander's updates", received(bystander, "notifications/resources/updated"), "")
	})
}

func TestASubscriptionOutlastsARestartOfAHostedServer(t *testing.T) {
	t.Parallel()
	p := racing(t)
	l := newLibrary(t, p, "one", withSessions)
	p.Configure("%s", l.table("one"))
	c := p.Connect()
	subscribe(c, withSessions, "note://one")
	testkit.Await(t, "an update", func() bool {
		l.update("note://one")
		return received(c, "notifications/resources/updated") != ""
	})
	l.restart()
	testkit.Await(t, "the new session to subscribe", func() bool { return l.subscriptions.Load() >= 2 })
}

func TestAResourcePastTheLimitIsRefused(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	p.Configure("%s", newLibrary(t, p, "one", withSessions).table("one"))
	c := p.Connect()
	wantText(t, readText(c, "one://pages/excessive"), "too_large", "the server one", "64 MiB")
	wantEqual(t, "the next read", readText(c, "note://one"), "one has note://one")
}

func TestLogsReachTheirClientAlone(t *testing.T) {
	for _, server := range []string{withSessions, stateless} {
		p := racing(t)
		l := newLibrary(t, p, "one", server)
		p.RunWith(`hunter"2-secret`, "secret", "key")
		p.Configure("%s", l.table("one"))
		curious, calm, silent := p.Connect(), p.Connect(), p.Connect()
		curious.Request("logging/setLevel", `{"level":"debug"}`)
		calm.Request("logging/setLevel", `{"level":"error"}`)
		curious.Must("one__log", `{"Text":"first hunter\"2-secret"}`)
		calm.Must("one__log", `{"Text":"second"}`)
		silent.Must("one__log", `{"Text":"third"}`)

		waiting := calm.BeginCall("one__wait", nil)
		<-l.arrived
		curious.Must("one__log", `{"Text":"overlapping"}`)
		l.arrived <- struct{}{}
		waiting.Wait()

		p.Run("stop")
		calm.Must("one__log", `{"Text":"after a restart"}`)
		wantText(t, received(curious, "notifications/message"), "debug first [secret]", "error first", `"logger":"one"`)
		wantNoText(t, received(curious, "notifications/message"), "second", "third", "hunter")
		wantText(t, received(calm, "notifications/message"), "error second", "error after a restart")
		wantNoText(t, received(calm, "notifications/message"), "debug", "first", "third", "overlapping")
		wantEqual(t, "without a level", received(silent, "notifications/message"), "")
	}
}

func TestADeniedSourceShowsNothing(t *testing.T) {
	p := racing(t)
	open, hidden := newLibrary(t, p, "open", withSessions), newLibrary(t, p, "hidden", withSessions)
	tables := open.table("open") + hidden.table("hidden")
	p.Configure("%s", tables)
	earlier := p.Connect()
	earlier.Request("resources/list", nil)
	subscribe(earlier, withSessions, "note://hidden")
	subscribe(earlier, withSessions, "note://open")
	check := func(c *testkit.Client) {
		t.Helper()
		for _, list := range []string{"resources/list", "resources/templates/list", "prompts/list"} {
			wantNoText(t, c.Request(list, nil).Raw, "hidden")
		}
		wantEqual(t, "a URI that both have", readText(c, "note://common"), "open has note://common")
		for _, request := range [][2]string{
			{"resources/read", `{"uri":"note://hidden"}`},
			{"resources/read", `{"uri":"vantage://servers/hidden/note://hidden"}`},
			{"resources/subscribe", `{"uri":"vantage://servers/hidden/note://hidden"}`},
			{"prompts/get", `{"name":"hidden__greet","arguments":{"who":"me"}}`},
			{"completion/complete", `{"ref":{"type":"ref/prompt","name":"hidden__greet"},"argument":{"name":"who","value":""}}`},
			{"completion/complete", `{"ref":{"type":"ref/resource","uri":"hidden://pages/{id}"},"argument":{"name":"id","value":""}}`},
		} {
			absent := c.Request(request[0], strings.ReplaceAll(request[1], "hidden", "absent")).Get("error").Raw
			if got := c.Request(request[0], request[1]).Get("error").Raw; got == "" || got != strings.ReplaceAll(absent, "absent", "hidden") {
				t.Errorf("%s: %s, but for a source that does not exist: %s", request, got, absent)
			}
		}
	}
	check(p.Connect("--only", "open"))
	p.Configure("policy.tools = { 'hidden__*' = 'deny' }\n%s", tables)
	earlier.AwaitOther("method", "notifications/resources/list_changed")
	check(earlier)
	testkit.Await(t, "an update of the open source", func() bool {
		hidden.update("note://hidden")
		open.update("note://open")
		return received(earlier, "notifications/resources/updated") != ""
	})
	wantNoText(t, received(earlier, "notifications/resources/updated"), "hidden")
}

func TestTheReferenceServerPassesThrough(t *testing.T) {
	p := racing(t)
	p.Run("add", "ev", "--", testkit.Need(t, "node/bin/node"), testkit.Need(t, "servers/node_modules/@modelcontextprotocol/server-everything/dist/index.js"))
	c := p.Connect()
	for _, resource := range c.Request("resources/list", nil).Get("result.resources.#.uri").Array() {
		if response := c.Request("resources/read", map[string]string{"uri": resource.Str}); !response.Get("result.contents.0").Exists() {
			t.Errorf("%s: %s", resource, response.Raw)
		}
	}
	link := c.Must("ev__get-resource-links", `{"count":2}`).Result.Get("content.2.uri").Str
	wantText(t, readText(c, link), "Resource 2")
	wantText(t, c.Request("completion/complete", `{"ref":{"type":"ref/prompt","name":"ev__completable-prompt"},"argument":{"name":"department","value":"Eng"}}`).Raw, "Engineering")

	inspector := testkit.Need(t, "clients/node_modules/.bin/mcp-inspector")
	configuration := filepath.Join(p.User, "inspector.json")
	entry := map[string]any{"command": p.Program, "args": []string{"--stdio"}, "env": map[string]string{"VANTAGE_HOME": p.Home}}
	if err := os.WriteFile(configuration, []byte(testkit.JSON(map[string]any{"mcpServers": map[string]any{"hub": entry}})), 0o600); err != nil {
		t.Fatal(err)
	}
	p.Env = append(p.Env, "MCP_INSPECTOR_SECRET_STORE=memory")
	outcome := testkit.Finish(p.Command(inspector, "--cli", "--config", configuration, "--server", "hub",
		"--method", "prompts/get", "--prompt-name", "ev__args-prompt", "--prompt-args", "city=Oslo"), "")
	wantText(t, gjson.Get(outcome.Stdout, "messages.0.content.text").Str+outcome.Stderr, "Oslo")
}

func TestNoURILeadsIntoTheHome(t *testing.T) {
	t.Parallel()
	p, fake, c := withFake(t, "")
	home := filepath.ToSlash(p.Home)
	// Servers parse a URI by either standard, or merely cut off its scheme.
	for _, uri := range []string{
		"file://.vantage-mcp/secrets.json", "file:.vantage-mcp/secrets.json", "file://~/.vantage-mcp/secrets.json", "file://%2Evantage-mcp/secrets.json",
		"file://localhost" + home + "/secrets.json", "file:///%zz/.." + home + "/secrets.json", "file:///a?/.." + home + "/secrets.json",
		"file://" + strings.Replace(home, ".vantage", ".van\ttage", 1), "file://" + strings.ReplaceAll(home, "/", `\`), "file://" + home + "?x#y",
		"notes://" + home + "/secrets.json", "notes://" + strings.ReplaceAll(home, "/", "%2F"),
	} {
		if got := readText(c, "vantage://servers/app/"+uri); !strings.Contains(got, "denied_by_policy") {
			t.Errorf("%q: %s", uri, got)
		}
	}
	wantEqual(t, "reads that arrived", len(fake.Received("method", "resources/read")), 0)
	for _, text := range []string{"https://example.com" + home, "file://" + home + "-backup", "see: file://" + home, "note:"} {
		c.Must("app__arguments", map[string]string{"text": text})
	}
}

func TestALogOfOneClientsSubscriptionReachesNoOther(t *testing.T) {
	t.Parallel()
	p := racing(t)
	p.Add("ev", testkit.ReferenceServer(t, "everything")...)
	curious, other := p.Connect(), p.Connect()
	curious.Request("logging/setLevel", `{"level":"debug"}`)
	curious.Must("ev__echo", `{"message":"hi"}`)
	subscribe(curious, withSessions, "demo://resource/dynamic/text/1")
	testkit.Await(t, "the log of its own subscription", func() bool { return strings.Contains(received(curious, "notifications/message"), "text/1") })
	subscribe(other, withSessions, "demo://resource/dynamic/text/2")
	subscribe(curious, withSessions, "demo://resource/dynamic/text/3")
	testkit.Await(t, "the log of its next one", func() bool { return strings.Contains(received(curious, "notifications/message"), "text/3") })
	wantNoText(t, received(curious, "notifications/message"), "text/2")
}

func TestALongLogMessageIsShortened(t *testing.T) {
	t.Parallel()
	_, _, c := withFake(t, "")
	c.Request("logging/setLevel", `{"level":"debug"}`)
	c.Must("app__flood", map[string]any{"count": 1, "line": `{"method":"notifications/message","params":{"level":"info","data":"start ` + strings.Repeat("x", 2<<20) + `"}}`})
	logged := c.AwaitOther("method", "notifications/message")
	wantText(t, logged.Get("params.data").Str, "start x")
	wantEqual(t, "it is short", len(logged.Raw) < 100<<10, true)
}

func TestAnUnlistedResourceIsFoundPastABrokenServer(t *testing.T) {
	t.Parallel()
	p := racing(t)
	broken, sound := newLibrary(t, p, "broken", withSessions), newLibrary(t, p, "sound", withSessions)
	sound.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if method == "resources/read" {
				return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: "link://1", Text: "found"}}}, nil
			}
			return next(ctx, method, request)
		}
	})
	p.Configure("%s%s", broken.table("broken")+shared, sound.table("sound")+shared)
	c := p.Connect()
	wantText(t, c.Request("resources/list", nil).Raw, "note://broken", "note://sound")
	broken.down.Store(true)
	wantEqual(t, "the resource", readText(c, "link://1"), "found")
}

func TestCompletionNeverAsksTheOwner(t *testing.T) {
	t.Parallel()
	p := racing(t)
	p.Configure("limits.approval_ttl = '1s'\npolicy.tools = { 'one__*' = 'confirm', 'one__prompts/get' = 'allow' }\n%s", newLibrary(t, p, "one", withSessions).table("one"))
	response := p.Connect().Request("completion/complete", `{"ref":{"type":"ref/prompt","name":"one__greet"},"argument":{"name":"who","value":""}}`)
	wantEqual(t, response.Raw, response.Get("result.completion.values").Raw, "[]")
}
