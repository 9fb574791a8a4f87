package e2e

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

const (
	appKey  = "key-that-agents-never-see"
	allowed = "[policy]\npreset = \"trusted\"\ndestructive = \"allow\"\n"
)

// A webApp serves testdata/app.yaml, and records the requests to its operations.
type webApp struct {
	*httptest.Server
	*http.ServeMux

	mu       sync.Mutex
	requests []*http.Request
	bodies   []string
}

func newWebApp(t *testing.T) *webApp {
	app := &webApp{ServeMux: http.NewServeMux()}
	app.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { send(w, "application/json", `{"text":null}`) })
	app.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/app.yaml" {
			http.ServeFile(w, r, "testdata/app.yaml")
			return
		}
		body, _ := io.ReadAll(r.Body)
		app.mu.Lock()
		app.requests, app.bodies = append(app.requests, r.Clone(r.Context())), append(app.bodies, string(body))
		app.mu.Unlock()
		app.ServeHTTP(w, r)
	}))
	app.Listener.Close()
	var err error
	if app.Listener, err = net.ListenTCP("tcp", vacantAddress(t)); err != nil { // so that nothing answers there after Close
		t.Fatal(err)
	}
	app.Start()
	t.Cleanup(app.Close)
	return app
}

func send(w http.ResponseWriter, mediaType, body string) {
	w.Header().Set("Content-Type", mediaType)
	io.WriteString(w, body) //nolint:errcheck // the caller tells
}

func (a *webApp) last() (*http.Request, string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.requests[len(a.requests)-1], a.bodies[len(a.bodies)-1]
}

func (a *webApp) count() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.requests)
}

// withWebApp returns a client of a hub with the app as "app". Settings go into its table.
func withWebApp(t *testing.T, settings string) (*testkit.Product, *webApp, *testkit.Client) {
	t.Helper()
	p, app := racing(t), newWebApp(t)
	p.RunWith(appKey+"\n", "secret", "app")
	p.Configure("%s[apis.app]\nspec = %q\napi_key = \"${secret:app}\"\n%s", allowed, app.URL+"/app.yaml", settings)
	return p, app, p.Connect()
}

func TestAPIRequests(t *testing.T) {
	t.Parallel()
	_, app, c := withWebApp(t, "")
	for _, test := range []struct{ tool, arguments, request, body string }{
		{"getThing", `{"id":"a/b c?x#y"}`, "GET /v1/things/a%2Fb%20c%3Fx%23y?", ""},
		{"getThing", `{"id":"//other.example/@%2e é"}`, "GET /v1/things/%2F%2Fother.example%2F%40%252e%20%C3%A9?", ""},
		{"pathStyles", `{"simple":["a,b","c"],"label":["x","y"],"matrix":{"r":1,"g":2}}`, "GET /v1/styles/a%2Cb,c/.x.y/;r=1;g=2?", ""},
		{"search", `{"tags":["red","blue"],"each":["a b","&"]}`, "GET /v1/search?tags=red,blue&each=a%20b&each=%26&", ""},
		{"search", `{"accounts":["1"],"top":725653563933458432,"tags":null}`, "GET /v1/search?accounts%5B%5D=1&%24top=725653563933458432&", ""},
		{"search", `{"pipes":["a","b"],"deep":{"a":{"b":[5.0]}},"free":{"x":true}}`, "GET /v1/search?pipes=a%7Cb&deep%5Ba%5D%5Bb%5D%5B0%5D=5&x=true&", ""},
		{"search", `{"where":{"a":1},"tags":[]}`, "GET /v1/search?where=%7B%22a%22%3A1%7D&", ""},
		{"comment", `{"text":"a","author":725653563933458432,"parent":{"text":"b","parent":{"text":"c"}}}`, "POST /v1/comments?",
			`{"text":"a","author":725653563933458432,"parent":{"text":"b","parent":{"text":"c"}}}`},
		{"comment", `{}`, "POST /v1/comments?", ""},
		{"renameThing", `{"id":"7","body_id":8,"note":null}`, "PATCH /v1/things/7?", `{"id":8,"note":null}`},
		{"renameThing", `{"id":"7"}`, "PATCH /v1/things/7?", `{}`},
		{"form", `{"name":"a&b=c","tags":["x","y"],"meta":{"k":"v"}}`, "POST /v1/form?", "name=a%26b%3Dc&tags=x&tags=y&meta%5Bk%5D=v"},
		{"put", `{"body":{"base64":"AP8="}}`, "PUT /v1/upload?", "\x00\xff"},
	} {
		c.Must("app__"+test.tool, test.arguments)
		request, body := app.last()
		wantEqual(t, test.arguments, request.Method+" "+request.RequestURI, test.request+"key="+appKey)
		wantEqual(t, test.arguments, body, test.body)
	}

	c.Must("app__search", `{"X-Trace":"t 1","theme":"a; admin=1"}`)
	request, _ := app.last()
	wantEqual(t, "header", request.Header.Get("X-Trace"), "t 1")
	wantEqual(t, "cookies", len(request.Cookies()), 1)

	c.Must("app__upload", `{"title":"t","meta":{"a":1},"link":{"to":["a b%"]},"files":[{"filename":"a\".png","base64":"AP8="},"plain"]}`)
	request, body := app.last()
	_, parameters, _ := mime.ParseMediaType(request.Header.Get("Content-Type"))
	var parts []string
	for reader := multipart.NewReader(strings.NewReader(body), parameters["boundary"]); ; {
		part, err := reader.NextPart()
		if err != nil {
			break
		}
		content, _ := io.ReadAll(part)
		parts = append(parts, strings.Join([]string{part.FormName(), part.FileName(), part.Header.Get("Content-Type"), string(content)}, "|"))
	}
	wantEqual(t, "parts", strings.Join(parts, "\n"),
		"title|||t\nmeta||application/json|{\"a\":1}\nlink[to][0]|||a b%\nfiles|a\".png|image/png|\x00\xff\nfiles|files|text/plain; charset=utf-8|plain")
}

