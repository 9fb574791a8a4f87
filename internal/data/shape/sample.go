package shape

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

const maxSampleDepth = 12

// A Sample gathers what one or more values look like. It holds the keys of their objects, which may be data,
// so only its [Sample.Shape] may be shown or stored.
type Sample struct {
	kinds   []jsontext.Kind
	items   *Sample // of its lists
	inText  *Sample // the JSON in its texts
	objects int
	fields  []*field
	byName  map[string]*field
	isCut   bool // the start that was read ends inside an object
}

type field struct {
	name    string
	objects int // that have it
	Sample
}

// ReadJSON adds the JSON value that starts with these bytes.
func (s *Sample) ReadJSON(start []byte) {
	s.read(jsontext.NewDecoder(bytes.NewBuffer(start), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)), 0)
}

// ReadText adds a text, which may hold a JSON object or list. If isWhole is false, these bytes are only its start.
func (s *Sample) ReadText(start []byte, isWhole bool) {
	s.addKind(jsontext.KindString)
	value := jsontext.Value(start)
	if kind := value.Kind(); kind != jsontext.KindBeginObject && kind != jsontext.KindBeginArray {
		return
	}
	if _, err := jsontext.NewDecoder(bytes.NewBuffer(start)).ReadValue(); isWhole && value.IsValid() || !isWhole && errors.Is(err, io.ErrUnexpectedEOF) {
		s.inText = new(Sample)
		s.inText.ReadJSON(start)
	}
}

// Member returns the sample of one more member of the object that has been read.
func (s *Sample) Member(name string) *Sample {
	if s.byName[name] == nil {
		if s.byName == nil {
			s.byName = map[string]*field{}
		}
		s.byName[name] = &field{name: name}
		s.fields = append(s.fields, s.byName[name])
	}
	s.byName[name].objects++
	return &s.byName[name].Sample
}

func (s *Sample) addKind(kind jsontext.Kind) {
	if kind == jsontext.KindFalse {
		kind = jsontext.KindTrue
	}
	if !slices.Contains(s.kinds, kind) {
		s.kinds = append(s.kinds, kind)
	}
}

// read adds the next value, and reports whether that was whole.
func (s *Sample) read(decoder *jsontext.Decoder, depth int) bool {
	kind := decoder.PeekKind()
	if kind == jsontext.KindInvalid {
		return false
	}
	s.addKind(kind)
	if depth == maxSampleDepth || kind != jsontext.KindBeginObject && kind != jsontext.KindBeginArray {
		return decoder.SkipValue() == nil
	}
	_, _ = decoder.ReadToken()
	if kind == jsontext.KindBeginObject {
		return s.readMembers(decoder, depth)
	}
	if s.items == nil {
		s.items = new(Sample)
	}
	for decoder.PeekKind() != jsontext.KindEndArray {
		if !s.items.read(decoder, depth+1) {
			return false
		}
	}
	_, err := decoder.ReadToken()
	return err == nil
}

func (s *Sample) readMembers(decoder *jsontext.Decoder, depth int) bool {
	for {
		name, err := decoder.ReadToken()
		if err == nil && name.Kind() == jsontext.KindEndObject {
			s.objects++
			return true
		}
		if err != nil || !s.Member(name.String()).read(decoder, depth+1) {
			s.isCut = s.objects == 0 // otherwise the earlier objects show what this one lacks
			return false
		}
	}
}

// add makes the sample cover the values of another too.
func (s *Sample) add(other *Sample) {
	for _, kind := range other.kinds {
		s.addKind(kind)
	}
	if other.items != nil {
		if s.items == nil {
			s.items = new(Sample)
		}
		s.items.add(other.items)
	}
	s.isCut = (s.isCut || other.isCut) && s.objects+other.objects == 0
	s.objects += other.objects
	for _, f := range other.fields {
		s.Member(f.name).add(&f.Sample)
		s.byName[f.name].objects += f.objects - 1
	}
}

// Shape returns what the values look like. The keys that may be data are left out, and their members are shown as one.
func (s *Sample) Shape(keys *Keys) *Shape {
	if s == nil {
		return nil
	}
	var choices []*Shape
	for _, kind := range s.kinds {
		switch kind {
		case jsontext.KindBeginObject:
			choices = append(choices, s.objectShape(keys))
		case jsontext.KindBeginArray:
			choices = append(choices, &Shape{kind: kind, inner: s.items.Shape(keys)})
		case jsontext.KindString:
			choices = append(choices, &Shape{kind: kind, name: plainNames[kind], inner: s.inText.Shape(keys)})
		case jsontext.KindNumber, jsontext.KindTrue:
			choices = append(choices, Plain(kind))
		}
	}
	if slices.Contains(s.kinds, jsontext.KindNull) {
		choices = append(choices, Plain(jsontext.KindNull))
	}
	return OneOf(choices...)
}

func (s *Sample) objectShape(keys *Keys) *Shape {
	object, isName := &Shape{kind: jsontext.KindBeginObject, isCut: s.isCut}, keys.judge(s)
	var rest Sample
	for _, f := range s.fields {
		if isName(f) {
			object.members = append(object.members, member{label(f.name, f.objects < s.objects), f.Shape(keys)})
		} else {
			rest.add(&f.Sample)
		}
	}
	if object.inner = rest.Shape(keys); object.inner != nil {
		object.isCut = false
	}
	return object
}
