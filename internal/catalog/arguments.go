package catalog

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog/schema"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

// A schemaCache holds what is computed from a tool's schema. It is filled on first use, since most tools are never called.
type schemaCache struct {
	parametersOnce sync.Once
	parameters     string
	validator      atomic.Pointer[schema.Validator]
}

func (e *Entry) validator() *schema.Validator {
	if e.cache.validator.Load() == nil {
		e.cache.validator.Store(schema.Compile(e.InputSchema, e.Leniency))
	}
	return e.cache.validator.Load()
}

// anyArguments still refuses what policy could not judge, such as a name that is given twice.
var anyArguments = sync.OnceValue(func() *schema.Validator { return schema.Compile(nil, schema.Leniency{}) })

// SchemaProblem says what is wrong with the tool's schema, if anything.
func (e *Entry) SchemaProblem() string {
	if problem := e.validator().Problem; problem != "" {
		return "its schema does not compile (" + problem + "), so only the server checks that part"
	}
	return ""
}

// Signature shows how to call the tool, as in name(path: string, lines?: integer).
func (e *Entry) Signature() string { return e.SignatureReturning(e.Returns.Short) }

// SignatureReturning is Signature with another sketch of what the tool gives.
func (e *Entry) SignatureReturning(returns string) string {
	e.cache.parametersOnce.Do(func() { e.cache.parameters = schema.Parameters(e.InputSchema) })
	signature := e.Public + "(" + e.cache.parameters + ")"
	if returns != "" {
		signature += " -> " + returns
	}
	return signature
}

// CheckArguments returns the arguments to run the tool with, as [schema.Validator.Validate] does.
// It fails with invalid_arguments or too_large.
func (e *Entry) CheckArguments(arguments jsontext.Value) (jsontext.Value, error) {
	validator := e.validator()
	if e.Source.Info.SkipValidation {
		validator = anyArguments()
	}
	checked, err := validator.Validate(arguments, e.Source.Info.Builtin)
	if invalid, ok := errors.AsType[*schema.ValidationError](err); ok {
		return nil, e.Invalid(invalid.Field, invalid.Cause)
	}
	if errors.Is(err, schema.ErrTooManyValues) {
		return nil, failure.New(failure.TooLarge, "the arguments of %s hold more than %d values, which is too many to check", e.Public, schema.MaxValues).
			WithNext("It did not run. Send the data in several smaller calls.")
	}
	return checked, err
}

// Invalid returns the invalid_arguments failure for a field, or for the arguments as a whole if field is empty.
func (e *Entry) Invalid(field, cause string) error {
	// The cause may quote a huge value. Its end is kept too, because that says what was expected.
	if len(cause) > 2*maxSummary {
		cause = display.Shorten(cause, maxSummary) + strings.ToValidUTF8(cause[len(cause)-maxSummary:], "")
	}
	evidence := map[string]string{"signature": e.Signature()}
	if field = display.Shorten(field, maxSummary); field != "" {
		evidence["field"], cause = field, field+": "+cause
	}
	return failure.New(failure.InvalidArguments, "invalid arguments for %s: %s", e.Public, cause).WithEvidence(evidence).
		WithNext("It did not run. Call it again with arguments that fit the signature.")
}