func TestAPIArgumentsCannotRedirectACall(t *testing.T) {
	t.Parallel()
	_, app, c := withWebApp(t, "")
	for _, test := range [][2]string{
		{"deleteThing", `{"id":".."}`}, {"deleteThing", `{"id":"."}`}, {"deleteThing", `{"id":""}`}, {"deleteThing", `{"id":"all"}`},
		{"getThing", `{"id":"../../admin"}`}, {"getThing", `{"id":"%2e%2e"}`}, {"getThing", `{"id":"..;"}`}, {"getThing", `{"id":"/"}`},
		{"pathStyles", `{"simple":["a"],"label":[""],"matrix":{}}`},
		{"search", `{"X-Trace":"a\r\nX-Admin: 1"}`}, {"search", `{"X-HTTP-Method-Override":"DELETE"}`}, {"search", `{"Authorization":"x"}`},
		{"search", `{"key":"mine"}`}, {"search", `{"free":{"KEY":"mine"}}`}, {"search", `{"free":{"_method":"DELETE"}}`}, {"search", `{"Host":"other"}`},
		{"upload", `{"files":[{"filename":"a\r\nX: 1","text":""}]}`}, {"upload", `{"files":[{"text":"","content_type":"a/b\r\nX: 1"}]}`},
		{"upload", `{"files":[{"filename":"/etc/hostname"}]}`}, {"comment", `{"author":1}`}, {"reserve", `{"body":{"_method":"DELETE"}}`},
	} {
		c.Fails("invalid_arguments", "app__"+test[0], test[1])
	}
	wantEqual(t, "requests", app.count(), 0)
}

func TestAPITools(t *testing.T) {
	t.Parallel()
	p, app, c := withWebApp(t, "consent_flag = \"confirmed\"\nprefix = false\ncategories = { form = \"reads\" }")
	described := c.Must("describe_tools", `{"names":["getThing","checkThing","comment","deleteThing","buy","form","app__search"]}`)
	wantEqual(t, "categories", described.Get("tools.#.category").Raw, `["reads","reads","writes","destructive","money","reads","reads"]`)
	wantNoText(t, described.Text(), appKey, "$ref", "Authorization", `"key"`, "accounts[]")
	wantText(t, p.Run("status"), "2 left out", `dangling ($ref "#/components/requestBodies/Missing" leads nowhere)`, `mistyped (its x-vantage-category "mony"`)

	c.Must("reserve", `{"confirmed":true,"body":{"auth":1,"Confirmed":true}}`)
	_, body := app.last()
	wantEqual(t, "without an approval", body, `{"auth":1}`)
	pending := c.BeginCall("buy", `{"body":{"auth":1,"confirmed":false}}`)
	p.AsOwner("approve", p.AwaitApproval().Get("id").Str)
	pending.Wait()
	_, body = app.last()
	wantEqual(t, "with an approval", body, `{"confirmed":true,"auth":1}`)
	wantNoText(t, p.Connect("--surface", "direct").Request("tools/list", nil).Raw, "outputSchema")
}

