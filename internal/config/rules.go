package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config/where"
	"github.com/vantage-mcp/vantage-mcp/internal/data/tomledit"
)

// A Rule is one [[policy.rules]] table: a decision on the calls of some tools whose arguments match.
type Rule struct {
	Tool     string         `toml:"tool" json:"tool"`
	Where    map[string]any `toml:"where" json:"where"`
	Decision Decision       `toml:"decision" json:"decision"`

	conditions where.Conditions
}

// Conditions returns the parsed patterns of a rule that was loaded from a file.
func (r *Rule) Conditions() where.Conditions { return r.conditions }

// Patterns returns the patterns by the dotted names of their arguments.
func (r *Rule) Patterns() map[string]string {
	patterns := map[string]string{}
	flattenPatterns(patterns, "", r.Where) //nolint:errcheck // check has refused such a rule
	return patterns
}

// String describes the rule in one line.
func (r Rule) String() string {
	return fmt.Sprintf("%s %s where %s", r.Decision, r.Tool, where.Describe(r.Patterns()))
}

// Equal reports whether two rules say the same.
func (r Rule) Equal(other Rule) bool {
	return r.Tool == other.Tool && r.Decision == other.Decision && maps.Equal(r.Patterns(), other.Patterns())
}

func flattenPatterns(into map[string]string, prefix string, table map[string]any) error {
	for name, value := range table {
		switch value := value.(type) {
		case string, bool, int64, float64:
			if _, isTaken := into[prefix+name]; isTaken {
				return fmt.Errorf("%s has two patterns; remove one", prefix+name)
			}
			into[prefix+name] = fmt.Sprint(value)
		case map[string]any:
			if err := flattenPatterns(into, prefix+name+".", value); err != nil {
				return err
			}
		default:
			return fmt.Errorf("the pattern for %s must be one text, number, true or false; write a rule for each of several", prefix+name)
		}
	}
	return nil
}

// check also parses the rule's patterns.
func (r *Rule) check() (key string, err error) {
	if err := checkToolPattern(r.Tool); err != nil {
		return "tool", err
	}
	if err := r.Decision.UnmarshalText([]byte(r.Decision)); err != nil {
		return "decision", err
	}
	patterns := map[string]string{}
	if err := flattenPatterns(patterns, "", r.Where); err != nil {
		return "where", err
	}
	if len(patterns) == 0 {
		return "where", errors.New(`a rule needs a pattern, as in where = { path = "${project}/**" }; for every call of a tool, use [policy.tools]`)
	}
	if r.conditions, err = where.Parse(patterns); err == nil && r.Decision == Allow {
		r.conditions, err = where.Parse(where.Pin(patterns))
	}
	return "where", err
}

func checkToolPattern(pattern string) error {
	if !strings.Contains(pattern, catalog.Separator) && !strings.HasPrefix(pattern, "*") {
		return fmt.Errorf(`a rule names SOURCE__TOOL; write "*__%s" for any source`, pattern)
	}
	return nil
}

var rulesPath = []string{"policy", "rules"}

// AddRule appends a rule to [[policy.rules]], unless it is there.
func (d *Draft) AddRule(rule Rule) {
	if _, err := rule.check(); d.err == nil && err != nil {
		d.err = err
	}
	if settings, err := d.Settings(); err == nil && !slices.ContainsFunc(settings.Policy.Rules, rule.Equal) {
		d.text, d.err = tomledit.Append(d.text, d.spellings(rulesPath)[0], rule)
	}
}

// RemoveRule drops the rules that say the same as the given one.
func (d *Draft) RemoveRule(rule Rule) {
	if settings, err := d.Settings(); err == nil {
		for at, other := range slices.Backward(settings.Policy.Rules) {
			if other.Equal(rule) {
				d.Remove(append(slices.Clip(rulesPath), strconv.Itoa(at)))
			}
		}
	}
}

// lostRule reports whether the next rules may allow more for lack of a key. The path is the part of that key after "rules".
// Removing a rule from the middle renumbers the rest, so the last number is missing although its rule is still there.
func lostRule(rules, next []Rule, path []string) bool {
	lost := func(rule Rule) bool { return rule.Decision != Allow && !slices.ContainsFunc(next, rule.Equal) }
	if len(path) == 0 {
		return slices.ContainsFunc(rules, lost)
	}
	at, err := strconv.Atoi(path[0])
	if err != nil || at >= len(rules) {
		return true
	}
	if at < len(next) { // the rule is still there, and has lost a pattern
		return next[at].Tool == rules[at].Tool && len(next[at].conditions) < len(rules[at].conditions)
	}
	return lost(rules[at])
}
