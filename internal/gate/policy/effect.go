package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/config/where"
)

// Effect returns the tools on whose calls a rule of a policy can decide. If there are none, the problem says why.
func Effect(policy *config.Policy, rule *config.Rule, snapshot *catalog.Snapshot) (decided []*catalog.Entry, problem string) {
	names, patterns := func(entry *catalog.Entry) bool { return Names(rule, entry) }, rule.Patterns()
	for _, entry := range snapshot.Entries {
		if !names(entry) {
			continue
		}
		missing := where.Undeclared(entry, patterns)
		switch blocked := WhyBlocked(policy, entry); {
		case blocked != "":
			problem = blocked
		case len(missing) > 0 && (rule.Decision == config.Allow || len(missing) == len(patterns) && !rule.Conditions().RestrictsPathsOf(entry)):
			problem = entry.Public + " has no argument " + missing[0]
		default:
			decided = append(decided, entry)
		}
	}
	switch {
	case len(decided) > 0:
		return decided, ""
	case problem != "":
		return nil, problem
	}
	return nil, WhyNoMatch(rule.Tool, names, snapshot)
}

// WhyBlocked says what blocks a tool, if anything does.
func WhyBlocked(policy *config.Policy, entry *catalog.Entry) string {
	switch verdict, isBlocked := blockOn(policy, entry); {
	case !isBlocked:
		return ""
	case strings.ToLower(entry.Name) == alwaysBlocked:
		return entry.Public + " is always blocked"
	default:
		return fmt.Sprintf("%s is blocked by “%s”", entry.Public, verdict.Key[1])
	}
}

// WhyNoMatch explains a name or pattern that fits no tool. It is empty for one that is about a source's resources or prompts.
func WhyNoMatch(pattern string, matches func(*catalog.Entry) bool, snapshot *catalog.Snapshot) string {
	source, _, hasSource := strings.Cut(pattern, catalog.Separator)
	named := slices.IndexFunc(snapshot.Sources, func(src *catalog.SourceTools) bool { return strings.EqualFold(src.Info.Name, source) })
	if hasSource && named >= 0 && len(snapshot.Sources[named].Entries) == 0 {
		return fmt.Sprintf("%s has listed no tools so far", source)
	}
	for _, src := range snapshot.Sources {
		for _, name := range []string{catalog.ResourceRead().Name, "prompts/get", "completion/complete"} {
			if matches(src.UnlistedEntry(&catalog.Tool{Name: name})) {
				return ""
			}
		}
	}
	if near := catalog.Near(pattern, snapshot.Entries, 1); len(near) > 0 && !strings.ContainsAny(pattern, "*?") {
		return fmt.Sprintf("it matches no tool; did you mean %s?", snapshot.Named(near[0]).Qualified)
	}
	return "it matches no tool"
}
