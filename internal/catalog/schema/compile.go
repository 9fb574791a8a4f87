package schema

import (
	"fmt"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
)

// maxSchemaNodes bounds what references can multiply a schema into. What a schema spells out itself is all checked.
const maxSchemaNodes = 5000

// resolveRef follows a reference within the schema. No other kind is ever fetched.
func resolveRef(root gjson.Result, ref string) gjson.Result {
	pointer, err := url.PathUnescape(ref)
	if err != nil || pointer != "#" && !strings.HasPrefix(pointer, "#/") {
		return gjson.Result{}
	}
	for _, step := range strings.Split(pointer, "/")[1:] {
		root = root.Get(gjson.Escape(rawjson.UnescapePointer(step)))
	}
	return root
}

// IsIntOrString reports whether a schema has one of the marks by which Kubernetes lets a string also be an integer.
func IsIntOrString(keywords map[string]gjson.Result) bool {
	return keywords["format"].Str == "int-or-string" || keywords["x-kubernetes-int-or-string"].Bool()
}

// IsUnknownType reports whether a name is not one of the types of JSON Schema.
func IsUnknownType(name string) bool {
	return !slices.Contains([]string{"object", "array", "string", "number", "integer", "boolean", "null"}, name)
}

// withoutRepeats drops repeated names, each of which would be checked again for every value.
func withoutRepeats(names []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(names, func(name string) bool {
		repeated := seen[name]
		seen[name] = true
		return repeated
	})
}

// A compiler turns a schema of any draft, as servers really write them, into a finite tree that
// the validator accepts. What cannot be checked here (recursion, look-ahead in a pattern, a mistake) is
// left to the server, so valid arguments are never refused and checking takes linear time.
type compiler struct {
	root     gjson.Result
	refs     []string // being expanded
	nodes    int      // reached through references
	loosened int      // how many constraints were dropped
	problem  string   // the first mistake in the schema
}

func (c *compiler) mistake(format string, args ...any) {
	c.loosened++
	if c.problem == "" {
		c.problem = fmt.Sprintf(format, args...)
	}
}

func (c *compiler) compile(node gjson.Result) *jsonschema.Schema {
	schema := new(jsonschema.Schema)
	referenced := len(c.refs) > 0
	if referenced {
		c.nodes++
	}
	switch {
	case node.Type == gjson.False:
		schema.Not = new(jsonschema.Schema)
	case referenced && c.nodes > maxSchemaNodes:
		c.loosened++
	case node.IsObject():
		keywords := node.Map()
		c.compileValues(schema, keywords)
		c.compileChildren(schema, keywords)
		c.compileLogic(schema, keywords)
		c.settleContradictions(schema)
	case node.Exists() && node.Type != gjson.True:
		c.mistake("%s is not a schema", display.Shorten(node.Raw, 40))
	}
	return schema
}

func (c *compiler) optional(node gjson.Result) *jsonschema.Schema {
	if !node.Exists() {
		return nil
	}
	return c.compile(node)
}

func (c *compiler) each(nodes gjson.Result) (schemas []*jsonschema.Schema) {
	for _, node := range nodes.Array() {
		schemas = append(schemas, c.compile(node))
	}
	return schemas
}

