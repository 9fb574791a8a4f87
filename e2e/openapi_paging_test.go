package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// A pagedList is one way to give the numbers 0 to 22 in pages of five.
type pagedList struct {
	parameter, kind string
	// first is the parameter's value on the first page, and step what it grows by.
	first, step int
	// In these, ITEMS, THIS, NEXT and MORE stand for the page, the parameter now and next, and whether there is a next.
	// What is between « and » is left out on the last page.
	body, link string
}

var pagedLists = map[string]pagedList{
	"link":       {"page", "integer", 1, 1, `ITEMS`, `<?page=1>; rel="first"«, <https://public.example/other/link?page=NEXT&key=` + appKey + `>; rel="next"»`},
	"undeclared": {"at", "", 0, 5, `ITEMS`, `«<?at=NEXT>; rel=next»`},
	"bare":       {"page", "integer", 1, 1, `ITEMS`, ""},
	"fromZero":   {"page", "integer", 0, 1, `{"rows":ITEMS}`, ""},
	"spring":     {"page", "integer", 0, 1, `{"content":ITEMS,"number":THIS,"totalPages":5,"sort":[]}`, ""},
	"jira":       {"startAt", "integer", 0, 5, `{"startAt":THIS,"total":23,"warningMessages":["a"],"issues":ITEMS}`, ""},
	"offset":     {"offset", "integer", 0, 5, `ITEMS`, ""},
	"slack":      {"cursor", "string", 0, 5, `{"members":ITEMS,"response_metadata":{"next_cursor":"«NEXT»"}}`, ""},
	"google":     {"pageToken", "string", 0, 5, `{"files":ITEMS«,"nextPageToken":"NEXT"»}`, ""},
	"kubernetes": {"continue", "string", 0, 5, `{"metadata":{"continue":"«NEXT»"},"items":ITEMS}`, ""},
	"stripe":     {"starting_after", "string", -1, 5, `{"data":ITEMS,"has_more":MORE}`, ""},
	"twilio":     {"Page", "integer", 0, 1, `{"messages":ITEMS,"next_page_uri":"«/twilio?Page=NEXT»"}`, ""},
	"ocean":      {"page", "integer", 1, 1, `{"droplets":ITEMS,"links":{"pages":{«"next":"https://public.example/ocean?page=NEXT"»}},"meta":{"total":23}}`, ""},
	"large":      {"cursor", "string", 0, 5, `{"padding":"` + strings.Repeat("x", 300_000) + `","data":ITEMS«,"next_cursor":"NEXT"»}`, ""},
}

var faultyLists = map[string]pagedList{
	"circle":   {"cursor", "string", 0, 5, `{"data":ITEMS,"next_cursor":"5"}`, ""},
	"away":     {"at", "", 0, 5, `ITEMS`, `</admin?at=NEXT>; rel="next"`},
	"twoLists": {"offset", "integer", 0, 5, `{"cats":ITEMS,"dogs":[1]}`, ""},
	"noList":   {"at", "", 0, 5, `{"name":"a"}`, ""},
}

func (l pagedList) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	const count, size = 23, 5
	this, err := strconv.Atoi(r.URL.Query().Get(l.parameter))
	if err != nil {
		this = l.first
	}
	start := (this - l.first) * size / l.step
	var items []string
	for id := start; id < min(count, start+size); id++ {
		items = append(items, fmt.Sprintf(`{"id":%d}`, id))
	}
	more := start+size < count
	fill := func(text string) string {
		if before, rest, found := strings.Cut(text, "«"); found && !more {
			_, after, _ := strings.Cut(rest, "»")
			text = before + after
		}
		return strings.NewReplacer("«", "", "»", "", "ITEMS", "["+strings.Join(items, ",")+"]", "THIS", fmt.Sprint(this), "NEXT", fmt.Sprint(this+l.step), "MORE", fmt.Sprint(more)).Replace(text)
	}
	if link := fill(l.link); link != "" {
		w.Header().Set("Link", link)
	}
	send(w, "application/json", fill(l.body))
}