func TestAPIReplies(t *testing.T) {
	t.Parallel()
	p, app, c := withWebApp(t, "")
	picture, archive := "\x89PNG"+strings.Repeat("\x00\xfe", 150_000), strings.Repeat("\x00\xff\x01", 200_000)
	large := "[" + strings.Repeat(`{"id":725653563933458432},`, 100_000) + `"` + appKey + `"]`
	for kind, reply := range map[string][2]string{
		"png": {"image/png", picture}, "zip": {"application/zip", archive}, "small": {"application/pdf", "%\xff"}, "large": {"application/json", large},
		"text": {"text/plain", "[1]"}, "latin": {"text/plain; charset=iso-8859-1", "caf\xe9"}, "mislabelled": {"application/json", "not JSON"},
	} {
		app.HandleFunc("/v1/reply/"+kind, func(w http.ResponseWriter, _ *http.Request) { send(w, reply[0], reply[1]) })
	}
	app.HandleFunc("/v1/reply/page", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Link", "<"+r.RequestURI+`&page=2>; rel="next"`)
		w.Header().Set("X-Total-Count", "3")
		w.Header().Set("Set-Cookie", "session=private")
		send(w, "application/json", `[{"id":725653563933458432,"self":"`+r.RequestURI+`"}]`)
	})
	app.HandleFunc("/v1/reply/none", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	app.HandleFunc("/v1/reply/refused", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"message":"no such key `+appKey+`"}`, http.StatusUnauthorized)
	})
	read := func(kind string) testkit.Answer { return c.Must("app__read", map[string]string{"kind": kind}) }

	wantEqual(t, "null for a string", c.Must("app__getThing", `{"id":"1"}`).Text(), `{"text":null}`)
	wantEqual(t, "HEAD", c.Must("app__checkThing", `{"id":"1"}`).Get("headers.content-type").Str, "application/json")
	wantEqual(t, "no content", read("none").Text(), `{"status":204}`)
	wantEqual(t, "charset", read("latin").Text(), "café")
	wantEqual(t, "image", read("png").Result.Get(`content.#(type=="image").data`).Str, base64.StdEncoding.EncodeToString([]byte(picture)))
	wantEqual(t, "small binary", read("small").Text(), `{"mimeType":"application/pdf","bytes":2,"base64":"Jf8="}`)
	wantEqual(t, "large binary", read("zip").Get("stored.sha256").Str, fmt.Sprintf("%x", sha256.Sum256(base64.StdEncoding.AppendEncode(nil, []byte(archive)))))
	stored := read("large").Get("stored")
	wantEqual(t, "large", stored.Get("sha256").Str, fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Replace(large, appKey, "[secret]", 1)))))
	page := read("page").Result.Raw
	wantText(t, page, "725653563933458432", "x-total-count", "page=2")
	refusal := c.Fails("tool_error", "app__read", `{"kind":"refused"}`)
	wantEqual(t, "refusal", refusal.Get("[evidence.status,evidence.body.message]").Raw, `[401,"no such key [secret]"]`)

	script := c.Must("execute", map[string]string{"code": `
import base64
async def read(kind, **more): return await call_tool("app__read", {"kind": kind, **more})
page, large = await read("page", with_headers=True), await read("large", with_headers=True)
[(await read("page"))[0]["id"], page["headers"]["x-total-count"], page["body"][0]["id"], len(large["body"]), len(await read("large")),
 len(await call_tool("read_result", {"id": "` + stored.Get("id").Str + `"})), await read("none"), await read("text"), await read("mislabelled"),
 [len(base64.b64decode((await read(kind))["base64"])) for kind in ("png", "zip")], "set-cookie" in page["headers"]]`})
	wantEqual(t, "script", script.Get("result|@ugly").Raw, `[725653563933458432,"3",725653563933458432,100001,100001,100001,null,"[1]","not JSON",[300004,600000],false]`)
	log, _ := os.ReadFile(filepath.Join(p.Home, "logs", "hub.log"))
	wantNoText(t, page+refusal.Raw+string(log)+p.Run("log")+p.Run("status"), appKey)
}

