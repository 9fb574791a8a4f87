package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

const (
	withBearer = `bearer = "` + appKey + `"`
	listed     = "GET /mine/tickets?api-version=2024-01"
)

func TestAPITakesWhatTheAppTakes(t *testing.T) {
	t.Parallel()
	app, c := withDescription(t, "flaws.yaml", withBearer)
	const post, patch = "POST /mine/tickets application/json ", "PATCH /mine/tickets application/json "
	wantSent(t, app, c,
		apiCall{"create", `{"title":"a","port":80}`, post + `{"title":"a","port":80}`},
		apiCall{"create", `{"title":"a","id":7}`, post + `{"title":"a","id":7}`},
		apiCall{"create", `{"owner":"me"}`, ""}, apiCall{"create", `{"title":"a","titel":"b"}`, ""}, apiCall{"create", `{"title":5}`, ""},
		apiCall{"change", `{"place":{"city":"Graz"}}`, patch + `{"place":{"city":"Graz"}}`},
		apiCall{"ghost", `{"kind":"a","extra":[1]}`, `POST /mine/ghost application/json {"extra":[1],"kind":"a"}`},
		apiCall{"join", `{"peers":["x"],"limits":{"unit":"GB"},"zone":"y"}`, `POST /mine/swarm application/json {"peers":["x"],"limits":{"unit":"GB"},"zone":"y"}`},
		apiCall{"join", `{"limits":{"size":"x"}}`, ""},
		apiCall{"ghost", `{}`, `POST /mine/ghost application/json {}`},
		apiCall{"list", `{"ids":["725653563933458432",2],"Sent":2024}`, listed + "&ids=725653563933458432&ids=2&Sent=2024"},
		apiCall{"list", `{"ids":3,"min":null}`, listed + "&ids=3"}, apiCall{"list", `{"ids":["x"]}`, ""}, apiCall{"list", `{"min":"1e31"}`, ""},
		apiCall{"find", `{"body":{"a":1}}`, `QUERY /mine/tickets application/json {"a":1}`}, apiCall{"copy", `{}`, "COPY /mine/tickets"},
		apiCall{"wholeQuery", `{"filter":{"a":"b c","n":[1,2]}}`, "GET /mine/whole?a=b%20c&n=1&n=2"}, apiCall{"wholeQuery", `{"filter":{"_method":"PUT"}}`, ""},
		apiCall{"list", `{}`, listed},
	)
	request, _ := app.last()
	wantText(t, request.Header.Get("Accept"), "application/vnd.app+json;version=2")
	wantEqual(t, "categories", c.Must("describe_tools", `{"names":["app__find","app__copy"]}`).Get("tools.#.category").Raw, `["reads","writes"]`)
	status := c.Must("vantage_status", nil).Get(`sources.#(name=="app")`)
	wantText(t, status.Get("error").Str, "2 left out", "tunnel (CONNECT", "smuggle (its method")
	wantText(t, status.Get("repairs").Raw, "any subset of its members (change)", "int-or-string takes integers (create, change)",
		"the hub sends the credentials (list, form)", "cannot be followed takes any value (ghost)", "is optional (ghost)", "(attach)", "list of steps (patch)")
}

