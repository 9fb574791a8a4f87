package results

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestMatcherFindsWhatRegexpDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	join := func(most int, parts ...string) string {
		var text strings.Builder
		for range 1 + random.IntN(most) {
			text.WriteString(parts[random.IntN(len(parts))])
		}
		return text.String()
	}
	sifted := 0
	for range 20_000 {
		pattern := "(?m)" + join(6, "a", "B", "ab", "k", "s", "é", "世", `\x{fffd}`, "(?i)", "(?i)", "|", "|", "(a|Bk)", ".", "*", "+", "?", "{2}",
			"^", "$", `\A`, `\z`, `\b`, `\B`, `\n`, `\s`, `\d`, "[^a]", "(?s:.)", "[kK]")
		m, err := newMatcher(pattern)
		if err != nil {
			continue
		}
		for range 5 {
			text := []byte(join(20, "a", "A", "b", "B", "ab", "k", "S", "é", "É", "世", "\xff", " ", "1", "\n", "\n") + join(1, "", "", "", "", "\u212a", "\u017f"))
			from := random.IntN(len(text))
			if m.load(text); len(m.lowered) > 0 {
				sifted++
			}
			var got []int
			if start, end, found := m.find(from); found {
				got = []int{start - from, end - from}
			}
			if want := m.expression.FindIndex(text[from:]); !slices.Equal(got, want) {
				t.Fatalf("%q in %q: got %v, want %v", pattern, text[from:], got, want)
			}
		}
	}
	if sifted < 5000 {
		t.Errorf("only %d texts were searched by words", sifted)
	}
}
