package catalog

import (
	"context"
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/shape"
)

// NewTool returns a built-in tool whose schema comes from the struct In. A field is required unless its
// json tag has omitzero; a jsonschema tag describes it, and an enum tag lists its values: enum:"a,b".
// The answer is a *Result, or else a struct or map.
func NewTool[In any](name string, category Category, description string, run func(context.Context, *Call, In) (any, error)) *Tool {
	return &Tool{
		Name: name, Category: category, Description: description, InputSchema: schemaFor(reflect.TypeFor[In]()),
		Run: func(ctx context.Context, call *Call) (*Result, error) {
			in, err := Arguments[In](call)
			if err != nil {
				return nil, err
			}
			answer, err := run(ctx, call, in)
			if err != nil {
				return nil, err
			}
			if result, ok := answer.(*Result); ok {
				return result, nil
			}
			return Answer(answer)
		},
	}
}

// Arguments decodes a call's arguments.
func Arguments[In any](call *Call) (In, error) {
	var in In
	if err := json.Unmarshal(call.Arguments, &in, wholeNumbers()); err != nil {
		return in, failure.New(failure.InvalidArguments, "%v", err)
	}
	return in, nil
}

// wholeNumbers takes 2.0 for an integer, as JSON Schema does.
var wholeNumbers = sync.OnceValue(func() json.Options {
	return json.WithUnmarshalers(json.JoinUnmarshalers(json.UnmarshalFunc(wholeNumber[int]), json.UnmarshalFunc(wholeNumber[int64])))
})

func wholeNumber[Int int | int64](text []byte, into *Int) error {
	var number float64
	if err := json.Unmarshal(text, &number); err != nil || number != math.Trunc(number) || math.Abs(number) > 1<<53 {
		return errors.New("it must be a whole number below 2^53")
	}
	*into = Int(number)
	return nil
}

func schemaFor(in reflect.Type) jsontext.Value {
	anyObject := map[reflect.Type]*jsonschema.Schema{reflect.TypeFor[jsontext.Value](): {Type: "object"}}
	schema, err := jsonschema.ForType(in, &jsonschema.ForOptions{TypeSchemas: anyObject})
	if err != nil {
		panic(err) // a mistake in a Go type, which any test meets
	}
	for _, field := range reflect.VisibleFields(in) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		property := schema.Properties[name]
		if property == nil {
			continue
		}
		// Some clients refuse a list of types, and the gate drops null for optional arguments anyway.
		if types := slices.DeleteFunc(property.Types, func(t string) bool { return t == "null" }); len(types) == 1 {
			property.Type, property.Types = types[0], nil
		}
		for value := range strings.FieldsFuncSeq(field.Tag.Get("enum"), func(r rune) bool { return r == ',' }) {
			property.Enum = append(property.Enum, value)
		}
	}
	encoded, err := schema.MarshalJSON()
	if err != nil {
		panic(err)
	}
	return encoded
}

// WithReturns gives each built-in tool the sketch of its answers, by its name, and returns the tools.
func WithReturns(tools []*Tool, sketches map[string]shape.Sketch) []*Tool {
	for _, tool := range tools {
		tool.Returns = sketches[tool.Name]
	}
	return tools
}
