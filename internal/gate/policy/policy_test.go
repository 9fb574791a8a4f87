package policy

import (
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
)

func TestPresets(t *testing.T) {
	for preset, initials := range map[config.Preset]string{config.ReadOnly: "aaddddd", config.Standard: "aaacccc", config.Trusted: "aaaaccc"} {
		for i, category := range catalog.Categories {
			if got := DecideCategory(&config.Policy{Preset: preset}, category); got[0] != initials[i] {
				t.Errorf("%s decides %s on %s", preset, got, category)
			}
		}
	}
}

func TestTheClosestRuleWinsThenTheStrictest(t *testing.T) {
	policy := &config.Policy{Preset: config.ReadOnly, Blocked: []string{"Nuke_*", "git__gc*"}, Tools: map[string]config.Decision{
		"git__*": config.Allow, "git__*Delete*": config.Deny, "git__tagDelete": config.Confirm, "git__ab*": config.Allow, "git__*yz": config.Confirm,
	}}
	src := &catalog.SourceTools{Info: catalog.Listing{Name: "git"}}
	for name, want := range map[string]config.Decision{
		"push": config.Allow, "repoDeleteAll": config.Deny, "deleteRepo": config.Deny, "gcNow": config.Deny, "tagDelete": config.Confirm, "abyz": config.Confirm, "nuke_it": config.Deny, "Search_Web": config.Deny,
	} {
		if got := Decide(policy, src.UnlistedEntry(&catalog.Tool{Name: name}), catalog.Writes); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
