package config

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/tomledit"
)

// looksCutShort says why text may be an unfinished save of the earlier text, or returns "". The settings are those of text.
//
// A save that stops early can lose only the end of a file. So a value that is changed, or a line that is
// removed while a later one stays, is the owner's doing. A lost end matters only if it restricted agents.
func looksCutShort(earlier, text []byte, settings *Config) string {
	lost := lostEnd(earlier, text)
	if len(lost) > 0 && isBlank(text) {
		return "is missing or has no settings"
	}
	before := Default()
	decode(before, earlier) //nolint:errcheck // it was valid; what a later release refuses of it counts as a restriction
	for _, statement := range lost {
		if !statement.IsTable && before.restricts(statement.Path, settings) {
			return fmt.Sprintf("has lost %s at its end, as a save that was cut short would", tomledit.Dotted(statement.Path))
		}
	}
	return ""
}

func isBlank(text []byte) bool {
	statements, _ := tomledit.Statements(text)
	return len(statements) == 0
}

// lostEnd returns the earlier text's statements after the last one that the text still has, or has turned into a comment.
func lostEnd(earlier, text []byte) []tomledit.Statement {
	before, _ := tomledit.Statements(earlier)
	now, _ := tomledit.Statements(text)
	kept := map[string]bool{}
	for _, statement := range now {
		kept[canonicalKey(statement.Path)] = true
	}
	lines, commentsBefore, commentsNow := bytes.Split(earlier, []byte("\n")), countComments(earlier), countComments(text)
	for i, statement := range slices.Backward(before) {
		line := string(bytes.TrimSpace(lines[statement.Line-1]))
		if kept[canonicalKey(statement.Path)] || commentsNow[line] > commentsBefore[line] {
			return before[i+1:]
		}
	}
	return before
}

// countComments counts the lines that are a comment, by what follows the mark.
func countComments(text []byte) map[string]int {
	counts := map[string]int{}
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "#") {
			counts[strings.TrimLeft(line, "# \t")]++
		}
	}
	return counts
}

// restrictingKeys are those of a source that may confine it, as a server's args do with --read-only.
var restrictingKeys = []string{"categories", "consent_flag", "args", "env", "cwd", "headers", "query", "base_url"}

// restricts reports whether the next settings, which lack the key at path, may allow more than these for that reason.
func (c *Config) restricts(path []string, next *Config) bool {
	key := func(i int) string {
		return strings.ToLower(strings.Join(path[min(i, len(path)):min(i+1, len(path))], ""))
	}
	switch key(0) {
	case "policy":
		switch category := catalog.Category(key(1)); {
		case key(1) == "preset":
			return c.Policy.Preset == ReadOnly
		case key(1) == "tools" && len(path) == 3:
			return c.Policy.Tools[path[2]] != Allow
		case key(1) == "rules":
			return lostRule(c.Policy.Rules, next.Policy.Rules, path[2:])
		case key(1) == "blocked":
			return len(c.Policy.Blocked) > 0
		case slices.Contains(catalog.Categories, category):
			return c.Policy.Of(category) != Allow
		}
		return true
	case "roles": // a role that is gone altogether allows nothing
		if key(2) == "rules" && next.HasRole(key(1)) {
			return lostRule(c.Roles[path[1]].Rules, next.Roles[path[1]].Rules, path[3:])
		}
		return next.HasRole(key(1))
	case "servers", "apis":
		return slices.Contains(restrictingKeys, key(2)) && next.TableOf(path[1]) != nil
	case "memory":
		return !c.Memory.AutoSync && next.Memory.AutoSync
	}
	return false
}