func (c *compiler) compileValues(schema *jsonschema.Schema, keywords map[string]gjson.Result) {
	schema.Types = withoutRepeats(rawjson.StringsOf(keywords["type"]))
	for _, name := range schema.Types {
		if IsUnknownType(name) {
			c.mistake("%q is not a type", display.Shorten(name, 40))
			schema.Types = nil
		}
	}
	schema.Enum, _ = keywords["enum"].Value().([]any)
	if keywords["nullable"].Bool() && schema.Types != nil {
		schema.Types = append(schema.Types, "null")
	}
	if keywords["nullable"].Bool() && schema.Enum != nil {
		schema.Enum = append(schema.Enum, nil)
	}
	if IsIntOrString(keywords) && schema.Types != nil {
		schema.Types = withoutRepeats(append(schema.Types, "string", "integer"))
	}
	if constant := keywords["const"]; constant.Exists() {
		schema.Const = new(constant.Value())
	}
	for name, bound := range map[string]**float64{
		"minimum": &schema.Minimum, "maximum": &schema.Maximum,
		"exclusiveMinimum": &schema.ExclusiveMinimum, "exclusiveMaximum": &schema.ExclusiveMaximum,
	} {
		if value := keywords[name]; value.Type == gjson.Number && !math.IsInf(value.Num, 0) {
			*bound = &value.Num
		}
	}
	// In draft 4 these two are flags on minimum and maximum.
	if keywords["exclusiveMinimum"].Type == gjson.True {
		schema.ExclusiveMinimum = schema.Minimum
	}
	if keywords["exclusiveMaximum"].Type == gjson.True {
		schema.ExclusiveMaximum = schema.Maximum
	}
	for name, bound := range map[string]**int{
		"minLength": &schema.MinLength, "maxLength": &schema.MaxLength, "minItems": &schema.MinItems, "maxItems": &schema.MaxItems,
		"minProperties": &schema.MinProperties, "maxProperties": &schema.MaxProperties,
	} {
		if value := keywords[name]; value.Type == gjson.Number {
			*bound = new(int(min(value.Num, math.MaxInt32)))
		}
	}
	schema.UniqueItems = keywords["uniqueItems"].Bool()
	// A fraction is left out: in floating point 19.99 is no multiple of 0.01.
	if step := keywords["multipleOf"].Num; step >= 1 && step == math.Trunc(step) {
		schema.MultipleOf = &step
	} else if step != 0 {
		c.loosened++
	}
	if pattern := keywords["pattern"].Str; c.usable(pattern) {
		schema.Pattern = pattern
	}
	for _, name := range []string{"contains", "dependencies", "dependentRequired", "dependentSchemas", "unevaluatedItems", "unevaluatedProperties", "$dynamicRef"} {
		if keywords[name].Exists() {
			c.loosened++
		}
	}
}

func (c *compiler) usable(pattern string) bool {
	_, err := regexp.Compile(pattern)
	if err != nil {
		c.loosened++
	}
	return err == nil
}

func (c *compiler) compileChildren(schema *jsonschema.Schema, keywords map[string]gjson.Result) {
	schema.Required = requiredNames(c.root, keywords["required"], keywords["properties"])
	if len(schema.Required) < len(keywords["required"].Array()) {
		c.loosened++
	}
	if properties := keywords["properties"]; properties.IsObject() {
		schema.Properties = map[string]*jsonschema.Schema{}
		for name, property := range properties.ForEach {
			schema.Properties[name.Str] = c.compile(property)
		}
	}
	schema.PropertyNames = c.optional(keywords["propertyNames"])
	schema.AdditionalProperties = c.optional(keywords["additionalProperties"])
	for pattern, property := range keywords["patternProperties"].Map() {
		if !c.usable(pattern) {
			schema.AdditionalProperties = nil
			continue
		}
		if schema.PatternProperties == nil {
			schema.PatternProperties = map[string]*jsonschema.Schema{}
		}
		schema.PatternProperties[pattern] = c.compile(property)
	}
	if items := keywords["items"]; items.IsArray() { // a tuple, before 2020
		schema.PrefixItems, schema.Items = c.each(items), c.optional(keywords["additionalItems"])
	} else {
		schema.PrefixItems, schema.Items = c.each(keywords["prefixItems"]), c.optional(items)
	}
}

// compileLogic checks oneOf as anyOf, since real schemas have branches that overlap, which their servers tell apart by a
// discriminator. It drops not and if when a part of them cannot be checked, since they could then refuse valid
// arguments.
func (c *compiler) compileLogic(schema *jsonschema.Schema, keywords map[string]gjson.Result) {
	schema.AllOf, schema.AnyOf = c.each(keywords["allOf"]), c.each(keywords["anyOf"])
	if branches := c.each(keywords["oneOf"]); branches != nil {
		schema.AllOf = append(schema.AllOf, &jsonschema.Schema{AnyOf: branches})
	}
	before := c.loosened
	if schema.Not, schema.If = c.optional(keywords["not"]), c.optional(keywords["if"]); c.loosened > before {
		schema.Not, schema.If = nil, nil
	}
	schema.Then, schema.Else = c.optional(keywords["then"]), c.optional(keywords["else"])

	ref := keywords["$ref"].Str
	switch target := resolveRef(c.root, ref); {
	case ref == "":
	case !target.Exists():
		c.mistake("$ref %q leads nowhere", display.Shorten(ref, 80))
	case slices.Contains(c.refs, ref):
		c.loosened++
	default:
		c.refs = append(c.refs, ref)
		schema.AllOf = append(schema.AllOf, c.compile(target))
		c.refs = c.refs[:len(c.refs)-1]
	}
}
