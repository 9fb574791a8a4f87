package toolsearch

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/vantage-mcp/vantage-mcp/internal/data/textindex"
)

// ownAccountGain is added to the score of a tool for the caller's own account, if the request is in the first person.
const ownAccountGain = 0.1

var ownAccount = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)\b(authenticated|current|(logged|signed)[ -]in) (user|account)|\bwho ?am ?i\b`)
})

func isForOwnAccount(tool Tool) bool {
	return ownAccount().MatchString(spaced(tool.Name) + ": " + tool.Summary)
}

// addFirstPerson looks for "the authenticated user", which is what APIs say where a person says "my".
func (r *parsedQuery) addFirstPerson(words []string) {
	r.inFirstPerson = slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains([]string{"i", "me", "my", "mine", "myself"}, word)
	})
	if r.inFirstPerson {
		r.addWord("authenticated", politeWord)
		r.addWord("user", politeWord)
	}
}

// changeVerbs ask for a change to one property of a thing. Few APIs have a tool for each, and most have one that edits the thing.
const changeVerbs = `close reopen resolve rename retitle assign reassign unassign archive unarchive enable disable
	activate deactivate publish unpublish reschedule postpone mark set`

// addChangeOfState lets "edit" stand for such a verb, but not the reverse. Only the request's first word that is no filler
// or courtesy counts, because further on many of these words are nouns.
func (r *parsedQuery) addChangeOfState(words []string) {
	first := slices.IndexFunc(words, func(word string) bool { return !textindex.IsFiller(word) && !loadLexicon().polite[stem(word)] })
	if first < 0 || !slices.Contains(strings.Fields(changeVerbs), words[first]) {
		return
	}
	verb := r.keyword(stem(words[first]))
	for _, root := range stems("edit update modify") {
		if term, ok := r.termOf[root]; ok && verb != nil {
			r.addCandidate(verb, term, sameMeaning)
		}
	}
}
