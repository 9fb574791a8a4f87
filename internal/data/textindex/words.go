package textindex

import (
	"cmp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"golang.org/x/text/unicode/norm"
)

// Longer words are hashes or encoded data; their start is enough to find them.
const maxWordBytes = 64

type class uint8

const (
	separator class = iota
	lower           // also letters that have no case
	upper
	digit
	unspaced // of a script that puts no spaces between words
)

func classify(r rune) class {
	switch {
	case 'a' <= r && r <= 'z':
		return lower
	case 'A' <= r && r <= 'Z':
		return upper
	case '0' <= r && r <= '9':
		return digit
	case r < utf8.RuneSelf:
		return separator
	case r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai):
		return unspaced
	case unicode.IsUpper(r):
		return upper
	case unicode.IsLetter(r) || unicode.IsMark(r):
		return lower
	case unicode.IsNumber(r):
		return digit
	}
	return separator
}

// Words returns the words of a text as the index sees them, before stemming.
func Words(text string) (words []string) {
	eachWord(text, func(word []byte) { words = append(words, string(word)) })
	return words
}

// eachWord calls yield with each word of text in lower case. The bytes are valid
// only during the call.
//
// A camelCase name gives its parts and itself, so that "github" finds "GitHub".
// Unspaced scripts give each character and each pair of neighbours.
func eachWord(text string, yield func(word []byte)) {
	text = norm.NFKC.String(text)
	word := make([]byte, 0, 2*maxWordBytes)
	part := 0 // where the current camelCase part starts in word
	emit := func(w []byte) { yield(w[:min(len(w), maxWordBytes)]) }
	finish := func() {
		if part > 0 {
			emit(word[part:])
		}
		if len(word) > 0 {
			emit(word)
		}
		word, part = word[:0], 0
	}
	previous, previousRune := separator, rune(0)
	for i, r := range text {
		current := classify(r)
		switch current {
		case separator:
			finish()
		case unspaced:
			finish()
			if previous == unspaced {
				yield(utf8.AppendRune(utf8.AppendRune(word, previousRune), r))
			}
			yield(utf8.AppendRune(word, r))
		case upper:
			if len(word) > 0 && (previous == lower || startsPart(text[i+utf8.RuneLen(r):])) {
				emit(word[part:])
				part = len(word)
			}
			word = utf8.AppendRune(word, withoutAccent(unicode.ToLower(r)))
		default:
			word = utf8.AppendRune(word, withoutAccent(r))
		}
		previous, previousRune = current, r
	}
	finish()
}

// startsPart reports whether a capital that follows another begins a new part,
// given the text after it: the S of HTTPServer does, the L of URLs does not.
func startsPart(rest string) bool {
	next, size := utf8.DecodeRuneInString(rest)
	after, _ := utf8.DecodeRuneInString(rest[size:])
	return classify(next) == lower && (next != 's' || classify(after) == lower)
}

// withoutAccent returns the base letter of an accented Latin one.
func withoutAccent(r rune) rune {
	if r < utf8.RuneSelf || !unicode.Is(unicode.Latin, r) {
		return r
	}
	base, _ := utf8.DecodeRuneInString(norm.NFD.String(string(r)))
	return base
}

// Stem returns the form under which one of Words is indexed by default.
func Stem(word string) string {
	for i := range len(word) {
		if word[i] < 'a' || word[i] > 'z' {
			return word
		}
	}
	env := snowballstem.NewEnv(cmp.Or(irregularForms()[word], word))
	english.Stem(env)
	return env.Current()
}

// IsFiller reports whether one of Words says nothing of a subject.
func IsFiller(word string) bool { return fillerWords()[word] }

var fillerWords = sync.OnceValue(func() map[string]bool {
	words := map[string]bool{}
	for word := range strings.FieldsSeq(`a about am an and any are as at be been being but by can could did do does
		for from had has have he her hers him his how i if in into is it its me my of or our please s she should so
		some t than that the their them there these they this those to was we were what when where which who whom
		why will with would you your`) {
		words[word] = true
	}
	return words
})

// irregularForms maps the English forms that no stemmer can undo to their plain ones. Those that
// are as often another word, such as "left" and "rose", are not here.
var irregularForms = sync.OnceValue(func() map[string]string {
	plain := map[string]string{}
	for group := range strings.SplitSeq(`become became, begin began begun, blow blew blown, break broke broken, bring brought,
		build built, buy bought, catch caught, child children, choose chose chosen, come came, deal dealt, dig dug,
		draw drew drawn, drink drank, drive drove driven, eat ate eaten, fall fell fallen, feed fed, feel felt,
		fight fought, find found, fly flew flown, foot feet, forget forgot forgotten, freeze froze frozen,
		get got gotten, give gave given, go went gone goes, grow grew grown, hang hung, hear heard, hide hid hidden,
		hold held, keep kept, know knew known, lead led, learn learnt, lend lent, lose lost, make made, man men,
		mean meant, meet met, mouse mice, pay paid, person people, ride rode ridden, run ran, say said, see saw seen,
		seek sought, sell sold, send sent, show shown, sing sang sung, sit sat, sleep slept, speak spoke spoken,
		spend spent, stand stood, steal stole stolen, stick stuck, swim swam, take took taken, teach taught,
		tell told, think thought, throw threw thrown, tooth teeth, understand understood, wake woke, wear wore worn,
		win won, woman women, write wrote written`, ",") {
		forms := strings.Fields(group)
		for _, form := range forms[1:] {
			plain[form] = forms[0]
		}
	}
	return plain
})
