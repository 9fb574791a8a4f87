// Package passages ranks notes by their best passages, so that a long note is found by the one
// paragraph that answers a query, and that paragraph can be shown. A passage is matched by its words (search.go) and by
// its meaning (meaning.go).
package passages

import (
	"strings"
	"unicode/utf8"

	"github.com/vantage-mcp/vantage-mcp/internal/data/textindex"
	"github.com/vantage-mcp/vantage-mcp/internal/system/meaning"
)

const (
	passageBytes = 900
	titleWeight  = 2
	// Only this much of a note gets vectors, so that one huge note cannot keep the processor busy for an hour.
	bytesWithVectors = 256 << 10
)

// An Index holds the passages of many notes. Searches may run side by side; Add and Remove may not.
type Index struct {
	text     *textindex.Index
	vectors  *meaning.Collection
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
	// Date is the day that the heading above the passage, the note's title or its name gives, if any.
	Date string
	// ByMeaningAlone is set in a search's answer, if the note was not found by any word.
	ByMeaningAlone bool

	start, end int32
	sections   []*meaning.Text
}

// In cuts the passage out of its note's text.
func (p Passage) In(text string) string {
	return strings.TrimSpace(text[min(int(p.start), len(text)):min(int(p.end), len(text))])
}

// NewIndex returns an empty index. The collection may be nil.
func NewIndex(vectors *meaning.Collection) *Index {
	text := textindex.New(titleWeight, 1)
	text.Stem = stem
	return &Index{text: text, vectors: vectors}
}

// Add indexes a note. Each passage is also found by the note's name, its title and the heading above it.
func (x *Index) Add(file, name, text string) *Note {
	note := &Note{File: file, first: len(x.passages)}
	topic := strings.Join(strings.FieldsFunc(name, func(r rune) bool { return r == '/' || r == '-' || r == '_' }), " ")
	var title, heading string
	for start := 0; ; {
		end := cut(text, start)
		if line, _, _ := strings.Cut(text[start:end], "\n"); start == 0 && isHeading(line) {
			title = line
		} else if isHeading(line) {
			heading = line
		}
		note.last = x.text.Add(spellMonths(name+" "+title+" "+heading), spellMonths(text[start:end]))
		passage := Passage{Note: note, Date: firstDate(heading, title, name), start: int32(start), end: int32(end)}
		if strings.Contains(text[start:end], "\n#") { // The passage's own headings speak for their parts.
			passage.Date = firstDate(title, name)
		}
		if start < bytesWithVectors && x.vectors != nil {
			for _, section := range sections(text[start:end], heading) {
				passage.sections = append(passage.sections, x.vectors.Add(topic+": "+section))
			}
		}
		x.passages = append(x.passages, passage)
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
		x.vectors.Release(x.passages[id].sections...)
		x.passages[id] = Passage{}
	}
}
