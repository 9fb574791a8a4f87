package importer

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/policy"
)

func randomText(random *rand.Rand, letters string) string {
	text := make([]byte, random.IntN(6))
	for i := range text {
		text[i] = letters[random.IntN(len(letters))]
	}
	return string(text)
}

func TestIntersectMatchesWhatBothDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		a, b := randomText(random, "aAb**?"), randomText(random, "aBb**?")
		both := intersect(a, b)
		for range 30 {
			name := randomText(random, "ab")
			if got := slices.ContainsFunc(both, func(pattern string) bool { return matches(name, pattern) }); got != (matches(name, a) && matches(name, b)) {
				t.Fatalf("%q and %q give %q, which is wrong for %q", a, b, both, name)
			}
		}
	}
}

func TestTheStrictestRuleWinsForAnyName(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	randomRules := func() ruleSet {
		rules := ruleSet{}
		for range random.IntN(4) {
			rules[randomText(random, "ab**?")] = strictness[1+random.IntN(3)]
		}
		return rules
	}
	for range 3000 {
		existing, clients := randomRules(), randomRules()
		added := maps.Clone(clients)
		letStrictestWin(added, existing)
		for range 30 {
			name := randomText(random, "ab")
			before, _ := config.Closest(existing, name, strictness)
			byClients := (&toolRules{byPattern: clients}).decide(name)
			got, _ := config.Closest(merge(existing, added), name, strictness)
			want := stricter(before, byClients)
			// Only an exception among the existing rules may get stricter than that.
			if stricter(got, want) != got || got != want && (len(existing) < 2 || byClients == "") {
				t.Fatalf("%v with %v gives %v: %q for %q, want %q", existing, clients, added, got, name, want)
			}
		}
	}
}

func TestRulesUnderADeniedCategory(t *testing.T) {
	rules := config.Default().Policy
	rules.Preset = config.ReadOnly
	tools := []*catalog.Tool{{Name: "export", Category: catalog.Reads}, {Name: "export_all", Category: catalog.Reads},
		{Name: "export_and_wipe", Category: catalog.Destructive}, {Name: "list", Category: catalog.Reads}, {Name: "peek", Category: catalog.Reads}}
	move := &Move{Source: "s", origins: []*clientServer{{tools: tools, rules: toolRules{byPattern: ruleSet{
		"export*": config.Confirm, "PEEK": config.Confirm, "dump": config.Confirm, "get_*": config.Allow, "put?": config.Allow, "drop": config.Allow,
	}}}}}
	move.makeRules(rules)
	rules.Tools = move.rules
	for _, test := range []struct {
		name     string
		category catalog.Category
		want     config.Decision
	}{
		{"export", catalog.Reads, config.Confirm},
		{"export_all", catalog.Reads, config.Confirm},
		{"export_and_wipe", catalog.Destructive, config.Deny},
		{"list", catalog.Reads, config.Allow},
		{"peek", catalog.Reads, config.Confirm},
		// These come later.
		{"export_keys", catalog.Reads, config.Deny},
		{"export_and_drop", catalog.Destructive, config.Deny},
		{"dump", catalog.Writes, config.Deny},
		{"get_one", catalog.Reads, config.Allow},
		{"get_rid", catalog.Writes, config.Deny},
		{"put1", catalog.Writes, config.Deny},
		{"drop", catalog.Destructive, config.Deny},
	} {
		entry := &catalog.Entry{Tool: &catalog.Tool{Name: test.name}, Source: new(catalog.SourceTools), Qualified: "s__" + test.name}
		if got := policy.Decide(&rules, entry, test.category); got != test.want {
			t.Errorf("%s: got %s, want %s, by %v", test.name, got, test.want, move.rules)
		}
	}
}
