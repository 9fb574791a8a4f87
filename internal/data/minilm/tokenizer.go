package minilm

import (
	"strings"
	"unicode"
	"unicode/utf8"

	unicodenorm "golang.org/x/text/unicode/norm"
)

const (
	unknownToken, startToken, endToken = 100, 101, 102
	maxWordLetters                     = 100
	// maxTextBytes is more than maxTokens can cover in any ordinary text. It bounds the work for a long one.
	maxTextBytes = 32 * maxTokens
)

// A tokenizer is BERT's uncased WordPiece. It has the number of each piece; one that continues a word starts with ##.
type tokenizer map[string]int32

func newTokenizer(lines string) tokenizer {
	t := make(tokenizer, vocabulary)
	for line := range strings.Lines(lines) {
		t[strings.TrimSuffix(line, "\n")] = int32(len(t))
	}
	return t
}

// split returns at most maxTokens tokens, of which the first and the last mark the ends of the text.
func (t tokenizer) split(text string) []int {
	tokens := []int{startToken}
	for word := range strings.FieldsSeq(separateWords(text[:min(len(text), maxTextBytes)])) {
		if tokens = t.appendPieces(tokens, word); len(tokens) >= maxTokens {
			break
		}
	}
	return append(tokens[:min(len(tokens), maxTokens-1)], endToken)
}

// separateWords drops case and accents, and makes a word of each punctuation mark and each Chinese character.
func separateWords(text string) string {
	var separated strings.Builder
	for _, r := range unicodenorm.NFD.String(text) {
		switch {
		case unicode.IsSpace(r):
			separated.WriteByte(' ')
		case r == utf8.RuneError || unicode.In(r, unicode.Mn, unicode.Cc, unicode.Cf):
		case unicode.In(r, unicode.P, unicode.Han) || r < utf8.RuneSelf && unicode.IsSymbol(r):
			separated.WriteString(" " + string(r) + " ")
		default:
			separated.WriteRune(unicode.ToLower(r))
		}
	}
	return separated.String()
}

// appendPieces takes the longest known piece again and again. A word that cannot be spelled so is one unknown token.
func (t tokenizer) appendPieces(tokens []int, word string) []int {
	before := len(tokens)
	if utf8.RuneCountInString(word) > maxWordLetters {
		return append(tokens, unknownToken)
	}
	for prefix := ""; word != ""; prefix = "##" {
		end := len(word)
		for end > 0 && t[prefix+word[:end]] == 0 { // No word spells token 0, which is [PAD].
			end--
		}
		if end == 0 {
			return append(tokens[:before], unknownToken)
		}
		tokens, word = append(tokens, int(t[prefix+word[:end]])), word[end:]
	}
	return tokens
}

// KnownWords counts the words of a text that the model knows as they are, and need not spell from pieces.
func (m *Model) KnownWords(text string) (count int) {
	for word := range strings.FieldsSeq(separateWords(text[:min(len(text), maxTextBytes)])) {
		if first, _ := utf8.DecodeRuneInString(word); unicode.IsLetter(first) && utf8.RuneCountInString(word) > 1 && m.tokenizer[word] != 0 {
			count++
		}
	}
	return count
}
