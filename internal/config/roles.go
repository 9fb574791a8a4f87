package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Access is what one kind of caller may do. It is also the [roles.NAME] table, in which each key is optional.
// It does not change once it is made, so its address can be the key of a cache.
type Access struct {
	Policy
	// Sources are the only sources that exist for the caller. Nil means all of them, and an empty list none.
	Sources []string `toml:"sources"`
	// Ceiling, if set, is a second policy that a call must pass. Of the two decisions, the stricter holds.
	Ceiling *Policy `toml:"-"`
}

// Reaches reports whether a source exists for the caller.
func (a *Access) Reaches(source string) bool {
	return a.Sources == nil || slices.ContainsFunc(a.Sources, func(name string) bool { return strings.EqualFold(name, source) })
}

// noAccess is for a token whose role has been removed from the config. Scripts belong to no source, so they are blocked by name.
var noAccess = &Access{Policy: Policy{Blocked: []string{"execute"}}, Sources: []string{}}

// AccessOf returns what a role may do or, for no role, what the owner's own agents may.
func (c *Config) AccessOf(role string) *Access {
	c.resolveRoles.Do(func() {
		c.access = map[string]*Access{"": {Policy: c.Policy}}
		if c.Team != nil {
			c.access[AdminRole], c.access[MemberRole] = &Access{Policy: c.Policy}, &Access{Policy: c.Policy}
		}
		for name, table := range c.Roles {
			access := &Access{Policy: c.Policy.With(table.Policy), Sources: table.Sources}
			// Otherwise a tool that the owner allows for their own agents would also be open to a read-only bot.
			if table.Preset != "" {
				access.Ceiling = &table.Policy
			}
			c.access[strings.ToLower(name)] = access
		}
	})
	return cmp.Or(c.access[strings.ToLower(role)], noAccess)
}

// HasRole reports whether the config has a table for the role.
func (c *Config) HasRole(role string) bool { return role != "" && c.AccessOf(role) != noAccess }

// CheckRole says how to describe a role that the config lacks.
func (c *Config) CheckRole(role string) error {
	known := slices.Sorted(maps.Keys(c.Roles))
	switch {
	case c.HasRole(role):
		return nil
	case known == nil:
		return fmt.Errorf("%s has no roles; add one first, as in [roles.%s] with preset = \"read-only\" on the next line", FileName, cmp.Or(role, "ci"))
	case role == "":
		return fmt.Errorf("a token needs a role; give --role with one of %q", known)
	}
	return fmt.Errorf("%s has no role %q; its roles are %q", FileName, role, known)
}

// With returns the policy with the keys that another one sets in place of its own. The blocked lists add up, and so do the rules.
func (p Policy) With(other Policy) Policy {
	tools := maps.Collect(maps.All(p.Tools))
	for pattern, decision := range other.Tools {
		maps.DeleteFunc(tools, func(known string, _ Decision) bool { return strings.EqualFold(known, pattern) })
		tools[pattern] = decision
	}
	return Policy{
		Preset: cmp.Or(other.Preset, p.Preset), Reads: cmp.Or(other.Reads, p.Reads), Navigation: cmp.Or(other.Navigation, p.Navigation),
		Memory: cmp.Or(other.Memory, p.Memory), Writes: cmp.Or(other.Writes, p.Writes), Destructive: cmp.Or(other.Destructive, p.Destructive),
		Money: cmp.Or(other.Money, p.Money), AIMetered: cmp.Or(other.AIMetered, p.AIMetered),
		Blocked: slices.Concat(p.Blocked, other.Blocked), Rules: slices.Concat(p.Rules, other.Rules), Tools: tools,
	}
}

// CheckName refuses a name for a role or a token that could not be shown or typed plainly.
func CheckName(name string) error {
	if name == "" || len(name) > 32 || strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
		return fmt.Errorf("%q cannot be a name: use up to 32 letters, digits, - and _", name)
	}
	return nil
}

func (c *Config) checkRoles() (path []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(c.Roles)) {
		if err := CheckName(name); err != nil {
			return []string{"roles", name}, err
		}
		role := c.Roles[name]
		if key, err := role.check(); err != nil {
			return append([]string{"roles", name}, key...), err
		}
	}
	return nil, nil
}
