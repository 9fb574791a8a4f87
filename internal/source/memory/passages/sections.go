package passages

import (
	"iter"
	"strings"
)

// A vector stands best for one thought, so a passage is cut into sections of about this length, which get one each.
const (
	sectionBytes = 250
	// A list item that is shorter than this shares a section with the next.
	shortestItem = 40
)

// sections cuts a passage before each heading and list item, and else after the line or sentence that fills a section.
// Each starts with the heading that it stands under, if the passage or heading has one.
func sections(passage, heading string) (all []string) {
	var body string
	finish := func() {
		if body = strings.TrimSpace(body); body != "" {
			all = append(all, strings.TrimSpace(heading+"\n"+body))
		}
		body = ""
	}
	for part := range parts(passage) {
		isItem := strings.HasPrefix(part, "- ") || strings.HasPrefix(part, "* ")
		if isHeading(part) || len(body) >= sectionBytes || isItem && len(body) >= shortestItem {
			finish()
		}
		if isHeading(part) {
			heading = strings.TrimSpace(part)
		} else {
			body += part
		}
	}
	if finish(); all == nil {
		return []string{strings.TrimSpace(passage)}
	}
	return all
}

// parts yields the lines of a text, and those that are much longer than a section by their sentences.
func parts(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for line := range strings.Lines(text) {
			end := "\n"
			if len(line) > 2*sectionBytes {
				end = ". "
			}
			for part := range strings.SplitAfterSeq(line, end) {
				if !yield(part) {
					return
				}
			}
		}
	}
}
