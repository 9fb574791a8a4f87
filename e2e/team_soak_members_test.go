//go:build linux

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// A soakMember is a person or a bot with one agent, which connects again when its session fails.
type soakMember struct {
	*teamSoak
	account, token, revision string
	isBot                    bool

	session *mcp.ClientSession
	marks   int
	// latestID is that of its latest slow call or stored result, which the others try to use.
	latestID atomic.Value
	isServed atomic.Bool
}

var (
	soakMark = regexp.MustCompile(`mark-\w+-\d+\.`)
	cardLink = regexp.MustCompile(`call=(\w+)`)
	soakJobs = []string{"read", "write", "approved write", "denied write", "script", "slow call", "large result", "own login", "note", "another's id"}
	// faultTokens are the failures that a fault may cause.
	faultTokens = []string{"outcome_unknown", "source_unavailable", "approval_expired", "busy"}
)

func accountOf(mark string) string { return strings.Split(mark, "-")[1] }

// do does one job, and reports whether it ended as it does when nothing is broken.
func (m *soakMember) do(job string, random *rand.Rand) bool {
	m.marks++
	mark := fmt.Sprintf("mark-%s-%d.", m.account, m.marks)
	var answer testkit.Answer
	wantedToken, wantedText, isChange := "", mark, false
	switch marked := map[string]any{"text": mark}; job {
	case "read":
		answer = m.follow(m.call("app__echo", marked), nil)
	case "write":
		answer, isChange = m.follow(m.call("app__write", marked), nil), true
	case "approved write", "denied write":
		approve := job == "approved write"
		answer, isChange = m.follow(m.call("app__erase", marked), func(card string) { m.decide(random, mark, card, approve) }), true
		if !approve {
			wantedToken, wantedText = "denied_by_owner", "denied"
		}
	case "script":
		code := fmt.Sprintf("await call_tool('app__write', {'text': %q})", mark)
		answer, isChange = m.follow(m.call("execute", map[string]any{"code": code}), nil), true
	case "slow call":
		answer, wantedText = m.follow(m.call("app__slow", map[string]any{"text": mark, "ms": 1500}), nil), "done"
	case "large result":
		answer = m.follow(m.call("app__echo", map[string]any{"text": strings.Repeat("Some words. ", 10_000) + mark}), nil)
		if id := answer.Get("stored.id").Str; id != "" {
			m.latestID.Store(id)
			answer = m.follow(m.call("read_result", map[string]any{"id": id, "offset": -100}), nil)
		}
	case "own login":
		answer, wantedText = m.follow(m.call("tracker__write", marked), nil), m.account+" in a session of "+m.account
		if m.isBot {
			wantedToken, wantedText = answer.Token(), ""
			if !answer.IsError() {
				m.t.Errorf("%s used a person's login: %s", m.account, answer.Text())
			}
		}
	case "note":
		note := map[string]any{"file": fmt.Sprint("soak/", random.IntN(5)), "content": mark + "\n", "append": true}
		answer, wantedText, isChange = m.follow(m.call("vant_set_memory", note), nil), "revision", true
	case "another's id":
		m.tryID(m.anotherPerson(random), random)
		return true
	}
	token := cmp.Or(answer.Get("error.evidence.cause.token").Str, answer.Token()) // a script fails with the cause of its call's failure
	if m.count(job + " " + token); isChange {
		m.told.Store(mark, token)
	}
	isAsWanted := token == wantedToken && strings.Contains(answer.Text(), wantedText)
	if isAsWanted && token == "" {
		m.isServed.Store(true)
	} else if !isAsWanted && !slices.Contains(faultTokens, token) {
		m.t.Errorf("the %s with %s got: %.600s", job, mark, answer.Text())
	}
	return isAsWanted
}

// doEverything repeats each job until it ends well.
func (m *soakMember) doEverything(random *rand.Rand) {
	for _, job := range soakJobs {
		for start := time.Now(); !m.t.Failed() && !m.do(job, random); sleepUpTo(random, time.Second) {
			if time.Since(start) > testkit.Patience {
				m.t.Errorf("the %s of %s does not work again", job, m.account)
			}
		}
	}
}

func (m *soakMember) anotherPerson(random *rand.Rand) *soakMember {
	others := slices.DeleteFunc(slices.Clone(m.members[:soakPeople]), func(other *soakMember) bool { return other == m })
	return others[random.IntN(len(others))]
}

