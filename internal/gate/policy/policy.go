// Package policy decides, from the owner's settings alone, whether a call runs, waits for approval or is refused.
package policy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/match"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
)

// alwaysBlocked can be made to fetch any address on the owner's network.
const alwaysBlocked = "search_web"

var strictness = []config.Decision{config.Allow, config.Confirm, config.Deny}

// Stricter returns the decision that allows less.
func Stricter(a, b config.Decision) config.Decision {
	if slices.Index(strictness, b) > slices.Index(strictness, a) {
		return b
	}
	return a
}

// Decide is the decision on a call that matches no rule on arguments. It applies, in this order, the blocked list,
// the closest pattern in [policy.tools], the owner's decision for the category, and the preset.
func Decide(policy *config.Policy, entry *catalog.Entry, category catalog.Category) config.Decision {
	if _, isBlocked := blockOn(policy, entry); isBlocked {
		return config.Deny
	}
	return decideUnblocked(policy, entry, category).leftTo(entry.Source.Info.RemoteGate).Decision
}

func blockOn(policy *config.Policy, entry *catalog.Entry) (verdict Verdict, isBlocked bool) {
	name, qualified := strings.ToLower(entry.Name), strings.ToLower(entry.Qualified)
	for _, pattern := range policy.Blocked {
		if folded := strings.ToLower(pattern); match.Match(name, folded) || strings.Contains(folded, catalog.Separator) && match.Match(qualified, folded) {
			return Verdict{Decision: config.Deny, Key: []string{"blocked", pattern}}, true
		}
	}
	return Verdict{Decision: config.Deny}, name == alwaysBlocked
}

// decideUnblocked gives a tool that is held in several categories the strictest of their decisions.
func decideUnblocked(policy *config.Policy, entry *catalog.Entry, category catalog.Category) Verdict {
	if pattern, found := config.ClosestPattern(policy.Tools, entry.Qualified, strictness); found {
		return Verdict{Decision: policy.Tools[pattern], Key: []string{"tools", pattern}}
	}
	decision := DecideCategory(policy, category)
	for _, held := range entry.HeldCategories {
		if stricter := Stricter(decision, DecideCategory(policy, held)); stricter != decision {
			decision, category = stricter, held
		}
	}
	if policy.Of(category) != "" {
		return Verdict{Decision: decision, Key: []string{string(category)}}
	}
	return Verdict{Decision: decision, Key: []string{"preset"}}
}

// DecideCategory is the decision for a tool that no rule names.
func DecideCategory(policy *config.Policy, category catalog.Category) config.Decision {
	byPreset := func(standard, trusted config.Decision) config.Decision {
		switch policy.Preset {
		case config.Standard:
			return standard
		case config.Trusted:
			return trusted
		}
		return config.Deny
	}
	decision := byPreset(config.Confirm, config.Allow)
	switch category {
	case catalog.Scripted:
		return config.Allow
	case catalog.Reads, catalog.Navigation:
		decision = config.Allow
	case catalog.Memory:
		decision = byPreset(config.Allow, config.Allow)
	case catalog.Destructive, catalog.Money, catalog.AIMetered:
		decision = byPreset(config.Confirm, config.Confirm)
	}
	return cmp.Or(policy.Of(category), decision)
}
