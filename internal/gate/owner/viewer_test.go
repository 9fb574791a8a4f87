package owner

import (
	"os"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

const teamTable = "[team]\nurl = \"https://hub.example.com\"\n"

func loadConfig(t *testing.T, text string) (*config.Config, error) {
	t.Helper()
	dir := home.Dir(t.TempDir())
	if err := os.WriteFile(dir.Path(config.FileName), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Load(dir)
}

func TestWhoSeesAndApprovesACall(t *testing.T) {
	settings, err := loadConfig(t, teamTable+`
[roles.admin]
approvers = []
[roles.Lead]
[roles.intern]
approvers = ["LEAD"]
[roles.peer]
approvers = ["peer"]
[roles.both]
approvers = ["self", "lead"]
`)
	if err != nil {
		t.Fatal(err)
	}
	// A viewer is a name and roles, and a caller a name and a role. The outcome has s for sees, a for approves, and e for is expected to.
	for _, c := range []struct{ viewer, caller, want string }{
		{"ann@x member", "ann@x member", "sae"},
		{"bob@x member", "ann@x member", ""},
		{"ann@x member", "bot member", ""},
		{"lea@x lead", "ann@x member", ""},
		{"lea@x lead", "ian@x intern", "sae"},
		{"lea@x member lead", "bot Intern", "sae"},
		{"lea@x lead", "lea@x lead", "s"},
		{"ian@x intern", "ian@x intern", "s"},
		{"ian@x intern lead admin", "ian@x intern", "s"},
		{"ian@x intern", "ian@x member", "s"},
		{"ian@x member", "ian@x intern", "s"},
		{"pat@x peer", "pat@x peer", "s"},
		{"pam@x peer", "pat@x peer", "sae"},
		{"bea@x both", "bea@x both", "sae"},
		{"bea@x both", "bot both", ""},
		{"ada@x admin", "ada@x admin", "s"},
		{"ada@x admin", "ann@x member", "sa"},
		{"ada@x admin", "bot member", "sae"},
		{"ada@x admin", "lea@x lead", "sae"},
		{"ada@x admin", "bot removed", "sae"},
		{"lea@x lead", "bot removed", ""},
	} {
		words := strings.Fields(c.viewer)
		rights := Viewer{words[0], words[1], words[1:]}.RightsUnder(settings)
		name, role, _ := strings.Cut(c.caller, " ")
		got := ""
		for i, holds := range []bool{rights.Sees(name, role), rights.MayApprove(name, role), rights.IsExpectedToApprove(catalog.Principal{Name: name, Role: role})} {
			if holds {
				got += "sae"[i : i+1]
			}
		}
		if inLog := rights.Callers().Admits(audit.Record{Principal: name, Role: role}); got != c.want || inLog != rights.Sees(name, role) {
			t.Errorf("%s, for a call of %s: got %q, want %q; in the log: %v", c.viewer, c.caller, got, c.want, inLog)
		}
	}
}

func TestApproversAreCheckedWhenTheConfigLoads(t *testing.T) {
	for text, want := range map[string]string{
		teamTable + "[roles.ci]\napprovers = [\"leads\"]": `there is no role "leads"`,
		teamTable + "[roles.Self]":                        "another name",
		"[roles.ci]\napprovers = [\"self\"]":              "only a team's hub",
	} {
		if _, err := loadConfig(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
