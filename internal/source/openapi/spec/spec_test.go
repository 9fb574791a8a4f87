package spec

import (
	"context"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

var acceptedName = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)

// checkOperations holds of whatever Convert accepts.
func checkOperations(t *testing.T, description *Description) {
	t.Helper()
	names := map[string]bool{}
	for _, operation := range description.Operations {
		if names[operation.Name] || operation.Name == "" {
			t.Errorf("the name %q is empty or repeated", operation.Name)
		}
		names[operation.Name] = true
		entry := catalog.Standalone(&catalog.Tool{Name: operation.Name, InputSchema: operation.Schema})
		if err := new(jsonschema.Schema).UnmarshalJSON(operation.Schema); err != nil || entry.SchemaProblem() != "" || len(operation.Schema) > 2*maxSchemaBytes {
			t.Errorf("%s: %v %s\n%.2000s", operation.Name, err, entry.SchemaProblem(), operation.Schema)
		}
		for name := range gjson.GetBytes(operation.Schema, "properties").Map() {
			if !acceptedName.MatchString(name) {
				t.Errorf("%s has the argument %q", operation.Name, name)
			}
		}
	}
}

// inFolder returns a description whose main file is main.yaml, among other files.
func inFolder(files map[string]string) Input {
	return Input{
		Text: []byte(files["main.yaml"]), Location: &url.URL{Scheme: "file", Path: "/folder/main.yaml"},
		Read: func(_ context.Context, location *url.URL) ([]byte, error) {
			if text, ok := files[strings.TrimPrefix(location.Path, "/folder/")]; ok {
				return []byte(text), nil
			}
			return nil, fs.ErrNotExist
		},
	}
}

func oneFile(text string) Input { return inFolder(map[string]string{"main.yaml": text}) }

func convert(t *testing.T, text string) *Description {
	t.Helper()
	description, err := Convert(t.Context(), oneFile(text), Options{})
	if err != nil {
		t.Fatal(err)
	}
	checkOperations(t, description)
	return description
}

func withBody(schema, schemas string) string {
	return `{"openapi":"3.0.0","paths":{"/a":{"post":{"requestBody":{"required":true,"content":{"application/json":{"schema":` + schema +
		`}}}}}},"components":{"schemas":{` + schemas + `}}}`
}

func TestGitHub(t *testing.T) {
	text, err := os.ReadFile(testkit.Need(t, "openapi/api.github.com.json"))
	if err != nil {
		t.Fatal(err)
	}
	if description := convert(t, string(text)); len(description.Operations) != 1234 {
		t.Errorf("%d operations; left out: %v", len(description.Operations), description.LeftOut)
	}
}

func TestSchemas(t *testing.T) {
	const schemas = `"Node":{"type":"object","properties":{"next":{"$ref":"#/components/schemas/Node"}}},"a/b":{"type":"string"},"Loop":{"$ref":"#/components/schemas/Loop"}`
	for given, want := range map[string]string{
		`{"$ref":"#/components/schemas/Node"}`:                      `{"type":"object","properties":{"next":{"type":"object","description":"A nested Node."}}}`,
		`{"$ref":"#/components/schemas/a~1b","description":"mine"}`: `{"type":"string","description":"mine"}`,
		`{"$ref":"#/components/schemas/Loop"}`:                      `{}`,
		`{"type":"string","nullable":true,"enum":["a"]}`:            `{"type":["string","null"],"enum":["a",null]}`,
		`{"type":"string","enum":[1,true]}`:                         `{"type":"string","enum":["1","true"]}`,
		`{"type":"number","minimum":0,"exclusiveMinimum":true}`:     `{"type":"number","exclusiveMinimum":0}`,
		`{"type":["integer","null"],"exclusiveMaximum":5}`:          `{"type":["integer","null"],"exclusiveMaximum":5}`,
		`{"type":"array"}`:                        `{"type":"array","items":{}}`,
		`{"type":"text","minLength":"3","xml":1}`: `{}`,
		`true`: `{}`,
		`{"oneOf":[{"type":"number"},{"type":"integer"}],"nullable":true}`:                                                `{"anyOf":[{"type":"number"},{"type":"integer"},{"type":"null"}]}`,
		`{"allOf":[{"properties":{"a":true},"additionalProperties":false},{"properties":{"b":{}},"required":["a","b"]}]}`: `{"type":"object","properties":{"a":{},"b":{}},"additionalProperties":false,"required":["a","b"]}`,
	} {
		description := convert(t, withBody(`{"properties":{"x":`+given+`}}`, schemas))
		got := gjson.GetBytes(description.Operations[0].Schema, `properties.x|@pretty:{"sortKeys":true}`).Raw
		if got != gjson.Get(want, `@pretty:{"sortKeys":true}`).Raw {
			t.Errorf("%s\n got %s\nwant %s", given, got, want)
		}
	}
}

func TestReferencesCannotMultiplyASchema(t *testing.T) {
	var schemas []string
	for level := range 40 {
		var properties []string
		for i := range 20 {
			properties = append(properties, fmt.Sprintf(`"p%d":{"$ref":"#/components/schemas/S%d"}`, i, (level+1+i%2)%40))
		}
		schemas = append(schemas, fmt.Sprintf(`"S%d":{"type":"object","properties":{%s}}`, level, strings.Join(properties, ",")))
	}
	description := convert(t, withBody(`{"$ref":"#/components/schemas/S0"}`, strings.Join(schemas, ",")))
	if len(description.Operations) != 1 || !gjson.GetBytes(description.Operations[0].Schema, "properties.p19.properties.p19").Exists() {
		t.Errorf("got %v", description.LeftOut)
	}
}