func TestAPISendsWhatWasAsked(t *testing.T) {
	t.Parallel()
	app, c := withDescription(t, "flaws.yaml", withBearer)
	const steps, patch = `[{"op":"remove","path":"/a"}]`, "PATCH /mine/deployment application/"
	wantSent(t, app, c,
		apiCall{"change", `{"owner":null,"state":null,"place":{"city":null}}`, `PATCH /mine/tickets application/json {"state":null,"owner":null,"place":{"city":null}}`},
		apiCall{"form", `{"owner":null,"size":1e-7,"rules":{"a":1}}`, "POST /mine/form application/x-www-form-urlencoded owner=&size=0.0000001&rules=%7B%22a%22%3A1%7D"},
		apiCall{"list", `{"min":5e-05}`, listed + "&min=0.00005"}, apiCall{"list", `{"min":-1.25E+21}`, listed + "&min=-1250000000000000000000"},
		apiCall{"patch", `{"body":{"a":1}}`, patch + `merge-patch+json {"a":1}`}, apiCall{"patch", `{"body":` + steps + `}`, patch + "json-patch+json " + steps},
		apiCall{"patch", `{"body":{"a":1},"content_type":"application/strategic-merge-patch+json"}`, patch + `strategic-merge-patch+json {"a":1}`},
		apiCall{"patch", `{"body":{"a":1},"content_type":"application/apply-patch+yaml"}`, patch + `apply-patch+yaml {"a":1}`},
		apiCall{"patch", `{"body":"a: 1"}`, patch + `apply-patch+yaml a: 1`}, apiCall{"patch", `{"body":{},"content_type":"text/html"}`, ""},
		apiCall{"picture", `{"body":{"filename":"a.jpg","text":"x"}}`, "PUT /mine/attachments image/jpeg x"},
		apiCall{"import", `{"url":"u"}`, `POST /mine/import application/json {"url":"u"}`}, apiCall{"import", `{"body":"a,b"}`, "POST /mine/import text/csv a,b"},
		apiCall{"import", `{}`, ""}, apiCall{"import", `{"url":"u","body":"a,b"}`, ""}, apiCall{"import", `{"url":"u","content_type":"text/csv"}`, ""},
		apiCall{"list", `{"Sent":"a","Sent_lt":"b","Sent_gt":"c","field_9":"d"}`, listed + "&Sent=a&Sent%3C=b&Sent%3E=c&%E5%B9%B4%E9%BE%84=d"},
	)
	wantText(t, c.Must("describe_tools", `{"names":["app__list"]}`).Text(), "Sent as `Sent<`", "Sent as `名称`")
	wantText(t, c.Must("search_tools", `{"query":"app__list"}`).Text(), "field_9 (年龄)?: string")
	for tool, test := range map[string][2]string{
		"attach": {`{"body":{"filename":"a.txt","text":"words"}}`, "file"},
		"import": {`{"body":{"archive":{"filename":"a.txt","text":"words"}}}`, "archive"},
	} {
		c.Must("app__"+tool, test[0])
		_, body := app.last()
		wantText(t, body, `name="`+test[1]+`"; filename="a.txt"`, "\r\n\r\nwords\r\n")
		wantEqual(t, "parts", strings.Count(body, "Content-Disposition"), 1)
	}
}

func TestAPIPathsWithSlashesStayOnTheirRoute(t *testing.T) {
	t.Parallel()
	app, c := withDescription(t, "flaws.yaml", "")
	wantSent(t, app, c,
		apiCall{"getResource", `{"name":"shelves/7"}`, "GET /mine/v1/shelves/7"}, apiCall{"listBooks", `{"parent":"shelves/7"}`, "GET /mine/v1/shelves/7/books"},
		apiCall{"getFile", `{"path":"a b/c?d#e:f"}`, "GET /mine/files/a%20b/c%3Fd%23e%3Af"},
	)
	for _, name := range []string{"shelves/7/books", "Shelves/7/BOOKS/", "shelves/7%2Fbooks", "admin/x", "../x", "a/../../x", "a/%2e%2e/x", `a\..\x`, "a/./b", "/a", "a//b", "a/..;/b"} {
		wantSent(t, app, c, apiCall{"getResource", testkit.JSON(map[string]string{"name": name}), ""})
	}
}

func TestAPIWithoutValidation(t *testing.T) {
	t.Parallel()
	app, c := withDescription(t, "flaws.yaml", "validate = false\nconsent_flag = \"sure\"\nquery = {key = \""+appKey+"\"}")
	wantSent(t, app, c,
		apiCall{"create", `{"title":5,"new":true,"sure":true}`, "POST /mine/tickets?key=" + appKey + ` application/json {"title":5,"new":true}`},
		apiCall{"getFile", `{"path":"a","ref":"main"}`, "GET /mine/files/a?ref=main&key=" + appKey},
		apiCall{"getFile", `{}`, ""}, apiCall{"getFile", `{"path":".."}`, ""}, apiCall{"getFile", `{"path":"a","KEY":"mine"}`, ""},
		apiCall{"getFile", `{"path":"a","_method":"DELETE"}`, ""}, apiCall{"create", `{"_method":"DELETE"}`, ""}, apiCall{"getFile", `{"path":"a","page_link":"x=1#00"}`, ""},
	)
}

