package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// startStaffedTeam returns two replicas that are yet to be started, and the settings with which ann and bob are members and ada is an admin.
func startStaffedTeam(t *testing.T) (team *testkit.Team, provider *testkit.Provider, settings string) {
	team = testkit.NewTeam(t, 2)
	provider = testkit.StartProvider(t, team.URL)
	for account, group := range map[string]string{"ann": "design", "bob": "design", "ada": "platform"} {
		provider.SetGroups(account, group)
	}
	return team, provider, provider.Config() + "[team.groups]\ndesign = \"member\"\nplatform = \"admin\"\n"
}

// A pinnedAgent is an MCP client all of whose requests enter by one replica.
type pinnedAgent struct {
	*mcp.ClientSession
	t *testing.T
}

type throughReplica struct {
	testkit.Bearer
	address string
}

func (r throughReplica) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Host, request.URL.Host = request.URL.Host, strings.TrimPrefix(r.address, "http://")
	return r.Bearer.RoundTrip(request)
}

func connectThrough(t *testing.T, team *testkit.Team, replica int, token string) *pinnedAgent {
	t.Helper()
	a := &pinnedAgent{t: t}
	client := mcp.NewClient(&mcp.Implementation{Name: "pinned"}, nil)
	transport := &mcp.StreamableClientTransport{
		Endpoint: team.URL + "/mcp", MaxRetries: -1, HTTPClient: &http.Client{Transport: throughReplica{testkit.Bearer(token), team.Replicas[replica].Direct()}},
	}
	var err error
	if a.ClientSession, err = client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: "2025-11-25"}); err != nil {
		t.Fatal(err)
	}
	return a
}

// call may be used from any goroutine.
func (a *pinnedAgent) call(name, arguments string) testkit.Answer {
	result, err := a.CallTool(a.t.Context(), &mcp.CallToolParams{Name: name, Arguments: gjson.Parse(arguments).Value()})
	if err != nil {
		a.t.Errorf("%s: %v", name, err)
	}
	return testkit.Answer{Result: gjson.Parse(testkit.JSON(result))}
}

func (a *pinnedAgent) must(name, arguments string) testkit.Answer {
	a.t.Helper()
	answer := a.call(name, arguments)
	if answer.IsError() {
		a.t.Errorf("%s %s: %s", name, arguments, answer.Text())
	}
	return answer
}
