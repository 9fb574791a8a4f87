package catalog

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

// MaxValues is how many values the arguments of one call may hold. To check them they are decoded,
// which takes fifty times the size of many small ones.
const MaxValues = 1_000_000

const unexpectedProperty = `unexpected additional properties ["`

// A checker holds what is derived from a tool's schema, on first use, since most tools are never called.
type checker struct {
	signatureOnce sync.Once
	parameters    string

	schemaOnce sync.Once
	schema     *jsonschema.Resolved
	problem    atomic.Pointer[string]
}

func (e *Entry) compiled() *jsonschema.Resolved {
	c := e.checker
	c.schemaOnce.Do(func() {
		compiler := schemaCompiler{root: gjson.ParseBytes(e.InputSchema)}
		var err error
		if c.schema, err = compiler.compile(compiler.root).Resolve(nil); err != nil {
			compiler.mistake("%v", err)
			c.schema, _ = new(jsonschema.Schema).Resolve(nil)
		}
		if compiler.problem != "" {
			c.problem.Store(new("its schema does not compile (" + compiler.problem + "), so only the server checks that part"))
		}
	})
	return c.schema
}

func (c *checker) knownProblem() string {
	if problem := c.problem.Load(); problem != nil {
		return *problem
	}
	return ""
}

// SchemaProblem says what is wrong with the tool's schema, if anything.
func (e *Entry) SchemaProblem() string {
	e.compiled()
	return e.checker.knownProblem()
}

// CheckArguments returns the arguments to run the tool with, or invalid_arguments or too_large. They are the given
// bytes unless a slip that models make had to be mended: no object at all, null for an option that
// does not take it or, for a built-in tool, a list or object sent as a string.
func (e *Entry) CheckArguments(arguments jsontext.Value) (jsontext.Value, error) {
	switch arguments.Kind() {
	case jsontext.KindInvalid, jsontext.KindNull:
		arguments = jsontext.Value("{}")
	case jsontext.KindBeginObject:
	default:
		return nil, e.Invalid("", "the arguments must be a JSON object")
	}
	// A door's limit reaches neither a script's arguments nor those that were sent as a string.
	if err := wire.CheckDepth(arguments); err != nil {
		return nil, err
	}
	if hasTooManyValues(arguments) {
		return nil, failure.New(failure.TooLarge, "the arguments of %s hold more than %d values, which is too many to check", e.Public, MaxValues).
			WithNext("It did not run. Send the data in several smaller calls.")
	}
	// Decoding refuses a name given twice, of which the owner and the server might each see another.
	var values map[string]any
	if err := json.Unmarshal(arguments, &values, jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, e.Invalid("", strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	schema := e.compiled()
	for dropped := map[string]bool(nil); ; {
		err := schema.Validate(values)
		if err == nil && dropped != nil {
			arguments = rawjson.DropMembers(arguments, func(name string) bool { return dropped[name] })
		}
		if err == nil {
			return arguments, nil
		}
		path, cause := explain(err)
		if len(path) != 1 {
			return nil, e.Invalid(strings.Join(path, "."), cause)
		}
		field := path[0]
		switch value, given := values[field]; {
		case given && value == nil && !strings.HasPrefix(cause, unexpectedProperty) && !slices.Contains(schema.Schema().Required, field):
			if delete(values, field); dropped == nil {
				dropped = map[string]bool{}
			}
			dropped[field] = true
		case e.Source.Listed.Builtin && holdsJSON(value) && strings.HasPrefix(cause, "type:"):
			return e.CheckArguments(rawjson.SetMember(arguments, field, jsontext.Value(value.(string))))
		default:
			return nil, e.Invalid(field, cause)
		}
	}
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

// explain takes the validator's chain of "validating POINTER: " apart.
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

// Invalid returns the invalid_arguments failure for a field, or for the arguments as a whole if field is empty.
func (e *Entry) Invalid(field, cause string) error {
	// The cause may quote a huge value, and then says what was wanted at its end.
	if len(cause) > 2*maxSummary {
		cause = display.Shorten(cause, maxSummary) + strings.ToValidUTF8(cause[len(cause)-maxSummary:], "")
	}
	cause = plainWords().Replace(cause)
	evidence := map[string]string{"signature": e.Signature()}
	if field = display.Shorten(field, maxSummary); field != "" {
		evidence["field"], cause = field, field+": "+cause
	}
	return failure.New(failure.InvalidArguments, "invalid arguments for %s: %s", e.Public, cause).WithEvidence(evidence).
		WithNext("It did not run. Call it again with arguments that fit the signature.")
}

var plainWords = sync.OnceValue(func() *strings.Replacer {
	return strings.NewReplacer("required: missing properties:", "missing", "unexpected additional properties", "there is no argument", "type: ", "", "want one of", "but must be")
})
