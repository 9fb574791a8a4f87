package passages

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/data/textindex"
)

// spellMonths adds the month's name after each date such as 2024-03-05. Together with stem,
// that lets "March 5th" and "5 Mar" find it, and the other way round.
func spellMonths(text string) string {
	const yearDigits = 4
	var spelled strings.Builder
	copied := 0
	for at := yearDigits; at < len(text); at++ {
		dash := strings.IndexByte(text[at:], '-')
		at += dash
		start, end := at-yearDigits, at-yearDigits+len(time.DateOnly)
		if dash < 0 || end > len(text) {
			break
		}
		if text[start] != '1' && text[start] != '2' {
			continue // a failed parse is slow
		}
		if date, err := time.Parse(time.DateOnly, text[start:end]); err == nil {
			spelled.WriteString(text[copied:end] + " " + date.Month().String() + " ")
			copied = end
		}
	}
	if copied == 0 {
		return text
	}
	return spelled.String() + text[copied:]
}

// stem gives one form to a day however it is written (5, 05, 5th), and to a month and its abbreviation.
func stem(word string) string {
	suffix := strings.TrimLeft(word, "0123456789")
	digits := strings.TrimSuffix(word, suffix)
	if (len(digits) == 1 || len(digits) == 2) && slices.Contains([]string{"", "st", "nd", "rd", "th"}, suffix) {
		return cmp.Or(strings.TrimPrefix(digits, "0"), "0")
	}
	if len(word) == 3 || word == "sept" {
		if date, err := time.Parse("Jan", word[:3]); err == nil {
			word = strings.ToLower(date.Month().String())
		}
	}
	return textindex.Stem(word)
}

var isoDate = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[12]\d{3}-[01]\d-[0-3]\d`) })

// firstDate returns the first date such as 2024-03-05 in any of the texts, or "".
func firstDate(texts ...string) string {
	return isoDate().FindString(strings.Join(texts, " "))
}
