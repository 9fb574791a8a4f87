package console

import (
	"slices"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/policy"
)

// An argumentRuleView is one of the [[policy.rules]].
type argumentRuleView struct {
	Tool     string            `json:"tool"`
	Where    map[string]string `json:"where"`
	Decision config.Decision   `json:"decision"`
	// Tools counts those that it names.
	Tools int `json:"tools"`
	// BeatsPreset is set if it allows one of them more than the preset does.
	BeatsPreset bool `json:"beats_preset"`
	// Problem is why it has no effect.
	Problem string `json:"problem"`
}

func viewArgumentRules(rules *config.Policy, snapshot *catalog.Snapshot) (views []argumentRuleView) {
	for _, rule := range rules.Rules {
		view := argumentRuleView{Tool: rule.Tool, Where: rule.Patterns(), Decision: rule.Decision}
		decided, problem := policy.Effect(rules, &rule, snapshot)
		view.Tools, view.Problem = len(decided), problem
		view.BeatsPreset = slices.ContainsFunc(decided, func(entry *catalog.Entry) bool { return isLooser(rule.Decision, byPreset(rules, entry.Category)) })
		views = append(views, view)
	}
	return views
}

// looseningRules describes the rules on arguments whose coming or going may let agents do more.
func looseningRules(before, after *config.Policy, snapshot *catalog.Snapshot) (added, removed []string) {
	for _, rule := range after.Rules {
		opensDenied := slices.ContainsFunc(snapshot.Entries, func(entry *catalog.Entry) bool {
			return policy.Names(&rule, entry) && isLooser(rule.Decision, policy.Decide(before, entry, entry.Category))
		})
		if !slices.ContainsFunc(before.Rules, rule.Equal) && (rule.Decision == config.Allow || opensDenied) {
			added = append(added, rule.String())
		}
	}
	for _, rule := range before.Rules {
		if !slices.ContainsFunc(after.Rules, rule.Equal) && rule.Decision != config.Allow {
			removed = append(removed, rule.String())
		}
	}
	return added, removed
}
