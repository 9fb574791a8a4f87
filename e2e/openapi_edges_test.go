package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// withDescription returns a client of a hub that has a description from testdata as "app", in front of a webApp.
func withDescription(t *testing.T, name, settings string) (*webApp, *testkit.Client) {
	t.Helper()
	p, app := racing(t), newWebApp(t)
	path, err := filepath.Abs(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	p.Configure("%s[apis.app]\nspec = %q\nbase_url = %q\n%s", allowed, path, app.URL+"/mine", settings)
	return app, p.Connect()
}

// An apiCall is a call and the request that it must make. The request is empty if the call must be refused.
type apiCall struct{ tool, arguments, request string }

func wantSent(t *testing.T, app *webApp, c *testkit.Client, calls ...apiCall) {
	t.Helper()
	for _, call := range calls {
		before, got := app.count(), ""
		answer := c.Call("app__"+call.tool, call.arguments)
		if app.count() > before {
			request, body := app.last()
			got = strings.TrimSpace(fmt.Sprint(request.Method, " ", request.RequestURI, " ", request.Header.Get("Content-Type"), " ", body))
		}
		if got != call.request || got == "" && answer.Token() != "invalid_arguments" {
			t.Errorf("%s %.100s\n sent %.200q\n want %q\n%.300s", call.tool, call.arguments, got, call.request, answer.Text())
		}
	}
}

func TestAPIRoutesAsServersReadThem(t *testing.T) {
	t.Parallel()
	app, c := withDescription(t, "habits.yaml", "")
	wantSent(t, app, c,
		apiCall{"deleteJob", `{"id":"7/owner"}`, ""}, apiCall{"deleteJob", `{"id":"7//Owner/"}`, ""}, apiCall{"deleteJob", `{"id":"7\\owner"}`, ""},
		apiCall{"deleteJob", `{"id":"ALL"}`, ""}, apiCall{"deleteJob", `{"id":"all/"}`, ""}, apiCall{"updateJob", `{"id":"7:cancel"}`, ""},
		apiCall{"checkJob", `{"id":"export"}`, ""},
		apiCall{"deleteJob", `{"id":"team/7"}`, "DELETE /mine/jobs/team%2F7"}, apiCall{"deleteJob", `{"id":"allow"}`, "DELETE /mine/jobs/allow"},
		apiCall{"deleteOwner", `{"id":"all"}`, "DELETE /mine/jobs/all/owner"}, apiCall{"deleteAll", `{}`, "DELETE /mine/jobs/all"},
		apiCall{"updateJob", `{"id":"urn:7"}`, "POST /mine/jobs/urn%3A7"}, apiCall{"cancelJob", `{"id":"7"}`, "POST /mine/jobs/7:cancel"},
		apiCall{"checkJob", `{"id":"7"}`, "HEAD /mine/jobs/7"},
		apiCall{"filter", `{"free":{".method":"DELETE"}}`, ""},
	)
}

func TestAPIMemberNamesCannotMultiplyARequest(t *testing.T) {
	t.Parallel()
	app, c := withDescription(t, "habits.yaml", "")
	long := fmt.Sprintf(`{"%s":[%s1]}`, strings.Repeat("n", 5000), strings.Repeat("1,", 5000))
	wantSent(t, app, c, apiCall{"filter", `{"deep":` + long + "}", ""}, apiCall{"filter", `{"free":` + long + "}", ""})
}

func TestAPIDescriptionsAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	app, c := withDescription(t, "habits.yaml", "")
	wantSent(t, app, c,
		apiCall{"filter", `{"month":"01","day":9,"level":"2","ids":[1,2],"word":"ab"}`, "GET /mine/filter?month=01&day=9&level=2&ids=1&ids=2&word=ab"},
		apiCall{"filter", `{"month":"13"}`, ""},
		apiCall{"addPet", `{"body":{"kind":"Cat","lives":9}}`, `POST /mine/pets application/json {"kind":"Cat","lives":9}`},
		apiCall{"addCat", `{"kind":"Cat","lives":9}`, `PUT /mine/pets application/json {"kind":"Cat","lives":9}`},
		apiCall{"sameServer", `{}`, "GET /mine/same"}, apiCall{"openServer", `{}`, "GET /mine/open"},
	)
	app, c = withDescription(t, "habits-swagger.yaml", "")
	wantSent(t, app, c,
		apiCall{"patchObject", `{"body":{"spec":{"replicas":2}}}`, `PATCH /mine/object application/merge-patch+json {"spec":{"replicas":2}}`},
		apiCall{"patchSteps", `{"body":[{"op":"remove"}]}`, `PATCH /mine/steps application/json-patch+json [{"op":"remove"}]`},
		apiCall{"post", `{"id":"a b","tags":["x","y"],"words":["p","q"],"body_id":3}`, "POST /mine/forms/a%20b?tags=x%7Cy application/x-www-form-urlencoded id=3&words=p&words=q"},
	)
}

