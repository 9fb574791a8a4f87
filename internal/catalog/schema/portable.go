package schema

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

const (
	maxPortable     = 16 << 10 // claude.ai drops a larger schema
	maxPropertyName = 64
	portableLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
	// portableSteps bounds the work on references that multiply.
	portableSteps = 5000
)

// Portable returns a schema that every client and model API is known to accept, or why there is none.
// Beyond Listable it has no $ref, and no anyOf, oneOf or allOf at its root. It may allow more than
// the tool's own, which is the one that calls are checked against.
func Portable(input jsontext.Value) (jsontext.Value, error) {
	w := portableWriter{root: gjson.ParseBytes(Listable(input)), open: []string{"#"}}
	schema := flattenRoot(gjson.Parse(w.write(w.root)))
	if w.err == nil && (len(schema) > maxPortable || w.steps > portableSteps || w.inlined > 4*maxPortable) {
		w.err = fmt.Errorf("its schema is larger than the %d KiB that some clients take", maxPortable>>10)
	}
	return schema, w.err
}

type portableWriter struct {
	root           gjson.Result
	open           []string // the references that are being written
	steps, inlined int
	err            error
}

func (w *portableWriter) write(schema gjson.Result) string {
	if w.steps++; !schema.IsObject() || w.steps > portableSteps {
		return "{}"
	}
	written := jsontext.Value(w.target(schema.Get("$ref").Str))
	for key, value := range schema.ForEach {
		if !fitsKeyword(key.Str, value) {
			continue
		}
		text := value.Raw
		switch key.Str {
		case "$ref", "$dynamicRef", "$recursiveRef", "$defs", "definitions", "$schema", "$id", "id", "$anchor", "x-mcp-header",
			// These have schemas inside that are of little use to a model, and may not be loosened.
			"not", "if", "then", "else", "dependencies", "dependentSchemas", "contains", "propertyNames",
			"additionalItems", "unevaluatedItems", "unevaluatedProperties", "contentSchema":
			continue
		case "properties", "patternProperties":
			var named []string
			for name, child := range value.ForEach {
				if key.Str == "properties" && !isPortableName(name.Str) {
					w.err = errors.New("some clients refuse the name of its parameter " + display.Shorten(name.Raw, 100))
				}
				named = append(named, name.Raw+":"+w.write(child))
			}
			text = "{" + strings.Join(named, ",") + "}"
		case "items":
			text = w.write(value)
		case "additionalProperties":
			if !value.IsBool() {
				text = w.write(value)
			}
		case "anyOf", "oneOf", "allOf", "prefixItems":
			var children []string
			for _, child := range value.Array() {
				children = append(children, w.write(child))
			}
			text = "[" + strings.Join(children, ",") + "]"
		}
		if written = rawjson.SetMember(written, key.Str, jsontext.Value(text)); len(written) > maxPortable {
			w.steps = portableSteps + 1
			break
		}
	}
	return string(written)
}

// target writes what a reference points to. One that is recursive, foreign or dangling allows anything.
func (w *portableWriter) target(reference string) string {
	if reference == "" || slices.Contains(w.open, reference) || w.inlined > 4*maxPortable {
		return "{}"
	}
	w.open = append(w.open, reference)
	defer func() { w.open = w.open[:len(w.open)-1] }()
	written := w.write(resolveRef(w.root, reference))
	w.inlined += len(written)
	return written
}

// fitsKeyword is false for a value that the 2020-12 metaschema refuses, as a model API then does the whole request.
func fitsKeyword(keyword string, value gjson.Result) bool {
	switch keyword {
	case "type":
		names := rawjson.StringsOf(value)
		return len(names) > 0 && isSetOfStrings(value) && !slices.ContainsFunc(names, IsUnknownType)
	case "required":
		return value.IsArray() && isSetOfStrings(value)
	case "title", "description", "format", "pattern":
		return value.Type == gjson.String
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum":
		return value.Type == gjson.Number
	case "multipleOf":
		return value.Type == gjson.Number && value.Num > 0
	case "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties":
		return value.Type == gjson.Number && value.Num >= 0 && value.Num == math.Trunc(value.Num)
	case "uniqueItems", "deprecated", "readOnly", "writeOnly":
		return value.IsBool()
	case "enum", "examples", "anyOf", "oneOf", "allOf", "prefixItems":
		return value.IsArray() && value.Get("0").Exists()
	}
	return true
}

func isSetOfStrings(value gjson.Result) bool {
	return len(slices.Compact(slices.Sorted(slices.Values(rawjson.StringsOf(value))))) == len(value.Array())
}

func isPortableName(name string) bool {
	return name != "" && len(name) <= maxPropertyName && strings.Trim(name, portableLetters) == ""
}

// flattenRoot gives the root the properties of its branches, and what allOf requires.
func flattenRoot(root gjson.Result) jsontext.Value {
	properties, required := jsontext.Value("{}"), []string{}
	var gather func(schema gjson.Result, binding bool)
	gather = func(schema gjson.Result, binding bool) {
		for name, property := range schema.Get("properties").ForEach {
			text, earlier := property.Raw, gjson.GetBytes(properties, gjson.Escape(name.Str))
			switch {
			case !earlier.Exists():
			case binding || earlier.Raw == text || root.Get("properties").Get(gjson.Escape(name.Str)).Exists():
				continue
			default: // as the tag of a union has another value in each branch
				text = `{"anyOf":[` + earlier.Raw + "," + text + "]}"
			}
			properties = rawjson.SetMember(properties, name.Str, jsontext.Value(text))
		}
		for _, name := range rawjson.StringsOf(schema.Get("required")) {
			if quoted := string(wire.Quote(name)); binding && !slices.Contains(required, quoted) {
				required = append(required, quoted)
			}
		}
		for _, keyword := range branching {
			for _, branch := range schema.Get(keyword).Array() {
				gather(branch, binding && keyword == "allOf")
			}
		}
	}
	gather(root, true)
	flat := rawjson.DropMembers(jsontext.Value(root.Raw), func(name string) bool { return slices.Contains(branching[:], name) })
	flat = rawjson.SetMember(rawjson.SetMember(flat, "type", jsontext.Value(`"object"`)), "properties", properties)
	if len(required) > 0 {
		flat = rawjson.SetMember(flat, "required", jsontext.Value("["+strings.Join(required, ",")+"]"))
	}
	return flat
}

var branching = [...]string{"allOf", "anyOf", "oneOf"}
