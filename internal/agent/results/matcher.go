package results

import (
	"bytes"
	"iter"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A matcher finds a regular expression in a block of text. Package regexp is fast only for a pattern
// that starts with a literal, and reads some 50 MB a second for (?i)word or one|other. An agent would wait
// 20 s for a gigabyte, so the matcher skips the lines that lack a word which every match must hold.
type matcher struct {
	expression *regexp.Regexp
	words      [][]byte // in lower case; nil if any line may match

	block   []byte
	lowered []byte // empty if the words say nothing about this block
}

func newMatcher(pattern string) (*matcher, error) {
	expression, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	m := &matcher{expression: expression}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if prefix, _ := expression.LiteralPrefix(); err == nil && prefix == "" && staysInLine(tree) {
		m.words = neededWords(tree)
	}
	return m, err
}

func (m *matcher) load(block []byte) {
	m.block, m.lowered = block, m.lowered[:0]
	// The Kelvin sign and the long s are the only other cases of ASCII letters.
	if m.words != nil && !bytes.Contains(block, []byte("\u212a")) && !bytes.Contains(block, []byte("\u017f")) {
		m.lowered = lowerASCII(append(m.lowered, block...))
	}
}

// find returns where the first match in block[from:] starts and ends in the block.
func (m *matcher) find(from int) (start, end int, found bool) {
	for from, to := range m.candidates(from) {
		if match := m.expression.FindIndex(m.block[from:to]); match != nil {
			return from + match[0], from + match[1], true
		}
	}
	return 0, 0, false
}

// candidates yields the spans of block[from:] in which a match could be: the lines that hold one of the words, or else all of it.
func (m *matcher) candidates(from int) iter.Seq2[int, int] {
	return func(yield func(from, to int) bool) {
		if len(m.lowered) == 0 {
			yield(from, len(m.block))
			return
		}
		for line := range bytes.Lines(m.lowered[from:]) {
			if slices.ContainsFunc(m.words, func(word []byte) bool { return bytes.Contains(line, word) }) && !yield(from, from+len(line)) {
				return
			}
			from += len(line)
		}
	}
}

// staysInLine reports whether a pattern matches the same in a line by itself as in the whole text.
func staysInLine(node *syntax.Regexp) bool {
	switch node.Op {
	case syntax.OpAnyChar, syntax.OpBeginText, syntax.OpEndText:
		return false
	case syntax.OpLiteral:
		return !slices.Contains(node.Rune, '\n')
	case syntax.OpCharClass:
		for span := range slices.Chunk(node.Rune, 2) {
			if span[0] <= '\n' && '\n' <= span[1] {
				return false
			}
		}
	}
	return !slices.ContainsFunc(node.Sub, func(part *syntax.Regexp) bool { return !staysInLine(part) })
}

// neededWords returns words of which every match holds one, the longer the better, or nil if it knows none.
func neededWords(node *syntax.Regexp) (words [][]byte) {
	switch node.Op {
	case syntax.OpLiteral:
		anyCase := node.Flags&syntax.FoldCase != 0
		hasOtherBytes := func(char rune) bool {
			return char == utf8.RuneError || anyCase && char > unicode.MaxASCII && unicode.SimpleFold(char) != char
		}
		for piece := range strings.FieldsFuncSeq(string(node.Rune), hasOtherBytes) {
			words = longer(words, [][]byte{lowerASCII([]byte(piece))})
		}
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, part := range node.Sub {
			words = longer(words, neededWords(part))
		}
	case syntax.OpAlternate:
		for _, choice := range node.Sub {
			needed := neededWords(choice)
			if needed == nil {
				return nil
			}
			words = append(words, needed...)
		}
	}
	return words
}

// longer returns the list whose shortest word is the longer one.
func longer(one, other [][]byte) [][]byte {
	shortest := func(words [][]byte) int {
		return len(slices.MinFunc(words, func(a, b []byte) int { return len(a) - len(b) }))
	}
	if one == nil || other != nil && shortest(other) > shortest(one) {
		return other
	}
	return one
}

// lowerASCII works in place, and unlike bytes.ToLower moves no byte.
func lowerASCII(text []byte) []byte {
	for i, char := range text {
		if char-'A' <= 'Z'-'A' {
			char += 'a' - 'A'
		}
		text[i] = char
	}
	return text
}