func (m *soakMember) tryID(other *soakMember, random *rand.Rand) {
	if id := other.latestID.Load(); id != nil {
		tool := []string{"read_result", "cancel_call"}[random.IntN(2)]
		answer := m.call(tool, map[string]any{"id": id})
		if m.count("another's id " + answer.Token()); !answer.IsError() || answer.Get("error.id").Value() == id {
			m.t.Errorf("%s of %s took an id of %s: %.600s", tool, m.account, other.account, answer.Text())
		}
	}
}

// decide plays the people. First someone who may not approve the call tries to, and then the right person decides.
func (m *soakMember) decide(random *rand.Rand, mark, card string, approve bool) {
	send := func(account string, approve bool) (status int) {
		request, _ := http.NewRequest(http.MethodPost, m.URL+"/api/decide", strings.NewReader(fmt.Sprintf(`{"id":%q,"approve":%v}`, card, approve)))
		request.Header.Set("Cookie", strings.TrimPrefix(m.cookies[account], "Cookie: "))
		if response, err := (&http.Client{Transport: m.Authority.Transport, Timeout: testkit.Patience}).Do(request); err == nil {
			response.Body.Close()
			status = response.StatusCode
		}
		return status
	}
	if stranger := m.anotherPerson(random).account; send(stranger, true) == http.StatusOK {
		m.t.Errorf("%s approved %s", stranger, mark)
	}
	approver := m.account
	if m.isBot {
		approver = soakApprover
	}
	if approve {
		m.approvedBy.Store(mark, approver+"@example.com")
	}
	send(approver, approve)
}

// follow collects a call that has answered "not yet". Decide, if set, is given the id of its card while it awaits approval.
func (m *soakMember) follow(answer testkit.Answer, decide func(card string)) testkit.Answer {
	for start := time.Now(); answer.Token() == "still_running" || answer.Token() == "awaiting_approval"; {
		if time.Since(start) > testkit.Patience {
			break // which is no failure that a fault may cause
		}
		id := answer.Get("error.id").Str
		m.latestID.Store(id)
		if card := cardLink.FindStringSubmatch(answer.Get("error.next").Str); card != nil && decide != nil {
			decide(card[1])
		}
		// A refusal of read_result itself says nothing of the call, so the agent asks again.
		if next := m.call("read_result", map[string]any{"id": id}); !strings.Contains(next.Text(), "nothing was done") {
			answer = next
		} else {
			time.Sleep(200 * time.Millisecond)
		}
	}
	return answer
}

// call makes one call. If no answer comes, the agent cannot know the outcome, and starts a new session.
func (m *soakMember) call(tool string, arguments map[string]any) testkit.Answer {
	ctx, cancel := context.WithTimeout(m.t.Context(), testkit.Patience)
	defer cancel()
	var result *mcp.CallToolResult
	err := m.arrive(ctx)
	if err == nil {
		result, err = m.session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
	}
	if ctx.Err() != nil {
		m.t.Errorf("%s of %s hangs", tool, m.account)
	}
	if err != nil {
		m.leave()
		text := testkit.JSON(map[string]any{"error": map[string]string{"token": "outcome_unknown", "message": err.Error()}})
		result = &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: text}}}
	}
	whole := testkit.JSON(result)
	isAnothers := func(mark string) bool { return accountOf(mark) != m.account }
	if slices.ContainsFunc(soakMark.FindAllString(whole, -1), isAnothers) || m.holdsToken(whole) {
		m.t.Errorf("%s got what is not theirs: %.600s", m.account, whole)
	}
	return testkit.Answer{Result: gjson.Parse(whole)}
}

func (m *soakMember) arrive(ctx context.Context) (err error) {
	if m.session == nil {
		transport := &mcp.StreamableClientTransport{Endpoint: m.URL + "/mcp", HTTPClient: &http.Client{Transport: m}}
		m.session, err = mcp.NewClient(&mcp.Implementation{Name: "soak"}, nil).Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: m.revision})
	}
	return err
}

func (m *soakMember) leave() {
	if m.session != nil {
		go m.session.Close() // the hub may not answer for a while
		m.session = nil
	}
}

// RoundTrip gives every member's agent the same id, so that only the token tells them apart.
func (m *soakMember) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+m.token)
	request.Header.Set("X-Agent-Id", "soak")
	return m.Authority.Transport.RoundTrip(request)
}
