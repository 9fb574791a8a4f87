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

// DecideFor is Decide for a caller's access: a source that does not exist for it is denied, and its ceiling holds.
func DecideFor(access *config.Access, entry *catalog.Entry, category catalog.Category) config.Decision {
	if !access.Reaches(entry.Source.Info.Name) {
		return config.Deny
	}
	decision := Decide(&access.Policy, entry, category)
	if access.Ceiling != nil {
		return Stricter(decision, Decide(access.Ceiling, entry, category))
	}
	return decision
}

// Stricter returns the decision that allows less.
func Stricter(a, b config.Decision) config.Decision {
	if slices.Index(strictness, b) > slices.Index(strictness, a) {
		return b
	}
	return a
}

// Decide applies, in this order, the blocked list, the closest rule for the tool, the owner's
// decision for the category, and the preset. A tool that is held in several categories gets the strictest of their decisions.
func Decide(policy *config.Policy, entry *catalog.Entry, category catalog.Category) config.Decision {
	name, qualified := strings.ToLower(entry.Name), strings.ToLower(entry.Qualified)
	if name == alwaysBlocked || slices.ContainsFunc(policy.Blocked, func(pattern string) bool {
		pattern = strings.ToLower(pattern)
		return match.Match(name, pattern) || strings.Contains(pattern, catalog.Separator) && match.Match(qualified, pattern)
	}) {
		return config.Deny
	}
	ruled, _ := config.Closest(policy.Tools, entry.Qualified, strictness)
	decision := DecideCategory(policy, category)
	for _, held := range entry.HeldCategories {
		decision = Stricter(decision, DecideCategory(policy, held))
	}
	return cmp.Or(ruled, decision)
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
	case catalog.Reads, catalog.Navigation:
		decision = config.Allow
	case catalog.Memory:
		decision = byPreset(config.Allow, config.Allow)
	case catalog.Destructive, catalog.Money, catalog.AIMetered:
		decision = byPreset(config.Confirm, config.Confirm)
	}
	return cmp.Or(policy.Of(category), decision)
}
