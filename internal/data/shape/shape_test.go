package shape

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func ofSchema(text string) Sketch {
	root := gjson.Parse(text)
	schemas := Schemas{Resolve: func(ref string) map[string]gjson.Result { return root.Get("defs." + gjson.Escape(ref)).Map() }}
	return schemas.Shape(root).Sketch()
}

func ofValue(text string) Sketch {
	var sample Sample
	sample.ReadJSON([]byte(text))
	return sample.Shape(NewKeys("Gives the humidity.", `{"who": "dave"}`)).Sketch()
}

func TestSchemas(t *testing.T) {
	for schema, want := range map[string]string{
		`{}`: "",
		`{"properties":{"a":{"type":"string","enum":["x","y"]},"b":{"type":["null","integer"]},"c":{"writeOnly":true}},"required":["a"]}`: `{a: "x"|"y", b?: integer|null}`,
		`{"type":"array","items":{"$ref":"n"},"defs":{"n":{"properties":{"id":{"type":"number"},"kids":{"items":{"$ref":"n"}}}}}}`:        "{id: number, kids: object[]}[]",
		`{"allOf":[{"properties":{"a":{"type":"boolean"}}},{"properties":{"b":{"type":"string","nullable":true}}}]}`:                      "{a: boolean, b: string|null}",
		`{"items":{"oneOf":[{"type":"string"},{"type":"object","additionalProperties":{"type":"integer"}}]}}`:                             "(string|{[key]: integer})[]",
	} {
		if got := ofSchema(schema); got.Full != want || got.Short != want {
			t.Errorf("%s is %q, want %s", schema, got, want)
		}
	}
}

func TestValues(t *testing.T) {
	for value, want := range map[string]string{
		`{"flavour":"mint","scoops":2,"tags":[]}`:                         "{flavour: string, scoops: number, tags: any[]}",
		`[{"flavour":"a","note":null},{"flavour":"b","note":"x","id":1}]`: "{flavour: string, note: string|null, id?: number}[]",
		`{"humidity":1,"totalCount":2}`:                                   "{humidity: number, totalCount: number}",
		`{"items":[{"id":1,"title":"a"},{"id":2,"ti`:                      "{items: {id: number, title: string}[], …}",
		`{"ann@example.com":{"quota":1},"bob@example.com":{"quota":2}}`:   "{[key]: {quota: number}}",
		`{"ann":3,"bob":4}`:                                               "{[key]: number}",
		`{"ann":{"role":"x"}}`:                                            "{[key]: {role: string}}",
		`[{"ann":3},{"bob":4}]`:                                           "{[key]: number}[]",
		`{"ann":{"age":1},"bob":{"age":2},"total":2}`:                     "{total: number, [key]: {age: number}}",
		`{"dave":true,"count":1}`:                                         "{count: number, [key]: boolean}",
		`{"U024BE7LH":1,"ann":"x","2026-01-02":true}`:                     "{[key]: number|string|boolean}",
	} {
		if got := ofValue(value).Full; got != want {
			t.Errorf("%s is %s, want %s", value, got, want)
		}
	}
}

func TestTexts(t *testing.T) {
	for _, test := range []struct {
		text    string
		isWhole bool
		want    string
	}{
		{`[{"id": 1}]`, true, "string (JSON of {id: number}[])"},
		{`[{"id": 1}, {"i`, false, "string (JSON of {id: number}[])"},
		{`[FILE] a.txt`, false, "string"},
		{"{\"id\": 1}\n{\"id\": 2}", true, "string"},
	} {
		var sample Sample
		if sample.ReadText([]byte(test.text), test.isWhole); sample.Shape(NewKeys("", "")).Sketch().Full != test.want {
			t.Errorf("%s is not %s", test.text, test.want)
		}
	}
}

func TestWideObjectKeepsItsShortNames(t *testing.T) {
	var members []string
	for i := range 60 {
		members = append(members, fmt.Sprintf(`"some_long_address_%d":{"type":"string"}`, i))
	}
	got := ofSchema(`{"properties":{"data":{"items":{"properties":{` + strings.Join(members, ",") + `,"id":{}}}}}}`).Short
	if !strings.HasPrefix(got, "{data: {some_long_address_0, ") || !strings.HasSuffix(got, ", id, …}[]}") {
		t.Error(got)
	}
}

func checkSize(t *testing.T, input string, sketch Sketch) {
	if len(sketch.Short) > maxShort || len(sketch.Full) > maxFull {
		t.Fatalf("%s gives %d and %d bytes: %s", input, len(sketch.Short), len(sketch.Full), sketch.Short)
	}
}

// References let a small schema describe a huge value.
func TestSketchesOfTangledSchemasAreBounded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		var defs []string
		for i := range 30 {
			var refs, members []string
			for j := range 1 + random.IntN(12) {
				refs = append(refs, fmt.Sprintf(`{"$ref":"d%d"}`, random.IntN(30)))
				members = append(members, fmt.Sprintf(`"member%d":%s`, j, refs[j]))
			}
			forms := []string{
				`{"properties":{` + strings.Join(members, ",") + `}}`, `{"items":` + refs[0] + `}`, `{"type":"string","enum":["first","second","third"]}`,
				`{"anyOf":[` + strings.Join(refs, ",") + `]}`, `{"allOf":[` + strings.Join(refs, ",") + `]}`,
			}
			defs = append(defs, fmt.Sprintf(`"d%d":%s`, i, forms[random.IntN(len(forms))]))
		}
		schema := `{"$ref":"d0","defs":{` + strings.Join(defs, ",") + `}}`
		checkSize(t, schema, ofSchema(schema))
	}
}

func FuzzSketches(f *testing.F) {
	f.Add(`{"items":{"anyOf":[{"$ref":"a"},{"type":"null"}]},"defs":{"a":{"properties":{"x":{"$ref":"a"}}}}}`)
	f.Add(`[{"a":[1,"secret value",{"b@c":null}]},{"a":`)
	f.Fuzz(func(t *testing.T, text string) {
		checkSize(t, text, ofSchema(text))
		learned := ofValue(text)
		if checkSize(t, text, learned); strings.Contains(learned.Full, "secret value") || strings.Contains(learned.Full, "b@c") {
			t.Fatalf("%s shows in %s", text, learned.Full)
		}
	})
}
