package config

import (
	"cmp"
	"errors"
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
	// Approvers say who decides the role's calls on a team's hub, besides the admins: [Self], or the people of other roles.
	Approvers []string `toml:"approvers"`
	// Ceiling, if set, is a second policy that a call must pass. Of the two decisions, the stricter holds.
	Ceiling *Policy `toml:"-"`
}

// Self, among a role's approvers, lets each of its people approve their own calls.
const Self = "self"

// approversOf returns a role's approvers in lower case. Without the key, only the people of the two built-in
// roles approve their own calls, so a role that is made to restrict someone does not leave the decision to them.
func approversOf(role string, written []string) (approvers []string) {
	if role = strings.ToLower(role); written == nil && (role == AdminRole || role == MemberRole) {
		return []string{Self}
	}
	for _, name := range written {
		approvers = append(approvers, strings.ToLower(name))
	}
	return approvers
}

// ApprovesOwn reports whether the role's people may approve their own calls.
func (a *Access) ApprovesOwn() bool { return slices.Contains(a.Approvers, Self) }

// RoleNames lists the roles in lower case, the built-in ones of a team's hub among them.
func (c *Config) RoleNames() []string {
	c.AccessOf("")
	return slices.Sorted(maps.Keys(c.access))[1:] // the first is the owner's, which has no name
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
			for _, name := range []string{AdminRole, MemberRole} {
				c.access[name] = &Access{Policy: c.Policy, Approvers: approversOf(name, nil)}
			}
		}
		for name, table := range c.Roles {
			access := &Access{Policy: c.Policy.With(table.Policy), Sources: table.Sources, Approvers: approversOf(name, table.Approvers)}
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

// roleNames includes the roles that a team's hub has without a table.
func (c *Config) roleNames() []string {
	c.AccessOf("")
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.access)), func(name string) bool { return name == "" })
}

// CheckRole says how to describe a role that the config lacks.
func (c *Config) CheckRole(role string) error {
	known := c.roleNames()
	switch {
	case c.HasRole(role):
		return nil
	case len(known) == 0:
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
		if c.Team != nil && strings.EqualFold(name, Self) {
			return []string{"roles", name}, errors.New("this word has a meaning of its own in approvers; give the role another name")
		}
		if err := c.checkApprovers(role.Approvers); err != nil {
			return []string{"roles", name, "approvers"}, err
		}
	}
	return nil, nil
}

func (c *Config) checkApprovers(approvers []string) error {
	if approvers != nil && c.Team == nil {
		return errors.New("only a team's hub has approvers, and here you decide every call yourself; remove the key")
	}
	for _, name := range approvers {
		if !strings.EqualFold(name, Self) && !c.HasRole(name) {
			return fmt.Errorf("there is no role %q; write %q, or one of the roles %q", name, Self, c.RoleNames())
		}
	}
	return nil
}
