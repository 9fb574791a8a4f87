package e2e

import (
	"net/http"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// A signInTeam is two replicas with a provider.
type signInTeam struct {
	*testkit.Team
	*testkit.Provider
	t *testing.T
}

const signInGroups = "[team.groups]\n\"/Org/Platform Team\" = \"admin\"\n\"design.eu\" = \"member\"\n\"DESIGN.EU\" = \"guest\"\n[roles.guest]\npreset = \"read-only\"\n"

func newSignInTeam(t *testing.T, oidcKeys string) *signInTeam {
	t.Parallel()
	team := testkit.NewTeam(t, 2)
	provider := testkit.StartProvider(t, team.URL)
	team.Start("%s%s\n%s", provider.Config(), oidcKeys, signInGroups)
	provider.SetGroups("ann", "design.eu")
	return &signInTeam{team, provider, t}
}

func TestSignInSmoke(t *testing.T) {
	s := newSignInTeam(t, "")
	for _, token := range []string{s.Bearer("ann"), s.Token("bot", "guest")} {
		for range 2 {
			if got := testkit.Fetch(t, "GET", s.URL+"/approvals", "", "Authorization: Bearer "+token); got.Status != http.StatusOK {
				t.Fatal(got)
			}
		}
	}
	t.Log(s.Cookie("ann"), s.Replicas[0].Run("people", "list"), s.Replicas[0].Run("token", "list"), s.Replicas[0].Log(), s.Replicas[1].Log())
}
