package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// An office is a team in which ann and bob are members, lea approves for the intern ian and the bots, and ada is an admin.
type office struct {
	*testkit.Team
	t        *testing.T
	provider *testkit.Provider
	app      testkit.Fake
	settings string
	cookies  map[string]string
}

func newOffice(t *testing.T) *office {
	t.Parallel()
	o := &office{Team: testkit.NewTeam(t, 2), t: t, cookies: map[string]string{}}
	o.provider, o.app = testkit.StartProvider(t, o.URL), o.Replicas[0].Fake("app")
	for name, group := range map[string]string{"ann": "design", "bob": "design", "lea": "leads", "ian": "interns", "ada": "platform"} {
		o.provider.SetGroups(name, group)
	}
	o.settings = o.provider.Config() + o.app.Table + `unconfined = true
env = { COLOR = "a-private-value" }
[servers.broken]
command = "no-such-program"
unconfined = true
[team.groups]
platform = "admin"
design = "member"
leads = "lead"
interns = "intern"
[approvals]
elicitation = true
[policy.tools]
app__slow = "confirm"
[roles.lead]
approvers = ["self"]
[roles.intern]
approvers = ["lead"]
[roles.ci]
approvers = ["self", "lead"]
`
	o.Start("%s", o.settings)
	return o
}

// ask makes a request of one replica's console as a person. With a body it posts.
func (o *office) ask(replica int, person, route, body string) testkit.Response {
	o.t.Helper()
	if o.cookies[person] == "" {
		o.cookies[person] = o.provider.Cookie(person)
	}
	method := "POST"
	if body == "" {
		method = "GET"
	}
	return testkit.Fetch(o.t, method, o.Replicas[replica].Direct()+"/api/"+route, body, o.cookies[person])
}

// awaitOnAll waits until a route of every replica shows a person a text, or no longer does.
func (o *office) awaitOnAll(person, route, text string, shown bool) {
	o.t.Helper()
	for i := range o.Replicas {
		testkit.Await(o.t, fmt.Sprintf("%s of replica %d to show %s %q: %v", route, i, person, text, shown), func() bool {
			answer := o.ask(i, person, route, "")
			return answer.Status == http.StatusOK && strings.Contains(answer.Body, text) == shown
		})
	}
}

type officeAgent struct {
	t       *testing.T
	session *mcp.ClientSession
}

// agent connects a client that would approve whatever it is asked.
func (o *office) agent(token string) officeAgent {
	o.t.Helper()
	client := mcp.NewClient(&mcp.Implementation{Name: "writer", Version: "1"}, &mcp.ClientOptions{
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"decision": "approve"}}, nil
		},
	})
	transport := &mcp.StreamableClientTransport{Endpoint: o.URL + "/mcp", HTTPClient: &http.Client{Transport: testkit.Bearer(token)}, MaxRetries: -1}
	session, err := client.Connect(o.t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: "2025-11-25"})
	if err != nil {
		o.t.Fatal(err)
	}
	o.t.Cleanup(func() { session.Close() })
	return officeAgent{o.t, session}
}

func (a officeAgent) call(tool string, arguments map[string]any) testkit.Answer {
	result, err := a.session.CallTool(a.t.Context(), &mcp.CallToolParams{Name: "call_tool", Arguments: map[string]any{"name": tool, "arguments": arguments}})
	if err != nil {
		return testkit.Answer{Result: gjson.Parse(testkit.JSON(map[string]any{"content": []any{map[string]string{"text": err.Error()}}}))}
	}
	return testkit.Answer{Result: gjson.Parse(testkit.JSON(result))}
}

// A waitingCall is a call whose agent was told that it awaits approval.
type waitingCall struct {
	officeAgent
	told testkit.Answer
	// link leads to the card, which has the id.
	link, id string
}

func (a officeAgent) begin(tool string, arguments map[string]any) waitingCall {
	a.t.Helper()
	told := a.call(tool, arguments)
	link := regexp.MustCompile(`http://[^ )]+call=(\w+)`).FindStringSubmatch(told.Get("error.next").Str)
	if told.Token() != "awaiting_approval" || link == nil {
		a.t.Fatalf("the agent was told: %s", told.Text())
	}
	return waitingCall{a, told, link[0], link[1]}
}

func (a officeAgent) write(text string) waitingCall {
	a.t.Helper()
	return a.begin("app__write", map[string]any{"text": text})
}

func (c waitingCall) result() testkit.Answer {
	return c.call("read_result", map[string]any{"id": c.told.Get("error.id").Str})
}

func (c waitingCall) approval(more string) string {
	return fmt.Sprintf(`{"id":%q,"approve":true%s}`, c.id, more)
}

