// Package shape sketches what a JSON value looks like, as in {items: {id: integer}[], next?: string}.
//
// A [Shape] comes from a schema (schema.go) or from a sample of the value (sample.go), and [Shape.Sketch] writes it
// in as much detail as there is room for.
package shape

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxShort = 200
	maxFull  = 1500
	// leastNames is how many members an object that is cut must still show. Otherwise it is only called an object.
	leastNames = 4
	restLabel  = "[key]"
)

// A Sketch is a shape as text. It is zero if nothing is known.
type Sketch struct {
	Short string `json:"short"`
	Full  string `json:"full"`
	// Kinds holds the jsontext.Kind of each kind of value that the shape allows.
	Kinds string `json:"kinds,omitzero"`
}

// Allows reports whether the sketch tells of values of a kind, such as lists.
func (s Sketch) Allows(kind jsontext.Kind) bool { return strings.IndexByte(s.Kinds, byte(kind)) >= 0 }

// Or returns the sketch of a value that is as either of the two says.
func (s Sketch) Or(other Sketch) Sketch {
	if s.Full == "" || other.Full == "" {
		return cmp.Or(s, other)
	}
	return Sketch{s.Short + "|" + other.Short, s.Full + "|" + other.Full, s.Kinds + other.Kinds}
}

// AsLastSeen adds that the sketch is of one value, and promises nothing about the next. An empty sketch stays empty.
func (s Sketch) AsLastSeen() Sketch {
	const note = " (as last seen)"
	if s.Full == "" {
		return s
	}
	return Sketch{s.Short + note, s.Full + note, s.Kinds}
}

// WithPicture adds that a picture comes beside the value.
func (s Sketch) WithPicture() Sketch {
	const note = " and a picture to show()"
	return Sketch{s.Short + note, s.Full + note, s.Kinds}
}

// Written returns the sketch of an object whose members a built-in tool states by hand. The short form has only the usual ones.
func Written(usual string, others ...string) Sketch {
	short := "{" + usual + "}"
	if len(others) > 0 {
		short = "{" + usual + ", …}"
	}
	return Sketch{short, "{" + strings.Join(append([]string{usual}, others...), ", ") + "}", "{"}
}

// A Shape is one of the choices if it has any, and else a value of its kind. Nil allows any value.
// Shapes may share their parts, but none contains itself.
type Shape struct {
	kind    jsontext.Kind
	name    string // of a value that is no object or list
	members []member
	// inner is a list's items, the members of an object that have no fixed names, or the JSON in a text.
	inner   *Shape
	isCut   bool // the object has more members
	choices []*Shape
}

type member struct {
	label string // the name, and a question mark if the member may be missing
	shape *Shape
}

func label(name string, isOptional bool) string {
	if isOptional {
		return name + "?"
	}
	return name
}

// OneOf returns the shape that allows what any of the given ones does.
func OneOf(shapes ...*Shape) *Shape {
	const maxChoices = 8
	var choices []*Shape
	for _, shape := range shapes {
		if shape == nil {
			return nil
		}
		for _, choice := range shape.alternatives() {
			isSame := func(other *Shape) bool {
				return other == choice || choice.name != "" && other.name == choice.name && other.inner == choice.inner
			}
			if len(choices) < maxChoices && !slices.ContainsFunc(choices, isSame) {
				choices = append(choices, choice)
			}
		}
	}
	switch len(choices) {
	case 0:
		return nil
	case 1:
		return choices[0]
	}
	return &Shape{choices: choices}
}

func (s *Shape) alternatives() []*Shape {
	if s.choices != nil {
		return s.choices
	}
	return []*Shape{s}
}

// IsVague reports whether the shape says no more than that the value is an object, or a list of unknown things.
func (s *Shape) IsVague() bool {
	if s == nil || s.kind == jsontext.KindBeginArray {
		return s == nil || s.inner.IsVague()
	}
	return s.kind == jsontext.KindBeginObject && s.members == nil && s.inner == nil
}

// Sketch writes the shape.
func (s *Shape) Sketch() Sketch {
	if s == nil {
		return Sketch{}
	}
	sketch := Sketch{Short: s.write(maxShort), Full: s.write(maxFull)}
	for _, choice := range s.alternatives() {
		sketch.Kinds += string(rune(choice.kind))
	}
	return sketch
}

