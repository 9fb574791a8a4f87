package catalog

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog/schema"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

func entryWith(input string) *Entry {
	return (&SourceTools{Info: Listing{Name: "app"}}).UnlistedEntry(&Tool{Name: "tool", InputSchema: jsontext.Value(input)})
}

// argumentCases have a schema for the argument a, a value that passes, and one that does not.
var argumentCases = [][3]string{
	{`{"type":"integer"}`, `725653563933458432`, `1.5`},
	{`{"enum":["x",2]}`, `2`, `"y"`},
	{`{"type":"string","nullable":true}`, `null`, `1`},
	{`{"type":"number","minimum":0,"exclusiveMinimum":true}`, `0.1`, `0`},
	{`{"type":"number","multipleOf":0.01}`, `19.99`, `"1"`},
	{`{"type":"string","maxLength":9007199254740991,"pattern":"^(?!x)"}`, `"x is left to the server"`, `1`},
	{`{"type":"string","pattern":"^a+$","required":true,"examples":"odd"}`, `"aa"`, `"b"`},
	{`{"items":[{"type":"string"}],"additionalItems":false}`, `["x"]`, `["x",1]`},
	{`{"$ref":"#/definitions/node"}`, `{"n":1,"next":{"n":2}}`, `{"n":"1"}`},
	{`{"type":"array","allOf":[{"$ref":"#/properties/a"}]}`, `[]`, `{}`},
	{`{"oneOf":[{"type":"string","pattern":"(?=a)"},{"type":"string","pattern":"(?=b)"}]}`, `"a"`, `1`},
	{`{"type":"string","not":{"pattern":"(?=a)"}}`, `"b"`, `1`},
	{`{"type":"boolean","$ref":"https://example.com/schema.json"}`, `true`, `1`},
}

func schemaAround(property string) string {
	return `{"$schema":"http://json-schema.org/draft-04/schema#","type":"object","required":["a"],"properties":{"a":` + property +
		`},"definitions":{"node":{"properties":{"n":{"type":"number"},"next":{"$ref":"#/definitions/node"}}}}}`
}

func TestSchemasAsServersWriteThem(t *testing.T) {
	for _, c := range argumentCases {
		entry := entryWith(schemaAround(c[0]))
		if got, err := entry.CheckArguments(jsontext.Value(`{"a":` + c[1] + "}")); err != nil || string(got) != `{"a":`+c[1]+"}" {
			t.Errorf("%s with %s: %s, %v", c[0], c[1], got, err)
		}
		_, err := entry.CheckArguments(jsontext.Value(`{"a":` + c[2] + "}"))
		if !failure.Is(err, failure.InvalidArguments) || !strings.HasPrefix(gjson.GetBytes(failure.From(err).Envelope(), "error.evidence.field").Str, "a") {
			t.Errorf("%s with %s: %v", c[0], c[2], err)
		}
	}
}

func TestSignature(t *testing.T) {
	entry := entryWith(`{"properties":{"dry":{"type":"boolean"},"mode":{"enum":["a","b"]},"ids":{"type":"array","items":{"anyOf":[{"type":"string"},{"type":"null"}]}},
		"edits":{"type":"array","items":{"$ref":"#/$defs/edit"}}},"required":["edits"],
		"$defs":{"edit":{"type":"object","properties":{"old":{"type":"string"}},"required":["old"]}}}`)
	if got, want := entry.Signature(), `app__tool(edits: {old: string}[], dry?: boolean, mode?: "a"|"b", ids?: (string|null)[])`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzAnySchemaIsSafeToUse(f *testing.F) {
	for _, c := range argumentCases {
		f.Add(schemaAround(c[0]), `{"a":`+c[1]+"}")
	}
	f.Add(`{"$ref":"#","anyOf":[{"$ref":"#"},{"$ref":"#/anyOf"}],"enum":[],"oneOf":[]}`, `{"a":null}`)
	f.Fuzz(func(t *testing.T, input, arguments string) {
		if !jsontext.Value(input).IsValid() {
			return
		}
		entry := entryWith(input)
		schema.FileSavingOf(entry.InputSchema).GivenIn(jsontext.Value(arguments))
		if checked, err := entry.CheckArguments(jsontext.Value(arguments)); err == nil && !checked.IsValid(jsontext.AllowInvalidUTF8(true)) {
			t.Fatalf("%s became %s", arguments, checked)
		}
		if listed := schema.Listable(entry.InputSchema); !listed.IsValid() || gjson.GetBytes(listed, "type").Str != "object" || len(entry.Signature()) > 500 {
			t.Fatalf("%s is listed as %s", input, listed)
		}
	})
}

func TestArgumentsNestNoDeeperThanARequest(t *testing.T) {
	entry := entryWith(`{"properties":{"a":{"type":"array"}}}`)
	entry.Source.Info.Builtin = true
	for levels, refused := range map[int]bool{wire.MaxDepth - 1: false, wire.MaxDepth: true, 9999: true} {
		list := strings.Repeat("[", levels) + strings.Repeat("]", levels)
		for _, value := range []string{list, `"` + list + `"`} { // no door sees the depth of a list in a string
			if _, err := entry.CheckArguments([]byte(`{"a":` + value + "}")); failure.Is(err, failure.TooLarge) != refused || !refused && err != nil {
				t.Errorf("%d levels, as %.3s: %v", levels, value, err)
			}
		}
	}
}

func TestLargeArgumentsAreCheckedInFullOrRefused(t *testing.T) {
	entry := entryWith(`{"additionalProperties":false,"properties":{"text":{"type":"string"},"rows":{"items":{"type":["number","object"]}}}}`)
	text := `{"text":"` + strings.Repeat("1,a:", schema.MaxValues) + `"`
	rows := func(n int, last string) string { return `{"rows":[` + strings.Repeat("1,", n-1) + last + "]}" }
	for name, c := range map[string]struct {
		arguments string
		want      failure.Token
	}{
		"a long text":             {text + "}", ""},
		"a slip after a text":     {text + `,"apend":true}`, failure.InvalidArguments},
		"a name twice":            {text + `,"text":""}`, failure.InvalidArguments},
		"as many as are allowed":  {rows(schema.MaxValues-3, `{"a":1}`), ""},
		"a slip in the last":      {rows(schema.MaxValues-2, `"x"`), failure.InvalidArguments},
		"one more than the limit": {rows(schema.MaxValues-1, "1"), failure.TooLarge},
	} {
		if _, err := entry.CheckArguments(jsontext.Value(c.arguments)); (err == nil) != (c.want == "") || err != nil && !failure.Is(err, c.want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTheEndOfALongSchemaIsChecked(t *testing.T) {
	var properties strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&properties, `"p%d":{"$ref":"#/$defs/text"},`, i)
	}
	entry := entryWith(`{"$defs":{"text":{"anyOf":[{"type":"string"}]}},"properties":{` + properties.String() + `"last":{"type":"boolean"}}}`)
	if _, err := entry.CheckArguments([]byte(`{"last":"no"}`)); !failure.Is(err, failure.InvalidArguments) {
		t.Errorf("got %v", err)
	}
}
