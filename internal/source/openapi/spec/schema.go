package spec

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
)

const (
	maxSchemaBytes = 64 << 10
	maxAnnotation  = 2000
	maxEnumBytes   = 16 << 10
	maxExample     = 80

	// fileMembers describe a file. Its content comes in the arguments: no path is ever opened.
	fileMembers = `"type":["object","string"],"properties":{"filename":{"type":"string"},"text":{"type":"string"},` +
		`"base64":{"type":"string","description":"the content, if it is not text"},"content_type":{"type":"string"}},"additionalProperties":false`
)

// A schemaWriter writes merged schemas as JSON Schema 2020-12 without references, in the forms that clients accept.
type schemaWriter struct {
	resolver
	out []byte
}

// separated adds the comma that the next member or item needs, if any.
func separated(out []byte) []byte {
	if last := out[len(out)-1]; last != '{' && last != '[' {
		return append(out, ',')
	}
	return out
}

func appendKey(out []byte, key string) []byte {
	out, _ = jsontext.AppendQuote(separated(out), key)
	return append(out, ':')
}

func (w *schemaWriter) raw(key, value string) { w.out = append(appendKey(w.out, key), value...) }

func (w *schemaWriter) text(key, value string) {
	if value != "" {
		w.out, _ = jsontext.AppendQuote(appendKey(w.out, key), value)
	}
}

func (w *schemaWriter) list(key string, values []string) {
	if len(values) == 0 {
		return
	}
	w.raw(key, "[")
	for _, value := range values {
		w.out, _ = jsontext.AppendQuote(separated(w.out), value)
	}
	w.out = append(w.out, ']')
}

// write writes a schema down to depth levels, and leaves the deeper ones unconstrained. If files is set, a binary string
// is written as a file argument.
func (w *schemaWriter) write(s *mergedSchema, description string, depth int, files bool) error {
	if len(w.out) > maxSchemaBytes {
		return errTooLarge
	}
	w.out = append(w.out, '{')
	defer func() { w.out = append(w.out, '}') }()
	description = strings.TrimSpace(cmp.Or(description, s.keywords["description"].Str))
	if s.recursiveRef != "" {
		description = strings.TrimSpace(description + " A nested " + path.Base(strings.TrimSuffix(s.recursiveRef, "#")) + ".")
	}
	if files && s.isFile() {
		w.out = append(w.out, fileMembers...)
		w.text("description", display.Shorten(description, maxAnnotation))
		return nil
	}
	types := s.types()
	if len(types) == 1 {
		w.text("type", types[0])
	} else {
		w.list("type", types)
	}
	if depth < 0 {
		return w.children(&mergedSchema{}, types, depth, files)
	}
	w.text("description", display.Shorten(description, maxAnnotation))
	w.constraints(s)
	outer := len(w.ancestors)
	w.ancestors = append(w.ancestors, s.refs...)
	defer func() { w.ancestors = w.ancestors[:outer] }()
	if depth == 0 {
		s = &mergedSchema{}
	}
	return w.children(s, types, depth, files)
}

func (w *schemaWriter) constraints(s *mergedSchema) {
	keywords := s.keywords
	if values := keywords["enum"]; values.IsArray() && len(values.Raw) <= maxEnumBytes {
		w.enum(values.Array(), s.nullable())
	}
	for _, name := range []string{"const", "default"} {
		if value := keywords[name]; value.Exists() && len(value.Raw) <= maxAnnotation {
			w.raw(name, value.Raw)
		}
	}
	for _, name := range []string{"format", "pattern"} {
		if value := keywords[name].Str; len(value) <= maxAnnotation {
			w.text(name, value)
		}
	}
	for _, names := range [][2]string{{"minimum", "exclusiveMinimum"}, {"maximum", "exclusiveMaximum"}} {
		bound, exclusive := keywords[names[0]], keywords[names[1]]
		if exclusive.Type == gjson.True { // a flag, before OpenAPI 3.1
			bound, exclusive = gjson.Result{}, bound
		}
		for i, value := range []gjson.Result{bound, exclusive} {
			if value.Type == gjson.Number {
				w.raw(names[i], value.Raw)
			}
		}
	}
	for _, name := range []string{"minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"} {
		if value := keywords[name]; value.Type == gjson.Number && strings.Trim(value.Raw, "0123456789") == "" && len(value.Raw) < 10 {
			w.raw(name, value.Raw)
		}
	}
	if step := keywords["multipleOf"]; step.Type == gjson.Number && step.Num > 0 {
		w.raw("multipleOf", step.Raw)
	}
	for _, name := range []string{"uniqueItems", "deprecated"} {
		if keywords[name].Type == gjson.True {
			w.raw(name, "true")
		}
	}
	if example := keywords["example"]; example.Type == gjson.String && len(example.Raw) <= maxExample {
		w.raw("examples", "["+example.Raw+"]")
	}
}

func (w *schemaWriter) enum(values []gjson.Result, nullable bool) {
	var allowed []string
	for _, value := range values {
		if value.Type == gjson.Null {
			nullable = true
		} else {
			allowed = append(allowed, value.Raw)
		}
	}
	if allowed != nil && nullable {
		allowed = append(allowed, "null")
	}
	if allowed != nil {
		w.raw("enum", "["+strings.Join(distinct(allowed), ",")+"]")
	}
}

func (w *schemaWriter) child(schema gjson.Result, depth int, files bool) error {
	s, err := w.mergeAll(schema)
	if err != nil {
		return err
	}
	return w.write(s, "", depth, files)
}

func (w *schemaWriter) children(s *mergedSchema, types []string, depth int, files bool) error {
	if slices.Contains(types, "array") {
		w.raw("items", "")
		items := s.keywords["items"]
		if s.keywords["prefixItems"].Exists() { // then it is about the later items only
			items = gjson.Result{}
		}
		if err := w.child(items, depth-1, files); err != nil {
			return err
		}
	}
	complete, err := w.properties(s, depth, files)
	if err != nil {
		return err
	}
	switch extra := s.keywords["additionalProperties"]; {
	case s.keywords["patternProperties"].Exists():
	case extra.Type == gjson.False && complete && !s.unresolved && s.recursiveRef == "" && s.alternatives() == nil:
		w.raw("additionalProperties", "false")
	case extra.IsObject():
		w.raw("additionalProperties", "")
		if err := w.child(extra, depth-1, files); err != nil {
			return err
		}
	}
	branches := s.alternatives()
	if branches == nil {
		return nil
	}
	w.raw("anyOf", "[")
	for _, branch := range branches {
		w.out = separated(w.out)
		if err := w.child(branch, depth-1, files); err != nil {
			return err
		}
	}
	if s.nullable() {
		w.out = append(w.out, `,{"type":"null"}`...)
	}
	w.out = append(w.out, ']')
	return nil
}

// properties writes an object's properties, except the read-only ones, and reports whether it wrote all of them.
func (w *schemaWriter) properties(s *mergedSchema, depth int, files bool) (complete bool, err error) {
	required, complete := slices.Clone(s.required), true
	if len(s.properties) > 0 {
		w.raw("properties", "{")
		for _, p := range s.properties {
			inner, err := w.mergeAll(p.schemas...)
			if err != nil {
				return false, err
			}
			if inner.keywords["readOnly"].Bool() {
				complete = false
				required = slices.DeleteFunc(required, func(name string) bool { return name == p.name })
				continue
			}
			w.raw(p.name, "")
			if err := w.write(inner, "", depth-1, files); err != nil {
				return false, err
			}
		}
		w.out = append(w.out, '}')
	}
	w.list("required", distinct(required))
	return complete, nil
}
