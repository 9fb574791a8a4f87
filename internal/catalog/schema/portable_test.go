package schema

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

var portableCases = []struct{ schema, want string }{
	{`true`, `{"type":"object","properties":{}}`},
	{`{"properties":{"a":true,"b":{"type":"array"},"c":{"maximum":725653563933458432},"d":{"type":"file"},"id":{"items":[{}]}}}`,
		`{"type":"object","properties":{"a":{},"b":{"type":"array","items":{}},"c":{"maximum":725653563933458432},"d":{},"id":{"items":{}}}}`},
	{`{"properties":{"a":{"$ref":"#/definitions/x~1y","description":"mine"}},"definitions":{"x/y":{"type":"string","description":"theirs"}}}`,
		`{"type":"object","properties":{"a":{"type":"string","description":"mine"}}}`},
	{`{"$ref":"#/$defs/C","$defs":{"C":{"properties":{"parent":{"$ref":"#/$defs/C"},"far":{"$ref":"other.json"},"gone":{"$ref":"#/x"}}}}}`,
		`{"type":"object","properties":{"parent":{},"far":{},"gone":{}}}`},
	{`{"allOf":[{"properties":{"a":{}},"required":["a"]}],"oneOf":[{"properties":{"k":{"const":1}},"required":["k"]},{"properties":{"k":{"const":2}}}]}`,
		`{"type":"object","properties":{"a":{},"k":{"anyOf":[{"const":1},{"const":2}]}},"required":["a"]}`},
	{`{"properties":{"a":{"type":5,"description":null,"minimum":"1","maxLength":-1,"enum":"x","anyOf":[],"examples":{},"required":["b","b"],"default":null},"b":{"type":["null","string"],"minLength":1}}}`,
		`{"type":"object","properties":{"a":{"default":null},"b":{"type":["null","string"],"minLength":1}}}`},
	{`{"properties":{"accounts[]":{}}}`, `parameter "accounts[]"`},
	{`{"properties":{"a":{"properties":{"$top":{}}}}}`, `parameter "$top"`},
	{`{"description":"` + strings.Repeat("x", 20_000) + `"}`, "larger than"},
}

func TestPortableSchema(t *testing.T) {
	doubling := `{"$ref":"#/$defs/0","$defs":{"x":{}`
	for i := range 60 {
		doubling += fmt.Sprintf(`,"%d":{"properties":{"a":{"$ref":"#/$defs/%d"},"b":{"$ref":"#/$defs/%[2]d"}}}`, i, i+1)
	}
	for _, c := range append(portableCases, struct{ schema, want string }{doubling + "}}", "larger than"}) {
		got, err := Portable(jsontext.Value(c.schema))
		if err == nil && string(got) != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.200s\n got %.300s, %v\nwant %s", c.schema, got, err, c.want)
		}
	}
}

func FuzzPortableSchema(f *testing.F) {
	for _, c := range portableCases[:len(portableCases)-1] {
		f.Add(c.schema)
	}
	f.Fuzz(func(t *testing.T, schema string) {
		if !jsontext.Value(schema).IsValid() {
			return
		}
		got, err := Portable(jsontext.Value(schema))
		if root := gjson.ParseBytes(got); err == nil && (!got.IsValid() || root.Get("type").Str != "object" || root.Get("anyOf").Exists() || root.Get("$ref").Exists()) {
			t.Errorf("%s gave %s", schema, got)
		}
	})
}
