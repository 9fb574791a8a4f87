package spec

import (
	"errors"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog/schema"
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

// A mergedSchema is a schema with its $ref and allOf merged in. Where the parts disagree the outer one wins, which can
// only make the schema accept more.
type mergedSchema struct {
	keywords   jsonObject
	properties []property
	required   []string
	refs       []string // that were merged
	// recursiveRef is a reference that was not merged, because it names a schema that encloses this one.
	recursiveRef string
	// unresolved is set if a reference could not be followed.
	unresolved bool
}

// A property has a schema from each part of an allOf that names it.
type property struct {
	name    string
	schemas []gjson.Result
}

// A resolver follows the references in one operation's schemas, and limits the work spent on them.
type resolver struct {
	*document
	ancestors []string // the references that enclose the schema being merged
	steps     int
	// partial is set while the schemas are those of a body that need not be complete.
	partial bool
	repairs map[repair]bool // that the operation has needed
}

func (r *resolver) mergeAll(schemas ...gjson.Result) (*mergedSchema, error) {
	s := &mergedSchema{keywords: jsonObject{}}
	for _, schema := range schemas {
		if err := r.merge(s, schema.Map()); err != nil {
			return nil, err
		}
	}
	r.repairSchema(s)
	return s, nil
}

func (r *resolver) merge(s *mergedSchema, keywords jsonObject) error {
	if r.steps += stepsToMerge; r.steps > maxSteps {
		return errTooLarge
	}
	if err := r.deadlineErr(); err != nil {
		return err
	}
	switch ref := r.canonical(keywords["$ref"].Str); {
	case ref == "" || slices.Contains(s.refs, ref):
	case slices.Contains(r.ancestors, ref):
		target, _ := r.resolve(ref)
		s.recursiveRef, s.keywords["type"], s.keywords["nullable"] = ref, target.members["type"], target.members["nullable"]
	default:
		target, err := r.resolve(ref)
		if err != nil {
			s.unresolved = true
			break
		}
		s.refs = append(s.refs, ref)
		if err := r.merge(s, target.members); err != nil {
			return err
		}
	}
	parts := keywords["allOf"].Array()
	for _, part := range parts {
		if err := r.merge(s, part.Map()); err != nil {
			return err
		}
	}
	if len(parts) > 1 || len(parts) == 1 && keywords["properties"].Exists() { // this is one subtype, so it does not take the properties of the others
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

// types returns the JSON Schema types that the schema names or implies.
func (s *mergedSchema) types() []string {
	types := rawjson.StringsOf(s.keywords["type"])
	switch {
	case slices.ContainsFunc(types, schema.IsUnknownType):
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

func (s *mergedSchema) nullable() bool {
	return s.keywords["nullable"].Bool() || s.keywords["x-nullable"].Bool()
}

// alternatives returns the branches of oneOf or anyOf. Both are treated as anyOf, since the branches of oneOf often
// overlap in real descriptions.
func (s *mergedSchema) alternatives() []gjson.Result {
	for _, keyword := range []string{"oneOf", "anyOf"} {
		if branches := s.keywords[keyword]; branches.IsArray() && branches.Get("0").Exists() {
			return branches.Array()
		}
	}
	return nil
}

// isFile reports whether the value is the content of a file, if it is in a form or is a whole body.
func (s *mergedSchema) isFile() bool {
	return s.keywords["type"].Str == "file" || s.keywords["format"].Str == "binary" ||
		s.keywords["contentMediaType"].Exists() && !s.keywords["contentEncoding"].Exists()
}

// isClosedObject reports whether the schema is an object that has no members beyond its listed properties. A base schema
// with a discriminator is not closed, since it also takes the properties of its subtypes.
func (s *mergedSchema) isClosedObject() bool {
	extra := s.keywords["additionalProperties"]
	return slices.Contains(s.types(), "object") && s.alternatives() == nil &&
		(!extra.Exists() && len(s.properties) > 0 && !s.keywords["discriminator"].Exists() || extra.Type == gjson.False) && !s.keywords["patternProperties"].Exists() && !s.unresolved
}

func distinct(words []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(words, func(word string) bool {
		repeated := seen[word]
		seen[word] = true
		return repeated
	})
}
