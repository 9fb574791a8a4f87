package passages

import (
	"strings"
	"testing"
)

// indexOf takes each note's name and then its text.
func indexOf(notes ...string) *Index {
	index := NewIndex(nil)
	for i := 0; i < len(notes); i += 2 {
		index.Add(notes[i], notes[i], notes[i+1])
	}
	return index
}

func wantFound(t *testing.T, index *Index, query string, limit int, want string) {
	t.Helper()
	var files []string
	for _, passage := range index.Search(query, nil, limit, nil) {
		files = append(files, passage.File)
	}
	if got := strings.Join(files, " "); got != want {
		t.Errorf("%q finds %q, want %q", query, got, want)
	}
}

func TestWordsThatStandTogetherWin(t *testing.T) {
	filler := strings.Repeat("word ", 30)
	wantFound(t, indexOf("apart", "render "+filler+"farm", "together", filler+"render farm"), "the render farm", 2, "together apart")
}

func TestANoteWithEveryWordWins(t *testing.T) {
	passage := func(word string) string { return word + strings.Repeat(" word", passageBytes/6) + "\n" }
	index := indexOf("one", passage("invoice")+passage("invoice"), "other", passage("deadline")+passage("deadline"), "both", passage("invoice")+passage("deadline"))
	wantFound(t, index, "invoice deadline", 1, "both")
}

func TestALongNoteHidesNoOther(t *testing.T) {
	wantFound(t, indexOf("long", strings.Repeat("light ", 100*passageBytes), "short", "light and shade"), "light", 2, "long short")
}

func TestDatesMatchHoweverTheyAreWritten(t *testing.T) {
	index := indexOf(
		"daily/2031-03-04", "Review", "daily/2031-03-05", "Review", "daily/2031-04-05", "Review",
		"first", "Shipped on September 1st", "second", "Shipped on September 2nd", "third", "Shipped at 2031-10-02T09:00Z",
	)
	for query, want := range map[string]string{
		"review of March 5th": "daily/2031-03-05",
		"review 5 Apr 2031":   "daily/2031-04-05",
		"2031-03-05":          "daily/2031-03-05",
		"shipped 02 Sept":     "second",
		"shipped 2 October":   "third",
		"shipped 2030-09-01":  "first",
	} {
		wantFound(t, index, query, 1, want)
	}
}

func FuzzSpellingMonthsOnlyAdds(f *testing.F) {
	f.Add("2031-03-04-2031-13-04 1-2 2031-03-0")
	f.Fuzz(func(t *testing.T, text string) {
		rest := spellMonths(text)
		for i := range len(text) {
			at := strings.IndexByte(rest, text[i])
			if at < 0 {
				t.Fatalf("%q becomes %q", text, spellMonths(text))
			}
			rest = rest[at+1:]
		}
		stem(text)
	})
}

func FuzzSectionsLoseNoWord(f *testing.F) {
	f.Add("# Title\n## Empty\n## One\n- a\n* b\n" + strings.Repeat("A sentence. ", 70))
	f.Fuzz(func(t *testing.T, text string) {
		all := strings.Join(sections(text, ""), "\n")
		for part := range parts(text) {
			if !isHeading(part) && !strings.Contains(all, strings.TrimSpace(part)) {
				t.Fatalf("%q is not in %q", part, all)
			}
		}
	})
}
