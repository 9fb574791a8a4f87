package spec

import (
	"errors"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
)

const (
	// maxSteps bounds the work on one schema, which references can multiply. A property takes one step.
	maxSteps      = 40_000
	stepsToMerge  = 10
	maxProperties = 2000
	maxKeywords   = 500
)

var errTooLarge = errors.New("its schema is too large")

// A shape is one schema with its $ref and allOf merged in. Where they disagree the nearer one holds,
// which can only accept more.
type shape struct {
	keywords   members
	properties []property
	required   []string
	refs       []string // that were merged
	// recurs is a reference that was not merged, since the schema is a part of it.
	recurs string
}

// A property has a schema from each part of an allOf that names it.
type property struct {
	name    string
	schemas []gjson.Result
}

// A reader follows the references of one operation's schemas.
type reader struct {
	*document
	within []string // the references that are being written
	steps  int
}

func (r *reader) shapeOf(schemas ...gjson.Result) (*shape, error) {
	s := &shape{keywords: members{}}
	for _, schema := range schemas {
		if err := r.merge(s, schema.Map()); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (r *reader) merge(s *shape, keywords members) error {
	if r.steps += stepsToMerge; r.steps > maxSteps {
		return errTooLarge
	}
	if err := r.stopped(); err != nil {
		return err
	}
	switch ref := keywords["$ref"].Str; {
	case ref == "" || slices.Contains(s.refs, ref):
	case slices.Contains(r.within, ref):
		target, _ := r.open(ref)
		s.recurs, s.keywords["type"], s.keywords["nullable"] = ref, target["type"], target["nullable"]
	default:
		target, err := r.open(ref)
		if err != nil {
			return err
		}
		s.refs = append(s.refs, ref)
		if err := r.merge(s, target); err != nil {
			return err
		}
	}
	parts := keywords["allOf"].Array()
	for _, part := range parts {
		if err := r.merge(s, part.Map()); err != nil {
			return err
		}
	}
	if len(parts) > 1 || len(parts) == 1 && keywords["properties"].Exists() { // one kind of its base, not any of them
		delete(s.keywords, "discriminator")
	}
	maps.Copy(s.keywords, keywords)
	if s.required = append(s.required, rawjson.StringsOf(keywords["required"])...); len(s.required) > 2*maxProperties || len(s.keywords) > maxKeywords {
		return errTooLarge
	}
	if !keywords["properties"].IsObject() {
		return nil
	}
	for name, schema := range keywords["properties"].ForEach {
		if r.steps++; r.steps > maxSteps || len(s.properties) > maxProperties {
			return errTooLarge
		}
		if i := slices.IndexFunc(s.properties, func(p property) bool { return p.name == name.Str }); i >= 0 {
			s.properties[i].schemas = append(s.properties[i].schemas, schema)
		} else {
			s.properties = append(s.properties, property{name.Str, []gjson.Result{schema}})
		}
	}
	return nil
}

// types returns the JSON Schema types that the shape names or implies.
func (s *shape) types() []string {
	types := rawjson.StringsOf(s.keywords["type"])
	known := []string{"object", "array", "string", "number", "integer", "boolean", "null"}
	switch {
	case slices.ContainsFunc(types, func(name string) bool { return !slices.Contains(known, name) }):
		return nil
	case types == nil && len(s.properties) > 0 && s.alternatives() == nil:
		types = []string{"object"}
	case types == nil && s.keywords["items"].IsObject():
		types = []string{"array"}
	}
	if types != nil && s.nullable() {
		types = append(types, "null")
	}
	return distinct(types)
}

func (s *shape) nullable() bool {
	return s.keywords["nullable"].Bool() || s.keywords["x-nullable"].Bool()
}

// alternatives treats oneOf as anyOf: in real descriptions the branches overlap.
func (s *shape) alternatives() []gjson.Result {
	for _, keyword := range []string{"oneOf", "anyOf"} {
		if branches := s.keywords[keyword]; branches.IsArray() && branches.Get("0").Exists() {
			return branches.Array()
		}
	}
	return nil
}

// isFile reports whether the value is the content of a file, if it is in a form or is a whole body.
func (s *shape) isFile() bool {
	return s.keywords["type"].Str == "file" || s.keywords["format"].Str == "binary" ||
		s.keywords["contentMediaType"].Exists() && !s.keywords["contentEncoding"].Exists()
}

// isClosedObject reports whether the shape's properties are all that there is to say of it.
// A base with a discriminator also takes the properties of its kinds.
func (s *shape) isClosedObject() bool {
	extra := s.keywords["additionalProperties"]
	return slices.Contains(s.types(), "object") && s.alternatives() == nil &&
		(!extra.Exists() && len(s.properties) > 0 && !s.keywords["discriminator"].Exists() || extra.Type == gjson.False) && !s.keywords["patternProperties"].Exists()
}

// needs also honours "required": true on the property itself, a common slip.
func (s *shape) needs(name string, property *shape) bool {
	return slices.Contains(s.required, name) || property.keywords["required"].Type == gjson.True
}

func distinct(words []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(words, func(word string) bool {
		repeated := seen[word]
		seen[word] = true
		return repeated
	})
}
