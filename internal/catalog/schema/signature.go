package schema

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/shape"
)

const (
	maxTitle         = 40
	maxSignature     = 480
	maxSignatureEnum = 8
	signatureDepth   = 3
)

// Parameters lists the properties of an input schema, as in "path: string, lines?: integer".
func Parameters(schema []byte) string {
	w := signatureWriter{root: gjson.ParseBytes(schema), steps: 500}
	return display.Shorten(w.members(w.resolve(w.root), signatureDepth), maxSignature)
}

// Returns sketches what an output schema describes, as in {content: string}. It is zero if the schema says next to nothing.
func Returns(root gjson.Result) shape.Sketch {
	schemas := shape.Schemas{Resolve: func(ref string) map[string]gjson.Result { return resolveRef(root, ref).Map() }}
	if described := schemas.Shape(root); !described.IsVague() {
		return described.Sketch()
	}
	return shape.Sketch{}
}

type signatureWriter struct {
	root  gjson.Result
	steps int // left to take, since references can multiply the work
}

func (w *signatureWriter) resolve(schema gjson.Result) gjson.Result {
	if target := resolveRef(w.root, schema.Get("$ref").Str); target.Exists() {
		return target
	}
	return schema
}

// members puts what is required first, so that a cut loses only options.
func (w *signatureWriter) members(schema gjson.Result, depth int) string {
	needed := requiredNames(w.root, schema.Get("required"), schema.Get("properties"))
	var required, optional []string
	schema.Get("properties").ForEach(func(name, property gjson.Result) bool {
		label := name.Str
		// Clients take only ASCII names, so for a name in another script the title is what tells its meaning.
		if title := property.Get("title").Str; utf8.RuneCountInString(title) < len(title) {
			label += " (" + display.Shorten(display.Line(title), maxTitle) + ")"
		}
		if slices.Contains(needed, name.Str) {
			required = append(required, label+": "+w.typeOf(property, depth))
		} else {
			optional = append(optional, label+"?: "+w.typeOf(property, depth))
		}
		return true
	})
	return strings.Join(append(required, optional...), ", ")
}

func (w *signatureWriter) typeOf(schema gjson.Result, depth int) string {
	if w.steps--; w.steps < 0 || depth < 0 {
		return "any"
	}
	schema = w.resolve(schema)
	var choices []string
	if constant := schema.Get("const"); constant.Exists() {
		return constant.Raw
	}
	for i, value := range schema.Get("enum").Array() {
		if i == maxSignatureEnum {
			choices = append(choices, "…")
			break
		}
		choices = append(choices, value.Raw)
	}
	if choices == nil {
		for _, name := range rawjson.StringsOf(schema.Get("type")) {
			choices = append(choices, w.named(name, schema, depth))
		}
	}
	if choices == nil {
		for _, branch := range slices.Concat(schema.Get("anyOf").Array(), schema.Get("oneOf").Array(), schema.Get("allOf").Array()) {
			choices = append(choices, w.typeOf(branch, depth))
		}
	}
	return cmp.Or(strings.Join(slices.Compact(choices), "|"), "any")
}

func (w *signatureWriter) named(name string, schema gjson.Result, depth int) string {
	switch {
	case name == "array":
		item := w.typeOf(schema.Get("items"), depth-1)
		if strings.Contains(item, "|") && !strings.HasPrefix(item, "{") {
			item = "(" + item + ")"
		}
		return item + "[]"
	case name == "object" && depth > 1:
		if members := w.members(schema, depth-1); members != "" {
			return "{" + members + "}"
		}
	}
	return name
}