func TestABrowserSignsInAndApprovesOnTheOtherReplica(t *testing.T) {
	o := newOffice(t)
	ian := o.agent(o.provider.Bearer("ian"))
	first := ian.write("the first text")
	wantText(t, first.told.Text(), "No approver has the console open", "someone else with the role lead or admin", o.URL+"/#approvals")
	wantNoText(t, first.told.Text(), "vantage-mcp", "owner", "passphrase")
	_, other := o.HomeOf("ian@example.com")

	o.provider.Next("lea")
	browser := o.Replicas[0].NewBrowser()
	tab := browser.Open(first.link)
	tab.Click("button", "Sign in")
	tab.AwaitText("the first text")
	tab.Await(`!!document.querySelector(".approval.linked")`)

	tab = browser.Open(o.Replicas[other].Direct())
	tab.AwaitText("the first text")
	wantText(t, tab.Text(), "ian@example.com", "intern")
	wantNoText(t, tab.Eval(`document.querySelector("nav").innerText`).Str, "Team", "Sources", "Settings")
	tab.Click("button", "Approve once")
	wantEqual(t, "the call failed", first.result().IsError(), false)
	tab.AwaitText("approved by lea@example.com")

	// The next call arrives by itself, and its agent waits, because an approver is watching.
	second := make(chan testkit.Answer, 1)
	go func() { second <- ian.call("app__write", map[string]any{"text": "the second text"}) }()
	tab.AwaitText("the second text")
	tab.Click("input.reason", "")
	tab.Type("not today\n")
	wantText(t, (<-second).Text(), "lea@example.com denied this call of app__write: not today")
	tab.AwaitText("denied by lea@example.com")
	wantEqual(t, "the calls that ran", len(o.app.Calls("write")), 1)

	tab = browser.Open(o.Replicas[other].Direct() + "/#approvals?call=" + first.id)
	tab.AwaitText("lea@example.com approved this call.")
	tab.Click("a", "Account")
	tab.Click("section:last-child button", "Sign out")
	tab.AwaitText("Sign in to Vantage")

	o.provider.Next("ada")
	tab = browser.Open(o.URL + "/#team")
	tab.Click("button", "Sign in")
	tab.Click(`.row[data-key="ian@example.com"] button`, "Revoke")
	tab.Click("dialog button", "Revoke")
	tab.AwaitText("Let in again")
	testkit.Await(t, "the revoked person's agent to be refused", func() bool { return !ian.call("vantage_status", nil).Get("version").Exists() })
	tab.Click("summary", "Show the file")
	tab.AwaitText("COLOR = '[hidden]'")
	for _, page := range [][2]string{{"Grants", "There are no grants"}, {"Activity", "denied by lea"}, {"Sources", "replica"}, {"Tools", "Needs approval"}, {"Account", "the role admin"}} {
		tab.Click("nav a", page[0])
		tab.AwaitText(page[1])
	}
}

func TestOnlyARolesApproversLetItsCallsRun(t *testing.T) {
	o := newOffice(t)
	ann, ian, bot := o.agent(o.provider.Bearer("ann")), o.agent(o.provider.Bearer("ian")), o.agent(o.Token("nightly", "ci"))
	for _, c := range []struct {
		call     waitingCall
		refused  []string
		approver string
	}{{ann.write("a"), []string{"bob", "lea"}, "ann"}, {ian.write("b"), []string{"ian", "ann"}, "lea"}, {bot.write("c"), []string{"ann", "ian"}, "ada"}} {
		o.awaitOnAll(c.approver, "state", c.call.id, true)
		for replica := range o.Replicas {
			for _, person := range c.refused {
				wantEqual(t, person+"'s approval", o.ask(replica, person, "decide", c.call.approval("")).Status, http.StatusBadRequest)
			}
		}
		statuses := make(chan int)
		for i := range 6 {
			go func() { statuses <- o.ask(i%2, c.approver, "decide", c.call.approval("")).Status }()
		}
		var got []int
		for range 6 {
			got = append(got, <-statuses)
		}
		wantEqual(t, "six approvals at once", fmt.Sprint(slices.Sorted(slices.Values(got))), "[200 400 400 400 400 400]")
		wantEqual(t, "the call failed", c.call.result().IsError(), false)
	}
	wantEqual(t, "the calls that ran", len(o.app.Calls("write")), 3)

	// A session's grant and running work are on one replica, and are ended from the other.
	_, other := o.HomeOf("ian@example.com")
	slow := ian.begin("app__slow", map[string]any{"ms": 600_000})
	wantEqual(t, "granting", o.ask(other, "lea", "decide", slow.approval(`,"span":"session"`)).Status, http.StatusOK)
	o.awaitOnAll("ian", "grants", `"by":"lea@example.com"`, true)
	o.awaitOnAll("lea", "running", slow.id, true)
	wantEqual(t, "cancelling", o.ask(other, "lea", "cancel", fmt.Sprintf(`{"id":%q}`, slow.id)).Status, http.StatusOK)
	wantText(t, slow.result().Text(), "by lea@example.com, in the console")
	wantEqual(t, "revoking", o.ask(other, "ian", "revoke", o.ask(other, "ian", "grants", "").JSON().Get("grants.0.id").Raw).Status, http.StatusOK)
	o.awaitOnAll("ian", "grants", "app__slow", false)

	// What ann granted herself ends with her right to.
	wantEqual(t, "granting", o.ask(0, "ann", "decide", ann.write("d").approval(`,"span":"always"`)).Status, http.StatusOK)
	wantEqual(t, "a granted call failed", ann.call("app__write", map[string]any{"text": "e"}).IsError(), false)
	o.Configure("%s[roles.member]\napprovers = [\"lead\"]\n", o.settings)
	o.awaitOnAll("ann", "grants", `"overruled":true`, true)
	wantText(t, o.ask(0, "ann", "decide", ann.write("f").approval("")).Body, "does not let you approve your own calls")
}