// write returns the most detailed text that fits the room, or the briefest if none does. That is a few words at most.
func (s *Shape) write(room int) string {
	switch {
	case s == nil:
		return "any"
	case s.choices != nil:
		texts := slices.Compact(writeAll(s.choices, room-len(s.choices)+1))
		return strings.Join(texts, "|")
	case s.kind == jsontext.KindBeginObject:
		return s.writeObject(room)
	case s.kind == jsontext.KindBeginArray:
		return s.writeList(room)
	case s.inner != nil:
		const opening = "string (JSON of "
		return opening + s.inner.write(room-len(opening)-1) + ")"
	case len(s.name) > max(room, len("integer")):
		return plainNames[s.kind]
	}
	return s.name
}

func (s *Shape) writeList(room int) string {
	if s.inner == nil {
		return "any[]"
	}
	// Lists and choices in one another could make even the briefest text long.
	if room < 2*len("object[]") && (s.inner.choices != nil || s.inner.kind == jsontext.KindBeginArray) {
		return "array"
	}
	if s.inner.choices != nil || strings.Contains(s.inner.name, "|") {
		return "(" + s.inner.write(room-len("()[]")) + ")[]"
	}
	return s.inner.write(room-len("[]")) + "[]"
}

// writeAll writes several shapes in one room. The simple ones go first, and leave what they do not need to the others.
func writeAll(shapes []*Shape, room int) []string {
	texts := make([]string, len(shapes))
	var growing []int
	for i, shape := range shapes {
		texts[i] = shape.write(0)
		if room -= len(texts[i]); shape.breadth() > 0 {
			growing = append(growing, i)
		}
	}
	slices.SortStableFunc(growing, func(a, b int) int { return shapes[a].breadth() - shapes[b].breadth() })
	for done, i := range growing {
		if share := room / (len(growing) - done); share > 0 {
			text := shapes[i].write(len(texts[i]) + share)
			room, texts[i] = room-len(text)+len(texts[i]), text
		}
	}
	return texts
}

// breadth tells roughly how much there is to say beyond the briefest text.
func (s *Shape) breadth() int {
	if s == nil {
		return 0
	}
	breadth := len(s.members) + len(s.name)/len(`"a"|"b"|`)
	if s.inner != nil {
		breadth += 1 + len(s.inner.members)
	}
	for _, choice := range s.choices {
		breadth += choice.breadth()
	}
	return breadth
}

// writeObject gives the members with their shapes if there is room, and else only their names.
func (s *Shape) writeObject(room int) string {
	members := s.members
	if s.inner != nil {
		members = append(slices.Clip(members), member{restLabel, s.inner})
	}
	if len(members) == 0 || room <= len("object") {
		return "object"
	}
	const cutMark = ", …"
	names, shapes, left := make([]string, len(members)), make([]*Shape, len(members)), room-len(cutMark)
	for i, m := range members {
		names[i], shapes[i], left = m.label, m.shape, left-len(m.label)-len(", ")
	}
	ending := "}"
	if s.isCut || left < 0 {
		ending = cutMark + "}"
	}
	if left < 0 {
		if names = shortest(names, room-len(cutMark)); len(names) < leastNames {
			return "object"
		}
	} else if forShapes := left - len(members)*len(": "); forShapes > 0 {
		if texts := writeAll(shapes, forShapes); len(strings.Join(texts, "")) <= forShapes {
			for i := range names {
				names[i] += ": " + texts[i]
			}
		}
	}
	return "{" + strings.Join(names, ", ") + ending
}

// shortest keeps the shortest names that fit, in their order. They tend to be those that matter most, such as id and title.
func shortest(names []string, room int) []string {
	kept := map[string]bool{}
	for _, name := range slices.SortedStableFunc(slices.Values(names), func(a, b string) int { return len(a) - len(b) }) {
		if room -= len(name) + len(", "); room < 0 {
			break
		}
		kept[name] = true
	}
	return slices.DeleteFunc(names, func(name string) bool { return !kept[name] })
}

var plainNames = [...]string{jsontext.KindString: "string", jsontext.KindNumber: "number", jsontext.KindTrue: "boolean", jsontext.KindNull: "null"}

// Plain returns the shape of any string, number, boolean or null.
func Plain(kind jsontext.Kind) *Shape { return &Shape{kind: kind, name: plainNames[kind]} }
