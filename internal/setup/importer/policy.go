package importer

import (
	"maps"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/policy"
)

// A ruleSet is a [policy.tools] table.
type ruleSet = map[string]config.Decision

// makeRules turns the clients' rules into the hub's. Where they differ, or the owner's are stricter, the strictest holds.
func (m *Move) makeRules(settings config.Policy) {
	m.rules = m.clientPatterns()
	if slices.ContainsFunc(catalog.Categories, func(c catalog.Category) bool { return policy.DecideCategory(&settings, c) == config.Deny }) {
		m.keepCategoriesDenied()
	}
	letStrictestWin(m.rules, settings.Tools)
	maps.DeleteFunc(m.rules, func(pattern string, decision config.Decision) bool {
		return stricter(settings.Tools[pattern], decision) == settings.Tools[pattern]
	})

	after := settings
	after.Tools = merge(settings.Tools, m.rules)
	m.Tools = map[config.Decision][]string{}
	for _, tool := range m.origins[0].tools {
		entry := &catalog.Entry{Tool: tool, Category: tool.Category, Source: new(catalog.SourceTools), Qualified: m.Source + catalog.Separator + tool.Name}
		if wanted := m.wantedFor(entry, &settings); policy.Decide(&after, entry, tool.Category) != wanted {
			m.rules[entry.Qualified], after.Tools[entry.Qualified] = wanted, wanted
		}
		decision := policy.Decide(&after, entry, tool.Category)
		if m.Tools[decision] = append(m.Tools[decision], tool.Name); decision != config.Deny {
			m.Bytes += len(tool.Name) + len(tool.Description) + len(tool.InputSchema)
		}
	}
}

// clientPatterns returns the clients' rules under the source's name.
func (m *Move) clientPatterns() ruleSet {
	rules := ruleSet{}
	add := func(pattern string, decision config.Decision) {
		pattern = m.Source + catalog.Separator + pattern
		rules[pattern] = stricter(rules[pattern], decision)
	}
	for _, origin := range m.origins {
		if origin.rules.only != nil {
			add("*", config.Deny)
		} else if origin.rules.otherwise != "" {
			add("*", origin.rules.otherwise)
		}
		for pattern, decision := range origin.rules.byPattern {
			add(pattern, decision)
		}
	}
	return rules
}

// keepCategoriesDenied amends the rules that could match a later tool, as a rule beats a category that the owner denies.
// One that allows can go. One that asks has to deny, or the tool might run unasked.
func (m *Move) keepCategoriesDenied() {
	isTool := func(name string) bool {
		return slices.ContainsFunc(m.origins[0].tools, func(tool *catalog.Tool) bool {
			return strings.EqualFold(m.Source+catalog.Separator+tool.Name, name)
		})
	}
	kept := ruleSet{}
	for pattern, decision := range m.rules {
		switch {
		case decision == config.Deny || isTool(pattern):
			kept[pattern] = decision
		case decision == config.Allow:
		case isTool(strings.ReplaceAll(pattern, "*", "")):
			// It would tie with that tool's own rule, and win. So one of its stars has to match something.
			for i, letter := range pattern {
				if letter == '*' {
					kept[pattern[:i]+"?"+pattern[i:]] = config.Deny
				}
			}
		default:
			kept[pattern] = config.Deny
		}
	}
	m.rules = kept
}

// wantedFor returns the strictest of what the owner's settings and the clients say of a tool that exists.
func (m *Move) wantedFor(entry *catalog.Entry, settings *config.Policy) config.Decision {
	wanted, _ := config.Closest(settings.Tools, entry.Qualified, strictness)
	for _, origin := range m.origins {
		wanted = stricter(wanted, origin.rules.decide(entry.Name))
	}
	if before := policy.Decide(settings, entry, entry.Category); wanted == "" || before == config.Deny {
		return before
	}
	return wanted
}

// letStrictestWin amends the added settings for tools that do not exist yet. Clients take the strictest pattern
// that matches, and the hub the longest; so where a longer one is looser, the names that both match get a rule of their own.
func letStrictestWin(added, existing ruleSet) {
	for _, decision := range []config.Decision{config.Confirm, config.Deny} {
		before, all := maps.Clone(added), merge(existing, added)
		for _, loose := range slices.Sorted(maps.Keys(all)) {
			if stricter(all[loose], decision) == all[loose] {
				continue
			}
			overlaps := takenFrom(before, decision, loose)
			if existing[loose] == "" && added[loose] != decision && slices.Contains(overlaps, loose) {
				delete(added, loose) // nothing is left of it
				continue
			}
			if before[loose] != "" {
				overlaps = append(overlaps, takenFrom(existing, decision, loose)...)
			}
			for _, pattern := range overlaps {
				added[pattern] = stricter(added[pattern], decision)
			}
		}
	}
}

// takenFrom returns patterns for the names that a pattern takes from shorter rules with a decision.
func takenFrom(rules ruleSet, decision config.Decision, pattern string) (taken []string) {
	for other, ruled := range rules {
		if ruled == decision && config.Literals(other) < config.Literals(pattern) {
			taken = append(taken, intersect(pattern, other)...)
		}
	}
	return taken
}

// merge takes the stricter decision for a pattern that is in both.
func merge(a, b ruleSet) ruleSet {
	merged := maps.Collect(maps.All(a))
	for pattern, decision := range b {
		merged[pattern] = stricter(merged[pattern], decision)
	}
	return merged
}
