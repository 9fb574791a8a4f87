package policy

import (
	"slices"
	"strings"

	"github.com/tidwall/match"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/config/where"
)

// A Verdict is a decision with its reason.
type Verdict struct {
	Decision config.Decision
	// Key is the path of the setting that decided, within a policy's table. It is empty for a tool that is always blocked.
	Key []string
	// Rule is set if one of the rules on arguments decided.
	Rule *config.Rule
	// Doubt names an argument for which it cannot be told whether a rule that denies applies.
	// The owner must then see the call, so no grant covers it.
	Doubt string
}

// A Plan is all that an access says of one tool in one category, before the arguments are known.
// It has a part for the policy, and another for the ceiling if there is one.
type Plan []planPart

type planPart struct {
	rules      []*config.Rule // those that name the tool
	otherwise  Verdict
	remoteGate bool
}

// PlanFor works out the plan. A source that does not exist for the caller is denied.
func PlanFor(access *config.Access, entry *catalog.Entry, category catalog.Category) Plan {
	if !access.Reaches(entry.Source.Info.ReachedAs()) {
		return Unreachable
	}
	plan := Plan{planOf(&access.Policy, entry, category)}
	if access.Ceiling != nil {
		plan = append(plan, planOf(access.Ceiling, entry, category))
	}
	return plan
}

// Unreachable is the plan for the tools of a source that does not exist for a caller.
var Unreachable = Plan{{otherwise: Verdict{Decision: config.Deny, Key: []string{"sources"}}}}

func planOf(policy *config.Policy, entry *catalog.Entry, category catalog.Category) planPart {
	if verdict, isBlocked := blockOn(policy, entry); isBlocked {
		return planPart{otherwise: verdict}
	}
	part := planPart{otherwise: decideUnblocked(policy, entry, category), remoteGate: entry.Source.Info.RemoteGate}
	for i := range policy.Rules {
		if Names(&policy.Rules[i], entry) {
			part.rules = append(part.rules, &policy.Rules[i])
		}
	}
	return part
}

// Names reports whether a rule is about a tool.
func Names(rule *config.Rule, entry *catalog.Entry) bool {
	return match.Match(strings.ToLower(entry.Qualified), strings.ToLower(rule.Tool))
}

// Usual is the verdict on a call that matches no rule on arguments.
func (p Plan) Usual() Verdict {
	verdict := p[0].otherwise
	for _, part := range p[1:] {
		if part.otherwise.outranks(verdict) {
			verdict = part.otherwise
		}
	}
	return verdict.leftTo(p[0].remoteGate)
}

// MayRun reports whether there may be arguments with which a call is not denied.
func (p Plan) MayRun() bool {
	return !slices.ContainsFunc(p, func(part planPart) bool {
		return part.otherwise.Decision == config.Deny && !slices.ContainsFunc(part.rules, func(rule *config.Rule) bool { return rule.Decision != config.Deny })
	})
}

// Rules lists the rules on arguments that name the tool.
func (p Plan) Rules() (rules []*config.Rule) {
	for _, part := range p {
		for _, rule := range part.rules {
			if !slices.ContainsFunc(rules, func(other *config.Rule) bool { return other.Equal(*rule) }) {
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

// Decide returns the verdict on a call.
func (p Plan) Decide(entry *catalog.Entry, call *catalog.Call) Verdict {
	arguments := where.NewCall(entry, call)
	verdict := p[0].decide(arguments)
	for _, part := range p[1:] {
		if other := part.decide(arguments); other.outranks(verdict) {
			verdict = other
		}
	}
	return verdict.leftTo(p[0].remoteGate)
}

// leftTo lets a call through that a remote gate will ask about. One that might be denied here is still shown to the owner.
func (v Verdict) leftTo(remoteGate bool) Verdict {
	if remoteGate && v.Decision == config.Confirm && v.Doubt == "" {
		return Verdict{Decision: config.Allow, Key: []string{"gate"}}
	}
	return v
}

func (v Verdict) outranks(other Verdict) bool {
	if v.Decision == other.Decision {
		return v.Doubt != "" && other.Doubt == ""
	}
	return Stricter(v.Decision, other.Decision) == v.Decision
}

// decide takes the strictest rule that matches. A restriction that only might match can make a call ask, and never lets it through.
func (p planPart) decide(call *where.Call) Verdict {
	verdict, atLeast := p.otherwise, Verdict{Decision: config.Allow}
	for _, rule := range p.rules {
		found, argument := where.No, ""
		if rule.Decision != config.Allow {
			found, argument = rule.Conditions().Restrict(call)
		} else if verdict.Rule == nil && rule.Conditions().Allow(call) {
			found = where.Yes
		}
		switch ruled := (Verdict{Decision: rule.Decision, Rule: rule}); {
		case found == where.Yes && (verdict.Rule == nil || ruled.outranks(verdict)):
			verdict = ruled
		case found == where.Unsure && atLeast.Doubt == "":
			if atLeast = (Verdict{Decision: config.Confirm, Rule: rule}); rule.Decision == config.Deny {
				atLeast.Doubt = argument
			}
		}
	}
	if atLeast.outranks(verdict) {
		return atLeast
	}
	return verdict
}
