package console

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog/schema"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/policy"
)

// A policyView is the policy with what each part of it really does to the tools that there are.
type policyView struct {
	Preset     config.Preset  `json:"preset"`
	Categories []categoryView `json:"categories"`
	Rules      []*ruleView    `json:"rules"`
	Blocked    []ruleView     `json:"blocked"`
	Pinned     []pinView      `json:"pinned"`

	ArgumentRules []argumentRuleView `json:"argument_rules"`

	// edition is that of the tools and settings which it was made from.
	edition any
}

type categoryView struct {
	Name     catalog.Category `json:"name"`
	Decision config.Decision  `json:"decision"`
	ByPreset config.Decision  `json:"by_preset"`
	// IsSet means that the owner's own decision stands in for the preset's, and BeatsPreset that it allows more.
	IsSet       bool `json:"is_set"`
	BeatsPreset bool `json:"beats_preset"`
	Tools       int  `json:"tools"`
	// Excepted counts the tools for which a rule or a block decides otherwise.
	Excepted int `json:"excepted"`
}

// A ruleView is a rule, or an item of the blocked list.
type ruleView struct {
	Pattern  string          `json:"pattern"`
	Decision config.Decision `json:"decision"`
	// Tools counts those that it decides on.
	Tools int `json:"tools"`
	// BeatsPreset is set if it allows one of them more than the preset does.
	BeatsPreset bool `json:"beats_preset"`
	// Problem is why it has no effect.
	Problem string `json:"problem"`
}

type pinView struct {
	Name string `json:"name"`
	// Problem is why it has no effect.
	Problem string `json:"problem"`
}

var strictness = []config.Decision{config.Allow, config.Confirm, config.Deny}

func isLooser(a, b config.Decision) bool {
	return slices.Index(strictness, a) < slices.Index(strictness, b)
}

// policy is worked out once for each edition, as it takes a step for each rule and tool.
func (c *Console) policy() *policyView {
	view := c.Tools.Gate.View(caller())
	if known := c.lastPolicy.Load(); known != nil && known.edition == view.Version() {
		return known
	}
	settings, snapshot := c.Tools.Settings(), c.Tools.Catalog.Snapshot()
	rules := &settings.Policy
	made := &policyView{
		Preset: rules.Preset, Categories: viewCategories(rules, snapshot), Rules: viewRules(rules, snapshot), edition: view.Version(),
		ArgumentRules: viewArgumentRules(rules, snapshot),
	}
	for _, pattern := range rules.Blocked {
		made.Blocked = append(made.Blocked, c.viewBlock(pattern, snapshot))
	}
	for _, name := range settings.Pinned {
		made.Pinned = append(made.Pinned, pinView{name, pinProblem(name, rules, view, snapshot)})
	}
	c.lastPolicy.Store(made)
	return made
}

func byPreset(rules *config.Policy, category catalog.Category) config.Decision {
	return policy.DecideCategory(&config.Policy{Preset: rules.Preset}, category)
}

func viewCategories(rules *config.Policy, snapshot *catalog.Snapshot) (views []categoryView) {
	for _, category := range catalog.Categories {
		view := categoryView{Name: category, Decision: policy.DecideCategory(rules, category), ByPreset: byPreset(rules, category)}
		view.IsSet, view.BeatsPreset = rules.Of(category) != "", isLooser(view.Decision, view.ByPreset)
		for _, entry := range snapshot.Entries {
			if entry.Category != category {
				continue
			}
			if view.Tools++; policy.Decide(rules, entry, category) != view.Decision {
				view.Excepted++
			}
		}
		views = append(views, view)
	}
	return views
}

// isBlockedBy asks the gate, with a policy that denies nothing else. Without patterns, it tells what is always blocked.
func isBlockedBy(entry *catalog.Entry, patterns ...string) bool {
	return policy.Decide(&config.Policy{Preset: config.Trusted, Blocked: patterns}, entry, entry.Category) == config.Deny
}

func viewRules(rules *config.Policy, snapshot *catalog.Snapshot) []*ruleView {
	byPattern := map[string]*ruleView{}
	for pattern, decision := range rules.Tools {
		byPattern[pattern] = &ruleView{Pattern: pattern, Decision: decision}
	}
	sorted := slices.SortedFunc(maps.Values(byPattern), func(a, b *ruleView) int { return cmp.Compare(a.Pattern, b.Pattern) })
	strictestLast := slices.SortedStableFunc(slices.Values(sorted), func(a, b *ruleView) int {
		return cmp.Compare(slices.Index(strictness, a.Decision), slices.Index(strictness, b.Decision))
	})
	for _, entry := range snapshot.Entries {
		if rule, found := config.Closest(byPattern, entry.Qualified, strictestLast); found && !isBlockedBy(entry, rules.Blocked...) {
			rule.Tools++
			rule.BeatsPreset = rule.BeatsPreset || isLooser(rule.Decision, byPreset(rules, entry.Category))
		}
	}
	for _, rule := range sorted {
		if rule.Tools > 0 {
			continue
		}
		matches := matcher(rule.Pattern)
		if at := slices.IndexFunc(snapshot.Entries, matches); at < 0 {
			rule.Problem = policy.WhyNoMatch(rule.Pattern, matches, snapshot)
		} else if rule.Problem = policy.WhyBlocked(rules, snapshot.Entries[at]); rule.Problem == "" {
			winner, _ := config.Closest(byPattern, snapshot.Entries[at].Qualified, strictestLast)
			rule.Problem = fmt.Sprintf("the rule “%s” outranks it", winner.Pattern)
		}
	}
	return sorted
}

// matcher returns a test for the tools that a rule's pattern matches.
func matcher(pattern string) func(*catalog.Entry) bool {
	alone := map[string]bool{pattern: true}
	return func(entry *catalog.Entry) bool {
		_, found := config.Closest(alone, entry.Qualified, nil)
		return found
	}
}

func (c *Console) viewBlock(pattern string, snapshot *catalog.Snapshot) ruleView {
	block := ruleView{Pattern: pattern, Decision: config.Deny}
	matches := func(entry *catalog.Entry) bool {
		return isBlockedBy(entry, pattern) && (!isBlockedBy(entry) || strings.EqualFold(entry.Name, pattern))
	}
	if c.Tools.IsOwnTool(strings.ToLower(pattern)) {
		block.Tools++
	}
	for _, entry := range snapshot.Entries {
		if matches(entry) {
			block.Tools++
		}
	}
	if block.Tools == 0 {
		block.Problem = policy.WhyNoMatch(pattern, matches, snapshot)
	}
	return block
}

func pinProblem(name string, rules *config.Policy, view gate.View, snapshot *catalog.Snapshot) string {
	entry, err := view.Resolve(name)
	switch found := snapshot.Find(name); {
	case len(found) == 0:
		return policy.WhyNoMatch(name, func(*catalog.Entry) bool { return false }, snapshot)
	case len(found) == 1 && policy.Decide(rules, found[0], found[0].Category) == config.Deny:
		return "your policy denies the tool"
	case err != nil:
		return err.Error()
	}
	if _, err := schema.Portable(entry.InputSchema); err != nil {
		return "the tool cannot be listed, as " + err.Error()
	}
	return ""
}
