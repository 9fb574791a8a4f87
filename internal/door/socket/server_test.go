package socket

import (
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
)

func TestForwardersOfTwoTokensOfOneNameAreTwoAgents(t *testing.T) {
	agentOf := func(provedAgent string) string {
		r := &Request{Hello: Hello{Method: MethodMCP, Caller: catalog.Caller{Agent: "same"}}}
		if err := r.confine(catalog.Caller{Agent: provedAgent, Principal: catalog.Principal{Name: "bot", Role: "ci"}}); err != nil {
			t.Fatal(err)
		}
		return r.Caller.Agent
	}
	if first := agentOf("token:bot/#1"); first == agentOf("token:bot/#2") {
		t.Errorf("both have the agent %s", first)
	}
}
