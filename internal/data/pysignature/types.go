package pysignature

import (
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

// Aliases can refer to themselves, or multiply the work. Past these limits a type is taken for any value.
const (
	maxTypeSteps = 100_000 // tokens read
	maxTypeDepth = 12
)

type typeReader struct {
	aliases      map[token][]token
	steps, depth int
}

// schemaOf returns the schema of an annotation. One that it does not know, such as a class, accepts any value.
func (r *typeReader) schemaOf(annotation []token) *jsonschema.Schema {
	defer func() { r.depth-- }()
	r.depth++
	if r.steps -= len(annotation); r.steps < 0 || r.depth > maxTypeDepth || len(annotation) == 0 {
		return &jsonschema.Schema{}
	}
	if choices := split(annotation, "|"); len(choices) > 1 {
		return r.union(choices)
	}
	if inner, ok := inside(annotation, "(", ")"); ok {
		return r.schemaOf(inner)
	}
	if text, ok := textOf(annotation); ok {
		r.steps -= len(text)
		quoted, _ := (&scanner{text: text}).tokensUntil("")
		return r.schemaOf(quoted)
	}
	if alias := r.aliases[annotation[0]]; alias != nil && len(annotation) == 1 {
		return r.schemaOf(alias)
	}
	name, rest, _ := cut(annotation, "[")
	inner, _, _ := cut(rest, "]")
	if len(name) == 0 {
		return &jsonschema.Schema{}
	}
	return r.named(name[len(name)-1], split(inner, ",")) // The last part leaves out a module, as in typing.List.
}

func (r *typeReader) named(name token, arguments [][]token) *jsonschema.Schema {
	// part is nil for an argument of the type that is missing, or that accepts anything.
	part := func(index int) *jsonschema.Schema {
		if index >= len(arguments) {
			return nil
		}
		if schema := r.schemaOf(arguments[index]); !acceptsAll(schema) {
			return schema
		}
		return nil
	}
	switch name {
	case "str":
		return &jsonschema.Schema{Type: "string"}
	case "int":
		return &jsonschema.Schema{Type: "integer"}
	case "float":
		return &jsonschema.Schema{Type: "number"}
	case "bool":
		return &jsonschema.Schema{Type: "boolean"}
	case "None":
		return &jsonschema.Schema{Type: "null"}
	case "list", "List", "Sequence", "Iterable", "Collection", "set", "Set", "frozenset":
		return &jsonschema.Schema{Type: "array", Items: part(0)}
	case "tuple", "Tuple":
		if len(arguments) == 2 && startsWith(arguments[1], ".") {
			return &jsonschema.Schema{Type: "array", Items: part(0)}
		} else if len(arguments) > 0 {
			return &jsonschema.Schema{Type: "array", Items: r.union(arguments), MinItems: new(len(arguments)), MaxItems: new(len(arguments))}
		}
		return &jsonschema.Schema{Type: "array"}
	case "dict", "Dict", "Mapping":
		return &jsonschema.Schema{Type: "object", AdditionalProperties: part(1)}
	case "Optional":
		return r.union(append(arguments, []token{"None"}))
	case "Union":
		return r.union(arguments)
	case "Literal":
		return enumOf(arguments)
	case "Annotated":
		if len(arguments) > 1 {
			schema := r.schemaOf(arguments[0])
			schema.Description, _ = textOf(arguments[1])
			return schema
		}
	}
	return &jsonschema.Schema{}
}

func acceptsAll(schema *jsonschema.Schema) bool {
	return schema.Type == "" && schema.Enum == nil && schema.AnyOf == nil
}

func (r *typeReader) union(choices [][]token) *jsonschema.Schema {
	union := &jsonschema.Schema{}
	for i, choice := range choices {
		if i > 0 && slices.Equal(choice, choices[i-1]) {
			continue
		}
		schema := r.schemaOf(choice)
		if acceptsAll(schema) {
			return &jsonschema.Schema{}
		}
		union.AnyOf = append(union.AnyOf, schema)
	}
	if len(union.AnyOf) == 1 {
		return union.AnyOf[0]
	}
	return union
}

func enumOf(values [][]token) *jsonschema.Schema {
	schema, allText := &jsonschema.Schema{}, len(values) > 0
	for _, tokens := range values {
		var value any
		if json.Unmarshal(literalOf(tokens), &value) != nil {
			return &jsonschema.Schema{}
		}
		_, isText := value.(string)
		schema.Enum, allText = append(schema.Enum, value), allText && isText
	}
	if allText {
		schema.Type = "string"
	}
	return schema
}

// literalOf returns a literal as JSON, or nil for an expression that would have to be run.
func literalOf(tokens []token) jsontext.Value {
	if text, ok := textOf(tokens); ok {
		return wire.Quote(text)
	}
	if inner, ok := inside(tokens, "(", ")"); ok {
		if _, _, isTuple := cut(inner, ","); !isTuple && len(inner) > 0 {
			return literalOf(inner)
		}
		return listOf(inner)
	}
	if inner, ok := inside(tokens, "[", "]"); ok {
		return listOf(inner)
	}
	if inner, ok := inside(tokens, "{", "}"); ok {
		return objectOf(inner)
	}
	var joined strings.Builder
	for _, t := range tokens {
		joined.WriteString(string(t))
	}
	return scalarOf(joined.String())
}

func scalarOf(text string) jsontext.Value {
	const longestNumber = 100
	if word := map[string]string{"True": "true", "False": "false", "None": "null"}[text]; word != "" {
		return jsontext.Value(word)
	} else if len(text) > longestNumber {
		return nil
	}
	if whole, ok := new(big.Int).SetString(text, 0); ok {
		return jsontext.Value(whole.String())
	}
	if number, err := strconv.ParseFloat(text, 64); err == nil && strings.ContainsAny(text, "0123456789") { // inf and nan are names
		return strconv.AppendFloat(nil, number, 'g', -1, 64)
	}
	return nil
}

func listOf(tokens []token) jsontext.Value {
	items := []jsontext.Value{}
	for _, item := range split(tokens, ",") {
		if items = append(items, literalOf(item)); items[len(items)-1] == nil {
			return nil
		}
	}
	list, _ := rawjson.Marshal(items)
	return list
}

func objectOf(tokens []token) jsontext.Value {
	members := map[string]jsontext.Value{}
	for _, member := range split(tokens, ",") {
		key, value, _ := cut(member, ":")
		name, isText := textOf(key)
		if members[name] = literalOf(value); !isText || members[name] == nil {
			return nil
		}
	}
	object, _ := json.Marshal(members, json.Deterministic(true))
	return object
}
