package schema

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
)

// An Example is a value for one argument.
type Example struct {
	Argument string
	Value    jsontext.Value
}

func accepts(s *jsonschema.Schema, value any) bool {
	resolved, err := s.Resolve(nil)
	return err == nil && resolved.Validate(value) == nil
}

// admit loosens a schema until it accepts a value. It changes only the innermost places that refuse the value.
func admit(s *jsonschema.Schema, value any) {
	if s == nil || accepts(s, value) {
		return
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			admit(s.Items, item)
		}
	case map[string]any:
		s.Required = slices.DeleteFunc(s.Required, func(name string) bool { _, given := value[name]; return !given })
		for name, member := range value {
			if takesNothing(s.AdditionalProperties) {
				permit(s, name)
			}
			admit(cmp.Or(s.Properties[name], s.AdditionalProperties), member)
		}
	}
	if !accepts(s, value) {
		*s = jsonschema.Schema{}
	}
}
