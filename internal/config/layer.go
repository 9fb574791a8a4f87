package config

import (
	"slices"
	"strconv"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/tomledit"
)

// A Layer is one table that goes into an Access, with the file that it came from. It serves to tell the owner where a setting is.
type Layer struct {
	File  string
	Text  []byte
	Table []string // the path of the policy's table in the file
	*Policy
	// SourcesKey is the path of its list of sources, if it has one.
	SourcesKey []string
}

// Layers returns the tables of the config file that go into a role's access, the one that outranks first.
func (c *Config) Layers(file string, text []byte, role string) (layers []Layer) {
	for name, table := range c.Roles {
		if strings.EqualFold(name, role) {
			layers = append(layers, Layer{file, text, []string{"roles", name}, &table.Policy, []string{"roles", name, "sources"}})
		}
	}
	return append(layers, Layer{File: file, Text: text, Table: []string{"policy"}, Policy: &c.Policy})
}

// Find returns the line of a rule or, if that is nil, of a key within the policy. It is 0 if this layer does not set it.
func (l Layer) Find(key []string, rule *Rule) (line int, path []string) {
	isSet := len(key) > 0
	switch {
	case rule != nil:
		at := slices.IndexFunc(l.Rules, rule.Equal)
		key, isSet = []string{"rules", strconv.Itoa(at)}, at >= 0
	case !isSet:
	case key[0] == "blocked":
		key, isSet = key[:1], slices.Contains(l.Blocked, key[1])
	case key[0] == "tools":
		isSet = l.Tools[key[1]] != ""
	case key[0] == "preset":
		isSet = l.Preset != ""
	case key[0] != "sources":
		isSet = l.Of(catalog.Category(key[0])) != ""
	}
	if path = slices.Concat(l.Table, key); slices.Equal(key, []string{"sources"}) {
		path, isSet = l.SourcesKey, l.SourcesKey != nil
	}
	statements, _ := tomledit.Statements(l.Text)
	// A setting may also be part of an inline table, or be the default.
	if !isSet || !slices.ContainsFunc(statements, func(s tomledit.Statement) bool {
		shared := sharedKeys(path, s.Path)
		return shared == len(path) || shared == len(s.Path) && !s.IsTable
	}) {
		return 0, nil
	}
	return lineOf(statements, path), path
}
