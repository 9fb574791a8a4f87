// Package pysignature reads the signature and the docstring of a Python script's function main, as a tool's
// schema and description. It works on the text alone, so it needs no Python and runs none of the script.
// It does not check the script's syntax beyond its strings and brackets.
//
// Start at [Parse].
package pysignature

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
)

// MaxBytes is the size of the longest script.
const MaxBytes = 256 << 10

// A Signature describes main.
type Signature struct {
	// Description is its docstring, or else the script's, without the parts that describe arguments.
	Description string
	Schema      jsontext.Value
}

// An Error says why a script cannot be a tool. Line is 0 if no line is at fault.
type Error struct {
	Line  int
	Cause string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Cause
	}
	return fmt.Sprintf("line %d: %s", e.Line, e.Cause)
}

// Normalize returns a script as Python reads it: without a byte order mark, and with "\n" at the end of each line.
func Normalize(code string) string {
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(code, "\uFEFF"))
}

// Parse returns the signature of a script's main, or an *Error.
func Parse(code string) (Signature, error) {
	if len(code) > MaxBytes {
		return Signature{}, &Error{Cause: fmt.Sprintf("it has %d bytes, and a saved script may have %d", len(code), MaxBytes)}
	}
	all, err := statements(Normalize(code))
	if err != nil {
		return Signature{}, err
	}
	main, aliases, err := findMain(all)
	if err != nil {
		return Signature{}, err
	}
	_, header, _ := cut(all[main].tokens, "(")
	parameters, rest, _ := cut(header, ")")
	_, body, _ := cut(rest, ":")
	if len(body) == 0 && main+1 < len(all) {
		body = all[main+1].tokens
	}
	description, about := readDocstring(cmp.Or(docstringIn(body), docstringIn(all[0].tokens)))
	schema, err := schemaOf(parameters, about, aliases)
	if err != nil {
		return Signature{}, &Error{all[main].line, err.Error()}
	}
	return Signature{description, schema}, nil
}

func docstringIn(body []token) string {
	first, _, _ := cut(body, ";")
	text, _ := textOf(first)
	return text
}

// findMain returns the index of the last definition of main at the top level, and the assignments there, which may be of types.
// It refuses a script that would run main by itself, because that would come before the run with the caller's arguments.
func findMain(all []statement) (main int, aliases map[token][]token, err error) {
	main, aliases = -1, map[token][]token{}
	for i := 0; i < len(all); i++ {
		s := all[i]
		tokens, isTop := withoutFirst(s.tokens, "async"), s.indent == all[0].indent
		if isTop && startsWith(tokens, "def", "main") {
			main = i
		}
		if startsWith(tokens, "def") || startsWith(tokens, "class") || startsWith(tokens, "if", "__name__", "=", "=") {
			for i+1 < len(all) && all[i+1].indent > s.indent {
				i++
			}
			continue
		}
		for at, t := range tokens {
			if err == nil && (t == "return" || startsWith(tokens[at:], "main", "(") && (at == 0 || tokens[at-1] != ".")) {
				err = &Error{s.line, `a saved script must not call main or return at its top level, since the hub calls main; ` +
					`remove that line, or put it under if __name__ == "__main__":`}
			}
		}
		if target, value, isAssigned := cut(withoutFirst(tokens, "type"), "="); isTop && isAssigned && len(target) > 0 {
			aliases[target[0]] = value
		}
	}
	if main < 0 {
		return 0, nil, &Error{Cause: "it defines no `async def main(...)` at its top level"}
	}
	return main, aliases, err
}

func startsWith(tokens []token, start ...token) bool {
	return len(tokens) >= len(start) && slices.Equal(tokens[:len(start)], start)
}

func withoutFirst(tokens []token, first token) []token {
	if startsWith(tokens, first) {
		return tokens[1:]
	}
	return tokens
}

func schemaOf(parameters []token, about map[string]string, aliases map[token][]token) (jsontext.Value, error) {
	schema := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}, AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}}}
	types := &typeReader{aliases: aliases, steps: maxTypeSteps}
	inLambda := false // The commas between the parameters of a lambda that is a default are not main's.
	for _, parameter := range split(parameters, ",") {
		declared, value, hasDefault := cut(parameter, "=")
		name, annotation, hasColon := cut(declared, ":")
		switch {
		case inLambda:
			inLambda = !hasColon
			continue
		case startsWith(name, "/"):
			return nil, fmt.Errorf("a tool's arguments are given by name, so main cannot have a %q among its parameters", "/")
		case startsWith(name, "*", "*"):
			schema.AdditionalProperties = nil
			continue
		case startsWith(name, "*"):
			continue
		case len(name) != 1 || name[0].isString() || !isWordByte(name[0][0]) || schema.Properties[string(name[0])] != nil:
			return nil, fmt.Errorf("parameter %d of main is not valid Python", len(schema.Properties)+1)
		}
		_, _, hasBody := cut(value, ":")
		inLambda = startsWith(value, "lambda") && !hasBody

		key, property := string(name[0]), types.schemaOf(annotation)
		property.Description = cmp.Or(about[key], property.Description)
		if !hasDefault {
			schema.Required = append(schema.Required, key)
		} else if literal := literalOf(value); string(literal) != "null" {
			property.Default = []byte(literal)
		}
		schema.Properties[key], schema.PropertyOrder = property, append(schema.PropertyOrder, key)
	}
	return schema.MarshalJSON()
}
