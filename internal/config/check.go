package config

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
)

// check finds what the types cannot, and returns the path of the key at fault.
func (c *Config) check() (path []string, err error) {
	if key, err := c.Policy.check(); err != nil {
		return append([]string{"policy"}, key...), err
	}
	if path, err := c.checkRoles(); err != nil {
		return path, err
	}
	if key, err := c.checkTeam(); err != nil {
		return append([]string{"team"}, key...), err
	}
	if path, err := c.checkConsole(); err != nil {
		return path, err
	}
	if key, err := c.Network.Check(); err != nil {
		return []string{"network", key}, err
	}
	if c.Limits.ResultBytes < 1<<10 || c.Limits.ResultBytes > 32<<20 {
		return []string{"limits", "result_bytes"}, errors.New("must be from 1024 to 33554432")
	}
	if c.Limits.StoredBytes < 1<<20 {
		return []string{"limits", "stored_bytes"}, errors.New("must be at least 1048576")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Servers)) {
		if err := catalog.CheckSourceName(name); err != nil {
			return []string{"servers", name}, err
		}
		if key, err := c.Servers[name].check(); err != nil {
			return append([]string{"servers", name}, key...), err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.APIs)) {
		if err := catalog.CheckSourceName(name); err != nil {
			return []string{"apis", name}, err
		}
		if table := c.TableOf(name); table[0] != "apis" {
			return []string{"apis", name}, errors.New("a server has this name too; rename one")
		}
		if key, err := c.APIs[name].check(); err != nil {
			return append([]string{"apis", name}, key...), err
		}
	}
	return c.checkLogins()
}

func (p *Policy) check() (key []string, err error) {
	for pattern := range p.Tools {
		if err := checkToolPattern(pattern); err != nil {
			return []string{"tools", pattern}, err
		}
	}
	for i := range p.Rules {
		if key, err := p.Rules[i].check(); err != nil {
			return []string{"rules", strconv.Itoa(i), key}, err
		}
	}
	return nil, nil
}

// TableOf returns the path of the table that defines a source, whatever letter case its name is given in; or nil.
func (c *Config) TableOf(source string) []string {
	for name := range c.Servers {
		if strings.EqualFold(name, source) {
			return []string{"servers", name}
		}
	}
	for name := range c.APIs {
		if strings.EqualFold(name, source) {
			return []string{"apis", name}
		}
	}
	return nil
}
