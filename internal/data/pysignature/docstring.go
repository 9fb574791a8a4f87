package pysignature

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

var (
	argumentHeadings = []string{"args", "arguments", "parameters", "params", "keyword args", "keyword arguments"}

	// These match the first line about an argument in Google's style, "name (type): text", in NumPy's,
	// "name : type", and in Sphinx's, ":param type name: text".
	googleEntry = lazyPattern(`^(?:[-*] )?\W?(\w+)\W?\s*(?:\(.*?\))?\s*(?::|-+ )\s*(.*)`)
	numpyEntry  = lazyPattern(`^(\w+)\s*(?::.*)?()$`)
	sphinxEntry = lazyPattern(`^:(?:param|arg) (?:[^:]* )?(\w+):\s*(.*)`)
)

func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

type docLine struct {
	indent int
	text   string
}

// readDocstring returns what a docstring says of the function, and what it says of each argument.
func readDocstring(docstring string) (description string, arguments map[string]string) {
	lines, arguments := dedent(docstring), map[string]string{}
	isUnderlined := func(at int) bool { return at+1 < len(lines) && strings.HasPrefix(lines[at+1].text, "---") }
	var kept strings.Builder
	var entry *regexp.Regexp // set within a section about the arguments
	least := 0               // the indent of that section's entries
	for at := 0; at < len(lines); at++ {
		line := lines[at]
		if slices.Contains(argumentHeadings, strings.ToLower(strings.TrimSuffix(line.text, ":"))) && at+1 < len(lines) {
			if entry, least = googleEntry(), lines[at+1].indent; isUnderlined(at) {
				entry = numpyEntry()
				at++
			}
			continue
		}
		if line.text != "" && (line.indent < least || isUnderlined(at)) {
			entry = nil
		}
		found := sphinxEntry().FindStringSubmatch(line.text)
		if found == nil && entry != nil {
			found = entry.FindStringSubmatch(line.text)
		}
		if found == nil {
			kept.WriteString(strings.Repeat(" ", line.indent) + line.text + "\n")
			continue
		}
		parts := []string{found[2]}
		for ; at+1 < len(lines) && lines[at+1].indent > line.indent; at++ {
			parts = append(parts, lines[at+1].text)
		}
		arguments[found[1]] = strings.TrimSpace(strings.Join(parts, " "))
	}
	return strings.TrimSpace(strings.ReplaceAll(kept.String(), "\n\n\n", "\n\n")), arguments
}

// dedent takes away the indent that the lines after the first have in common.
func dedent(docstring string) (lines []docLine) {
	common := len(docstring)
	for line := range strings.Lines(docstring) {
		next := docLine{text: strings.TrimSpace(line)}
		if next.text != "" && lines != nil {
			next.indent = len(line) - len(strings.TrimLeft(line, " \t"))
			common = min(common, next.indent)
		}
		lines = append(lines, next)
	}
	for i := range lines {
		lines[i].indent = max(0, lines[i].indent-common)
	}
	return lines
}