func TestAPIRepliesInOtherCharsets(t *testing.T) {
	t.Parallel()
	_, app, c := withWebApp(t, "")
	app.HandleFunc("/v1/reply/{kind}", func(w http.ResponseWriter, r *http.Request) {
		if r.PathValue("kind") == "pdf" {
			send(w, "application/pdf; charset=iso-8859-1", "%\xff")
			return
		}
		if w.Header().Set("Content-Type", "application/json; charset=iso-8859-1"); r.PathValue("kind") == "refused" {
			w.WriteHeader(http.StatusConflict)
		}
		fmt.Fprint(w, "{\"name\":\"caf\xe9\"}")
	})
	wantEqual(t, "a reply", c.Must("app__read", `{"kind":"fine"}`).Text(), `{"name":"café"}`)
	wantEqual(t, "an error", c.Fails("tool_error", "app__read", `{"kind":"refused"}`).Get("evidence.body.name").Str, "café")
	wantEqual(t, "bytes", c.Must("app__read", `{"kind":"pdf"}`).Get("base64").Str, "Jf8=")
}

// describeWithRefs returns a description with one operation for each reference, which takes its parameter from there.
func describeWithRefs(server string, refs ...string) string {
	var paths []string
	for i, ref := range refs {
		paths = append(paths, fmt.Sprintf(`"/%d":{"get":{"parameters":[{"$ref":%q}]}}`, i, ref))
	}
	return fmt.Sprintf(`{"openapi":"3.1.0","servers":[{"url":%q}],"paths":{%s}}`, server, strings.Join(paths, ","))
}

func TestAPIFilesStayInTheirFolder(t *testing.T) {
	t.Parallel()
	p, app, elsewhere := racing(t), newWebApp(t), newWebApp(t)
	write := func(name, text string) string {
		path := filepath.Join(p.User, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
		return path
	}
	const private = `{"name":"private-words","in":"query"}`
	outside := write("private.json", private)
	write("api/.hidden/a.json", private)
	write("api-other/a.json", private)
	write("api/parts/a b.yaml", `$ref: "../shared.yaml#/size"`)
	write("api/shared.yaml", "size: {name: size, in: query}")
	if err := os.Symlink(outside, filepath.Join(p.User, "api", "link.json")); err != nil {
		t.Skip(err)
	}
	refused := []string{
		"../private.json", "parts/../../private.json", "%2e%2e/private.json", "../api-other/a.json", "link.json", ".hidden/a.json",
		filepath.ToSlash(outside), "file://" + filepath.ToSlash(outside), elsewhere.URL + "/a.json",
	}
	write("api/main.json", describeWithRefs(app.URL, append([]string{"parts/a%20b.yaml"}, refused...)...))
	wantText(t, p.Run("add", "app", "--openapi", "api/main.json"), "with 1 tools")
	wantEqual(t, "references that are refused", strings.Count(p.Run("status"), "outside the description's own folder"), len(refused))
	wantEqual(t, "requests to the other host", elsewhere.count(), 0)
	p.Run("call", "app__get_0", `{"size":1}`)

	write("api/shared.yaml", "size: {name: amount, in: query}")
	testkit.Await(t, "the change of a second file", func() bool { return strings.Contains(p.Run("describe", "app__get_0"), "amount") })
}

func TestAPIFilesStayOnTheirOrigin(t *testing.T) {
	t.Parallel()
	p, app, elsewhere := racing(t), newWebApp(t), newWebApp(t)
	var down atomic.Bool
	app.HandleFunc("/docs/main.json", func(w http.ResponseWriter, _ *http.Request) {
		send(w, "application/json", describeWithRefs("/", "../shared.yaml#/size", elsewhere.URL+"/a.json", "away.json", "file:///main.json", "missing.json"))
	})
	app.HandleFunc("/shared.yaml", func(w http.ResponseWriter, r *http.Request) {
		if down.Load() || r.Header.Get("Authorization") != "Bearer "+appKey {
			w.WriteHeader(http.StatusBadGateway)
		}
		send(w, "text/yaml", "size: {name: size, in: query}")
	})
	app.Handle("/docs/away.json", http.RedirectHandler(elsewhere.URL+"/a.json", http.StatusFound))
	app.Handle("/docs/missing.json", http.NotFoundHandler())
	wantText(t, p.Run("add", "app", "--openapi", app.URL+"/docs/main.json", "--base-url", app.URL, "--bearer", appKey), "with 1 tools")
	wantText(t, p.Run("status"), "4 left out", `"missing.json" leads nowhere`)
	wantEqual(t, "requests to the other host", elsewhere.count(), 0)

	down.Store(true)
	p.Run("stop")
	testkit.Await(t, "the failure", func() bool { return strings.Contains(p.Run("status"), "shared.yaml cannot be read: HTTP 502") })
	p.Run("call", "app__get_0", `{"size":1}`)
}
