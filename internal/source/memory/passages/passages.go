// Package passages ranks notes by their best passages, so that a long note is found by the one
// paragraph that answers a query, and that paragraph can be shown.
package passages

import (
	"strings"
	"unicode/utf8"

	"github.com/vantage-mcp/vantage-mcp/internal/data/textindex"
)

const (
	passageBytes = 900
	titleWeight  = 2
)

// An Index holds the passages of many notes. Searches may run side by side; Add and Remove may not.
type Index struct {
	text     *textindex.Index
	passages []Passage // by their ids in text
}

// A Note is one indexed text.
type Note struct {
	File        string
	first, last int // its passages' ids
}

// A Passage is a part of a note.
type Passage struct {
	*Note
	start, end int32
}

// In cuts the passage out of its note's text.
func (p Passage) In(text string) string {
	return strings.TrimSpace(text[min(int(p.start), len(text)):min(int(p.end), len(text))])
}

// NewIndex returns an empty index.
func NewIndex() *Index {
	text := textindex.New(titleWeight, 1)
	text.Stem = stem
	return &Index{text: text}
}

// Add indexes a note. Each passage is also found by the note's name, its title and the heading above it.
func (x *Index) Add(file, name, text string) *Note {
	note := &Note{File: file, first: len(x.passages)}
	var title, heading string
	for start := 0; ; {
		end := cut(text, start)
		if line, _, _ := strings.Cut(text[start:end], "\n"); start == 0 && isHeading(line) {
			title = line
		} else if isHeading(line) {
			heading = line
		}
		note.last = x.text.Add(spellMonths(name+" "+title+" "+heading), spellMonths(text[start:end]))
		x.passages = append(x.passages, Passage{note, int32(start), int32(end)})
		if end == len(text) {
			return note
		}
		for line := range strings.Lines(text[start:end]) {
			if line = strings.TrimSuffix(line, "\n"); isHeading(line) && line != title {
				heading = line
			}
		}
		start = end
	}
}

func isHeading(line string) bool {
	line = strings.TrimPrefix(line, "\uFEFF")
	return len(line) < 200 && strings.HasPrefix(line, "#") && strings.HasPrefix(strings.TrimLeft(line, "#"), " ")
}

// cut returns where a passage ends: before a heading if it can, else after a line, a
// sentence, a word or a character.
func cut(text string, start int) int {
	end := start + passageBytes
	if end >= len(text) {
		return len(text)
	}
	earliest := start + passageBytes/4
	if at := strings.LastIndex(text[earliest:end], "\n#"); at >= 0 {
		return earliest + at + 1
	}
	for _, boundary := range [...]string{"\n", ". ", "。", " "} {
		if at := strings.LastIndex(text[earliest:end], boundary); at >= 0 {
			return earliest + at + len(boundary)
		}
	}
	for end > earliest && !utf8.RuneStart(text[end]) {
		end--
	}
	return end
}

// Remove takes a note out. It may be nil.
func (x *Index) Remove(note *Note) {
	if note == nil {
		return
	}
	for id := note.first; id <= note.last; id++ {
		x.text.Remove(id)
		x.passages[id] = Passage{}
	}
}
