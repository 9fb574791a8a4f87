package console

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/policy"
)

// configure changes nothing while the page shows other settings than the file has. If the file has been moved away,
// a new one with a single key would replace the whole policy.
func (c *Console) configure(auth *owner.Authenticated, setting owner.Setting) (any, error) {
	if problem := c.Tools.Problem(); problem != "" {
		return nil, fmt.Errorf("nothing was changed; mend the config first: %s", problem)
	}
	return nil, auth.Configure(setting)
}

// A loosening is what a change would let agents do that they may not do now. The page asks before it makes such a change.
type loosening struct {
	Categories map[catalog.Category]config.Decision `json:"categories"`
	// Tools has the names of those that get a looser decision, under that decision.
	Tools map[config.Decision][]string `json:"tools"`
	// Later has the patterns that would be looser for tools that are not known yet.
	Later []string `json:"later"`
	// AddedRules and RemovedRules describe rules on arguments.
	AddedRules   []string `json:"added_rules"`
	RemovedRules []string `json:"removed_rules"`
}

// preview says how a setting would loosen the policy. It changes nothing.
func (c *Console) preview(auth *owner.Authenticated, setting owner.Setting) (any, error) {
	changed, err := auth.Preview(setting)
	if err != nil {
		return nil, err
	}
	before, after, snapshot := &c.Tools.Settings().Policy, &changed.Policy, c.Tools.Catalog.Snapshot()
	found := loosening{Categories: map[catalog.Category]config.Decision{}, Tools: map[config.Decision][]string{}}
	for _, category := range catalog.Categories {
		if decision := policy.DecideCategory(after, category); isLooser(decision, policy.DecideCategory(before, category)) {
			found.Categories[category] = decision
		}
	}
	loosens := func(entry *catalog.Entry, category catalog.Category) bool {
		return isLooser(policy.Decide(after, entry, category), policy.Decide(before, entry, category))
	}
	for _, entry := range snapshot.Entries {
		if loosens(entry, entry.Category) {
			decision := policy.Decide(after, entry, entry.Category)
			found.Tools[decision] = append(found.Tools[decision], entry.Public)
		}
	}
	for _, pattern := range changedPatterns(before, after) {
		// A pattern matches itself, so it can stand for the tools that it will match.
		standIn := &catalog.Entry{Tool: &catalog.Tool{Name: pattern}, Qualified: pattern, Source: &catalog.SourceTools{}}
		isOpen := strings.ContainsAny(pattern, "*?") || snapshot.Find(pattern) == nil
		if isOpen && slices.ContainsFunc(catalog.Categories, func(category catalog.Category) bool { return loosens(standIn, category) }) {
			found.Later = append(found.Later, pattern)
		}
	}
	found.AddedRules, found.RemovedRules = looseningRules(before, after, snapshot)
	return found, nil
}

// changedPatterns lists the rules that differ between two policies, and the blocks that the second lacks.
func changedPatterns(before, after *config.Policy) []string {
	rules := slices.Concat(slices.Collect(maps.Keys(before.Tools)), slices.Collect(maps.Keys(after.Tools)))
	patterns := slices.Concat(
		slices.DeleteFunc(rules, func(pattern string) bool { return before.Tools[pattern] == after.Tools[pattern] }),
		slices.DeleteFunc(slices.Clone(before.Blocked), func(pattern string) bool { return slices.Contains(after.Blocked, pattern) }))
	slices.Sort(patterns)
	return slices.Compact(patterns)
}