// TestNoRouteShowsAMemberWhatIsAnothers reads the routes from the console's source, so that it also covers those to come.
func TestNoRouteShowsAMemberWhatIsAnothers(t *testing.T) {
	o := newOffice(t)
	ann := o.agent(o.provider.Bearer("ann"))
	script := ann.begin("execute", map[string]any{"code": `await call_tool("app__write", {"text": "confidential"})`})
	wantEqual(t, "granting", o.ask(0, "ann", "decide", script.approval(`,"span":"always"`)).Status, http.StatusOK)
	script.result()
	waiting := ann.begin("app__slow", map[string]any{"ms": 1, "note": "confidential"})
	o.awaitOnAll("ann", "state", waiting.id, true)
	o.awaitOnAll("ann", "grants", "app__write", true)
	o.awaitOnAll("ann", "activity?limit=9", `"script":"`, true)
	scriptID := o.ask(0, "ann", "activity?limit=9", "").JSON().Get("#.script|0").Str
	o.awaitOnAll("ann", "script?id="+scriptID, "confidential", true)
	ids := []string{waiting.id, waiting.id[:5], script.id, scriptID, o.ask(0, "ann", "grants", "").JSON().Get("grants.0.id").Str, o.ask(0, "ann", "clients", "").JSON().Get("0.id").Str}
	bob, admin := o.provider.Cookie("bob"), o.provider.Cookie("ada")
	strangers := []string{"Cookie: vantage_session=guess", "Authorization: Bearer " + o.Token("robot", "admin")}

	open := strings.Fields("GET/state GET/approvals/{id} POST/decide POST/revoke GET/changes GET/activity GET/script GET/plot GET/running POST/cancel " +
		"GET/grants GET/clients POST/clients/end GET/logins POST/logins/end")
	source, _ := os.ReadFile("../internal/door/console/routes.go")
	_, personal, _ := strings.Cut(string(source), "a team's hub does not have them")
	routes := regexp.MustCompile(`"([A-Z]+) /api(/[^"]+)"`).FindAllStringSubmatch(string(source), -1)
	if len(routes) < 40 || personal == "" {
		t.Fatalf("only %d routes were found", len(routes))
	}
	for _, route := range routes {
		method, path := route[1], route[2]
		for _, replica := range o.Replicas {
			fetch := func(id, body, header string) testkit.Response {
				url := replica.Direct() + "/api" + strings.Replace(path, "{id}", id, 1) + "?limit=99&count=true&source=app&grant=" + id + "&id=" + id
				return testkit.Fetch(t, method, url, body, header)
			}
			if strings.Contains(personal, route[0]) {
				wantText(t, "404 405", fmt.Sprint(fetch("", "{}", admin).Status))
				continue
			}
			for _, stranger := range strangers {
				wantEqual(t, route[0]+" is closed to a stranger", fetch(waiting.id, "{}", stranger).Status == http.StatusUnauthorized, path != "/welcome")
			}
			if path == "/welcome" || path == "/events" || path == "/sign-out" { // the stream sends the state
				continue
			}
			for _, id := range ids {
				for _, body := range []string{`"` + id + `"`, `{"id":"` + id + `"}`} {
					answer := fetch(id, body, bob)
					wantEqual(t, route[0]+" is closed to a member", answer.Status == http.StatusForbidden, !slices.Contains(open, method+path))
					wantEqual(t, route[0]+" acted for a member", method == "POST" && answer.Status == http.StatusOK, false)
					wantNoText(t, strings.ReplaceAll(answer.Body, `\"`+id+`\"`, ""), "ann@", "confidential", "app__", "writer", waiting.id, replica.Home, `"ok":`, "vantage-mcp")
					if count := answer.Header.Get("X-Total-Count"); count != "" {
						wantEqual(t, "the count of records", count, answer.JSON().Get("#").Raw)
					}
				}
			}
		}
	}
	o.awaitOnAll("ann", "state", waiting.id, true)
	wantNoText(t, o.ask(0, "ada", "config", "").Body, "a-private-value")
	status := ann.call("vantage_status", nil).Text()
	wantText(t, status, "Tell whoever runs the hub")
	wantNoText(t, status, o.Replicas[0].User, o.Replicas[1].User)
	forged := testkit.Fetch(t, "POST", o.URL+"/api/decide", waiting.approval(""), o.provider.Cookie("ann"), "Sec-Fetch-Site: same-site")
	wantEqual(t, "a decision from another site", forged.Status, http.StatusUnauthorized)
}