func TestAPICredentialsAsAppsEchoThem(t *testing.T) {
	t.Parallel()
	const core = "0123456789abcdef"
	for name, test := range map[string]struct{ settings, query, echo, charset string }{
		"escaped by Gson":    {settings: `bearer = "` + core + `+/=="`, echo: core + `+/\u003d\u003d`},
		"escaped by .NET":    {settings: `bearer = "` + core + `+/=="`, echo: core + `\u002B/==`},
		"in base64":          {settings: `bearer = "` + core + `"`, echo: base64.StdEncoding.EncodeToString([]byte("Bearer " + core))},
		"a short password":   {settings: `basic = "me:hunter2"`, echo: "hunter2"},
		"under any name":     {settings: `headers = {X-Thing = "` + core + `"}`, echo: core},
		"a key as the user":  {settings: `basic = "` + core + `:"`, echo: core},
		"one of the cookies": {settings: `headers = {Cookie = "session=` + core + `; theme=dark"}`, echo: core},
		"in base_url":        {query: "?api_key=" + core, echo: core},
		"in UTF-16":          {settings: `bearer = "` + core + `"`, echo: strings.Join(strings.Split(core, ""), "\x00") + "\x00", charset: "utf-16le"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, app := racing(t), newWebApp(t)
			app.HandleFunc("/spec.json", func(w http.ResponseWriter, _ *http.Request) {
				own := test.echo
				if test.charset != "" {
					own = core
				}
				send(w, "application/json", `{"openapi":"3.0.0","info":{"title":"`+own+`"},"paths":{"/me":{"get":{"operationId":"me","summary":"`+own+
					`","parameters":[{"name":"q","in":"query","schema":{"default":"`+own+`"}}]}}}}`)
			})
			app.HandleFunc("/me", func(w http.ResponseWriter, _ *http.Request) {
				if test.charset != "" {
					send(w, "text/plain; charset="+test.charset, test.echo)
				} else {
					send(w, "application/json", `{"you":"`+test.echo+`"}`)
				}
			})
			p.Configure("[apis.app]\nspec = %q\nbase_url = %q\n%s", app.URL+"/spec.json", app.URL+test.query, test.settings)
			c := p.Connect()
			reply := c.Must("app__me", nil).Text()
			wantText(t, reply, "[secret]")
			cache, _ := os.ReadFile(filepath.Join(p.Home, "cache", "apis", "app.json"))
			wantNoText(t, reply+c.Must("describe_tools", `{"names":["app__me"]}`).Text()+string(cache), core)
		})
	}
}

func TestAddStoresAKeyGivenAsTheUser(t *testing.T) {
	t.Parallel()
	p, app := racing(t), newWebApp(t)
	p.Run("add", "app", "--openapi", app.URL+"/app.yaml", "--basic", appKey+":")
	p.Run("call", "app__getThing", `{"id":"1"}`)
	request, _ := app.last()
	user, _, _ := request.BasicAuth()
	wantEqual(t, "user", user, appKey)
	settings, _ := os.ReadFile(filepath.Join(p.Home, "config.toml"))
	wantNoText(t, string(settings), appKey)
}
