package mcphttp

import (
	"crypto/sha256"
	"fmt"
	"os"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// Stored results, slow calls and server processes are filed under an agent's id, and outlast a token that is revoked.
func TestALaterTokenOfTheSameNameHasOtherAgents(t *testing.T) {
	agentOf := func(token string) string {
		dir := home.Dir(t.TempDir())
		stored := fmt.Appendf(nil, `{"version":1,"tokens":[{"name":"bot","role":"ci","sha256":"%x"}]}`, sha256.Sum256([]byte(token)))
		if err := os.WriteFile(dir.Path("tokens.json"), stored, 0o600); err != nil {
			t.Fatal(err)
		}
		door := &Door{Options: Options{Owner: &owner.Service{Tokens: owner.LoadTokens(dir, nil)}}}
		from, err := door.identify(t.Context(), token)
		if err != nil || from.principal.Name != "bot" {
			t.Fatalf("the token stands for %+v: %v", from.principal, err)
		}
		return from.caller(sharedAgent).Agent
	}
	first := agentOf("first")
	if again := agentOf("first"); again != first {
		t.Errorf("after a restart the agent %s became %s", first, again)
	}
	if agentOf("second") == first {
		t.Errorf("both tokens have the agent %s", first)
	}
}