func TestAPIPages(t *testing.T) {
	t.Parallel()
	p, app := racing(t), newWebApp(t)
	var paths []string
	for _, lists := range []map[string]pagedList{pagedLists, faultyLists} {
		for name, list := range lists {
			var parameter string
			if list.kind != "" {
				parameter = fmt.Sprintf(`{"name":%q,"in":"query","schema":{"type":%q}}`, list.parameter, list.kind)
			}
			paths = append(paths, fmt.Sprintf(`"/%s":{"get":{"operationId":%[1]q,"parameters":[%s]}}`, name, parameter))
			app.Handle("/"+name, list)
		}
	}
	app.HandleFunc("/spec.json", func(w http.ResponseWriter, _ *http.Request) {
		send(w, "application/json", `{"openapi":"3.0.0","paths":{`+strings.Join(paths, ",")+"}}")
	})
	p.Configure("[apis.app]\nspec = %q\nquery = {key = %q}\n", app.URL+"/spec.json", appKey)
	c := p.Connect()
	run := func(code string, values ...any) testkit.Answer {
		t.Helper()
		return c.Call("execute", map[string]string{"code": fmt.Sprintf(code, values...)})
	}
	for name := range pagedLists {
		wantEqual(t, name, run(`[item["id"] async for item in pages("app__%s")] == list(range(23))`, name).Get("[result,stdout,incomplete,error]").Raw, `[true,""]`)
		wantText(t, run(`await call_tool("app__%s")`+"\nNone", name).Get("incomplete.0").Str, "app__"+name+" gave 5 ", "pages(")
	}
	for name, cause := range map[string]string{"circle": "go in a circle", "away": "has more than the 5 items", "twoLists": "items='cats' or items='dogs'", "noList": "has no list"} {
		wantText(t, run(`[item async for item in pages("app__%s")]`, name).Get("error.message").Str, cause)
	}
	wantEqual(t, "a chosen list", run(`len([cat async for cat in pages("app__twoLists", items="cats")])`).Get("result").Int(), 23)
	wantText(t, run("async for item in pages('app__link'):\n  if item['id'] == 6: break").Get("stdout").Str, "not read to the end", "after 7 item")
	byHand := run(`len(await asyncio.gather(*(call_tool("app__link", {"page": n, "with_headers": True}) for n in range(1, 6))))`)
	wantEqual(t, "all pages by hand", byHand.Text(), `{"result":5,"stdout":"","calls":5}`)

	run(`[item async for item in pages("app__link")]`)
	request, _ := app.last()
	wantEqual(t, "the last request", request.RequestURI, "/link?page=5&key="+appKey)
	wantEqual(t, "calls in the audit log", strings.Count(p.Run("log", "--json", "-n", "6"), `"tool":"app__link"`), 6)
	c.Fails("invalid_arguments", "app__link", `{"page_link":"admin=1#00"}`)
}

func TestPagesOfGitea(t *testing.T) {
	t.Parallel()
	gitea, p := testkit.StartGitea(t), racing(t)
	gitea.NewRepository(t, "plans")
	p.Configure("%s[apis.gitea]\nspec = %q\nbearer = %q\n", allowed, gitea.URL+"/swagger.v1.json", gitea.Token)
	c := p.Connect()
	run := func(code string) testkit.Answer {
		t.Helper()
		return c.Must("execute", map[string]string{"code": `repo = {"owner": "owner", "repo": "plans"}` + "\n" + code})
	}
	run(`for n in range(40): await call_tool("gitea__issueCreateIssue", {**repo, "title": f"Task {n}"})
for n in range(35): await call_tool("gitea__issueCreateLabel", {**repo, "name": f"Label {n}", "color": "#00aabb"})`)

	partial := run(`len(await call_tool("gitea__issueListIssues", repo))`)
	wantEqual(t, "one page", partial.Get("result").Int(), 30)
	wantText(t, partial.Get("incomplete.0").Str, "30 of 40 items")
	all := run(`sorted([issue["number"] async for issue in pages("gitea__issueListIssues", repo)]) == list(range(1, 41))`)
	wantEqual(t, "all pages", all.Text(), `{"result":true,"stdout":"","calls":2}`)
	wantEqual(t, "labels", run(`len([label async for label in pages("gitea__issueListLabels", {**repo, "limit": 3})])`).Get("result").Int(), 35)
	wantEqual(t, "labels that came whole", run(`len([label async for label in pages("gitea__issueListLabels", repo)])`).Get("result").Int(), 35)
	wantEqual(t, "a wrapped list", run(`[r["name"] async for r in pages("gitea__repoSearch")]`).Get("result|@ugly").Raw, `["plans"]`)
	wantEqual(t, "a whole list", run(`len(await call_tool("gitea__issueListLabels", repo))`).Text(), `{"result":35,"stdout":"","calls":1}`)
}