func TestAPIRepeatsOnlyReads(t *testing.T) {
	t.Parallel()
	_, app, c := withWebApp(t, `stall_timeout = "2s"`)
	elsewhere := newWebApp(t)
	var tries atomic.Int32
	app.HandleFunc("/v1/reply/{kind}", func(w http.ResponseWriter, r *http.Request) {
		switch kind := r.PathValue("kind"); kind {
		case "0", "3600":
			if tries.Add(1) != 3 {
				w.Header().Set("Retry-After", kind)
				w.WriteHeader(http.StatusTooManyRequests)
			}
		case "dropped":
			panic(http.ErrAbortHandler)
		case "half":
			send(w, "application/json", `{"a":`)
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		case "away":
			http.Redirect(w, r, elsewhere.URL+"/there", http.StatusTemporaryRedirect)
		case "moved":
			http.Redirect(w, r, "/v1/things/1", http.StatusSeeOther)
		}
	})
	for _, test := range []struct {
		tool, kind, token string
		requests          int
	}{
		{"read", "0", "", 3}, {"read", "0", "busy", 4}, {"read", "3600", "busy", 1}, {"write", "0", "busy", 1},
		{"write", "dropped", "outcome_unknown", 1}, {"read", "half", "source_unavailable", 1}, {"read", "fine", "", 1},
		{"read", "away", "tool_error", 1}, {"write", "away", "tool_error", 1}, {"read", "moved", "", 2}, {"write", "moved", "", 1},
	} {
		before, arguments := app.count(), map[string]string{"kind": test.kind}
		if test.tool == "write" {
			arguments["Idempotency-Key"] = "1"
		}
		answer := c.Call("app__"+test.tool, arguments)
		wantEqual(t, test.tool+" "+test.kind+": "+answer.Text(), fmt.Sprint(answer.Token(), app.count()-before), fmt.Sprint(test.token, test.requests))
	}
	wantEqual(t, "requests to the other host", elsewhere.count(), 0)
	app.Close()
	var refused testkit.Answer
	testkit.Await(t, "the hub to run out of connections that it had kept open", func() bool {
		refused = c.Call("app__write", `{"kind":"fine"}`)
		return refused.Token() != "outcome_unknown"
	})
	wantText(t, refused.Text(), "source_unavailable", "the API app")
	wantEqual(t, "state", c.Must("vantage_status", nil).Get(`sources.#(name=="app").state`).Str, "failed")
}

func TestAPIDescriptions(t *testing.T) {
	t.Parallel()
	p, app, elsewhere := racing(t), newWebApp(t), newWebApp(t)
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(p.User, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	describe := func(server, paths string) string {
		return fmt.Sprintf(`{"openapi":"3.1.0","servers":[{"url":%q}],"paths":{"/a":{"get":{"operationId":"a"}}%s}}`, server, paths)
	}
	write("app.json", describe(app.URL, ""))
	wantText(t, p.Run("add", "file", "--openapi", "app.json", "--basic", "me:long-password"), "with 1 tools")
	p.Run("call", "file__a")
	request, _ := app.last()
	wantEqual(t, "basic", request.Header.Get("Authorization"), "Basic bWU6bG9uZy1wYXNzd29yZA==")
	settings, _ := os.ReadFile(filepath.Join(p.Home, "config.toml"))
	wantNoText(t, string(settings), "long-password")

	write("app.json", describe(app.URL, `,"/b":{"get":{"operationId":"b"}}`))
	p.Run("call", "file__b")
	write("app.json", `{"openapi":`)
	testkit.Await(t, "the broken file to be noticed", func() bool { return strings.Contains(p.Run("status"), "cannot use its description") })
	p.Run("call", "file__b")

	// A description from the network cannot lead the credentials to another host.
	var served atomic.Bool
	app.HandleFunc("/spec.json", func(w http.ResponseWriter, _ *http.Request) {
		if served.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
		send(w, "application/json", describe(elsewhere.URL, ""))
	})
	wantText(t, p.Try("", "add", "web", "--openapi", app.URL+"/spec.json", "--bearer", appKey).Stderr, "set base_url")
	request, _ = app.last()
	wantEqual(t, "credentials for the description", request.Header.Get("Authorization"), "")
	wantEqual(t, "requests to the other host", elsewhere.count(), 0)
	p.Run("remove", "web")
	p.Run("add", "web", "--openapi", app.URL+"/spec.json", "--bearer", appKey, "--base-url", elsewhere.URL)

	served.Store(true)
	p.Run("stop")
	p.Run("call", "web__a") // from the cache
	request, _ = elsewhere.last()
	wantEqual(t, "bearer", request.Header.Get("Authorization"), "Bearer "+appKey)
	cache, _ := os.ReadFile(filepath.Join(p.Home, "cache", "apis", "web.json"))
	wantEqual(t, "a secret in the cache", bytes.Contains(cache, []byte(appKey)), false)
}
