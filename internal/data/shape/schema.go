package shape

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
)

const (
	maxSchemaDepth = 24
	maxBranches    = 16
	maxMembers     = 200
	maxName        = 64
	maxEnum        = 120 // in bytes
)

// Schemas reads the JSON Schemas of one document, in any dialect of OpenAPI too. It reads the target of each reference once.
type Schemas struct {
	// Resolve returns the keywords of the schema that a reference names, or nil. The field is nil if there are no references.
	Resolve func(ref string) map[string]gjson.Result
	read    map[string]*Shape
}

// Shape returns what a schema describes.
func (s *Schemas) Shape(schema gjson.Result) *Shape { return s.shape(schema.Map(), 0) }

func (s *Schemas) shape(keywords map[string]gjson.Result, depth int) *Shape {
	if depth++; depth > maxSchemaDepth {
		return nil
	}
	whole := s.own(keywords, depth)
	if ref := keywords["$ref"].Str; ref != "" && s.Resolve != nil {
		whole = combine(s.referred(ref, depth), whole)
	}
	for _, part := range keywords["allOf"].Array() {
		whole = combine(whole, s.shape(part.Map(), depth))
	}
	var choices []*Shape
	branches := slices.Concat(keywords["anyOf"].Array(), keywords["oneOf"].Array())
	for _, branch := range branches[:min(len(branches), maxBranches)] {
		choices = append(choices, combine(whole, s.shape(branch.Map(), depth)))
	}
	if choices != nil {
		whole = OneOf(choices...)
	}
	if keywords["nullable"].Bool() || keywords["x-nullable"].Bool() {
		return OneOf(whole, Plain(jsontext.KindNull))
	}
	return whole
}

func (s *Schemas) referred(ref string, depth int) *Shape {
	if s.read == nil {
		s.read = map[string]*Shape{}
	}
	if _, isRead := s.read[ref]; !isRead {
		keywords := s.Resolve(ref)
		if s.read[ref] = nil; keywords["properties"].Exists() { // for where the schema contains itself
			s.read[ref] = &Shape{kind: jsontext.KindBeginObject}
		}
		s.read[ref] = s.shape(keywords, depth)
	}
	return s.read[ref]
}

// own reads the keywords that refer to no other schema of the same value.
func (s *Schemas) own(keywords map[string]gjson.Result, depth int) *Shape {
	types := rawjson.StringsOf(keywords["type"])
	if types == nil && keywords["properties"].Exists() {
		types = []string{"object"}
	} else if types == nil && keywords["items"].Exists() {
		types = []string{"array"}
	}
	var choices []*Shape
	for _, name := range slices.Compact(slices.Sorted(slices.Values(types))) {
		switch name {
		case "object":
			choices = append(choices, s.object(keywords, depth))
		case "array":
			choices = append(choices, &Shape{kind: jsontext.KindBeginArray, inner: s.shape(keywords["items"].Map(), depth)})
		case "string":
			choices = append(choices, &Shape{kind: jsontext.KindString, name: cmp.Or(allowedTexts(keywords), name)})
		case "integer", "number":
			choices = append(choices, &Shape{kind: jsontext.KindNumber, name: name})
		case "boolean":
			choices = append(choices, Plain(jsontext.KindTrue))
		}
	}
	if slices.Contains(types, "null") {
		choices = append(choices, Plain(jsontext.KindNull))
	}
	return OneOf(choices...)
}

// allowedTexts lists the values of a short enum, as in "open"|"closed".
func allowedTexts(keywords map[string]gjson.Result) string {
	var texts []string
	for _, value := range append(keywords["enum"].Array(), keywords["const"]) {
		if value.Type == gjson.String {
			texts = append(texts, value.Raw)
		}
	}
	if joined := strings.Join(texts, "|"); len(joined) <= maxEnum {
		return strings.Clone(joined)
	}
	return ""
}

// object marks the optional members only if the schema requires some. Many descriptions of APIs never do.
func (s *Schemas) object(keywords map[string]gjson.Result, depth int) *Shape {
	object := &Shape{kind: jsontext.KindBeginObject}
	required := rawjson.StringsOf(keywords["required"])
	if extra := keywords["additionalProperties"]; extra.IsObject() {
		object.inner = s.shape(extra.Map(), depth)
	}
	if !keywords["properties"].IsObject() {
		return object
	}
	for name, schema := range keywords["properties"].ForEach {
		if object.isCut = len(object.members) == maxMembers; object.isCut {
			break
		}
		if property := schema.Map(); !property["writeOnly"].Bool() {
			isOptional := required != nil && !slices.Contains(required, name.Str)
			object.members = append(object.members, member{label(display.Shorten(name.Str, maxName), isOptional), s.shape(property, depth)})
		}
	}
	return object
}

// combine returns the shape of a value that has both shapes. Unless both are objects, the one that says more counts.
func combine(a, b *Shape) *Shape {
	switch {
	case b == nil || a != nil && b.IsVague():
		return a
	case a.IsVague() || a.kind != jsontext.KindBeginObject || b.kind != jsontext.KindBeginObject:
		return b
	}
	both := &Shape{kind: a.kind, members: slices.Clone(a.members), inner: cmp.Or(b.inner, a.inner), isCut: a.isCut || b.isCut}
	places := map[string]int{}
	for i, m := range a.members {
		places[strings.TrimSuffix(m.label, "?")] = i
	}
	for _, added := range b.members {
		if i, isThere := places[strings.TrimSuffix(added.label, "?")]; isThere {
			both.members[i].shape = cmp.Or(added.shape, both.members[i].shape)
		} else if len(both.members) < maxMembers {
			both.members = append(both.members, added)
		} else {
			both.isCut = true
		}
	}
	return both
}
