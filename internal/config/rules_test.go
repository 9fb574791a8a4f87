package config

import (
	"strings"
	"testing"
)

func ruleText(tool, decision string) string {
	return "[[policy.rules]]\ntool = '" + tool + "'\ndecision = '" + decision + "'\nwhere.path = '/a/**'\nwhere.force = false\n"
}

func TestABadRuleIsRefusedWithItsLine(t *testing.T) {
	for rule, want := range map[string]string{
		"tool = 'write'\nwhere = { a = 'b' }\ndecision = 'deny'":         "line 7: policy.rules.1.tool: a rule names SOURCE__TOOL",
		"tool = 'a__b'\nwhere = { a = 'b' }\ndecision = 'never'":         `line 9: policy.rules.1.decision: "never" is not one of`,
		"tool = 'a__b'\nwhere = { a = 'b' }":                             "line 6: policy.rules.1.decision",
		"tool = 'a__b'\ndecision = 'allow'":                              "line 6: policy.rules.1.where: a rule needs a pattern",
		"tool = 'a__b'\nwhere = { a = ['b'] }\ndecision = 'deny'":        "line 8: policy.rules.1.where: the pattern for a must be one text",
		"tool = 'a__b'\nwhere = { a = '${home}/**' }\ndecision = 'deny'": "line 8: policy.rules.1.where: \"${home}/**\" cannot be the pattern for a",
		"tool = 'a__b'\nwhen = { a = 'b' }\ndecision = 'deny'":           "line 8: unknown key",
	} {
		if _, err := Parse("home", []byte(ruleText("a__a", "allow")+"[[policy.rules]]\n"+rule)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", rule, err, want)
		}
	}
}

func TestWhichLostRulesLookLikeACutSave(t *testing.T) {
	allow, deny, other := ruleText("a__a", "allow"), ruleText("a__b", "deny"), ruleText("a__c", "deny")
	for name, c := range map[string]struct {
		earlier, text string
		isCut         bool
	}{
		"the last denial":            {allow + deny, allow, true},
		"the last allowance":         {deny + allow, deny, false},
		"a denial in the middle":     {allow + deny + other, allow + other, false},
		"a pattern of an allowance":  {allow, strings.TrimSuffix(allow, "where.force = false\n"), true},
		"a changed decision":         {allow + deny, allow + ruleText("a__b", "allow"), false},
		"a denial made into comment": {allow + deny, allow + "# " + strings.ReplaceAll(deny, "\n", "\n# "), false},
	} {
		for _, table := range []string{"policy", "roles.ci"} {
			earlier, text := strings.ReplaceAll(c.earlier, "policy", table), []byte(strings.ReplaceAll(c.text, "policy", table))
			settings, err := Parse("home", text)
			if err != nil {
				t.Fatal(err)
			}
			if reason := looksCutShort([]byte(earlier), text, settings); (reason != "") != c.isCut {
				t.Errorf("%s in %s: got %q", name, table, reason)
			}
		}
	}
}

func TestAddingAndRemovingARuleLeavesTheRest(t *testing.T) {
	rule := Rule{Tool: "a__b", Where: map[string]any{"x.y": "it's \"odd\"\n", "z": "1"}, Decision: Deny}
	for _, text := range []string{"", "policy.preset = 'trusted' # mine\n", ruleText("a__a", "allow") + "[policy.tools]\r\n"} {
		draft := &Draft{text: []byte(text)}
		draft.AddRule(rule)
		draft.AddRule(rule)
		settings, err := draft.Settings()
		if err != nil || strings.Count(string(draft.Text()), "a__b") != 1 || !settings.Policy.Rules[len(settings.Policy.Rules)-1].Equal(rule) {
			t.Fatalf("%v in\n%s", err, draft.Text())
		}
		if draft.RemoveRule(rule); draft.Err() != nil || string(draft.Text()) != text {
			t.Errorf("%v: %q became %q", draft.Err(), text, draft.Text())
		}
	}
}
