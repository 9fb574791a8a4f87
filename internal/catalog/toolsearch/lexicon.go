package toolsearch

import (
	_ "embed"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/vantage-mcp/vantage-mcp/internal/data/textindex"
)

var (
	//go:embed lexicon/synonyms.txt
	synonymsText string
	//go:embed lexicon/topics.txt
	topicsText string
	//go:embed lexicon/chinese.txt
	chineseText string
)

// topicPrefix starts the made-up words that stand for subjects.
const topicPrefix = "0topic"

// A lexicon is what the search knows of language, whatever the tools are.
type lexicon struct {
	synonyms map[string][]synonym // by stem, the closest first
	topics   map[string][]string  // by stem
	english  map[string]string    // by Chinese word
	words    map[string]bool      // of the synonyms and topics, as they are spelled
	// polite holds the stems of words such as "kindly", which say little about the tool that is wanted.
	polite map[string]bool
}

type synonym struct {
	root string
	same bool // the two mean almost exactly the same
}

var loadLexicon = sync.OnceValue(func() *lexicon {
	l := &lexicon{
		synonyms: map[string][]synonym{}, topics: map[string][]string{}, english: map[string]string{},
		words: map[string]bool{}, polite: map[string]bool{},
	}
	for _, word := range textindex.Words(strings.Join(entries(synonymsText+topicsText), " ")) {
		l.words[word] = true
	}
	for _, line := range entries(synonymsText) {
		group := stems(line)
		for _, word := range group {
			for _, other := range group {
				if other != word && !slices.ContainsFunc(l.synonyms[word], func(s synonym) bool { return s.root == other }) {
					l.synonyms[word] = append(l.synonyms[word], synonym{other, line[0] == '='})
				}
			}
		}
	}
	for i, line := range entries(topicsText) {
		for _, word := range stems(line) {
			if topic := topicPrefix + strconv.Itoa(i); !slices.Contains(l.topics[word], topic) {
				l.topics[word] = append(l.topics[word], topic)
			}
		}
	}
	for _, entry := range entries(strings.ReplaceAll(chineseText, "; ", "\n")) {
		word, english, _ := strings.Cut(entry, " ")
		l.english[word] = english
	}
	for _, word := range stems(`able actually also appreciate assist assistance available best curious give good great hello help hey hi interested
		just kindly know let like looking need possible provide really regarding related something specific sure tell thank tool try use using
		very want way wish wonder many much more think believe such different various ll m re ve d on all up out`) {
		l.polite[word] = true
	}
	return l
})

// entries returns the lines that are not comments, each with the indented lines that continue it.
func entries(text string) []string {
	lines := strings.Split(strings.ReplaceAll(strings.ReplaceAll(text, "\r", ""), "\n  ", " "), "\n")
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" || line[0] == '#' })
}

// phraseFor returns what an abbreviation of several words stands for, which a synonym cannot say, or else "".
func phraseFor(word string) string {
	switch word {
	case "pr":
		return "pull request"
	case "prs":
		return "pull requests"
	}
	return ""
}

// stem leaves alone the nouns that the stemmer would confuse with another word, as it does terminal with terminate.
func stem(word string) string {
	switch singular := strings.TrimSuffix(word, "s"); singular {
	case "terminal", "presentation", "customer", "marketing", "accounting", "training", "animal", "organization", "university",
		"community", "position", "department", "parking", "meeting", "engine", "designation", "authority", "production", "important":
		return singular
	}
	return textindex.Stem(word)
}

func stems(text string) []string {
	words := textindex.Words(text)
	for i, word := range words {
		words[i] = stem(word)
	}
	return words
}

// translate returns the text with English in place of its Chinese, as far as the words are known, and the Chinese alone.
func (l *lexicon) translate(text string) (english, chinese string) {
	const longestWord = 4
	isChinese := func(r rune) bool { return r >= 0x2E80 && unicode.Is(unicode.Han, r) }
	if !strings.ContainsFunc(text, isChinese) {
		return text, ""
	}
	var translated strings.Builder
	for runes := []rune(text); len(runes) > 0; {
		length := 1
		if isChinese(runes[0]) {
			for length = min(longestWord, len(runes)); length > 1 && l.english[string(runes[:length])] == ""; {
				length--
			}
			translated.WriteString(" " + l.english[string(runes[:length])] + " ")
		} else {
			translated.WriteRune(runes[0])
		}
		runes = runes[length:]
	}
	return translated.String(), strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !isChinese(r) }), " ")
}