func TestOperationsByReference(t *testing.T) {
	description := convert(t, `{"openapi":"3.0.0","x-get":{"operationId":"shared","requestBody":{"content":{"application/json":
		{"schema":{"type":"object","additionalProperties":false}}}}},"paths":{"/a":{"get":{"$ref":"#/x-get"},"put":{"$ref":"put.yaml"}}}}`)
	if got := description.Operations; len(got) != 1 || got[0].Name != "shared" || got[0].Fields != nil || len(description.LeftOut) != 1 {
		t.Errorf("got %+v", description)
	}
}

const swagger = `swagger: 2.0
host: example.com
schemes: [http, https]
basePath: /v2
paths:
  /pets/{id}:
    post:
      summary: Café
      parameters:
        - {name: tags, in: query, type: array, items: {type: string}}
        - {name: ids, in: query, type: array, collectionFormat: multi}
        - {name: photo, in: formData, type: file, required: true}
`

func TestFilesAsPeopleSaveThem(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(swagger)
	asJSON, _ := yamlToJSON([]byte(swagger))
	for _, text := range []string{
		swagger, "\uFEFF" + swagger, strings.ReplaceAll(swagger, "\n", "\r\n"), wide, "---\n# note\n" + swagger,
		string(asJSON), "\uFEFF" + string(asJSON), strings.TrimSuffix(string(asJSON), "}") + ",}",
	} {
		description := convert(t, text)
		pets := description.Operations[0]
		got := fmt.Sprint(description.Server, " ", pets.Name, " ", pets.Description[:5], " ", pets.Body.Format)
		for _, field := range pets.Fields {
			got += fmt.Sprint(" ", field.Argument, ":", field.In, ":", field.Explode, ":", field.File)
		}
		if want := "https://example.com/v2 post_pets_id Café multipart tags:query:false:false ids:query:true:false id:path:false:false photo:member:false:true"; got != want {
			t.Errorf("%.30q:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	laughs := "a0: &a0 [x, x]\n"
	for i := range 60 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for text, cause := range map[string]string{
		"": "empty", "<!doctype html>": "web page", `{"name":"x"}`: "not an OpenAPI", "openapi: 4.0": "version", "openapi: 3.0.0": "no operations",
		"{\n\"openapi\": \"3\",\n\"paths\": {]": "line", "a: b\n c: d": "line 2", laughs: "aliases", "a: &a [*a]": "nested deeper",
		strings.Repeat("[", 1<<20) + strings.Repeat("]", 1<<20): "nested deeper",
	} {
		if _, err := Convert(t.Context(), oneFile(text), Options{}); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.40q: got %v, want %q", text, err, cause)
		}
	}
}

func FuzzConvert(f *testing.F) {
	f.Add(swagger)
	f.Add(withBody(`{"allOf":[{"$ref":"#/components/schemas/A"}],"required":["a"]}`, `"A":{"properties":{"a":{"type":"array","items":{"$ref":"#/components/schemas/A"},"enum":[1],"minimum":1}}}`))
	f.Add(`{"openapi":"3.1","paths":{"/{a}":{"get":{"operationId":"x","parameters":[{"name":"a[]","in":"query"},{"name":"a","in":"header"}]},"put":{"operationId":"x"}}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if description, err := Convert(t.Context(), oneFile(text), Options{}); err == nil {
			checkOperations(t, description)
		}
	})
}

func TestSharedPartsCannotMultiplyTheWork(t *testing.T) {
	repeated := func(count int, format string) string {
		parts := make([]string, count)
		for i := range parts {
			parts[i] = fmt.Sprintf(format, i)
		}
		return strings.Join(parts, ",")
	}
	body := `{"properties":{` + repeated(200, `"p%d":{"$ref":"#/components/schemas/A"}`) + "}}"
	for name, schema := range map[string]string{"required": `{"required":[` + repeated(20_000, `"r%d"`) + "]}", "keywords": "{" + repeated(20_000, `"x-%d":1`) + "}"} {
		if description := convert(t, withBody(body, `"A":`+schema)); len(description.LeftOut) != 1 {
			t.Errorf("%s: an operation that holds them 200 times is not left out", name)
		}
	}

	named := `{"openapi":"3.0.0","x-item":{"get":{"parameters":[{"in":"query","name":"` + strings.Repeat("n", 1<<20) + `"}]}},"paths":{` +
		repeated(70, `"/%d":{"$ref":"#/x-item"}`) + "}}"
	if _, err := Convert(t.Context(), oneFile(named), Options{}); err == nil {
		t.Error("70 MiB of names are accepted")
	}

	doc, _ := parse(t.Context(), oneFile(withBody(body, `"A":{}`)))
	doc.deadlineErr = func() error { return context.DeadlineExceeded }
	if _, err := (&resolver{document: doc}).mergeAll(gjson.Parse(body)); err == nil {
		t.Error("the deadline does not reach into an operation")
	}
}

func TestYAMLAsItIsPublished(t *testing.T) {
	const start = "openapi: 3.0.0\npaths:\n  /a:\n    get:\n"
	for name, rest := range map[string]string{
		"an anchor that is defined twice": "      summary: &a one\n      description: &a two\n",
		"a key that is given twice":       "      summary: one\n      summary: two\n",
		"tabs after the end of a line":    "      tags:\t\t\n\t\n        - one\t\n\t# a note\n      summary: one\n",
		"a control character in a text":   "      summary: it\u0092s \x0b\x1b one\n",
		"a byte that is not UTF-8":        "      summary: caf\xe9\n",
	} {
		if description, err := Convert(t.Context(), oneFile(start+rest), Options{}); err != nil || len(description.Operations) != 1 {
			t.Errorf("%s: %v", name, err)
		}
	}
}
