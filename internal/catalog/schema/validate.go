// Package schema works with the JSON Schema of a tool: it validates arguments, writes short signatures,
// and rewrites a schema into the forms that MCP clients accept.
package schema

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

// MaxValues is how many values the arguments of one call may hold. Validation decodes them,
// which takes up to fifty times the size of their text.
const MaxValues = 1_000_000

const unexpectedProperty = `unexpected additional properties ["`

// ErrTooManyValues means that arguments hold more than MaxValues values.
var ErrTooManyValues = errors.New("the arguments hold too many values")

// A ValidationError says why arguments do not fit a schema.
type ValidationError struct {
	Field string // a dotted path, or empty for the arguments as a whole
	Cause string
}

var plainWords = strings.NewReplacer("required: missing properties:", "missing", "type: ", "", "want one of", "but must be")

// inPlainWords rewords the library's cause. Of several unknown names, the first is the error's Field.
func inPlainWords(cause string) string {
	names, isUnknown := strings.CutPrefix(cause, unexpectedProperty)
	if !isUnknown {
		return plainWords.Replace(cause)
	}
	if _, others, ok := strings.Cut(names, `" `); ok {
		return "there is no argument of this name, nor " + strings.TrimSuffix(others, "]")
	}
	return "there is no argument of this name"
}

func (e *ValidationError) Error() string { return e.Cause }

// A Validator checks arguments against one schema.
type Validator struct {
	// Problem says what is wrong with the schema, if anything. The part that is wrong is not checked.
	Problem string

	schema  *jsonschema.Resolved
	textual []string
}

// Compile returns a validator for any schema, even a broken one.
func Compile(schema jsontext.Value, leniency Leniency) *Validator {
	c := compiler{root: gjson.ParseBytes(schema)}
	compiled := c.compile(c.root)
	leniency.apply(compiled)
	resolved, err := compiled.Resolve(nil)
	if err != nil {
		c.mistake("%v", err)
		resolved, _ = new(jsonschema.Schema).Resolve(nil)
	}
	return &Validator{c.problem, resolved, leniency.Textual}
}

// Validate returns the arguments to run a tool with. They are the given bytes, except that mistakes which
// models often make are repaired: missing arguments become an empty object, null is dropped for an option
// that does not take it and, if parseStrings is set, a list or object that was sent as a string is parsed.
func (v *Validator) Validate(arguments jsontext.Value, parseStrings bool) (jsontext.Value, error) {
	switch arguments.Kind() {
	case jsontext.KindInvalid, jsontext.KindNull:
		arguments = jsontext.Value("{}")
	case jsontext.KindBeginObject:
	default:
		return nil, &ValidationError{Cause: "the arguments must be a JSON object"}
	}
	// The doors limit depth too, but they see neither a script's arguments nor those inside a string.
	if err := wire.CheckDepth(arguments); err != nil {
		return nil, err
	}
	if hasTooManyValues(arguments) {
		return nil, ErrTooManyValues
	}
	// Decoding refuses a name that is given twice, since the owner might see one value and the server use the other.
	var values map[string]any
	if err := json.Unmarshal(arguments, &values, jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, &ValidationError{Cause: strings.TrimPrefix(err.Error(), "jsontext: ")}
	}
	for _, name := range v.textual {
		if value, given := values[name]; given {
			values[name] = retyped(value, v.schema.Schema().Properties[name])
		}
	}
	dropped := map[string]bool{}
	for err := v.schema.Validate(values); err != nil; err = v.schema.Validate(values) {
		path, cause := explain(err)
		field := strings.Join(path, ".")
		value, given := values[field]
		given = given && len(path) == 1
		switch {
		case given && value == nil && !strings.HasPrefix(cause, unexpectedProperty) && !slices.Contains(v.schema.Schema().Required, field):
			delete(values, field)
			dropped[field] = true
		case given && parseStrings && holdsJSON(value) && strings.HasPrefix(cause, "type:"):
			return v.Validate(rawjson.SetMember(arguments, field, jsontext.Value(value.(string))), true)
		default:
			return nil, &ValidationError{field, inPlainWords(cause)}
		}
	}
	if len(dropped) > 0 {
		arguments = rawjson.DropMembers(arguments, func(name string) bool { return dropped[name] })
	}
	return arguments, nil
}

// hasTooManyValues counts each object, list, text, number, boolean and null, without decoding any.
func hasTooManyValues(arguments jsontext.Value) bool {
	if len(arguments) <= MaxValues {
		return false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(arguments), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	for values := 0; values <= MaxValues; {
		within, read := decoder.StackIndex(decoder.StackDepth())
		isName := within == jsontext.KindBeginObject && read%2 == 0
		token, err := decoder.ReadToken()
		if err != nil { // the end, or a mistake that decoding will name
			return false
		}
		if !isName && token.Kind() != jsontext.KindEndArray {
			values++
		}
	}
	return true
}

func holdsJSON(value any) bool {
	text, _ := value.(string)
	inner := jsontext.Value(text)
	return (inner.Kind() == jsontext.KindBeginObject || inner.Kind() == jsontext.KindBeginArray) && inner.IsValid()
}

// explain finds the field and the cause in the library's error, which is a chain of "validating POINTER: ".
func explain(err error) (path []string, cause string) {
	var pointer string
	for inner := errors.Unwrap(err); inner != nil; err, inner = inner, errors.Unwrap(inner) {
		pointer = strings.TrimSuffix(strings.TrimSuffix(err.Error(), inner.Error()), ": ")
	}
	steps := strings.Split(pointer, "/")
	for i := 1; i+1 < len(steps); i++ {
		if steps[i] == "properties" {
			i++
			path = append(path, rawjson.UnescapePointer(steps[i]))
		}
	}
	cause = err.Error()
	for _, prefix := range []string{`required: missing properties: ["`, unexpectedProperty} {
		if names, ok := strings.CutPrefix(cause, prefix); ok {
			name, _, _ := strings.Cut(names, `"`)
			path = append(path, name)
		}
	}
	return path, cause
}
