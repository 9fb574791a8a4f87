package schema

import (
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
)

// A Leniency names the arguments of a tool that take more than its schema says. It is not part of the schema,
// so it neither lengthens what agents read nor changes the definition that the owner has approved.
type Leniency struct {
	// Nullable arguments take null at any depth, and keep it.
	Nullable []string
	// Textual arguments are sent as text, in which 5 and "5" are the same, and so are a value and a list of that one value.
	Textual []string
	// Unlisted arguments take any value, although the schema does not name them.
	Unlisted []string
	// Examples are values that the tool is known to take. A rule that one of them breaks is not checked.
	Examples []Example
}

func (l Leniency) apply(root *jsonschema.Schema) {
	for _, name := range l.Nullable {
		allowNull(root.Properties[name])
	}
	for _, name := range l.Unlisted {
		permit(root, name)
	}
	for _, example := range l.Examples {
		var value any
		if s := root.Properties[example.Argument]; s != nil && json.Unmarshal(example.Value, &value) == nil {
			if slices.Contains(l.Textual, example.Argument) {
				value = retyped(value, s)
			}
			admit(s, value)
		}
	}
}

// permit lets an object have a member of any value, unless the schema already describes that member.
func permit(object *jsonschema.Schema, name string) {
	if object.Properties == nil {
		object.Properties = map[string]*jsonschema.Schema{}
	}
	if object.Properties[name] == nil {
		object.Properties[name] = new(jsonschema.Schema)
	}
}

func allowNull(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if s.Types != nil && !slices.Contains(s.Types, "null") {
		s.Types = append(s.Types, "null")
	}
	if s.Const != nil {
		s.Enum, s.Const = []any{*s.Const}, nil
	}
	if s.Enum != nil {
		s.Enum = append(s.Enum, nil)
	}
	for _, inner := range slices.Concat(s.AnyOf, slices.Collect(maps.Values(s.Properties)), []*jsonschema.Schema{s.Items, s.AdditionalProperties}) {
		allowNull(inner)
	}
}

// retyped returns a value of the schema's type that is the same when both are sent as text, or else the value itself.
func retyped(value any, s *jsonschema.Schema) any {
	if s == nil || value == nil {
		return value
	}
	if s.Types == nil {
		// A branch that takes the value as it is goes before one that it could be converted for.
		if i := slices.IndexFunc(s.AnyOf, func(branch *jsonschema.Schema) bool { return hasType(value, branch) }); i >= 0 {
			if slices.ContainsFunc(s.AnyOf[i+1:], func(branch *jsonschema.Schema) bool { return hasType(value, branch) }) {
				return value
			}
			return retyped(value, s.AnyOf[i])
		}
		for _, branch := range s.AnyOf {
			if converted := retyped(value, branch); hasType(converted, branch) {
				return converted
			}
		}
		return value
	}
	if !hasType(value, s) {
		value = converted(value, s)
	}
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			value[i] = retyped(item, s.Items)
		}
	case map[string]any:
		for name, member := range value {
			if declared, ok := s.Properties[name]; ok {
				value[name] = retyped(member, declared)
			} else {
				value[name] = retyped(member, s.AdditionalProperties)
			}
		}
	}
	return value
}

// converted tries the other readings of a string, a number or a boolean, and returns the first that has the schema's type.
func converted(value any, s *jsonschema.Schema) any {
	var other any
	switch value := value.(type) {
	case string:
		if json.Unmarshal([]byte(value), &other) != nil {
			if number, err := strconv.ParseUint(value, 10, 64); err == nil { // such as 007
				other = float64(number)
			}
		}
	case float64:
		other = strconv.FormatFloat(value, 'f', -1, 64)
	case bool:
		other = strconv.FormatBool(value)
	default:
		return value
	}
	switch {
	case other != nil && hasType(other, s):
		return other
	case slices.Contains(s.Types, "array"):
		return []any{value}
	}
	return value
}

func hasType(value any, s *jsonschema.Schema) bool {
	var names []string
	switch value.(type) {
	case string:
		names = []string{"string"}
	case float64:
		names = []string{"number", "integer"}
	case bool:
		names = []string{"boolean"}
	case []any:
		names = []string{"array"}
	case map[string]any:
		names = []string{"object"}
	}
	return s.Types == nil || slices.ContainsFunc(names, func(name string) bool { return slices.Contains(s.Types, name) })
}

// requiredNames returns the members that an object must have. One that has a default is not among them, even if the
// schema lists it: generators such as zod's list it because the server fills the default in.
func requiredNames(root, required, properties gjson.Result) []string {
	if !required.IsArray() {
		return nil
	}
	declared := properties.Map()
	return slices.DeleteFunc(withoutRepeats(rawjson.StringsOf(required)), func(name string) bool {
		return declared[name].Get("default").Exists() || resolveRef(root, declared[name].Get("$ref").Str).Get("default").Exists()
	})
}

func takesNothing(s *jsonschema.Schema) bool {
	return s != nil && s.Not != nil && reflect.ValueOf(*s.Not).IsZero()
}

// settleContradictions accepts an object with or without a member that the schema both requires and forbids.
// No value could fit such a schema, so the server cannot be going by it.
func (c *compiler) settleContradictions(object *jsonschema.Schema) {
	object.Required = slices.DeleteFunc(object.Required, func(name string) bool {
		declared, isDeclared := object.Properties[name]
		if !takesNothing(declared) && (isDeclared || !takesNothing(object.AdditionalProperties) || len(object.PatternProperties) > 0) {
			return false
		}
		c.loosened++
		delete(object.Properties, name)
		permit(object, name)
		return true
	})

	// Where an object is made of several parts, a closed part would forbid the members of the others.
	parts := []*jsonschema.Schema{object}
	for i := 0; i < len(parts); i++ {
		parts = append(parts, parts[i].AllOf...)
	}
	if len(parts) == 1 || len(parts) > maxParts {
		return
	}
	for _, closed := range parts {
		if !takesNothing(closed.AdditionalProperties) {
			continue
		}
		for _, other := range parts {
			for name := range other.Properties {
				permit(closed, name)
			}
		}
	}
}

// maxParts limits the work on an allOf, which grows with the square of its parts.
const maxParts = 16
